"""Secrets that nothing names: a value that could be one, near a word of logging in, paying or verifying.

"The bank texted me 482913" and "the bank charged me 482913" both have such a value and such a word, so a classifier
decides from the value's form and the words around it. `fitting/redaction.py` fits it.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from ctxlab.redact.code import is_code, is_name, is_placeholder, is_quoted, line_around
from ctxlab.redact.shapes import named_otherwise, names_database
from ctxlab.redact.spans import Secret, lower, pattern, places, starts_word
from ctxlab.text.classifier import load_classifier, ngrams
from ctxlab.text.words import STOP_WORDS

WEIGHTS = Path(__file__).with_name("weights.tsv")
SECRET, HARMLESS = "secret", "harmless"
THRESHOLD = 0.4
_REACH = 70  # characters between a hint and a value

# For each kind, the starts of the words that suggest it.
_HINTS = {
    "password": "pas,pw,pss,psw,login,logon,log in,log on,log me,logs in,logg,sign in,sign on,sign me,signin,signed"
    ",cred,auth,admin,root,sudo,unauth,user,account,wifi,wi fi,wpa,network,hotspot,router,lock,encrypt,decrypt"
    ",protected,get in,opens,let me in,mima,mail,email,typ,enter,connect,ssh,ssid,unzip,crack,hack,chpass,p/w"
    ",sign up,securestr,@,密,口令,登,账,帐,用户,无线,热点,解压,输,邮箱,服务器",
    "PIN": "pin,puk,unlock,atm,keypad,padlock,withdraw,combo,combination,alarm,cash,解锁,锁,取款,取钱,支付,付款",
    "security code": "code,otp,totp,2fa,mfa,factor,verif,sms,text,digit,cvv,cvc,csc,back of,sent,bank,messag,receiv"
    ",收到,发来,发过来,码,碼,验,驗,短信,位数,数字,背面,后面,银行",
    "API key": "key,token,secret,session,cookie,licen,serial,bearer,钥,令牌,序列",
    "card number": "card,visa,mastercard,amex,debit,charge,pay,卡,刷",
    "ID number": "ssn,ss#,soc,passport,tax,insurance,identity,national,sin ,sin:,ni num,id ,id:,证,證,护照,社保,实名",
}
_KIND_OF = {hint: kind for kind, hints in _HINTS.items() for hint in hints.split(",")}
_ENGLISH_HINTS = [hint for hint in _KIND_OF if hint.isascii()]

# Groups of digits, a run of a password's characters with a digit or symbol among them, or a word that stands apart.
_VALUE = (
    r"(?<![\w$€£¥#.])(?:\d{2,6}(?: \d{2,6})+|\d(?: \d){3,7})(?![\w%]|[-.,:/]\d)"
    r"|(?<![\w!@#$%^&*+~.-])(?:(?<=\\)[nrt])?+(?P<run>[a-z_*+~.-]*+[\d!@#$%^&][\w!@#$%^&*+~.-]*+"
    r"""|(?:(?<![ -~])|(?<=[:=,"'(])|(?<=[:=,] )|(?<=pass )|(?<=pw )|(?<=, password ))[a-z_]{7,40}+"""
    r"""(?=["']?(?:[,;)]|\.(?!\w)|\s*$|[^ -~])))"""
)
# A quick test for the lines that may hold one.
_SIGN = r"""[\d!@#$%^&:=](?:[ -]?\d[ \w-]|(?<![:=])(?:[a-z]|(?<=[a-z-].))|(?<=[:=]) ?["']?[a-z_]{7,40}+["',;]*\s*$)"""
# A value that looks made up is its own hint, as is an address to log in with: Tulip#88, tulip2004, t0paz, a@b.com.
_MADE_UP = r"\d(?:(?<=[a-z]{4}\d)\d|(?<=[a-z]{3}[_!@#$%&]\d)|[a-z]{3}|[!@#])|[!@#$%&](?<=\w.)(?:[a-z]{1,12}\d|\w+\.com)"
_TYPED_CHARS = 300  # only a message this short is searched for those, since code and documents are full of them
_JSON_KEY = r'[{,]\s*"[^"]*":'  # a tool's result or call is full of them too
# What joins a value to its label: "the door code is now 4821", `secretName: "tls-2"`, 账号是KD4920845.
_JOINING = {*"\\\"'`*:=>([是为為叫就成了", "is", "was", "are", "s", "be", "now", "still", "just", "to", "as"}
_PART = r"(?-i:[A-Z]?[a-z]+|[A-Z]+(?![a-z]))"  # of a name such as getAPIKey
# A value that looks ordinary counts only after the name of a secret: "wifi key: purplebadger", "the code is R7K2M".
_ORDINARY = r"(?-i:[A-Za-z][a-z_]{3,}(?:[A-Z][a-z]+)?\d*|[A-Z]{12,}|(?=.*\d)[A-Z\d]{5,6})"
_LABELLED = r"(?:pas|pw|psk|secret|key|code|token|[码碼令]).{0,25}$"
_MEASURED = (
    r"v?\d+(?:\.\d+)+.*|(?:.*-)?20\d\d-\d\d?-\d\d?.*|(?:19|20)\d\d-20\d\d|19\d\d-\d\d-\d\d|#[\da-f]{6}"
    r"|[$#]?[\d.-]{1,4}(?:[%+]|-?[a-z]{1,3}|-[a-z-]+)|[$#-][\d.]+|0x[\da-f]{1,8}[ul]*|\d{1,2}0-\d{1,3}0|\d*00-\d*00"
)
_ADDRESS = r".*@[\w-]+(?:\.[a-z]{2,})+|[\w.-]+(?:\.[a-z_]{2,})+|.*[@-]v?\d+\.[\dx].*|--?[a-z].*"
# Ids that an agent needs: credit_card_4421486, rel_108c9f, a booking's XAZ3C0.
_RECORD_ID = r"_?[a-z0-9]+(?:_[a-z0-9]+){2,}|[a-z]+_[\da-f]{5,}|(?-i:[A-Z0-9]{5,6}|[A-Z_]+_\d+)"
_PHONE = r"1[3-9]\d{9}|0(?:[- ]?\d){9,11}|\d{3}[- ]\d{3}[- ]\d{4}"


class Candidate(NamedTuple):
    """A value that could be a secret, with what the classifier is told of it."""

    secret: Secret
    features: set[str]


def find(text: str, request: str = "") -> Iterator[Secret]:
    """The candidates that the classifier takes for secrets. With a `request`, only its words count as hints."""
    for candidate in candidates(text, request):
        if load_classifier(WEIGHTS).probabilities(candidate.features)[SECRET] > THRESHOLD:
            yield candidate.secret


def candidates(text: str, request: str = "") -> Iterator[Candidate]:
    """Each value that could be a secret and has a hint within reach, on its line or in the request."""
    if request:
        values = [span for span in _values(text, request) if span[0] < 2 * _REACH]
        asked = [hint for _, hint in _hints(request)] if values else []
        yield from (_candidate(text, *span, asked[::-1], request) for span in values if asked and _is_free(text, *span))
        return
    offset, typed = 0, len(text) < _TYPED_CHARS and not pattern(_JSON_KEY).search(text)
    for line in text.split("\n"):
        worth_reading = pattern(_SIGN).search(line) or (typed and pattern("[a-z]{7}").search(line))
        values = list(_values(line)) if worth_reading else []
        hints = _hints(line, typed) if values else []
        for start, end in values if hints else ():
            near = hints[bisect_left(hints, (start - _REACH, "")) : bisect_left(hints, (end + _REACH, ""))]
            outside = sorted((abs(at - start), hint) for at, hint in near if hint == "@" or not start <= at < end)
            if outside and _is_free(text, offset + start, offset + end):
                yield _candidate(text, offset + start, offset + end, [hint for _, hint in outside])
        offset += len(line) + 1


def _hints(text: str, typed: bool = False) -> list[tuple[int, str]]:
    words = places(_ENGLISH_HINTS if text.isascii() else _KIND_OF, lower(text).replace("-", " "))
    made_up = [(match.start(), "@") for match in pattern(_MADE_UP).finditer(text)] if typed else []
    return sorted([*made_up, *((place, hint) for place, hint in words if starts_word(text, place))])


def _values(text: str, request: str = "") -> Iterator[tuple[int, int]]:
    for match in pattern(_VALUE).finditer(text):
        value = (match["run"] or match[0]).lstrip("*.").rstrip("*.-")
        if len(value) < 3:
            continue
        if value.strip("#").removesuffix("!").isdigit():
            value = value.rstrip("#!")
        start = match.start() + match[0].rfind(value)
        lead = request + text[max(0, start - 35) : start]
        if _could_be_secret(value) or (pattern(_ORDINARY).fullmatch(value) and pattern(_LABELLED).search(lead)):
            yield start, start + len(value)


def _could_be_secret(value: str) -> bool:
    digits = value.replace(" ", "").replace("-", "")
    if digits.isdigit():
        return 3 <= len(digits) <= 48 and not pattern(f"{_MEASURED}|{_PHONE}").fullmatch(value)
    if not 5 <= len(value) <= 200 or not pattern(r"(?=.*[a-z])(?:.*\d|.*[a-z][!@#$%^&]+[a-z])").match(value):
        return False
    return not pattern(f"{_MEASURED}|{_ADDRESS}|{_RECORD_ID}").fullmatch(value)


def _label(before: str) -> list[str]:
    """The words that name a value, last first. The last says what it is: `secretName` is a name, and no secret."""
    tokens = pattern(rf"{_PART}|\d+|[^-\s_]").findall(before)
    return list(dropwhile(_JOINING.__contains__, map(str.lower, reversed(tokens))))[:3]


def _is_operand(text: str, start: int, end: int) -> bool:
    """Whether a value is called, indexed, assigned to or computed with, or is part of a path or a longer number."""
    if text.endswith(" = ", 0, start) and pattern(r"[\w.]+").fullmatch(text, start, end):
        return True  # a constant or a variable, unless a secret's name says otherwise
    if text[start:end].isdigit() and pattern(r"(?:=|\w\([\w, ]*|\d[,:])$").search(text, max(0, start - 30), start):
        return True  # an argument, or the end of a longer number
    if names_database(text, start) or pattern(r"[(\[]|\":|/\S| ?=| [-+*] \d|(?<=\d)[,:]\d{2,3}\b").match(text, end):
        return True
    return (
        pattern(r"(?:[€£¥]|/[\w.-]*[/?]|[ '\"=~.]/\.?|//\w*:|;base64,)$").search(text, max(0, start - 30), start)
        is not None
    )


def _is_free(text: str, start: int, end: int) -> bool:
    """Whether nothing else accounts for a value."""
    return not any(explains(text, start, end) for explains in (_is_operand, is_name, is_placeholder, named_otherwise))


def _candidate(text: str, start: int, end: int, hints: list[str], request: str = "") -> Candidate:
    value = text[start:end]
    before, after = line_around(text, start, end)
    setting = _style(before + value + after) + (" quoted" if is_quoted(before) else "")
    form, kinds, label = _form(value), [_KIND_OF[hint] for hint in hints], _label(before[-_REACH:])
    runs = re.sub("[0-9]+", "0", re.sub("[a-z]+", "a", re.sub("[A-Z]+", "A", value)))[:6]  # Aa0! for Tulip88!
    parts = pattern(_PART).findall(value)
    roles = (f"{at} {_KIND_OF[hint]}" for at, word in enumerate(label) for hint in hints if word.startswith(hint))
    role = next(roles, "-")  # which word of the label is a hint, and of what

    features = {
        f"value {value.lower()}",  # a well-known name, such as Argon2, is learnt whole
        f"pattern {runs}",
        f"pattern {runs} in {setting}",
        f"{form} in {setting}",
        f"{form} of length {min(len(value) // 2, 8)}",
        f"{form} ends in {len(value) - len(value.rstrip('0123456789'))} digits",
        f"{form} ends {value[-2:]}" if value.isalpha() else f"{form} of {len(hints[:3])} hints",
        f"{len(parts[:5])} parts in {setting}",
        f"marks {before[-1:] + after[:1]!r}",
        f"role {role}",
        f"role {role[0]} in {setting}",
        f"{form} role {role}",
    }
    features |= {f"{form} near {kind}" for kind in kinds} | {f"{form} hint {hint}" for hint in hints}
    features |= {f"part {part.lower()}" for part in parts}
    neighbours = _next_to(before[-_REACH:], -1) | _next_to(after[:_REACH], 1)
    neighbours |= {f"label {' '.join(label[:count])}" for count in (1, 2, 3)}
    features |= neighbours | {f"{'number' if value[0].isdigit() else 'word'} {each}" for each in neighbours}
    if request:
        features |= {"asked", f"asked {form}", *(f"asked {gram}" for gram in _short_grams(request[-_REACH:]))}
    return Candidate(Secret(start, end, _kind(form, kinds)), features)


def _style(line: str) -> str:
    """Code, a sentence, or a line without the small words of one, such as a command."""
    if is_code(line):
        return "code"
    return "terse" if line.isascii() and STOP_WORDS.isdisjoint(line.lower().split()) else "prose"


def _short_grams(text: str) -> set[str]:
    """Words, and pairs of Chinese characters. Longer runs are too rare in the examples to learn from."""
    return {gram for gram in ngrams(text, pieces=False) if gram.count(" ") <= (0 if gram.isascii() else 1)}


def _next_to(side: str, direction: int) -> set[str]:
    """The three tokens nearest to the value on one side, which say most about it."""
    tokens = [*pattern(r"[a-z]+|\d+|\S").findall(side.lower())[::direction][:3], "|"]
    tokens = ["0" if token.isdigit() else token for token in tokens]
    return {f"{direction} {tokens[0]}", f"{direction} {' '.join(tokens[:2])}", *(f"{direction}~ {t}" for t in tokens)}


def _form(value: str) -> str:
    digits = value.replace(" ", "").replace("-", "")
    if digits.isdigit():
        if pattern(r"(?:19|20)\d\d|\d{1,2}00+").fullmatch(digits):
            return "round number"
        return f"{len(digits)} digits" if len(digits) < 12 else "long number"
    if pattern(r"(?-i:[a-z]+)").fullmatch(value):
        return "letters"
    if pattern(r"(?-i:[a-z]+\d{0,3}(?:[-_.](?:[a-z]+\d{0,3}|\d+))+)").fullmatch(value):
        return "joined words"
    if len(value) >= 20:
        return "long"
    if pattern(r"[!@#$%^&*]").search(value):
        return "symbols"
    return "capitals" if value.isupper() else "mixed"


def _kind(form: str, hinted: list[str]) -> str:
    """The nearest hinted kind whose values can have this form, or else the usual one for the form."""
    if form == "long number":
        possible = ["card number", "ID number"]
    elif form in ("9 digits", "10 digits", "11 digits"):
        possible = ["ID number", "password"]
    elif form.endswith(("digits", "number")):
        possible = ["security code", "PIN", "password"]
    else:
        possible = ["password", "API key", "ID number"] if form != "long" else ["API key", "password"]
    return next((kind for kind in hinted if kind in possible), possible[0])
