"""Renders recent messages as their provider takes them: escaped, and cut to a marked excerpt where too long."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ctxlab.content import (
    Call,
    ContentBlock,
    Kind,
    blocks_in,
    kind_of,
    rewritten_json,
    text_block,
    text_of,
    type_of,
    with_arguments,
)
from ctxlab.layers.log import Unit
from ctxlab.layers.steps import failures
from ctxlab.messages import (
    Message,
    MessageDict,
    answered_by,
    blocks_of,
    calls_in,
    content_text,
    for_prompt,
    with_texts,
    without_thinking,
)
from ctxlab.prompt.budget import Budget
from ctxlab.prompt.escaping import escaped
from ctxlab.text.memo import remembered
from ctxlab.text.tokens import Tokenizer

_LEAST_EXCERPT = 12  # tokens; a text this short is smaller than the mark that would stand for it
_START = 0.75  # of an excerpt; the rest is the text's end
_TEXT_KEYS = {"role", "content", "name", "time"}
_NO_CALL = "[tool result]"
_NO_MEDIA = "[attachment omitted]"


def shown(unit: Unit, budget: Budget, room: int, *, last: bool) -> list[MessageDict]:
    """A unit's messages, in about `room` tokens. Only the `last` unit of a prompt may await results."""
    tokenizer, first = budget.tokenizer, unit.first
    only_text = first.data.keys() <= _TEXT_KEYS and isinstance(first.data.get("content"), str)
    if unit.tokens <= room and only_text and first.role != "tool":
        return [dict(_plain(tuple(first.data.items()), _special(first.role, tokenizer)))]
    messages = [_escaped(message, tokenizer) for message in _paired(unit.messages, last)]
    if unit.tokens <= room:
        return messages
    count = partial(tokenizer.count_message, image_tokens=budget.policy.image_tokens)
    sizes = list(map(count, messages))
    # Signed thinking goes back whole or not at all, so it is served first if the rest can still be shown.
    thinking = sizes[0] - count(without_thinking(messages[0]))
    if thinking > room - 3 * _LEAST_EXCERPT * len(messages):
        messages[0], sizes[0], thinking = without_thinking(messages[0]), sizes[0] - thinking, 0
    sizes[0] -= thinking
    return [
        message if size <= share else _escaped(_excerpt(message, size, share, budget), tokenizer)
        for message, size, share in zip(messages, sizes, _shares(sizes, room - thinking), strict=True)
    ]


def prefixed(text: str, message: MessageDict) -> MessageDict:
    """A message in any dialect with a text before its own, on the same line if the text ends in a colon.

    Tool results stay first in their message. If it holds nothing else, the text goes inside the last result.
    """
    content = message["content"]
    if isinstance(content, str):
        return {**message, "content": text + (" " if text.endswith((":", "：")) else "\n") + content}
    leading = (Kind.RESULT, Kind.THINKING)
    place = max((at + 1 for at, block in enumerate(content) if kind_of(block) in leading), default=0)
    if place and kind_of(content[place - 1]) is Kind.RESULT and not blocks_of(message, Kind.TEXT):
        result = _with_content(content[place - 1], partial(prefixed, text))
        return {**message, "content": [*content[: place - 1], result, *content[place:]]}
    return {**message, "content": [*content[:place], _text_like(content, text), *content[place:]]}


def _with_content(result: ContentBlock, change: Callable[[MessageDict], MessageDict]) -> ContentBlock:
    """A tool result, with its content changed as a message's would be."""
    if isinstance(result.get("toolResult"), dict):
        return {"toolResult": _with_content(result["toolResult"], change)}
    content = result.get("content")
    inner = {"role": "tool", "content": content if isinstance(content, str) else blocks_in(content) or ""}
    return {**result, "content": change(inner)["content"]}


def _text_like(blocks: Sequence[ContentBlock], text: str) -> ContentBlock:
    """A text block in the dialect of some others. Bedrock's have no type."""
    return {"text": text} if blocks and not any("type" in block for block in blocks) else text_block(text)


def _special(role: str, tokenizer: Tokenizer) -> tuple[str, ...]:
    return tokenizer.special_in_replies if role == "assistant" else tokenizer.special


