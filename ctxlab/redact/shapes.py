"""Secrets that their own shape gives away: vendors' keys, credentials in URLs, and numbers with a checksum."""

from collections.abc import Iterator

from ctxlab.redact.spans import Span, pattern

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
# The kind; plain text that the pattern needs, which is quick to rule out; the pattern, whose one group is the secret.
_SHAPES = (
    (
        "private key",
        "-----begin",
        # Without its last line, a key runs to the first character that cannot be part of one.
        r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?:(?:[^-]|-(?!----))*+-----END [A-Z ]{1,50}-----"
        r"|(?:(?:\s|\\[rn])*+[a-z0-9+/=]{16,}+)*+))",
    ),
    ("API key", _VENDOR_STEMS, rf"(?:(?<![\w-])|(?<=\\n)|(?<=/bot))({_VENDOR_KEYS})"),
    ("API key", "bearer", r"\bbearer +((?=[a-z._~+/-]{0,40}\d)[\w.~+/-]{7,}[\w=]=*)"),
    ("API key", "authorization", r"""authorization[\\"' :=]{1,8}(?:basic|bearer|token) +([\w.~+/=-]{8,})"""),
    ("API key", "hooks", r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,})"),
    ("API key", "=", r"[?&](?:key|sig|signature|auth|code|session_?id|x-amz-signature)=([\w%.~+/=-]{16,})"),
    ("password", "://", r"""://[^\s/:@"']{0,100}:(?!\d{1,5}[/?,"])([^\s/"']{1,200})@[\w\[]"""),
    (
        "password",
        "login credentials",
        r"\b(?:login|credentials)(?: is| are|:) [^\s/]{1,60}(?: ?/ ?| and )"
        r"(?=[a-z]{0,40}[\d@#$%^&*])([!-~]{3,99}[^\s.,])",
    ),
    ("password", "curl", r"""\bcurl [^\n]{0,200}?(?<= )(?:-u|--user) +["']?[^\s:]{1,100}:([^\s"']+)"""),
    ("password", "mysql", r"""\bmysql\w{0,8} [^\n]{0,200}?(?<= )(?-i:-p)["']?([^\s"']+)"""),
)
_SPLIT_SHAPES = [(kind, stems.split(), shape) for kind, stems, shape in _SHAPES]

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
    r"|订单|单号|运单|快递|流水号|编号|序列号|票号|型号|会员号|电话|手机|座机"
)
_NAMED_BEFORE = (
    rf"(?:{_OTHER_NAMES})(?: (?:for|of|on) (?:(?!card|pay)[\w'-]+ ){{1,5}}(?:is|was))?"
    r"""(?:[-\s\\"'*:#=.,(\[、\d]|\b(?:is|was|are|and|it's)\b|[号码是为和])*+$"""
)
_NAMED_AFTER = rf"[ ,]*(?:(?:is|was|that's) (?:my|the|our|your) |这?是(?:我的|您的)?)(?:{_OTHER_NAMES})"
_ASKED = r"(?:order|tracking|booking|reference|invoice|serial|transaction) (?:number|id)|单号|订单编号|流水号|序列号"
_ALSO_ASKED = r"card|\bssn|social|identity|卡|身份证"


def find(text: str, lowered: str, request: str) -> Iterator[Span]:
    for kind, stems, shape in _SPLIT_SHAPES:
        if any(map(lowered.__contains__, stems)):
            yield from (Span(*match.span(1), kind) for match in pattern(shape).finditer(text))
    if pattern(r"\d\d(?:\d(?:[ .-]{0,3}\d){10}|\d-\d\d-\d{4}| \d\d \d\d [a-d])").search(text):
        yield from (span for span in _numbers(text) if not _named_otherwise(text, span, request))


def _numbers(text: str) -> Iterator[Span]:
    for shape in (_SSN, _INSURANCE):
        yield from (Span(*match.span(), "ID number") for match in pattern(shape).finditer(text))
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
                    yield Span(opening.start(), group.end(), kind)
                if len(group[0]) < 3:
                    break


def _checked_kind(digits: str) -> str | None:
    from stdnum import luhn

    # A birth date in the right place is rarer by chance than a right checksum, and a mistyped ID is still private.
    if pattern(_RESIDENT).fullmatch(digits):
        return "ID number"
    return "card number" if pattern(_ISSUED).fullmatch(digits) and luhn.is_valid(digits) else None


def _named_otherwise(text: str, span: Span, request: str) -> bool:
    before = text[max(0, span.start - 80) : span.start]
    if pattern(_NAMED_BEFORE).search(before) or pattern(_NAMED_AFTER).match(text, span.end):
        return True
    return bool(pattern(_ASKED).search(request)) and not pattern(_ALSO_ASKED).search(f"{request} {before}")
