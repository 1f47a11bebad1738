"""What a Chinese predicate says of its subject: 住在南山区, 对花生过敏, 明天要交报告."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ctxlab.layers.facts.cards import ALIKE, Statement
from ctxlab.layers.facts.chinese.clauses import tagged
from ctxlab.layers.facts.grammar import frame
from ctxlab.layers.facts.pattern import Pattern
from ctxlab.layers.facts.values import WHEN, has_shape, shape_of, spans

FEELING = Pattern(
    r"""开心|高兴|难过|伤心|生气|郁闷|焦虑|紧张|兴奋|激动|无聊|心情|感觉|觉得|压力|[好很太真挺][累烦棒好差糟]|不错
    |糟糕|愉快|失望|崩溃"""
)
VAGUE = Pattern(
    r"""^(?:[这那你您他她它我的了过得着]|一[下点些起家]|一个$|第.个|什么|哪)|什么|[这那][个些样种里]|问题|想法|建议
    |事情?$|东西$|时候|办法|感觉"""
)
_ADVERBS = Pattern(
    r"""(?:现在|目前|早就|一直|已经|最近|平时|特别|非常|比较|真的|其实|刚刚|确实|一般|从来|完全|绝对|本人|个人|实在|超级
    |[也还都很刚就挺超最太又才]|是(?=对.{1,20}过敏)|今年(?=\d|[一二三四五六七八九十]))+"""
)
_FORMERLY = Pattern(r"以前|之前|曾经|原来|原先|过去|小时候|当时|那时")
_NEGATION = Pattern(r"(?P<over>不再)|不太?|没有?")
_TRADE = r"""[^的]{0,8}?(?:[师员生士家工警]|经理|司机|会计|总监|主管|教授|编辑|记者|销售|顾问|助理|教练|运营)
    (?<!会员)(?<![男女先]生)"""
KIN = r"""(?:[男女]朋友|[表堂]?(?:哥哥?|姐姐?|弟弟?|妹妹?)|爸妈|爸爸?|妈妈?|父母|[父母]亲|老[公婆板师]|丈夫|妻子
    |太太|先生|爱人|对象|儿子|女儿|孩子|宝宝|爷爷|奶奶|外[公婆]|姥[姥爷]|叔叔|阿姨|舅舅|姑姑|婆婆|朋友|同[事学]|室友
    |闺蜜|领导|邻居|客户(?![号编])|房东|猫|狗)"""
_MEASURE = r"[一两二三四五六七八九十\d]{0,2}[个只条辆台套部]"

_FRAMES = (
    frame(r"(?:家?居?住在?(?![院宿了过的得不一两三\d]|.*(?:酒店|宾馆|[晚天]$))|家在|定居在?)(?P<v>.{2,20})", "住处"),
    frame(r"(?:从.{2,10}?)?搬家?[到去来](?=.*了)了?(?P<v>.{2,20}?)住?了?$", "住处"),
    frame(r"在(?P<v>.{2,10}?)(?:生活|定居|居住|住)了?$", "住处"),
    frame(
        r"(?:在|去了|[去到](?=.*了$))(?!家)(?P<v>.{2,16}?)(?:工作|上班|任职)(?:了(?:.{1,3}[年月]多?了?)?)?$", "工作单位"
    ),
    frame(rf"在(?!家)(?P<v>.{{2,16}}?)(?:做|当|担任){_TRADE}$", "工作单位"),
    frame(r"(?:跳槽[到去]|入职|就职于|任职于|换工作[到去])了?(?P<v>.{2,16})", "工作单位"),
    frame(rf"(?:在.{{2,16}}?(?:做|当|担任)|是(?:一?[名位个])?|做|当)(?P<v>{_TRADE})的?了?$", "职业", holds="unsure"),
    frame(
        r"""来自(?P<v>.{2,10})|老家[是在](?P<w>.{2,10}?)的?$|是(?![一个好坏男女新老本外])(?P<x>[^的]{2,4})
        (?<![责系始伙件纪轻通])人$""",
        "老家",
    ),
    frame(r"在(?P<v>.{2,14}?(?:大学|学院|中学|小学|大))(?:上学|读.{1,4}|念书|学习)$", "学校"),
    frame(r"(?:名字?)?叫做?(?![了不你他她我车个一外])(?P<v>[^\s]{1,4}|[a-z][a-z ]{1,20})$", "名字"),
    frame(r"是(?P<v>[^的]{2,3})$", "名字"),
    frame(r"姓(?P<v>.)$", "姓"),
    frame(r"是做(?P<v>.{2,8})的$", "职业", holds="unsure"),
    frame(
        r"(?P<v>只[吃喝用坐住](?![\d一两三四五六七八九十]).{1,10}|戒[烟酒糖])了?$", "限制", "constraint", holds="many"
    ),
    frame(r"用的是(?P<v>.{2,20})", "在用", holds="many"),
    frame(r"(?P<v>(?:\d\d?|[一二三四五六七八九十两]{1,3})岁)半?了?$", "年龄"),
    frame(
        r"(?:对|吃)(?P<v>.{1,20}?)(?:严重|有点|也|都|会)*过敏|(?P<w>[^有会容不]{2,4})过敏$",
        "过敏",
        "constraint",
        holds="many",
        listed=True,
    ),
    frame(r"(?P<v>吃素)的?了?$|是个?(?P<w>素食)(?:主义)?者", "饮食", "constraint"),
    frame(r"(?:是个?)?(?P<v>.{2,4}不耐受|怀孕.{0,4}|恐高|晕[车船机]|左撇子)$", "限制", "constraint", holds="many"),
    frame(r"是(?P<v>.{1,6}会员)$", "身份", holds="unsure"),
    frame(r"(?:有|患有|得了)(?P<v>.{1,5}[病症炎]|高血[压脂糖]|哮喘)$", "有", "constraint", holds="many"),
    frame(r"(?:更喜欢|偏好|偏爱|更?倾向于?)(?P<v>.{1,14})$", "偏好", "preference", holds="unsure"),
    frame(
        r"(?:喜欢|热爱|爱(?=[吃喝看听玩打]))(?!.*的是)(?P<v>.{1,16})$|对(?P<w>.{2,10}?)[很也]?感兴趣$",
        "喜欢",
        "preference",
        holds="many",
        denial="不喜欢",
        listed=True,
    ),
    frame(r"(?:讨厌|受不了)(?P<v>.{1,14})$", "不喜欢", "preference", holds="many", denial="喜欢", listed=True),
    frame(r"会[说讲](?P<v>.{1,12}[语文话])$", "会说", holds="many", listed=True),
    frame(
        rf"""(?:家里?)?(?:有|养了|养着)(?P<v>{_MEASURE}.{{0,6}}(?:{KIN}|小孩|娃|兔子?|车|房子?|卡|电脑|手机|公司|店)
        (?:叫.+)?)$""",
        "有",
        holds="unsure",
    ),
)
_ABSTAINING = Pattern(
    r"(?:不能?|不可以)(?P<verb>[吃喝])(?!了$)(?P<v>.{1,14})|(?P<eat>[吃喝])不了(?P<w>.{1,10})|忌口?(?P<x>.{1,8})"
)
_UNABLE = Pattern(r"不能(?P<v>(?:坐|开车|爬|走|游泳|熬夜|参加|出差).{0,10})")
_DECIDING = Pattern(
    r"(?:最[终后])?(?:决定了?(?:选择?|用|要)?|选[择定]?了|选[择定]?(?=.{2,8}$)|敲定了?|定了|确定[用选要])(?P<v>.{2,20})"
)
_OBLIGED = Pattern(
    r"""(?P<verb>需要|必须|得(?![了到])|要|打算|计划|准备|会(?![议员计]))(?!是|求|的|不|好|了|知道|了解|问|找|一[个家些])
    (?P<v>.{2,24})"""
)
_UNNAMED = Pattern(r"(?:(?P<home>住)(?P<there>在?[那这][里儿边]?)?|(?P<verb>过敏|喜欢))了")
_QUIT = Pattern(
    r"从(?P<v>.{2,12}?)(?:离职|辞职)了|(?:离职|辞职|失业|被(?:公司)?(?:裁员?|开除|辞退))了$|离开了?(?P<w>.{2,12})"
)


def predicate(text: str, subject: str) -> list[Statement]:
    text = _plain("开始" + text[2:] if text.startswith(("现在吃", "现在喝")) and text.endswith("了") else text)
    when = ""
    while (found := spans(text)) and found[0].start == 0 and found[0].shape in WHEN:
        cut = found[0].end + len(re.match("[之以]?前|", text[found[0].end :])[0])  # type: ignore[index]
        when, text = when + text[:cut], _plain(text[cut:])
    lapsed = bool(former := _FORMERLY.match(text))
    if former:
        text = _plain(text[former.end() :])
    elif re.search("[去前]年|年前", when) and not re.search("[了起]|开始", text):
        lapsed = True
    if not lapsed and (banned := list(_banned(text, subject))):
        return banned
    base, negated = text, False
    if negation := _NEGATION.match(text):
        base, negated = _plain(text[negation.end() :]), True
        lapsed = lapsed or bool(negation["over"]) or text.endswith("了")
    elif inner := re.fullmatch(r"(对.{1,20}?)(?:不再|已经不|并?不)(过敏|感兴趣)了?", text):
        base, negated = inner[1] + inner[2], True
    passing = re.search("[今昨明][天晚]|周|星期", when) and not re.search("搬|入职|跳槽|了$", base)  # 昨晚住在朋友家
    framed = [] if passing else list(_framed(base, subject, negated, lapsed))
    if lapsed and negated and (gone := re.fullmatch("在(.{2,12}?)[干做住待]?了", base)):
        framed += [Statement(name, gone[1], subject, action="retract") for name in ("工作单位", "住处")]
    if lapsed and negated and not former and (unnamed := _UNNAMED.fullmatch(base)):
        attribute = "住处" if unnamed["home"] else unnamed["verb"]
        return [Statement(attribute, "", subject, action="retract", shape="" if unnamed["there"] else ALIKE)]
    if lapsed or negated or (framed and not when):
        return framed
    return framed + list(_doing(text, when, subject, bool(framed)))


def items(text: str) -> list[str]:
    parts = re.split("、|还有|以及|(?<=.)[和跟与或](?=.)", text)
    return [text] if any(len(part) > 6 for part in parts) else [part for part in parts if part]


def _plain(text: str) -> str:
    return (
        text[adverbs.end() :]
        if (adverbs := _ADVERBS.match(text)) and not text.startswith(("最终", "最后", "就职"))
        else text
    )


def _framed(text: str, subject: str, negated: bool, lapsed: bool) -> Iterator[Statement]:
    for rule in _FRAMES:
        if not (match := rule.pattern.match(text)):
            continue
        value = match[str(match.lastgroup)].strip().removesuffix("了")
        if VAGUE.search(value) or FEELING.search(value) or (rule.kind == "preference" and re.search("[你您]", value)):
            continue
        if not _plausible(rule.attribute, value, text):
            continue
        if rule.attribute == "工作单位" and [tag for _, tag in tagged(value)] == ["ns"]:
            rule = replace(rule, attribute="工作地点")  # 在上海工作 names no employer
        if rule.attribute == "不喜欢" and negated:
            lapsed = True
        if rule.attribute == "住处":
            value = re.sub("(?:已经)?[\\d一二两三四五六七八九十好几多]+(?:年|个月)多?$", "", value)
        for item in items(value) if rule.listed else [value]:
            yield from rule.state(item, subject, negated=negated, lapsed=lapsed)


def _plausible(attribute: str, value: str, text: str) -> bool:
    """在努力工作 and 住手 have the form of 在腾讯工作 and 住杭州; the part of speech tells them apart."""
    if attribute == "工作单位":
        return not re.search("努力|认真|拼命|加班|忙|找|继续|好好|线上|远程|电脑|外[面地]", value)
    if attribute == "住处":
        place = "在" in text or "搬" in text or any(tag in ("ns", "nz", "nr", "eng") for _, tag in tagged(value))
        return place and len(value) > 1 and not re.fullmatch(r".{1,3}[楼层]|.{1,3}家|隔壁|楼[上下]|.*[心梦]里", value)
    return attribute != "名字" or "叫" in text or tagged(value) == [(value, "nr")]


def _banned(text: str, subject: str) -> Iterator[Statement]:
    if text in ("不吃素了", "不再吃素", "不再吃素了", "开始吃肉了"):
        yield Statement("饮食", "", subject, action="retract")
    elif text in ("转行了", "改行了", "退休了"):
        yield Statement("职业", "", subject, action="retract")
    elif match := _ABSTAINING.fullmatch(text):
        value = match[str(match.lastgroup)].removesuffix("了").removesuffix("的")
        if not VAGUE.search(value) and value not in ("饭", "早饭", "午饭", "晚饭"):
            for item in items(value):
                yield Statement(
                    f"不{match['verb'] or match['eat'] or '吃'}", item, subject, "prohibition", 0.9, holds="many"
                )
    elif re.fullmatch("不(?:坐|住(?!在)|接受)[^了这那]{2,10}", text):
        yield Statement("限制", text, subject, "prohibition", holds="many")
    elif match := _UNABLE.fullmatch(text):
        yield Statement("不能", match["v"], subject, "constraint", holds="many")
    elif match := re.fullmatch("(?:能|可以|开始)([吃喝])(?![了过])(.{1,8})了", text):
        yield Statement(f"不{match[1]}", match[2], subject, action="retract", holds="many")
    elif (match := re.fullmatch("不想?要([^了]{1,10})了?", text)) and not VAGUE.search(match[1]):
        if text.endswith("了"):
            yield Statement("", match[1], subject, action="retract")
        else:
            yield Statement("不要", match[1], subject, "prohibition", holds="many")


def _doing(text: str, when: str, subject: str, framed: bool) -> Iterator[Statement]:
    """Decisions, duties, plans and dated events."""
    if FEELING.search(text) or len(text) > 30:
        return
    if quit_ := _QUIT.match(text):
        yield Statement("工作单位", (quit_["v"] or quit_["w"] or "").removesuffix("了"), subject, action="retract")
    if framed:
        if text.startswith(("搬", "从")):
            yield Statement("经历", when + text, subject, "event", 0.7, holds="many")
    elif (match := _DECIDING.match(text)) and not VAGUE.search(match["v"]):
        yield decision(when + match["v"].removesuffix("了"), subject)
    elif (match := _OBLIGED.match(text)) and not re.search("[你您]|帮我|[这那]些", text):
        planned = match["verb"] in ("打算", "计划", "准备", "会") or match["v"].startswith(("来", "过来"))
        dated = when or has_shape(text, *WHEN)
        if (
            (dated or match["verb"] in ("得", "打算", "计划"))
            and not shape_of(match["v"])
            and len(match["v"]) > 2 - len(when)
        ):
            yield Statement("计划" if planned else "待办", when + match["v"], subject, "todo", holds="many")
    elif re.match("每(?:天|周|个?月|年|晚|个?星期).{2,16}$", text):
        yield Statement("习惯", text, subject, "event", 0.7, holds="many")
    elif (
        when
        and "今天" not in when
        and re.match("(?:有[个场一]|从.+[飞去到]|去|搬|买|飞|参加|开始|出差|回|.{1,3}了).", text)
    ):
        yield Statement("经历", when + text, subject, "event" if "了" in text else "date", 0.7, holds="many")
    if "了" in text and len(done := re.sub("[把了]|[完好过](?=了)|已经?", "", text)) > 2 - ("过了" in text):
        yield Statement("待办", done, subject, action="retract")


def decision(value: str, subject: str) -> Statement:
    return Statement("选定", value, subject, "decision", holds="unsure")
