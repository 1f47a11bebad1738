"""The pieces in which messages are indexed and recalled: a whole message, or a slice of a long one."""

import re
from typing import NamedTuple

BEST = 3  # hits that are fetched whatever their length, and shown last
WHOLE_BYTES = 1_200
_PASSAGE_BYTES = 600
_BREAKS = (re.compile(r".*(?:\n|[.!?]\s|[。！？])", re.DOTALL), re.compile(r".*[\s,，；]", re.DOTALL))


class Hit(NamedTuple):
    """Characters `start` to `end` of a message's text, and the chance that they hold what the input needs."""

    message: int
    start: int
    end: int
    chance: float = 0.0


def spans(text: str) -> list[tuple[int, int]]:
    """Slices that cover the text and end, where they can, with a sentence. Bytes track tokens across scripts."""
    size = len(text.encode())
    if size <= WHOLE_BYTES:
        return [(0, len(text))]
    step, start, found = _PASSAGE_BYTES * len(text) // size, 0, []
    while start + step < len(text):
        ends = (match.end() for pattern in _BREAKS if (match := pattern.match(text, start + step // 2, start + step)))
        found.append((start, start := next(ends, start + step)))
    return [*found, (start, len(text))]
