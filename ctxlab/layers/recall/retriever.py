"""Ranks old passages for an input.

A fitted model turns a passage's features into log-odds. Their softmax is the chance that the passage holds what the
input needs, which lets assembly weigh it against its tokens, and stop once little chance is left.
"""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ctxlab.layers.recall.features import FEATURES, MATCHES, Match, Scores
from ctxlab.layers.recall.index import PassageIndex
from ctxlab.layers.recall.network import load_network
from ctxlab.layers.recall.passages import BEST, Hit, Ranking
from ctxlab.layers.recall.semantic import Embeds
from ctxlab.messages import Message
from ctxlab.policy import Policy
from ctxlab.text.words import STOP_WORDS, words

SEARCH_FIELDS = ("budget", *dict.fromkeys(filter(None, MATCHES.values())))  # all of a policy that a search heeds

_TOKENS_PER_HIT = 16  # few passages are shorter, so more hits than this allows would never fit
_CANDIDATES = 2_000  # in a longer chat, only so many of the best matches go to the model
_CLOSE_MATCH = 1.5  # in units of the rarest term's weight
_CLOSE_SHARE = 0.35  # of the remark's own weight; a long one shares a few words with everything
_PRONOUN = re.compile(
    r"\b(?:its?|they|their|them|he|his|him|she|her|there|that one)\b|[它他她]|[这那][家里儿]", re.IGNORECASE
)
_FOLLOW_UP_WORDS = 3  # an input with more content words than this has a subject of its own
_SUBJECT_CHARS = 160
_INNER_NAME = re.compile(r"(?<=[\w,] )[A-Z][a-z]+")


class Retriever(Protocol):
    """What the recall layer needs of an index. One instance serves one chat.

    >>> class FirstMessage:
    ...     def add(self, message): ...
    ...     def clear(self): ...
    ...     def search(self, query, *, thorough):
    ...         return [Hit(message=0, start=0, end=80)]
    """

    def add(self, message: Message) -> None:
        """Take the chat's next message."""

    def search(self, query: Message, *, thorough: bool) -> Sequence[Hit]:
        """Hits, best first. Unless `thorough`, the input asks for nothing and only close matches are wanted."""

    def clear(self) -> None:
        """Forget every message."""


class HybridRetriever:
    def __init__(self, policy: Policy, embedder: Embeds | None) -> None:
        self.policy, self._embedder = policy, embedder
        self.clear()

    @property
    def index(self) -> PassageIndex:
        """Messages wait until it is needed, which in a short chat is never."""
        while self._waiting:
            self._index.add(self._waiting.popleft())
        return self._index

    @property
    def failure(self) -> str:
        """Why the last search went by words alone, if the embedder could not be had."""
        return self.index.semantic.failure if self.index.semantic else ""

    def clear(self) -> None:
        self._index, self._waiting = PassageIndex(self._embedder), deque[Message]()

    def add(self, message: Message) -> None:
        self._waiting.append(message)

    def truncate(self, size: int) -> None:
        """Keep the chat's first `size` messages."""
        self._waiting = deque(message for message in self._waiting if message.index < size)
        self._index.truncate(size)

    def catch_up(self, most: int | None = None) -> None:
        """Index what has been added, and embed it, or the oldest `most` passages of it, as one batch."""
        if self.index.semantic:
            self.index.semantic.catch_up(most)

    def search(self, query: Message, *, thorough: bool) -> Sequence[Hit]:
        match = Match(self.index, query)
        if not match.size:
            return []
        if not thorough:
            return self._close_matches(match)
        chances = self._chances(match)
        if followed := self._with_subject(query):
            # "It" may mean nothing, or something in the input itself, so both readings keep their best hits.
            chances[: followed.size] += self._chances(followed)
        return self._ranked(match, chances / chances.sum())

    def _close_matches(self, match: Match) -> Ranking:
        lexical = self.index.lexical
        scores = lexical.scores(match.terms)[: match.size]
        scores[scores < max(_CLOSE_MATCH * lexical.rarity(1), _CLOSE_SHARE * match.possible)] = 0
        if not scores.any():
            return Ranking()
        odds = np.exp(scores - scores.max()) * (scores > 0)
        return self._ranked(match, odds / odds.sum())

    def _chances(self, match: Match) -> Scores:
        candidates, rows = feature_rows(match, self.policy)
        log_odds = load_network("ranker", FEATURES).log_odds(rows)
        chances = np.zeros(match.size, np.float32)
        chances[candidates] = np.exp(log_odds - log_odds.max())
        return np.asarray(chances / chances.sum())

    def _with_subject(self, query: Message) -> Match | None:
        """For a follow-up, a match of what precedes the last exchange with the input and what that exchange named."""
        if not _PRONOUN.search(query.text) or len(set(words(query.text)) - STOP_WORDS) > _FOLLOW_UP_WORDS:
            return None
        exchange = [message for message in self.index.messages[-3:] if query.index - 2 <= message.index < query.index]
        if len(exchange) < 2 or not self.index.before(query.index - 2):
            return None
        asked, replied = (message.text[:_SUBJECT_CHARS] for message in exchange)
        text = " ".join([query.text, asked, *_INNER_NAME.findall(replied)])
        return Match(self.index, replace(query, index=query.index - 2, text=text))

    def _ranked(self, match: Match, chances: Scores) -> Ranking:
        """The likeliest few, then the rest by chance per token."""
        places, most = match.places, 16 + self.policy.budget // _TOKENS_PER_HIT
        chances[places["start"] == places["end"]] = 0
        worth = chances / places["tokens"]
        likeliest = _top(chances, BEST)
        worth[likeliest] = 1 + chances[likeliest]
        best = _top(worth, most)
        best = best[chances[best] > 0]
        best = best[np.lexsort((-best, -worth[best]))]  # the later of two equals comes first
        messages, starts, ends = (places[name][best].tolist() for name in ("message", "start", "end"))
        return Ranking(messages, starts, ends, chances[best].tolist())


def feature_rows(match: Match, policy: Policy) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """The passages worth scoring, and for each a row of FEATURES."""
    columns, about_input = match.features()
    matches = np.array(
        [columns[name] * (getattr(policy, field) if field else 1) for name, field in MATCHES.items()], np.float32
    )
    candidates = np.sort(_top(matches.sum(axis=0), max(_CANDIDATES, policy.budget // _TOKENS_PER_HIT)))
    same_for_all = np.broadcast_to(np.array(about_input, np.float32), (len(candidates), len(about_input)))
    return candidates, np.hstack([matches.T[candidates], match.index.traits[candidates], same_for_all])


def _top(scores: Scores, count: int) -> NDArray[np.intp]:
    return np.argpartition(-scores, count)[:count] if count < len(scores) else np.arange(len(scores))
