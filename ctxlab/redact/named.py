"""Secrets that follow their name: "my PIN is 4821", `"password": "tulip"`, or the bare answer to a request."""

from collections.abc import Iterator

from ctxlab.redact.code import is_name, is_placeholder
from ctxlab.redact.kinds import SecretKind, cues
from ctxlab.redact.passwords import read_password
from ctxlab.redact.spans import NOTE, Secret, lower, pattern

_FILLER = r"""(?:[ \t*]|\\?["'](?=[:=]| [:=]\W)){0,40}+"""
_OWNER = (
    r"(?: ?\([^()\n]{1,30}\)|我?[设用改][置定]?的"
    r"| (?:for|of|on|to|at|in|i|we|you)(?: (?!and\b|but\b|is\b|was\b)[\w@.'-]{1,40}){1,6}?)??"
)
_LINK = (
    r"(?:[:=]>?|>|'s\b|-(?= )|—|#|\.(?<=no\.)|\b(?:is|was|are|(?:should|will|would|must|might) be|has|have|had|been"
    r"|(?:re)?set|changed|updated|to|from|as|now|still|just|always|actually|not|be|here)\b"
    r"|[号號][码碼]?|[就还也都]?(?:应该|好像)?[是为為]|不是|[改换设置定更新重修]{1,3}[成为]了?|现在|已经?|如下|[从由])"
)
_GAP = rf"{_OWNER}(?P<link>(?:{_FILLER}{_LINK}){{1,5}}){_FILLER}\s{{0,4}}"
# A gap with no linking word promises less, so the value must look like a secret, and a password stand apart.
_SET_APART = r""" ?\| ?|:? ?\r?\n|\\?": ?\[| (?=["'])|(?<=[^a-z])"""
_BARE_GAP = rf"{_SET_APART}| ?\(|[ *]{{1,3}}|(?=\d)"
_STATING = r"(?:[:=>是为為成了]|\b(?:is|was|be|now|still)|(?:set|changed) to|always been|'s)$"
_CHANGED = r"\b(?:changed|updated|(?:i|i've|have|just) (?:re)?set|(?:^|please )(?:change|set|update))\b[^.,]*$"
_DIRECT = r"\b(?:what(?:'s| is)|enter|provide|type|tell me|give me|choose)\b|输入|提供|告诉|多少|什么"
_ANSWER_OPENING = (
    r"\s*(?:(?:sure|ok|okay|yes|yeah|of course|oh|um|well|here it is|here you go|it's|its|it is|that's|that would be"
    r"|i think|it should be|make it|use|try|let's use|mine is)\b[ ,.:!]*|[好嗯哦]的?[ ,。]*|我的|应该|就?是|用)*+"
)


def find(text: str, lowered: str) -> Iterator[Secret]:
    """The values that directly follow a secret's name."""
    for cue in cues(text, lowered):
        secret = None
        if gap := pattern(_GAP).match(text, cue.end):
            stated = _states_one(text[max(0, cue.start - 40) : cue.start], gap["link"])
            secret = _value(text, gap.end(), cue.kind, stated=stated)
        if not secret and (gap := pattern(_BARE_GAP if cue.kind.value else _SET_APART).match(text, cue.end)):
            secret = _value(text, gap.end(), cue.kind)
        if secret:
            yield secret


def answer(text: str, request: str) -> Iterator[Secret]:
    """The value with which a reply opens, if the message before asked for one secret by name."""
    opening = pattern(_ANSWER_OPENING).match(text)
    start = opening.end() if opening else 0
    alone = pattern(r"[!-~]{4,64}\s*$|(?:[a-z]{3,12} ){3,7}[a-z]{3,12}\.?\s*$").match(text, start)
    for cue in cues(request, lower(request)):
        if pattern(r"(?:\w,? and\b|[和、及])[^,.]{0,12}$").search(request, 0, cue.start):
            continue  # asked for two things, people answer in the same order
        direct = pattern(_DIRECT).search(request)
        if secret := _value(text, start, cue.kind, stated=bool(direct and alone)):
            yield secret


def _value(text: str, start: int, kind: SecretKind, *, stated: bool = False) -> Secret | None:
    """The secret that starts here, if any. `stated` means that the words before it promise one."""
    if pattern(rf"""\\?["'`]?{NOTE}""").match(text, start):
        return None
    if not kind.value:
        found = read_password(text, start, stated=stated)
        return Secret(*found, kind.name) if found else None
    match = pattern(rf"""\\?["'`]?({kind.value})(?![a-z0-9(\[])""").match(text, start, start + 10_000)
    if not match or is_placeholder(text, *match.span(1)) or is_name(text, *match.span(1)):
        return None
    return Secret(*match.span(1), kind.name)


def _states_one(lead: str, link: str) -> bool:
    """True of "the password is tulip"; false of "a good password is long" and "send the password to Maria"."""
    if pattern(r"\b(?:an?|each|every|no|and) (?:\w+ ){0,2}$").search(lead) and link.strip() in ("is", "are", "was"):
        return pattern(r"\band (?:my |the )?$").search(lead) is not None and "are" not in link
    return bool(pattern(_STATING).search(link) or pattern(_CHANGED).search(lead))
