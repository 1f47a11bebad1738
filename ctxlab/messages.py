"""A chat message: the dict that a user adds, in any provider's dialect, and the checked value that layers read."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from ctxlab.content import (
    CACHE_KEYS,
    TEXT_KEYS,
    Call,
    Change,
    ContentBlock,
    Kind,
    Result,
    as_openai_part,
    blocks_in,
    identifier,
    kind_of,
    nested,
    rewritten,
    rewritten_json,
    text_of,
    too_deep,
    type_of,
    valid_unicode,
    with_arguments,
)
from ctxlab.errors import InputError, unknown

MessageDict = dict[str, Any]

SYSTEM_ROLES = ("system", "developer")
ROLES = (*SYSTEM_ROLES, "user", "assistant", "tool")
MAX_MESSAGE_BYTES = 32 * 2**20
MAX_DEPTH = 64
ERASED = "[…]"  # stands where `forget` took text out
THINKING_KEYS = ("reasoning_content", "reasoning", "reasoning_details", "thinking", "thinking_blocks")
_SENT_KEYS = ("role", "name", "tool_calls", "tool_call_id", "refusal", "is_error", "cache_control", *THINKING_KEYS)
_THINK = re.compile(r"\s*<think>.*?(?:</think>\s*|\Z)", re.DOTALL)
_NOT_IN_NAME = re.compile(r"[\s<|\\/>]+")  # OpenAI refuses these


@dataclass(frozen=True, slots=True)
class Message:
    """One message of a chat. Layers read `text`, which has secrets removed; only recent turns send `data`.

    `role` is "tool" for a message that holds only tool results, though Anthropic and Bedrock call that a user's.
    """

    index: int
    role: str
    text: str
    name: str | None = None
    time: datetime | None = None
    tokens: int = 0
    data: MessageDict = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, data: MessageDict, index: int = 0, *, text: str | None = None, tokens: int = 0) -> "Message":
        """Wrap a dict that has passed `checked`."""
        time = datetime.fromisoformat(data["time"]) if data.get("time") else None
        text = full_text(data) if text is None else text
        return cls(index, role_of(data), text, data.get("name"), time, tokens, data)

    @property
    def calls(self) -> list[Call]:
        """The tool calls that the message makes, in any dialect."""
        return calls_in(self.data)

    @property
    def speaker(self) -> str:
        return self.name or self.role

    @property
    def local_time(self) -> datetime | None:
        """The time on the sender's clock. It keys caches: one instant in two zones is equal, and may be two days."""
        return self.time.replace(tzinfo=None) if self.time and self.time.tzinfo else self.time

    @property
    def from_person(self) -> bool:
        """A named assistant is the other person in a chat between people; an unnamed one is a model."""
        return self.role == "user" or (self.role == "assistant" and bool(self.name))


def checked(message: Mapping[str, Any] | BaseModel) -> MessageDict:
    """Return a private, JSON-safe copy of a message, or say what is wrong with it. An SDK's objects are taken too."""
    if not isinstance(message, Mapping | BaseModel):
        raise InputError(f"a message is a dict with 'role' and 'content', not {type(message).__name__}")
    data: MessageDict = dict(message) if isinstance(message, Mapping) else _dumped(message)
    if isinstance(data.get("time"), datetime):
        data["time"] = data["time"].isoformat()
    try:
        encoded = valid_unicode(json.dumps(data, ensure_ascii=False, default=_dumped)).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"a message must be plain JSON data: {error}") from error
    if len(encoded) > MAX_MESSAGE_BYTES:
        raise InputError(f"a message of {len(encoded):,} bytes is over the limit of {MAX_MESSAGE_BYTES:,}")
    data = dict(json.loads(encoded))
    if too_deep(data, MAX_DEPTH):
        raise InputError(f"a message is nested more than {MAX_DEPTH} levels deep")
    if data.get("role") not in ROLES:
        raise InputError(unknown("role", data.get("role"), ROLES))
    _check_content(data)
    _check_calls(data)
    if not isinstance(data.get("name"), str | None):
        raise InputError(f"'name' must be text, not {data['name']!r}")
    if data.get("time") is not None:
        try:
            datetime.fromisoformat(data["time"])
        except (TypeError, ValueError):
            raise InputError(f"'time' must be ISO 8601, such as 2024-05-24T09:30, not {data['time']!r}") from None
    return data


def _dumped(value: object) -> MessageDict:
    if not isinstance(value, BaseModel):
        raise TypeError(f"it holds a {type(value).__name__}")
    return value.model_dump(mode="json", by_alias=True, exclude_none=True)


