"""The pieces in which messages are indexed and recalled: a short message whole, or a long one cut on its joints."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from ctxlab.text.blocks import WRITING, Block, BlockKind, blocks

BEST = 3  # messages whose hits are ranked whatever their length, and shown last
WHOLE_BYTES = 1_200  # writing up to this size is one passage; bytes track tokens across scripts
_PASSAGE_BYTES = 600
_WHOLE_CODE_BYTES = 3_000  # half a function or a table is of little use
# Where to cut, from the best place to the worst.
_BREAKS = tuple(re.compile(f".*(?:{end})", re.DOTALL) for end in (r"\n\n", r"\n|[.!?]\s|[。！？]|\},", r"[\s,，；]"))
_TOP_LEVEL = re.compile(r"\n\r?\n(?=[^\s`)}\]])")  # an unindented line after a blank one


class Hit(NamedTuple):
    """Characters `start` to `end` of a message's text, and the chance that they hold what the input needs."""

    message: int
    start: int
    end: int
    chance: float = 0.0


class MinorHit(Hit):
    """A line or sentence fetched beside the search's hits. It is never shown among the best."""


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

    def likelier_than(self, chance: float) -> Iterator[Hit]:
        """The hits with at least this `chance`."""
        columns = zip(self.messages, self.starts, self.ends, self.chances, strict=True)
        return (Hit(*row) for row in columns if row[-1] >= chance)

    def __getitem__(self, place: Any) -> Any:
        return list(self)[place]


def passages(text: str, *, output: bool = False) -> list[Block]:
    """Passages that cover the text, each of them prose, code, a table or data. A program's `output` is all data."""
    if output:
        return list(_sliced(text, Block("data", 0, len(text)), WHOLE_BYTES))
    found: list[Block] = []
    for kind, group in groupby(blocks(text), _kind):
        run = list(group)
        if kind == "code":
            found += [part for block in run for part in _packed(text, _statements(text, block), _WHOLE_CODE_BYTES)]
        elif kind == "table":
            found += [part for block in run for part in _sliced(text, block, _WHOLE_CODE_BYTES)]
        elif kind != "reasoning":
            whole = Block(kind, run[0].start, run[-1].end)
            parts = [whole] if _size(text, whole) <= WHOLE_BYTES else _packed(text, run, WHOLE_BYTES)
            found += [part._replace(kind=kind) for part in parts]
    return found or [Block("prose", len(text), len(text))]


def _kind(block: Block) -> BlockKind:
    return "prose" if block.kind in WRITING else block.kind


def _size(text: str, block: Block) -> int:
    return len(text[block.start : block.end].encode())


def _statements(text: str, code: Block) -> list[Block]:
    edges = [code.start, *(gap.end() for gap in _TOP_LEVEL.finditer(text, code.start, code.end)), code.end]
    return [Block("code", start, end) for start, end in pairwise(edges)]


def _packed(text: str, run: Sequence[Block], whole: int) -> Iterator[Block]:
    """Neighbouring blocks joined to about a passage's size. A heading stays with what follows it."""
    first, size = run[0], 0
    for before, block in pairwise([run[0], *run]):
        more = _size(text, block)
        full = size + more > _PASSAGE_BYTES or block.kind == "heading"
        if full and size > _PASSAGE_BYTES // 4 and before.kind != "heading":
            yield from _sliced(text, first._replace(end=block.start), whole)
            first, size = block, 0
        size += more
    yield from _sliced(text, first._replace(end=run[-1].end), whole)


def _sliced(text: str, block: Block, whole: int) -> Iterator[Block]:
    """The block itself or, if it is over `whole` bytes, slices that end with a line or a sentence where they can."""
    start, size = block.start, _size(text, block)
    step = whole // 2 * (block.end - block.start) // size if size > whole else len(text)
    while start + step < block.end:
        ends = (match.end() for pattern in _BREAKS if (match := pattern.match(text, start + step // 2, start + step)))
        end = next(ends, start + step)
        yield Block(block.kind, start, end)
        start = end
    yield Block(block.kind, start, block.end)
