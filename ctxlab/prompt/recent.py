"""Renders recent messages as a chat API takes them, cut to a marked excerpt where they are too long."""

import json
from collections import Counter
from typing import Any

from ctxlab.layers.log import Unit
from ctxlab.messages import MessageDict, content_text, for_prompt, full_text
from ctxlab.prompt.budget import Budget
from ctxlab.text.tokens import Tokenizer


def shown(unit: Unit, budget: Budget, room: int, *, last: bool) -> list[MessageDict]:
    """A unit's messages, in about `room` tokens. Only the `last` unit of a prompt may await results."""
    data = unit.first.data
    if len(data) == 2 and unit.tokens <= room and unit.first.role != "tool" and isinstance(data.get("content"), str):
        return [dict(data)]  # most units: only a role and a text
    messages = _paired([for_prompt(message.data) for message in unit.messages], last)
    if unit.tokens <= room:
        return messages
    # Short messages stay whole, and the long ones divide what is left.
    order = sorted(range(len(messages)), key=lambda at: unit.messages[at].tokens)
    for done, at in enumerate(order):
        part = room // (len(order) - done)
        if unit.messages[at].tokens > part:
            messages[at] = _excerpt(messages[at], unit.messages[at].tokens, part, budget.tokenizer)
        room -= min(part, unit.messages[at].tokens)
    return messages


def _paired(messages: list[MessageDict], last: bool) -> list[MessageDict]:
    """APIs refuse a result with no call and a call that was never answered, so those become plain text."""
    first = messages[0]
    if first["role"] == "tool":
        return [{"role": "user", "content": f"[tool result] {content_text(first)}"}]
    if last or len(first.get("tool_calls", ())) <= len(messages) - 1:
        return messages
    results = Counter(result.get("tool_call_id") for result in messages[1:])
    answered, dropped = list[Any](), list[Any]()
    for call in first["tool_calls"]:
        (answered if results[call.get("id")] > 0 else dropped).append(call)
        results[call.get("id")] -= 1
    text = full_text({**first, "tool_calls": dropped})
    return [for_prompt({**first, "content": text, "tool_calls": answered}), *messages[1:]]


def _excerpt(message: MessageDict, tokens: int, room: int, tokenizer: Tokenizer) -> MessageDict:
    calls = message.get("tool_calls", ())
    part = (room - tokenizer.frame) // (len(calls) + 1)
    cut = {**message, "content": _cut(content_text(message), tokens, part, tokenizer)}
    if isinstance(message["content"], list) and cut["content"] == content_text(message):
        cut["content"] += " [attachment omitted]"
    if calls:
        cut["tool_calls"] = [_short_call(call, tokens, part, tokenizer) for call in calls]
    return cut


def _short_call(call: dict[str, Any], tokens: int, room: int, tokenizer: Tokenizer) -> dict[str, Any]:
    arguments = str(call["function"].get("arguments", ""))
    if (cut := _cut(arguments, tokens, room * 2 // 3, tokenizer)) == arguments:
        return call
    return {**call, "function": {**call["function"], "arguments": json.dumps({"excerpt": cut}, ensure_ascii=False)}}


def _cut(text: str, tokens: int, room: int, tokenizer: Tokenizer) -> str:
    mark = f" [… excerpt of {tokens} tokens; the rest is omitted …] "
    if len(tokenizer.clip(text, max(room, 12))) == len(text):
        return text
    room -= tokenizer.count(mark) + 2
    return tokenizer.clip(text, room * 3 // 4) + mark + tokenizer.clip(text, room // 4, from_end=True)
