"""How much an input needs the past. Recall spends tokens, and the KV cache, in proportion."""

import re
from collections.abc import Iterable
from enum import Enum

from ctxlab.text import has_chinese, sentences, terms


class Need(Enum):
    """The value is the most of the budget that recall may take."""

    NONE = 0.0
    HINT = 0.04  # a statement: only what matches it closely
    LOOKUP = 0.08  # a new request, a follow-up, or a question among other talk
    MEMORY = 1.0  # a question about what was said: the recall layer's whole share


_ASKS = re.compile(
    r"[?？]\W{0,3}$|^\W{0,3}(?:(?:please|and|so|ok|okay),? )?(?:(?:what|which|who|whose|when|where|why|how)\b(?! an? )|"
    r"(?:did|do|does|is|are|was|were|have|has|can|could) (?:I|we|you|my|the)\b|tell me|remind me|list|name|describe|"
    r"summari[sz]e|repeat|recall|give me|show me|explain)\b"
    r"|什么|啥|哪|谁|多少|多久|多大|几[个点月号天岁位次]|怎[么样]|如何|[为何]何|何时|是否|有没有|[吗呢]\W{0,3}$|告诉我|说说|描述|列出|总结|介绍|解释",
    re.IGNORECASE,
)
_LOOKS_BACK = re.compile(
    r"\b(?:remember|remind|recall|earlier|previous(?:ly)?|last time|again|mention(?:ed)?|"
    r"(?:I|we|you) (?:said|told|gave|asked|agreed|discussed|talked|recommended|suggested)|did (?:I|we)|"
    r"(?:was|were|is|are|what's) (?:my|our)|did you (?:say|tell|give|recommend|suggest))\b"
    r"|记得|之前|以前|曾经?|上次|刚才|当时|前面|提[到过]|[说讲聊荐绍议]过|(?:推荐|说|定|选)的|来着",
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
_ABOUT_NOW = re.compile(
    r"\b(?:you|your|it|its|that|this|there|they|their|them|these|those|book|find|reserve|how about|what about)\b"
    r"|[你您它]|[这那][家个里儿边些]|[帮给]我|推荐|[想要]找",
    re.IGNORECASE,
)
_FOCUS = 0.6  # the share of an input's terms that must be in its questions
_KEYWORDS = 4  # an input of so few terms and no closing mark is a search, such as "hotel name"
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


def need_of(text: str, speakers: Iterable[str] = ()) -> Need:
    content = terms(text)
    asked = " ".join(sentence for sentence in sentences(text) if _ASKS.search(sentence))
    if content and asked and (_LOOKS_BACK.search(asked) or _WE_SAID.search(text)):
        return Need.MEMORY
    if not content:
        return Need.NONE
    about_now = _ABOUT_NOW.search(asked or text)
    if not (wanted := terms(asked)):
        return Need.LOOKUP if len(content) <= _KEYWORDS and text[-1].isalnum() and not about_now else Need.HINT
    if len(wanted) < _FOCUS * len(content):
        return Need.HINT if about_now else Need.LOOKUP
    if about_now and not _PAST.search(asked) and not without_names(asked, speakers)[0]:
        return Need.LOOKUP
    return Need.MEMORY
