"""What a message does in a dialogue, read from its words in English or Chinese. Rules name these signals."""

import re

from ctxlab.text import HAN, fold, sentences

SIGNALS = {
    "empty": "no text",
    "vague": "user: a request with no particulars",
    "incomplete": "user: a required slot is still open",
    "question": "user: asks for information",
    "clear": "user: any other request or statement",
    "acknowledgement": "user: only agrees or thanks",
    "closing": "user: needs nothing more",
    "request": "assistant: asks for a detail",
    "check": "assistant: asks whether it understood or helped",
    "proposal": "assistant: offers to act",
    "more": "assistant: asks whether anything else is needed",
    "farewell": "assistant: says goodbye",
    "call": "assistant: calls a tool",
    "answer": "assistant: any other reply",
}
_READ_CHARS = 600  # a long message shows what it does at its two ends


def _only(phrases: str, chinese: str, text: str) -> bool:
    """Whether the text is made of these phrases and nothing else."""
    return not re.search(r"\w", re.sub(rf"\b(?:{phrases})\b|{chinese}", "", text, flags=re.ASCII))


_POLITE = (
    r"thank you|thanks?|thx|ty|cheers|(?:i |much )?(?:really )?appreciated?(?: it)?|(?:so|very) much|a (?:lot|bunch|ton)"
    r"|for (?:all |everything|that|this|helping(?: me)?)?(?:of )?(?:your |the )?(?:help|assistance|time|info\w*)?|again"
    r"|(?:your|the) (?:help|assistance)|you've been|you have been|helpful|many|anyway|though|but|and|oh|ah|well|then|so"
)
_AGREEING = (
    r"ye[sp]|yeah|yup|ok(?:ay)?|k|sure|all ?right|right|correct|exactly|fine|good|great|perfect|cool|nice|awesome"
    r"|excellent|wonderful|fantastic|lovely|got it|i see|understood|noted|agreed|confirm(?:ed)?|indeed|makes sense"
    r"|(?:that|this|it)(?:'s|'ll| is| will| would| should)?(?: be)?|sounds?|seems?|looks?|works?|suits? me|helps|helped"
    r"|(?:to|for|with) me|i like|i agree|very|really|just|you got|perfectly"
)
_POLITE_ZH = r"谢谢|多谢|感谢|谢了|辛苦|非常|十分|真是?|太|今天|[你您]们?|帮[助忙]|服务|[的了啦啊呀哦吧哈呢那]"
_AGREEING_ZH = r"没问题|没错|不错|可以|明白|知道|收到|了解|确认|同意|正确|听起来|[很挺]|[好嗯对是行棒]"
_DONE = (
    r"\b(?:(?:that|this|it)(?:'s|s|'ll| is| was| will| would| should)?(?: be)?(?: about)? (?:all|it|everything|enough)"
    r"|all (?:that )?i (?:need|want)(?:ed)?|nothing (?:else|more|further)|i(?:'m| am) (?:all )?(?:set|done|good)"
    r"|(?:i )?(?:don't|do not|won't) need (?:anything|any \w+ help)(?: else| more)?|(?:good ?)?bye|see you|good night"
    r"|have a (?:\w+ )?(?:day|one|night)|take care|never ?mind|forget it)\b"
    r"|再见|拜拜|晚安|算了|就这(?:些|样|么多|一?[个件]事?)|(?:这些?|这样)就(?:够|行|可以|好)|够了|没有?(?:其他|别的|什么)\w{0,4}了|没事了|没有了"
)
_DECLINING = r"no|nope|nah|not|(?:right |for )?now|at (?:the|this) (?:moment|time)|yet|today|i think|need|later"
_DECLINING_ZH = r"暂时|目前|现在|不用|不需要|不必|没有|不|没"
_ASKING = (
    r"\?|(?:^|[.!,] )(?:what|when|where|who|whom|whose|which|why|how|did|do (?:i|you|we|they)|does)\b"
    r"|\b(?:remind me|tell me (?:what|when|where|who|which|how))\b|吗|什么|多少|哪|谁|几[点号个位天]|怎么|来着|是否"
)
_WANTING = (
    r"\b(?:(?:can|could|would|will) you|please|i(?:'d| would) like|i (?:also |still )?(?:need|want)|help me|book|reserve"
    r"|find|looking for|search|go ahead|do it|but|however|also)\b|帮我|我还?[想要]|请|麻烦|[订找查]"
)
_RECALLING = r"\b(?:remind|remember|recall|earlier|did (?:i|we|you)|(?:i|we|you) (?:said|told|mentioned))\b|记得|之前|刚才|来着"

