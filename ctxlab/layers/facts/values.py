"""Typed values in English and Chinese: amounts, dates, times, counts and identifiers."""

import re
from typing import NamedTuple

from ctxlab.text.memo import remembered
from ctxlab.text.pattern import Pattern
from ctxlab.text.vocabulary import CHINESE_PART_OF_DAY, CHINESE_WEEKDAY, MONTH, PART_OF_DAY, RELATIVE_DATE, WEEKDAY

_SMALL = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_DIGITS = r"\d{1,12}(?:,\d{3}){0,4}(?:\.\d{1,6})?"
_WORDS = rf"""(?:(?:twen|thir|for|fif|six|seven|eigh|nine)ty(?:[- ](?:{_SMALL}))?|
    (?:thir|four|fif|six|seven|eigh|nine)teen|{_SMALL})"""
_SCALED = rf"""(?:{_DIGITS}(?:k\b|m\b| (?:thousand|million))?|(?:{_WORDS}|a(?= hundred| thousand))
    (?: hundred| thousand| million){{0,2}})"""
_HAN = "[零一二两三四五六七八九十百千万]"
_ZH = rf"(?:{_DIGITS} ?(?:[万千][\d一二三四五六七八九]?千?|[kw](?![a-z]))?|{_HAN}{{1,8}})"
_MERIDIEM = r" ?[ap]\.?m\b| o'clock"
_READING = r"(?: ?\([^()]{0,20}\d{4}[^()]{0,10}\))?"  # as added by dates.annotate

_UNITS = "people|persons?|guests?|adults?|children|kids?|tickets?|seats?|rooms?|stars?|words|pages"
_LENGTHS = "nights?|days?|weeks?|months?|hours?|minutes"
_ZH_UNITS = "[个口]?人|位|张票?|个?[间房]|星级?|岁|字"
_ZH_LENGTHS = "晚|个晚上|天|夜|周|个月|个?小时|分钟"

