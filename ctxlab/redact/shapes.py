"""Secrets that their own shape gives away: vendors' keys, passwords in URLs and commands, and checksummed numbers."""

from collections.abc import Iterator

from ctxlab.redact.code import is_placeholder
from ctxlab.redact.spans import Secret, pattern, places

_VENDOR_KEYS = (
    r"sk-(?=[\w-]{0,200}\d|[a-z]{16})[\w-]{16,}|[sr]k_(?:live|test)_\w{10,}|whsec_\w{20,}|gh[pousr]_\w{20,}"
    r"|github_pat_\w{20,}|glpat-[\w-]{16,}|(?:hf|npm|gsk|r8|shpat|dop_v1)_[a-z0-9]{20,}|pypi-AgE[\w-]{20,}"
    r"|(?:xox[abeprs]|xapp)-[\w-]{10,}|(?:xai|pplx|nvapi)-(?=[a-z0-9]{20}|[\w-]{60})[\w-]+|AIza[\w-]{30,}"
    r"|ya29\.[\w.-]{19,}\w|GOCSPX-[\w-]{20,}|(?-i:(?:AKIA|ASIA)[A-Z0-9]{16}|(?:LTAI|AKID)\w{12,})"
    r"|SG\.[\w-]{16,}\.[\w-]{16,}|eyJ[\w-]{8,}\.[\w-]{8,}(?:\.[\w-]+){0,3}|\d{8,10}:AA[\w-]{30,}"
)
_VENDOR_STEMS = (
    "sk- k_live k_test whsec ghp_ gho_ ghu_ ghs_ ghr_ github_pat glpat hf_ npm_ gsk_ r8_ shpat dop_v1 pypi-age xox "
    "xapp xai- pplx nvapi aiza ya29 gocspx akia asia ltai akid sg. eyj :aa"
)
# Without its last line, a key runs to the first character that cannot be part of one.
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?:(?:[^-]|-(?!----))*+-----END [A-Z ]{1,50}-----"
    r"|(?:(?:\s|\\[rn])*+[a-z0-9+/=]{16,}+)*+)"
)
# The commands that take a password by a flag of their own, and what stands before it.
_FLAGS = {
    "curl": r"(?:-u|--user) +[^\s:]{1,100}:",
    "mysql": "-p",
    "mariadb": "-p",
    "sshpass": "-p ?",
    "redis-cli": "-a ",
    "zip": "-P ",
    "unzip": "-P ",
    "7z": "-p",
    "smbclient": r"-U [^\s%]{1,100}%",
    "htpasswd": r"-\w*b\w* \S+ \S+ ",
}
_ARGUMENTS = r"[^\n|;&]{0,200}?(?<= )"
_ARGUMENT = r"""["']?((?<=")[^"\n]{1,200}(?=")|(?<=')[^'\n]{1,200}(?=')|[^\s"'`-][^\s"'`]*)"""
_NO_PATH = rf"(?!\S*[/:]){_ARGUMENT}"
# The kind; plain text that the pattern needs, which is quick to rule out; the pattern, whose one group is the secret.
_SHAPES = (
    ("API key", _VENDOR_STEMS, rf"(?:(?<![\w-])|(?<=\\n)|(?<=/bot))({_VENDOR_KEYS})"),
    ("API key", "bearer", r"\bbearer +((?=[a-z._~+/-]{0,40}\d)[\w.~+/-]{7,}[\w=]=*)"),
    ("API key", "authorization", r"""authorization[\\"' :=]{1,8}(?:basic|bearer|token) +([\w.~+/=-]{8,})"""),
    ("API key", "hooks", r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,})"),
    ("API key", "=", r"[?&](?:key|sig|signature|auth|code|session_?id|x-amz-signature)=([\w%.~+/=-]{16,})"),
    ("password", "://", r"""://[^\s/:@"']{0,100}:(?!\d{1,5}[/?,"])([^\s/"']{1,200})@[\w\[]"""),
    ("password", "identified", r"""\bidentified (?:with \w+ )?by ['"]([^\s'"]+)"""),
    ("password", "pass:", r"-pass(?:in|out)? pass:(\S+)"),
    *(("password", command, rf"\b{command}{_ARGUMENTS}(?-i:{flag}){_ARGUMENT}") for command, flag in _FLAGS.items()),
    # Most other clients take a password by -p, -P or -w, after the user's name. A number there is a port.
    ("password", "-u -d", rf"(?<= )(?-i:-[uUD]|--user(?:name)?)[ =]{_ARGUMENTS}-[pw] (?=\S*[a-z]){_NO_PATH}"),
)
_SPLIT_SHAPES = [(kind, stems.split(), shape) for kind, stems, shape in _SHAPES]
_STEMS = {stem for _, stems, _ in _SPLIT_SHAPES for stem in stems}

_DIGIT_GROUPS = r"(?<![0-9a-z+])(?<!\d\.)\d++(?:(?: {1,2}| ?- ?|\.(?=\d{4}\b))\d++)*+(?: ?x\b)?"
_ISSUED = r"4\d{12}(?:\d{3}){0,2}|(?:5[0-8]|2[2-7]|35)\d{14}|3[47]\d{13}|3[068]\d{12}|6\d{15,18}"
_RESIDENT = r"[1-8]\d{5}(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])\d{3}[\dX]"
_SSN = r"(?<![\w-])(?!000|666|9)\d{3}-\d\d-\d{4}(?![\w]|-\d)"
_INSURANCE = r"\b(?-i:[A-CEGHJ-PR-TW-Z]{2} \d\d \d\d \d\d [A-D])\b"

