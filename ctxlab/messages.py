"""A chat message: the OpenAI-style dict that a user adds, and the checked value that the layers read."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ctxlab.errors import InputError, unknown

MessageDict = dict[str, Any]

SYSTEM_ROLES = ("system", "developer")
ROLES = (*SYSTEM_ROLES, "user", "assistant", "tool")
MAX_MESSAGE_BYTES = 32 * 2**20
MAX_DEPTH = 64
_TEXT_PARTS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}


@dataclass(frozen=True, slots=True)
class Message:
    """One message of a chat. Layers read `text`, which has secrets removed; only recent turns send `data`."""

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
        return cls(index, data["role"], full_text(data) if text is None else text, data.get("name"), time, tokens, data)

    @property
    def speaker(self) -> str:
        return self.name or self.role

    @property
    def local_time(self) -> datetime | None:
        """The time on the sender's clock. It keys caches: one instant in two zones is equal, and may be two days."""
        return self.time and self.time.replace(tzinfo=None)

    @property
    def from_person(self) -> bool:
        """A named assistant is the other person in a chat between people; an unnamed one is a model."""
        return self.role == "user" or (self.role == "assistant" and bool(self.name))


def checked(message: Mapping[str, Any]) -> MessageDict:
    """Return a private, JSON-safe copy of a message, or say what is wrong with it."""
    if not isinstance(message, Mapping):
        raise InputError(f"a message is a dict with 'role' and 'content', not {type(message).__name__}")
    data: MessageDict = dict(message)
    if isinstance(data.get("time"), datetime):
        data["time"] = data["time"].isoformat()
    try:
        encoded = json.dumps(data, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"a message must be plain JSON data: {error}") from error
    if len(encoded) > MAX_MESSAGE_BYTES:
        raise InputError(f"a message of {len(encoded):,} bytes is over the limit of {MAX_MESSAGE_BYTES:,}")
    data = dict(json.loads(encoded))
    level: list[Any] = [data]
    for _ in range(MAX_DEPTH):
        inside = (item for each in level for item in (each.values() if isinstance(each, dict) else each))
        if not (level := [item for item in inside if isinstance(item, dict | list)]):
            break
    else:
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


def _check_content(data: MessageDict) -> None:
    content = data.get("content")
    if isinstance(content, list):
        for part in content:
            if not isinstance(part, dict) or not isinstance(part.get("type"), str):
                raise InputError("each content part must be a dict with a 'type'")
            if (key := _TEXT_PARTS.get(part["type"])) and not isinstance(part.get(key), str):
                raise InputError(f"a {part['type']} part needs a string under {key!r}")
    elif content is None and data["role"] not in ("assistant", "tool"):
        raise InputError(f"a {data['role']} message needs 'content'")
    elif not isinstance(content, str | None):
        raise InputError(f"'content' must be text or a list of parts, not {type(content).__name__}")


def _check_calls(data: MessageDict) -> None:
    calls = data.get("tool_calls") or []
    if calls and data["role"] != "assistant":
        raise InputError(f"only an assistant message can hold 'tool_calls', not a {data['role']} message")
    if not isinstance(calls, list) or not all(
        isinstance(call, dict) and isinstance(call.get("function"), dict) and "name" in call["function"]
        for call in calls
    ):
        raise InputError("'tool_calls' must be a list of {'id', 'type', 'function': {'name', 'arguments'}}")


def content_text(data: Mapping[str, Any]) -> str:
    """The text of a message's content, without images or other media."""
    content = data.get("content")
    if isinstance(content, list):
        return "\n".join(part[_TEXT_PARTS[part["type"]]] for part in content if part["type"] in _TEXT_PARTS)
    return content or ""


def media_parts(data: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The images, audio and files of a message."""
    content = data.get("content")
    return [part for part in content if part["type"] not in _TEXT_PARTS] if isinstance(content, list) else []


def full_text(data: Mapping[str, Any]) -> str:
    """The content's text, then each tool call as `name(arguments)`."""
    lines = [content_text(data)]
    for call in data.get("tool_calls") or ():
        arguments = call["function"].get("arguments", "")
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)
        lines.append(f"{call['function']['name']}({arguments})")
    return "\n".join(filter(None, lines))


def for_prompt(data: Mapping[str, Any]) -> MessageDict:
    """The message as a chat API takes it: no time or private keys, and a string as content unless it has media."""
    message = {key: data[key] for key in ("role", "name", "tool_calls", "tool_call_id") if data.get(key)}
    message["content"] = data["content"] if media_parts(data) else content_text(data)
    return message
