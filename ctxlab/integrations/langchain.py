"""A LangChain agent middleware: `create_agent(model, tools, middleware=[PolicyMiddleware("policy.toml")])`."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

from ctxlab.chat import Chat
from ctxlab.content import blocks_in, fields
from ctxlab.errors import PolicyError, require
from ctxlab.integrations.histories import Histories
from ctxlab.messages import MessageDict, content_text
from ctxlab.policy import Policy
from ctxlab.prompt.caching import ANTHROPIC, OPENAI, CacheRules, takes_breakpoints, with_breakpoints
from ctxlab.prompt.requests import split_system
from ctxlab.text.templates import FILLER
from ctxlab.text.tokens import load_tokenizer

require("langchain", "langchain")

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse  # noqa: E402
from langchain.agents.structured_output import ToolStrategy  # noqa: E402
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage  # noqa: E402
from langchain_core.utils.function_calling import convert_to_openai_tool  # noqa: E402

from ctxlab.integrations.langchain_messages import as_dict, as_messages  # noqa: E402


class PolicyMiddleware(AgentMiddleware[Any, Any]):
    """Fits each model call to a policy's budget. The agent's state and checkpoints keep every message.

    policy: a `Policy` or the path of one.
    tokenizer: the model's, in any form that `Chat` takes.
    cache: whether to set cache breakpoints for Anthropic's models, and OpenAI's from GPT-5.6 on.
    chats: how many recent conversations stay in memory; any other is read again from the agent's state.
    Further keywords (`summarizer`, `extractor`, `machine`, `redactor`) go to `Chat`.

    >>> from langchain.agents import create_agent
    >>> from langchain_core.language_models import FakeListChatModel
    >>> middleware = PolicyMiddleware(Policy(window=4096), tokenizer=len)
    >>> agent = create_agent(FakeListChatModel(responses=["Hi!"]), middleware=[middleware])
    >>> agent.invoke({"messages": "Hello"})["messages"][-1].text
    'Hi!'
    """

    def __init__(
        self,
        policy: Policy | str | PathLike[str] | None = None,
        *,
        tokenizer: Any = None,
        cache: bool = True,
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
        self._histories, self._cache = Histories(open_chat, chats), cache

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
        history = list(map(as_dict, request.messages))
        running = getattr(request.runtime, "execution_info", None)
        own, owner = content_text(as_dict(system)) if system else "", str(getattr(running, "thread_id", ""))
        context = self._histories.context(history, own, list(_schemas(request)), owner)

        recent = [(history[index], request.messages[index]) for index in context.layer("recent").sources]
        sent: list[Any] = as_messages(context.messages, recent)
        opening = sent.pop(0) if sent and isinstance(sent[0], SystemMessage) else None
        front = split_system(opening.text if opening else "", own)
        if front[0] and system and isinstance(system.content, list):  # its blocks may carry cache marks
            front = blocks_in(system.content), front[1]
            opening = SystemMessage([*front[0], *front[1]])
        rules, stable = _cache_rules(request.model), context.stable - bool(opening)
        if rules is ANTHROPIC and sent and isinstance(sent[0], AIMessage):  # it wants a user to speak first
            sent, stable = [HumanMessage(FILLER), *sent], stable + (stable > 0)
        fitted = request.override(system_message=opening, messages=sent)
        return _cached(fitted, front, stable, rules) if rules and self._cache else fitted


def _cache_rules(model: Any) -> CacheRules | None:
    provider = model.get_lc_namespace()[-1]
    if provider in ("openai", "azure_openai") and takes_breakpoints(model.model_name or ""):
        return OPENAI
    return ANTHROPIC if provider == "anthropic" else None


def _cached(request: ModelRequest[Any], front: Sequence[Any], stable: int, rules: CacheRules) -> ModelRequest[Any]:
    """The request with breakpoints. `front` is the user's system blocks and the memory's; `stable` counts after it."""
    parts = [{"role": "system", "content": blocks} for blocks in front]
    parts += [_markable(message, rules) for message in request.messages]
    tools = [tool if isinstance(tool, dict) else fields(tool.extras) for tool in request.tools]
    lasting = len(front) + min(0, stable)
    # Both providers' automatic breakpoints end a write on the last message, which is never sent again as it is.
    settings = dict(request.model_settings)
    asked = replace(rules, mark=settings.pop(rules.key, None) or rules.mark)
    if rules is OPENAI:
        given = settings.get("prompt_cache_options") or getattr(request.model, "prompt_cache_options", None) or {}
        settings["prompt_cache_options"] = {"mode": "explicit", **given}
    marked = with_breakpoints(parts, len(front) + stable, [lasting, 1], asked, sum(rules.key in tool for tool in tools))
    system = [block for part in marked[: len(front)] for block in part["content"]]
    messages = [
        message if after is before else message.model_copy(update={"content": after["content"]})
        for message, before, after in zip(request.messages, parts[len(front) :], marked[len(front) :], strict=True)
    ]
    opening = SystemMessage(system) if system else None
    return request.override(system_message=opening, messages=messages, model_settings=settings)


def _markable(message: BaseMessage, rules: CacheRules) -> MessageDict:
    """LangChain rewrites a reply's blocks on the way out, and keeps a mark only on text in Anthropic's own form."""
    if not isinstance(message, AIMessage):
        return {"role": "user", "content": message.content}
    native = not message.tool_calls and message.response_metadata.get("output_version") != "v1"
    kept = rules is ANTHROPIC and (native or isinstance(message.content, str))
    return {"role": "assistant", "content": message.content if kept else "", "tool_calls": message.tool_calls}


def _schemas(request: ModelRequest[Any]) -> Iterator[dict[str, Any]]:
    """The tools, and the schema of a structured reply."""
    for tool in request.tools:
        yield tool if isinstance(tool, dict) else convert_to_openai_tool(tool)
    if request.response_format is not None:
        schema: Any = getattr(request.response_format, "schema", request.response_format)
        for spec in ToolStrategy(schema).schema_specs:
            function = {"name": spec.name, "description": spec.description, "parameters": spec.json_schema}
            yield {"type": "function", "function": function}
