"""LLMLingua-2 (Pan et al. 2024), through its own package: a small encoder drops the words that matter least."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import version
from typing import Any

from ctxlab.errors import ModelError, PolicyError, require
from ctxlab.lab.strategies.base import Loss, paired
from ctxlab.lab.strategies.windows import Verbatim
from ctxlab.messages import MessageDict, full_text

MODEL = "microsoft/llmlingua-2-bert-base-multilingual-cased-meetingbank"
_BLOCK_TOKENS = 400  # the encoder reads 512 at a time
_KEPT = ("\n", ".", "!", "?", ",", ":")  # its authors' setting for meetings, with the colon after a speaker


@dataclass
class LLMLingua(Verbatim):
    """The last messages as they are, and before them the pruned history, as far back as fits.

    It prunes no more than the budget needs, in steps of a tenth. Install it with the `llmlingua` extra.

    Args:
        rate: The smallest share of the tokens to keep. Its paper goes down to a fifth.
        recent: How many of the last messages are not pruned.
        model: An LLMLingua-2 encoder, as a hub name or a folder.

    >>> ctxlab.compare("dev", ["llmlingua:rate=0.5", "default"], model=None)  # doctest: +SKIP
    """

    rate: float = 0.3
    recent: int = 2
    model: str = MODEL

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.rate <= 1 or self.recent < 0:
            raise PolicyError(
                f"rate is above 0 and at most 1, and recent at least 0, not {self.rate} and {self.recent}"
            )

    def prompt(self, question: MessageDict) -> list[MessageDict]:
        question, cut = self.tagged(question), max(0, len(self.shown) - self.recent)
        if self.setting.count(whole := self.framed(self.shown, question)) <= self.setting.budget:
            return whole
        while cut and [*self.shown, question][cut]["role"] == "tool":  # a result goes with its call
            cut -= 1
        recent, count = paired(self.shown[cut:]), self.setting.tokenizer.count
        if self.setting.count(self.framed(recent, question)) > self.setting.budget:
            return self.fill(recent, question)
        room, blocks = self.room(self.framed(recent, question)), self._blocks(cut)
        rate = max(self.rate, math.floor(10 * room / max(1, sum(map(count, blocks)))) / 10)
        pruned: list[str] = []
        while blocks and room > 0:
            pruned.insert(0, _pruned(self.model, blocks.pop(), min(rate, 0.9)))
            room -= count(pruned[0])
        text = "\n".join(pruned)
        while True:
            prompt = self.framed([{"role": "user", "content": text}, *recent] if text else recent, question)
            if (excess := self.setting.count(prompt) - self.setting.budget) <= 0:
                return prompt
            text = self.setting.tokenizer.clip(text, count(text) - excess, from_end=True)

    def _blocks(self, end: int) -> list[str]:
        """The transcript in pieces that stay the same as it grows, so that each is pruned once."""
        blocks, size = [""], 0
        for message in self.shown[:end]:
            line = (
                full_text(message) if message.get("name") else f"{message['role'].capitalize()}: {full_text(message)}"
            )
            tokens = self.setting.tokenizer.count(line)
            if size + tokens > _BLOCK_TOKENS:
                blocks, size = [*blocks, ""], 0
            blocks[-1], size = f"{blocks[-1]}{line}\n", size + tokens
        return list(filter(None, blocks))

    def why(self, index: int) -> Loss:
        return Loss("pruning", "words were dropped, or it is older than what fits")

    def identity(self) -> dict[str, Any]:
        require("llmlingua", "llmlingua")
        return {**super().identity(), "llmlingua": version("llmlingua")}


@lru_cache(maxsize=2**12)
def _pruned(model: str, text: str, rate: float) -> str:
    options = {"force_tokens": list(_KEPT), "force_reserve_digit": True, "drop_consecutive": True}
    return str(_compressor(model).compress_prompt_llmlingua2([text], rate=rate, **options)["compressed_prompt"])


@cache
def _compressor(model: str) -> Any:
    package = require("llmlingua", "llmlingua")
    try:
        return package.PromptCompressor(model, "cpu", {"trust_remote_code": False}, use_llmlingua2=True)
    except (OSError, ValueError) as error:
        raise ModelError(
            f"LLMLingua needs {model} and tiktoken's cl100k_base, and could not load one: {error!s:.200}"
        ) from error
