"""When two values are the same, and which part of a card a correction can mean."""

import re
from dataclasses import replace
from functools import lru_cache

from ctxlab.layers.facts.cards import MEANT, NAMED, Card, Statement
from ctxlab.layers.facts.english.phrases import head
from ctxlab.layers.facts.sorts import counterpart, sort_word
from ctxlab.layers.facts.values import WHEN, Span, spans, untyped
from ctxlab.layers.facts.wording import RULES, USER, canonical
from ctxlab.text.words import fold, has_chinese, stem, words

_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")
BOUND_FOR = re.compile(r"(?:going|flying|heading|travell?ing) to ([A-Z]\w*(?: [A-Z]\w*)*)")
_CLOCK = re.compile(r"\d\d?(?::\d\d)?")
_EMPTY = frozenset(("a", "an", "the", "my", "our", "some", "dollars", "的", "了", "吃", "喝", "元", "块", "块钱"))
_UNCOUNTED = ("", "date", "time", "id", "email", "place")
_NAMEABLE = ("decision", "detail", "profile")
_ROLE = re.compile(
    r"(?P<leave>departure|出发时间|离开)|(?P<arrive>arrival|[到抵]达)|(?P<back>return|返程|回来|end date)"
    r"|(?P<enter>check-in|入住)|(?P<exit>check-out|退房)|(?P<origin>origin|出发地)|(?P<goal>destination|目的地)"
    r"|(?P<venue>venue)"
)
_REPLYING = re.compile(r"(?:reply|respond|answer|write|speak|talk)\b.* in \w+$|用..(?:回[答复]|交流)")
_COUNT = re.compile(r"\d+|[一二两三四五六七八九十]+(?=[个只条辆台套部岁])")
_BARE_HOUR = re.compile(r"(\d\d?)点(?:半|\d\d?分?)?")
_HOUR_OF_DAY = re.compile(r"([上下]午|[早晚]上)(\d\d?)点")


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


def same(first: str, second: str) -> bool:
    """Order matters among numbers, and signs do: 3/4 is not 4/3, $5 is not €5, and C++ is not C#."""
    return content(first) == content(second) and _marks(first) == _marks(second)


@lru_cache(maxsize=4096)
def _marks(value: str) -> list[str]:
    return re.findall(
        r"\d+|[€£%+]|\b#|(?<!\w)-(?=\d)|(?<=[ABO])-$|[一二两三四五六七八九十百千万]", value.replace(",", "")
    )


def same_sort(card: Card, statement: Statement) -> bool:
    """Whether two values of an open attribute compete: a window seat and an aisle seat do, a seat and tea do not."""
    if statement.attribute in RULES:
        return _opening(card.value) == _opening(statement.value)
    if statement.attribute not in ("has", "prefers", "wants", "decision", "有", "偏好", "想要", "选定"):
        return True
    if has_chinese(statement.value):
        return card.value[-2:] == statement.value[-2:]
    return stem(head(card.value)) == stem(head(statement.value))


def _opening(rule: str) -> list[str]:
    """The verb of a rule, with what leads up to it: "always use", "do not call"."""
    return words(rule)[: 3 if rule.startswith("do not") else 2]


def same_facet(card: Card, statement: Statement) -> bool:
    """A flight is on Friday, is $300 and is with Delta all at once. A deadline has one value, whatever its form."""
    shapes = {"when" if shape in WHEN else shape for shape in (card.shape, statement.shape)}
    return len(shapes) == 1 or not shapes & {"when", "money"} or "number" in shapes or statement.confidence == 1


def same_but_for_values(card: Card, statement: Statement) -> bool:
    """Whether one of many to-dos or rules is said again with another date, amount or language."""
    if card.attribute in RULES and _REPLYING.match(card.value) and _REPLYING.match(statement.value):
        return bool((word := sort_word(statement.value)) and counterpart(card.value, word))
    if not statement.corrects or card.kind == "event" or not spans(statement.value):
        return False
    return content(untyped(card.value)) ^ content(untyped(statement.value)) <= {"on", "at", "by"}


def _role(attribute: str) -> str | None:
    return role.lastgroup if (role := _ROLE.search(attribute)) else None


