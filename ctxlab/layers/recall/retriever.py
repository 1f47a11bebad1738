"""Ranks old messages for an input.

A score is a log-odds: a sum of signs that a passage holds the answer. Its softmax is the chance that it does,
which lets assembly stop fetching once little chance is left. The weights are rounded from a fit on the tuned-on
data of docs/results.md.
"""

import re
from array import array
from bisect import bisect_left
from collections.abc import Sequence
from datetime import date, timedelta
from math import sqrt
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ctxlab.layers.dates import Period, periods
from ctxlab.layers.recall.index import ASSISTANT, FIRST_NAMED, USER, PassageIndex
from ctxlab.layers.recall.need import follows_up, without_names
from ctxlab.layers.recall.passages import BEST, Hit, Ranking
from ctxlab.layers.recall.semantic import Embeds
from ctxlab.messages import Message
from ctxlab.policy import Policy
from ctxlab.text.words import SPEAKS_OF_SELF, has_chinese, terms

Scores = NDArray[np.floating[Any]]

# All of a policy that a search heeds.
SEARCH_FIELDS = (
    "budget",
    "dense_weight",
    "neighbour_weight",
    "speaker_weight",
    "date_weight",
    "hop_weight",
    "recall_gate",
)

_WORDS = 5.5  # the question's terms, in the passage or beside it
_MEANING = 0.35  # per standard deviation of similarity
_REWORDED = 0.8  # and this much more if no passage has the question's words
_ANSWER = 0.3  # the passage follows a question that matches
_REPLY = 0.5  # the assistant wrote it in reply to a like message, or to a question
_TOPIC = 0.55  # it lies in a stretch of talk that matches
_SPEAKER = 2.8  # the question names its speaker
_OTHER, _SELF = 1.0, 1.5  # or says "you" or "I"
_PERIOD = 3.3  # it was sent in a period that the question names
_DAY = 2.5  # and that period is a week or less
_TIMED = 1.5  # it tells when, and the question asks when
_FIGURE = 2.5  # it holds a figure, and the question asks for one
_HOP, _DESCRIBED_HOP = 0.5, 3.0
# A term also counts, this much, for a passage so far after it: people name a thing once, and then talk about it.
_SPREAD = {1: 0.9, 2: 0.85, 3: 0.75, 4: 0.65, 5: 0.5, 6: 0.4, -1: 0.6, -2: 0.4}

_CLOSE_MATCH = 1.5  # in units of the rarest term's weight
_CLOSE_SHARE = 0.35  # of the statement's own weight; a long one shares a few words with everything
_WEAK_WORDS, _WEAK_MEANING, _WEAK_HITS = 0.25, 0.3, 4  # below both, the question is about something new
_SUBJECT_CHARS = 160
_TOKENS_PER_HIT = 16  # few messages are shorter, so more hits than this allows would never fit

_ASKS_OF_OTHER = re.compile(
    r"\byou (?:said|say|told|tell|gave|give|recommend|suggest|mention|offer|find|quote)"
    r"|[你您][^，,]{0,6}(?:说|提|推荐|建议|告诉|分享|叮嘱|回答|[让叫教劝给]我)",
    re.IGNORECASE,
)
_ASKS_WHEN = re.compile(
    r"\bwhen\b|\bhow long\b|\b(?:what|which) (?:day|date|month|year)\b|什么时[候间]|何时|哪一?[天年]|多久|几[月号]",
    re.IGNORECASE,
)
_ASKS_FIGURE = re.compile(
    r"\bhow (?:much|many|old|far)\b|\bwhat time\b|\b(?:number|phone|price|cost|fare|fee|address|code|rating)s?\b"
    r"|多少|几[点分块个位]|电话|号码|价[格位钱]|地址|评分|编号",
    re.IGNORECASE,
)
_DESCRIBES = re.compile(
    r"\b(?:the|my|our) \w+ (?:who|whose|that|which|where)\b.*|\bwhoever\b.*|^.{2,40}?的(?:那[个位家]|人)", re.IGNORECASE
)
_INNER_NAME = re.compile(r"(?<=[\w,] )[A-Z][a-z]+")
_PROPER = re.compile(r"\b[A-Z][a-z]+")


class Retriever(Protocol):
    """What the recall layer needs of an index. One instance serves one chat."""

    def add(self, message: Message) -> None: ...

    def search(self, query: Message, *, thorough: bool) -> Sequence[Hit]:
        """Hits, best first. Unless `thorough`, the input is not a question and only close matches are wanted."""

    def clear(self) -> None: ...


