"""Dates in English and Chinese text, read against the time of the message and never against today's.

Weeks run from Monday. "Next Friday" is the Friday of next week; "last Friday" is the latest one before the message.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cache
from itertools import accumulate

from ctxlab.text.vocabulary import MONTH, MONTHS, WEEKDAY
from ctxlab.text.words import HAN, has_chinese, words

_SEASONS = {"spring": 3, "summer": 6, "fall": 9, "autumn": 9, "winter": 12}  # northern, so a reading names no month
_COUNTS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_DAYS = {"day before yesterday": -2, "yesterday": -1, "last night": -1, "tomorrow": 1, "day after tomorrow": 2}
_DAYS |= {"大前天": -3, "前天": -2, "明天": 1, "明早": 1, "明晚": 1, "后天": 2, "大后天": 3, "昨天": -1, "昨晚": -1}
_STEPS = {"last": -1, "this past": -1, "next": 1}
_STEPS |= {"上上": -2, "上": -1, "下": 1, "下下": 2, "前": -2, "去": -1, "明": 1, "后": 2}
_UNITS = {"天": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month", "年": "year", "周末": "weekend"}
_N = r"(?:\d{1,3}|[一二两三四五六七八九十]{1,3})"

_ENGLISH = rf"""\b(?:
    (?:the\ )?(?P<day>day\ (?:before\ yesterday|after\ tomorrow)|yesterday|today|tonight|tomorrow|last\ night
        |this\ (?:morning|afternoon|evening))
  | (?:(?P<ahead>in)\ (?:about\ )?)?(?P<count>\d{{1,3}}|(?:a\ )?(?:couple(?:\ of)?|few)|several|an?|{"|".join(_COUNTS)})
        \ (?P<units>day|weekend|week|month|year)s?(?:\ (?P<way>ago|back(?![ ]to)|from\ (?:now|today)))?
  | (?:the\ )?(?P<far_unit>weekend|week|month|year)\ (?P<far>before\ last|after\ next)
  | (?:(?P<edge>end|start|beginning)\ of\ |(?P<weekday>{WEEKDAY})\ (?:of\ )?)?
        (?P<step>last|next|this\ past|this\ coming|this|(?<=of\ )the)
        \ (?P<unit>weekend|week|month|year|{WEEKDAY}|tues?|thurs?|fri|{MONTH}|{"|".join(_SEASONS)})
  | (?P<bare>{WEEKDAY})
)\b"""
_CHINESE = rf"""
    (?P<day>大?[前后]天|[今昨明][天晚]|[今明]早|今日)
  | (?P<count>{_N}|几)个?(?P<units>天|周|星期|礼拜|月|年)[以之]?(?P<way>前|后)
  | (?P<step>上上|下下|[上下这本])个?(?P<unit>周末|周|星期|礼拜|月)
        (?:(?<!月)(?P<weekday>[一二三四五六日天])(?![起定直般些共下点])|(?<=月)(?:(?P<edge>[底末初])|(?P<nth>{_N})[号日]))?
  | (?P<year>[前去今明后])年(?:(?P<month>{_N})月份?(?:(?P<month_day>{_N})[号日])?|(?P<year_edge>年?[底末初]))?
  | (?<![\d一二三四五六七八九十每])(?P<end>[月年][底末初])
  | (?<![每个\d一两])(?:周|星期|礼拜)(?P<bare>[一二三四五六日天])(?![次起定直般些共下])
"""
_NAMED = rf"""
    (?<!\d)(?P<y1>\d{{4}})[-/](?P<m1>\d\d?)[-/](?P<d1>\d\d?)(?!\d)
  | (?:(?<!\d)(?P<y2>\d{{4}})\ ?年\ ?)?(?<!\d)(?P<m2>{_N})\ ?月\ ?(?:(?P<d2>{_N})\ ?[日号])?
  | \b(?:(?P<d3>\d\d?)(?:st|nd|rd|th)?\ (?:of\ )?)?(?P<m3>{MONTH})\b\.?
        (?:\ (?:the\ )?(?P<d4>\d\d?)(?:st|nd|rd|th)?\b)?(?:(?:,\ ?|\ of\ |\ )(?P<y3>\d{{4}})\b)?
  | \b(?P<season>{"|".join(_SEASONS)}),?\ (?:of\ )?(?P<y4>\d{{4}})\b
  | (?:\b(?:in|of|during|since|year|before|after|by)\ |(?<!\d)(?=\d{{4}}年))(?P<y5>(?:19|20)\d\d)(?!\d|年\d)
