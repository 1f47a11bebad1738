"""Regular expressions that cost nothing at import."""

import re
from collections.abc import Iterator
from functools import cached_property

Match = re.Match[str]


class Pattern:
    """A case-blind regular expression, compiled on first use. A line break and its indent are layout only."""

    def __init__(self, source: str, flags: int = 0) -> None:
        self._source, self._flags = source, flags

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(re.sub(r"\n\s*", "", self._source), re.IGNORECASE | self._flags)

    def match(self, text: str) -> Match | None:
        return self._compiled.match(text)

    def fullmatch(self, text: str) -> Match | None:
        return self._compiled.fullmatch(text)

    def search(self, text: str) -> Match | None:
        return self._compiled.search(text)

    def finditer(self, text: str) -> Iterator[Match]:
        return self._compiled.finditer(text)

    def split(self, text: str) -> list[str]:
        return self._compiled.split(text)

    def remove(self, text: str) -> str:
        return self._compiled.sub("", text).strip()
