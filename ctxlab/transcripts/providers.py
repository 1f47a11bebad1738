"""The messages of LangChain, OpenAI's Responses API, Gemini and Qwen, given roles and typed blocks."""

from collections.abc import Mapping
from typing import Any

from ctxlab.content import as_json, fields, text_block, text_of
from ctxlab.transcripts.names import bare, keys_for, known_role

Record = Mapping[str, Any]

_SILENT_ITEMS = ("reasoning", "mcp_list_tools")  # no part of what was said


def is_response_item(record: Record) -> bool:
    kind = record.get("type")
    return isinstance(kind, str) and (kind.endswith(("_call", "_call_output")) or kind in _SILENT_ITEMS)


def is_langchain(record: Record) -> bool:
    return _from_langchain(record) is not None


def with_role(record: Record) -> Record | None:
    """The record with a `role`, if its format puts that elsewhere. None for one that says nothing."""
    if any(record[key] for key in keys_for(tuple(record))["role"]):
        return record
    return _from_response_item(record) if is_response_item(record) else _from_langchain(record) or record


def _from_langchain(record: Record) -> Record | None:
    """From `model_dump`, `messages_to_dict` or `dumpd`. LangChain's own loader would import and build classes."""
    kind, body = record.get("type"), fields(record.get("data") or record.get("kwargs")) or record
    if kind == "constructor" and isinstance(path := record.get("id"), list) and path:
        kind = path[-1]
    role = body.get("role") or known_role(str(kind)[:40].removesuffix("Chunk").removesuffix("Message"))
    if not (role and "content" in body):
        return None
    extra = fields(body.get("additional_kwargs"))
    calls = body.get("tool_calls") or extra.get("tool_calls") or extra.get("function_call")
    return {**body, "role": role, "tool_calls": calls or body.get("invalid_tool_calls")}


def _from_response_item(item: Record) -> Record | None:
    kind = item["type"]
    if kind in _SILENT_ITEMS:
        return None
    if kind.endswith("_output"):
        output = item.get("output")
        image = fields(output).get("type") == "computer_screenshot"
        return {**item, "role": "tool", "content": "[image]" if image else output}
    name = item.get("name") or kind.removesuffix("_call")
    if item.get("call_id") or kind == "function_call":
        call = {"name": name, "args": item.get("action") or item.get("operation"), **item}
        return {"role": "assistant", "tool_calls": [call]}
    # The provider ran this tool itself, so no result will follow.
    done = "[image]" if kind == "image_generation_call" else text_of({**item, "type": "", "name": ""})
    return {"role": "assistant", "content": f"{name}({done})"}


def typed_blocks(key: str, content: Any) -> Any:
    """The content under a key, with Gemini's `parts` and Qwen's `content_list` as blocks that have a type."""
    if bare(key) == "contentlist" and isinstance(content, list):
        said = (fields(part) for part in content if not str(fields(part).get("phase")).startswith("think"))
        return [part["content"] for part in said if part.get("content")]
    if bare(key) == "parts" and isinstance(content, list):
        return [_gemini_block(part) if isinstance(part, Mapping) and not part.get("type") else part for part in content]
    return typed_blocks("parts", content["parts"]) if "parts" in fields(content) else content


def _gemini_block(written: Record) -> Record:
    part = _by_bare_name(written)
    if "text" in part:
        return {"type": "thinking"} if part.get("thought") else text_block(part["text"])
    if call := fields(part.get("functioncall")):
        return {"type": "tool_use", **call}
    if result := fields(part.get("functionresponse")):
        return {"type": "tool_result", "tool_use_id": result.get("id"), "content": as_json(result.get("response"))}
    if media := _by_bare_name(fields(part.get("inlinedata") or part.get("filedata"))):
        if str(kind := media.get("mimetype")).startswith("image/") and isinstance(media.get("data"), str):
            return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": media["data"]}}
        return text_block(f"[file: {media.get('fileuri') or kind}]")
    if code := fields(part.get("executablecode") or part.get("codeexecutionresult")):
        return text_block(f"```\n{code.get('code') or code.get('output') or ''}\n```")
    return {"type": "thinking"} if part.keys() <= {"thought", "thoughtsignature"} else written


def declared_tools(tool: Record) -> list[Any]:
    """Gemini lists its functions inside one tool."""
    declared = _by_bare_name(tool).get("functiondeclarations")
    return declared if isinstance(declared, list) else [tool]


def _by_bare_name(record: Record) -> dict[str, Any]:
    """Gemini's API writes camelCase, and its SDK snake_case with every absent field null."""
    return {bare(key): item for key, item in record.items() if item is not None}
