"""The names that introduce a secret, and the form that its value takes."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ctxlab.redact.spans import pattern, places, starts_word
from ctxlab.text.words import HAN


class SecretKind(NamedTuple):
    """A kind of secret: the patterns of its names in each language, and of its value."""

    name: str
    stems: str  # every cue holds one of these, and a search for plain text is far quicker than a pattern's
    english: str  # a space also stands for "_", "-" or nothing, as in api_key and apiKey
    chinese: str
    value: str = ""  # empty where a value has no set form


class Cue(NamedTuple):
    """Where a text names a kind of secret."""

    start: int
    end: int
    kind: SecretKind


_LONGEST_CUE = 40
_SHORT_NUMBER = r"(?:\d{3,8}|\d{2,4}(?:[ -]\d{2,4}){1,2}|\d(?:[ -]\d){2,7})(?![ -]?\d)"
_PIN_OWNER = r"(?:card|sim|atm|bank|account|user|admin|login|security|new|old|current|my|\\n)_?$"
_KEY = r"[\w+/~-][\w+/=.~-]{%d,}[\w=]"
_MIXED = r"(?=[\w+/=.~-]{0,60}\d)"
_PASSWORD = "(?:pg|require)?pass(?: code| phrase)?|(?:pg)?pa?s+ w[ord]{1,4}s?|passord|pwd?"  # with its misspellings
_LONG = r"[a-z0-9+/]{20,}=*"
_KINDS = (
    SecretKind("PIN", "pin", "pin(?: code| number)?", "pin码", _SHORT_NUMBER),
    SecretKind(
        "security code",
        "cvv cvc otp code 码 背面",
        "cv[vc]2?|otp|(?:security|verification|authentication|auth|2fa|mfa|sms|one time|backup|recovery|login) code",
        "验证码|安全码|校验码|动态码|cv[vc]2?码|背面的?[后末]?三位数?",
        rf"{_SHORT_NUMBER}|(?=[a-z-]{{0,9}}\d)[a-z0-9]{{4,10}}(?:-[a-z0-9]{{4,6}})?",
    ),
    SecretKind("password", "pas pw psw 密 口令", _PASSWORD, "密[码碼玛]|口令"),
    SecretKind(
        "recovery phrase",
        "phrase 助记词",
        "(?:seed|recovery|mnemonic) phrase",
        "助记词",
        rf"[a-z]{{3,8}}(?:,? [a-z]{{3,8}}\b){{11,23}}|[{HAN}](?: [{HAN}]){{11,23}}",
    ),
    SecretKind(
        "API key",
        "key secret token 钥 鑰 令牌",
        "(?:api|access|secret|private|licen[sc]e|app|auth|account|encryption|signing|subscription) key"
        "|(?:api|access|auth|refresh|session|bot) token|(?:client|app|api) secret",
        "密钥|秘钥|密鑰|私钥|令牌",
        rf"""(?<=["'])[^\s"'\\]{{6,}}|{_MIXED}{_KEY % 4}|{_LONG}""",
    ),
    SecretKind(  # everyday words too, so the value must look like a key
        "API key",
        "token secret credential cookie",
        "(?<!page_)(?<!next_)token|secret|credential|cookie",
        "(?!)",
        rf"{_MIXED}(?=[\w+/=.~-]{{0,60}}[a-z])(?=[\w+/=.~-]{{0,60}}[a-z0-9]{{8}}){_KEY % 6}|{_LONG}",
    ),
    SecretKind("API key", "key", "key", "(?!)", rf"sk-[\w-]{{6,}}|{_MIXED}[a-z0-9]{{24,}}"),
    SecretKind(
        "card number",
        "card visa amex 卡",
        r"(?<!loyalty\s)(?<!membership\s)(?<!library\s)card(?: number| num| no)?|visa|mastercard|amex",
        "(?<!会员)卡[号號]|银行卡|信用卡|借记卡|储蓄卡",
        r"\d(?:[ -]?\d){14,18}?(?![ -]?\d{3})(?!\d)|\d{12,19}",
    ),
    SecretKind(
        "ID number",
        "ssn social passport national tax state government card identity licen aadhaar hkid nric itin 证 證 照 社保",
        "ssn|social security(?: number| no)?|passport(?: number| num| no| id)?|(?:national|tax|state|government) id"
        "(?: number)?|(?:id|identity) card(?: number| no)?|identity number|national insurance(?: number)?"
        "|social insurance number|driv(?:er'?s?|ing) licen[sc]e(?: number| no)?|aadhaar(?: number)?|hkid|nric|itin",
        "身[份分][证證]|证件|[护護]照|驾驶证|驾照|社保卡?|通行证|台胞证",
        r"(?!\d{4}-\d\d-\d\d\b|1[3-9]\d{9}\b)(?=(?:[a-z -]{0,5}\d){6})(?-i:[A-Z]{2} )?[a-z]{0,5}\d++"
        r"(?:[ -]\d{2,}+){0,4}(?:[a-z][a-z0-9]{0,7}|\([0-9a]\)|(?-i: [A-DX]\b))?",
    ),
)


@cache
def _searches() -> list[tuple[SecretKind, list[str], re.Pattern[str]]]:
    return [
        (kind, kind.stems.split(), re.compile(f"{kind.chinese}|(?:{kind.english.replace(' ', '[ _-]?')})(?![a-z])"))
        for kind in _KINDS
    ]


def cues(text: str, lowered: str) -> Iterator[Cue]:
    """Each name of a secret in a text. `lowered` is the same text in lower case."""
    for kind, stems, names in _searches():
        if present := list(filter(lowered.__contains__, stems)):
            matches = (match for around in _around(present, lowered) for match in names.finditer(lowered, *around))
            yield from (Cue(*match.span(), kind) for match in matches if _counts(text, match))


def _around(stems: list[str], lowered: str) -> list[list[int]]:
    """The stretches in which a cue can lie, so that a long text is not searched whole."""
    if len(lowered) < 10 * _LONGEST_CUE:
        return [[0, len(lowered)]]
    stretches: list[list[int]] = []
    for place in sorted(place for place, _ in places(stems, lowered)):
        if not stretches or place - _LONGEST_CUE > stretches[-1][1]:
            stretches.append([max(0, place - _LONGEST_CUE), 0])
        stretches[-1][1] = place + _LONGEST_CUE
    return stretches


def _counts(text: str, match: re.Match[str]) -> bool:
    """Whether a match really names a secret, and is no part of a longer word or of an earlier note."""
    start, end = match.span()
    if text.startswith(" given]", end) or text.endswith("[已提供", 0, start):
        return False
    if not starts_word(text, start) or pattern(r"\d?\.\w+[.(),]|\(\w").match(text, end):  # form.password1.data
        return False
    before = text[max(0, start - 40) : start]
    if match[0] == "pass":  # a boarding pass is no password
        return pattern(r"user|login|admin|(?:_|\bmy |wi-?fi )$").search(before) is not None
    if match[0].startswith("pin") and pattern(r"[a-z]_?$").search(before):  # nor is LED_PIN a PIN
        return pattern(_PIN_OWNER).search(before) is not None
    return True
