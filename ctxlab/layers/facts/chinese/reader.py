"""Read one Chinese clause by its form: a correction, a command, 我的X是Y, or a subject with a predicate."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ctxlab.layers.facts.cards import Statement
from ctxlab.layers.facts.chinese.changes import CHANGE, changed, restated
from ctxlab.layers.facts.chinese.endings import ended
from ctxlab.layers.facts.chinese.predicates import FEELING, KIN, VAGUE, decision, predicate
from ctxlab.layers.facts.chinese.requests import SEEKING, details, request, topic_of
from ctxlab.layers.facts.grammar import Clause, People, named_value
from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.values import WHEN, shape_of, spans

_SUBJECT = Pattern(
    rf"(?:(?:我们?的?|我?家的?)?(?P<kin>{KIN})|(?P<own>我们?|咱们?)|(?P<pronoun>[他她])(?!们))(?P<of>的)?"
)
_NAMED = r"""(?:最(?:喜欢|爱)吃?喝?的[^是]{1,5}|[^是的在到把和查问下]{0,5}?
    (?:号码?|名字|姓名|地址|住址|邮箱|电话|微信|预算(?:上限)?|生日|截止(?:日期|时间)|尺码|鞋码
    |职业|专业|爱好|目标|房租|月薪|工资|抬头|血型|身高|体重|人数|目的地|[收联][件货系]人))"""
_FILLER = r"(?:现在|已经|其实|应该|大概|大约|一共|总共|还是|只有|只能|控制在|[就也要得想有])*"
_ATTRIBUTE = Pattern(
    rf"""(?:现在的?|目前的?|新的?|这次的?)?(?P<noun>{_NAMED}) ?{_FILLER}(?P<verb>{CHANGE}|不是|[是为叫在写:：]|) ?
    (?P<v>.+)"""
)
_ANY_NOUN = Pattern(
    rf"""(?P<noun>[^是的在这那我你他她它]{{2,6}}?|[a-z][a-z ]{{1,20}}?) ?{_FILLER}
    (?P<verb>{CHANGE}|是在?|[在叫:：]) ?(?P<v>.+)"""
)
_AGENT = Pattern(rf"^把|^[^把不没别]{{1,4}}把(?=.{{2,8}}{CHANGE})")
_COMPANION = Pattern(rf".{{0,2}}[个只条]({KIN})")
_LABELLED = Pattern(
    r"""(?P<noun>(?:订单|快递单?|运单|工单|会员卡?|航班|房间|车牌|手机|电话|预订|发票|保单|合同)
    (?:编?号码?)?)[是为:： ]*(?P<v>#?[a-z\d][a-z\d-]{3,40})(?![\d元块年点])"""
)
_REMINDER = Pattern(
    r"""(?P<when>.{0,12}?)(?:记得提醒我|提醒我|别忘[了记]|不要忘[了记]|(?<![我还不你])记得)
    (?:一?下(?![周个午月星礼]))?要?(?P<v>.{2,30})|待办[:：](?P<w>.{2,30})"""
)
_CHOICE = Pattern(r"(?:我们?)?(?:还是|就)(?:选|定|订|用(?!.{1,3}[文语])|要|买)(?P<v>.{2,20}?)了?")
_RULE = Pattern(
    r"""(?:以后|今后|从现在起)?请?(?:都|还是|就|改)?(?:(?P<ban>(?:[^我你他她]{2,8}[后前])?(?:不要|别|不许|不准|禁止)(?!担心|客气|介意|着急|急|紧|的|人|了|这
    |那|忘|难过|生气|说了|提了).{2,24})|(?P<must>用.{1,3}[文语](?:回答|回复|交流|跟我.+)|回[答复](?:要|尽量
    |请).{2,12}|[^我你他她]{0,6}(?:必须|一定要)(?:[有带是含在能]).{2,16}))"""
)
_NICKNAME = Pattern("(?:以后)?(?:你?可以|就|还是)?叫我(.{1,6})")
_SEND = Pattern(r"[寄送发]到(.{2,30}\d.{0,10})")
_CAP = Pattern(r"(?:总价|总共|价格|费用)?(?:最多只?能?[花出]?|不能?要?超过|别超过|只能花|控制在)(?P<v>.+)")


def read(clause: Clause, people: People) -> list[Statement]:
    if clause.mood == "unreal" or not clause.text:
        return []
    found: list[Statement] = []
    if clause.mood != "question":
        found = changed(clause, people.speaker) or list(_command(clause, people.speaker))
        found = ended(clause, people.speaker) + (found or _declared(clause, people))
    if not any(statement.action == "set" for statement in found):
        found += restated(clause, people.speaker) or request(clause, people.speaker)
    if not found and _LABELLED.search(clause.text) and not re.search("[你您他她]的|不是", clause.text):
        for match in _LABELLED.finditer(clause.text):
            if any(character.isdigit() for character in match["v"]):
                noun = match["noun"] if "号" in match["noun"] else f"{match['noun']}号"
                found.append(replace(named_value(noun, match["v"], people.speaker), holds="unsure", confidence=0.8))
    return found