def fits(card: Card, statement: Statement) -> bool:
    """Whether a value with no attribute of its own could be a new value of this card, or of a part of it."""
    if len({_role(card.attribute), _role(statement.attribute)} - {None}) > 1:
        return False  # a new departure time is no new arrival time
    if statement.shape in (NAMED, MEANT):
        if statement.kind not in ("profile", card.kind):
            return False
        named = card.shape == "place" or (card.kind in _NAMEABLE and not card.shape and not card.value.islower())
        named = named and has_chinese(card.value) >= has_chinese(statement.value) and not card.value[:1].isdigit()
        return named and (card.kind != "profile" or statement.source - card.source <= 2)
    if card.kind == "event":
        return False
    if statement.shape != "number":
        return bool(statement.shape) and (card.shape == statement.shape or _part(card, statement) is not None)
    if card.shape == "id":  # a mistyped number is about as long as the right one
        return statement.value.isdigit() and len(card.value) > 3 and abs(len(card.value) - len(statement.value)) < 2
    if card.shape == "time" or (card.kind in ("todo", "date") and _hour(card)):
        return statement.value.isdecimal() and int(statement.value) <= 12 and _hour(card) is not None
    if card.attribute in ("有", "年龄"):
        return bool(_COUNT.match(card.value)) and abs(_size(card.value) - _size(statement.value)) <= 10
    if card.shape in _UNCOUNTED and not (card.attribute in ("has", "age") and card.value[:1].isdigit()):
        return False
    old, new = _size(card.value), _size(statement.value)
    large = new > 50 or bool(re.search("[百千万]|hundred|thousand", statement.value))
    return old / 10 <= new <= old * 10 if old and new else (card.shape == "money") == large


def amended(card: Card, statement: Statement) -> str:
    """The card's value once corrected. What the correction leaves unsaid stays: the unit, or the day of "at 3"."""
    if statement.confidence == 1:
        return statement.value
    if card.shape == "place" and (bound := BOUND_FOR.fullmatch(statement.value)):
        return bound[1]
    moved, said = _BARE_HOUR.fullmatch(statement.value), _HOUR_OF_DAY.search(card.value)
    if moved and said and abs(int(moved[1]) - int(said[2])) <= 3:  # 4点 after 下午3点 is 下午; 10点 may not be
        statement = replace(statement, value=said[1] + statement.value)
    bare = statement.shape in ("number", "money") and _NUMBER.fullmatch(statement.value)
    if statement.shape == "number" and card.attribute in ("有", "年龄"):
        return _COUNT.sub(lambda _: statement.value, card.value, count=1)
    if bare and statement.shape == "number" and (time := _hour(card)):
        return card.value[: time.start] + _CLOCK.sub(statement.value, time.text, count=1) + card.value[time.end :]
    if bare and len(_NUMBER.findall(card.value)) == 1 and not re.search(r"\d\s?(?:[kKm]\b|[万千]|grand)", card.value):
        return _NUMBER.sub(statement.value, card.value)
    if statement.attribute != card.attribute or card.shape in WHEN:
        old = _part(card, statement)
        if old and not (card.shape and len(spans(card.value)) <= len(spans(statement.value))):
            return card.value[: old.start] + statement.value + card.value[old.end :]
        if not old and {card.shape, statement.shape} == set(WHEN) and len(spans(statement.value)) == 1:
            day, hour = (card.value, statement.value) if card.shape == "date" else (statement.value, card.value)
            return f"{day}{hour}" if has_chinese(day) else f"{day} at {hour}"
    if statement.replaces and not statement.attribute and statement.replaces in card.value and not card.shape:
        return card.value.replace(statement.replaces, statement.value)
    return statement.value


def _part(card: Card, statement: Statement) -> Span | None:
    alike = [span for span in spans(card.value) if span.shape == statement.shape]
    named = [span for span in alike if statement.replaces and content(statement.replaces) <= content(span.text)]
    return named[0] if named else alike[0] if len(alike) == 1 else None


def _hour(card: Card) -> Span | None:
    """The card's time of day, if a bare hour can take its place: in "19:30", 6 would lose the evening."""
    times = [span for span in spans(card.value) if span.shape == "time" and _CLOCK.search(span.text)]
    return times[0] if len(times) == 1 and (":" not in times[0].text or times[0].text[-1].isalpha()) else None


def _size(value: str) -> float:
    if not (number := _NUMBER.search(value)):
        return 0
    scale = {"k": 1e3, "千": 1e3, "万": 1e4}.get(value[number.end() :][:1].lower(), 1)
    return float(number[0].replace(",", "")) * scale