def _check_content(data: MessageDict) -> None:
    content = data.get("content")
    if isinstance(content, list):
        for part in content:
            if not isinstance(part, dict) or not type_of(part):
                raise InputError("each content part must be a dict with a 'type'")
            if (key := TEXT_KEYS.get(type_of(part))) and not isinstance(part.get(key), str):
                raise InputError(f"a {type_of(part)} part needs a string under {key!r}")
    elif content is None and data["role"] not in ("assistant", "tool"):
        raise InputError(f"a {data['role']} message needs 'content'")
    elif not isinstance(content, str | None):
        raise InputError(f"'content' must be text or a list of parts, not {type(content).__name__}")


def _check_calls(data: MessageDict) -> None:
    calls = data.get("tool_calls") or []
    if (calls or blocks_of(data, Kind.CALL)) and data["role"] != "assistant":
        raise InputError(f"only an assistant message can hold 'tool_calls', not a {data['role']} message")
    if not isinstance(calls, list) or not all(map(_is_named_call, calls)):
        raise InputError("'tool_calls' must be a list of {'id', 'type', 'function': {'name', 'arguments'}}")


def _is_named_call(call: object) -> bool:
    body = isinstance(call, dict) and (call.get("function") or call.get("custom"))
    return isinstance(body, dict) and "name" in body


def blocks_of(data: Mapping[str, Any], *kinds: Kind) -> list[ContentBlock]:
    """The message's own blocks of some kinds. Content that is a string has none."""
    content = data.get("content")
    return [block for block in content if kind_of(block) in kinds] if isinstance(content, list) else []


def role_of(data: Mapping[str, Any]) -> str:
    """Who speaks: "tool" for a user message that holds tool results and no words of the user's."""
    if data["role"] == "user" and blocks_of(data, Kind.RESULT) and not _joined(blocks_of(data, Kind.TEXT)).strip():
        return "tool"
    return str(data["role"])


def calls_in(data: Mapping[str, Any]) -> list[Call]:
    """The calls that await a result from the caller."""
    if data.get("role") != "assistant":
        return []
    return [Call.of(call) for call in (*blocks_of(data, Kind.CALL), *(data.get("tool_calls") or ()))]


def answered_by(data: Mapping[str, Any]) -> list[str]:
    """The ids of the calls whose results the message holds."""
    if data["role"] == "tool":
        return [identifier(data.get("tool_call_id"))]
    return [Result.of(block).id for block in blocks_of(data, Kind.RESULT)] if data["role"] == "user" else []


def _joined(blocks: list[ContentBlock]) -> str:
    return "\n".join(map(text_of, blocks))


def _split_thinking(data: Mapping[str, Any], text: str) -> tuple[str, str]:
    """An assistant's leading `<think>…</think>`, and the rest."""
    found = _THINK.match(text) if data.get("role") == "assistant" else None
    return (found[0], text[found.end() :]) if found else ("", text)


def content_text(data: Mapping[str, Any]) -> str:
    """The text of a message's content, with documents and tool results, and without media, thinking or calls."""
    content = data.get("content")
    text = _joined(blocks_of(data, Kind.TEXT, Kind.RESULT)) if isinstance(content, list) else content or ""
    return _split_thinking(data, text)[1] or identifier(data.get("refusal"))


def full_text(data: Mapping[str, Any]) -> str:
    """What memory reads: the content's text, then each tool call as `name(arguments)`.

    Tool results beside a user's own words are fenced like pasted code, so they are not taken for the user's.
    """
    if isinstance(data.get("content"), str) and not data.get("tool_calls"):
        return content_text(data)
    if (results := blocks_of(data, Kind.RESULT)) and role_of(data) == "user":
        output = _joined(results)
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", output))])
        return f"{fence}\n{output}\n{fence}\n{_joined(blocks_of(data, Kind.TEXT))}"
    return "\n".join(filter(None, (content_text(data), *map(str, calls_in(data)))))


def sent_text(data: Mapping[str, Any]) -> str:
    """`full_text` for a message in OpenAI's dialect, with the `<think>…</think>` that opens it."""
    content = data.get("content")
    return (_split_thinking(data, content)[0] if isinstance(content, str) else "") + full_text(data)


def thinking_text(data: Mapping[str, Any]) -> str:
    """The readable reasoning in a message's thinking blocks, or beside its content."""
    beside = [block for key in THINKING_KEYS for block in blocks_in(data.get(key))]
    texts = map(text_of, [*blocks_of(data, Kind.THINKING), *beside])
    return "\n".join(filter(None, dict.fromkeys(texts)))  # gateways give the same text under two keys


