"""Split a Chinese sentence into clauses, and tell which of them the speaker asserts."""

import re
from functools import lru_cache

from ctxlab.layers.facts.grammar import Clause, Mood, starred
from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.values import spans
from ctxlab.text.words import HAN

SLIP = "[说记写搞打输发弄看填]错|口误|手误|我是说|我说的是|我的意思是|准确地?说|更正|纠正"
_BOUNDARY = Pattern(rf"[，；;]|,(?!\d{{3}})|(?<=[{HAN}]) +(?=[{HAN}])|(?<=[{HAN}\d])(?=因为|但是|所以|而且|而是)|…+|——")
_LEAD_IN = Pattern(
    r"""(?:(?:[哦噢啊]不是?(?!\w)|你好|您好|好的|好吧|是的|对了|对的|不对|嗯+|哦+|噢|啊|哎呀?|唉|其实|另外|还有(?=[我就，:：]|$)
    |顺便(?:说|提)一[下句]|顺便|不好意思|抱歉|对不起|那么|那(?![个家里边些天儿位趟])|所以|因为|由于|但是?|不过|可是
    |而且|而(?=是)|然后|请(?![假客问])|麻烦你?|(?:帮我)?记(?:住|一下)|注意|算了|等等|等一下
    |我?(?:刚[才刚]?)?[说记写搞打输发弄看填]错了|错了|[口手]误|我是说|我的意思是|准确地?说|我说的(?=是)
    |更正(?:一?下(?![周个午月星礼]))?|纠正(?:一?下(?![周个午月星礼]))?|补充一下
    |[跟和]你说一?[下声]?|告诉你|提醒一下|谢谢|想了想|千万|务必)[:：\s]*)+"""
)
_CORRECTING = Pattern(
    rf"""改[成为到在]|换[成到]|{SLIP}|不对|^错了|改期|改了$|抱歉|^[哦噢啊]?不是?$|
    其实|算了|还是|现在|改主意|等等|变[成了]|调整
    |[提降涨加减][高低]?到|推迟|提前到|不好意思"""
)
_UNREAL = Pattern(
    r"""如果(?!可以|方便|可能)|假如|(?<![主只需重])要是|假设|假装|万一|倘若|就算|即使|比如|例如|梦[见到]|听说|据说
    |以为|开玩笑|(?<![我来小再话虽你])(?<!跟你)(?<!我是)(?<!准确)(?<!准确地)(?<!一般)(?<!顺便)(?<!刚才)说(?![错了一明的话实中英日法德])
    |告诉我(?=[他她])|我没说"""
)
_HEDGED = Pattern(
    r"可能|也许|或许|说不定|考虑|犹豫|不确定|没想好|不知道|好像|差点|(?<!可以)(?<!方便)的话$|的时候$|本来|原本|就好了"
)
_QUESTION = Pattern(
    r"[吗么嘛呢]$|什么|啥|哪|多少|几[个点号天岁位]|怎么|怎样|如何|是不是|有没有|要不要|能不能|该不该|是否|谁|对不对"
)
_POLITE = Pattern(r"你?(?:能不能|能否|可不可以|能|可以)?(?:再|也)?(?:[帮给替]我们?|帮忙)再?")
_PARTICLE = Pattern(r"(?:就[行好可]以?了?|好吗|行吗|可以吗|[吧啊呀哦啦哈呗噢喔吗呢]|[。！？!?.~～\s])+$")
# 能不能改到4点 and 改成4点呢 ask for a change, where 要不要改成4点 asks for advice.
_ASKED_CHANGE = Pattern(
    r"""(?P<may>能不能|能否|可不可以|可以|能)?(?P<v>[^要该是会，]{0,8}?(?:[改换挪][成到为]|推迟到|提前到).{1,14}?)
    (?:可以|行不行|好不好|怎么样)?"""
)
_RUN_ON = Pattern(r"(?<![是要])不是[^是，,]{1,12}(?<![而就还但可只也都])(?=是)|(?<!不)是[^是不，,而]{1,12}(?=不是.)")
_OLD = Pattern(r"而?不是(?P<old>.{1,20})")
_WRONG = Pattern(r"(?P<start>.*?)不是(?P<old>.{1,20})")


@lru_cache(maxsize=8)  # a reply is read twice: alone, and as an answer
def clauses(sentence: str) -> tuple[Clause, ...]:
    found: list[Clause] = []
    unreal = corrects = False
    run_on = _RUN_ON.search(sentence) if "不是" in sentence else None  # 不是3点是4点
    marked = f"{sentence[: run_on.end()]}，{sentence[run_on.end() :]}" if run_on else sentence
    quotes = [quote for piece in _BOUNDARY.split(marked) if (quote := piece.strip())]
    for quote in quotes:
        unreal = (unreal and not re.match("但|不过|其实", quote)) or bool(_UNREAL.search(quote))
        corrects = corrects or bool(_CORRECTING.search(quote) and not re.search("也|还有|另", quote)) or starred(quote)
        text = _PARTICLE.remove(quote[lead.end() :] if (lead := _LEAD_IN.match(quote)) else quote).strip("*")
        mood: Mood = "statement"
        if unreal or _HEDGED.search(text):
            mood = "unreal"
        elif polite := _POLITE.match(text):
            text, mood = text[polite.end() :], "request"
        elif _QUESTION.search(quote.rstrip("。？?！! ")) or quote.endswith(("?", "？")):
            change = _asked_change(text, quote) if corrects else ""
            text, mood = (change, "request") if change else (text, "question")
        clause = Clause(text, quote, mood, corrects, sentence=sentence)
        clause.link = "because" if quote.startswith(("因为", "由于")) else "and" if found else ""
        if found and mood == "statement" and _contrast(found[-1], clause):
            continue
        found.append(clause)
    if len(found) == 2 and found[1].corrects and not found[1].text:  # 周二，说错了
        found[0].corrects = True
    return tuple(found)


def tagged(text: str) -> list[tuple[str, str]]:
    """Words with their parts of speech: ns is a place, nr a person, a an adjective."""
    import rjieba  # loads its dictionary, which English text never needs

    return list(rjieba.tag(text))


def _asked_change(text: str, quote: str) -> str:
    """The change that a question asks for, if it ends in a typed value."""
    asked = _ASKED_CHANGE.fullmatch(text)
    if not asked or not (asked["may"] or re.search(r"(?:呢|[以行好]吗|不[行好]|怎么样)\W{0,3}$", quote)):
        return ""
    return asked["v"] if any(span.end == len(asked["v"]) for span in spans(asked["v"])) else ""


def _contrast(first: Clause, second: Clause) -> bool:
    """Join 是B，不是A or 不是A，是B into one clause that replaces A."""
    if (old := _OLD.fullmatch(second.text)) and first.text:
        first.replaces = old["old"]
    elif (old := _WRONG.fullmatch(first.text)) and second.text.startswith("是"):
        first.text, first.replaces = old["start"] + second.text, old["old"]
    else:
        return False
    first.quote, first.corrects = f"{first.quote}，{second.quote}", True
    return True
