"""A card's value after a correction that has no type: "the green one", "I meant cashews", "*street"."""

import re
from difflib import get_close_matches

from ctxlab.layers.facts.cards import MEANT, Card, Statement
from ctxlab.layers.facts.english.phrases import ERRAND
from ctxlab.layers.facts.grammar import starred
from ctxlab.layers.facts.matching import content
from ctxlab.layers.facts.sorts import counterpart, sort_word
from ctxlab.text.words import has_chinese

_ANY_NOUN = "one ones food cuisine place restaurant type style"
# A sentence is no value for a word to replace.
_SENTENCES = ("rule", "event", "habit", "status", "plan", "agreed", "decided", "cannot", "限制", "经历", "习惯", "计划")


def swapped(card: Card, statement: Statement) -> str:
    """The value with one word exchanged for another of its sort, if the correction says no more than that."""
    if not (new := sort_word(statement.value)) or not (old := counterpart(card.value, new)):
        return ""
    if not content(statement.value) <= content(f"{new[0]} {card.value} {card.attribute} {_ANY_NOUN}"):
        return ""
    before = re.sub(
        r"\b(a)n? $", r"\1n " if re.match("(?i)[aio]|e(?!u)", new[0]) else r"\1 ", card.value[: old.start()]
    )
    return before + new[0] + card.value[old.end() :]


def reworded(card: Card, statement: Statement) -> str:
    """The new value of the card that was just stated. Empty if the correction cannot be one."""
    old, new = card.value, statement.value
    if value := swapped(card, statement):
        return value
    if statement.shape == MEANT and (near := get_close_matches(new.lower(), card.quote.lower().split(), 1, 0.75)):
        typo = re.search(rf"\b{re.escape(near[0].strip('.,!'))}\b", old, re.IGNORECASE)
        return old[: typo.start()] + new + old[typo.end() :] if typo else ""  # it may be in another word
    if starred(statement.quote) and new.islower():  # "*shrug" mends no typo, and is no value
        return ""
    if card.shape or card.attribute in _SENTENCES or has_chinese(old) < has_chinese(new):
        return ""
    if card.kind in ("todo", "date"):
        return _errand(old, new) if statement.shape == MEANT else ""
    if statement.shape == MEANT:
        return new if old[:1].isdigit() == new[:1].isdigit() else ""
    ends = [text[-1] if has_chinese(text) else text.lower().rpartition(" ")[2] for text in (old, new)]
    return new if ends[0] == ends[1] and not content(new) <= content(old) else ""


def _errand(old: str, new: str) -> str:
    """A new object for "buy milk". A verb with no object says too little."""
    if ERRAND.match(f"{new} "):
        return new if " " in new else ""
    verb = re.fullmatch(r"(\w+ )(?:(?:the|an?|my|some) )?\w+", old)
    return verb[1] + new if verb else ""
