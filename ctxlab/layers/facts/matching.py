"""When two values are the same, and which card a bare correction can mean."""

import re
from functools import lru_cache

from ctxlab.layers.facts.cards import Card, Statement
from ctxlab.text import fold, stem, words

_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")
_EMPTY = frozenset(("a", "an", "the", "my", "our", "some", "的", "了", "吃", "喝"))
_UNCOUNTED = ("", "date", "time", "id", "email", "place")


@lru_cache(maxsize=4096)
def content(value: str) -> frozenset[str]:
    """The words of a value, so that "the Peanuts" equals "peanut" and "4,000" equals "4000"."""
    found = frozenset(stem(word.replace(",", "")) for word in words(value) if word not in _EMPTY)
    return found or frozenset([fold(value)])


def same(first: str, second: str) -> bool:
    """Order matters among numbers, and signs do: 3/4 is not 4/3, $5 is not €5, and C++ is not C#."""
    return content(first) == content(second) and _marks(first) == _marks(second)


@lru_cache(maxsize=4096)
def _marks(value: str) -> list[str]:
    return re.findall(r"\d+|[$€£¥%+#]|(?<!\w)-(?=\d)|(?<=\b[ABO])-|(?<=AB)-", value.replace(",", ""))


def fits(card: Card, statement: Statement) -> bool:
    """Whether a value with no attribute could be a new value of this card."""
    if statement.shape != "number":
        return bool(card.shape) and card.shape == statement.shape
    old, new = _size(card.value), _size(statement.value)
    if card.shape in _UNCOUNTED:
        return False
    return old / 10 <= new <= old * 10 if old and new else (card.shape == "money") == (new > 50)


def amended(card: Card, statement: Statement) -> str:
    """A bare number takes the unit of the value that it corrects: $5,000 becomes $4,000."""
    bare = statement.shape == "number" and _NUMBER.fullmatch(statement.value)
    if bare and len(_NUMBER.findall(card.value)) == 1 and not re.search(r"\d\s?(?:[kKm]\b|[万千]|grand)", card.value):
        return _NUMBER.sub(statement.value, card.value)
    return statement.value


def _size(value: str) -> float:
    if not (number := _NUMBER.search(value)):
        return 0
    scale = {"k": 1e3, "千": 1e3, "万": 1e4}.get(value[number.end() :][:1].lower(), 1)
    return float(number[0].replace(",", "")) * scale