"""
_HINTS = ("day", "week", "month", "year", "last ", "next ", "this ", "tonight", "tomorrow")
_NOT_RELATIVE = r"\b(?:the|my|our|his|her|their|your|its|every|each|that|very|good|black|following|previous) $"
_PAST = (
    r"\b(?:was|were|had|did|went|got|saw|met|came|took|made|ran|bought|left|flew|won|since|[a-z]{2,}[a-df-z]ed)\b"
    r"|[了过]"
)
_FUTURE = (
    r"\b(?:will|going|gonna|shall|need|want|like|plan|planning|book|due|by|until|is|are|have|can|could|let's|please"
    r"|make|remind|leav(?:e|ing)|arriv(?:e|ing)|starts?)\b|'ll\b|'m \w+ing|[要想会将订约吧是]|打算|计划|准备|之前|改"
)


@dataclass(frozen=True, slots=True)
class Period:
    """A run of days, both ends included. If the text named no year, it holds those days of any year."""

    first: date
    last: date
    precision: str = "day"  # day, weekend, week, month, season or year
    any_year: bool = False

    def __contains__(self, moment: date) -> bool:
        day = moment.date() if isinstance(moment, datetime) else moment
        if self.any_year:
            return (self.first.month, self.first.day) <= (day.month, day.day) <= (self.last.month, self.last.day)
        return self.first <= day <= self.last


@dataclass(frozen=True, slots=True)
class Dated:
    """A relative date, found at `text[start:end]`, and how it reads in absolute terms."""

    start: int
    end: int
    text: str
    first: date
    last: date
    precision: str
    reading: str


def resolve(text: str, base: datetime | None) -> list[Dated]:
    """The relative dates of a text that was written at `base`. With no base, none is resolved.

    >>> [dated.reading for dated in resolve("I flew in yesterday", datetime(2023, 5, 24))]
    ['23 May 2023']
    """
    if base is None:
        return []
    found = []
    for match, read in _candidates(text):
        with suppress(ValueError, OverflowError):  # no such day, as in 下个月31号
            if period := read(match, base.date()):
                reading = _reading(period, match)
                found.append(Dated(*match.span(), match[0], period.first, period.last, period.precision, reading))
    return sorted(found, key=lambda dated: dated.start)


def annotate(text: str, base: datetime | None) -> str:
    """The text, written at `base`, with each relative date followed by its reading in brackets.

    >>> annotate("last month", datetime(2023, 5, 24))
    'last month (April 2023)'
    """
    pieces, done = [], 0
    for dated in resolve(text, base):
        pieces += [text[done : dated.end], f"({dated.reading})" if has_chinese(dated.text) else f" ({dated.reading})"]
        done = dated.end
    return "".join(pieces) + text[done:]


def periods(text: str, base: datetime | None) -> list[Period]:
    """The calendar ranges that a question names, outright ("in May 2023") or relative to `base` ("last week").

    >>> [str(period.last) for period in periods("What happened in May 2023?", None)]
    ['2023-05-31']
    """
    named: list[Period] = []
    relative = resolve(text, base)
    taken = {place for dated in relative for place in range(dated.start, dated.end)}
    for match in _compiled(_NAMED).finditer(text):
        if match.end() - 1 not in taken or match["y3"]:
            with suppress(ValueError, OverflowError):
                named += filter(None, [_named(match)])
    # In "last Friday, as of 3 May 2023" or "on Monday 8 May" the reference is the named day, not the base.
    if not any(period.precision == "day" for period in named):
        named += [Period(dated.first, dated.last, dated.precision) for dated in relative]
    return list(dict.fromkeys(named))


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.ASCII | (re.VERBOSE if "\n" in pattern else 0))


def _candidates(text: str) -> Iterator[tuple[re.Match[str], Callable[[re.Match[str], date], Period | None]]]:
    lowered = text.lower()
    if any(hint in lowered for hint in _HINTS):
        yield from ((match, _english) for match in _compiled(_ENGLISH).finditer(text))
    if not text.isascii() and _compiled("[天晚早日周期拜月年]").search(text):
        yield from ((match, _chinese) for match in _compiled(_CHINESE).finditer(text) if _starts_word(match))


def _english(match: re.Match[str], today: date) -> Period | None:
    part = {name: value.lower() for name, value in match.groupdict().items() if value}
    before, after = _around(match)
    if "day" in part:
        ordinal = part["day"] == "last night" and (
            len(match[0]) > len("last night") or re.search(_NOT_RELATIVE, before)
        )
        return None if ordinal else _shift(today, "day", _DAYS.get(part["day"], 0))
    if "count" in part:
        if "way" not in part and not ("ahead" in part and _tense(match) > 0):
            return None
        if re.search(r"(?:\d[.,]|half |ty[- ]|hundred |thousand )$", before):
            return None
        count = _count(part["count"])
        return _shift(today, part["units"], -count if part.get("way") in ("ago", "back") else count)
    if "far" in part:
        return _shift(today, part["far_unit"], 2 if "next" in part["far"] else -2)
    if re.search(_NOT_RELATIVE, before) and "edge" not in part:
        return None
    if "bare" in part:
        dated = re.match(rf",? (?:the )?(?:\d\d?(?:st|nd|rd|th)\b|\d\d? {MONTH}|{MONTH}\.? \d)", after)
        return None if dated or "every" in before else _by_tense(today, _weekday(part["bare"]), _tense(match))
    step, unit = _STEPS.get(part["step"], 0), part["unit"]
    if after.startswith(" of ") or (part["step"] == "the" and "edge" not in part) or match["unit"] in ("may", "march"):
        return None
    if unit in ("week", "weekend", "month", "year"):
        period = _shift(today, unit, step)
        if "weekday" in part and unit == "week":
            return _shift(period.first, "day", _weekday(part["weekday"]))
        return _edge(period, part["edge"] == "end") if "edge" in part else period
    if unit in _SEASONS or re.fullmatch(MONTH, unit):
        if re.match(r",? \d{1,4}(?:st|nd|rd|th)?\b", after):
            return None  # "last December 15, 2022" names its own day
        month, length = (_SEASONS[unit], 3) if unit in _SEASONS else (_month(unit), 1)
        options = [_months(today.year + shift, month, length) for shift in (-2, -1, 0, 1)]
        if step < 0 or (step == 0 and _tense(match) < 0):
            return next(one for one in reversed(options) if (one.last if step else one.first) < today)
        return next(one for one in options if (one.first > today if step else one.last >= today))
    if part["step"] == "this" and _weekday(unit) == today.weekday():
        return _shift(today, "day", 0)
    if step > 0:
        return _shift(today, "day", 7 - today.weekday() + _weekday(unit))
    return _by_tense(today, _weekday(unit), step or (_tense(match) if part["step"] == "this" else 0) or 1, bool(step))


def _chinese(match: re.Match[str], today: date) -> Period | None:
    if match["day"]:
        return _shift(today, "day", _DAYS.get(match["day"], 0))
    if match["count"]:
        month_name = match["units"] == "月" and "个" not in match[0]  # 5月前 is "before May"
        if month_name or _around(match)[0][-1:] in tuple("0123456789.第"):
            return None
        return _shift(today, _UNITS[match["units"]], _count(match["count"]) * (-1 if match["way"] == "前" else 1))
    if match["bare"]:
        return None if "每" in _around(match)[0] else _by_tense(today, _weekday(match["bare"]), _tense(match))
    if match["end"]:
        return _edge(_shift(today, _UNITS[match["end"][0]], 0), match["end"][1] != "初")
    if match["year"]:
        period = _shift(today, "year", _STEPS.get(match["year"], 0))
        if match["month"]:
            period = _months(period.first.year, _count(match["month"]))
    else:
        period = _shift(today, _UNITS[match["unit"]], _STEPS.get(match["step"], 0))
    if match["weekday"] and period.precision == "week":
        return _shift(period.first, "day", _weekday(match["weekday"]))
    if nth := match["nth"] or match["month_day"]:
        return _shift(period.first.replace(day=_count(nth)), "day", 0)
    edge = match["edge"] or match["year_edge"]
    return _edge(period, edge[-1] != "初") if edge else period


def _named(match: re.Match[str]) -> Period | None:
    year, month, day = (
        next((value for name, value in match.groupdict().items() if value and re.fullmatch(rf"{letter}\d", name)), "")
        for letter in "ymd"
    )
    if match["season"]:
        return _months(int(year), _SEASONS[match["season"].lower()], 3)
    if not month:
        return _shift(date(int(year), 1, 1), "year", 0)
    # Alone, May, March, June and April may be a verb or a name.
    cue = r"\b(?:in|during|since|until|by|before|after|early|late|mid|(?:end|start|beginning|weeks?|month) of)[ -]$"
    if match["m3"] and not (year or day or re.search(cue, _around(match)[0])):
        return None
    period = _months(int(year or 2000), _month(month) if match["m3"] else _count(month))  # 2000 has a 29 February
    if day:
        period = _shift(period.first.replace(day=_count(day)), "day", 0)
    return replace(period, any_year=not year)


def _shift(day: date, unit: str, count: int) -> Period:
    """The day, weekend, week, month or year that lies `count` such units from this day's."""
    if unit == "day":
        return Period(day + timedelta(count), day + timedelta(count))
    if unit == "year":
        return Period(date(day.year + count, 1, 1), date(day.year + count, 12, 31), unit)
    if unit == "month":
        year, month = divmod(day.year * 12 + day.month - 1 + count, 12)
        return _months(year, month + 1)
    monday = day + timedelta(7 * count - day.weekday())
    return Period(monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(6), unit)


