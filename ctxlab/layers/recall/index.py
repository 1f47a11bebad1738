"""The recall index: each passage's terms, vector and traits, kept as columns that grow with the chat."""

import json
import re
from array import array
from collections.abc import Mapping, Sequence
from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctxlab.layers.recall.lexical import LexicalIndex
from ctxlab.layers.recall.passages import spans
from ctxlab.layers.recall.semantic import Embeds, SemanticIndex
from ctxlab.messages import Message
from ctxlab.text.words import SPEAKS_OF_SELF, terms

USER, ASSISTANT, TOOL, FIRST_NAMED = 0, 1, 2, 4
_TELLS_WHEN = re.compile(
    r"\b(?:yesterday|ago|last|next|today|tomorrow|tonight|recently|week(?:end)?s?|months?|years?)\b"
    r"|[昨今明前后]天|[上下这]个?[周月]|[去今明]年|最近|\d[年月日号]",
    re.IGNORECASE,
)
_DIGIT = re.compile(r"\d")
_EMBEDDED_PASSAGES = 16  # per message; the rest of a pasted document is found by its words


class PassageIndex:
    def __init__(self, embedder: Embeds | None) -> None:
        self.lexical = LexicalIndex(b=0.3)  # a long message says more, so length counts little against it
        self.semantic = SemanticIndex(embedder) if embedder else None
        self.speakers = {"user": USER, "assistant": ASSISTANT, "tool": TOOL, "system": 3, "developer": 3}
        self.texts: list[str] = []
        self.message, self.start, self.end, self.speaker, self.day = (array("i") for _ in range(5))
        self.prior, self.log_cost, self.asks, self.timed, self.figure = (array("f") for _ in range(5))

    def add(self, message: Message) -> None:
        name = message.name if message.name and message.from_person else message.role
        speaker = self.speakers.setdefault(name, len(self.speakers))
        for number, (start, end) in enumerate(spans(message.text)):
            text = message.text[start:end]
            self._keep(text, message, number)
            found, asks, timed = terms(text), "?" in text or "？" in text, bool(_TELLS_WHEN.search(text))
            self.lexical.add(found)
            self.message.append(message.index)
            self.start.append(start)
            self.end.append(end)
            self.speaker.append(speaker)
            self.day.append(message.time.toordinal() if message.time else 0)
            self.asks.append(asks)
            self.timed.append(timed)
            self.figure.append(bool(_DIGIT.search(text)))
            self.log_cost.append(log(4 + message.tokens * (end - start) / max(1, len(message.text))))
            # Before any question: full, dated, first-person statements are the likeliest to hold an answer.
            personal = bool(SPEAKS_OF_SELF.search(text))
            self.prior.append(0.5 * log(1 + len(found)) + 0.4 * timed + 0.3 * personal - 0.8 * asks - (speaker == TOOL))

    def _keep(self, text: str, message: Message, number: int) -> None:
        if self.semantic and text and message.role != "tool" and number < _EMBEDDED_PASSAGES:
            self.semantic.add(len(self.texts), text)
        self.texts.append(text)

    def dump(self) -> dict[str, NDArray[Any]]:
        """All that takes time to work out, but for the vectors."""
        return {
            **self.lexical.dump(),
            **{name: np.array(column) for name, column in self._columns().items()},
            "speakers": np.frombuffer(json.dumps(self.speakers).encode(), np.uint8),
        }

    def load(self, dumped: Mapping[str, NDArray[Any]], messages: Sequence[Message]) -> None:
        """Fill an empty index from `dump` and the chat's messages."""
        self.lexical.load(dumped)
        self.speakers = json.loads(dumped["speakers"].tobytes())
        for name, column in self._columns().items():
            column.frombytes(dumped[name].astype(column.typecode).tobytes())
        number = 0
        for index, start, end in zip(self.message, self.start, self.end, strict=True):
            number = number + 1 if start else 0
            self._keep(messages[index].text[start:end], messages[index], number)

    def _columns(self) -> "dict[str, array[Any]]":
        return {name: column for name, column in vars(self).items() if isinstance(column, array)}
