"""A LangChain agent middleware: `create_agent(model, tools, middleware=[PolicyMiddleware("policy.toml")])`."""

import asyncio
import json
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from os import PathLike
from typing import Any

from ctxlab.chat import Chat
from ctxlab.errors import PolicyError, require
from ctxlab.integrations.histories import Histories
from ctxlab.messages import MessageDict, content_text, for_prompt
from ctxlab.policy import Policy
from ctxlab.text.tokens import load_tokenizer

require("langchain", "langchain")

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse  # noqa: E402
from langchain.agents.structured_output import ToolStrategy  # noqa: E402
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage, convert_to_messages  # noqa: E402
from langchain_core.messages.tool import default_tool_parser  # noqa: E402
from langchain_core.utils.function_calling import convert_to_openai_tool  # noqa: E402

_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool", "function": "tool"}
_TEXT_KEYS = {"text": "text", "text-plain": "text", "reasoning": "reasoning"}
_CALLS = ("tool_call", "invalid_tool_call")


class PolicyMiddleware(AgentMiddleware[Any, Any]):
    """Fits each model call to a policy's budget. The agent's state and checkpoints keep every message.

    policy: a `Policy` or the path of one. tokenizer: the model's, in any form that `Chat` takes.
    chats: how many recent conversations stay in memory; any other is read again from the agent's state.
    Further keywords (`summarizer`, `extractor`, `machine`, `redactor`) go to `Chat`.
    """

    def __init__(
        self,
        policy: Policy | str | PathLike[str] | None = None,
        *,
        tokenizer: Any = None,
        chats: int = 128,
        **options: Any,
    ) -> None:
        super().__init__()
        for name in options.keys() - {"summarizer", "extractor", "machine", "redactor"}:
            raise PolicyError(
                f"the middleware takes no {name!r}: the agent gives the prompt, the tools and the history"
            )
        loaded = Policy.load(policy) if isinstance(policy, str | PathLike) else policy
        open_chat = partial(Chat, loaded, tokenizer=load_tokenizer(tokenizer), **options)
        with open_chat() as chat:  # so that a bad setting fails now, not at the first request
            self.policy = chat.policy
        self._histories = Histories(open_chat, chats)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._fitted(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._fitted, request))

    def clear(self) -> None:
        """Drop the conversations held in memory."""
        self._histories.clear()

    def _fitted(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        system = request.system_message
        history = list(map(_plain, request.messages))
        running = getattr(request.runtime, "execution_info", None)
        rules, owner = content_text(_plain(system)) if system else "", str(getattr(running, "thread_id", ""))
        context = self._histories.context(history, rules, list(_schemas(request)), owner)

        # What is sent unchanged goes as the agent's own object, with the signatures and ids that providers want back.
        originals: dict[str, deque[BaseMessage]] = defaultdict(deque)
        for index in context.layer("recent").sources:
            originals[repr(for_prompt(history[index]))].append(request.messages[index])
        sent: list[Any] = [
            same.popleft() if (same := originals[repr(message)]) else _typed(message) for message in context.messages
        ]
        opening = sent.pop(0) if sent and isinstance(sent[0], SystemMessage) else None
        if system and opening and isinstance(system.content, list) and opening.content.startswith(rules):
            memory = opening.content.removeprefix(rules).lstrip()  # the blocks may carry cache marks
            opening = SystemMessage([*system.content, *([{"type": "text", "text": memory}] if memory else [])])
        return request.override(system_message=opening, messages=sent)


def _schemas(request: ModelRequest[Any]) -> Iterator[dict[str, Any]]:
    """The tools, and the schema of a structured reply."""
    for tool in request.tools:
        yield tool if isinstance(tool, dict) else convert_to_openai_tool(tool)
    if request.response_format is not None:
        schema: Any = getattr(request.response_format, "schema", request.response_format)
        for spec in ToolStrategy(schema).schema_specs:
            function = {"name": spec.name, "description": spec.description, "parameters": spec.json_schema}
            yield {"type": "function", "function": function}


def _plain(message: BaseMessage) -> MessageDict:
    """Only a user keeps a name: ctxlab takes a named assistant for a person, and its words for facts."""
    role = getattr(message, "role", None) or _ROLES["ai" if isinstance(message, AIMessage) else message.type]
    plain: MessageDict = {"role": role, "content": message.content}
    if not isinstance(message.content, str):
        blocks: list[Any] = message.content_blocks if isinstance(message, AIMessage) else message.content
        plain["content"] = [
            _part(block) for block in blocks if isinstance(block, str) or block.get("type") not in _CALLS
        ]
    if role == "user" and message.name:
        plain["name"] = message.name
    if time := message.additional_kwargs.get("time"):
        plain["time"] = time
    if isinstance(message, ToolMessage):
        plain["tool_call_id"] = message.tool_call_id
    if isinstance(message, AIMessage) and (calls := [*message.tool_calls, *message.invalid_tool_calls]):
        plain["tool_calls"] = list(map(_call, calls))
    return plain


def _part(block: str | dict[str, Any]) -> dict[str, Any]:
    """Reasoning and plain-text files are counted as text, and other blocks at the allowance for an image."""
    if isinstance(block, str):
        return {"type": "text", "text": block}
    key = _TEXT_KEYS.get(block.get("type", ""))
    if key in block or key == "reasoning":
        return {"type": "text", "text": block.get(key, "")}
    return block


def _call(call: Any) -> dict[str, Any]:
    arguments = call["args"] if isinstance(call["args"], str) else json.dumps(call["args"], ensure_ascii=False)
    return {"id": call["id"], "type": "function", "function": {"name": call["name"], "arguments": arguments}}


def _typed(message: MessageDict) -> BaseMessage:
    if calls := message.get("tool_calls"):
        valid, invalid = default_tool_parser(calls)
        return AIMessage(message["content"], tool_calls=valid, invalid_tool_calls=invalid)
    return convert_to_messages([message])[0]
