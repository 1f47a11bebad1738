"""Chinese corrections: 改成八千, 推迟到周五, 说错了，是福田区."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ctxlab.layers.facts.cards import ALIKE, MEANT, NAMED, OWNER, Statement
from ctxlab.layers.facts.chinese.clauses import SLIP, tagged
from ctxlab.layers.facts.chinese.predicates import KIN, VAGUE
from ctxlab.layers.facts.chinese.requests import details
from ctxlab.layers.facts.grammar import Clause, People, starred
from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.sorts import sort_word
from ctxlab.layers.facts.values import shape_of, spans

CHANGE = r"""(?:[改换变][成为到在]|[改换]回|调整?[到为成]|[提降][高低]?到|[增追]?加到|减少?到|缩减到
    |[挪延涨砍推]到|(?:推[迟后]|提前|延[期后迟长误]|顺延|改期)[到至]|更新为|改(?=[\d周明后下]|星期)
    |定[在为]|安排在)了?"""
_BARE_CHANGE = Pattern(
    rf"""(?:我们?|.{{0,5}}通知|{KIN}|他们|对方)?(?:还是|[想要就再又]|需要|已经|把它)*(?:[从把由](?P<old>.{{1,16}}?))?
    (?:{CHANGE}|(?P<use>[改换]用)|改|应该是)(?P<v>.+)"""
)
_OTHER_OWNER = Pattern(rf"(?:应该|其实)?是?我的?(?P<kin>{KIN})的?")
_SLIP = Pattern(SLIP)
_COUNT = re.compile(r"([一二两三四五六七八九十\d]{1,3})[个只岁]")


def changed(clause: Clause, speaker: str) -> list[Statement]:
    """A clause that says that a value changes, and not which."""
    if clause.corrects and (other := _OTHER_OWNER.fullmatch(clause.text)) and (clause.replaces or _slipped(clause)):
        mine = speaker if clause.replaces in ("我", "我的") else ""
        return [Statement("", People(speaker).refer(kin=other["kin"]), speaker, replaces=mine, shape=OWNER)]
    if clause.corrects and re.fullmatch(r"\d\d?岁了?", clause.text) and re.search("错|不对", clause.sentence):
        return list(_new_values(clause.text.removesuffix("了"), speaker, NAMED))  # it may be somebody else's age
    match = _BARE_CHANGE.fullmatch(clause.text)
    if not match or (match["old"] and not shape_of(match["old"])):
        return []
    found = _new_values(match["v"].removesuffix("了"), speaker, MEANT if _slipped(clause) else NAMED)
    return [replace(one, replaces=match["old"] or "", kind="decision" if match["use"] else one.kind) for one in found]


def restated(clause: Clause, speaker: str) -> list[Statement]:
    """A bare new value after 不对 or 说错了."""
    if not clause.corrects or clause.mood != "statement":
        return []
    value = re.sub(r"^(?:还是|应该是|其实是|是|用(?=[a-z\d]))", "", clause.text)
    if shape_of(value) or _COUNT.fullmatch(value):
        return list(_new_values(value, speaker, NAMED))
    if not 0 < len(value) < 8 or not (clause.replaces or clause.sentence.rstrip("。！!. ").endswith(clause.quote)):
        return []
    nominal = tagged(value)[-1][1].startswith(("n", "eng", "x")) and not re.search(
        "[不没了再请你您]|^别(?!墅)|重新", value
    )
    if not clause.replaces and _slipped(clause) and nominal:
        return list(_new_values(value, speaker, MEANT))
    if value != clause.text and (clause.replaces or re.search("错|不对", clause.sentence)):
        return list(_new_values(value, speaker, NAMED))
    if clause.text.startswith("还是") and nominal and not VAGUE.search(value) and re.search("算了|吧", clause.sentence):
        return [Statement("", value, speaker, "decision", corrects=True, shape=MEANT)]
    return [Statement("", value, speaker, corrects=True, shape=ALIKE)] if sort_word(value) else []


def _slipped(clause: Clause) -> bool:
    """Whether the speaker corrects their own words. After 不对 it may be the other's."""
    return bool(_SLIP.search(clause.sentence) and not re.search("[你您]", clause.sentence)) or starred(clause.quote)


def _new_values(text: str, speaker: str, untyped: str) -> Iterator[Statement]:
    found = spans(text)
    if count := _COUNT.fullmatch(text):
        yield Statement("", count[1], speaker, "amount", corrects=True, shape="number")
    elif len(found) == 1 and found[0].shape in ("number", "money", "id", "email"):
        yield Statement("", found[0].text, speaker, "amount", corrects=True, shape=found[0].shape)
    elif found:
        yield from (replace(detail, corrects=True) for detail in details(text, speaker))
    elif len(text) < 12 and not VAGUE.search(text):
        yield Statement("", text, speaker, corrects=True, shape=untyped)
