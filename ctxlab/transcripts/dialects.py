"""One message in any dialect (OpenAI, Anthropic, ShareGPT, a table's row) as OpenAI-style messages."""

import json
from collections.abc import Mapping
from typing import Any

from ctxlab.errors import InputError
from ctxlab.messages import MessageDict
from ctxlab.transcripts.files import embedded
from ctxlab.transcripts.names import keys_for, known_role, role_of, value, values

_ITEMS = ("function_call", "function_call_output", "reasoning")  # of OpenAI's Responses API; they have no role
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")  # a model is not sent these again


def is_message(record: Any) -> bool:
    if not isinstance(record, Mapping):
        return False
    keys = keys_for(tuple(record))
    return bool(keys["role"] and (keys["text"] or keys["calls"] or "role" in record)) or record.get("type") in _ITEMS


def converted(record: Any) -> list[MessageDict]:
    """Usually one message, but Anthropic puts tool results inside a user's. Times stay as written."""
    if not isinstance(record, Mapping):
        raise InputError(f"a message is an object with a role and content, not {type(record).__name__}")
    if record.get("type") in _ITEMS and not value(record, "role"):
        return _response_item(record)
    written, *others = values(record, "role") or [None]
    role, content = role_of(written), value(record, "text")
    calls = [_call(call) for call in _listed(embedded(value(record, "calls")))]
    if role == "call":
        role, content, calls = "assistant", None, [_call(call) for call in _listed(embedded(content))]
    if content is None and not calls:
        if not keys_for(tuple(record))["text"] and not record.get("refusal"):
            raise InputError(
                f"the message has no 'content' or 'text'; its keys are {', '.join(map(str, record))[:100]}"
            )
        content = record.get("refusal") or ""

    results: list[MessageDict] = []
    if role == "tool" and not _is_parts(content):
        content = _as_text(content)
    elif isinstance(content, list | Mapping):
        content = _content(_listed(content), calls, results)
    elif content is not None:
        content = _as_text(content)
    message: MessageDict = {"role": role, "content": content or (None if calls else "")}
    # Beside a role, a "speaker" or "author" column holds the name.
    name = value(record, "name") or next((other for other in others if isinstance(other, str)), None)
    if name is not None and str(name).strip() and not _names_a_role(name, role):
        message["name"] = str(name).strip()
    if calls:
        message["tool_calls"] = calls
    if role == "tool" and (call_id := value(record, "call_id")) is not None:
        message["tool_call_id"] = str(call_id)
    if role == "assistant":  # an export may hold a call, its result and the answer in one message
        messages = [message, *results]
    else:
        messages = [*results, message] if content or not results else results
    if (time := _time(record)) is not None:
        for each in messages:
            each["time"] = time
    return messages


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


def _as_text(found: Any) -> str:
    return found if isinstance(found, str) else json.dumps(found, ensure_ascii=False, default=str)


def _is_parts(content: Any) -> bool:
    kinds = ("text", "input_text", "image", "image_url", "document")
    return isinstance(content, list) and all(
        isinstance(part, Mapping) and part.get("type") in kinds for part in content
    )


def _call(call: Any) -> dict[str, Any]:
    function = (call.get("function") or call) if isinstance(call, Mapping) else None
    if not isinstance(function, Mapping) or not isinstance(function.get("name"), str):
        raise InputError("a tool call must be a JSON object with a 'name' and 'arguments'")
    given = (function.get(key) for key in ("arguments", "input", "args", "parameters"))
    arguments = _as_text(next((found for found in given if found is not None), {}))
    call_id = call.get("call_id") or call.get("id") or ""
    return {"id": str(call_id), "type": "function", "function": {"name": function["name"], "arguments": arguments}}


def _response_item(item: Mapping[str, Any]) -> list[MessageDict]:
    if item["type"] == "function_call":
        return [{"role": "assistant", "content": None, "tool_calls": [_call(item)]}]
    if item["type"] == "function_call_output":
        return converted({"role": "tool", "content": item.get("output"), "tool_call_id": item.get("call_id")})
    return []


def _content(blocks: list[Any], calls: list[dict[str, Any]], results: list[MessageDict]) -> str | list[dict[str, Any]]:
    """Text as a string, or parts where there is media. Tool calls and results go to their lists."""
    parts = []
    for block in blocks:
        if isinstance(block, str):
            block = {"type": "text", "text": block}
        if not isinstance(block, Mapping) or not isinstance(kind := block.get("type"), str):
            raise InputError("each content part must be text or an object with a 'type'")
        if kind == "tool_use":
            calls.append(_call(block))
        elif kind == "tool_result":
            results += converted(
                {"role": "tool", "content": block.get("content"), "tool_call_id": block.get("tool_use_id")}
            )
        elif kind not in _THOUGHTS:
            parts.append(_part(kind, block))
    return parts if any(part["type"] != "text" for part in parts) else "\n".join(part["text"] for part in parts)


def _part(kind: str, block: Mapping[str, Any]) -> dict[str, Any]:
    source = block["source"] if isinstance(block.get("source"), Mapping) else {}
    if kind in ("text", "input_text", "output_text", "refusal"):
        if not isinstance(text := block.get("refusal" if kind == "refusal" else "text"), str):
            raise InputError(f"a {kind} part has no text")
    elif source.get("type") == "text":
        text = _as_text(source.get("data"))
    # The provider ran these tools itself, so no tool message will ever answer them.
    elif kind.endswith("_tool_use"):
        text = "{name}({arguments})".format_map(_call(block)["function"])
    elif kind.endswith("_tool_result"):
        text = _as_text([_readable(item) for item in _listed(block.get("content"))])
    elif kind == "image" and source.get("type") in ("base64", "url"):
        url = source.get("url") or f"data:{source.get('media_type')};base64,{source.get('data')}"
        return {"type": "image_url", "image_url": {"url": url}}
    elif kind == "document" and source.get("type") == "base64":
        return {"type": "file", "file": {"file_data": f"data:{source.get('media_type')};base64,{source.get('data')}"}}
    else:
        return {key: found for key, found in block.items() if found is not None}
    return {"type": "text", "text": text}


def _readable(item: Any) -> Any:
    return {key: item[key] for key in item if not key.startswith("encrypted")} if isinstance(item, Mapping) else item


def tool_schemas(written: Any) -> list[dict[str, Any]]:
    """Tool descriptions in OpenAI's shape."""
    schemas = []
    for tool in _listed(embedded(written)):
        function = (tool.get("function") or tool) if isinstance(tool, Mapping) else None
        if not isinstance(function, Mapping):
            raise InputError("'tools' must be a list of JSON objects, each describing one tool")
        if "name" not in function:  # a provider's own tool, such as {"type": "web_search"}
            schemas.append(dict(tool))
            continue
        renamed = {"parameters" if key == "input_schema" else key: found for key, found in function.items()}
        kept = {
            key: renamed[key] for key in ("name", "description", "parameters", "strict") if renamed.get(key) is not None
        }
        schemas.append({"type": "function", "function": kept})
    return schemas
