"""Secrets that nothing names: a value that could be one, near a word of logging in, paying or verifying.

"The bank texted me 482913" and "the bank charged me 482913" both have such a value and such a word, so a classifier
decides from the value's form and the words around it. `fitting/redaction.py` fits it.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ctxlab.redact.code import is_code, is_name, is_placeholder, is_quoted, line_around
from ctxlab.redact.shapes import named_otherwise, names_database
from ctxlab.redact.spans import Secret, lower, pattern, places, starts_word
from ctxlab.text.classifier import load_classifier, ngrams
from ctxlab.text.words import STOP_WORDS

WEIGHTS = Path(__file__).with_name("weights.tsv")
SECRET, HARMLESS = "secret", "harmless"
THRESHOLD = 0.5
_REACH = 70  # characters between a hint and a value

# For each kind, the starts of the words that suggest it.
_HINTS = {
    "password": "pas,pw,pss,psw,login,logon,log in,log on,log me,logg,sign in,sign on,sign me,signin,signed,cred,auth"
    ",admin,root,sudo,unauth,user,account,wifi,wi-fi,wpa,network,hotspot,router,lock,encrypt,decrypt,protected,get in"
    ",opens,let me in,mima,mail,email,typ,enter,connect,ssh,ssid,unzip,crack,hack,chpass,p/w,sign up,securestr"
    ",密,口令,登,账,帐,用户,无线,热点,解压,输,邮箱,服务器",
    "PIN": "pin,puk,unlock,atm,keypad,padlock,withdraw,combo,combination,alarm,cash,解锁,锁,取款,取钱,支付,付款",
    "security code": "code,otp,totp,2fa,mfa,factor,verif,sms,text,digit,cvv,cvc,csc,back of,sent,bank,messag,receiv"
    ",收到,发来,发过来,码,碼,验,驗,短信,位数,数字,背面,后面,银行",
    "API key": "key,token,secret,session,cookie,licen,serial,bearer,钥,令牌,序列",
    "card number": "card,visa,mastercard,amex,debit,charge,pay,卡,刷",
    "ID number": "ssn,ss#,soc,passport,tax,insurance,identity,national,sin ,ni number,id ,id:,证,證,护照,社保,实名",
}
_KIND_OF = {hint: kind for kind, hints in _HINTS.items() for hint in hints.split(",")}
_ENGLISH_HINTS = [hint for hint in _KIND_OF if hint.isascii()]

# Groups of digits, or a run of the characters that passwords and keys are made of.
_VALUE = r"(?<![\w$€£¥#.])\d{2,6}(?: \d{2,6})+(?![\w%]|[-.,:/]\d)|[\w!@#$%^&*+~.-]+"
_NO_WORD = r"[0-9!@#$%^&]"  # a value has one of these
_MEASURED = (
    r"v?\d+(?:\.\d+)+.*|(?:.*-)?20\d\d-\d\d?-\d\d?.*|(?:19|20)\d\d-20\d\d|19\d\d-\d\d-\d\d"
    r"|[$#]?[\d.-]+(?:[%+]|-?[a-z]{1,3}|-[a-z-]+)|[$#-][\d.]+|0x[\da-f]{1,8}|\d{1,2}0-\d{1,3}0|\d*00-\d*00"
)
_ADDRESS = r".*@[\w-]+(?:\.[a-z]{2,})+|[\w.-]+(?:\.[a-z_]{2,})+|.*[@-]v?\d+\.[\dx].*|--?[a-z].*"
# Ids that an agent needs: credit_card_4421486, a booking's XAZ3C0.
_RECORD_ID = r"_?[a-z0-9]+(?:_[a-z0-9]+){2,}|[a-z]+_\d{5,}|(?-i:[A-Z0-9]{5,6}|[A-Z_]+_\d+)"
_PHONE = r"1[3-9]\d{9}|0\d{2,3}[- ]?\d{7,8}|\d{3}[- ]\d{3}[- ]\d{4}"


class Candidate(NamedTuple):
    """A value that could be a secret, with what the classifier is told of it."""

    secret: Secret
    features: set[str]


def find(text: str, lowered: str, request: str = "") -> Iterator[Secret]:
    """The candidates that the classifier takes for secrets. With a `request`, only its words count as hints."""
    for candidate in candidates(text, lowered, request):
        if load_classifier(WEIGHTS).probabilities(candidate.features)[SECRET] > THRESHOLD:
            yield candidate.secret


def candidates(text: str, lowered: str, request: str = "") -> Iterator[Candidate]:
    """Each value that could be a secret and has a hint within reach, on its line or in the request."""
    if not pattern(_NO_WORD).search(text):
        return
    if request:
        asked = [hint for _, hint in _hints(request, lower(request))]
        for start, end in _values(text, 0, 2 * _REACH) if asked else ():
            yield _candidate(text, start, end, asked[::-1], request)
        return
    hints = _hints(text, lowered)
    for stretch in _stretches(text, hints):
        for start, end in _values(text, *stretch):
            first, last = max(stretch[0], start - _REACH), min(stretch[1], end + _REACH)
            near = hints[bisect_left(hints, (first, "")) : bisect_left(hints, (last, ""))]
            outside = sorted((abs(place - start), hint) for place, hint in near if not start <= place < end)
            if outside:
                yield _candidate(text, start, end, [hint for _, hint in outside])


def _hints(text: str, lowered: str) -> list[tuple[int, str]]:
    found = places(_ENGLISH_HINTS if text.isascii() else _KIND_OF, lowered)
    return sorted((place, hint) for place, hint in found if starts_word(text, place))


def _stretches(text: str, hints: list[tuple[int, str]]) -> list[list[int]]:
    """The parts of the hints' lines that lie within reach of them."""
    stretches: list[list[int]] = []
    for place, _ in hints:
        start = max(0, place - _REACH, text.rfind("\n", max(0, place - _REACH), place) + 1)
        end = text.find("\n", place, place + _REACH)
        end = place + _REACH if end < 0 else end
        if stretches and start <= stretches[-1][1]:
            stretches[-1][1] = end
        else:
            stretches.append([start, end])
    return stretches


