"""A Chinese reply that only makes sense after the message before it: a yes to a proposal, or a bare answer."""

import re
from dataclasses import replace

from ctxlab.layers.facts.cards import Statement
from ctxlab.layers.facts.chinese.clauses import clauses
from ctxlab.layers.facts.chinese.predicates import FEELING, VAGUE, decision
from ctxlab.layers.facts.chinese.reader import read
from ctxlab.layers.facts.chinese.requests import details, topic_of
from ctxlab.layers.facts.grammar import People
from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.values import shape_of
from ctxlab.text.words import sentences

_YES = Pattern(
    r"""(?:嗯+\W*)?(?:好的?[啊呀吧]?|行[啊吧]?|可以的?|没问题|是的|对的?|确认|同意|要的?|嗯+|ok|那?就[这那它].{0,3}
    |就这么定了?)(?:\W|$)"""
)
_SETTLED = Pattern(r"就[这那它选定订要按]|[订定]吧|帮我[订定办]|确认|听你的")
_NO = Pattern(r"(?:不要|不用|不行|不了|算了|不喜欢).{0,3}(?:\W|$)")
_RESERVED = Pattern(r"但|不过|可是|改|换|再[看想说]|考虑|别的|其[他它]|不[要用行]")
_OFFER = Pattern(
    r"""(?:要不要|需不需要|是否需?要?|需要|要|我(?=.*[以行好]吗$))我?(?:[帮为给][您你])(?P<act>[^，]{3,30}?)
    (?:，?(?:可以|行|好))?[吗么]?$
    |(?:推荐|建议)[您你]?(?:选择?|去|用|住)?(?P<thing>[^，]{2,20})|(?:^|，)(?:[您你]看|那)?(?P<fit>[^，您你]{2,20}?)
    (?:，?[您你]?(?:觉得|看)?(?:怎么样|如何|可以吗|行吗|好吗))$"""
)
_PROMPTS = (
    (Pattern(r"[您你].{0,3}住在?(?:哪|什么)"), "我住在{}"),
    (Pattern(r"[您你].{0,3}在哪.{0,3}(?:工作|上班)"), "我在{}工作"),
    (Pattern(r"[您你].{0,3}叫什么|怎么称呼"), "我叫{}"),
    (Pattern(r"[您你].{0,3}(?:多大|几岁)"), "我{}"),
    (Pattern(r"什么.{0,3}过敏"), "我对{}过敏"),
    (Pattern(r"忌口"), "我不吃{}"),
    (Pattern(r"预算"), "预算是{}"),
    (
        Pattern(
            r"""(?:[您你]的|提供(?:一?下(?![周个午月星礼]))?(?![您你一下])|请问(?![您你]))(?P<noun>[^，是的]{2,6}?)
            (?:是(?:多少|什么|哪.?)|[吗呢]?\W*$)"""
        ),
        "我的{noun}是{}",
    ),
)
_SLOTS = (
    (Pattern("从哪|出发地"), "出发地"),
    (Pattern("[去到]哪|目的地"), "目的地"),
    (Pattern("几[位个]人?|多少人"), "人数"),
)


def answer(text: str, previous: str, people: People) -> list[Statement]:
    said = sentences(previous[-300:])[-2:]
    if not said:
        return []
    question = next((sentence for sentence in reversed(said) if sentence.endswith(("?", "？"))), said[-1])
    asked = question.endswith(("?", "？"))
    if nth := re.fullmatch("(?:我|那|就|[选要])*第([一二三四五1-5])[个种家款]?吧?\\W*", text):
        options = re.findall(r"(?m)^\s*\d[.、)] *\**([^\n：:*（(，]{2,20})", previous[-2000:])
        return [
            decision(option.strip(), people.speaker) for option in options["一二三四五12345".index(nth[1]) % 5 :][:1]
        ]
    agrees = bool(_YES.match(text)) and not _RESERVED.search(text)
    if _NO.match(text) and len(text) < 16:
        return _offered(said, people.speaker, agrees=False)
    # After a mere recommendation, 好的 is as often "I see" as "yes".
    settled = agrees and ((asked and len(text) < 16) or _SETTLED.search(text))
    if settled and (offered := _offered(said, people.speaker, agrees=True)):
        return offered
    parts = [clause for clause in clauses(sentences(text)[0]) if clause.text]
    if len(parts) != 1 or parts[0].mood != "statement" or _YES.match(parts[0].text):
        return []
    value = re.sub("^[是在从去到]|出发$", "", parts[0].text)
    if (
        len(value) > 30
        or VAGUE.search(value)
        or FEELING.search(value)
        or re.search("[不没想要我你]|随便|都[行可]|谢|保密|等", value)
    ):
        return []
    if "还是" in question and len(value) > 1 and value in question:
        return [decision(value, people.speaker)]
    for pattern, template in _PROMPTS:
        if match := pattern.search(question):
            restated = clauses(template.format(value, **match.groupdict()))
            return [replace(one, confidence=0.75) for clause in restated for one in read(clause, people)]
    for pattern, attribute in _SLOTS:
        if (
            pattern.search(question)
            and len(value) < 10
            and shape_of(value) == ("number" if attribute == "人数" else "")
        ):
            shape = "people" if attribute == "人数" else "place"
            return [Statement(attribute, value, people.speaker, "detail", 0.7, holds="unsure", shape=shape)]
    return []


def _offered(said: list[str], speaker: str, agrees: bool) -> list[Statement]:
    if re.search("还是|或者|其[他它]|别的", said[-1]):
        return []
    for sentence in reversed(said):
        if not (offer := _OFFER.search(sentence.rstrip("。？?！! "))):
            continue
        value = offer[str(offer.lastgroup)]
        if VAGUE.search(value) or re.search("^(?:查|介绍|看|推荐)|[您你、是也只还有能吗]|可以|的$|一个", value):
            continue
        if offer["act"] and len(value) < 4:
            continue
        if not agrees:
            return [] if offer["act"] else [Statement("不选", value, speaker, "decision", 0.7, holds="many")]
        return list(details(value, speaker, topic_of("".join(said)))) if shape_of(value) else [decision(value, speaker)]
    return []
