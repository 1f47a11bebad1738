"""Ranks old messages for an input.

A score is a log-odds: a sum of signs that a passage holds the answer. Its softmax is the chance that it does,
which lets assembly stop fetching once little chance is left.
"""

import re
from array import array
from collections.abc import Sequence
from datetime import date, timedelta
from math import log
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ctxlab.layers.dates import Period, periods
from ctxlab.layers.lexical import LexicalIndex
from ctxlab.layers.passages import Hit, spans
from ctxlab.layers.semantic import Embeds, SemanticIndex
from ctxlab.messages import Message
from ctxlab.policy import Policy
from ctxlab.text import has_chinese, terms

Scores = NDArray[np.float32]

_LEXICAL, _DENSE, _ANSWER, _TOPIC, _SPEAKER, _ROLE, _DATE, _DAY, _TIMED, _HOP = (
    4,
    0.5,
    0.3,
    0.6,
    2.5,
    0.7,
    3,
    2.5,
    1.5,
    1,
)
_SPREAD = {1: 0.8, 2: 0.6, 3: 0.4, -1: 0.6, -2: 0.4}  # a term also counts, this much, for a passage so far after it
_TOPIC_REACH = 8
_CLOSE_MATCH = 1.5  # in units of the rarest term's weight
_EMBEDDED_PASSAGES = 16  # per message; the rest of a pasted document is found by its words
_MAX_HITS = 400

