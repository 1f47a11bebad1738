"""Where a message's fenced code is, and what looks like an identifier.

Labels and metrics use this in place of the compressor's own parser, so that a fault in that one cannot hide itself.
"""

import re

Range = tuple[int, int]

_FENCE = re.compile(r"```+")
_TOKEN = re.compile(r"[A-Za-z0-9_]+(?:[./-][A-Za-z0-9_]+)*")
_MARKED = re.compile(r"[A-Za-z0-9]_|_[A-Za-z]|[a-z][A-Z]|[A-Za-z]\d|\d[A-Z]|[A-Za-z]{2}[./][A-Za-z]{2}")
_SHORTEST_IDENTIFIER = 4


def code_ranges(text: str) -> list[Range]:
    """What stands between each pair of fences, less the line that names the language. The last may be unclosed."""
    fences = list(_FENCE.finditer(text))
    ends = [fence.start() for fence in fences[1::2]] + [len(text)]
    return [
        (text.find("\n", opening.end(), end) + 1 or opening.end(), end)
        for opening, end in zip(fences[::2], ends, strict=False)
    ]


def prose_ranges(text: str) -> list[Range]:
    """The stretches outside the fences that are not blank."""
    fences = list(_FENCE.finditer(text))
    starts = [0] + [fence.end() for fence in fences[1::2]]
    ends = [fence.start() for fence in fences[::2]] + [len(text)]
    return [(start, end) for start, end in zip(starts, ends, strict=False) if text[start:end].strip()]


def identifiers(text: str) -> list[str]:
    """Names that no dictionary has, each once: snake_case, camelCase, a/path.py, HAT136, ZFA04Y."""
    tokens = dict.fromkeys(_TOKEN.findall(text))
    return [token for token in tokens if len(token) >= _SHORTEST_IDENTIFIER and _MARKED.search(token)]
