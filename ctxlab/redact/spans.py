"""Where a secret lies in a text, and the note that takes its place."""

import re
from functools import cache
from typing import NamedTuple

NOTE = r"\[(?:[^\[\]\n]{1,40} given|已提供[^\[\]\n]{1,40})\]"

_CHINESE = {
    "password": "密码",
    "PIN": "PIN码",
    "security code": "验证码",
    "API key": "密钥",
    "private key": "私钥",
    "recovery phrase": "助记词",
    "card number": "卡号",
    "ID number": "证件号",
}


class Span(NamedTuple):
    start: int
    end: int
    kind: str


def note(kind: str, chinese: bool) -> str:
    return f"[已提供{_CHINESE.get(kind, kind)}]" if chinese else f"[{kind} given]"


def plain(text: str) -> str:
    """The text with wide characters, spaces, dashes and quotes in their ASCII forms.

    NFKC would do more, but it changes lengths, and a span must point into the text as written.
    """
    return text if text.isascii() else text.translate(_plain_forms())


@cache
def _plain_forms() -> dict[int, int]:
    forms = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
    alike = {" ": "\u3000\u00a0\u2002\u2003\u2007\u2009\u202f", "-": "‐‑‒–−", '"': "“”「」『』", "'": "‘’"}
    return forms | {ord(other): ord(form) for form, others in alike.items() for other in others}


@cache
def pattern(source: str) -> re.Pattern[str]:
    """Compile on first use. In ASCII mode a Chinese character is no letter, so `\\b` holds where one touches."""
    return re.compile(source, re.ASCII | re.IGNORECASE)