def _escaped(message: MessageDict, tokenizer: Tokenizer) -> MessageDict:
    return with_texts(message, partial(escaped, special=_special(message["role"], tokenizer)))


@remembered(2**12)
def _plain(items: tuple[tuple[str, Any], ...], special: tuple[str, ...]) -> MessageDict:
    """Most messages are text alone, and each is shown in many prompts."""
    return with_texts(for_prompt(dict(items)), partial(escaped, special=special))


def _paired(unit: Sequence[Message], last: bool) -> list[MessageDict]:
    """APIs refuse a result with no call and a call that was never answered, so those become plain text."""
    messages = [for_prompt(message.data) for message in unit]
    awaited = Counter(call.id for call in calls_in(messages[0]))
    messages = [_without_strays(message, awaited) if answered_by(message) else message for message in messages]
    if not last and awaited.total():
        messages[0] = _without_unanswered(messages[0], awaited)
    return messages


def _taken(ids: Counter[str], name: str) -> bool:
    """Take one of an id, if there is one left. Ids can repeat."""
    if found := ids[name] > 0:
        ids[name] -= 1
    return found


def _without_strays(message: MessageDict, awaited: Counter[str]) -> MessageDict:
    """A message with its results first, and as text those that no call awaits. The others leave `awaited`."""
    answers = [_taken(awaited, name) for name in answered_by(message)]
    if message["role"] == "tool":
        return message if answers[0] else {"role": "user", "content": f"{_NO_CALL} {content_text(message)}"}
    blocks, results = message["content"], list(zip(blocks_of(message, Kind.RESULT), answers, strict=True))
    kept = [block for block, answer in results if answer]
    strays = [_text_like(blocks, f"{_NO_CALL} {text_of(block)}") for block, answer in results if not answer]
    return {**message, "content": [*kept, *strays, *(block for block in blocks if kind_of(block) is not Kind.RESULT)]}


def _without_unanswered(message: MessageDict, unanswered: Counter[str]) -> MessageDict:
    kept, lines = list[ContentBlock](), list[str]()
    for call in message.get("tool_calls", ()):
        if _taken(unanswered, Call.of(call).id):
            lines.append(str(Call.of(call)))
        else:
            kept.append(call)
    if isinstance(content := message["content"], str):
        content = "\n".join(filter(None, [content, *lines]))
    else:
        content = [
            _text_like(content, text_of(block))
            if kind_of(block) is Kind.CALL and _taken(unanswered, Call.of(block).id)
            else block
            for block in [*content, *map(text_block, lines)]
        ]
    return for_prompt({**message, "content": content, "tool_calls": kept})


