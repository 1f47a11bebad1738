"""Whether later words may bear on a card, and which of them stay quoted beside it."""

import re

from ctxlab.layers.facts.cards import STANDING, Card, Later, Statement
from ctxlab.layers.facts.matching import comparable, content, family, keywords, of_a_size
from ctxlab.layers.facts.values import typed_values
from ctxlab.layers.facts.wording import CHINESE_RELATIVE, RELATIVE, canonical, relative, speaks_of
from ctxlab.text.words import SPEAKS_OF_SELF, stem, words

JUST = 2  # messages from one turn of a speaker's to the next
_FAINT, MAY_CHANGE, CHANGES = 0.02, 0.1, 0.5  # a note's confidence is the probability that it tells of a change
UNRELATED, ALIKE, NAMED = range(3)  # how firmly a note bears on a card

_TOPICS = {"home": "home", "address": "home", "delivery address": "home", "employer": "work", "job": "work"}
_TOPICS |= {"school": "school", "name": "name", "allergy": "health"}
_NEGATION = re.compile(r"n't\b|\b(?:no|not|never|stop|drop|forget|skip|avoid|hate|dislike)\b|[不别]|取消|讨厌", re.I)
_PRONOUN = re.compile(r"\b(?:he|she|his|her)\b|[他她](?!们)", re.IGNORECASE)
_ANYONE = r"(?:people|(?:every|some|no)(?:one|body))\b|大家|人们|(?:有|别|[很许]多|不少)人"
_THIRD_PERSON = re.compile(rf"(?:my|our) {RELATIVE}s?\b|我?的?{CHINESE_RELATIVE}|{_PRONOUN.pattern}|{_ANYONE}", re.I)
_PROPER = re.compile(r"(?<=\w )[a-z]?[A-Z][a-z]|^[A-Z]\w+ (?:is|has|will)\b")


def bearing(card: Card, note: Statement) -> int:
    if card.ended or card.kind == "event" or not _concerns(card, note):
        return UNRELATED
    if card.verbatim:
        return _on_sentence(card, note)
    head = max(words(card.attribute.partition(" for ")[0])[::-1], key=len, default="")
    named = stem(head) in keywords(note.value) or canonical(card.attribute) in map(canonical, words(note.value))
    firmness = _on_typed_value(card, note, named) if card.shape else _on_name(card, note, named)
    # "Sorry, I meant York" and "it's cancelled" can only mean what was just said.
    just_said = note.confidence >= CHANGES and note.source - card.source <= JUST and not _placed(note)
    return firmness or (ALIKE if just_said and not (card.shape and typed_values(note.value)) else UNRELATED)


def lifts(card: Card, note: Statement) -> bool:
    """Whether a note says the opposite of a rule about the very same thing, and nothing more."""
    opposite = bool(_NEGATION.search(card.value)) != bool(_NEGATION.search(note.value))
    return note.kind == "rule" and card.verbatim and opposite and keywords(card.value) == keywords(note.value)


def quoted(card: Card, note: Statement, firmness: int) -> tuple[Later, ...]:
    """A card's quotations with one more. Each stays until two or three later ones are at least as strong."""
    quote = note.value if note.verbatim or not note.quote else note.quote
    changes = note.confidence >= CHANGES
    others = [each for each in card.later if words(each.quote) != words(quote)]
    # A repeat is news only if it goes back on a change that came between.
    repeats = len(others) < len(card.later) and (card.later[-1] not in others or not changes)
    if repeats or note.source < card.source or quote == card.quote:
        return card.later
    kept = [Later(quote, note.source, firmness + changes)]
    for each in reversed(others):
        if sum(newer.strength >= each.strength for newer in kept) < max(2, each.strength):
            kept.append(each)
    return tuple(reversed(kept))


def _placed(note: Statement) -> bool:
    """Whether a note surely speaks of a home, a job or another of the known topics."""
    return bool(note.topic) and "other" not in note.topic


