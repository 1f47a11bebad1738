"""What a user's message does, told by English and Chinese keywords, as the published rules have it."""

import re

from ctxlab.text.vocabulary import yes_or_no
from ctxlab.text.words import fold, words

_END_CHARS = 600  # a long message shows what it does at its two ends
_SHORT_CHARS = 160  # a longer one is never just thanks, and never without particulars
_ANSWER_WORDS = 5  # a longer clause says more than yes or no

_POLITE = (
    r"thank you|thanks?|thx|ty|cheers|(?:i |much )?(?:really )?appreciated?(?: it)?|(?:so|very) much"
    r"|a (?:lot|bunch|ton)|again|(?:all )?(?:your|the) (?:help|assistance)|you've been|you have been|helpful|many"
    r"|anyway|though|but|and|oh|ah|well|then|so|for (?:now|today)"
)
_POLITE_ZH = r"谢谢|多谢|感谢|谢了|辛苦|非常|十分|真是?|太|今天|[你您]们?|帮[助忙]|服务|[的了啦啊呀哦吧哈呢那]"
_THANKS_FOR = (
    r"\b(?:thanks|thank you|(?:i am |i'm )?(?:thankful|grateful))(?: [a-z]+){0,2} for [a-z' ]{1,40}(?=[.,!]|$)"
    r"|(?:谢谢|感谢|祝)[你您]\w{0,10}(?=\W|$)"
)
# Praise and understanding. Yes and no are left to `yes_or_no`.
_PLEASED = (
    r"good(?: to know)?|great|perfect|cool|nice|awesome|excellent|wonderful|fantastic|got it|i see|understood|noted"
    r"|makes sense|helps|helped|(?:that|this|it)(?:'s| is)?|sounds|very|really|just"
)
_PLEASED_ZH = r"不错|明白|知道|收到|了解|听起来|有用|记[下住]|清楚|满意|[我很挺好棒]"
_DONE = (
    r"\b(?:(?:that|this|it)(?:'s|s|'ll| is| was| will| would| should)?(?: be)?(?: about)? (?:all|everything|enough|it)"
    r"(?! right)|(?:all|everything) (?:the info\w* |that )?i (?:will )?(?:need|want)(?:ed)?"
    r"|nothing (?:else|more|further)|covers everything"
    r"|i(?:'m| am) (?:all )?(?:set|done)|(?:i )?(?:don't|do not|won't) need (?:anything|any \w+ help)(?: else| more)?"
    r"|(?:good ?)?bye|see you(?: soon| later)?|good ?night|have a (?:\w+ )?(?:day|one|night)|take care|never ?mind"
    r"|forget it)\b"
    r"|再见|拜拜|晚安|算了|就(?:是|需要)?这(?:些|样|么多|一?[个件]事)|(?:这些?|这样)就(?:够|行|可以|好)|就?够了"
    r"|没有?(?:其[他它]|别的|什么)\w{0,4}了|没事了|没有[了啦]|没有?问题了|问完了|所有的?(?:信息|问题)了"
)
_LEAVING = rf"(?:^|[.,!。] *)(?:\w{{0,3}} ?|[\u4e00-\u9fff]{{0,12}})(?:{_DONE})(?: for now| for today| today)?\W*$"
_ACTING = (
    r"\d|\b(?:book|cancel|change|make|add|send|tell|give|find|write|translate|say|but)\b|[订改换找查写译但]|取消|告诉"
)
_FOR_NOW = r"nothing|not|(?:right )?now|at (?:the|this) (?:moment|time)|today|i think|i'm good|i|need(?:ed)?"
_FOR_NOW_ZH = r"暂时|目前(?:为止)?|现在|需要|信息|问题|这些"
_ASKING = (
    r"\?|(?:^|[.!,] )(?:what|when|where|who|whom|whose|which|why|how|did|do (?:i|you|we|they)|does)\b"
    r"|\b(?:remind me|tell me (?:what|when|where|who|which|how))\b|吗|什么|多少|哪|谁|几[点号个位天]|怎么|来着|是否"
)
_RECALLING = (
    r"\b(?:remind|remember|recall|earlier|did (?:i|we|you)|(?:i|we|you) (?:said|told|mentioned)"
    r"|(?:what|when|where|who|which)(?:'s| is| are| was| were)? (?:my|our))\b|记得|之前|刚才|来着|[说提]过"
)
_ORDERING = r"\b(?:(?:can|could|would|will) (?:you|i|we)|please|help me)\b|帮|请(?!问)|麻烦|能不能|可以|[能给]我"
_WANTING = (
    rf"{_ORDERING}|\b(?:i(?:'d| would) (?:like|love)|need|want|wanna|wish|help|book|reserve|find|look(?:ing)? for"
    r"|search|show me|interested|question|problem|issue|trouble|hi|hello|hey|um+|hm+)\b"
    r"|[想要订找查]|问题|咨询|[你您]好|在吗"
)

