"""How much an input needs the past. Recall spends tokens, and the KV cache, in proportion.

Signs add up to the log-odds that the input asks about something said before. Their weights are rounded from a fit that
tells such questions from the ordinary user turns of the tuned-on data, in both languages.
"""

import re
from collections.abc import Iterable
from enum import Enum
from math import inf

from ctxlab.text import has_chinese, sentences, terms, words


class Need(Enum):
    """The most that recall may take: a share of the budget, and a number of hits.

    What answers a question that does not point back is nearly always among the first twenty hits.
    """

    NONE = 0.0, 0
    HINT = 0.04, 2  # a statement: only what matches it closely
    LOOKUP = 0.08, 4  # a new request, a follow-up, or a question among other talk
    DOUBT = 0.25, 7  # a question with signs both ways
    QUESTION = 1.0, 20  # a plain question, which may be about the chat or about the world
    MEMORY = 1.0, inf  # a question that points back

    def __init__(self, share: float, hits: float) -> None:
        self.share, self.hits = share, hits

    @property
    def asks(self) -> bool:
        """Whether recall comes before the earlier turns, and before summaries that borrow its room."""
        return self.share == 1


_ASKS = re.compile(
    r"[?？]\W{0,3}$|^\W{0,3}(?:(?:please|and|so|ok|okay),? )?(?:(?:what|which|who|whose|when|where|why|how)\b(?! an? )|"
    r"(?:did|do|does|is|are|was|were|have|has|can|could) (?:I|we|you|my|the)\b|tell me|remind me|list|name|describe|"
    r"summari[sz]e|repeat|recall|give me|show me|explain|compare|add up|I need (?:the|to know))\b"
    r"|\bagain,? please\W{0,3}$"
    r"|什么|啥|哪|谁|多少|多久|多大|几[个点月号天岁位次分块]|怎[么样]|如何|[为何]何|何时|是否|有没有|[吗呢]\W{0,3}$|告诉我|说说|描述|列出|总结|介绍|解释"
    r"|再[说发给]|[发给]我一?下",
    re.IGNORECASE,
)
_LOOKS_BACK = re.compile(
    r"\b(?:remember|remind|recall|earlier|previous(?:ly)?|last time|again|mention(?:ed)?|"
    r"(?:I|we|you) (?:said|told|gave|asked|agreed|discussed|talked|recommended|suggested)|did (?:I|we)|"
    r"(?:was|were|is|are|what's) (?:my|our)|"
    r"did you (?:say|tell|give|recommend|suggest|offer|find|book|quote|list|show|come up))\b"
    r"|记得|之前|以前|曾经?|上次|刚才|当时|前面|提[到过]|[说讲聊荐绍议]过|(?:推荐|说|定|选)的|来着|一开始|最初|再[说发列]"
    r"|后来|那[回阵趟]|是怎么\w{1,8}的",
    re.IGNORECASE,
)
# Chinese has no tense: in a question, 你说 or 你让我 reports what was said, unless it goes on as a request (你说说).
_SAYS = "说|问|讲|提醒|提议|叮嘱|夸|抱怨|回答|分享"
_REPORTS = re.compile(
    rf"[你您我](?:[又还刚也曾先]|首先|自己)?(?:{_SAYS})(?![说问讲看呢吧下一个你您])"
    r"|[你您](?:[又还刚也曾先]|首先)?(?:[让叫教劝]|建议|推荐)我(?![一下吧])|[你您]给我?\w{0,2}的"
)
# A question with no question mark or word order.
_FORGOT = re.compile(
    r"\b(?:forg[eo]t(?:ten)?|(?:can['’]?t|cannot|don['’]?t|do not) (?:remember|recall)) "
    r"(?:wh(?:at|ich|o|en|ere|y|ether)|how|if|the (?:\w+ )?(?:name|number|address|time|date|price|code))\b"
    r"|不记得|想不起|记不[清得]|我?(?<!别)(?<!不要)忘[了记].{0,20}(?:名字|号码?|电话|地址|时间|价[格钱])",
    re.IGNORECASE,
)
_PAST = re.compile(
    r"\b(?:did|was|were|had|has)\b(?! you)|\b(?:my|our)\b"
    r"|(?<![不通经难超])过|(?<![好为除算行完])了(?=\w)(?!解)|我们?的|\d月\d+[日号]",
    re.IGNORECASE,
)
# "You recommended a book. What was it?" looks back in one sentence and asks in the next.
_WE_SAID = re.compile(
    r"\b(?:I|we) (?:once )?(?:told|mentioned|asked|discussed|talked about)\b|\byou (?:once )?(?:told me|recommended|"
    r"suggested|gave me)\b|曾经?[和跟向给告]|(?:分享|推荐|告诉|介绍|建议|讨论|提到|聊)[过了]",
    re.IGNORECASE,
)
_ADDRESSES = re.compile(r"\b(?<!did )(?:you|your)\b|[你您]", re.IGNORECASE)
_POINTS = re.compile(
    r"\b(?:it|its|this|they|their|them|these|those|here)\b|[它该此]|他家|这[家个里儿边些]", re.IGNORECASE
)
_REQUESTS = re.compile(
    r"\b(?:book|find|reserve|look(?:ing)? for|search|any|other|another|else|how about|what about)\b"
    r"|推荐(?!的)|找|有没有|有什么|有哪些|其[他它]|别的",
    re.IGNORECASE,
)
_REACTS = re.compile(
    r"^\W{0,3}(?:(?:ok(?:ay)?|yes|yeah|no|sure|great|good|thanks?|wow|hi|hey|that|sounds|awesome)\b"
    r"|[好嗯恩哦行太对]|可以|是的|谢谢|你好|那就|不错|知道了)",
    re.IGNORECASE,
)
_SINGLES_OUT = re.compile(r"\b(?:that|the) [\w ]{1,30} (?:I|we|you|with|in|at|from)\b|.那[家个边位次本]", re.IGNORECASE)
_SIGNS = ((_SINGLES_OUT, 1.2), (_ADDRESSES, -1.6), (_POINTS, -2.2), (_REQUESTS, -1.6), (_REACTS, -1.6))
_OVERVIEW = re.compile(r"\b(?:summar|recap|sum up|overview|so far)|总结|概括|回顾|梳理", re.IGNORECASE)
_LEAST_ODDS = ((2.0, Need.MEMORY), (1.0, Need.QUESTION), (-0.5, Need.DOUBT), (-inf, Need.LOOKUP))
_KEYWORDS = 8  # an input of so few words and no closing mark is a search, such as "hotel name"
MAX_QUERY_CHARS = 2_000