def _on_typed_value(card: Card, note: Statement, named: bool) -> int:
    values = [each for each in typed_values(note.value) if comparable(each.shape, card.shape)]
    others = [each for each in values if not content(each.text) <= content(card.value)]
    if canonical(card.attribute) in ("phone number", "email"):  # another of these is worth seeing, however it is said
        another = any(len(each.text) > 0.6 * len(card.value) for each in others)
        return NAMED if another or (note.confidence >= CHANGES and (named or len(others) < len(values))) else UNRELATED
    if (others or note.confidence >= CHANGES) and (named or len(others) < len(values)):
        return NAMED
    if family(card.shape) == "number":
        others = [each for each in others if each.shape != "number" or of_a_size(card.value, each.text, 3)]
        hinted = any(each.shape == "money" and of_a_size(card.value, each.text, 2) for each in others)
    elif _placed(note) and note.confidence >= CHANGES:
        return UNRELATED  # it dates a move or a new job
    else:
        hinted = bool(SPEAKS_OF_SELF.search(note.value))
    return ALIKE if others and note.confidence >= (_FAINT if hinted else MAY_CHANGE) else UNRELATED


def _on_name(card: Card, note: Statement, named: bool) -> int:
    text, changes, topic = note.value, note.confidence >= MAY_CHANGE, _TOPICS.get(canonical(card.attribute))
    if content(card.value) <= content(text) and not changes:
        return UNRELATED  # it repeats the value
    on_topic, proper = topic in note.topic.split(), bool(_PROPER.search(text))
    if named or on_topic or not keywords(card.value).isdisjoint(keywords(text)):
        if note.confidence >= CHANGES / 2 or (changes and (proper or _placed(note))):
            return NAMED
        # With no sign of a change it is small talk, unless it ties the speaker to a new name.
        if (on_topic and _placed(note)) or ((named or on_topic) and proper and SPEAKS_OF_SELF.search(text)):
            return ALIKE
    elsewhere = topic and (_placed(note) or not (note.topic or SPEAKS_OF_SELF.search(text)))
    return ALIKE if note.confidence >= (CHANGES if topic else MAY_CHANGE) and proper and not elsewhere else UNRELATED


def _on_sentence(card: Card, note: Statement) -> int:
    shared = len((mine := keywords(card.value)) & (theirs := keywords(note.value)))
    if note.action == "set":  # another rule, preference or decision
        rivals = card.kind == note.kind == "decision" or {card.kind, note.kind} <= set(STANDING)
        restates = shared == min(len(mine), len(theirs)) and not _NEGATION.search(f"{card.value} {note.value}")
        return NAMED if rivals and not restates and 2 * shared >= max(len(mine), len(theirs), 1) else UNRELATED
    brief = len(mine | theirs) <= 16 and note.confidence >= CHANGES  # between long sentences, one word is chance
    if shared and (note.kind == "rule" or brief or (2 * shared >= len(mine) and note.confidence >= MAY_CHANGE)):
        return NAMED
    just_said = note.source - card.source <= JUST and card.kind not in STANDING
    return ALIKE if note.confidence >= CHANGES and just_said else UNRELATED


def _concerns(card: Card, note: Statement) -> bool:
    """Whether the note speaks of the person whose card it is."""
    if card.subject == note.subject:
        if not (other := _THIRD_PERSON.match(note.value)):
            return True
        # "My boss moved the deadline" and "my wife got a job, so we moved" concern the speaker too.
        return (note.confidence >= CHANGES and not _placed(note)) or bool(
            SPEAKS_OF_SELF.search(note.value, other.end())
        )
    if card.verbatim or not speaks_of(note.subject, card.subject):
        return False
    person = relative(re.split("'s |的", card.subject)[-1])
    return person in map(relative, words(note.value)) or bool(_PRONOUN.search(note.value))
