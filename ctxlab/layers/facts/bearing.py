"""Whether later words may bear on a card, and which of them stay quoted beside it.

The chance comes from a linear model of the words, the sort of card, and what the two have in common. Where the
embedder is on, a network that compares their meanings has most of the say.
"""

import math
import re

import numpy as np
from numpy.typing import NDArray

from ctxlab.layers.facts.cards import Card, Later, Statement
from ctxlab.layers.facts.intents import WEIGHTS, features
from ctxlab.layers.facts.matching import comparable, content, family, keywords, of_a_size
from ctxlab.layers.facts.values import typed_values
from ctxlab.layers.facts.wording import CHINESE_RELATIVE, RELATIVE, canonical, relative, speaks_of
from ctxlab.text.classifier import load_classifier, odds
from ctxlab.text.memo import remembered
from ctxlab.text.pair import UNRELATED, Judge
from ctxlab.text.words import SPEAKS_OF_SELF, stem, words

JUST = 2  # messages from one turn of a speaker's to the next
CHANGES = 0.5  # the chance from which words are taken to change a card
REVISIONS = WEIGHTS / "revisions"

_JUST_MADE = 4  # how much likelier a card is to change in the very next turn
_SECOND_OPINION = 0.5  # the weight of the note's own confidence that it tells of any change
_BY_WORDS, _BY_MEANING, _LEAN = 0.25, 1.25, -1.2  # weights of the two log-odds, and a lean: a missed change costs more
_QUOTES, _SHORT_NOTE, _WORTH = 3, 80, 0.07  # the most quotations beside a card; a short one's bytes and least chance
_PLAIN_CHANGE, _FURTHER_CHANGE = 0.8, 0.3  # once one quotation has the first chance, another needs the second
_TOPICS = {"home": "home", "address": "home", "delivery address": "home", "employer": "work", "job": "work"}
_TOPICS |= {"school": "school", "name": "name", "allergy": "health", "phone number": "phone"}
_PERSONAL = ("background", *_TOPICS.values())
_NEGATION = re.compile(r"n't\b|\b(?:no|not|never|stop|drop|forget|skip|avoid|hate|dislike)\b|[不别]|取消|讨厌", re.I)
_PRONOUN = re.compile(r"\b(?:he|she|his|her)\b|[他她](?!们)", re.IGNORECASE)
_ANYONE = r"(?:people|(?:every|some|no)(?:one|body))\b|大家|人们|(?:有|别|[很许]多|不少)人"
_THIRD_PERSON = re.compile(rf"(?:my|our) {RELATIVE}s?\b|我?的?{CHINESE_RELATIVE}|{_ANYONE}", re.IGNORECASE)


def bearing(card: Card, note: Statement, judge: Judge | None = None) -> float:
    """The chance that a card no longer holds as it stands, once the note has been said."""
    if card.ended or not _concerns(card, note):
        return 0
    meant = (judge or Judge(REVISIONS))(card.claim, note.value, note.encoder) if note.encoder else None
    if meant is not None and meant < UNRELATED:
        return 0
    groups = _wording_scores(topic_of(card), note.value), overlap(card, note.value)
    found = odds(load_classifier(WEIGHTS / "bearing.tsv").probabilities(*groups)["changes"])
    found *= odds(note.confidence, 0.001) ** _SECOND_OPINION if note.action == "note" else 1
    found *= _JUST_MADE if 0 < note.source - card.source <= JUST else 1
    found = found if meant is None else found**_BY_WORDS * math.exp(_BY_MEANING * meant + _LEAN)
    return found / (1 + found)


def worth_quoting(note: Statement) -> float:
    """The least chance for which the note is quoted. A long one costs more room."""
    return min(CHANGES, _WORTH * max(1, len(note.value.encode()) / _SHORT_NOTE) ** 2)


def topic_of(card: Card) -> str:
    """The sort of card. Each sort has its own weights for the note's words."""
    if (card.verbatim or card.kind == "event") and not card.shape:
        return "background" if card.attribute in ("background", "event") else "sentence"
    return _TOPICS.get(canonical(card.attribute), "money" if card.shape == "money" else family(card.shape) or "other")


