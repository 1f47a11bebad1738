"""Chinese clauses that end a card and give no new value: 取消了, 牛奶不用买了, 现在可以给我打电话了."""

from collections.abc import Iterator

from ctxlab.layers.facts.cards import ALIKE, Statement
from ctxlab.layers.facts.grammar import Clause, withdrawal
from ctxlab.layers.facts.pattern import Pattern

_NOW = r"(?:我们?)?(?:现在|已经|也|就|都|又|先|以后){0,3}"
_CANCELLED = Pattern(
    rf"""{_NOW}(?:取消[掉了]?(?P<v>[^了]{{2,12}})?了?|把?(?P<w>[^我你他她那这]{{1,12}}?)?{_NOW}
    (?:被?取消掉?了?|不(?:用|需要|去|要|开|办|订|买|选)(?P<x>[^了]{{1,12}})?了))"""
)
_DONE = Pattern(r"(?:我们?)?(?:已经(?P<verb>[买交做办付还寄发打订写])[好完过]?|已?经?(?:搞定|[做办弄][好完]))了")
_GONE = Pattern(rf"(?:我家?的?)?(?:(?P<v>[猫狗]){_NOW}(?:去世|死)|{_NOW}把?(?P<w>车|房子){_NOW}卖掉?)了")
_ALLOWED = Pattern(rf"你?{_NOW}你?可以(?P<v>.{{2,20}})了")
_TAKEN_BACK = Pattern(
    r"""(?:(?:哦|啊|算了|不对|等等|抱歉)\W*){0,2}(?:(?P<any>我?刚[才刚]?(?:说的|那[句条])话?(?:不算|作废|不对)|当我没说
    |我?开玩笑的)|算了)[吧啦了]?\W*"""
)


def ended(clause: Clause, speaker: str) -> list[Statement]:
    return list(_ended(clause.text, speaker)) if clause.text.endswith("了") or "取消" in clause.text else []


def _ended(text: str, speaker: str) -> Iterator[Statement]:
    if match := _CANCELLED.fullmatch(text):
        if text.endswith(("不用了", "不要了", "不需要了")) and not match["w"]:
            return  # "no, thanks"
        named = match["v"] or (match["w"] or "") + (match["x"] or "").removeprefix("再").removeprefix("提醒").lstrip(
            "我"
        )
        kind = "todo" if "提醒" in text else "profile"
        named = named.removesuffix("做")
        named = "" if named in ("提醒", "这个提醒", "那个提醒", "这条提醒") else named
        yield Statement("", named, speaker, kind, action="retract", shape="" if len(named) > 1 else ALIKE)
    elif match := _GONE.fullmatch(text):
        yield Statement("有", match["v"] or match["w"], speaker, action="retract")
    elif match := _DONE.fullmatch(text):
        yield Statement("", match["verb"] or "", speaker, "todo", action="retract", shape=ALIKE)
    elif match := _ALLOWED.fullmatch(text):
        yield Statement("", match["v"], speaker, "prohibition", action="retract")


def taken_back(text: str, speaker: str) -> list[Statement]:
    """A whole message that withdraws the one before it."""
    return withdrawal(_TAKEN_BACK.fullmatch(text), speaker)
