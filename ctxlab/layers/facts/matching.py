"""When two values are the same, and when later words may bear on a card."""

import re
from functools import lru_cache

from ctxlab.layers.facts.cards import STANDING, Card, Statement
from ctxlab.layers.facts.values import typed_values
from ctxlab.layers.facts.wording import CHINESE_RELATIVE, RELATIVE, USER, canonical, relative, speaks_of
from ctxlab.text.words import STOP_WORDS, fold, has_chinese, stem, words

JUST = 2  # messages from one turn of a speaker's to the next
# A note's confidence is the probability that it tells of a change.
MAY_CHANGE, CHANGES = 0.1, 0.5
# How firmly a note bears on a card.
UNRELATED, ALIKE, NAMED = range(3)

TOPICS = {"home": "home", "address": "home", "delivery address": "home", "employer": "work", "job": "work"}
TOPICS |= {"school": "school", "name": "name", "allergy": "health", "diet": "health"}

_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")
_EMPTY = frozenset(("a", "an", "the", "my", "our", "some", "dollars", "的", "了", "元", "块", "块钱"))
# Words that give or lift a rule, whatever the rule is about.
_RULING = frozenset(
    map(
        stem,
        """always never please use using keep stop drop forget skip need longer anymore rule fine ok okay like prefer
        love hate enjoy dislike strongly avoid ask include
        以后 今后 现在 不用 不要 不必 不再 每次 一律 取消 喜欢 讨厌 不 再 别 用 写""".split(),  # noqa: SIM905
    )
)
_NEGATION = re.compile(r"n't\b|\b(?:no|not|never|stop|drop|forget|skip|avoid)\b|[不别]|取消", re.IGNORECASE)
_THIRD_PERSON = re.compile(
    rf"(?:my|our) {RELATIVE}s?\b|(?:he|she|his|her)\b|我?的?{CHINESE_RELATIVE}|[他她](?!们)", re.IGNORECASE
)
_PRONOUN = re.compile(r"\b(?:he|she|his|her)\b|[他她]", re.IGNORECASE)
_SELF = re.compile(r"\b(?:I|we|me|us)\b|我", re.IGNORECASE)
_PROPER = re.compile(r"(?<=\w )[A-Z][a-z]|^[A-Z]\w+ (?:is|has|will)\b|[\u4e00-\u9fff]")


def slot_of(fact: Card | Statement) -> str:
    """Where a fact is filed: its subject, unless that is the user, and the canonical name of its attribute."""
    return canonical(fact.attribute) if fact.subject == USER else f"{fact.subject}/{canonical(fact.attribute)}"


@lru_cache(maxsize=4096)
def content(value: str) -> frozenset[str]:
    """The words of a value, so that "the Peanuts" equals "peanut" and "4,000" equals "4000"."""
    found: set[str] = set()
    for word in words(value):
        if word not in _EMPTY:  # Chinese goes by characters, as the segmenter's cuts vary with context
            found.update(set(word) - _EMPTY if has_chinese(word) else [stem(word.replace(",", ""))])
    return frozenset(found or [fold(value)])


@lru_cache(maxsize=4096)
def keywords(text: str) -> frozenset[str]:
    """The words that say what a sentence is about."""
    return frozenset(stem(word.replace(",", "")) for word in words(text) if word not in STOP_WORDS) - _RULING


def same(first: str, second: str) -> bool:
    """Order matters among numbers, and signs do: 3/4 is not 4/3, $5 is not €5, and C++ is not C#."""
    return content(first) == content(second) and _marks(first) == _marks(second)


@lru_cache(maxsize=4096)
def _marks(value: str) -> list[str]:
    return re.findall(
        r"\d+|[€£%+]|\b#|(?<!\w)-(?=\d)|(?<=[ABO])-$|[一二两三四五六七八九十百千万]", value.replace(",", "")
    )


def family(shape: str) -> str:
    """Shapes of one family can stand for each other: a bare 4,000 may be an amount, and a time may move a date."""
    first = shape.partition(" ")[0]
    return "when" if first in ("date", "time") else first if first in ("", "id", "email") else "number"


def comparable(first: str, second: str) -> bool:
    return first == second or (
        family(first) == family(second) and ("number" in (first, second) or family(first) == "when")
    )