_SELF = re.compile(r"\b(?:I|my|we|our|me)\b|我", re.IGNORECASE)
_OTHER = re.compile(
    r"\byou(?:r| (?:said|say|told|tell|gave|give|recommend|suggest|mention))|你[^，,]{0,4}(?:说|推荐|建议|告诉)"
)
_ASKS_WHEN = re.compile(
    r"\bwhen\b|\bhow long\b|\b(?:what|which) (?:day|date|month|year)\b|什么时候|哪[天年]|多久|几[月号]", re.I
)
_TELLS_WHEN = re.compile(
    r"\b(?:yesterday|ago|last|next|today|tomorrow|tonight|recently|week(?:end)?s?|months?|years?)\b"
    r"|[昨今明前后]天|[上下这]个?[周月]|[去今明]年|最近|\d[年月日号]",
    re.IGNORECASE,
)
_DESCRIBES = re.compile(
    r"\b(?:the \w+|whoever|someone) (?:who|whose|that|which|where)\b|的那[个位家]|的人", re.IGNORECASE
)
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
        self.clear()

    def clear(self) -> None:
        self._lexical = LexicalIndex(b=0.3)
        self._semantic = SemanticIndex(self._embedder) if self._embedder else None
        self._texts: list[str] = []
        self._speakers: dict[str, int] = {"user": 0, "assistant": 1, "tool": 2}
        self._message, self._start, self._speaker, self._day = (array("i") for _ in range(4))
        self._prior, self._log_cost, self._asks, self._timed = (array("f") for _ in range(4))

    def add(self, message: Message) -> None:
        name = message.name if message.name and message.from_person else message.role
        speaker = self._speakers.setdefault(name, len(self._speakers))
        for number, (start, end) in enumerate(spans(message.text)):
            text = message.text[start:end]
            if self._semantic and text and message.role != "tool" and number < _EMBEDDED_PASSAGES:
                self._semantic.add(len(self._texts), text)
            found, asks, timed = terms(text), "?" in text or "？" in text, bool(_TELLS_WHEN.search(text))
            self._lexical.add(found)
            self._texts.append(text)
            self._message.append(message.index)
            self._start.append(start)
            self._speaker.append(speaker)
            self._day.append(message.time.toordinal() if message.time else 0)
            self._asks.append(asks)
            self._timed.append(timed)
            self._log_cost.append(log(4 + message.tokens * (end - start) / max(1, len(message.text))))
            self._prior.append(0.5 * log(1 + len(found)) + 0.4 * timed + 0.3 * (bool(_SELF.search(text)) - asks))

    def catch_up(self) -> None:
        """Embed what has been added, as one batch."""
        if self._semantic:
            self._semantic.catch_up()

    def search(self, query: Message, *, thorough: bool) -> list[Hit]:
        # The input is the last message when it has been added; it must not find, or spread to, itself.
        size = int(np.searchsorted(self._message, query.index))
        if not size:
            return []
        named, topic = self._split_speakers(query.text)
        wanted = list(dict.fromkeys(terms(topic)))
        if thorough:
            score = self._relevance(wanted, topic, size) + self._fit(query, named, size)
            score += self._second_hop(score, query.text, wanted)
        else:
            score = self._lexical.scores(wanted)[:size]
            score[score < _CLOSE_MATCH * self._lexical.rarity(1)] = -np.inf
        return self._ranked(score)

    def _ranked(self, score: Scores) -> list[Hit]:
        if score.max() == -np.inf:
            return []
        chance = np.exp(score - score.max())
        chance /= chance.sum()
        value = np.array(self._log_cost)[: len(score)] - score
        best = np.argpartition(value, min(_MAX_HITS, len(value) - 1))[:_MAX_HITS]
        return [
            Hit(self._message[at], self._start[at], self._start[at] + len(self._texts[at]), float(chance[at]))
            for at in best[np.lexsort((-best, value[best]))].tolist()
            if chance[at]
        ]

    def _split_speakers(self, text: str) -> tuple[list[int], str]:
        """The speakers whom a question names, and the rest of it. A name says who spoke, not what about."""
        named = []
        for name, speaker in list(self._speakers.items())[3:]:
            forms = "|".join(map(re.escape, dict.fromkeys([name, *name.split()[:1]])))
            pattern = f"(?:{forms})的?" if has_chinese(name) else rf"(?<![a-z])(?:{forms})(?:['’]s)?(?![a-z]) ?"
            text, found = re.subn(pattern, "", text, flags=re.IGNORECASE)
            named += [speaker] if found and name != "system" else []
        return named, text

    def _relevance(self, wanted: list[str], topic: str, size: int) -> Scores:
        """How well each passage, read with its neighbours, matches the question."""
        policy = self.policy
        own, covered = np.zeros(size, np.float32), np.zeros(size, np.float32)
        for term in wanted:
            if self._lexical.occurrences(term):
                found = self._lexical.scores([term])[:size]
                own += found
                near = found.copy()
                for offset, weight in _SPREAD.items():
                    np.maximum(near, _shifted(found, offset) * min(1, weight * policy.neighbour_weight), out=near)
                covered += near
        # One common word is a poor match even when nothing matches better.
        scale = self._lexical.rarity(1)
        dense = np.zeros(size, np.float32)
        if self._semantic and policy.dense_weight:
            dense = policy.dense_weight * self._semantic.scores(topic, len(self._texts))[:size]
        match = np.maximum(2 * own / max(own.max(), scale) + 0.6 * dense, 0)
        around = _ANSWER * _shifted(match * np.array(self._asks)[:size], 1) + _TOPIC * _best_nearby(match)
        relevance = _LEXICAL * covered / max(covered.max(), scale) + _DENSE * dense + policy.neighbour_weight * around
        return np.asarray(relevance, dtype=np.float32)

    def _fit(self, query: Message, named: list[int], size: int) -> Scores:
        """How well each passage's speaker, date and kind suit the question."""
        policy, speaker = self.policy, np.array(self._speaker)[:size]
        score = np.array(self._prior)[:size] - (speaker == 2)
        if named:
            score += policy.speaker_weight * _SPEAKER * np.isin(speaker, named)
        elif _OTHER.search(query.text):
            score += policy.speaker_weight * _ROLE * (speaker == 1)
        elif _SELF.search(query.text):
            score += policy.speaker_weight * _ROLE * (speaker == self._speakers.get(query.speaker, 0))
        if _ASKS_WHEN.search(query.text):
            score += policy.date_weight * _TIMED * np.array(self._timed)[:size]
        return np.asarray(score + policy.date_weight * self._in_period(query, size), dtype=np.float32)

    def _in_period(self, query: Message, size: int) -> Scores:
        """Favours messages sent in a period that the question names, or just after it, when its events are told."""
        score = np.zeros(size, np.float32)
        if asked := periods(query.text, query.time):
            days, where = np.unique(np.array(self._day)[:size], return_inverse=True)
            boosts = np.array([max(_nearness(period, int(day)) for period in asked) if day else 0 for day in days])
            score += boosts[where]
        return score

    def _second_hop(self, score: Scores, question: str, wanted: list[str]) -> Scores:
        """Follows the best passage's rare names, and its speaker if the question describes someone it does not name."""
        hop = np.zeros_like(score)
        described = bool(_DESCRIBES.search(question))
        if not self.policy.hop_weight:
            return hop
        description = terms(question[found.start() :]) if (found := _DESCRIBES.search(question)) else []
        bridge = int(np.argmax(score + self._lexical.scores(description)[: len(score)]))
        text = self._texts[bridge]
        leads = terms(text if has_chinese(text) else " ".join(_PROPER.findall(text)))
        common = max(8, len(score) // 25)
        hop = self._lexical.scores(t for t in leads if t not in wanted and self._lexical.occurrences(t) <= common)
        hop = hop[: len(score)]
        hop[bridge] = 0
        hop *= (3 if described else 0.5) * _HOP / max(hop.max(), self._lexical.rarity(common))
        if described and self._speaker[bridge] > 2 and _SELF.search(text):
            hop += _SPEAKER / 2 * (np.array(self._speaker)[: len(score)] == self._speaker[bridge])
        return np.asarray(self.policy.hop_weight * hop, dtype=np.float32)


def _nearness(period: Period, ordinal: int) -> float:
    sent = date.fromordinal(ordinal)
    told = [lag for lag in range(-1, 8) if sent - timedelta(lag) in period]
    if not told:
        return 0
    short = (period.last - period.first).days < 8
    return _DATE + _DAY * short * (1 if 0 in told else 0.7)


def _shifted(scores: Scores, offset: int) -> Scores:
    """Each passage gets the score of the one `offset` places before it."""
    moved = np.zeros_like(scores)
    if offset > 0:
        moved[offset:] = scores[:-offset]
    else:
        moved[:offset] = scores[-offset:]
    return moved


def _best_nearby(scores: Scores) -> Scores:
    """The best score in each passage's stretch of talk, fading with distance."""
    best = scores.copy()
    for step in (1, 2, 4, _TOPIC_REACH):
        fade = 0.97**step
        best = np.maximum(best, fade * np.maximum(_shifted(best, step), _shifted(best, -step)))
    return best
