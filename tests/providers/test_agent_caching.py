"""The middleware with LangChain's real Anthropic and OpenAI models, against a server that applies their rules."""

import json

import pytest
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

from ctxlab import Policy
from ctxlab.integrations.langchain import PolicyMiddleware
from tests.fakes.chats import count_pieces
from tests.fakes.dialects import document, text, thinking, tool_use

RULES = "Keep to the rules of the house. " * 160


@tool
def lookup(q: str) -> str:
    """Look something up."""
    return q


def agent_for(provider, name, *, window=20_000, before=(), **options):
    where = {"model": name, "base_url": provider.url, "api_key": "unused", "max_retries": 0}
    model = ChatAnthropic(**where, max_tokens=64) if name == "claude" else ChatOpenAI(**where, use_responses_api=False)
    middleware = PolicyMiddleware(Policy(window=window, reply=64, embedder="none"), tokenizer=count_pieces, **options)
    return create_agent(model, [lookup], system_prompt=RULES, middleware=[*before, middleware])


def step(name, *blocks, output="ok", **more):
    calls = [{"id": name, "name": "lookup", "args": {"q": "x"}}]
    return [AIMessage(list(blocks) or "", tool_calls=calls), ToolMessage(output, tool_call_id=name, **more)]


def reads_and_writes(provider):
    return [used.read for used in provider.usage[1:]], [used.read + used.written for used in provider.usage[:-1]]


@pytest.mark.parametrize(
    ("name", "before"), [("claude", []), ("claude", [AnthropicPromptCachingMiddleware(ttl="1h")]), ("gpt-5.6", [])]
)
def test_each_turn_reads_what_the_last_one_wrote(provider, name, before):
    agent, history = agent_for(provider, name, before=before), []
    for turn in range(5):
        history = agent.invoke({"messages": [*history, HumanMessage(f"What is on day {turn}?")]})["messages"]
    read, written = reads_and_writes(provider)
    assert read == written and all(used.written for used in provider.usage)
    assert all(isinstance(message.content, str) for message in history)


@pytest.mark.parametrize("name", ["claude", "gpt-5.6"])
def test_a_tool_loop_extends_the_cache(provider, name):
    agent, history = agent_for(provider, name), [HumanMessage("Find it.")]
    for number in range(4):
        history += step(f"c{number}", *([thinking(), tool_use(f"c{number}")] if name == "claude" else []))
        agent.invoke({"messages": history})
    read, written = reads_and_writes(provider)
    assert read == written and all(used.written for used in provider.usage)


@pytest.mark.parametrize(("name", "options"), [("gpt-4o", {}), ("claude", {"cache": False})])
def test_no_breakpoints_where_they_are_refused_or_unwanted(provider, name, options):
    agent_for(provider, name, **options).invoke({"messages": "Hello"})
    assert "cache" not in json.dumps(provider.requests[0])


def test_long_blocks_are_fitted_and_signed_thinking_goes_back(provider):
    long = "A line of the lease.\n" * 6000
    history = [HumanMessage([document(long)]), AIMessage([thinking(long), text("Read.")]), HumanMessage("Check it.")]
    history += step("a", thinking(), tool_use("a"), output=long, status="error")
    agent_for(provider, "claude", window=3000).invoke({"messages": history})
    *_, call, result = sent = provider.requests[0]["messages"]
    assert json.dumps(sent).count("A line of the lease") * 6 < 3000
    assert call["content"][0] == thinking()
    assert result["content"][0]["is_error"] and "excerpt of" in json.dumps(result)
