"""The structure of a message: its paragraphs, list items, code, tables and data, as offsets into its own text."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple

from ctxlab.text.memo import remembered

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

BlockKind = Literal["prose", "heading", "item", "quote", "code", "table", "data", "reasoning"]

WRITING: frozenset[BlockKind] = frozenset({"prose", "heading", "item", "quote"})
MAX_PARSED_CHARS = 200_000  # nobody types this much, so the rest of a message counts as data

_KINDS: dict[str, BlockKind] = {
    "paragraph_open": "prose",
    "heading_open": "heading",
    "list_item_open": "item",
    "blockquote_open": "quote",
    "fence": "code",
    "code_block": "code",
    "table_open": "table",
}
_LINE_END = re.compile(r"\r\n?|\n")
_REASONING = re.compile(r"\s*<(think|thinking|reasoning)>.*?</\1>\s*", re.DOTALL)
_CITED = re.compile(r"`[^`\n]{1,200}`|https?://\S+")  # prose may cite code and addresses
_SYMBOL = re.compile(r'[{}\[\]<>=_/\\|]|":|::|:\d\d:')
_LEAST_SYMBOLS, _CHARS_PER_SYMBOL = 4, 20
_SAMPLE_CHARS = 1_000
_CACHED_CHARS = 20_000


class Block(NamedTuple):
    kind: BlockKind
    start: int
    end: int


def blocks(text: str) -> tuple[Block, ...]:
    """Blocks that cover the text, in order. `data` is unfenced JSON, markup, logs or code.

    >>> [block.kind for block in blocks("Try this:\\n```sh\\nls\\n```")]
    ['prose', 'code']
    """
    if "\n" not in text and not text.startswith(("<", ">", "#", " ")):  # most messages; no parser is needed
        return (Block("data" if _is_data(text) else "prose", 0, len(text)),)
    return _recently_parsed(text) if len(text) < _CACHED_CHARS else _parsed(text)


def _parsed(text: str) -> tuple[Block, ...]:
    reasoning = _REASONING.match(text)
    first = reasoning.end() if reasoning else 0
    last = min(len(text), first + MAX_PARSED_CHARS)
    starts: dict[int, BlockKind] = {0: "reasoning"} if first else {}
    found = list(_block_starts(text[first:last])) or [(0, "prose")]
    found[0] = (0, found[0][1])  # blank lines before the first block belong to it
    starts |= {first + offset: kind for offset, kind in found}
    if last < len(text):
        starts[last] = "data"
    return tuple(
        Block("data" if starts[start] == "prose" and _is_data(text[start:end]) else starts[start], start, end)
        for start, end in pairwise([*starts, len(text)])
    )


_recently_parsed = remembered(2**11)(_parsed)  # facts, recall and summaries each read the same message


def _block_starts(text: str) -> Iterator[tuple[int, BlockKind]]:
    """A list item takes in what is nested under it, except for code and tables."""
    offsets = [0, *(end.end() for end in _LINE_END.finditer(text))]
    current, free_from = "", 0  # the kind of the open block, and the first line on which another may start
    for token in _parser().parse(text):
        if not (kind := _KINDS.get(token.type)) or not token.map or token.map[0] < free_from:
            continue
        nested = token.level > (kind == "item")
        if nested and kind in WRITING:
            if current == "item":
                continue
            kind = "item"
        yield offsets[token.map[0]], kind
        current, free_from = kind, token.map[0] + 1 if kind == "item" else token.map[1]


def _is_data(text: str) -> bool:
    sample = _CITED.sub("", text[:_SAMPLE_CHARS])
    return len(_SYMBOL.findall(sample)) >= max(_LEAST_SYMBOLS, len(sample) / _CHARS_PER_SYMBOL)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    rules = ["blockquote", "code", "fence", "heading", "hr", "list", "table"]
    return MarkdownIt("zero").enable(rules).disable(["inline", "text_join"])