def query_of(text: str) -> str:
    """A pasted document comes with its request at one end."""
    half = MAX_QUERY_CHARS // 2
    return text if len(text) <= MAX_QUERY_CHARS else f"{text[:half]}\n{text[-half:]}"


def without_names(text: str, speakers: Iterable[str]) -> tuple[list[str], str]:
    """The speakers whom a text names, and the rest of it. A name says who spoke, not what about."""
    named = []
    for name in speakers:
        forms = "|".join(map(re.escape, dict.fromkeys([name, *name.split()[:1]])))
        pattern = f"(?:{forms})的?" if has_chinese(name) else rf"(?<![a-z])(?:{forms})(?:['’]s)?(?![a-z]) ?"
        text, found = re.subn(pattern, "", text, flags=re.IGNORECASE)
        named += [name] if found else []
    return named, text


def wants_overview(text: str) -> bool:
    """Summaries answer such an input better than any few messages do."""
    return _OVERVIEW.search(text) is not None


def need_of(text: str, speakers: Iterable[str] = ()) -> Need:
    if not (content := terms(text)):
        return Need.NONE
    if _FORGOT.search(text):
        return Need.MEMORY
    if not (asked := " ".join(sentence for sentence in sentences(text) if _ASKS.search(sentence))):
        searches = text[-1].isalnum() and len(words(text)) <= _KEYWORDS
        return Need.LOOKUP if searches and not (_REACTS.search(text) or _POINTS.search(text)) else Need.HINT
    if _LOOKS_BACK.search(asked) or _REPORTS.search(asked) or _WE_SAID.search(text):
        return Need.MEMORY
    odds = (
        3 * len(terms(asked)) / len(content)
        + 2 * bool(_PAST.search(asked))
        + 2.5 * bool(without_names(asked, speakers)[0])
        + sum(weight for sign, weight in _SIGNS if sign.search(text))
        - 1.5
    )
    return next(need for least, need in _LEAST_ODDS if odds >= least)
