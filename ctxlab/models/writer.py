"""What the model-written summaries and facts share: a model of their own, prompts that fit it, and a bill."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import from_json

from ctxlab.errors import ModelError
from ctxlab.messages import MessageDict
from ctxlab.models.base import Model, Schema
from ctxlab.models.local import Local
from ctxlab.models.names import resolve
from ctxlab.text.tokens import Tokenizer, load_tokenizer
from ctxlab.text.words import squeeze

MIN_WINDOW = 640


@dataclass(frozen=True)
class Cost:
    """What a summariser or extractor has spent. `rejected` counts what it wrote that the source did not support."""

    calls: int = 0
    repairs: int = 0
    rejected: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0
    seconds: float = 0.0


class PromptedModel:
    """`window` caps each call, prompt and reply together. It is the model's own window unless that is larger."""

    _counting = threading.Lock()

    def __init__(self, model: str | Model, *, window: int = 2048) -> None:
        if window < MIN_WINDOW:
            raise ModelError(f"a window of {window} is too small to write in; the least is {MIN_WINDOW}")
        model = resolve(model)
        self.model = replace(model) if isinstance(model, Local) else model  # a copy leaves the chat's KV cache alone
        self._window = window
        self.cost = Cost()

    @property
    def window(self) -> int:
        return min(self._window, self.model.window)

    @property
    def tokenizer(self) -> Tokenizer:
        return load_tokenizer(self.model.tokenizer)

    def identity(self) -> dict[str, Any]:
        return {"writer": type(self).__name__, "model": self.model.identity(), "window": self._window}

    def _count(self, **spent: float) -> None:
        with self._counting:
            self.cost = replace(self.cost, **{name: getattr(self.cost, name) + more for name, more in spent.items()})

    def _ask(self, messages: Sequence[MessageDict], max_tokens: int, schema: Schema = None) -> str:
        self._count(calls=1)
        reply = self.model.complete(messages, max_tokens=max_tokens, schema=schema)
        self._count(prompt_tokens=reply.prompt_tokens, reply_tokens=reply.reply_tokens, seconds=reply.total_s)
        return reply.text.strip()

    def _pieces(self, lines: Iterable[str], room: int) -> list[str]:
        """The lines as texts of at most `room` tokens. No line can start another, or hold a special token."""
        tokenizer = self.tokenizer
        pieces: list[list[str]] = []
        used = room
        for line in map(squeeze, lines):
            for token in tokenizer.special:
                line = line.replace(token, " ")
            while line:
                part = line if len(line) < room * 16 and tokenizer.count(line) < room else ""
                part = part or tokenizer.clip(line, room - 1) or line[0]
                if len(part) < len(line) and (space := part.rfind(" ")) > len(part) // 2:
                    part = part[:space]
                if used + (size := tokenizer.count(part) + 1) > room:
                    pieces.append([])
                    used = 0
                pieces[-1].append(part)
                used += size
                line = line[len(part) :].lstrip()
        return ["\n".join(piece) for piece in pieces]


def record(**properties: Any) -> dict[str, Any]:
    """The schema of a JSON object with exactly these properties."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def finished_part(reply: str) -> dict[str, Any]:
    """The complete values of the JSON object in a reply, which the token limit may have cut short."""
    try:
        return dict(from_json("{" + reply.partition("{")[2].removesuffix("```"), allow_partial=True))
    except ValueError:
        return {}