_ENGLISH = rf"""
    (?P<email>(?<![\w.+-])[\w.+-]{{1,64}}@[\w-]{{1,63}}(?:\.[\w-]{{1,63}}){{1,4}})
    |(?P<money>(?:(?:US|HK|A|C)?[$€£¥￥] ?|\b(?:USD|EUR|GBP|RMB|CNY) ?){_SCALED}(?: ?(?:-|–|to) ?[$€£¥]?{_SCALED})?
        |\b{_SCALED}(?:(?:-| to ){_SCALED})? ?(?:(?:dollars?|bucks|euros?|pounds|quid|yuan|yen|rupees|francs|pesos
        |grand|USD|EUR|GBP|RMB|CNY|CAD|AUD)\b|[$€£]))
    |(?P<date>\b(?:\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?/\d\d?(?:/\d{{2,4}})?
        |(?:{WEEKDAY},? )?(?:(?:the )?\d\d?(?:st|nd|rd|th)?(?:-\d\d?)? (?:of )?{MONTH}
        |{MONTH}\.? (?:the )?\d\d?(?:st|nd|rd|th)?(?:-\d\d?)?(?![:\d]))(?:,? \d{{4}})?
        |{MONTH} \d{{4}}|the \d\d?(?:st|nd|rd|th)|(?:the )?day (?:after tomorrow|before yesterday)
        |(?:last|next|this) (?:{WEEKDAY}|{MONTH})|{RELATIVE_DATE}|{WEEKDAY}|(?<=\b(?:in|by|at|to) ){MONTH})\b{_READING})
    |(?P<time>\b(?:\d\d?:\d\d(?:{_MERIDIEM})?|(?:\d\d?|{_SMALL})(?:\.\d\d)?(?:{_MERIDIEM})|noon|midnight)(?!\w))
    |(?P<count>\b(?:{_DIGITS}|{_WORDS})[- ]?(?:{_UNITS})\b)|(?P<length>\b(?:{_DIGITS}|{_WORDS})[- ]?(?:{_LENGTHS})\b)
    |(?P<id>(?:(?<![\w.,])(?:\+\d{{1,3}}[ -]?)?(?:\(\d{{2,4}}\) ?|\d{{2,5}}[ -])\d{{3,4}}[ -]?\d{{3,4}}|\+\d{{7,15}}
        |\#\w[\w-]{{2,40}}|\b(?=[\w-]{{0,20}}\d)[a-z][\w-]{{2,40}}|\b\d{{1,20}}-?[a-z]{{1,9}}-?\d[\w-]{{0,30}}
        |\b\d{{1,12}}(?:-\d{{1,12}}){{2,5}}|\b0\d{{3,30}}|\b\d{{7,30}})\b)
    |(?P<number>\b(?!one\b){_SCALED}(?:-{_SCALED})?\b%?)
"""
_ZH_RANGE = rf"{_ZH}(?:(?:元|块|小时|天)? ?[-~到至] ?{_ZH})?"
_CHINESE = rf"""
    (?P<money_>{_ZH_RANGE}多? ?(?:元|块钱|(?<!一)块|美元|美金|欧元|英镑|日元|港币|人民币))
    |(?P<date_>(?:(?:\d{{4}}年|[今明去]年)?{_ZH}月(?:{_ZH}[日号]|份|[底初])?|\d{{4}}年|[月年][底初]
        |(?:上上?|下下?|[这本])个?(?:{CHINESE_WEEKDAY}|周末|月{_ZH}[日号])|{CHINESE_WEEKDAY}|周末|{RELATIVE_DATE}
        |\d\d?号(?![线楼门院房床位])){_READING})
    |(?P<time_>{CHINESE_PART_OF_DAY}? ?\d\d?[:：]\d\d|(?:{CHINESE_PART_OF_DAY} ?{_ZH}|\d\d?|十[一二]?
    |[两三四五六七八九])点(?:半|钟|整|{_ZH}分?)?)
    |(?<![第这那每])(?:(?P<count_>{_ZH_RANGE} ?(?:{_ZH_UNITS})(?![均置]))|(?P<length_>{_ZH_RANGE} ?(?:{_ZH_LENGTHS})))
"""
_VALUES = Pattern(_ENGLISH, re.ASCII)
_MIXED_VALUES = Pattern(
    rf"{_CHINESE}|(?P<number_>{_DIGITS}[万千]\d?|[一二两三四五六七八九十]{{1,3}}[百千万]{_HAN}{{0,6}})|{_ENGLISH}",
    re.ASCII,
)


class Typed(NamedTuple):
    start: int
    end: int
    text: str
    shape: str  # money, date, time, id, email, number, count or length


@remembered(512)
def typed_values(text: str) -> tuple[Typed, ...]:
    """The typed values of a clause, in order."""
    found = (_VALUES if text.isascii() else _MIXED_VALUES).compiled.finditer(text)
    return tuple(Typed(*match.span(), match[0], str(match.lastgroup).rstrip("_")) for match in found)


_GLUE = Pattern(
    rf"""\b(?:on|at|in|by|for|from|to|until|till|before|after|around|about|roughly|approximately|under|over|below|up|max
    |most|least|only|just|due|and|or|so|the|an?|per|each|total|tops|{PART_OF_DAY}|day|week|month|year|person|head)\b
    |[\s,/~-]|左右|以[内上下前后]|之[内前后间]|[前后的在到]|大概|大约|最多|不超过|{CHINESE_PART_OF_DAY}|每.""",
    re.ASCII,
)


def shape_of(value: str) -> str:
    """The types of a value that is nothing but typed parts ("by Friday at 5pm" is "date time"), or else nothing."""
    found = typed_values(value)
    edges = [0, *(edge for each in found for edge in (each.start, each.end)), len(value)]
    rest = " ".join(value[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    if not found or _GLUE.remove(rest):
        return ""
    if found[0].shape == "money" and found[-1].shape == "length":  # 500元一晚
        return "money"
    return " ".join(each.shape for each in found)


def last_shape(sentence: str) -> str:
    """The type of its last value. A bare number does not count, as it may be part of a name or an address."""
    return next((each.shape for each in reversed(typed_values(sentence)) if each.shape != "number"), "")
