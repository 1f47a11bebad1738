"""Secrets that only their name gives away: "my PIN is 4821", `"password": "tulip"`, or the answer to a request."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ctxlab.redact.passwords import TOKEN, is_placeholder, read_password
from ctxlab.redact.shapes import OTHER_NAMES
from ctxlab.redact.spans import NOTE, Span, pattern


class _Kind(NamedTuple):
    name: str
    english: str  # a space also stands for "_", "-" or nothing, as in api_key and apiKey
    chinese: str
    value: str = ""  # empty where a value has no set form


_SHORT_NUMBER = r"(?:\d{3,8}|\d{2,4}(?:[ -]\d{2,4}){1,2}|\d(?:[ -]\d){2,7})(?![ -]?\d)"
_KINDS = (
    _Kind(
        "PIN",
        "pin(?: code| number)?",
        "pin码",
        _SHORT_NUMBER,
    ),
    _Kind(
        "security code",
        "cv[vc]2?|otp|(?:security|verification|authentication|auth|2fa|mfa|sms|one time|backup|recovery|login) code",
        "验证码|安全码|校验码|动态码|cv[vc]2?码|背面的?[后末]?三位数?",
        rf"{_SHORT_NUMBER}|(?=[a-z-]{{0,9}}\d)[a-z0-9]{{4,10}}(?:-[a-z0-9]{{4,6}})?",
    ),
    _Kind("password", "pass word|passwd|pass code|pass phrase|pwd|pw|(?:db|user|admin|smtp) pass", "密码|密碼|口令"),
    _Kind("recovery phrase", "(?:seed|recovery|mnemonic) phrase", "助记词", r"[a-z]{3,8}(?:,? [a-z]{3,8}\b){11,23}"),
    _Kind(
        "API key",
        "(?:api|access|secret|private|licen[sc]e|app|auth|account|encryption|signing|subscription) key(?: id)?"
        "|(?<!page_)(?<!next_)token|secret|credential|cookie",
        "密钥|秘钥|密鑰|私钥|令牌",
        # Long, or mixing letters with digits: "token" and "secret" are also everyday words.
        r"(?=[\w+/=.~-]{0,60}\d)(?=[\w+/=.~-]{0,60}[a-z])[\w+/~-][\w+/=.~-]{6,}[\w=]|[a-z0-9+/]{20,}=*",
    ),
    _Kind(
        "card number",
        "(?<!loyalty )(?<!membership )(?<!library )card(?: number| num| no)?|cc(?: number| num)?|visa|mastercard|amex",
        "(?<!会员)卡号|卡號|银行卡|信用卡|借记卡|储蓄卡",
        r"\d(?:[ -]?\d){14,18}?(?![ -]?\d{3})(?!\d)|\d{12,19}",
    ),
    _Kind(
        "ID number",
        "ssn|social security(?: number| no)?|passport(?: number| num| no| id)?|(?:national|tax|state|government) id"
        "(?: number)?|(?:id|identity) card(?: number| no)?|identity number|national insurance(?: number)?"
        "|social insurance number|driv(?:er'?s?|ing) licen[sc]e(?: number| no)?|aadhaar(?: number)?|hkid|nric|itin",
        "身份证|身份證|身分證|证件|护照|護照|驾驶证|驾照|社保卡?|通行证|台胞证",
        r"(?!\d{4}-\d\d-\d\d\b)(?=(?:[a-z -]{0,5}\d){6})(?-i:[A-Z]{2} )?[a-z]{0,5}\d++(?:[ -]\d{2,}+){0,4}"
        r"(?:[a-z][a-z0-9]{0,7}|\([0-9a]\)|(?-i: [A-DX]\b))?",
    ),
)
_WORD_START = r"(?:(?<![a-z])|(?<=\\n)|(?-i:(?<=[a-z])(?=[A-Z])))"
# Every cue holds one of these. Looking for them first spares most messages the search for cues.
_HINTS = (
    "pin|cv[vc]|otp|code|pass|pw|phrase|key|token|secret|credential|cookie|card|cc(?![a-z])|ccnum|visa|amex|ssn|social"
    "|id(?![a-z])|idn|identity|insurance|licen|aadhaar|nric|itin|[码碼令钥鑰卡证證照]|助记词|背面"
)

_FILLER = r"""(?:[ \t*]|\\?["'](?= ?[:=]))*+"""
_OWNER = r"(?: ?\([^()\n]{1,30}\)| (?:for|of|on|to|at|in|i|we|you)(?: (?!and\b|but\b|is\b|was\b)[\w@.'-]{1,40}){1,6}?)??"
_LINK = (
    r"(?:[:=]>?|>|,? ?\b(?:it's|it is|which is)\b|'s\b|-(?= )|—|#|\b(?:is|was|are|(?:should|will|would|must|might) be"
    r"|(?:has|have) been|(?:re)?set|changed|updated|to|from|as|now|still|just|actually|not|be|here)\b"
    r"|号码?|號碼?|[就还也都应]?该?[是为為]|不是|[改换设置定更新重修]{1,3}[成为]了?|现在|已经?|如下|[从由])"
)
_GAP = rf"{_OWNER}(?P<link>(?:{_FILLER}{_LINK}){{1,5}}){_FILLER}\s{{0,4}}"
_TOUCHING = r"[ *]{0,3}"
_AGAIN = (
    r"""\\?["'`]?[ ,.;。]{0,3}(?:(?:but|and|or|no|sorry|i mean|now|it's|it is|to|not|instead of|the (?:new|old) one is)"""
    r"\b[ ,]{0,2}|不对,?|现在|[改换][成为]了?|新的|不?是){1,5}"
)
_BEFORE = rf"""({TOKEN})["'`]?,? ?(?:(?:is|was|as|that's) (?:my|the|our|your|a)|[这就]?是|作?为|当作?)[^.,!?。\n]{{0,16}}$"""
_REQUEST = (
    r"\?|\b(?:enter|provide|give|tell|send|share|need|type|confirm|choose|read)\b|请|提供|输入|告诉|多少|什么|需要|发一?下|:\s*$"
)
_ANSWER_OPENING = (
    r"\s*(?:(?:sure|ok|okay|yes|yeah|of course|oh|um|well|here it is|here you go|it's|its|it is|that's|that would be"
    r"|i think|it should be|make it|use|try|let's use|mine is)\b[ ,.:!]*|[好嗯哦]的?[ ,。]*|我的|应该|就?是|用)*+"
)


def find(text: str, previous: str) -> Iterator[Span]:
    for kind, cue in _cues(text):
        yield from _after(text, cue, kind)
        yield from _before(text, cue, kind)
    question = previous[-300:]
    for kind in {kind: None for kind, _ in _cues(question)}:
        if pattern(_REQUEST).search(question):
            yield from _answer(text, question, kind)


def _cues(text: str) -> Iterator[tuple[_Kind, re.Match[str]]]:
    if not re.search(_HINTS, text.lower()):
        return
    for kind in _KINDS:
        english = kind.english.replace(" ", "[ _-]?").replace("[ _-]?)", " )")
        for cue in pattern(rf"{kind.chinese}|{_WORD_START}(?:{english})(?![a-z])").finditer(text):
            if not text.startswith(" given]", cue.end()) and not text.endswith("[已提供", 0, cue.start()):
                yield kind, cue


def _value(text: str, start: int, kind: _Kind, *, stated: bool) -> Span | None:
    """The secret that starts here, if any. `stated` means that the words before it promise one."""
    if pattern(rf"""\\?["'`]?{NOTE}""").match(text, start):
        return None
    if not kind.value:
        found = read_password(text, start, stated=stated)
        return Span(*found, kind.name) if found else None
    match = pattern(rf"""\\?["'`]?({kind.value})(?![a-z0-9(])""").match(text, start)
    return Span(*match.span(1), kind.name) if match and not is_placeholder(match[1]) else None


def _after(text: str, cue: re.Match[str], kind: _Kind) -> Iterator[Span]:
    span = None
    if gap := pattern(_GAP).match(text, cue.end()):
        # "The password for the router is tulip" states one; "send the password to Maria" does not.
        stated = bool(pattern(r"(?:[:=>是为為成了]|\b(?:is|was|be|now|still)|(?:set|changed) to|'s)$").search(gap["link"]))
        stated |= bool(pattern(r"\b(?:change|(?:re)?set|update)d?\b[^.,]*$").search(_lead(text, cue)))
        stated &= not pattern(r"\b(?:an?|each|every|no) (?:\w+ ){0,2}$").search(_lead(text, cue)) or ":" in gap["link"]
        span = _value(text, gap.end(), kind, stated=stated)
        if not span and (later := pattern(_GAP).match(text, gap.end("link"))):
            span = _value(text, later.end(), kind, stated=False)
    if not span and (touching := pattern(_TOUCHING).match(text, cue.end())):
        span = _value(text, touching.end(), kind, stated=False)
    if not span and (far := pattern(r" (?:for|of|on|to) [^.,;!?\n]{1,60}? (?:is|was|to):? ").match(text, cue.end())):
        span = _value(text, far.end(), kind, stated=far[0].endswith(" is "))
    for _ in range(3):  # "it was 1111, but now it's 2222"
        if not span:
            return
        yield span
        again = pattern(_AGAIN).match(text, span.end)
        span = _value(text, again.end(), kind, stated=False) if again else None


def _lead(text: str, cue: re.Match[str]) -> str:
    return text[max(0, cue.start() - 40) : cue.start()]


def _before(text: str, cue: re.Match[str], kind: _Kind) -> Iterator[Span]:
    """ "4821 is my PIN." """
    start = max(0, cue.start() - 100)
    if pattern(r"(?:\b(?:is|was|as|that's) |[是为当])[^.,!?。\n]{0,20}$").search(text, start, cue.start()):
        match = pattern(rf"(?<![!-~])[\"'`]?{_BEFORE}").search(text, start, cue.start())
        if match and (span := _value(text, match.start(1), kind, stated=False)):
            yield span


def _answer(text: str, question: str, kind: _Kind) -> Iterator[Span]:
    """A reply that opens with the secret that was asked for, or says "it's ..." further on."""
    if pattern(OTHER_NAMES).search(question) and pattern(r"\b(?:order|phone|booking) (?:number|id)|单号|手机号").search(
        question
    ) and kind.name not in ("card number", "PIN", "security code"):
        return
    opening = pattern(_ANSWER_OPENING).match(text)
    start = opening.end() if opening else 0
    alone = bool(pattern(r"""[^\s,.!?。]{4,64}[.!。]?\s*$""").match(text, start))
    direct = bool(pattern(r"(?:what(?:'s| is)|enter|provide|type|tell me|give me)\b|输入|提供|告诉|多少|什么").search(question))
    if span := _value(text, start, kind, stated=alone and direct and text[start].isascii()):
        yield span
    for later in pattern(r"\b(?:it's|it is|that's) ").finditer(text, start, 300):
        if span := _value(text, later.end(), kind, stated=False):
            yield span
