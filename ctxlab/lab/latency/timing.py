"""Timing one model at each context length, from an empty cache and from a warm one."""

import random
import secrets
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

from ctxlab.errors import ModelError
from ctxlab.lab.drift.planted import small_talk
from ctxlab.messages import MessageDict
from ctxlab.models import Local, Model, Reply
from ctxlab.models.footprint import kv_bytes, watch_peak
from ctxlab.text.tokens import Tokenizer, load_tokenizer

REPLY_TOKENS = 16
SHORTEST = 128
_ASKS = (
    "Please write a long and detailed story about a lighthouse keeper and the winter when the supply boat was late.",
    "Now explain at length, step by step and with plenty of examples, how someone would plan a small vegetable garden.",
)


def measure(model: Model, lengths: Sequence[int], repeats: int) -> dict[str, Any]:
    """The rows and the model's description.

    Each repeat goes through all the lengths, so that a machine which gets busier slows them all alike.
    """
    tokenizer, rows = load_tokenizer(model.tokenizer), []
    memory = {length: _warm_up(model, tokenizer, length) for length in lengths}
    for repeat, length in product(range(repeats), lengths):
        cold, cached = _turns(model, tokenizer, length)
        steps = [(reply.reply_tokens - 1, reply.total_s - reply.first_token_s) for reply in (cold, cached)]
        written, writing = map(sum, zip(*steps, strict=True))
        rows.append(
            {
                "length": length,
                "repeat": repeat,
                "prompt_tokens": cold.prompt_tokens,
                "cold_s": cold.first_token_s,
                "cached_s": cached.first_token_s,
                "new_tokens": cached.prefilled_tokens,
                "tokens_per_second": written / writing if written > 0 else None,
                **memory[length],
            }
        )
    return {"rows": rows, "info": model.info()}


def _warm_up(model: Model, tokenizer: Tokenizer, length: int) -> dict[str, float]:
    """An untimed run, in which kernels are chosen and memory is allocated. Returns a local model's memory.

    Lengths must ascend, or one's memory would linger in the next one's peak.
    """
    work = partial(_turns, model, tokenizer, length)
    if not isinstance(model, Local):
        work()
        return {}
    _, peak = watch_peak(model.setup.device, work)
    with model.cache() as cache:
        memory, tokens = {"peak_mb": peak / 1e6, "kv_mb": cache.bytes / 1e6}, len(cache.tokens)
    try:
        return memory | {"kv_formula_mb": kv_bytes(model.config, tokens, model.setup.compute) / 1e6}
    except ModelError:  # an architecture that the formula does not describe
        return memory


def _turns(model: Model, tokenizer: Tokenizer, length: int) -> tuple[Reply, Reply]:
    """Two questions after one history. A fresh number opens it, which defeats a server's prefix cache as well."""
    if isinstance(model, Local):
        model.clear_cache()
    opening = f"{secrets.randbelow(10**9):09} is this chat's number."
    room = length - REPLY_TOKENS - max(tokenizer.count_prompt(_prompt(f"{opening} ", ask)) for ask in _ASKS)
    rng = random.Random(0)
    talk = " ".join(message["content"] for _ in range(length // 20) for message in small_talk(rng))
    history = f"{opening} {tokenizer.clip(talk, room)}"
    cold, cached = (model.complete(_prompt(history, ask), max_tokens=REPLY_TOKENS) for ask in _ASKS)
    return cold, cached


def _prompt(history: str, ask: str) -> list[MessageDict]:
    return [{"role": "system", "content": history}, {"role": "user", "content": ask}]