def _shares(sizes: Sequence[int], room: int) -> list[int]:
    """Divide room so that small things stay whole, and the large ones get equal parts of what is left."""
    shares = [0] * len(sizes)
    for done, at in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[at] = min(sizes[at], room // (len(sizes) - done))
        room -= shares[at]
    return shares


def _excerpt(message: MessageDict, size: int, room: int, budget: Budget) -> MessageDict:
    """A message of `size` tokens in about `room`, both without its thinking. Calls and results keep their ids."""
    tokenizer, content, calls = budget.tokenizer, message["content"], message.get("tool_calls", [])
    room -= tokenizer.frame
    if isinstance(content, str) and not calls:
        return with_texts(message, lambda text: _cut(text, size, room, tokenizer))
    blocks = blocks_in(content if isinstance(content, list) else content_text(message))
    sizes = [_size(block, budget) for block in blocks] + [tokenizer.count(str(Call.of(call))) for call in calls]
    shares = _shares(sizes, room)
    cut = dict(message)
    if isinstance(content, list):
        cut["content"] = _short_blocks(content, sizes, shares, budget)
    elif blocks and sizes[0] > shares[0]:
        cut["content"] = with_texts(message, lambda text: _cut(text, sizes[0], shares[0], tokenizer))["content"]
    if calls:
        of_calls = shares[len(blocks) :]
        cut["tool_calls"] = [_short_call(call, share, tokenizer) for call, share in zip(calls, of_calls, strict=True)]
    return cut


def _size(block: ContentBlock, budget: Budget) -> int:
    if kind_of(block) in (Kind.THINKING, Kind.CACHE_POINT):
        return 0
    size = budget.tokenizer.count_message({"role": "user", "content": [block]}, budget.policy.image_tokens)
    return size - (0 if kind_of(block) is Kind.RESULT else budget.tokenizer.frame)


def _short_blocks(
    blocks: list[ContentBlock], sizes: Sequence[int], shares: Sequence[int], budget: Budget
) -> list[ContentBlock]:
    plain = [at for at, block in enumerate(blocks) if kind_of(block) in (Kind.TEXT, Kind.MEDIA)]
    long = [at for at in plain if sizes[at] > shares[at]]
    together = plain if long and _go_together([blocks[at] for at in plain], shares[long[0]]) else []
    groups = {together[0]: together} if together else {at: [at] for at in long}
    merged = set(together)
    short: list[ContentBlock] = []
    for at, block in enumerate(blocks):
        if group := groups.get(at):
            text = "\n".join(text_of(blocks[each]) or _NO_MEDIA for each in group)
            size, share = (sum(tokens[each] for each in group) for tokens in (sizes, shares))
            short.append(_text_like(blocks, _cut(text, size, share, budget.tokenizer)))
        elif at not in merged:
            short.append(_short_block(block, sizes[at], shares[at], budget))
    return short


def _short_block(block: ContentBlock, size: int, room: int, budget: Budget) -> ContentBlock:
    if size > room and kind_of(block) is Kind.RESULT:
        return _with_content(block, partial(_excerpt, size=size, room=room, budget=budget))
    return _short_call(block, room, budget.tokenizer) if kind_of(block) is Kind.CALL else block


def _go_together(blocks: Sequence[ContentBlock], share: int) -> bool:
    """Whether blocks make one excerpt: there are too many to mark each, or a provider's own call needs its result."""
    crowded = len(blocks) > 2 and share < 4 * _LEAST_EXCERPT
    return crowded or any(type_of(block).endswith(("_tool_use", "_tool_result")) for block in blocks)


def _short_call(call: ContentBlock, room: int, tokenizer: Tokenizer) -> ContentBlock:
    """A call with its long arguments cut. The others, such as the path of a file that was written, stay."""
    size = tokenizer.count(str(Call.of(call)))
    if size <= room:
        return call

    def shorten(arguments: Any) -> Any:
        sizes = list(map(tokenizer.count, _strings(arguments)))
        most = max(_shares(sizes, room * 2 // 3 - len(sizes)), default=0)  # JSON's quotes and escapes take the rest
        short = rewritten_json(arguments, lambda text: _cut(text, tokenizer.count(text), most, tokenizer))
        if isinstance(short, str) or tokenizer.count(json.dumps(short, ensure_ascii=False)) <= room:
            return short
        return {"excerpt": _cut(json.dumps(arguments, ensure_ascii=False), size, room * 2 // 3, tokenizer)}

    return with_arguments(call, shorten)


def _strings(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return [text for item in items for text in _strings(item)]
    return [value] if isinstance(value, str) else []


def _cut(text: str, size: int, room: int, tokenizer: Tokenizer) -> str:
    """The start and end of a text of `size` tokens, in whole lines unless that would lose over half of either.

    Lines that report a failure come first, wherever they stand.
    """
    if len(tokenizer.clip(text, max(room, _LEAST_EXCERPT))) == len(text):
        return text
    mark = f"[… excerpt of {size} tokens; the rest is omitted …]"
    room -= tokenizer.count(mark) + 2
    failed = tokenizer.clip("\n".join(reversed(failures(text))), room // 2).splitlines()[::-1] if "\n" in text else []
    room -= sum(tokenizer.count(line) + 3 for line in failed)
    start = tokenizer.clip(text, int(room * _START))
    start = start[: start.rfind("\n", len(start) // 2) + 1] or f"{start} "
    end = tokenizer.clip(text, room - tokenizer.count(start), from_end=True)
    line = end.find("\n", 0, len(end) // 2)
    end = end[line:] if line >= 0 else f" {end}"
    between = "".join(f"\n{report}\n…" for report in failed if report not in start and report not in end)
    return start + mark + between + end
