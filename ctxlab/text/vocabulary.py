"""The closed classes of words that several layers need, in English and Chinese: words of time, and yes and no.

The upper-case strings are regular expressions without groups, to be built into larger ones and matched ignoring case.
"""

import re
from typing import Literal

from ctxlab.text.words import fold

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
WEEKDAY = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day)"
PART_OF_DAY = r"(?:morning|afternoon|evening|night)"
CHINESE_WEEKDAY = "(?:(?:周|星期|礼拜)[一二三四五六日天])"
CHINESE_PART_OF_DAY = "(?:凌晨|早上|早晨|上午|中午|下午|傍晚|晚上)"

# May and March are left out: alone, they are as often verbs.
_SURE_MONTH = "|".join(month for month in MONTHS if month not in ("March", "May"))
# One day or month, by name: "Friday", "June", "tomorrow", 周五, 明天.
NAMED_DATE = rf"(?:\b(?:{WEEKDAY}|{_SURE_MONTH}|today|tonight|tomorrow|yesterday)\b|{CHINESE_WEEKDAY}|[今明后昨前]天)"
# A time that depends on when it was said: "last week", "two days ago", 下个月.
RELATIVE_DATE = (
    r"(?:\b(?:today|tonight|tomorrow|yesterday|ago|recently"
    rf"|(?:last|next|this) (?:week(?:end)?|month|year|spring|summer|autumn|fall|winter|{PART_OF_DAY}|{WEEKDAY}))\b"
    "|[今明后昨前][天晚年]|去年|最近|[上下这本]个?(?:周|星期|礼拜|月)|[天周月年][以之]?前)"
)
_DATE_WORD = re.compile(
    rf"{NAMED_DATE}|{RELATIVE_DATE}|\b(?:{PART_OF_DAY}|week(?:end)?|month|year)s?\b|{CHINESE_PART_OF_DAY}|周末",
    re.IGNORECASE | re.ASCII,
)

_FILLER = r"(?:(?:oh+|ah+|well|um+|uh+|hm+|哦|噢|啊|呃|那就?)\W*)?"
_NO = re.compile(
    rf"""\W*{_FILLER}(?:(?:ok(?:ay)?|thanks|thank\ you|谢谢)\W+)?(?:
        (?:no(?!\ (?:problem|worries|doubt|one|idea))|nope|nah|not\ (?:really|now|yet|today|that|quite|right\ now)
            |(?:i'd|i\ would)\ rather\ not|(?:please\ )?(?:don't|do\ not)(?=\W*$)|never\ ?mind)\b
      | (?:先|暂时|还是)?(?:不(?:用|要|行|必|需要|对|是|好|可以)?|别|没有|算)[了啦的吧啊]*(?:\W|$|谢)
    )""",
    re.VERBOSE,
)
_YES = re.compile(
    rf"""\W*{_FILLER}(?:
        (?:yes+|yeah?|yep|yup|ok(?:ay)?|sure|all\ ?right|absolutely|definitely|certainly|of\ course|agreed|lgtm
            |no\ (?:problem|worries)|why\ not(?=\W*$)|please(?:\ do)?(?=\W*$)|(?:please\ )?go\ (?:ahead|for\ it)
            |(?:let's\ |please\ )?do\ (?:it|that)|(?:that|it)\ (?:works|will\ (?:work|do))|works\ for\ me
            |(?:(?:that|it|this)(?:'s|'d\ be|\ is|\ would\ be|\ will\ be|\ sounds|\ looks)|sounds|looks)
                \ (?:good|great|fine|perfect|right|correct|lovely|helpful)
            |(?:y|k|right|correct|exactly|fine|good|great|perfect|deal|confirm(?:ed)?|proceed)(?=\s*(?:[^\w\s]|$))
        )(?![a-z'])
      | (?:嗯+\W*)?(?:好+|行|可以|没问题|没错|是|对+|要|需要|确认|同意|当然(?:可以)?|嗯+
            |就这样|就这么[办定]|就它|麻烦你?)[的啊呀吧嘞了滴哒]*(?:\W|$|谢|请|麻烦)
    )""",
    re.VERBOSE,
)
_OPENING = 80  # characters; an answer comes first


def date_words(text: str) -> list[str]:
    """The words of a text that speak of a day or a time, as written.

    >>> date_words("See you on Friday, or 下周")
    ['Friday', '下周']
    """
    return _DATE_WORD.findall(text)


def yes_or_no(text: str) -> Literal["yes", "no"] | None:
    """The answer with which a message opens, or None. What follows may still qualify it.

    >>> yes_or_no("Yes please"), yes_or_no("不用了，谢谢"), yes_or_no("Nobody knows")
    ('yes', 'no', None)
    """
    opening = fold(text[:_OPENING])
    return "no" if _NO.match(opening) else "yes" if _YES.match(opening) else None