def replacement(card: Card, statement: Statement) -> str | None:
    """The card's new value, or None if the statement gives only a part of one, or another sort of thing."""
    if statement.attribute or statement.shape != "number" or not card.shape:
        alike = card.shape == statement.shape or {card.shape, statement.shape} <= {"money", "number"}
        if not (alike or (statement.attribute and {card.shape, statement.shape} == {"id", "number"})):
            return None
        if statement.shape != "number":
            return statement.value
    # A bare number keeps the currency, and must be of about the old size: "make it 3" is no budget of $3.
    old, new = _NUMBER.findall(card.value), _NUMBER.fullmatch(statement.value)
    if card.shape in ("money", "number") and new and len(old) == 1 and not re.search(r"\d ?[kKm万千]\b", card.value):
        before, after = (float(number.replace(",", "")) for number in (old[0], new[0]))
        if before / 10 <= after <= before * 10:
            return card.value.replace(old[0], new[0])
    return statement.value if statement.attribute or (card.shape == "number" and not (old or new)) else None


def lifts(card: Card, note: Statement) -> bool:
    """Whether a note says the opposite of a rule about the very same thing, and nothing more."""
    opposite = bool(_NEGATION.search(card.value)) != bool(_NEGATION.search(note.value))
    return note.kind == "rule" and card.verbatim and opposite and keywords(card.value) == keywords(note.value)


def bearing(card: Card, note: Statement) -> int:
    """How firmly a later sentence bears on a card. It errs towards yes, which costs only a quotation."""
    if card.ended or card.kind == "event" or not _concerns(card, note):
        return UNRELATED
    if card.verbatim:
        return _on_sentence(card, note)
    text = note.value
    head = max(words(card.attribute.partition(" for ")[0])[::-1], key=len, default="")
    named = stem(head) in keywords(text) or canonical(card.attribute) in map(canonical, words(text))
    changes = note.confidence >= MAY_CHANGE
    just_said = note.confidence >= CHANGES and note.source - card.source <= JUST and not note.topic
    if card.shape:
        values = [each.text for each in typed_values(text) if comparable(each.shape, card.shape)]
        others = [value for value in values if not content(value) <= content(card.value)]
        if (others or note.confidence >= CHANGES) and (named or len(others) < len(values)):
            return NAMED
        contact = canonical(card.attribute) in ("phone number", "email")
        return (
            ALIKE if (others and (changes or contact) and not note.topic) or (just_said and not values) else UNRELATED
        )
    cited = not keywords(card.value).isdisjoint(keywords(text))
    if content(card.value) <= content(text) and note.confidence < CHANGES:
        return UNRELATED  # it repeats the value
    if note.topic == TOPICS.get(canonical(card.attribute)) or (cited and changes):
        return NAMED
    if named and (changes or _PROPER.search(text)):
        return NAMED
    open_ended = canonical(card.attribute) not in TOPICS or not note.topic
    return ALIKE if just_said or (note.confidence >= CHANGES and open_ended and _PROPER.search(text)) else UNRELATED


def _on_sentence(card: Card, note: Statement) -> int:
    mine, theirs = keywords(card.value), keywords(note.value)
    shared = len(mine & theirs)
    if note.action == "set":  # another rule, preference or decision
        rivals = card.kind == note.kind or {card.kind, note.kind} <= set(STANDING)
        return NAMED if rivals and 2 * shared >= max(len(mine), len(theirs), 1) else UNRELATED
    if note.confidence < MAY_CHANGE:
        return UNRELATED
    if shared and (2 * shared >= len(mine) or note.kind == "rule"):
        return NAMED
    just_said = note.source - card.source <= JUST and card.kind not in STANDING
    return ALIKE if note.confidence >= CHANGES and (just_said or 3 * shared >= len(mine) > 0) else UNRELATED


def _concerns(card: Card, note: Statement) -> bool:
    """Whether the note speaks of the person whose card it is."""
    if card.subject == note.subject:
        opening = _THIRD_PERSON.match(note.value)
        return (
            not opening
            or (note.confidence >= CHANGES and not note.topic)
            or bool(_SELF.search(note.value, opening.end()))
        )
    if card.verbatim or not speaks_of(note.subject, card.subject):
        return False
    return relative(re.split("'s |的", card.subject)[-1]) in map(relative, words(note.value)) or bool(
        _PRONOUN.search(note.value)
    )
