"""Chinese counter-offers: 那8点呢, or 住两晚可以吗 once three nights have been refused."""

import re

from ctxlab.layers.facts.cards import Statement
from ctxlab.layers.facts.chinese.requests import details, topic_of
from ctxlab.layers.facts.grammar import Clause
from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.values import spans, untyped

REFUSAL = Pattern(
    r"""失败|[没未不][有能]?(?:预[订定约])?成功|订满|约满|客满|满了|满[房座]|售[完罄]|卖完|订不[到了上]|约不[到了上]|无法|不能预
    |没有?(?:空|位|房|票|找到|查到|符合)|[查找]不到|换个?(?:时间|日期)|缩短"""
)
_OFFERING = Pattern(r"[吗呢吧]\W*$|怎么样|如何|试|有没有|能不能|[行可]不[行可]|也[行可]|那就")
# All that an offer says beside its values. 周六天气怎么样 says more.
_BESIDE = Pattern(
    r"""那|就|我们?|你|帮|请|再|也|[住订定试改换成到在要的个吧看]|预[订约]|一下|有没有|有|位[置子]|房间?|票|空|能不能|能
    |可不可以|可以|行不行|行|好|怎么样|如何|出发|到达|[，,\s]"""
)


def countered(clause: Clause, speaker: str) -> list[Statement]:
    """The values of a clause that follows a refusal, where even a question is an offer."""
    if clause.mood == "unreal" or not _OFFERING.search(clause.quote):
        return []
    text = re.sub("(?:可以|行不行|怎么样|如何|试试看?|行|好)$", "", clause.text)
    if _BESIDE.remove(untyped(text)):
        return []
    codes = [span for span in spans(text) if span.shape in ("id", "email")]
    found = [Statement("", span.text, speaker, "amount", corrects=True, shape=span.shape) for span in codes]
    return found or list(details(text, speaker, topic_of(text)))