# A request made of nothing but these names a kind of task and no particulars.
_FRAMING = (
    r"hi|hello|hey|good (?:morning|afternoon|evening)|um+|uh+|hm+|i'm|i'd|i've|i|am|we|me|us|you|a|an|some|can|could"
    r"|would|will|please|like|love|to|want|wanna|need|have|got|do|for|with|about|of|in|on|out|up|at|and|also|now|too"
    r"|be|help|helping|assist|assistance|hoping|trying|interested|able|wish|get|make|making|find|finding|show|look"
    r"|looking|search|searching|book|booking|reserve|buy|rent|plan|planning|schedule|order|go|visit|eat|stay|see"
    r"|something|somewhere|anything|stuff|things?|new|good|nice|fun|cool|interesting|question|problem|issue|trouble"
    r"|advice|places?|reservations?|appointment|tables?|restaurants?|hotels?|rooms?|flights?|tickets?|trains?|bus|taxi"
    r"|cab|ride|car|trip|travel|one[- ]way|round[- ]?trip|attractions?|events?|movie|gift|thanks|ok|okay|great|yes"
)
_FRAMING_ZH = (
    r"[你您]好|在吗|请问|麻烦|帮[助忙]?|可以|需要|打算|一[下个家张趟些辆台]|问题|咨询|东西|地方|事情?|预[订定约]|推荐|安排"
    r"|吃饭|住宿|酒店|宾馆|餐[厅馆]|房间|机票|航班|火车|出租车|景点|旅[游行]|谢谢|[我你您想要能请给有个点找订买查问票车还也在去住吗吧呢啊]"
)
# With nothing said before, "it" refers to nothing.
_DANGLING = (
    r"(?:it|this|that) (?:doesn't|does not|isn't|won't) work(?:ing)?|(?:it's|it is) (?:broken|not working)"
    r"|(?:fix|change|cancel|do) (?:it|this|that)|(?:这个|那个)?(?:不行|坏了|不能用)了?"
)


def user_signal(text: str, last_reply: str = "") -> str:
    """The signal of a user's message. `last_reply` is that of the assistant's last message."""
    text = fold(text if len(text) < 2 * _END_CHARS else f"{text[:_END_CHARS]} {text[-_END_CHARS:]}").strip()
    asks = re.search(_ASKING, text)
    if asks and (re.search(_RECALLING, text) or not re.search(_ORDERING, text)) and re.search(r"\w", text):
        return "question"
    if len(text) > _SHORT_CHARS:
        return "clear"
    if not asks and (signal := _settling(text, last_reply)):
        return signal
    return "vague" if _is_vague(text, last_reply) else "clear"


def thanks(text: str) -> bool:
    """Whether a message thanks the assistant near its start."""
    return re.search("thank|谢", fold(text[:_SHORT_CHARS])) is not None


def _only(english: str, chinese: str, text: str) -> bool:
    """Whether the text is made of these phrases and nothing else."""
    return not re.search(r"\w", re.sub(rf"(?a:\b(?:{english})\b)|{chinese}", "", text))


def _settling(text: str, last_reply: str) -> str | None:
    """The signal of a message that asks for nothing new."""
    if not re.search(r"\w", text):
        return None
    rest, done = re.subn(_DONE, " ", text)
    rest = re.sub(_THANKS_FOR, " ", rest)
    # A parting clause closes whatever pleasantries come before it, unless they ask for something.
    unthanked = re.sub(f"{_THANKS_FOR}|(?:thanks|thank you|谢谢|感谢)(?=\\W*$)", "", text)
    if done and re.search(_LEAVING, unthanked) and not re.search(f"{_ACTING}|please|请|帮我", rest):
        return "closing"
    if last_reply == "more" and len(words(text)) == 1 and yes_or_no(text) == "yes" and not re.search("ok|好", text):
        return "vague"  # there is something else, still unsaid
    if done or last_reply in ("more", "farewell"):
        return "closing" if _adds_nothing(rest, parting=True) else None
    # After "Do you need parking?", a yes is the detail that was asked for.
    return "acknowledgement" if last_reply != "request" and _adds_nothing(rest, parting=False) else None


def _adds_nothing(text: str, *, parting: bool) -> bool:
    """Whether each clause is only a pleasantry or a brief yes. In `parting`, "no" and "not for now" add nothing too."""
    english, chinese, answers = f"{_POLITE}|{_PLEASED}", f"{_POLITE_ZH}|{_PLEASED_ZH}", ["yes"]
    if parting:
        english, chinese, answers = f"{english}|{_FOR_NOW}", f"{chinese}|{_FOR_NOW_ZH}", ["yes", "no"]
    for clause in re.split("[,.!;。、]", text):
        is_brief = len(words(clause)) <= _ANSWER_WORDS and not re.search(_ACTING, clause)
        if not _only(english, chinese, clause) and not (is_brief and yes_or_no(clause) in answers):
            return False
    return True


def _is_vague(text: str, last_reply: str) -> bool:
    if last_reply in ("request", "proposal", "check"):  # the reply's question supplies the particulars
        return False
    if not last_reply and re.search(_DANGLING, text):
        return _only(f"{_DANGLING}|{_FRAMING}", f"{_DANGLING}|{_FRAMING_ZH}", text)
    if not re.search(r"\w", text):
        return "?" in text
    return re.search(_WANTING, text) is not None and _only(_FRAMING, _FRAMING_ZH, text)