def wording(topic: str, text: str) -> set[str]:
    """The features of a note's words, both alone and for a sort of card."""
    return {prefix + feature for prefix in ("", f"{topic}: ") for feature in features(text)}


@remembered(256)
def _wording_scores(topic: str, text: str) -> NDArray[np.float64]:
    return load_classifier(WEIGHTS / "bearing.tsv").scores(wording(topic, text))


def overlap(card: Card, text: str) -> set[str]:
    """The features of what a note has in common with a card."""
    mine, theirs = keywords(card.value), keywords(text)
    shared = len(mine & theirs)
    found = [f"words {min(shared, 3)}, covering {4 * shared // max(1, len(mine))}"]
    if topic_of(card) == "sentence":
        found += [f"words {min(shared, 3)} of {len(theirs).bit_length()}, in {len(mine).bit_length()}"]
        found += [f"words {min(shared, 1)}, opposite {_opposite(card.value, text)}", f"kind {card.kind}"]
    else:
        head = max(words(card.attribute.partition(" for ")[0])[::-1], key=len, default="")
        named = stem(head) in theirs or canonical(card.attribute) in map(canonical, words(text))
        values = sorted({_likeness(card, each.shape, each.text) for each in typed_values(text)} - {""})
        found += [f"named {named}", f"values {values}", f"named {named}, values {bool(values)}, words {bool(shared)}"]
    return {f"<{prefix}{each}>" for prefix in ("", f"{topic_of(card)}: ") for each in found}


def _likeness(card: Card, shape: str, value: str) -> str:
    """How a typed value compares with the card's. Empty if it is another sort of thing."""
    if content(value) <= content(card.value):
        return "same"
    if not (card.shape and comparable(shape, card.shape)):
        return ""
    old = next((each.text for each in typed_values(card.value) if each.shape == card.shape), card.value)
    near = of_a_size(old, value, 3) if family(shape) == "number" else abs(len(value) - len(old)) < 3
    return f"{'near' if near else 'far'} {'alike' if shape == card.shape else 'comparable'}"


def lifts(card: Card, note: Statement) -> bool:
    """Whether a note says the opposite of a rule about the very same thing, and nothing more."""
    opposite = note.kind == "rule" and card.verbatim and _opposite(card.value, note.value)
    return opposite and keywords(card.value) == keywords(note.value)


def _opposite(first: str, second: str) -> bool:
    return bool(_NEGATION.search(first)) != bool(_NEGATION.search(second))


def quoted(card: Card, note: Statement, chance: float) -> tuple[Later, ...]:
    """A card's quotations with one more. The likeliest stay and, of those about as likely, the latest."""
    quote = note.value if note.verbatim or not note.quote else note.quote
    others = [each for each in card.later if words(each.quote) != words(quote)]
    # A repeat is news only if it goes back on a change that came between.
    repeats = len(others) < len(card.later) and (card.later[-1] not in others or chance < CHANGES)
    if repeats or note.source < card.source or (note.source == card.source and card.value in quote):
        return card.later
    found = [*others, Later(quote, note.source, round(chance, 3))]
    least = _FURTHER_CHANGE if any(each.chance >= _PLAIN_CHANGE for each in found) else 0
    leads = {each.source: each for each in sorted(found, key=lambda each: each.chance)}  # one message must not fill it
    best = sorted(found, key=lambda each: (leads[each.source] is each, round(each.chance, 1)))[-_QUOTES:]
    return tuple(each for each in found if each in best and each.chance >= least)


def _concerns(card: Card, note: Statement) -> bool:
    """Whether the card is that of the person of whom the note speaks."""
    if card.subject == note.subject:
        # "My wife got a job, so we moved" concerns the speaker too, and so may "my boss moved the deadline".
        other = _THIRD_PERSON.match(note.value)
        return not other or bool(SPEAKS_OF_SELF.search(note.value, other.end())) or topic_of(card) not in _PERSONAL
    if card.verbatim or not speaks_of(note.subject, card.subject):
        return False
    person = relative(re.split("'s |的", card.subject)[-1])
    return person in map(relative, words(note.value)) or bool(_PRONOUN.search(note.value))
