"""The recall index: each passage's terms, vector and traits, in tables that grow with the chat."""

import json
import re
from collections.abc import Mapping, Sequence
from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctxlab.layers.recall.lexical import LexicalIndex
from ctxlab.layers.recall.passages import WHOLE_BYTES, passages
from ctxlab.layers.recall.semantic import Embeds, SemanticIndex
from ctxlab.layers.steps import is_output
from ctxlab.messages import Message
from ctxlab.text.blocks import Block
from ctxlab.text.code import definitions, identifiers
from ctxlab.text.vocabulary import date_words
from ctxlab.text.words import SPEAKS_OF_SELF, terms

USER, ASSISTANT, OUTPUT, FIRST_NAMED = 0, 1, 2, 4
PLACE = np.dtype([(name, np.int32) for name in ("message", "start", "end", "tokens", "speaker", "day", "embedded")])
# What is known of a passage before any input.
TRAITS = (
    "by a person",
    "is code",
    "length",
    "share of its message",
    "is a question",
    "speaks of self",
    "tells when",
    "holds a figure",
)
DEFINES = "def:"  # before a name, the term of the passages that define it

_DIGIT = re.compile(r"\d")
_EMBEDDED_PASSAGES = 8  # of one message; the rest of a pasted document is found by its words
# People ask for "that function" or "the table", words which the thing itself may not hold.
_KIND_NAMES = {"code": "code 代码", "definition": "code function 代码 函数", "table": "table 表格"}


class PassageIndex:
    def __init__(self, embedder: Embeds | None) -> None:
        self.lexical = LexicalIndex(b=0.3)  # a long message says more, so length counts little against it
        self.semantic = SemanticIndex(embedder) if embedder else None
        self.speakers = {"user": USER, "assistant": ASSISTANT, "tool": OUTPUT, "system": 3, "developer": 3}
        self.messages: list[Message] = []
        self.size = 0
        self._places = np.zeros(64, PLACE)
        self._traits = np.zeros((64, len(TRAITS)), np.float32)

    @property
    def places(self) -> NDArray[Any]:
        return self._places[: self.size]

    @property
    def traits(self) -> NDArray[np.float32]:
        return self._traits[: self.size]

    def before(self, message_index: int) -> int:
        """The number of passages before a message."""
        return int(np.searchsorted(self.places["message"], message_index))

    def text(self, passage: int) -> str:
        message, start, end, *_ = self._places[passage].item()
        return self.messages[int(message) - self.messages[0].index].text[start:end]

    def add(self, message: Message) -> None:
        output = is_output(message, self.messages[-1] if self.messages else None)
        person = message.from_person and not output
        name = "tool" if output else message.name if person and message.name else message.role
        speaker, day = (
            self.speakers.setdefault(name, len(self.speakers)),
            message.time.toordinal() if message.time else 0,
        )
        # A model's reply is found by its words, and by the meaning of the request that it answers. Its own vector adds
        # to that only if it is short and gives a figure, such as a price or a reference.
        gives_figure = not output and len(message.text.encode()) <= WHOLE_BYTES and _DIGIT.search(message.text)
        to_embed = _EMBEDDED_PASSAGES if person or gives_figure else 0
        self.messages.append(message)
        for passage in passages(message.text, output=output):
            text = message.text[passage.start : passage.end]
            prose, share = passage.kind == "prose", max(1, len(text)) / max(1, len(message.text))
            tokens, embedded = 4 + int(share * message.tokens), prose and to_embed > 0 and not text.isspace()
            to_embed -= embedded
            traits = (
                person,
                not prose,
                log(tokens / 50),
                log(share),
                prose and ("?" in text or "？" in text),
                person and prose and bool(SPEAKS_OF_SELF.search(text)),
                person and prose and bool(date_words(text)),
                prose and bool(_DIGIT.search(text)),
            )
            self.lexical.add(_terms(text, passage))
            self._append((message.index, passage.start, passage.end, tokens, speaker, day, embedded), traits)
            if embedded and text and self.semantic:
                self.semantic.add(self.size - 1, text)

    def _append(self, place: tuple[int, ...], traits: tuple[float, ...]) -> None:
        if self.size == len(self._places):
            self._places = np.resize(self._places, 2 * self.size + 1)
            self._traits = np.resize(self._traits, (2 * self.size + 1, len(TRAITS)))
        self._places[self.size], self._traits[self.size] = place, traits
        self.size += 1

    def truncate(self, message_index: int) -> None:
        """Drop a message and all after it."""
        self.size = self.before(message_index)
        while self.messages and self.messages[-1].index >= message_index:
            self.messages.pop()
        self.lexical.truncate(self.size)
        if self.semantic:
            self.semantic.truncate(self.size)
        last = max(FIRST_NAMED - 1, self.places["speaker"].max(initial=0))
        self.speakers = {name: speaker for name, speaker in self.speakers.items() if speaker <= last}

    def dump(self) -> dict[str, NDArray[Any]]:
        """All that takes time to work out, but for the vectors."""
        speakers = np.frombuffer(json.dumps(self.speakers).encode(), np.uint8)
        return {**self.lexical.dump(), "places": self.places, "traits": self.traits, "speakers": speakers}

    def load(self, dumped: Mapping[str, NDArray[Any]], messages: Sequence[Message]) -> None:
        """Fill an empty index from `dump` and the chat's messages."""
        self.lexical.load(dumped)
        self.speakers = json.loads(dumped["speakers"].tobytes())
        self._places, self._traits = dumped["places"].copy(), dumped["traits"].copy()
        self.size = len(self._places)
        if self.size:
            self.messages = list(messages[self.places["message"][0] : self.places["message"][-1] + 1])
        for passage, (message, start, end, *_, embedded) in enumerate(self.places.tolist()):
            if embedded and start < end and self.semantic:
                self.semantic.add(passage, messages[message].text[start:end])


def name_terms(text: str) -> list[str]:
    """Words split `parse_invoice` in two, so it is a term whole as well."""
    return [name.lower() for name in identifiers(text) if "_" in name]


def _terms(text: str, passage: Block) -> list[str]:
    found = terms(text) + (name_terms(text) if "_" in text else [])
    if passage.kind == "prose":
        return found
    defined = [DEFINES + name.lower() for _, name in definitions(text)]
    return found + defined + terms(_KIND_NAMES.get("definition" if defined else passage.kind, ""))
