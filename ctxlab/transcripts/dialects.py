"""One record of a message, under any format's names for its fields, as OpenAI-style messages.

Content blocks are read by `ctxlab.messages.as_openai`. This module only finds them, and gives a `type` to those of
formats that have none.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ctxlab.content import (
    TEXT_KEYS,
    Call,
    ContentBlock,
    Kind,
    as_json,
    as_openai_tool,
    fields,
    kind_of,
    text_block,
    type_of,
)
from ctxlab.errors import InputError
from ctxlab.messages import THINKING_KEYS, MessageDict, as_openai
from ctxlab.transcripts import providers
from ctxlab.transcripts.files import embedded
from ctxlab.transcripts.names import keys_for, known_role, quoted_keys, role_of, value, values

_RESULT_PARTS = ("text", "input_text", "image", "input_image", "image_url", "document", "search_result", "tool_result")


def is_message(record: Any) -> bool:
    if not isinstance(record, Mapping):
        return False
    keys = keys_for(tuple(record))
    if keys["role"] and (keys["text"] or keys["calls"] or "role" in record):
        return True
    return providers.is_response_item(record) or providers.is_langchain(record)


def converted(record: Any) -> list[MessageDict]:
    """Usually one message, but a record can also hold tool results, or only reasoning. Times stay as written."""
    if not isinstance(record, Mapping):
        raise InputError(f"a message is an object with a role and content, not {type(record).__name__}")
    if (record := providers.with_role(record)) is None:
        return []
    role, content = role_of(value(record, "role")), _content(record)
    calls = [_call(call) for call in _listed(embedded(value(record, "calls")))]
    if role == "call":
        role, content, calls = "assistant", "", [_call(call) for call in _listed(embedded(content))]
    if not (calls or record.get("refusal") or keys_for(tuple(record))["text"]):
        raise InputError(f"the message has no 'content' or 'text'; its keys are {quoted_keys(record)}")

    blocks = [*_attachments(record, alone=content == ""), *_blocks(content, role, {call["id"] for call in calls})]
    *steps, last = _steps(blocks) if role == "assistant" else [blocks]
    messages = [message for step in steps for message in as_openai({"role": role, "content": step})]
    messages += as_openai({"role": role, "content": last} | ({"tool_calls": calls} if calls else {}))
    for message in messages:
        if message["role"] == role:
            message |= _details(record, role, calling="tool_calls" in message)
        if "tool_calls" in message:
            message["content"] = message["content"] or None
        if (time := _time(record)) is not None:
            message["time"] = time
    return messages


def tool_schemas(written: Any) -> list[dict[str, Any]]:
    """Tool descriptions in OpenAI's shape."""
    tools = _listed(embedded(written))
    if not all(isinstance(tool, Mapping) for tool in tools):
        raise InputError("'tools' must be a list of JSON objects, each describing one tool")
    return [as_openai_tool(fields(each)) for tool in tools for each in providers.declared_tools(tool)]


def _content(record: Mapping[str, Any]) -> Any:
    """From the first of its fields of text that says anything."""
    contents = (providers.typed_blocks(key, record[key]) for key in keys_for(tuple(record))["text"])
    said = (content for content in contents if not all(map(_is_blank, _listed(content))))
    return next(said, record.get("refusal") or "")


def _is_blank(part: Any) -> bool:
    return part == "" or (fields(part).get("type") == "text" and part.get("text") == "")


def _blocks(content: Any, role: str, calls: set[str]) -> list[ContentBlock]:
    """`calls` holds the ids of the calls beside the content, which LangChain repeats in it."""
    is_data = role == "tool" and not all(type_of(fields(part)) in _RESULT_PARTS for part in _listed(content))
    if is_data or not isinstance(content, list | Mapping):
        return [text_block(as_json(content))] if content != "" else []
    blocks = [_block(part) for part in _listed(content)]
    return [block for block in blocks if not (name := block.get("call_id", block.get("id"))) or str(name) not in calls]