def _values(text: str, first: int, last: int) -> Iterator[tuple[int, int]]:
    """The whole values that lie in a stretch of the text or cross its ends."""
    while first > 0 and last - first < 2 * _REACH + 200 and pattern(_VALUE).match(text, first - 1, first):
        first -= 1
    if not pattern(_NO_WORD).search(text, first, last):
        return
    for match in pattern(_VALUE).finditer(text, first, last + 200):
        if match.start() >= last:
            return
        if match[0].isalpha():
            continue
        value = match[0].lstrip("*.").rstrip("*.-")
        if value[:-1].isdigit():
            value = value.removesuffix("!")
        start = match.start() + match[0].find(value)
        end = start + len(value)
        if _could_be_secret(value) and not any(rules_out(text, start, end) for rules_out in _EXCEPTIONS):
            yield start, end


def _could_be_secret(value: str) -> bool:
    digits = value.replace(" ", "").replace("-", "")
    if digits.isdigit():
        return 3 <= len(digits) <= 19 and not pattern(f"{_MEASURED}|{_PHONE}").fullmatch(value)
    if not 5 <= len(value) <= 200 or not pattern(r"(?=.*[a-z])(?:.*\d|.*[a-z][!@#$%^&]+[a-z])").match(value):
        return False
    return not pattern(f"{_MEASURED}|{_ADDRESS}|{_RECORD_ID}").fullmatch(value)


def _is_operand(text: str, start: int, end: int) -> bool:
    """Whether a value is called, indexed, assigned to or computed with, or is part of a path or a longer number."""
    if text.endswith(" = ", 0, start):  # unquoted, so a constant or a variable, unless a secret's name says otherwise
        return True
    if text[start:end].isdigit() and pattern(r"(?:=|\w\([\w, ]*|\d[,:])$").search(text, max(0, start - 30), start):
        return True  # an argument, or the end of a longer number
    if names_database(text, start) or pattern(r"[(\[]|/\S| ?=| [-+*] \d|(?<=\d)[,:]\d{2,3}\b").match(text, end):
        return True
    return pattern(r"(?:[€£¥]|/[\w.-]*[/?]|[ '\"=]/)$").search(text, max(0, start - 30), start) is not None


_EXCEPTIONS = (_is_operand, is_name, is_placeholder, named_otherwise)


def _candidate(text: str, start: int, end: int, hints: list[str], request: str = "") -> Candidate:
    value = text[start:end]
    before, after = line_around(text, start, end)
    setting = _style(before + value + after) + (" quoted" if is_quoted(before) else "")
    before, after = before[-_REACH:], after[:_REACH]
    form = _form(value)
    kinds = [_KIND_OF[hint] for hint in hints]

    features = {
        f"form {form}",
        f"value {value.lower()}",  # a well-known name, such as Argon2, is learnt whole
        f"value {value.lower()} in {setting}",
        f"pattern {_pattern_of(value)}",
        f"pattern {_pattern_of(value)} in {setting}",
        f"{form} in {setting}",
        f"{form} of length {min(len(value) // 2, 8)}",
        f"{form} ends in {len(value) - len(value.rstrip('0123456789'))} digits",
        f"nearest {hints[0]}",
        f"nearest {hints[0]} in {setting}",
        f"{form} {_place_of(hints[0], before, after)}",
        f"{kinds[0]} {_place_of(hints[0], before, after)}",
        f"marks {before[-1:]}{after[:1]}",
    }
    features |= {f"{form} near {kind}" for kind in kinds} | {f"{form} hint {hint}" for hint in hints}
    features |= {f"hint {hint}" for hint in hints}
    features |= {f"part {part}" for part in re.findall("[a-z]{2,}", value.lower())}
    neighbours = _next_to(before, -1) | _next_to(after, 1)
    features |= neighbours | {f"{'number' if value[0].isdigit() else 'word'} {each}" for each in neighbours}
    if request:
        features |= {"asked", f"asked {form}", *(f"asked {gram}" for gram in _short_grams(request[-_REACH:]))}
    return Candidate(Secret(start, end, _kind(form, kinds)), {re.sub(r"\s", " ", each) for each in features})


def _style(line: str) -> str:
    """Code, a sentence, or a line without the small words of one, such as a command."""
    if is_code(line):
        return "code"
    return "terse" if line.isascii() and STOP_WORDS.isdisjoint(line.lower().split()) else "prose"


def _place_of(hint: str, before: str, after: str) -> str:
    """On which side of the value a hint lies, how far away, and whether in the same clause."""
    if hint in before.lower():
        side, between = "before", before.lower().rpartition(hint)[2]
    elif hint in after.lower():
        side, between = "after", after.lower().partition(hint)[0]
    else:
        return "elsewhere"
    distance = len(pattern(r"[a-z]+|[^\x00-\x7f]{1,2}").findall(between))
    return f"{side} {min(distance, 5)}" + (" apart" if pattern(r"[,.;。]").search(between) else "")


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
    if len(value) >= 20:
        return "long"
    if pattern(r"[!@#$%^&*]").search(value):
        return "symbols"
    return "capitals" if value.isupper() else "mixed"


def _pattern_of(value: str) -> str:
    """The value's runs of capitals, small letters and digits: `Aa0!` for `Tulip88!`."""
    return re.sub("[0-9]+", "0", re.sub("[a-z]+", "a", re.sub("[A-Z]+", "A", value)))[:6]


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
