"""The turns of phrase, in English and Chinese, by which an input asks for something or points back."""

import re
from functools import partial

_cue = partial(re.compile, flags=re.IGNORECASE)

_LEAD_IN = r"^\W{0,3}(?:(?:please|and|but|so|also|now|ok|okay|hey|hi|oh|um|hmm|wait|sorry|btw|thanks)\W{1,3}){0,3}"
_WH = r"(?:what|which|who|whose|when|where|why|how)"

# People often leave out the question mark, and the apostrophe too.
ASKS = _cue(
    rf"[?？]\W{{0,3}}$|{_LEAD_IN}(?:{_WH}s?\b(?! an? )|(?:did|do|does|is|are|was|were|have|has|can|could) "
    r"(?:I|we|you|u|my|the)\b|tell me|remind me|list|name|identify|describe|summari[sz]e|repeat|recall|give me|show me|"
    r"explain|compare|add up|I need the)\b|\bagain,? please\W{0,3}$|, what['’]?s\b"
    rf"|\b(?:any idea|wondering|(?:want|need|like) to know) {_WH}\b"
    r"|什么|啥|哪|谁|多少|多久|多大|几[个点月号天岁位次分块]|怎[么样]|如何|[为何]何|何时|是否|有没有|[吗呢]\W{0,3}$"
    r"|告诉我|说说|描述|列出|总结|介绍|解释|再[说发给]|[发给]我一?下|[你您]还?记得"
)
# An order about a particular thing, which an earlier message may describe.
ORDERS = _cue(
    rf"{_LEAD_IN}(?:use|send|email|(?:re)?write|draft|edit|update|fix|finish|translate|check|suggest|plan|"
    r"find|get|look up|pull up|confirm|(?:I (?:just |also )?)?(?:need|want)|I(?:['’]d| would) like)\b"
    r".{0,80}?\b(?:the|my|our)\b|^请?(?:把|帮我|给我).{0,20}?(?:那|我们?的)"
)
STATES = _cue(r"^\W{0,3}(?:I|we|you|he|she)\b|\b(?:am|is|are|was|were|will|ha(?:ve|s|d))\b|[了是很]")
FORGOT = _cue(
    r"\b(?:forg[eo]t(?:ten)?|(?:can['’]?t|cannot|don['’]?t|do not) (?:remember|recall)) "
    rf"(?:{_WH}|whether|if|the (?:\w+ )?(?:name|number|address|time|date|price|code))\b"
    r"|不记得|想不起|记不[清得]|(?<!别)(?<!不要)忘[了记].{0,20}(?:名字|号码?|电话|地址|时间|价[格钱])"
)
# These cite the conversation, whatever the mood: "use the address I gave you".
CITES = _cue(
    r"\b(?:you (?:once )?(?:said|told me|gave|mentioned|recommended|suggested|offered|wrote|sent)|"
    r"I (?:(?:told|gave|sent|showed) you|pasted|mentioned)|(?:as|like) I said|(?:as|the \w+) we (?:discussed|agreed|"
    r"decided|picked|chose|made|talked)|as (?:last time|before)|from (?:before|earlier)|this (?:chat|conversation))\b"
    r"|(?:[之先]前|刚才|上次|前面).{0,4}?(?:[说给提发定写聊]|推荐|讨论)[你我过到]?的|上次那"
)

# The next three count only beside a question. "I asked about a book. What was it?" looks back in another sentence.
WE_SAID = _cue(
    r"\b(?:I|we) (?:once )?(?:told|mentioned|asked|discussed|talked about)\b"
    r"|曾经?[和跟向给告]|(?:分享|推荐|告诉|介绍|建议|讨论|提到|聊)[过了]"
)
_THEN = "(?:[又还刚也曾先]|首先|自己)?"
LOOKS_BACK = _cue(
    r"\b(?:remember|remind|recall|earlier|previous(?:ly)?|last time|again|mention(?:ed)?|"
    r"(?:I|we|you) (?:said|told|gave|asked|agreed|discussed|talked|recommended|suggested)|did (?:I|we)|"
    r"(?:was|were|is|are|(?:what|who|when|where)['’]?s) (?:my|our)|"
    r"did you (?:say|tell|give|recommend|suggest|offer|find|book|quote|list|show|come up))\b"
    r"|记得|之前|以前|曾经?|上次|刚才|当时|前面|后来|那[回阵趟]|提[到过]|[说讲聊荐绍议]过|(?:推荐|说|定|选)的|来着|一开始|最初"
    r"|再[说发列]|是怎么\w{1,8}的"
    # Chinese has no tense: 你说 or 你让我 reports what was said, unless it goes on as a request (你说说).
    rf"|[你您我]{_THEN}(?:说|问|讲|提醒|提议|叮嘱|夸|抱怨|回答|分享)(?![说问讲看呢吧下一个你您])"
    rf"|[你您]{_THEN}(?:[让叫教劝]|建议|推荐)我(?![一下吧])|[你您]给我?\w{{0,2}}的"
)
PAST = _cue(
    r"\b(?:did|was|were|had|has)\b(?! you)|\b(?:my|our)\b"
    r"|(?<![不通经难超])过|(?<![好为除算行完])了(?=\w)(?!解)|我们?的|\d月\d+[日号]"
)
ADDRESSES = _cue(r"\b(?<!did )(?:you|your)\b|[你您]")
POINTS = _cue(r"\b(?:it|its|this|they|their|them|these|those|here)\b|[它该此]|他家|这[家个里儿边些]")
# What a follow-up leaves unnamed. A person may be one whom the question itself names.
SOMETHING = _cue(r"^and\b|\b(?:its?|that one|(?:this|that) place)\b|\bthere\W{0,3}$|它|[他这]家|[这那][里儿]|^那.+呢")
SOMEONE = _cue(r"\b(?:he|his|him|she|her|they|their|them)\b|[他她]")
OWN_SUBJECT = re.compile(r"(?<=\w )[A-Z][a-z]|\b(?i:my|our)\b|我")
REQUESTS = _cue(
    r"\b(?:book|find|reserve|look(?:ing)? for|search|any|other|another|else|how about|what about)\b"
    r"|推荐(?!的)|找|有没有|有什么|有哪些|其[他它]|别的"
)
REACTS = _cue(
    r"^\W{0,3}(?:(?:ok(?:ay)?|yes|yeah|no|sure|great|good|thanks?|wow|hi|hey|that|sounds|awesome)\b"
    r"|[好嗯恩哦行太对]|可以|是的|谢谢|你好|那就|不错|知道了)"
)
SINGLES_OUT = _cue(r"\b(?:that|the) [\w ]{1,30} (?:I|we|you|with|in|at|from)\b|.那[家个边位次本]")
OVERVIEW = _cue(r"\b(?:summar|recap|sum up|overview|so far)|总结|概括|回顾|梳理")
