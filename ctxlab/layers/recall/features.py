"""The named features by which a passage is ranked for an input. `fitting/recall.py` fits their weights."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from functools import cached_property
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctxlab.layers.dates import Period, periods
from ctxlab.layers.recall.index import DEFINES, FIRST_NAMED, TRAITS, PassageIndex, name_terms
from ctxlab.layers.recall.need import evidence_traits
from ctxlab.messages import Message
from ctxlab.text.words import has_chinese, terms

Scores = NDArray[np.floating[Any]]

# Each feature, with the policy field that scales it.
MATCHES = {
    "words": "",
    "words in its message": "",
    "defines a name asked for": "",
    "defined it before": "",
    "words nearby": "neighbour_weight",
    "words in the message before": "neighbour_weight",
    "words in the message after": "neighbour_weight",
    "topic nearby": "neighbour_weight",
    "meaning": "dense_weight",
    "meaning of its message": "dense_weight",
    "meaning of the message before": "dense_weight",
    "by a speaker named": "speaker_weight",
    "sent in the period named": "date_weight",
    "sent on the day named": "date_weight",
    "shares a rare word with a best match": "hop_weight",
}
INPUT = ("coverage", "wants a model's words", "wants a figure")
FEATURES = (*MATCHES, *TRAITS, *INPUT)

# A term also counts, this much, for a message so far after it: people name a thing once, and then talk about it.
_SPREAD = {0: 1.0, 1: 0.9, 2: 0.85, 3: 0.75, 4: 0.65, 5: 0.5, 6: 0.4, -1: 0.6, -2: 0.4}
_OFFSETS, _FADING = np.array(list(_SPREAD)), np.array(list(_SPREAD.values()), np.float32)
_MOST_TERMS = 32  # the rarest of a long input's terms; the others change little
_BRIDGES, _RARE = 6, 6  # best matches that a second hop starts from, and the most times that its word is said
_NAME = re.compile(r"[A-Za-z_]\w+", re.ASCII)


class Match:
    """How one input matches the passages that were said before it."""

    def __init__(self, index: PassageIndex, query: Message) -> None:
        self.index, self.query = index, query
        self.size = index.before(query.index)  # an input that has been added must not find itself
        self.places = index.places[: self.size]
        self.named, self.topic = _without_names(query.text, index.speakers)
        lexical, asked = index.lexical, dict.fromkeys(terms(self.topic) + name_terms(self.topic))
        self.terms = sorted(filter(lexical.occurrences, asked), key=lexical.occurrences)[:_MOST_TERMS]
        unknown = sum(not lexical.occurrences(term) for term in asked)
        rarities = [lexical.rarity(lexical.occurrences(term)) for term in self.terms]
        self.possible = sum(rarities) + unknown * lexical.rarity(0)  # the score of a passage that held every term

    @cached_property
    def _message_of(self) -> NDArray[np.intp]:
        """Each passage's message, counted from the first in the index."""
        return np.asarray(self.places["message"] - self.places["message"][0], np.intp)

    def features(self) -> tuple[dict[str, Scores], list[float]]:
        """The columns of MATCHES, and the values of INPUT."""
        own, in_message, nearby = self._words()
        # Scores are relative to the best, and count for less when even the best covers little of the input.
        best = max(float(nearby.max()), 1e-6)
        scale = sqrt(best * max(best, self.possible))
        own, in_message, nearby = own / scale, in_message / scale, nearby / scale
        semantic = self.index.semantic
        meaning = semantic.scores(self.topic, self.size) / 3 if semantic else np.zeros(self.size, np.float32)
        firsts = np.flatnonzero(np.diff(self._message_of, prepend=-1))
        meant = np.maximum.reduceat(np.where(self.places["embedded"], meaning, -9), firsts)
        meant[meant == -9] = 0
        by_message = {
            "words in its message": in_message,
            "words nearby": nearby,
            "words in the message before": _shifted(in_message, 1),
            "words in the message after": _shifted(in_message, -1),
            "topic nearby": _best_nearby(np.maximum(in_message + meant / 2, 0)),
            "meaning of its message": meant,
            "meaning of the message before": _shifted(meant, 1),
        }
        columns = {name: scores[self._message_of] for name, scores in by_message.items()}
        columns |= {"words": own, "meaning": meaning, **self._definitions(), **self._dates()}
        columns["by a speaker named"] = np.isin(self.places["speaker"], self.named).astype(np.float32)
        columns["shares a rare word with a best match"] = self._second_hop(own + meaning / 2)
        coverage = min(1, best / self.possible) if self.possible else 0
        return columns, [coverage, *evidence_traits(self.topic)]

    def _words(self) -> tuple[Scores, Scores, Scores]:
        """BM25 of each passage, of each message, and of each message read with its neighbours."""
        messages = int(self._message_of[-1]) + 1
        own = np.zeros(self.size, np.float32)
        in_message, nearby = np.zeros((2, messages), np.float32)
        for term in self.terms:
            passages, found = self.index.lexical.matches(term, self.size)
            own[passages] += found
            holders = self._message_of[passages]
            best, near = np.zeros(
                (2, messages + len(_OFFSETS)), np.float32
            )  # what spreads past an end lands in padding
            np.maximum.at(best, holders, found)
            np.maximum.at(near, (holders[:, None] + _OFFSETS).ravel(), (found[:, None] * _FADING).ravel())
            in_message += best[:messages]
            nearby += near[:messages]
        return own, in_message, nearby

    def _definitions(self) -> dict[str, Scores]:
        """A name that the chat mostly uses as an ordinary word, such as `index`, counts for less."""
        lexical = self.index.lexical
        latest, earlier = np.zeros((2, self.size), np.float32)
        for name in dict.fromkeys(_NAME.findall(self.topic)):
            if holders := lexical.holders(DEFINES + name.lower(), self.size):
                plain = name.islower() and "_" not in name
                uses = lexical.occurrences(found[0]) if plain and (found := terms(name)) else 1
                weight = lexical.rarity(uses) / lexical.rarity(1)
                earlier[list(holders[:-1])] = weight
                latest[holders[-1]] = max(latest[holders[-1]], weight)
        return {"defines a name asked for": latest, "defined it before": earlier}

    def _dates(self) -> dict[str, Scores]:
        in_period, on_day = np.zeros((2, self.size), np.float32)
        if asked := periods(self.query.text, self.query.time):
            days, where = np.unique(self.places["day"], return_inverse=True)
            short = [period for period in asked if (period.last - period.first).days < 8]
            in_period[:] = np.array([_nearness(asked, day) > 0 for day in days.tolist()])[where]
            on_day[:] = np.array([_nearness(short, day) for day in days.tolist()])[where]
        return {"sent in the period named": in_period, "sent on the day named": on_day}

    def _second_hop(self, first: Scores) -> Scores:
        """A best match, "Tomas works in Leeds", leads by its rare word to "Tomas adores jazz"."""
        lexical, hop = self.index.lexical, np.zeros(self.size, np.float32)
        first = first * self.index.traits[: self.size, TRAITS.index("by a person")]
        for bridge in np.argsort(-first, kind="stable")[:_BRIDGES].tolist():
            if first[bridge] <= 0:
                break
            links: Counter[int] = Counter()
            for term in set(terms(self.index.text(bridge))).difference(self.terms):
                if 1 < (occurrences := lexical.occurrences(term)) <= _RARE:
                    for passage in set(lexical.holders(term, self.size)) - {bridge}:
                        links[passage] += _RARE // (occurrences - 1)
            for passage, link in links.items():
                hop[passage] = max(hop[passage], first[bridge] / first.max() * link / (link + _RARE))
        return hop


