"""Finds a text however it was written (letter case, width, spacing, JSON escapes) and takes it out of a message."""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from ctxlab.content import TEXT_KEYS, text_block, text_of, type_of, valid_unicode
from ctxlab.errors import InputError
from ctxlab.messages import ERASED, MessageDict, thinking_text, without_thinking
from ctxlab.text.words import fold

_CHARACTER = re.compile(r".", re.DOTALL)
# JSON inside JSON doubles its backslashes at each level.
_ESCAPED = re.compile(
    r"\\{1,8}u(d[89ab][\da-f]{2})\\{1,8}u(d[c-f][\da-f]{2})|\\{1,8}u([\da-f]{4})|\\{1,8}(?-i:([nrt\"/]))|\\\\|.",
    re.DOTALL | re.IGNORECASE,
)
# The keys that chat APIs define. Under any other key of a message lies the user's own data.
_STRUCTURE = frozenset(
    """role content name time type text refusal id tool_call_id tool_calls function arguments url detail format
    image_url input_audio file file_data filename data description parameters properties required source media_type
    tool_use_id is_error thinking signature cache_control reasoning_content custom input title
    toolUse toolResult toolUseId status json image document bytes cachePoint""".split()  # noqa: SIM905
)
_UNTOUCHED = ("role", "type", "time", "detail", "format", "media_type", "signature", "status")
_NAMES = ("name", "id", "tool_call_id", "tool_use_id", "toolUseId")
_MESSAGE_KEYS = ("role", "time", "name", "content", "tool_calls", "tool_call_id")
_MEDIA_KEYS = ("url", "image_url", "data", "file_data", "bytes")
_MEDIA = re.compile(r"data:[\w/+.-]+;base64,|[A-Za-z0-9+/]{1024}")

_SPACES = r"\s\u00ad\u200b-\u200d\u2060\ufeff"  # with the invisible ones
_NUMBER_MARKS = r"\-\u2010-\u2015.()"
_LONG_NUMBER = 7  # digits: a phone, card or ID number, which people group in many ways
_LETTER = r"[a-z\u00df-\u06ff]"  # of the alphabets that put spaces between words
_SHORTEST_RESPACED = 4  # letters or digits; "12" is not "1 2"


class Eraser:
    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"name the text to forget; got {text!r}")
        self._quotes = '"' in text
        plain = _plain(valid_unicode(text))
        self._pattern = re.compile("|".join(filter(None, (_as_spaced(plain), _respaced(plain)))))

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
        if self.finds(thinking_text(data)):  # it may be signed, and then no API would take it back changed
            data = without_thinking(data)
        erased: MessageDict = {}
        for key, value in data.items():
            erased[self._key(key)] = self._request(value, key) if key in _MESSAGE_KEYS else self._data(value)
        if isinstance(erased.get("content"), list):
            erased["content"] = self._across_parts(erased["content"])
        return erased

    def tools(self, schemas: Any) -> Any:
        return self._request(schemas, schema=True)

    def _across_parts(self, blocks: list[Any]) -> list[Any]:
        """Where the text runs from one text part into the next, those parts become one."""
        places = [place for place, block in enumerate(blocks) if type_of(block) in TEXT_KEYS]
        if not self.finds(whole := "\n".join(text_of(blocks[place]) for place in places)):
            return blocks
        others = [block for block in blocks[places[0] :] if type_of(block) not in TEXT_KEYS]
        return [*blocks[: places[0]], text_block(self.text(whole)), *others]

    def _request(self, value: Any, key: str = "", *, schema: bool = False) -> Any:
        """Part of a request to a chat API, which stays valid: roles, times, types and media are left alone."""
        if key == "arguments":
            return self._arguments(value)
        if not schema and (key in ("input", "json") or key not in _STRUCTURE):
            return self._data(value)
        if isinstance(value, list):
            return [self._request(item, key, schema=schema) for item in value]
        if isinstance(value, dict):
            return {self._key(inner): self._request(item, inner, schema=schema) for inner, item in value.items()}
        if key in _UNTOUCHED or (key in _MEDIA_KEYS and _MEDIA.match(str(value))):
            return value
        return self.name(value) if key in _NAMES and isinstance(value, str) else self._data(value)

    def _key(self, key: str) -> str:
        return key if key in _STRUCTURE else self.text(key)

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


def _as_spaced(text: str) -> str:
    """A pattern for the text with its own spaces, also inside a longer word."""
    return r"\s+".join("".join(_characters(word)) for word in text.split())


def _respaced(text: str) -> str:
    """A pattern for the text with spaces anywhere or nowhere. It takes whole words only: "Anna" is not in "an nap"."""
    gap = f"[{_SPACES}{_NUMBER_MARKS if sum(map(str.isdecimal, text)) >= _LONG_NUMBER else ''}]"
    solid = re.sub(gap, "", text)
    if len(solid) < _SHORTEST_RESPACED and solid.isascii():
        return ""
    first, last = (_same_kind(character) for character in (solid[0], solid[-1]))
    return (first and f"(?<!{first})") + f"{gap}*+".join(_characters(solid)) + (last and f"(?!{last})")


def _same_kind(character: str) -> str:
    """The pattern of what would continue this character's word or number. Nothing does in Chinese."""
    return next((kind for kind in (_LETTER, r"\d") if re.match(kind, character)), "")


def _characters(text: str) -> list[str]:
    """A pattern for each. A run of backslashes counts as one, since JSON doubles them."""
    return [r"\\{1,8}" if each[0] == "\\" else re.escape(each) for each in re.findall(r"\\+|.", text)]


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
