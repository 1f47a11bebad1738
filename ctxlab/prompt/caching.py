"""Places the breakpoints of a hosted prompt cache.

A provider writes its cache only at a breakpoint, and reads it only at one or a few blocks before one. The end of a
prompt changes on the next turn, so the last breakpoint goes where the stable messages end. A breakpoint on a prefix
under the provider's minimum length is ignored and costs nothing, so length plays no part here.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from ctxlab.content import ContentBlock, Kind, blocks_in, fields, kind_of, nested
from ctxlab.messages import MessageDict

MAX_BREAKPOINTS = 4
_FIRST_EXPLICIT_GPT = (5, 6)


@dataclass(frozen=True)
class CacheRules:
    key: str  # of the mark on a block
    mark: Mapping[str, str]
    lookback: int  # blocks that are searched for an earlier write, from a breakpoint backwards


ANTHROPIC = CacheRules("cache_control", {"type": "ephemeral"}, lookback=20)
OPENAI = CacheRules("prompt_cache_breakpoint", {"mode": "explicit"}, lookback=1)


def takes_breakpoints(model: str) -> bool:
    """Whether a model behind OpenAI's API does. Earlier GPTs refuse them, and like open models cache on their own."""
    found = re.search(r"(?:^|[/:])gpt-(\d)(?:\.(\d+))?(?!\d)", model)
    return bool(found and (int(found[1]), int(found[2] or 0)) >= _FIRST_EXPLICIT_GPT)


def with_breakpoints(
    messages: Sequence[MessageDict], stable: int, fronts: Sequence[int], rules: CacheRules, reserved: int = 0
) -> list[MessageDict]:
    """The messages with breakpoints, beside any that the user set.

    The first `stable` messages will open the next prompt too. Each of `fronts` counts leading messages that last
    longer than that, most useful first. `reserved` breakpoints are used outside the messages.
    """
    marked = list(messages)
    own = [(at, block) for at, message in enumerate(marked) for block in _marks(message["content"], rules)]
    free = MAX_BREAKPOINTS - reserved - len(own)
    from_code = _called_from_code(marked)
    for size in [*_conversation_ends(marked, stable, rules), *fronts]:
        if free <= 0 or not (found := next(_markable(marked[:size], from_code), None)):
            continue
        at, place = found
        blocks = blocks_in(marked[at]["content"])
        if not _marks(blocks[place], rules):
            mark = dict(rules.mark)
            # Anthropic refuses a short-lived breakpoint before a long-lived one.
            if any(later > at and fields(block[rules.key]).get("ttl") == "1h" for later, block in own):
                mark["ttl"] = "1h"
            blocks[place] = {**blocks[place], rules.key: mark}
            marked[at], free = {**marked[at], "content": blocks}, free - 1
    return marked


def _marks(content: Any, rules: CacheRules) -> list[ContentBlock]:
    return [block for block in nested(content) if block.get(rules.key)]


def _called_from_code(messages: Sequence[MessageDict]) -> list[Any]:
    """The ids of calls that Anthropic's code execution made. Neither they nor their results take a breakpoint."""
    blocks = (block for message in messages for block in blocks_in(message["content"]))
    return [block.get("id") for block in blocks if "code_execution" in str(fields(block.get("caller")).get("type"))]


def _markable(messages: Sequence[MessageDict], from_code: Sequence[Any]) -> Iterator[tuple[int, int]]:
    """The message and place of each block that takes a breakpoint, last first."""
    for at in reversed(range(len(messages))):
        for place, block in reversed(list(enumerate(blocks_in(messages[at]["content"])))):
            refused = block.get("defer_loading") or block.get("tool_use_id", block.get("id", "")) in from_code
            if not refused and kind_of(block) is not Kind.THINKING and block.get("text") != "":
                yield at, place


def _conversation_ends(messages: Sequence[MessageDict], stable: int, rules: CacheRules) -> Iterator[int]:
    """Where this request writes, then where the last one did if that is too far back to be found from there."""
    yield stable
    sizes = [len(blocks_in(message["content"])) + len(message.get("tool_calls", ())) for message in messages]
    blocks_before = [0, *accumulate(sizes)]
    # The last request ended before the latest reply, and its own last message may have been left out of the write.
    sent = max((at for at, message in enumerate(messages) if message["role"] == "assistant"), default=0)
    nearest = stable
    for size in (sent, sent - 1):
        if 0 < size < nearest and blocks_before[nearest] - blocks_before[size] >= rules.lookback:
            nearest = size
            yield size


def drop_surplus_marks(messages: Sequence[MessageDict]) -> None:
    """Remove a user's oldest marks, in place. They pile up in a history, and Anthropic refuses a fifth."""
    marks = [block for message in messages for block in _marks(message["content"], ANTHROPIC)]
    for block in marks[:-MAX_BREAKPOINTS]:
        del block[ANTHROPIC.key]