def _without_names(text: str, speakers: Mapping[str, int]) -> tuple[list[int], str]:
    """The speakers whom a text names, and the rest of it. A name says who spoke, not what about."""
    named, lowered = [], text.lower()
    for name, speaker in speakers.items():
        forms = dict.fromkeys([name, *name.split()[:1]]) if speaker >= FIRST_NAMED else ()
        if not any(form.lower() in lowered for form in forms):
            continue
        either = "|".join(map(re.escape, forms))
        pattern = f"(?:{either})的?" if has_chinese(name) else rf"(?<![a-z])(?:{either})(?:['’]s)?(?![a-z\d]) ?"
        text, found = re.subn(pattern, "", text, flags=re.IGNORECASE)
        named += [speaker] if found else []
    return named, text


def _nearness(asked: Sequence[Period], ordinal: int) -> float:
    """Events are told on their day or within the week after it."""
    if ordinal <= 8:  # no date
        return 0
    lags = [lag for lag in range(8) if any(date.fromordinal(ordinal) - timedelta(lag) in period for period in asked)]
    return 1 - lags[0] / 14 if lags else 0


def _shifted(scores: Scores, offset: int) -> Scores:
    """Each message gets the score of the one `offset` places before it."""
    moved = np.zeros_like(scores)
    if offset > 0:
        moved[offset:] = scores[:-offset]
    else:
        moved[:offset] = scores[-offset:]
    return moved


def _best_nearby(scores: Scores) -> Scores:
    """The best score within 15 messages of each, fading with distance."""
    for step in (1, 2, 4, 8):
        scores = np.maximum(scores, 0.97**step * np.maximum(_shifted(scores, step), _shifted(scores, -step)))
    return scores