def is_plain(data: Mapping[str, Any]) -> bool:
    """Whether a message is only a role and a string. Most are, and they skip the reading of blocks."""
    return len(data) == 2 and isinstance(data.get("content"), str)


def is_all_text(data: Mapping[str, Any]) -> bool:
    """Whether a message has neither blocks nor thinking beside its content, which holds for most."""
    return not isinstance(data.get("content"), list) and data.keys().isdisjoint(THINKING_KEYS)


def media_parts(data: Mapping[str, Any]) -> list[ContentBlock]:
    """The images, audio and files of a message, also those inside its tool results."""
    content = data.get("content")
    return [block for block in nested(content) if kind_of(block) is Kind.MEDIA] if isinstance(content, list) else []


def without_thinking(data: Mapping[str, Any]) -> MessageDict:
    message = {key: value for key, value in data.items() if key not in THINKING_KEYS}
    if isinstance(content := data.get("content"), list):
        message["content"] = [block for block in content if kind_of(block) is not Kind.THINKING]
    elif content:
        message["content"] = _split_thinking(data, content)[1]
    return message


def for_prompt(data: Mapping[str, Any]) -> MessageDict:
    """The message as its provider takes it back: no time or private keys, and plain text as a string.

    Providers need the thinking that led to a tool call. That of a finished reply is left out.
    """
    if is_plain(data):
        return {"role": data["role"], "content": content_text(data)}
    message = {key: data[key] for key in _SENT_KEYS if data.get(key)}
    message["content"] = data.get("content") or ""
    if "name" in message:
        message["name"] = _NOT_IN_NAME.sub("_", message["name"])[:64]
    if finished := data["role"] == "assistant" and not _uses_tools(message):
        message = without_thinking(message)
    if isinstance(blocks := message["content"], list) and all(map(_is_plain_text, blocks)):
        message["content"] = content_text(message) if finished else _joined(blocks)
    return message


def _uses_tools(data: MessageDict) -> bool:
    blocks = blocks_of(data, Kind.CALL, Kind.TEXT)
    return "tool_calls" in data or any(type_of(block).endswith("tool_use") for block in blocks)


def _is_plain_text(block: ContentBlock) -> bool:
    extras = any(block.get(key) for key in (*CACHE_KEYS, "citations", "extras"))
    return block.get("type") in ("text", "input_text", "output_text") and not extras


def with_texts(message: MessageDict, change: Change) -> MessageDict:
    """A message with `change` applied to each text in its content and calls. Its thinking stays as it is."""
    changed = dict(message)
    if isinstance(content := message.get("content"), str):
        thinking, text = _split_thinking(message, content)
        changed["content"] = thinking + change(text)
    elif content:
        changed["content"] = rewritten(content, change)
    if isinstance(message.get("refusal"), str):
        changed["refusal"] = change(message["refusal"])
    if calls := message.get("tool_calls"):
        changed["tool_calls"] = [with_arguments(call, lambda given: rewritten_json(given, change)) for call in calls]
    return changed


def as_openai(message: Mapping[str, Any]) -> list[MessageDict]:
    """A message in OpenAI's dialect, where each tool result is a message of its own and arguments are a string.

    Thinking blocks and Anthropic's cache marks have no place there. Keys other than content and calls are kept.
    """
    own = {key: value for key, value in message.items() if key != "cache_control"}
    calls = [Call.of(block).as_openai() for block in blocks_of(message, Kind.CALL)]
    calls += map(_with_string_arguments, message.get("tool_calls") or ())
    if calls:
        own["tool_calls"] = calls
    if not isinstance(message.get("content"), list):
        return [own]
    own["content"] = _openai_content(message["content"])
    results = [
        {"role": "tool", "tool_call_id": result.id, "content": _openai_content(result.blocks)}
        | ({"is_error": True} if result.failed else {})
        for result in map(Result.of, blocks_of(message, Kind.RESULT))
    ]
    if message["role"] == "assistant":  # an export may hold a call and its result in one message
        return [own, *results]
    return [*results, own] if own["content"] or not results else results


def _with_string_arguments(call: ContentBlock) -> ContentBlock:
    if not call.get("function") or isinstance(call["function"].get("arguments"), str):
        return call
    return call | Call.of(call).as_openai()


def _openai_content(blocks: list[ContentBlock]) -> str | list[ContentBlock]:
    parts = [as_openai_part(block) for block in blocks if kind_of(block) in (Kind.TEXT, Kind.MEDIA)]
    return _joined(parts) if all(map(_is_plain_text, parts)) else parts
