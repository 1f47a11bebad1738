"""What a provider with a prompt cache bills for the input of each turn.

The rules are those that Anthropic documents for its five-minute cache, with every turn inside the five minutes: a
prefix is written only at a breakpoint and only from a minimum length, and a read looks back from each breakpoint, for
at most 20 blocks, for a prefix that was written before.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ctxlab.errors import InputError
from ctxlab.lab.language import say
from ctxlab.lab.metrics.prompts import after_shared_start, rendered
from ctxlab.messages import SYSTEM_ROLES, MessageDict
from ctxlab.text.tokens import Tokenizer, Tools

LOOKBACK_BLOCKS = 20


class Usage(NamedTuple):
    """One turn's input tokens, by the rate at which they are billed."""

    uncached: int
    read: int
    written: int


class Prices(BaseModel):
    """What a million input tokens cost, in any one currency.

    Args:
        input: The price of tokens that the cache has no part in.
        cache_read: The price of tokens read from the cache.
        cache_write: The price of tokens written to it.
        min_cached: The shortest prefix that the provider caches, in tokens.

    >>> Prices.of("3,0.3,3.75") == Prices.of(3) == Prices(input=3, cache_read=0.3, cache_write=3.75)
    True
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    input: float = Field(gt=0)
    cache_read: float = Field(ge=0)
    cache_write: float = Field(ge=0)
    min_cached: int = Field(default=1024, ge=0)

    @classmethod
    def of(cls, given: Any = None) -> "Prices":
        """From a dict, or numbers in the order above. Left out, a read costs 0.1 of input, and a write 1.25."""
        if isinstance(given, Prices):
            return given
        listed = given.split(",") if isinstance(given, str) else given if isinstance(given, Sequence) else [given]
        try:
            if isinstance(given, Mapping):
                fields = dict(given)
            else:
                fields = dict(zip(list(cls.model_fields)[: len(listed)], [1] if given is None else listed, strict=True))
            base = float(fields["input"])
            return cls(**{"cache_read": base / 10, "cache_write": base * 1.25, **fields})
        except (ValidationError, KeyError, TypeError, ValueError):
            raise InputError(
                f"prices are input, cache_read and cache_write for a million tokens, such as 3,0.3,3.75, not {given!r}"
            ) from None

    def billed(self, usage: Usage) -> float:
        """The number of uncached tokens that would cost the same."""
        return usage.uncached + (usage.read * self.cache_read + usage.written * self.cache_write) / self.input

    def money(self, billed: float) -> float:
        return billed * self.input / 1e6


class PromptCache:
    """A provider's cache over one conversation."""

    def __init__(self, tokenizer: Tokenizer, min_cached: int = 1024) -> None:
        self._tokenizer, self._min_cached = tokenizer, min_cached
        self._written: set[bytes] = set()
        self._sizes: dict[str, int] = {}  # of the last prompt's messages, most of which the next will have

    def send(self, prompt: Sequence[MessageDict], tokens: int, stable: int) -> Usage:
        """Bill a prompt, with breakpoints after its system message and after its first `stable` messages."""
        blocks = [json.dumps(message, sort_keys=True) for message in prompt]
        self._sizes = {
            block: self._sizes.get(block) or self._tokenizer.count_message(message)
            for block, message in zip(blocks, prompt, strict=True)
        }
        keys, digest = [b""], hashlib.sha256()
        for block in blocks:
            digest.update(block.encode())
            keys.append(digest.digest())

        def size(messages: int) -> int:  # counted from the end, so that a prefix has the tools and the template's start
            return max(0, tokens - sum(self._sizes[block] for block in blocks[messages:])) if messages else 0

        marked = {int(prompt[0]["role"] in SYSTEM_ROLES), min(stable, len(prompt))}
        breakpoints = [end for end in marked if end > 0 and size(end) >= self._min_cached]
        looked_at = [place for end in breakpoints for place in range(end, max(0, end - LOOKBACK_BLOCKS), -1)]
        read = size(max((place for place in looked_at if keys[place] in self._written), default=0))
        cached = size(max(breakpoints, default=0))
        self._written.update(keys[end] for end in breakpoints)
        return Usage(tokens - cached, read, cached - read)


