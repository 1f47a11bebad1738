"""Regular expressions that cost nothing at import."""

import re
from functools import cached_property


class Pattern:
    """A case-blind regular expression, compiled on first use. A line break and its indent are layout only."""

    def __init__(self, source: str, flags: int = 0) -> None:
        self._source, self._flags = source, flags

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(re.sub(r"\n\s*", "", self._source), self._flags | re.IGNORECASE)

    def fullmatch(self, text: str) -> re.Match[str] | None:
        return self.compiled.fullmatch(text)

    def search(self, text: str) -> re.Match[str] | None:
        return self.compiled.search(text)

    def remove(self, text: str) -> str:
        return self.compiled.sub("", text).strip()