# A request made of nothing but these names a kind of task and no particulars.
_FRAMING = (
    r"hi|hello|hey|there|good (?:morning|afternoon|evening)|um+|uh+|hm+|i'm|i'd|i've|i|am|we|me|us|my|you|a|an|the|some"
    r"|can|could|would|will|please|like|love|to|want|wanna|need|have|got|do|for|with|about|of|in|on|out|up|at|and|also"
    r"|now|too|is|be|help|helping|assist|assistance|hoping|trying|interested|able|wish|get|make|making|find|finding"
    r"|look|looking|search|searching|book|booking|reserve|buy|rent|plan|planning|schedule|order|go|visit|eat|stay|see"
    r"|something|somewhere|anything|stuff|thing|things|new|good|nice|question|problem|issue|trouble|advice|place|places"
    r"|reservations?|appointment|tables?|restaurants?|hotels?|rooms?|flights?|tickets?|trains?|bus|taxi|cab|ride|car"
    r"|trip|travel|one[- ]way|round[- ]?trip|attractions?|events?|movie|gift"
)
_FRAMING_ZH = (
    r"[你您]好|在吗|请问|麻烦|帮[助忙]?|可以|需要|打算|一[下个家张趟些辆台]|问题|咨询|东西|地方|事情?|预[订定约]|推荐|安排|吃饭|住宿"
    r"|酒店|宾馆|餐[厅馆]|房间|机票|航班|火车|出租车|景点|旅[游行]|[我你您想要能请给有个点找订买查问票车还也的吗吧呢啊嗨喂]"
)
_GIVING_UP = r"(?:it|this|that) (?:doesn't|does not|isn't|won't) work(?:ing)?|(?:it's|it is) broken|fix (?:it|this)|不行|坏了|不能用"


def user_signal(text: str, last_reply: str = "") -> str:
    """`last_reply` is the signal of the assistant's last message."""
    if not text.strip():
        return "empty"
    text = fold(text if len(text) < 2 * _READ_CHARS else f"{text[:_READ_CHARS]} {text[-_READ_CHARS:]}").strip()
    asks, wants = re.search(_ASKING, text), re.search(_WANTING, re.sub(_DONE, "", text))
    if re.search(_RECALLING, text) and asks:
        return "question"
    if len(text) < 160:
        if not asks and (signal := _settling(text, last_reply, wants=bool(wants))):
            return signal
        if _is_vague(text, last_reply):
            return "vague"
    return "question" if asks and not (wants and not re.match(r"wh|how", text)) else "clear"


def _settling(text: str, last_reply: str, *, wants: bool) -> str | None:
    """The signal of a message that asks for nothing new."""
    rest, done = re.subn(_DONE, " ", text)
    agreeing = f"{_POLITE}|{_AGREEING}", f"{_POLITE_ZH}|{_AGREEING_ZH}"
    if done and _only(f"{agreeing[0]}|{_DECLINING}|i|needed|you", f"{_DECLINING_ZH}|{agreeing[1]}|我|需要|信息|问题|想", rest):
        return "closing"
    if last_reply == "request" or wants or not re.search(r"\w", text):
        return None
    if _only(*agreeing, text):
        if last_reply == "more" and _only(r"ye[sp]|yeah|sure", "[是嗯对的]", text):
            return "vague"
        return "closing" if last_reply in ("more", "farewell") else "acknowledgement"
    if _only(f"{agreeing[0]}|{_DECLINING}", f"{_DECLINING_ZH}|{agreeing[1]}", text) and last_reply in ("more", "farewell"):
        return "closing"
    return None


def _is_vague(text: str, last_reply: str) -> bool:
    if last_reply in ("request", "proposal", "check"):  # the reply's question supplies the particulars
        return False
    if not last_reply and _only(f"{_GIVING_UP}|{_FRAMING}", f"{_GIVING_UP}|{_FRAMING_ZH}", text):
        return True
    # Later on, "the hotel" and "my booking" point at something already said.
    return _only(_FRAMING, _FRAMING_ZH, text) and not re.search(r"\b(?:the|my|there)\b|我的|^(?:do|is|am|will) ", text)


