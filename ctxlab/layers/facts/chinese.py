"""The Chinese patterns: 我住在南山区, 预算是五千, 改成周四, 不是周一，是周二."""

import re
from dataclasses import replace

from ctxlab.layers.facts.cards import Statement
from ctxlab.layers.facts.values import shape_of
from ctxlab.layers.facts.wording import CHINESE_RELATIVE, USER
from ctxlab.text.pattern import Pattern
from ctxlab.text.words import tagged

COMMA = "，"
HEDGE = Pattern("如果|假如|假设|要是|的话|可能|也许|大概会|希望|假装|比如|比方|[他她们]说|写道")
CHANGE = Pattern("其实|现在|[说记写打]错|更正|不对|等等|[改换]|新")
FILLER = Pattern(
    r"^(?:你好|您好|好的|嗯+|哦|对了|另外|还有|那么?|其实|不对|等等|不好意思|抱歉|更正|我?刚?才?[说记写打]错了|请|记住|：)+|[吧啊呀哦]$"
)
ANSWER_FILLER = Pattern("^[是在]")
BECAUSE = Pattern("^因为")
PLAIN_CLAUSE = Pattern("^(?:我|谢谢)")

_CLAUSE = re.compile(r"不是[^，]+，而?是[^，]+|(?:[^，；;,]|,(?=\d)|，(?=不是[^，]+$))+")
_WHO = rf"(?P<who>我们?的?(?P<relative>{CHINESE_RELATIVE})?)?(?:现在|目前|已经|一直|家)*(?P<denied>不再?)?"
_NOUN = r"[^\s，的了吗呢我你他她这那哪什么不没在是很去一_\"]{2,14}"
_PREDICATES = {
    "住处": Pattern(rf"{_WHO}住在(?P<value>{_NOUN})(?<!酒店|宾馆|民宿|附近)了?"),
    "工作单位": Pattern(rf"{_WHO}在(?P<value>{_NOUN})(?<!努力|认真|家里)(?<![找换])(?:工作|上班)了?"),
    "学校": Pattern(rf"{_WHO}在(?P<value>{_NOUN}[学院校大])(?:上学|读书|念书)了?"),
    "过敏": Pattern(rf"{_WHO}对(?P<value>{_NOUN})(?<!严重|有点)(?:严重|有点)?过敏了?"),
    "年龄": Pattern(rf"{_WHO}(?:今年)?(?P<value>\d\d?岁)了?"),
    "名字": Pattern(rf"{_WHO}(?:叫|的?名字[叫是])(?P<value>[\u4e00-\u9fff]{{2,3}}|[a-z]{{2,20}})"),
}
_MOVE = "[改换][成为到]|更新为|调整[为到]"
# Without 我的, only these are surely the speaker's.
_ARRANGED = "预算|地址|手机号码?|电话号码|联系电话|订单号|邮箱|截止(?:日期|时间)|会议|航班|生日"
_OWNED = Pattern(
    rf"""把?(?:我的?(?P<relative>{CHINESE_RELATIVE})的|(?P<own>我们?的)|我们?)?新?
    (?P<attribute>[^\s我你他她这那的是原旧前\d]{{0,4}}?的?(?:{_ARRANGED})|(?(own)[^\s的是\d]{{2,6}}?|(?!)))
    (?:现在|目前|一共)?(?:(?P<moved>{_MOVE})|定在|[是为在：:])?\s?(?P<value>[^，]+?)了?(?:，不是(?P<old>.+))?"""
)
_CORRECTION = Pattern(
    rf"(?:{_MOVE})(?P<value>[^，]+)|不是(?P<old>[^，]+)，而?是(?P<value2>[^，]+)|是(?P<value3>[^，]+)，不是(?P<old2>[^，]+)"
)
_ADDRESS = re.compile(r"(?=.*[路街道区村巷])[\w-]{4,40}")
_QUESTION = Pattern(
    rf"[你您]的(?P<attribute>\w{{0,2}}(?:{_ARRANGED}))是?(?:多少|什么)呢?？$|[你您](?P<home>住在?哪)[里儿]?？$"
)


def clauses(sentence: str) -> list[str]:
    return [clause.strip() for clause in _CLAUSE.findall(sentence.rstrip("。！.!； "))]


def read(clause: str, carried: str | None) -> list[Statement]:
    """The claims of one clause. `carried` is the subject of the clause before, which Chinese leaves unsaid."""
    if re.search("[?？吗呢]$|多少|哪|什么|几", clause):
        return []
    for attribute, pattern in _PREDICATES.items():
        if match := pattern.fullmatch(clause):
            subject = (match["relative"] or USER) if match["who"] else carried
            return _predicated(attribute, match, subject) if subject else []
    if match := _OWNED.fullmatch(clause):
        attribute, value = match["attribute"].replace("的", ""), match["value"]
        if shape_of(value) or (attribute.endswith("地址") and _ADDRESS.fullmatch(value)):
            subject = match["relative"] or (USER if clause.startswith("我") else carried or USER)
            return [Statement(attribute, value, subject, corrects=bool(match["moved"] or match["old"]))]
    if match := _CORRECTION.fullmatch(clause):
        value, old = match["value"] or match["value2"] or match["value3"], match["old"] or match["old2"] or ""
        if shape_of(value) or (old and re.fullmatch(_NOUN, value)):
            return [Statement("", value, corrects=True, replaces=old)]
    return []


def answer_opening(question: str) -> str:
    """The words that make a whole sentence of a bare answer to this question."""
    if not (match := _QUESTION.search(question)):
        return ""
    return "我住在" if match["home"] else f"我的{match['attribute']}是"


def _predicated(attribute: str, match: re.Match[str], subject: str) -> list[Statement]:
    value, many = match["value"], attribute == "过敏"
    tags = [tag for _, tag in tagged(value)]
    if attribute == "名字" and not tags[0].startswith(("nr", "eng")):
        return []  # 我叫外卖
    if attribute == "工作单位" and tags == ["ns"]:
        return []  # 我在上海工作 names a place
    claim = Statement(attribute, value, subject, action="retract" if match["denied"] else "set")
    return [replace(claim, value=each, holds="many") for each in re.findall("[^和、]+", value)] if many else [claim]
