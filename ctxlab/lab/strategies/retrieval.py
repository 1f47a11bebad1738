"""Flat retrieval: score every message against the question, and spend the budget on the best."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctxlab.errors import PolicyError, unknown
from ctxlab.lab.strategies.base import Loss, Strategy, day, is_rule
from ctxlab.layers.recall.lexical import LexicalIndex
from ctxlab.messages import MessageDict, content_text, full_text
from ctxlab.text.embeddings import load_embedder
from ctxlab.text.words import has_chinese, terms

ORDERS = ("time", "rank", "reverse")
_DATE_TOKENS = 20  # more than a date's line takes
_LABELS = {False: ("From the conversation:", "Question: "), True: ("对话摘录：", "问题：")}


@dataclass
class Retriever(Strategy):
    """Hits are shown with speaker and date, before the question. Subclasses write `scores`.

    order: "time" (as said), "rank" (best first) or "reverse" (best last, next to the question).
    share: how much of the free budget to spend. A small reader can do better with fewer distractors.
    role: search only this role's messages.
    """

    order: str = "time"
    share: float = 1.0
    role: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order not in ORDERS:
            raise PolicyError(unknown("order", self.order, ORDERS))
        if not 0 < self.share <= 1:
            raise PolicyError(f"share must be above 0 and at most 1, not {self.share}")

    def start(self) -> None:
        self.lines: list[str] = []
        self._days: list[str] = []
        self._costs: list[int] = []
        self._ranking: list[int] = []

    def add(self, message: MessageDict) -> None:
        super().add(message)
        searched = not is_rule(message) and self.role in ("", message["role"])
        text = full_text(message).strip() if searched else ""
        self.lines.append(text and f"{message.get('name') or message['role'].capitalize()}: {text}")
        self._days.append(day(message) and f"[{day(message)}]")
        self._costs.append(self.setting.tokenizer.count(self.lines[-1]) + 1)

    def scores(self, query: str) -> NDArray[Any]:
        """A score for each of `self.lines`."""
        raise NotImplementedError

    def prompt(self, question: MessageDict) -> list[MessageDict]:
        room = self.share * self.room(self._build([], question))
        all_fit = self.order == "time" and sum(self._costs) + _DATE_TOKENS * len(set(self._days)) < room
        scores = self.scores(content_text(question)) if self.lines and not all_fit else np.zeros(len(self.lines))
        self._ranking = np.argsort(scores, kind="stable")[::-1].tolist()  # the later of two equals comes first
        hits: list[int] = []
        dated = {""}
        for index in self._ranking:
            if self._costs[index] > room or not self.lines[index]:
                continue
            date = self._days[index]
            cost = self._costs[index] + (0 if date in dated else self.setting.tokenizer.count(date) + 1)
            if cost <= room:
                room -= cost
                hits.append(index)
                dated.add(date if self.order == "time" else "")
        while self.setting.count(prompt := self._build(hits, question)) > self.setting.budget:
            hits.pop()
        return prompt

    def _build(self, hits: list[int], question: MessageDict) -> list[MessageDict]:
        asked = content_text(question)
        heading, label = _LABELS[has_chinese(asked)]
        lines = [heading]
        ordered = {"time": sorted(hits), "rank": hits, "reverse": hits[::-1]}[self.order]
        for date, group in groupby(ordered, self._days.__getitem__):
            lines += filter(None, (date, *(self.lines[index] for index in group)))
        today = day(question) and f"[{day(question)}] "
        return self.framed([], {"role": "user", "content": "\n".join([*lines, "", today + label + asked])})

    def why(self, index: int) -> Loss:
        if self.role not in ("", self.history[index]["role"]):
            return Loss("role filter", f"not a {self.role} message")
        return Loss("retrieval", f"ranked {self._ranking.index(index) + 1} of {len(self._ranking)}")


@dataclass
class BM25(Retriever):
    """Stemmed words, without stop words. Chinese is segmented."""

    k1: float = 1.2
    b: float = 0.75

    def start(self) -> None:
        super().start()
        self._index = LexicalIndex(k1=self.k1, b=self.b)

    def scores(self, query: str) -> NDArray[Any]:
        for line in self.lines[len(self._index) :]:
            self._index.add(terms(line))
        return self._index.scores(terms(query))


@dataclass
class Dense(Retriever):
    """Cosine similarity, under the embedder that the default policy uses."""

    embedder: str = "auto"

    def start(self) -> None:
        super().start()
        self._vectors: dict[str, NDArray[np.float32]] = {}

    def scores(self, query: str) -> NDArray[Any]:
        embedder = load_embedder(self.embedder)
        space = embedder.space(query)
        asked = embedder.embed([query], space)
        vectors = self._vectors.get(space, asked[:0])
        if fresh := self.lines[len(vectors) :]:
            vectors = self._vectors[space] = np.concatenate([vectors, embedder.embed(fresh, space)])
        return np.asarray(vectors @ asked[0])
