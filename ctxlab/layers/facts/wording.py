"""What attributes are called in each language, and how a card reads in a prompt."""

from ctxlab.text.memo import remembered
from ctxlab.text.words import fold, has_chinese, squeeze

USER = "user"
ASSISTANT = "assistant"

# Each row is one attribute. Its names, in either language, share a card.
_SYNONYMS = """
name, full name, 名字, 姓名
age, 年龄, 年纪
employer, company, workplace, 工作单位, 公司, 单位
job, occupation, profession, job title, 职业, 工作
home, 住处, 居住地
school, university, 学校
address, 地址, 住址
delivery address, shipping address, 收货地址, 收件地址, 配送地址
budget, total budget, max budget, maximum budget, overall budget, spending limit, price limit, 预算, 总预算, 预算上限
phone number, phone, number, mobile, mobile number, cell number, contact number
phone number, 电话, 手机, 号码, 电话号码, 手机号, 手机号码, 联系电话
email, email address, e-mail, e-mail address, 邮箱, 电子邮箱, 邮箱地址
order number, order id, order no, order, 订单号, 订单编号, 订单号码, 单号, 订单
birthday, date of birth, 生日
deadline, due date, 截止日期, 截止时间
allergy, allergies, 过敏
"""
_CANONICAL = {name: row.partition(",")[0] for row in _SYNONYMS.strip().splitlines() for name in row.split(", ")}

# Attributes that read better as a verb than as "X's attribute: value". Chinese costs about two tokens a character,
# so its lines leave out the user.
_PHRASES = {"employer": "works at {}", "home": "lives in {}", "school": "studies at {}", "allergy": "is allergic to {}"}
_PHRASES |= {"event": "{}", "住处": "住在{}", "工作单位": "在{}工作", "学校": "在{}上学", "过敏": "对{}过敏"}
_PHRASES |= {verb: verb + " {}" for verb in ("likes", "dislikes", "prefers", "avoids", "wants", "needs", "has", "uses")}

# The people that a speaker tells facts of.
RELATIVE = (
    "(?:wife|husband|partner|girlfriend|boyfriend|mother|mum|mom|father|dad|sister|brother|son|daughter|aunt|uncle"
    "|cousin|niece|nephew|grandma|grandmother|grandpa|grandfather|friend|colleague|boss|neighbou?r|flatmate|roommate)"
)
CHINESE_RELATIVE = (
    "(?:老婆|老公|妻子|丈夫|[男女]朋友|妈妈?|爸爸?|姐姐?|妹妹?|哥哥?|弟弟?|儿子|女儿|朋友|同事|老板|邻居|室友)"
)
_RELATIVES = {"mum": "mother", "mom": "mother", "dad": "father", "grandma": "grandmother", "grandpa": "grandfather"}


@remembered(1024)
def canonical(attribute: str) -> str:
    """The name under which an attribute is filed."""
    name = squeeze(fold(attribute)).replace("favourite", "favorite").replace("colour", "color")
    return _CANONICAL.get(name, name)


def relative(word: str) -> str:
    """One name for each relative: "mum" is "mother", and 姐 is 姐姐."""
    word = word.lower().removeprefix("我").removesuffix("'s")
    return _RELATIVES.get(word, word * 2 if word in tuple("妈爸姐妹哥弟") else word)


def label(subject: str, attribute: str) -> str:
    return attribute if subject == USER else subject + ("的" if has_chinese(attribute) else "'s ") + attribute


def speaks_of(speaker: str, subject: str) -> bool:
    """Whether a subject is the speaker or one of theirs. The user's have no owner in front, and no capital."""
    return subject.startswith(speaker) or (speaker == USER and not subject[:1].isupper())


def sentence(subject: str, attribute: str, value: str) -> str:
    value, attribute, subject = squeeze(value), squeeze(attribute), squeeze(subject)
    phrase = _PHRASES.get(attribute)
    if has_chinese(attribute):
        owner = "" if subject == USER else subject
        return owner + phrase.format(value) if phrase else f"{owner}{attribute}：{value}"
    owner = "User" if subject == USER else subject if subject[:1].isupper() else f"User's {subject}"
    return f"{owner} {phrase.format(value)}" if phrase else f"{owner}'s {attribute}: {value}"


def quotation(speaker: str, words: str) -> str:
    words, speaker = squeeze(words), squeeze(speaker)
    if has_chinese(words):
        return f"{ {USER: '用户', ASSISTANT: '助手'}.get(speaker, speaker) }说：“{words}”"
    return f'{speaker.title() if speaker in (USER, ASSISTANT) else speaker} said: "{words}"'