def _block(part: Any) -> ContentBlock:
    """Without the nulls of a table's columns, and the times and ids that an export puts beside a text."""
    if isinstance(part, str):
        return text_block(part)
    block = {key: item for key, item in fields(part).items() if item is not None}
    if not (kind := type_of(block)):
        raise InputError(f"a content part must be text or have a 'type'; its keys are {quoted_keys(block)}")
    if key := TEXT_KEYS.get(kind):
        if not isinstance(block.get(key), str):
            raise InputError(f"a {kind} part has no {key!r}; its keys are {quoted_keys(block)}")
        return text_block(block[key])
    if kind_of(block) is Kind.CALL:
        _call(block)
    if kind_of(block) is Kind.RESULT and isinstance(inner := block.get("content"), list):
        block["content"] = [_block(each) if type_of(fields(each)) else as_json(each) for each in inner]
    return {key: item for key, item in block.items() if not key.endswith("_timestamp")}


def _steps(blocks: list[ContentBlock]) -> list[list[ContentBlock]]:
    """An export may hold a call, its result and the answer in one message. Each step ends with its results."""
    steps: list[list[ContentBlock]] = [[]]
    for block in blocks:
        if steps[-1] and kind_of(steps[-1][-1]) is Kind.RESULT and kind_of(block) is not Kind.RESULT:
            steps.append([])
        steps[-1].append(block)
    return steps


def _attachments(record: Mapping[str, Any], *, alone: bool) -> Iterator[ContentBlock]:
    """A file's text is fenced, as if pasted, so that it is not taken for the speaker's own words.

    A file without text is named only if the message has nothing else.
    """
    for file in (fields(item) for key in ("attachments", "files") for item in _listed(record.get(key))):
        name = file.get("file_name") or file.get("name") or ""
        if isinstance(text := file.get("extracted_content") or value(file, "text"), str):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", text))])
            yield text_block(f"{name}\n{fence}\n{text}\n{fence}".lstrip("\n"))
        elif name and alone:
            yield text_block(f"[file: {name}]")


def _details(record: Mapping[str, Any], role: str, *, calling: bool) -> MessageDict:
    details: MessageDict = {}
    # Beside a role, a "speaker" or "author" column holds the name.
    name = value(record, "name") or next((one for one in values(record, "role")[1:] if isinstance(one, str)), None)
    if name is not None and str(name).strip() and not _names_a_role(name, role):
        details["name"] = str(name).strip()
    if role == "tool" and (ids := _listed(value(record, "call_id"))):
        details["tool_call_id"] = str(ids[0])
    if role == "tool" and (record.get("is_error") is True or record.get("status") == "error"):
        details["is_error"] = True
    if calling:  # some providers want back the reasoning that led to a call
        details |= {key: record[key] for key in THINKING_KEYS if record.get(key)}
    return details


def _names_a_role(name: Any, role: str) -> bool:
    """A named assistant counts as a person, so "Bot" in a name column must not become a name."""
    return role == "assistant" and known_role(str(name)[:40]) == role


def _time(record: Mapping[str, Any]) -> Any:
    date, time = (None if str(part).isspace() else part for part in (value(record, "date"), value(record, "time")))
    if date is not None and isinstance(time, str) and ":" in time[:6]:
        return f"{str(date).removesuffix('T00:00:00')} {time}"
    return date if time is None else time


def _listed(found: Any) -> list[Any]:
    return [] if found is None else found if isinstance(found, list) else [found]


def _call(written: Any) -> dict[str, Any]:
    call = fields(written)
    body = fields(call.get("function") or call.get("custom") or call.get("toolUse") or call)
    if not isinstance(body.get("name"), str):
        raise InputError("a tool call must be a JSON object with a 'name' and 'arguments'")
    named = {"id": call.get("call_id") or call.get("id"), "function": {"args": body.get("parameters"), **body}}
    return Call.of(named).as_openai()