# What else a long number can be. One in ten passes Luhn's check by chance, so its name decides.
_OTHER_NAMES = (
    r"\b(?:order|tracking|booking|reservation|confirmation|reference|ref|invoice|ticket|serial|transaction|case"
    r"|receipt|parcel|shipment|waybill|part|product|item|model|policy|member(?:ship)?|loyalty|phone|mobile|tel|fax"
    r"|imei|isbn|sku|ord|inv)(?:[ _-]?(?:number|num|no|id|code))?s?\b"
    r"|订单|工单|单号|运单|快递|流水号|编号|序列号|票号|型号|会员号|电话|手机|座机"
)
_NAMED_BEFORE = (
    rf"(?:{_OTHER_NAMES})(?: (?:for|of|on) (?:(?!card|pay)[\w'-]+ ){{1,5}}(?:is|was))?"
    r"""(?:[-\s\\"'*:#=.,(\[、\d]|\b(?:is|was|are|and|it's)\b|[号码是为和])*+$"""
)
_NAMED_AFTER = rf"[ ,]*(?:(?:is|was|that's) (?:my|the|our|your) |这?是(?:我的|您的)?)(?:{_OTHER_NAMES})"
_ASKED = r"(?:order|tracking|booking|reference|invoice|serial|transaction) (?:number|id)|单号|订单编号|流水号|序列号"
_ALSO_ASKED = r"card|\bssn|social|identity|卡|身份证"


def find(text: str, lowered: str) -> Iterator[Secret]:
    """Keys, and passwords in URLs and commands."""
    if "-----begin" in lowered:
        yield from (Secret(*match.span(), "private key") for match in pattern(_PRIVATE_KEY).finditer(text))
    present = set(filter(lowered.__contains__, _STEMS))
    for kind, stems, shape in _SPLIT_SHAPES if present else ():
        for line in _lines_with(present.intersection(stems), lowered):
            for match in pattern(shape).finditer(text, *line):
                if not is_placeholder(text, *match.span(1)) and not names_database(text, match.start(1)):
                    yield Secret(*match.span(1), kind)


def numbers(text: str) -> Iterator[Secret]:
    """Card and ID numbers, unless the text calls them something else."""
    if pattern(r"[0-9][0-9](?:\d(?:[ .-]{0,3}\d){10}|\d-\d\d-\d{4}| \d\d \d\d [a-d])").search(text):
        yield from (secret for secret in _numbers(text) if not named_otherwise(text, secret.start, secret.end))


def named_otherwise(text: str, start: int, end: int) -> bool:
    """Whether a value is called an order number, a phone number or the like."""
    before = text[max(0, start - 80) : start]
    return bool(pattern(_NAMED_BEFORE).search(before) or pattern(_NAMED_AFTER).match(text, end))


def asked_otherwise(text: str, secret: Secret, request: str) -> bool:
    """Whether a number answers a request for an order number or the like."""
    before = text[max(0, secret.start - 80) : secret.start]
    return bool(pattern(_ASKED).search(request)) and not pattern(_ALSO_ASKED).search(f"{request} {before}")


def _lines_with(stems: set[str], lowered: str) -> Iterator[tuple[int, int]]:
    end = -1
    for place in sorted(place for place, _ in places(stems, lowered)):
        if place > end:
            start, end = lowered.rfind("\n", 0, place) + 1, lowered.find("\n", place)
            end = len(lowered) if end < 0 else end
            yield start, end


def names_database(text: str, start: int) -> bool:
    """In `mysql -u root -p shop`, the client asks for the password and `shop` is the database."""
    before = text[max(0, start - 100) : start]
    return before.endswith("-p ") and pattern(r"\b(?:mysql|mariadb)[^\n]*$").search(before) is not None


def _numbers(text: str) -> Iterator[Secret]:
    for shape in (_SSN, _INSURANCE):
        yield from (Secret(*match.span(), "ID number") for match in pattern(shape).finditer(text))
    for run in pattern(_DIGIT_GROUPS).finditer(text):
        if len(run[0]) < 13:
            continue
        # An expiry date or a second number may follow, so each stretch of whole groups is a candidate.
        groups = list(pattern(r"\d+x?|x").finditer(text, *run.span()))
        for first, opening in enumerate(groups):
            digits = ""
            for group in groups[first : first + 6]:
                digits += group[0].upper()
                if len(digits) > 19:
                    break
                if len(digits) >= 13 and (kind := _checked_kind(digits)):
                    yield Secret(opening.start(), group.end(), kind)
                if len(group[0]) < 3:
                    break


def _checked_kind(digits: str) -> str | None:
    from stdnum import luhn

    # A birth date in the right place is rarer by chance than a right checksum, and a mistyped ID is still private.
    if pattern(_RESIDENT).fullmatch(digits):
        return "ID number"
    return "card number" if pattern(_ISSUED).fullmatch(digits) and luhn.is_valid(digits) else None
