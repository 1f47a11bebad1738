"""Secrets that only their name gives away: "my PIN is 4821", `"password": "tulip"`, or the answer to a request."""

from collections.abc import Iterator

from ctxlab.redact.kinds import Cue, Kind, cues
from ctxlab.redact.passwords import is_placeholder, read_password
from ctxlab.redact.spans import NOTE, Span, lower, pattern

_FILLER = r"""(?:[ \t*]|\\?["'](?= ?[:=])){0,40}+"""
_OWNER = (
    r"(?: ?\([^()\n]{1,30}\)|我?[设用改][置定]?的"
    r"| (?:for|of|on|to|at|in|i|we|you)(?: (?!and\b|but\b|is\b|was\b)[\w@.'-]{1,40}){1,6}?)??"
)
_LINK = (
    r"(?:[:=]>?|>|'s\b|-(?= )|—|#|\.(?<=no\.)|\b(?:is|was|are|(?:should|will|would|must|might) be|(?:has|have) been"
    r"|(?:re)?set|changed|updated|to|from|as|now|still|just|actually|not|be|here)\b"
    r"|[号號][码碼]?|[就还也都]?(?:应该|好像)?[是为為]|不是|[改换设置定更新重修]{1,3}[成为]了?|现在|已经?|如下|[从由])"
)
_GAP = rf"{_OWNER}(?P<link>(?:{_FILLER}{_LINK}){{1,5}}){_FILLER}\s{{0,4}}"
_STATING = r"(?:[:=>是为為成了]|\b(?:is|was|be|now|still)|(?:set|changed) to|'s)$"
_CHANGED = r"\b(?:changed|updated|(?:i|i've|have|just) (?:re)?set|(?:^|please )(?:change|set|update))\b[^.,]*$"
# Ways to reach a value that promise less, so that it must look like a secret.
_LOOSE_GAPS = (
    r"[ *]{0,3}",
    r", ?| ?\| ?|:? ?\r?\n|\\?\": ?\[",
    r"[^\n。]{0,10}?,(?:好像|应该|可能|就)是",
    r" (?:for|of|on|to) [^.,;!?\n]{1,60}? (?:is|was|to):? ",
    r" are [^\s,]{1,60}(?: and | ?[,/] ?)",
    r"[^\n]{0,40}?\b(?:it's|it is|it was|which is|here it is):? ",
)
_AGAIN = (
    r"""\\?["'`]?[ ,.;。]{0,3}(?:(?:(?:but|and|or|no|sorry|i mean|now|it's|it is|to|not|instead of)\b"""
    r"|the (?:new|old) one is)[ ,]{0,2}|不对,?|现在|[改换][成为]了?|新的|不?是){1,5}"
)
_NAMED_NEXT = r"""["'`]?,? ?(?:(?:is|was|as|that's) (?:my|the|our|your|a) |[这就]?是|作?为|当作?)[^.,!?。\n]{0,16}$"""
_DIRECT = r"\b(?:what(?:'s| is)|enter|provide|type|tell me|give me|choose)\b|输入|提供|告诉|多少|什么"
_ANSWER_OPENING = (
    r"\s*(?:(?:sure|ok|okay|yes|yeah|of course|oh|um|well|here it is|here you go|it's|its|it is|that's|that would be"
    r"|i think|it should be|make it|use|try|let's use|mine is)\b[ ,.:!]*|[好嗯哦]的?[ ,。]*|我的|应该|就?是|用)*+"
)


def find(text: str, lowered: str, request: str) -> Iterator[Span]:
    for cue in cues(text, lowered):
        yield from _after(text, cue)
        yield from _before(text, cue)
    if request:
        for cue in {cue.kind: cue for cue in cues(request, lower(request))}.values():
            yield from _answer(text, request, cue)


def _value(text: str, start: int, kind: Kind, *, stated: bool = False) -> Span | None:
    """The secret that starts here, if any. `stated` means that the words before it promise one."""
    if pattern(rf"""\\?["'`]?{NOTE}""").match(text, start):
        return None
    if not kind.value:
        found = read_password(text, start, stated=stated)
        return Span(*found, kind.name) if found else None
    match = pattern(rf"""\\?["'`]?({kind.value})(?![a-z0-9(])""").match(text, start, start + 10_000)
    return Span(*match.span(1), kind.name) if match and not is_placeholder(match[1]) else None


def _after(text: str, cue: Cue) -> Iterator[Span]:
    span = None
    if gap := pattern(_GAP).match(text, cue.end):
        span = _value(
            text, gap.end(), cue.kind, stated=_states_one(text[max(0, cue.start - 40) : cue.start], gap["link"])
        )
    for loose in _LOOSE_GAPS:
        if not span and (gap := pattern(loose).match(text, cue.end)):
            span = _value(text, gap.end(), cue.kind, stated=gap[0].startswith(" to ") and gap[0].endswith(" is "))
    for _ in range(3):  # "it was 1111, but now it's 2222"
        if not span:
            return
        yield span
        again = pattern(_AGAIN).match(text, span.end)
        span = _value(text, again.end(), cue.kind) if again else None


def _states_one(lead: str, link: str) -> bool:
    """True of "the password is tulip"; false of "a good password is long" and "send the password to Maria"."""
    if pattern(r"\b(?:an?|each|every|no|and) (?:\w+ ){0,2}$").search(lead) and link.strip() in ("is", "are", "was"):
        return pattern(r"\band (?:my |the )?$").search(lead) is not None and "are" not in link
    return bool(pattern(_STATING).search(link) or pattern(_CHANGED).search(lead))


def _before(text: str, cue: Cue) -> Iterator[Span]:
    """As in "4821 is my PIN"."""
    start = max(0, cue.start - 100)
    if named := pattern(_NAMED_NEXT).search(text, max(0, cue.start - 30), cue.start):
        word = pattern(r"""(?<![!-~])["'`]?([!-~]+)$""").search(text, start, named.start())
        if word and (span := _value(text, word.start(1), cue.kind)):
            yield span


def _answer(text: str, request: str, cue: Cue) -> Iterator[Span]:
    """The part of a reply that gives the secret that was asked for."""
    text = text[:400]
    listed_later = pattern(r"(?:\band\b|[和、及])[^,.]{0,12}$").search(request, 0, cue.start)
    direct = pattern(_DIRECT).search(request) and not listed_later
    spans: list[Span] = []
    for start in (0, *(part.end() for part in pattern(r"[,;.!。] ?|\n| / | and |和").finditer(text))):
        if spans and start <= spans[-1].end:
            continue
        opening = pattern(_ANSWER_OPENING).match(text, start)
        at = opening.end() if opening else start
        alone = start == 0 and pattern(r"[!-~]{4,64}\s*$|(?:[a-z]{3,12} ){3,7}[a-z]{3,12}\.?\s*$").match(text, at)
        if span := _value(text, at, cue.kind, stated=bool(direct and alone)):
            spans.append(span)
    # Asked for two things, people answer in the same order.
    listed_first = pattern(r",| and |[和、及]").match(request, cue.end)
    yield from spans[-1:] if listed_later else spans[:1] if listed_first else spans