def _months(year: int, month: int, length: int = 1) -> Period:
    years, following = divmod(month - 1 + length, 12)
    last = date(year + years, following + 1, 1) - timedelta(1)
    return Period(date(year, month, 1), last, "month" if length == 1 else "season")


def _edge(period: Period, end: bool) -> Period:
    return _shift(period.last if end else period.first, "month" if period.precision == "year" else "day", 0)


def _by_tense(today: date, weekday: int, tense: int, strictly: bool = False) -> Period | None:
    if weekday == today.weekday() and not strictly:
        return None  # "on Friday", said on a Friday, is today or a week away
    if tense < 0:
        return _shift(today, "day", -((today.weekday() - weekday) % 7 or 7 * strictly))
    return _shift(today, "day", (weekday - today.weekday()) % 7) if tense else None


def _tense(match: re.Match[str]) -> int:
    """-1 if the sentence looks back, 1 if it looks ahead, and 0 if it does both or neither."""
    before, after = _around(match)
    return bool(_compiled(_FUTURE).search(f"{before} {after}")) - bool(_compiled(_PAST).search(f"{before} {after}"))


def _around(match: re.Match[str]) -> tuple[str, str]:
    """The rest of the sentence, as far as it is near."""
    before, after = (
        match.string[max(0, match.start() - 80) : match.start()],
        match.string[match.end() : match.end() + 40],
    )
    stop = _compiled(r"[.!?]\s|[。！？\n]")
    return stop.split(before)[-1].lower(), stop.split(after)[0].lower()


