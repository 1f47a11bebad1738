"""Where a secret lies in a text, and the note that takes its place."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from ctxlab.text.words import sentences

NOTE = r"\[(?:[^\[\]\n]{1,40} given|已提供[^\[\]\n]{1,40})\]"
REQUEST_CHARS = 300  # of a message's end, where a request for a secret is looked for
_BRIEF_CHARS = 40

_REQUEST = (
    r"[?:]$|\b(?:enter|provide|give|tell|send|share|need|type|confirm|choose|read|here is|here's)\b"
    r"|请|提供|输入|告诉|多少|什么|需要|发|如下"
)
_UNUSUAL = "[\u00a0\u2002-\u2212\u3000-\u300f\uff01-\uff5e]+"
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


class Secret(NamedTuple):
    """Where a secret lies in a text.

    Args:
        start: The position of its first character.
        end: The position after its last.
        kind: Such as "password".

    >>> secret = Secret(10, 14, "PIN")
    >>> "My PIN is 4821"[secret.start : secret.end]
    '4821'
    """

    start: int
    end: int
    kind: str


def note(kind: str, chinese: bool) -> str:
    """What takes the place of a secret of this kind."""
    return f"[已提供{_CHINESE.get(kind, kind)}]" if chinese else f"[{kind} given]"


def plain(text: str) -> str:
    """The text with wide characters, spaces, dashes and quotes in their ASCII forms.

    NFKC would do more, but it changes lengths, and a span must point into the text as written.
    """
    return text if text.isascii() else pattern(_UNUSUAL).sub(lambda run: run[0].translate(_plain_forms()), text)


def unescaped(text: str) -> tuple[str, Callable[[int], int]]:
    """The text with JSON's escapes of non-ASCII characters decoded, and a map from its positions to the original's."""
    places, lost = list[int](), [0]

    def decoded(escape: re.Match[str]) -> str:
        places.append(escape.start() - lost[-1])
        lost.append(lost[-1] + len(escape[0]) - 1)
        return chr(int(escape[1], 16))

    text = pattern(r"\\{1,2}u(?!00[0-7])([0-9a-f]{4})").sub(decoded, text) if "\\u" in text else text
    return text, lambda place: place + lost[bisect_left(places, place)]


def lower(text: str) -> str:
    """The text in lower case, with every position unchanged."""
    return text.replace("İ", "i").lower()  # the one letter whose lower case is longer


def places(words: Iterable[str], lowered: str) -> Iterator[tuple[int, str]]:
    """Each place at which one of these words occurs. A search for plain text is far quicker than a pattern's."""
    for word in filter(lowered.__contains__, words):
        place = lowered.find(word)
        while place >= 0:
            yield place, word
            place = lowered.find(word, place + len(word))


def starts_word(text: str, place: int) -> bool:
    """Whether a word starts here, counting the parts of `api_key` and `apiKey` as words."""
    return pattern(r"[^a-z]|(?<![a-z])|(?<=\\n)|(?-i:(?<=[a-z])[A-Z])").match(text, place) is not None


def last_request(previous: str) -> str:
    """The closing sentences of a message that ask for something or announce it, as "Here is my PIN:" does."""
    return " ".join(part for part in sentences(previous[-REQUEST_CHARS:])[-3:] if pattern(_REQUEST).search(part))


def prompt_for(reply: str, previous: str) -> str:
    """The part of the message before that a reply may answer.

    A brief reply answers its last sentences even if they ask nothing, as "482913" does "A code is on its way."
    """
    is_brief = len(reply) <= _BRIEF_CHARS
    return " ".join(sentences(previous[-REQUEST_CHARS:])[-2:]) if is_brief else last_request(previous)


@cache
def _plain_forms() -> dict[int, int]:
    forms = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
    alike = {" ": "\u3000\u00a0\u2002\u2003\u2007\u2009\u202f", "-": "‐‑‒–−", '"': "“”「」『』", "'": "‘’"}
    return forms | {ord(other): ord(form) for form, others in alike.items() for other in others}


@cache
def pattern(source: str) -> re.Pattern[str]:
    """Compile on first use. In ASCII mode a Chinese character is no letter, so `\\b` holds where one touches."""
    return re.compile(source, re.ASCII | re.IGNORECASE)
