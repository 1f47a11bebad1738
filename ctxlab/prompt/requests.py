"""Turns a prompt in any dialect into the keyword arguments of Anthropic's or OpenAI's client."""

import copy
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from ctxlab.content import (
    TEXT_KEYS,
    Call,
    ContentBlock,
    Kind,
    Result,
    as_openai_tool,
    blocks_in,
    fields,
    identifier,
    kind_of,
    text_block,
    text_of,
    type_of,
)
from ctxlab.errors import InputError
from ctxlab.messages import SYSTEM_ROLES, MessageDict, as_openai, content_text, media_parts
from ctxlab.prompt.caching import ANTHROPIC, OPENAI, drop_surplus_marks, with_breakpoints
from ctxlab.text.templates import FILLER, Tools

_DATA_URL = re.compile(r"data:([^;,]+);base64,")
_NOT_IN_ID = re.compile(r"[^A-Za-z0-9_-]")
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


def for_openai(messages: Sequence[MessageDict], tools: Tools, stable: int, *, cache: bool) -> dict[str, Any]:
    """Arguments for `chat.completions.create`."""
    converted = [as_openai(message) for message in copy.deepcopy(messages)]
    sent = [each for some in converted for each in some]
    # Of a last message that becomes several, only the last changes on the next turn.
    stable = len(sent) - 1 if stable == len(converted) - 1 else sum(map(len, converted[:stable]))
    sent, stable = _with_plain_results(sent, stable)
    request: dict[str, Any] = {"messages": sent}
    if cache:
        fronts = [1] if stable and sent[0]["role"] in SYSTEM_ROLES else []
        request["messages"] = with_breakpoints(sent, stable, fronts, OPENAI)
        request["prompt_cache_options"] = {"mode": "explicit"}  # or the volatile end would be written at a surcharge
    if tools:
        request["tools"] = [tool if "function" in tool else as_openai_tool(tool) for tool in copy.deepcopy(tools)]
    return request


def _with_plain_results(messages: Sequence[MessageDict], stable: int) -> tuple[list[MessageDict], int]:
    """OpenAI's tool messages hold only text, so an error is said in words and media follows as a user's message."""
    sent: list[MessageDict] = []
    media: list[ContentBlock] = []
    moved = 0
    for at, message in enumerate(messages):
        if message["role"] == "tool":
            if found := media_parts(message):
                media += found
                message["content"] = content_text(message) or "[attachment below]"
            if message.pop("is_error", False):
                message["content"] = f"[error] {content_text(message)}"
        sent.append(message)
        if media and [after["role"] for after in messages[at + 1 : at + 2]] != ["tool"]:
            sent.append({"role": "user", "content": media})
            media, moved = [], moved + (at < stable)
    return sent, stable + moved


def for_anthropic(
    messages: Sequence[MessageDict], tools: Tools, stable: int, system: str, *, cache: bool
) -> dict[str, Any]:
    """Arguments for `messages.create`. `system` is the user's own part of the system message."""
    messages = copy.deepcopy(messages)
    opened = bool(messages) and messages[0]["role"] in SYSTEM_ROLES
    own, memory = split_system(content_text(messages[0]) if opened else "", system)
    schemas = list(map(_anthropic_tool, copy.deepcopy(tools or [])))
    front = [{"role": "system", "content": blocks} for blocks in (schemas, own, memory)]
    parts = [*front, *map(_anthropic_message, messages[opened:])]
    _make_ids_valid(parts[len(front) :])
    drop_surplus_marks(parts)
    if cache:
        lasting = len(front) - (opened and not stable)
        parts = with_breakpoints(parts, lasting + max(0, stable - opened), [lasting, len(front) - 1], ANTHROPIC)
    schemas, own, memory = (part["content"] for part in parts[: len(front)])
    optional = {"system": own + memory, "tools": schemas}
    return {"messages": _alternating(parts[len(front) :])} | {key: value for key, value in optional.items() if value}


def split_system(text: str, own: str) -> tuple[list[ContentBlock], list[ContentBlock]]:
    """The user's part of a system message, which outlasts a compaction, and the memory after it."""
    own = own if text.startswith(own) else ""
    first, second = ([text_block(part)] if part.strip() else [] for part in (own, text[len(own) :]))
    return first, second


def _anthropic_tool(tool: Mapping[str, Any]) -> ContentBlock:
    if isinstance(tool.get("custom"), dict):
        function = {**tool["custom"], "parameters": _FREE_TEXT}
    elif "input_schema" in tool or "function" not in (shaped := as_openai_tool(tool)):
        return dict(tool)
    else:
        function = shaped["function"]
    kept = {key: function[key] for key in ("name", "description", "strict") if function.get(key)}
    return _with_mark(tool, kept | {"input_schema": function.get("parameters") or {"type": "object", "properties": {}}})


def _with_mark(source: Mapping[str, Any], block: ContentBlock) -> ContentBlock:
    return block | {"cache_control": source["cache_control"]} if source.get("cache_control") else block


