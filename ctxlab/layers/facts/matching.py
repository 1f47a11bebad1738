"""When two values are the same, and when one can take another's place."""

import re

from ctxlab.layers.facts.cards import Card, Statement
from ctxlab.layers.facts.values import typed_values
from ctxlab.layers.facts.wording import USER, canonical
from ctxlab.text.memo import remembered
from ctxlab.text.words import STOP_WORDS, fold, has_chinese, stem, words

_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")
_MARK = re.compile(r"\d+|[€£%+]|\b#|(?<!\w)-(?=\d)|(?<=[ABO])-$|[一二两三四五六七八九十百千万]")
_SCALED = re.compile(r"\d ?(?:[km]\b|thousand|million|grand|[万千])", re.IGNORECASE)
_EMPTY = frozenset(("a", "an", "the", "my", "our", "some", "dollars", "的", "了", "元", "块", "块钱"))
# Words that give or lift a rule, whatever the rule is about.
_RULING = """always never please use keep stop drop forget skip need longer anymore rule fine ok okay like prefer love
    hate enjoy dislike strongly avoid ask include
    以后 今后 现在 不用 不要 不必 不再 每次 一律 取消 喜欢 讨厌 不 再 别 用 写"""
_RULING_STEMS = frozenset(map(stem, _RULING.split()))


def slot_of(fact: Card | Statement) -> str:
    """Where a fact is filed: its subject, unless that is the user, and the canonical name of its attribute."""
    return canonical(fact.attribute) if fact.subject == USER else f"{fact.subject}/{canonical(fact.attribute)}"


@remembered(4096)
def content(value: str) -> frozenset[str]:
    """The words of a value, so that "the Peanuts" equals "peanut" and "4,000" equals "4000"."""
    found: set[str] = set()
    for word in words(value):
        if word not in _EMPTY:  # Chinese goes by characters, as the segmenter's cuts vary with context
            found.update(set(word) - _EMPTY if has_chinese(word) else [stem(word.replace(",", ""))])
    return frozenset(found or [fold(value)])


@remembered(4096)
def keywords(text: str) -> frozenset[str]:
    """The words that say what a sentence is about."""
    return frozenset(stem(word.replace(",", "")) for word in words(text) if word not in STOP_WORDS) - _RULING_STEMS


def cues(text: str) -> frozenset[str]:
    """Its keywords, and the families of its values."""
    return keywords(text) | {f"<{family(each.shape)}>" for each in typed_values(text)}


def same(first: str, second: str) -> bool:
    """Order matters among numbers, and signs do: 3/4 is not 4/3, $5 is not €5, and C++ is not C#."""
    one, other = (_MARK.findall(value.replace(",", "")) for value in (first, second))
    return one == other and content(first) == content(second)


def family(shape: str) -> str:
    """Shapes of one family can stand for each other: a bare 4,000 may be an amount, and a time may move a date."""
    first = shape.partition(" ")[0]
    return "when" if first in ("date", "time") else first if first in ("", "id", "email") else "number"


def comparable(first: str, second: str) -> bool:
    loose = "number" in (first, second) or family(first) == "when"
    return first == second or (loose and family(first) == family(second))


def of_a_size(first: str, second: str, factor: int = 10) -> bool:
    """Whether two figures are within a factor of each other. "5k" and 五千 are taken to be, and "two" is not."""
    if not (_NUMBER.search(first) and _NUMBER.search(second)) or _SCALED.search(f"{first} {second}"):
        return not (second.isascii() and second.isalpha())
    one, other = (float(_NUMBER.findall(each)[0].replace(",", "")) for each in (first, second))
    return one / factor <= other <= one * factor


def replacement(card: Card, statement: Statement) -> str | None:
    """The card's new value, or None if the statement gives only a part of one, or another sort of thing."""
    shapes = {card.shape, statement.shape}
    if not (len(shapes) == 1 or shapes == {"money", "number"} or (statement.attribute and shapes == {"id", "number"})):
        return None
    if statement.shape == "number" and not of_a_size(card.value, statement.value):
        return statement.value if statement.attribute else None  # "make it 3" is no budget of $3
    one_figure = len(_NUMBER.findall(card.value)) == 1 and not _SCALED.search(card.value)
    if card.shape == "money" and _NUMBER.fullmatch(statement.value) and one_figure:
        return _NUMBER.sub(statement.value, card.value)  # a bare figure keeps the currency
    return statement.value if statement.attribute or len(shapes) == 1 or statement.shape == "money" else None
