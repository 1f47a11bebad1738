"""The pieces in which messages are indexed and recalled: a whole message, or a slice of a long one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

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


@dataclass(frozen=True)
class Ranking(Sequence[Hit]):
    """Hits as columns. Most of a search's hits are never looked at, so each is made only when it is reached."""

    messages: Sequence[int] = ()
    starts: Sequence[int] = ()
    ends: Sequence[int] = ()
    chances: Sequence[float] = ()

    def __len__(self) -> int:
        return len(self.messages)

    def __iter__(self) -> Iterator[Hit]:
        return map(Hit, self.messages, self.starts, self.ends, self.chances)

    def __getitem__(self, place: Any) -> Any:
        return list(self)[place]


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
