"""LangChain's messages as ctxlab's dicts, and a prompt back as LangChain's messages."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.tool import default_tool_parser

from ctxlab.content import Call, blocks_in
from ctxlab.messages import MessageDict, answered_by, calls_in, for_prompt, without_thinking

_ROLES = {"human": "user", "system": "system", "tool": "tool", "function": "tool"}


def as_dict(message: BaseMessage) -> MessageDict:
    """Only a user keeps a name: ctxlab takes a named assistant for a person, and its words for facts."""
    role = "assistant" if isinstance(message, AIMessage) else getattr(message, "role", None) or _ROLES[message.type]
    data: MessageDict = {"role": role, "content": message.content}
    calls = (
        list(map(Call.of, [*message.tool_calls, *message.invalid_tool_calls])) if isinstance(message, AIMessage) else []
    )
    if calls:
        data["tool_calls"] = [call.as_openai() for call in calls]
    if not isinstance(message.content, str):
        ids = [call.id for call in calls]  # LangChain repeats these calls among the blocks
        blocks = blocks_in(message.content)
        data["content"] = [block for block in blocks if block.get("call_id", block.get("id")) not in ids]
    if role == "user" and message.name:
        data["name"] = message.name
    if isinstance(message, ToolMessage):
        data["tool_call_id"] = message.tool_call_id
    extras = message.additional_kwargs
    return data | {key: extras[key] for key in ("time", "reasoning_content", "refusal") if extras.get(key)}


def as_messages(prompt: Sequence[MessageDict], recent: Iterable[tuple[MessageDict, BaseMessage]]) -> list[BaseMessage]:
    """What is sent unchanged goes as the agent's own object, with the signatures and ids that providers want back.

    `recent` pairs each of the agent's messages that may be in the prompt with its dict.
    """
    whole: dict[str, deque[BaseMessage]] = defaultdict(deque)
    by_ids: dict[tuple[str, ...], BaseMessage] = {}
    for data, original in recent:
        sent = for_prompt(data)
        if sent.get("name") == data.get("name") and ("tool_calls" in data or without_thinking(data) == data):
            whole[repr(sent)].append(original)
        if len(ids := _ids(data)) > 1:
            by_ids[ids] = original
    return [
        same.popleft() if (same := whole[repr(message)]) else _rebuilt(message, by_ids.get(_ids(message)))
        for message in prompt
    ]


def _ids(message: MessageDict) -> tuple[str, ...]:
    return message["role"], *answered_by(message), *(call.id for call in calls_in(message))


def _rebuilt(message: MessageDict, original: BaseMessage | None) -> BaseMessage:
    """A message that was cut or added to. A call or a result keeps all else that its original had."""
    role, values = message["role"], {"content": message["content"]}
    if role == "assistant":
        calls: list[Any] = [Call.of(call).as_openai() for call in message.get("tool_calls", ())]
        values["tool_calls"], values["invalid_tool_calls"] = default_tool_parser(calls)
        extras = original.additional_kwargs if original else {}
        replaced = ("tool_calls", "reasoning_content", "refusal")
        values["additional_kwargs"] = {key: extras[key] for key in extras if key not in replaced}
        values["additional_kwargs"] |= {key: message[key] for key in replaced[1:] if key in message}
    if original:
        return original.model_copy(update=values)
    if role == "tool":
        return ToolMessage(**values, tool_call_id=message["tool_call_id"])
    kind = {"user": HumanMessage, "assistant": AIMessage, "system": SystemMessage}.get(role)
    rebuilt: BaseMessage = kind(**values, name=message.get("name")) if kind else ChatMessage(**values, role=role)
    return rebuilt