def _declared(clause: Clause, people: People) -> list[Statement]:
    text = clause.text
    if "把" in text:  # it does not matter who moved the meeting
        text = _AGENT.remove(text)
    if "是我" in text and (turned := re.fullmatch("(.+?)是(我.{0,3}的.{2,5})", text)) and shape_of(turned[1]) == "date":
        text = f"{turned[2]}是{turned[1]}"  # 下周五是我妈的生日
    if (
        text.startswith("现在在")
        and "搬" in clause.sentence
        and len(text) < 9
        and not re.search("[搬收整忙找]|工作|上班", text)
    ):
        text = f"住{text[2:]}"  # 我搬家了，现在在福田区
    opening = spans(text)[:1]
    cut = opening[0].end if opening and opening[0].start == 0 and opening[0].shape in WHEN else 0
    if not cut and (adverb := re.match("现在|目前|最近|以前|之前|平时|小时候", text)):
        cut = adverb.end()
    if match := _SUBJECT.match(text[cut:]):
        subject = people.refer(own=bool(match["own"]), kin=match["kin"])
        text = text[:cut] + text[cut + match.end() :]
    else:  # Chinese drops a subject that the last clause, or the situation, supplies
        subject = people.subject if clause.link else people.speaker
    found = list(_attribute(text, subject or ("" if match else people.speaker), owned=bool(match and match["of"])))
    booking = SEEKING.search(text) and not re.search("决定|打算|计划", text) and request(clause, people.speaker)
    if not found and subject and not booking and not (match and match["of"]):
        found = predicate(text, subject)
    if not match and subject == people.speaker and ("叫" in text or (clause.corrects and text[:1] == "是")):
        # In 做了一道菜，叫回锅肉 the name is the dish's, and 说错了，是萧山 may correct anything.
        found = [one for one in found if one.attribute != "名字"]
    if not match:
        people.subject = subject if found else ""
    if pet := next((_COMPANION.fullmatch(one.value) for one in found if one.attribute == "有"), None):
        people.refer(kin=pet[1])  # in 我有个妹妹，住在北京 it is the sister who lives there
    return found


def _attribute(text: str, subject: str, *, owned: bool) -> Iterator[Statement]:
    named = _ATTRIBUTE.match(text)
    if not subject or not (match := named or _ANY_NOUN.match(text)):
        return
    noun, verb, value = match["noun"].strip(), match["verb"], match["v"].removesuffix("了").strip()
    shape = shape_of(value)
    moved = bool(re.match(CHANGE, verb)) and not verb.startswith(("定", "安排"))
    if not named:
        plausible = shape in (*WHEN, "id", "email") or (owned and (bool(shape) or value.isascii()))
        plausible = (plausible or (moved and (bool(shape) or topic_of(noun) == noun))) and not shape_of(noun)
        plausible = plausible and not re.search("^[还就想要再也都不]|[想要得能好]$|今天|现在|需要|应该|其实", noun)
    elif re.search("号码?$|电话|预算|工资|月薪|房租|人数|生日|截止|身高|体重|邮箱", noun):
        plausible = bool(shape) or (bool(re.search(r"\d", value)) and len(value) < 20 and bool(verb or value.isascii()))
        plausible = plausible and not re.search(r"\d号$", noun)
    else:
        plausible = bool(verb or shape) and len(value) < 40
    if (
        not plausible
        or VAGUE.search(noun)
        or FEELING.search(value)
        or re.search("^[这那不]|以前|原来|之前|旧", noun)
        or re.match("[这那错对]", value)
    ):
        return
    if noun in ("时间", "日期", "人数", "出发日期", "出发时间") and shape not in ("", "number"):
        yield from (
            replace(detail, corrects=moved) for detail in details(value + "出发" * noun.startswith("出发"), subject)
        )
    elif verb == "不是":
        yield replace(named_value(noun, value, subject), action="retract")
    else:
        yield replace(named_value(noun, value, subject), corrects=moved, topic=topic_of(noun) if shape in WHEN else "")


def _command(clause: Clause, speaker: str) -> Iterator[Statement]:
    text = clause.text
    if match := _REMINDER.fullmatch(text):
        when = match["when"] if match["when"] and spans(match["when"]) else ""
        yield Statement("待办", when + (match["v"] or match["w"]), speaker, "todo", holds="many")
    elif (match := _CAP.fullmatch(text.removeprefix("我"))) and shape_of(match["v"]) == "money":
        yield named_value("预算", match["v"], speaker)
    elif (
        (match := _CHOICE.fullmatch(text))
        and not VAGUE.search(match["v"])
        and match["v"][-1] != "的"
        and not shape_of(match["v"])
    ):
        yield decision(match["v"], speaker)
    elif match := _RULE.fullmatch(text):
        yield Statement(
            "限制",
            match["ban"] or match["must"],
            speaker,
            "prohibition" if match["ban"] else "constraint",
            holds="many",
        )
    elif match := _NICKNAME.fullmatch(text):
        yield Statement("称呼", match[1], speaker)
    elif match := _SEND.fullmatch(text):
        yield named_value("收货地址", match[1], speaker)