class Meter:
    """The size and cost of a conversation's prompts, turn by turn."""

    def __init__(self, tokenizer: Tokenizer, tools: Tools = None, prices: Prices | None = None) -> None:
        self._tokenizer, self._tools, self._given = tokenizer, tools, prices
        self._prices = prices or Prices.of()
        self._cache = PromptCache(tokenizer, self._prices.min_cached)
        self._previous = ""
        self._turns: list[dict[str, float]] = []
        self._outgrown: list[dict[str, float]] = []

    @property
    def turns(self) -> int:
        return len(self._turns)

    def send(self, prompt: Sequence[MessageDict], tokens: int, stable: int, *, outgrown: bool) -> None:
        text = rendered(prompt, self._tokenizer, self._tools)
        turn = {
            "prompt_tokens": tokens,
            "prefill_per_turn": self._tokenizer.count(after_shared_start(self._previous, text)),
            "billed_per_turn": self._prices.billed(self._cache.send(prompt, tokens, stable)),
        }
        self._previous = text
        self._turns.append(turn)
        if outgrown:
            self._outgrown.append(turn)

    def means(self) -> dict[str, float]:
        """Sizes are means over the turns after the history outgrew the budget. The bill is for every turn."""
        late = self._outgrown or self._turns
        means = {name: round(fmean(turn[name] for turn in late), 1) for name in ("prefill_per_turn", "prompt_tokens")}
        bill = sum(turn["billed_per_turn"] for turn in self._turns)
        means |= {"billed_per_turn": round(bill / self.turns, 1), "billed_per_chat": round(bill, 1)}
        if self._given:
            means |= {"cost_per_turn": self._given.money(bill / self.turns), "cost_per_chat": self._given.money(bill)}
        return means


def billed_per_turn(rows: pd.DataFrame) -> float:
    """Over all the turns of some chats. A mean of each chat's own mean would let the short ones swamp the bill."""
    bills = rows.reindex(columns=["billed_per_turn", "billed_per_chat"]).astype(float).dropna()
    turns = (bills["billed_per_chat"] / bills["billed_per_turn"]).round().sum()
    return float(bills["billed_per_chat"].sum() / turns) if turns else float("nan")


def cost_sentence(rows: pd.DataFrame, subject: str, full: str = "full") -> str:
    """A strategy's bill beside that of the cached full history, over the chats where both were billed."""
    bills = rows.reindex(columns=["strategy", "conversation", "billed_per_turn", "billed_per_chat", "cost_per_chat"])
    bills = bills.dropna(subset="billed_per_turn").set_index("conversation")
    own, whole = (bills[bills["strategy"] == name].drop(columns="strategy") for name in (subject, full))
    if subject == full or (chats := own.index.intersection(whole.index)).empty:
        return ""
    own, whole = own.loc[chats], whole.loc[chats]
    ratio = billed_per_turn(own) / billed_per_turn(whole)
    ours, theirs = (_bill(billed_per_turn(each), each["cost_per_chat"].astype(float).mean()) for each in (own, whole))
    bill = {"name": say(subject), "ours": ours, "theirs": theirs, "change": abs(ratio - 1)}
    if ratio > 1:
        return say(
            "Compressing costs {change:.0%} more: {name} is billed {ours}, and the cached full history {theirs}.",
            **bill,
        )
    return say("Compressing saves {change:.0%}: {name} is billed {ours}, and the cached full history {theirs}.", **bill)


def _bill(tokens: float, money: float) -> str:
    if pd.isna(money):
        return say("{tokens:,.0f} tokens a turn", tokens=tokens)
    return say("{tokens:,.0f} tokens a turn ({money:,.3f} a chat)", tokens=tokens, money=money)