class HybridRetriever:
    def __init__(self, policy: Policy, embedder: Embeds | None) -> None:
        self.policy, self._embedder = policy, embedder
        self.index = PassageIndex(embedder)

    def clear(self) -> None:
        self.index = PassageIndex(self._embedder)

    def add(self, message: Message) -> None:
        self.index.add(message)

    def catch_up(self) -> None:
        """Embed what has been added, as one batch."""
        if self.index.semantic:
            self.index.semantic.catch_up()

    def search(self, query: Message, *, thorough: bool) -> Sequence[Hit]:
        search = _Search(self.index, self.policy, query)
        if not search.size:
            return []
        return search.thorough() if thorough else search.close_matches()


class _Search:
    def __init__(self, index: PassageIndex, policy: Policy, query: Message) -> None:
        self.index, self.policy, self.query = index, policy, query
        self.size = bisect_left(index.message, query.index)  # an input that has been added must not find itself
        names = [name for name, speaker in index.speakers.items() if speaker >= FIRST_NAMED]
        named, self.topic = without_names(query.text, names)
        self.named = [index.speakers[name] for name in named]
        self.terms = list(dict.fromkeys(terms(self.topic)))
        self.most = 16 + policy.budget // _TOKENS_PER_HIT
        self.rarest = index.lexical.rarity(1)
        self.possible = sum(index.lexical.rarity(index.lexical.occurrences(term)) for term in self.terms)

    def column(self, values: "array[Any]") -> NDArray[Any]:
        return np.frombuffer(values[: self.size], values.typecode)

    def lexical(self, wanted: Sequence[str]) -> Scores:
        return self.index.lexical.scores(wanted)[: self.size]

    def close_matches(self) -> Ranking:
        score = self.lexical(self.terms)
        score[score < max(_CLOSE_MATCH * self.rarest, _CLOSE_SHARE * self.possible)] = -np.inf
        return self.ranked(score, self.most) if score.max() > 0 else Ranking()

    def thorough(self) -> Ranking:
        score, new_subject = self.log_chances()
        if follows_up(self.query.text) and (fuller := self.with_subject()):
            # "It" may mean nothing, or something in the question itself, so both readings keep their best hits.
            followed, also_new = fuller.log_chances()
            score[: fuller.size] = np.logaddexp(score[: fuller.size], followed)
            new_subject = new_subject and also_new
        return self.ranked(score, _WEAK_HITS if new_subject and self.policy.recall_gate else self.most)

    def with_subject(self) -> "_Search | None":
        """A search of what precedes the last exchange, for the question and what that exchange named."""
        index, query = self.index, self.query
        first = bisect_left(index.message, query.index - 2)
        if not first or self.size - first != 2:  # a pasted document names too much
            return None
        asked, replied = (text[:_SUBJECT_CHARS] for text in index.texts[first : self.size])
        text = " ".join([query.text, asked, *_INNER_NAME.findall(replied)])
        return _Search(index, self.policy, Message(query.index - 2, query.role, text, query.name, query.time))

    def log_chances(self) -> tuple[Scores, bool]:
        """Of each passage; and whether the question seems to be about something new."""
        score, weak = self.relevance()
        when = self.in_period()
        score += self.column(self.index.prior) + self.by_speaker() + self.policy.date_weight * when
        if _ASKS_WHEN.search(self.query.text):
            score += self.policy.date_weight * _TIMED * self.column(self.index.timed)
        if _ASKS_FIGURE.search(self.query.text):
            score += _FIGURE * self.column(self.index.figure)
        if self.policy.hop_weight:
            score += self.policy.hop_weight * self.second_hop(score)
        score -= score.max()
        return score - np.log(np.exp(score).sum()), weak and not (self.named or when.any())

    def ranked(self, score: Scores, limit: int) -> Ranking:
        """The likeliest few, then the rest by chance per token."""
        index, chance = self.index, np.exp(score - score.max())
        chance /= chance.sum()
        dearness = self.column(index.log_cost) - score
        likeliest = np.argpartition(-score, min(BEST, self.size - 1))[:BEST]
        dearness[likeliest] = -score[likeliest]
        best = np.argpartition(dearness, min(limit, self.size - 1))[:limit]
        best = best[chance[best] > 0]
        best = best[np.lexsort((-best, dearness[best]))]
        messages, starts, ends = (self.column(each)[best].tolist() for each in (index.message, index.start, index.end))
        return Ranking(messages, starts, ends, chance[best].tolist())

    def relevance(self) -> tuple[Scores, bool]:
        """How well each passage, read with its neighbours, matches the question; and whether even the best is weak."""
        index, policy = self.index, self.policy
        own, covered, dense = (np.zeros(self.size, np.float32) for _ in range(3))
        offsets = np.array([0, *_SPREAD])
        weights = np.array([1, *(min(1, weight * policy.neighbour_weight) for weight in _SPREAD.values())], np.float32)
        for term in self.terms:
            places, found = index.lexical.matches(term, self.size)
            own[places] += found
            near = np.zeros(self.size + len(offsets), np.float32)  # what spreads past either end lands in the padding
            np.maximum.at(near, (places[:, None] + offsets).ravel(), (found[:, None] * weights).ravel())
            covered += near[: self.size]
        best, possible = max(float(covered.max()), 1e-6), self.possible
        coverage = min(1, best / possible) if possible else 0
        weak = coverage < _WEAK_WORDS
        if index.semantic:
            dense, nearest = index.semantic.scores(self.topic, self.size)
            dense, weak = policy.dense_weight * dense, weak and nearest < _WEAK_MEANING
        # The less of the question that the best passage covers, the less its words count, and the more meaning does.
        scale = sqrt(best * max(best, possible))
        match = np.maximum(3 * own / scale + 0.6 * dense, 0)
        asks, replies = self.column(index.asks), self.column(index.speaker) == ASSISTANT
        around = _ANSWER * _shifted(match * asks, 1) + _REPLY * replies * _shifted(dense + asks, 1)
        around += _TOPIC * _best_nearby(match)
        meaning = _MEANING + _REWORDED * (1 - coverage)
        return _WORDS * covered / scale + meaning * dense + policy.neighbour_weight * around, weak

    def by_speaker(self) -> Scores:
        if self.named:
            speakers, weight = self.named, _SPEAKER
        elif _ASKS_OF_OTHER.search(self.query.text):
            speakers, weight = [ASSISTANT], _OTHER
        else:
            speakers = [self.index.speakers.get(self.query.speaker, USER)]
            weight = _SELF * bool(SPEAKS_OF_SELF.search(self.query.text))
        weights = np.zeros(len(self.index.speakers), np.float32)
        weights[speakers] = self.policy.speaker_weight * weight
        return weights.take(self.column(self.index.speaker))

    def in_period(self) -> Scores:
        if not (asked := periods(self.query.text, self.query.time)):
            return np.zeros(self.size, np.float32)
        days, where = np.unique(self.column(self.index.day), return_inverse=True)
        boosts = [max(_nearness(period, day) for period in asked) if day > 8 else 0 for day in days.tolist()]
        return np.array(boosts, dtype=np.float32)[where]

    def second_hop(self, score: Scores) -> Scores:
        """Follows the best passage's rare names, strongly if the question describes someone whom it does not name."""
        index, described = self.index, _DESCRIBES.search(self.query.text)
        bridge = int(np.argmax(score + self.lexical(terms(described[0])) if described else score))
        text, common = index.texts[bridge], max(8, self.size // 25)
        leads = terms(text if has_chinese(text) else " ".join(_PROPER.findall(text)))
        hop = self.lexical([t for t in leads if t not in self.terms and index.lexical.occurrences(t) <= common])
        hop[bridge] = 0
        hop *= (_DESCRIBED_HOP if described else _HOP) / max(hop.max(), index.lexical.rarity(common))
        if described and not self.named and index.speaker[bridge] >= FIRST_NAMED and SPEAKS_OF_SELF.search(text):
            hop += _SPEAKER * (self.column(index.speaker) == index.speaker[bridge])
        return hop


def _nearness(period: Period, ordinal: int) -> float:
    """Events are told on their day or within the week after it."""
    sent = date.fromordinal(ordinal)
    lags = [lag for lag in range(8) if sent - timedelta(lag) in period]
    short = (period.last - period.first).days < 8
    return _PERIOD + _DAY * short * (1 if 0 in lags else 0.7) if lags else 0


def _shifted(scores: Scores, offset: int) -> Scores:
    """Each passage gets the score of the one `offset` places before it."""
    moved = np.zeros_like(scores)
    if offset > 0:
        moved[offset:] = scores[:-offset]
    else:
        moved[:offset] = scores[-offset:]
    return moved


def _best_nearby(scores: Scores) -> Scores:
    """The best score within 15 passages of each, fading with distance."""
    for step in (1, 2, 4, 8):
        scores = np.maximum(scores, 0.97**step * np.maximum(_shifted(scores, step), _shifted(scores, -step)))
    return scores
