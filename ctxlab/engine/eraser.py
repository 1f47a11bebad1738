"""Finds a text however it was written (letter case, width, spacing, JSON escapes) and takes it out of a message."""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from ctxlab.engine.state import ERASED
from ctxlab.errors import InputError
from ctxlab.messages import MessageDict, content_text, media_parts
from ctxlab.text.words import fold

_CHARACTER = re.compile(r".", re.DOTALL)
# JSON inside JSON doubles its backslashes at each level.
_ESCAPED = re.compile(
    r"\\{1,8}u(d[89ab][\da-f]{2})\\{1,8}u(d[c-f][\da-f]{2})|\\{1,8}u([\da-f]{4})|\\{1,8}(?-i:([nrt\"/]))|\\\\|.",
    re.DOTALL | re.IGNORECASE,
)
_STRUCTURE = frozenset(
    """role content name time type text refusal id tool_call_id tool_calls function arguments url detail format
    image_url input_audio file file_data filename data description parameters properties required""".split()  # noqa: SIM905
)
_UNTOUCHED = ("role", "type", "time", "detail", "format")
_NAMES = ("name", "id", "tool_call_id")
_MEDIA = re.compile(r"data:[\w/+.-]+;base64,|[A-Za-z0-9+/]{1024}")


class Eraser:
    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"name the text to forget; got {text!r}")
        self._quotes = '"' in text
        pattern = r"\s+".join(map(re.escape, _plain(text).split()))
        self._pattern = re.compile(re.sub(r"(?:\\\\)+", lambda _: r"\\{1,8}", pattern))

    def finds(self, text: str) -> bool:
        return self.text(text) != text

    def text(self, text: str, mark: str = ERASED) -> str:
        if "\\" in text and self._pattern.search(_plain(_ESCAPED.sub(_unescaped, text))):
            text = self._without(text, _ESCAPED, mark)
        return self._without(text, _CHARACTER, mark) if self._pattern.search(_plain(text)) else text

    def name(self, name: str) -> str:
        """Chat APIs allow only letters, digits, _ and - in names and ids."""
        return self.text(name, "_")

    def message(self, data: MessageDict) -> MessageDict:
        erased: MessageDict = self.request(data)
        if isinstance(erased.get("content"), list) and self.finds(whole := content_text(erased)):  # across parts
            erased["content"] = [{"type": "text", "text": self.text(whole)}, *media_parts(erased)]
        return erased

    def request(self, value: Any, key: str = "") -> Any:
        """Part of a request to a chat API, which stays valid: roles, times, types and media are left alone."""
        if isinstance(value, list):
            return [self.request(item, key) for item in value]
        if key == "arguments":
            return self._arguments(value)
        if isinstance(value, dict):
            return {k if k in _STRUCTURE else self.text(k): self.request(item, k) for k, item in value.items()}
        if key in _UNTOUCHED or (key in ("url", "image_url", "data", "file_data") and _MEDIA.match(str(value))):
            return value
        return self.name(value) if key in _NAMES and isinstance(value, str) else self._data(value)

    def _arguments(self, arguments: Any) -> Any:
        """They stay JSON even where the text was a bare number."""
        if not isinstance(arguments, str):
            return self._data(arguments)
        if not self.finds(arguments):
            return arguments
        try:
            erased = json.dumps(self._data(json.loads(arguments)), ensure_ascii=False).encode().decode()
        except (ValueError, RecursionError):
            return self.text(arguments)
        spans_values = self._quotes and self.finds(erased)
        return json.dumps({"excerpt": self.text(erased)}, ensure_ascii=False) if spans_values else erased

    def _data(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._data(item) for item in value]
        if isinstance(value, dict):
            return {self.text(key): self._data(item) for key, item in value.items()}
        if isinstance(value, bool | None):
            return value
        return erased if (erased := self.text(str(value))) != str(value) else value

    def _without(self, text: str, unit: re.Pattern[str], mark: str) -> str:
        pieces, done = [], 0
        for start, end in self._places(text, unit):
            pieces += [text[done:start], mark]
            done = end
        return "".join(pieces) + text[done:]

    def _places(self, text: str, unit: re.Pattern[str]) -> Iterator[tuple[int, int]]:
        """Folding changes lengths (ß, ﬁ, é), so each place in the folded text is mapped back."""
        forms, origins, size = [], {}, 0
        for found in unit.finditer(text):
            origins[size] = found.start()
            forms.append(_plain(found[0] if len(found[0]) == 1 else _unescaped(found)))
            size += len(forms[-1])
        origins[size] = len(text)
        for match in self._pattern.finditer("".join(forms)):
            if match.start() in origins and match.end() in origins:  # 하 is not in 한, though its letters are
                yield origins[match.start()], origins[match.end()]


def _plain(text: str) -> str:
    """Decomposed, so that a text folds to the same as its characters do one by one. İ and ı count as i."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFD", fold(text.replace("İ", "i").replace("ı", "i")))


def _unescaped(found: re.Match[str]) -> str:
    high, low, code, letter = found.groups()
    if high:
        return bytes.fromhex(high + low).decode("utf-16-be")
    if code:
        return chr(int(code, 16))
    return (" " if letter in "nrt" else letter) if letter else found[0][0]
