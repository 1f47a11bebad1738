"""Something being arranged, and its details: 订一家人均100元的餐馆，周五晚上7点，4个人."""

import re
from collections.abc import Iterator

from ctxlab.layers.facts.cards import Statement
from ctxlab.layers.facts.chinese.clauses import tagged
from ctxlab.layers.facts.grammar import Clause
from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.values import WHEN, Span, shape_of, spans

SEEKING = Pattern(
    r"""找|订(?!单)|预[定约]|推荐|安排|想[要买租坐住在从]|想.{0,6}去|[要得].{0,14}(?:出发|到达|抵达|离开|入住)
    |[打叫]车|从.+到|我们?一共|要[\d一两三四五六七八九十]|(?:最好|希望|有没有).{0,24}\d[元块分]"""
)
_ARRANGED = Pattern(
    r"""(?<![从到在])(?<!离开)(?:酒店|宾馆|旅馆|民宿|餐馆|餐厅|饭店|饭馆|景点|火车|列车|高铁|机票|航班|出租车?|[打叫]车
    |会议|旅行|聚会)(?!的?(?:周边|附近)|出发|站|[打到(（])"""
)
_SAME_THING = {
    "餐馆": "餐厅",
    "饭店": "餐厅",
    "饭馆": "餐厅",
    "列车": "火车",
    "出租": "出租车",
    "打车": "出租车",
    "叫车": "出租车",
}
_WANTED = Pattern(
    r"""(?:(?:找|订|买|租|推荐|想要)(?:一下)?一?[家个间张趟辆台套部款本]|想要)
    (?P<v>[^，]{1,14}的(?:酒店|宾馆|餐馆|餐厅|景点|[^的，]{2,3}$))"""
)
_BOUND = Pattern(r"(?:不超过|不低于|最多|最少|至少|低于|高于)$")
_MARGIN = Pattern(r" ?(?:[以之][上下内前后]|左右|前|后)")
_LINK = Pattern(r"(?:最好|大概|大约|希望|控制|需要|必须|不超过|不低于|[是在为要得能有的：: ])+$")
_ROLE = Pattern(r"出发|离开|到达|抵达|入住|退房|返程|回来")
_PADDING = Pattern("^(?:我们|一共|就|住|共|只)+")
_ROUTE = (
    ("出发地", Pattern(r"从(?P<v>[^从到去，§这那]{2,24}?)(?:出发|离开|起飞|发车|(?:[打坐乘开].{0,3}?)?[到去飞]|开往)")),
    (
        "目的地",
        Pattern(
            r"""(?:(?<!出)去|前往|开往|飞往?|(?<![找订吃看得达直])到达?)(?P<v>[^从到去，§这那的吃找个一玩]{2,12}?)
            (?:的(?:火车|列车|高铁|机票|航班|车)|旅[游行]|出差|玩$)"""
        ),
    ),
    (
        "目的地",
        Pattern(
            r"(?:从.{2,28}?|[坐乘打].{0,3}车|飞机|高铁)(?:[到去飞]|前往|开往)(?P<v>[^从到去，§这那的达]{2,24})(?:的|$)"
        ),
    ),
)
_COUNTED = {
    "people": "人数",
    "adults": "成人",
    "children": "儿童",
    "tickets": "票数",
    "rooms": "房间数",
    "length": "时长",
}
_COUNTED |= {"stars": "星级", "rating": "评分", "date": "日期", "time": "时间"}


def request(clause: Clause, speaker: str) -> list[Statement]:
    text = clause.text
    fragment = clause.mood == "statement" and shape_of(_ROLE.remove(_PADDING.remove(text)))
    if not (fragment or SEEKING.search(clause.sentence)) or re.search(
        "不(?![超低错])|(?<!有)没|还是|或者|[了过]$", text
    ):
        return []
    if clause.mood == "question" and not (SEEKING.search(text) or re.search("有.*的", text)):
        return []
    topic = topic_of(text) or topic_of(clause.sentence.partition(clause.quote)[2]) or topic_of(clause.sentence)
    found = list(details(text, speaker, topic))
    if (wanted := _WANTED.search(text)) and not found and not re.search("[这那哪]|什么", wanted["v"]):
        found.append(Statement("想要", wanted["v"], speaker, "request", 0.6, holds="unsure", topic=topic))
    return found


def topic_of(text: str) -> str:
    """The head of a Chinese phrase comes last: 酒店附近的餐馆 is a 餐馆."""
    topic = next((match[0] for match in reversed(list(_ARRANGED.finditer(text)))), "")
    return _SAME_THING.get(topic, topic)


def details(text: str, speaker: str, topic: str = "") -> Iterator[Statement]:
    found: dict[str, tuple[str, str]] = {}
    done = 0
    for span in spans(text):
        before, after = text[done : span.start], text[span.end :]
        bound, margin = _BOUND.search(before), _MARGIN.match(after)
        value = (bound[0] if bound else "") + span.text.strip() + (margin[0].strip() if margin else "")
        if attribute := _attribute(span, before, after[margin.end() if margin else 0 :]):
            found.setdefault(attribute, (value, span.shape))
        text = text[: span.start] + "§" * len(span.text) + after
        done = span.end
    for attribute, pattern in _ROUTE:
        if (place := pattern.search(text)) and not re.search("哪|什么|[到去]", place["v"]):
            found.setdefault(attribute, (place["v"], "place"))
    if (going := re.search("去([^§，的]{2,10}?)(?:旅[游行]|出差|玩)?$", text)) and tagged(going[1])[0][1] == "ns":
        found.setdefault("目的地", (going[1], "place"))
    for attribute, (value, shape) in found.items():
        yield Statement(attribute, value, speaker, "detail", 0.7, holds="unsure", shape=shape, topic=topic)


def _attribute(span: Span, before: str, after: str) -> str:
    if span.shape in WHEN:
        if re.search(r"[昨上去][天周个年晚]|前$|^\d{4}年$", span.text):
            return ""  # nothing is arranged for the past
        role = _ROLE.match(after) or _ROLE.search(before[-5:])
        named = role and (span.shape == "time" or role[0] in ("入住", "退房", "返程", "回来"))
        return (role[0] if role and named else "") + _COUNTED[span.shape]
    if span.shape == "length" and not re.match(r"$|[的吧就钟 \d一两三四五六七八九十从开]", after):
        return ""  # it describes another noun, as in 24小时热水
    if span.text in ("一张", "一间") or (span.shape == "stars" and re.match("[a-zA-Z手电]", after)):
        return ""  # an article, or the maker 三星
    if span.shape == "number":
        return _head_noun(before) if not after or after[0] == "的" else ""
    if span.shape in ("money", "length"):
        return _COUNTED.get(span.shape) or _head_noun(before) or "价格"
    return _COUNTED.get(span.shape, "")


def _head_noun(before: str) -> str:
    """The noun that a value follows, as 人均消费 in 人均消费在100元."""
    noun = ""
    for word, tag in reversed(tagged(_LINK.remove(before[-12:]))):
        if tag not in ("n", "vn", "j") or _ARRANGED.search(word) or len(noun + word) > 4:
            break
        noun = word + noun
    return noun if len(noun) > 1 else ""
