"""Regular expressions that cost nothing at import."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property

Match = re.Match[str]


class Pattern:
    """A case-blind regular expression, compiled on first use. A line break and its indent are layout only."""

    def __init__(self, source: str, flags: int = 0) -> None:
        self._source, self._flags = source, flags

    def _compile(self, flags: int) -> re.Pattern[str]:
        return re.compile(re.sub(r"\n\s*", "", self._source), self._flags | flags)

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return self._compile(re.IGNORECASE)

    @cached_property
    def match(self) -> Callable[[str], Match | None]:
        return self._compiled.match

    @cached_property
    def fullmatch(self) -> Callable[[str], Match | None]:
        return self._compiled.fullmatch

    @cached_property
    def search(self) -> Callable[[str], Match | None]:
        return self._compiled.search

    @cached_property
    def search_lower(self) -> Callable[[str], Match | None]:
        """Search a text that is already in lower case, which is several times faster for a list of words."""
        return self._compile(0).search

    def finditer(self, text: str) -> Iterator[Match]:
        return self._compiled.finditer(text)

    def split(self, text: str) -> list[str]:
        return self._compiled.split(text)

    def remove(self, text: str) -> str:
        return self._compiled.sub("", text).strip()