_MORE = (
    r"\b(?:any|some)(?:thing| ?one)? (?:else|more|further|other)\b|\b(?:else|further) (?:can|may|do|i can|help|assist)"
    r"|\b(?:be|that) (?:all|it|everything)\b|\b(?:more|further|other|additional) (?:help|assistance|questions?)"
    r"|\b(?:help|assist) (?:you )?(?:further|more)|\banother thing"
    r"|还有?(?:什么|其[他它]|别的)|(?:其[他它]|别的|更多)的?(?:什么)?(?:问题|需[要求]|帮助|事|信息|可以)|还(?:能|可以|需要)\w{0,6}(?:什么|帮)"
)
_CHECK = (
    r"\bconfirm\b|\b(?:correct|right|ok|okay|alright|accurate)\?|\b(?:is|are) (?:that|this|these|it|everything) (?:all )?"
    r"(?:correct|right|ok|okay)|\b(?:does|did) (?:that|this) (?:help|answer|make sense)|\bare you sure|\bto be (?:sure|clear)"
    r"|(?:^|[.,] )(?:so,? )?you(?:'d| would)? (?:want|like|need|wish)\b[^.]*\?|\(yes/no\)|\byes/no\b"
    r"|请您?(?:确认|核对)|确认一下|是否(?:确认|正确)|(?:对|确认|确定|正确|没错|是这样|没问题)[吗吧]|对不对"
)
_PROPOSAL = (
    r"\b(?:shall|should|may|can) (?:i|we)\b|\b(?:like|want|need) (?:me|us) to\b|\b(?:would you like|do you (?:want|wish)) to\b"
    r"|\b(?:proceed|go ahead)\b"
    r"|(?:要|需要|想|可以|是否)\w{0,2}(?:我|[帮为给]您)|[要想]\w{0,2}(?:预?[订定]|预约)\w{0,8}吗|[帮为给]您\w{1,14}吗|可以吗|好吗"
)
_SUGGESTION = r"\b(?:how|what) about\b|\bwhat do you think|\bhow does\b|\bsound\b|\binterest|\bwork\b|怎么样|如何|感兴趣"
_DETAIL = (
    r"\b(?:what|what's|when|where|which|who|whom|how (?:many|much|long|old|soon))\b|\bprefer|\b(?:particular|specific)\b"
    r"|\bin mind\b|\bor\b|\b(?:tell|give) me|\b(?:provide|specify|share|clarify|describe)\b|\b(?:may|can|could) i (?:have|get|know)"
    r"|\bhow (?:can|may) i (?:help|assist)|什么|哪|[几谁]|多[少久长]|还是|偏[好向爱]|特别|告诉我|提供一?下"
)
_DEMAND = (
    r"\bplease (?:tell|give|provide|specify|share|enter|state|choose|let me know (?:wh|the|your|how))|(?:^|[.,] )tell me\b"
    r"|\bi(?:'ll| will)? need (?:to know|your)\b|^(?:where|what|which|when) (?:should|do|would|are|will) (?:i|you)\b"
    r"|(?:请|麻烦)您?(?:告诉|提供|说)|我需要知道"
)
_FAREWELL = (
    r"\b(?:good ?)?bye\b|\b(?:have|wish you|enjoy) (?:an? |your |the )(?:[\w']+ ){0,3}(?:day|night|evening|one|time|trip"
    r"|stay|meal|flight|weekend)\b|\byou(?:'re| are) (?:\w+ )?welcome|\b(?:my|a) pleasure|\btake care\b|\bsee you\b"
    r"|\b(?:glad|happy) (?:to|i could) (?:help|assist|be of)|再见|[不别]客气|不用谢|祝[你您]|感谢您?(?:的?使用|致电|联系|咨询)|欢迎\w{0,3}(?:再|随时)"
)


def reply_signal(text: str) -> str:
    text = fold(text[-_READ_CHARS:]).strip()
    if not text:
        return "empty"
    questions = [part for part in sentences(text) if re.search(r"\?|吗\W*$|^is there any", part)]
    if re.search(_CHECK, text) and (questions or re.search(r"please (?:\w+ )?confirm|请您?(?:确认|核对)", text)):
        return "check"
    kinds = {_question_kind(question) for question in questions}
    if "request" in kinds or re.search(_DEMAND, text):
        return "request"
    for kind in ("more", "proposal"):
        if kind in kinds:
            return kind
    short = len(text) + 2 * len(re.findall(f"[{HAN}]", text)) < 160
    return "farewell" if short and not questions and re.search(_FAREWELL, text) and not re.search(r"\d", text) else "answer"


def _question_kind(question: str) -> str:
    for kind, words in (("more", _MORE), ("answer", _SUGGESTION), ("request", _DETAIL), ("proposal", _PROPOSAL)):
        if re.search(words, question):
            return kind
    return "request"
