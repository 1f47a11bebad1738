"""What attributes are called in each language, and how a card reads in a prompt."""

import re
from functools import lru_cache

from ctxlab.text.words import fold, has_chinese, squeeze

USER = "user"
RULES = ("rule", "限制")  # the attributes of a standing instruction

# Each row is one attribute. Its names, in either language, share a card.
_SYNONYMS = """
name, full name, 名字, 姓名
age, 年龄, 年纪
employer, company, workplace, 工作单位, 公司, 单位
job, occupation, profession, job title, 职业, 工作
home, 住处, 居住地
hometown, home town, 老家, 家乡
school, university, 学校
address, 地址, 住址
delivery address, shipping address, 收货地址, 收件地址, 配送地址
budget, total budget, max budget, maximum budget, overall budget, spending limit, price limit, 预算, 总预算, 预算上限
phone number, phone, number, mobile, mobile number, cell number, contact number
phone number, 电话, 号码, 电话号码, 手机号, 手机号码, 联系电话
email, email address, e-mail, e-mail address, 邮箱, 电子邮箱, 邮箱地址
order number, order id, order no, order, 订单号, 订单编号, 订单号码, 单号, 订单
birthday, date of birth, 生日
deadline, due date, 截止日期, 截止时间
allergy, allergies, 过敏
likes, 喜欢
dislikes, 不喜欢
diet, 饮食
people, party size, 人数
destination, 目的地
origin, 出发地
date, 日期
time, 时间
"""
_CANONICAL = {name: row.partition(",")[0] for row in _SYNONYMS.strip().splitlines() for name in row.split(", ")}

# Attributes that read better as a verb than as "X's attribute is value".
_PHRASES = {
    "employer": "works at {}",
    "home": "lives in {}",
    "hometown": "is from {}",
    "school": "studies at {}",
    "allergy": "is allergic to {}",
    "diet": "is {}",
    "status": "is {}",
    "decision": "chose {}",
    "rejected": "turned down {}",
    "event": "{}",
    "plan": "plans to {}",
    "to-do": "needs to {}",
    "agreed": "agreed: {}",
    "would rather not": "would rather not {}",
    "availability": "is {}",
    "can only": "can only {}",
    "rule": "said: {}",
    "住处": "住在{}",
    "工作单位": "在{}工作",
    "工作地点": "在{}工作",
    "学校": "在{}上学",
    "过敏": "对{}过敏",
    "身份": "是{}",
    "饮食": "{}",
    "经历": "{}",
    "习惯": "{}",
    "限制": "{}",
}
_VERBS = frozenset(
    """keeps decided likes dislikes prefers wants needs has avoids cannot speaks drives uses studies plays takes teaches
    在用 喜欢 不喜欢 偏好 想要 需要 有 不吃 不喝 不能 不要 会说 选定 不选 计划""".split()  # noqa: SIM905
)


@lru_cache(maxsize=1024)
def canonical(attribute: str) -> str:
    """The name under which an attribute is filed."""
    name = squeeze(fold(attribute)).replace("favourite", "favorite").replace("colour", "color")
    return _CANONICAL.get(name, name)


def label(subject: str, attribute: str) -> str:
    if subject == USER:
        return attribute
    return f"{subject}的{attribute}" if has_chinese(attribute) else f"{subject}'s {attribute}"


def speaks_of(speaker: str, subject: str) -> bool:
    """Whether a subject is the speaker or one of theirs. The user's have no owner in front, and no capital."""
    return subject.startswith(speaker) or (speaker == USER and not subject[:1].isupper())


def sentence(subject: str, attribute: str, value: str, kind: str) -> str:
    """Chinese costs about two tokens a character, so its lines leave out the user and the copula."""
    value, attribute, subject = squeeze(value), squeeze(attribute), squeeze(subject)
    phrase = _PHRASES.get(attribute)
    if has_chinese(attribute):
        owner = "" if subject == USER else subject
        if phrase:
            return owner + phrase.format(value)
        return f"{owner}{attribute}{value}" if attribute in _VERBS else f"{owner}{attribute}：{value}"
    owner = "User" if subject == USER else subject if subject[:1].lower() != subject[:1] else f"User's {subject}"
    if attribute in ("event", "status", "plan", "to-do", "decided", "likes", "has", "habit"):
        value = re.sub(r"\b(?:my|our)\b", "their", value)
    if attribute == "job" and value.startswith(("a ", "an ")):
        phrase = "is {}"  # true of "a runner" as well as of "a nurse"
    if attribute == "home" and value[:1].isdigit():
        phrase = "lives at {}"
    if phrase or attribute in _VERBS:
        phrase = phrase or f"{attribute} {{}}"
        if subject.endswith(("parents", "kids", "children")):
            verb, space, rest = phrase.partition(" ")
            phrase = {"is": "are", "has": "have", "studies": "study"}.get(verb, verb.removesuffix("s")) + space + rest
        return f"{owner} {phrase.format(value)}"
    if kind == "detail" and subject == USER:
        topic, _, name = attribute.rpartition(" ")
        if name in ("people", "adults", "children", "tickets", "rooms", "stars", "length") and " " in value and topic:
            attribute = topic  # the value names its own unit
        return f"{attribute[:1].upper()}{attribute[1:]}: {value}"
    return f"{owner}'s {attribute}: {value}"