def _anthropic_message(message: MessageDict) -> MessageDict:
    """One message as blocks. A later system message becomes the user's, which every model takes."""
    blocks = _anthropic_blocks(blocks_in(message["content"] or message.get("refusal")))
    if message["role"] == "tool":
        blocks = [_tool_result(Result(identifier(message.get("tool_call_id")), blocks, bool(message.get("is_error"))))]
    elif (name := message.get("name")) and (first := next((each for each in blocks if "text" in each), None)):
        first["text"] = f"{name}: {first['text']}"  # there is no field for a speaker
    thinking = _anthropic_blocks(blocks_in(message.get("thinking_blocks")))
    blocks = [*thinking, *blocks, *map(_tool_use, message.get("tool_calls", ()))]
    blocks[-1:] = [_with_mark(message, last) for last in blocks[-1:]]
    return {"role": "assistant" if message["role"] == "assistant" else "user", "content": blocks}


def _anthropic_blocks(blocks: Sequence[ContentBlock]) -> list[ContentBlock]:
    converted: list[ContentBlock] = []
    for block in blocks:
        if kind_of(block) is not Kind.CACHE_POINT:
            converted += _anthropic_block({key: value for key, value in block.items() if value is not None})
        elif converted:
            converted[-1]["cache_control"] = {"type": "ephemeral"}
    return converted


def _anthropic_block(block: ContentBlock) -> Iterator[ContentBlock]:
    """Nothing for blank text or for thinking with no signature, both of which the API refuses."""
    name, kind = type_of(block), kind_of(block)
    if kind is Kind.THINKING:
        body = fields(fields(block.get("reasoningContent")).get("reasoningText")) or block
        if name in ("thinking", "redacted_thinking") and (block.get("signature") or block.get("data")):
            yield block
        elif signature := body.get("signature"):
            yield {"type": "thinking", "thinking": text_of(block), "signature": signature}
    elif kind is Kind.MEDIA:
        yield block if "source" in block or name == "container_upload" else _with_mark(block, _anthropic_media(block))
    elif name in TEXT_KEYS or ("type" not in block and kind is Kind.TEXT):
        if (text := text_of(block)).strip():
            yield _with_mark(block, text_block(text) | {key: block[key] for key in ("citations",) if block.get(key)})
    elif "type" in block:
        yield block
    elif kind is Kind.CALL:
        yield _tool_use(block)
    else:
        result = Result.of(block)
        yield _tool_result(result._replace(blocks=_anthropic_blocks(result.blocks)))


def _tool_use(call: ContentBlock) -> ContentBlock:
    read = Call.of(call)
    arguments = {"input": read.arguments} if call.get("custom") else read.mapping()
    return _with_mark(call, {"type": "tool_use", "id": read.id, "name": read.name, "input": arguments})


def _tool_result(result: Result) -> ContentBlock:
    block: ContentBlock = {"type": "tool_result", "tool_use_id": result.id}
    for inner in result.blocks:
        if "cache_control" in inner:  # the mark belongs on the result as a whole
            block["cache_control"] = inner.pop("cache_control")
    return block | ({"content": result.blocks} if result.blocks else {}) | ({"is_error": True} if result.failed else {})


def _anthropic_media(part: ContentBlock) -> ContentBlock:
    name, body = type_of(part), part.get(type_of(part))
    url = body if isinstance(body, str) else fields(body).get("url") or fields(body).get("file_data")
    if name not in ("image_url", "file") or not isinstance(url, str):
        raise InputError(f"Anthropic's API has no form for this {name} part; send an image or a PDF by URL or as data")
    source = {"type": "url", "url": url}
    if found := _DATA_URL.match(url):
        source = {"type": "base64", "media_type": found[1], "data": url[found.end() :]}
    return {"type": "image" if name == "image_url" else "document", "source": source}


def _make_ids_valid(messages: Sequence[MessageDict]) -> None:
    """Anthropic wants each call's id unique, and made of letters, digits, _ and -. Changes the blocks in place."""
    used: set[str] = set()
    awaited: dict[str, deque[str]] = defaultdict(deque)
    for block in (block for message in messages for block in message["content"]):
        if kind_of(block) is Kind.CALL:
            given = Call.of(block).id
            valid = _NOT_IN_ID.sub("_", given) or "call"
            while valid in used:
                valid += f"_{len(used)}"
            used.add(valid)
            awaited[given].append(valid)
            block["id"] = valid
        elif kind_of(block) is Kind.RESULT and (ids := awaited[Result.of(block).id]):
            block["tool_use_id"] = ids.popleft()


def _alternating(messages: Sequence[MessageDict]) -> list[MessageDict]:
    """Neighbours of one role as one message, so that a call's results come together. A user speaks first."""
    runs = groupby((message for message in messages if message["content"]), lambda message: message["role"])
    turns = [{"role": role, "content": [block for each in run for block in each["content"]]} for role, run in runs]
    opening = [] if turns and turns[0]["role"] == "user" else [{"role": "user", "content": [text_block(FILLER)]}]
    return opening + turns
