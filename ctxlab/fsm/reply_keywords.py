"""What an assistant's reply does, told by English and Chinese keywords, as the published rules have it."""

import re

from ctxlab.text.words import fold, sentences

_END_CHARS = 600
_FAREWELL_BYTES = 160

_QUESTION = r"(?:\?|吗)\W*$|^(?:is there any|(?:do|would) you\b|(?:what|which|where|when)\b.{0,20}\b(?:you|should i)\b)"
_MORE = (
    r"\b(?:any|some)(?:thing)? (?:else|more|further|other|additional)\b|\b(?:else|further) (?:can|may|do|i can|help)"
    r"|\b(?:be|that) (?:all|it|everything)\b|\b(?:more|further|other|additional|any) (?:help|assistance|questions?)"
    r"|\b(?:help|assist) (?:you )?(?:further|more)|\banother thing"
    r"|还有?(?:什么|其[他它]|别的)|(?:其[他它]|别的|更多)的?(?:什么)?(?:问题|需[要求]|帮助|事|信息|可以)"
    r"|还(?:能|可以|需要|想知道)\w{0,6}(?:什么|帮|别的)"
)
_ASKS_TO_CHECK = (
    r"(?:^|[.,!:] |please |kindly |to |let me |let's )(?:\w+ )?(?:confirm(?:ing)?|verify|double[- ]check)\b"
    r"(?! (?:that )?(?:the|your) \w+ (?:is|has|was))|\bto be (?:sure|clear)\b|\byes/no\b"
    r"|\b(?:review|check) the following|请您?(?:确认|核对)|(?:确认|核对)一下|是否(?:确认|正确)"
)
_CHECK = (
    r"\b(?:confirm|approve)\b|\b(?:correct|right|ok|okay|alright|accurate|yes)\?"
    r"|\b(?:is|are) (?:that|this|these|it|everything) (?:all )?(?:correct|right|ok|okay|good)"
    r"|\b(?:does|did) (?:that|this) (?:help|answer|make sense)|\bare you sure"
    r"|^(?:(?:ok|okay|alright|fine),? )?(?:so\b(?!,? wh|,? how)|you(?:'d| would)? (?:want|like|need|wish)\b)"
    r"|(?:对|确认|确定|正确|没错|是这样|没问题)[吗吧]|对不对"
)
_PROPOSAL = (
    r"\b(?:shall|should|may|can) (?:i|we)\b|\b(?:like|want|need) (?:me|us) to\b|\b(?:proceed|go ahead)\b"
    r"|\b(?:would you like|do you (?:want|wish)|^want) to\b|\b(?:like|want|need) (?:a reservation|tickets)\b"
    r"|(?:要|需要|想|可以|是否)\w{0,2}(?:我|[帮为给]您)|[要想趣]\w{0,4}(?:预?[订定]|预约)\w{0,8}吗|[帮为给]您\w{1,14}吗|可以吗|好吗"
)
_SUGGESTION = (
    r"\b(?:how|what) about\b|\b(?:your opinion|do you (?:think|like|mind)|how does|sound|interest|work|suggest)"
    r"|怎么样|如何|感兴趣|合适|推荐"
)
_DETAIL = (
    r"\b(?:when|where|which|who|whom|how (?:many|much|long|old|soon)|what(?! about| do you think)|preferences?"
    r"|particular|specific|in mind|(?:tell|give) me|provide|specify|clarify|describe)\b"
    r"|\b(?:may|can|could) i (?:have|get|know)|\bhow (?:can|may) i (?:help|assist)"
    r"|什么|哪|[几谁]|多[少久长]|还是|偏[好向爱]|特别|告诉我|提供一?下|(?:其[他它]|别的|另一个?)(?:区域|时间|类型|天)"
)
_NARROWING = r"偏好|其[他它](?:区域|时间|类型)"
_DEMAND = (
    r"\bplease (?:tell|give|provide|specify|share|enter|state|choose)|\blet me know (?:the|your|wh|how m)"
    r"|(?:^|[.,] )tell me\b|\bi(?:'ll| will)? need (?:to know|your)\b|(?:请|麻烦)您?(?:告诉|提供|说)|我需要知道"
)
_FAREWELL = (
    r"\b(?:good ?)?bye\b|\b(?:have|wish you) an? (?:good|great|nice|wonderful|pleasant|lovely|safe|fantastic)\b"
    r"|\benjoy\b|\bsafe travels|\byou(?:'re| are) (?:\w+ )?welcome|\b(?:my|a) pleasure|\btake care\b|\bsee you\b"
    r"|\b(?:glad|happy) (?:to have|i could|to be of)|再见|[不别]用?客气|不用谢|祝[你您]|愉快|很高兴能?[帮为]"
    r"|感谢您?\w{0,2}(?:使用|致电|联系|咨询)|欢迎\w{0,3}(?:再|随时)"
)
_RESULT = r"\d|\b(?:booked|reserved|bought|made|confirmed|done|success\w*)\b|已|成功"


def reply_signal(text: str) -> str:
    """The signal of an assistant's reply, from its last sentences."""
    text = fold(text[-_END_CHARS:]).strip()
    parts = sentences(text)
    # A question that several statements follow was rhetorical, or the opening of an offer.
    questions = [part for part in parts[-2:] if re.search(_QUESTION, part)]
    questions += [part for part in parts[-4:-2] if questions and part.endswith("?")]
    kinds = {_question_kind(question) for question in questions}
    if "check" in kinds or re.search(_ASKS_TO_CHECK, text):
        return "check"
    if "request" in kinds or re.search(_DEMAND, text):
        return "request"
    for kind in ("more", "proposal"):
        if kind in kinds:
            return kind
    brief = not questions and len(text.encode(errors="replace")) < _FAREWELL_BYTES
    return "farewell" if brief and re.search(_FAREWELL, text) and not re.search(_RESULT, text) else "answer"


def _question_kind(question: str) -> str:
    order = (
        ("check", _CHECK),
        ("request", _NARROWING),
        ("more", _MORE),
        ("request", _DETAIL),
        ("answer", _SUGGESTION),
        ("proposal", _PROPOSAL),
    )
    return next((kind for kind, words in order if re.search(words, question)), "request")