def _starts_word(match: re.Match[str]) -> bool:
    """查一下周边 holds 下周 and 然后天气 holds 后天, but only across two words."""
    start = match.start()
    left = re.split(f"[^{HAN}]", match.string[max(0, start - 4) : start])[-1]
    if left[-1:] in "我你他她们在到是":  # the segmenter guesses these into words such as 我下
        return True
    return len(left) in accumulate(map(len, words(left + match.string[start : match.end() + 2])))


def _count(word: str) -> int:
    if word.isdigit():
        return int(word)
    if word in _COUNTS:
        return _COUNTS.index(word)
    if word.isascii() or word == "几":
        return 1 if word in ("a", "an") else 2 if "couple" in word else 3
    tens, ten, ones = word.replace("两", "二").rpartition("十")
    return ("零一二三四五六七八九".index(tens or "一") * 10 if ten else 0) + "零一二三四五六七八九".index(ones or "零")


def _month(name: str) -> int:
    return [month[:3] for month in MONTHS].index(name[:3].title()) + 1


def _weekday(name: str) -> int:
    if name.isascii():
        return ["mon", "tue", "wed", "thu", "fri", "sat", "sun"].index(name[:3])
    return min("一二三四五六日天".index(name), 6)


def _reading(period: Period, match: re.Match[str]) -> str:
    first, precision = period.first, period.precision
    vague = re.search("few|several|couple|几", match[0].lower())
    if has_chinese(match[0]):
        forms = {"year": f"{first.year}年", "month": f"{first.year}年{first.month}月", "week": f"{first}那周"}
        return ("约" if vague else "") + forms.get(precision, str(first))
    month = f"{MONTHS[first.month - 1]} {first.year}"
    forms = {"year": str(first.year), "month": month, "day": f"{first.day} {month}"}
    if precision == "season":
        return f"{match['unit'].lower()} {first.year}"
    return ("about " if vague else "") + forms.get(precision, f"{precision} of {first.day} {month}")
