"""How much an input needs the past. Recall spends tokens, and cache, in proportion."""

import re
from enum import Enum

from ctxlab.text import sentences, terms


class Need(Enum):
    """The value is the most of the budget that recall may take."""

    NONE = 0.0
    HINT = 0.04  # a statement: only what matches it closely
    LOOKUP = 0.12  # a question about the present, or one among other talk
    MEMORY = 1.0  # a question about what was said: the recall layer's whole share


_ASKS = re.compile(
    r"[?？]\W*$|^\W*(?:(?:please|and|so|ok|okay),? )?(?:(?:what|which|who|whose|when|where|why|how)(?! an? )|tell me|"
    r"remind me|list|name|describe|summari[sz]e|repeat|recall|give me|show me|explain)\b"
    r"|什么|哪|谁|多少|多久|几[个点月号天岁位次]|怎[么样]|如何|为何|是否|[吗呢]\W*$|告诉我|说说|描述|列出|总结|介绍|解释",
    re.IGNORECASE,
)
_LOOKS_BACK = re.compile(
    r"\b(?:remember|remind|recall|earlier|previous(?:ly)?|last time|again|mention(?:ed)?|(?:I|we|you) (?:said|told|gave|"
    r"asked|agreed|discussed|talked|recommended|suggested)|did (?:I|we)|(?:was|were|is|are|what's) (?:my|our)|"
    r"did you (?:say|tell|give|recommend|suggest))\b|记得|之前|以前|曾经?|上次|刚才|当时|前面|提[到过]|[说讲聊]过|来着",
    re.IGNORECASE,
)
_ABOUT_THE_MOMENT = re.compile(r"\b(?:you|your|it|that|this|there|they|them|these|those)\b|[你您它这那]", re.IGNORECASE)
_FOCUS = 0.6  # the share of an input's terms that must be in its questions
MAX_QUERY_CHARS = 2_000


def query_of(text: str) -> str:
    """A pasted document comes with its request at one end."""
    half = MAX_QUERY_CHARS // 2
    return text if len(text) <= MAX_QUERY_CHARS else f"{text[:half]}\n{text[-half:]}"


def need_of(text: str) -> Need:
    if not (content := terms(text)):
        return Need.NONE
    asked = " ".join(sentence for sentence in sentences(text) if _ASKS.search(sentence))
    if not terms(asked):
        return (
            Need.LOOKUP
            if len(content) <= 3 and not _ABOUT_THE_MOMENT.search(text) and text[-1].isalnum()
            else Need.HINT
        )
    if _LOOKS_BACK.search(asked):
        return Need.MEMORY
    if len(terms(asked)) < _FOCUS * len(content):
        return Need.HINT if _ABOUT_THE_MOMENT.search(asked) else Need.LOOKUP
    points = _ABOUT_THE_MOMENT.search(asked) and len(set(terms(asked))) < 4
    return Need.LOOKUP if points else Need.MEMORY
