"""`Context.request` through the real clients, against a server that applies the providers' rules."""

import copy
import json
from dataclasses import replace

import anthropic
import pytest

from ctxlab.errors import InputError, PolicyError
from ctxlab.prompt.caching import takes_breakpoints
from tests.fakes.chats import assistant, call, chatter, result, small_chat, user
from tests.fakes.dialects import (
    LOOKUP,
    PNG,
    STEPS,
    TOOLS,
    anthropic_step,
    document,
    openai_step,
    text,
    thinking,
    tool_result,
    tool_use,
)

RULES = "Keep to the rules of the house. " * 160
HOUR = {"type": "ephemeral", "ttl": "1h"}
both = pytest.mark.parametrize("name", ["anthropic", "openai"])


def chat_of(*messages, window=20_000, system=RULES, tools=TOOLS, **fields):
    chat = small_chat(window, system=system, reply=64, chat={"tools": tools}, **fields)
    chat.extend(messages)
    return chat


def send(provider, name, context, **options):
    if name == "anthropic":
        return provider.anthropic.messages.create(model="claude", **context.request(name, **options))
    return provider.openai.chat.completions.create(**context.request(name, **{"model": "gpt-5.6", **options}))


def assert_each_extends_the_last_write(usage):
    assert usage[0].written
    assert [later.read for later in usage[1:]] == [earlier.read + earlier.written for earlier in usage[:-1]]


@both
def test_each_turn_reads_what_the_last_one_wrote(provider, name):
    chat = chat_of()
    for turn in range(8):
        chat.add(user(f"What is there to see on day {turn}?"))
        reply = send(provider, name, chat.context())
        chat.add(reply if name == "anthropic" else reply.choices[0].message)
    assert_each_extends_the_last_write(provider.usage)
    assert all(used.written for used in provider.usage)


def test_a_breakpoint_on_the_last_message_would_never_be_read(provider):
    chat = chat_of(pass_through=False)  # a marker in each last message
    for turn in range(3):
        chat.add(user(f"What is there to see on day {turn}?"))
        chat.add(send(provider, "anthropic", chat.context(), cache=False, cache_control={"type": "ephemeral"}))
    assert [used.read for used in provider.usage] == [0, 0, 0]


@both
@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("width", [1, 25])
def test_a_tool_loop_in_any_dialect_extends_the_cache_past_the_lookback(provider, name, step, width):
    chat = chat_of(user("Find them all."))
    for number in range(4):
        chat.extend(step(*(f"c{number}_{each}" for each in range(width))))
        send(provider, name, chat.context())
    assert_each_extends_the_last_write(provider.usage)


def test_the_user_s_system_prompt_stays_cached_across_a_compaction(provider):
    chat = chat_of(window=1800, pass_through=False)  # with a marker, the first write is the system prompt alone
    for message in chatter(40):
        chat.add(message)
        if message["role"] == "user":
            send(provider, "anthropic", chat.context())
    assert len(chat.compactions) > 1
    assert all(used.read >= provider.usage[0].written > 0 for used in provider.usage[1:])


@pytest.mark.parametrize("marks", [1, 3, 6])
def test_a_user_s_marks_are_kept_within_the_limit_and_the_order_of_lifetimes(provider, marks):
    marked = [each for at in range(marks) for each in (user([text(f"Page {at}", cache_control=HOUR)]), assistant("Ok"))]
    chat = chat_of(*marked, user("Go on."))
    context = chat.context()
    before = copy.deepcopy(context.messages)
    send(provider, "anthropic", context)
    assert provider.requests[0]["messages"][-3]["content"] == [text(f"Page {marks - 1}", cache_control=HOUR)]
    assert context.messages == before and chat.history[:-1] == marked


def test_an_openai_history_becomes_anthropic_s_blocks(provider):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + PNG["source"]["data"]}}
    custom = {"id": "fn.0:1", "type": "custom", "custom": {"name": "shell", "input": "ls -l"}}
    chat = chat_of(
        assistant("Welcome."),
        user([text("What is this?"), image], name="Ann Lee"),
        call("a", "b"),
        result("a", "A cat."),
        {**result("b", "Timed out."), "is_error": True},
        assistant("", tool_calls=[*call("a")["tool_calls"], custom], reasoning_content="Again."),
        result("a", ""),
        result("fn.0:1", "total 0"),
        assistant(None, refusal="I cannot say."),
        {"role": "developer", "content": "Be kind."},
        user("Why?"),
    )
    send(provider, "anthropic", chat.context(), cache=False)
    sent = provider.requests[0]
    assert sent["tools"] == [
        {"name": "lookup", "description": LOOKUP["description"], "input_schema": LOOKUP["parameters"]}
    ]
    assert [message["content"] for message in sent["messages"][1:-1]] == [
        [text("Welcome.")],
        [text("Ann_Lee: What is this?"), PNG],
        [tool_use("a"), tool_use("b")],
        [tool_result("a", [text("A cat.")]), tool_result("b", [text("Timed out.")], is_error=True)],
        [tool_use("a_2"), {"type": "tool_use", "id": "fn_0_1", "name": "shell", "input": {"input": "ls -l"}}],
        [{"type": "tool_result", "tool_use_id": "a_2"}, tool_result("fn_0_1", [text("total 0")])],
        [text("I cannot say.")],
    ]
    assert sent["messages"][-1]["content"][0] == text("Be kind.") and sent["max_tokens"] == 64


HISTORY = [
    user([document("The lease runs to May."), text("Read this.")]),
    assistant("Done."),
    user("Check the photo."),
    assistant([thinking(), text("Looking."), tool_use("a"), tool_use("b")]),
    user([tool_result("a", [text("Here."), PNG]), tool_result("b", "Timed out.", is_error=True)]),
    *anthropic_step("c"),
]
ANTHROPIC_TOOLS = [{"name": "lookup", "description": LOOKUP["description"], "input_schema": LOOKUP["parameters"]}]


def test_an_anthropic_history_goes_back_as_it_came(provider):
    send(provider, "anthropic", chat_of(*HISTORY, tools=ANTHROPIC_TOOLS).context(), cache=False)
    sent = provider.requests[0]
    assert [sent["messages"][at] for at in (0, 3, 4, 5)] == [HISTORY[at] for at in (0, 3, 4, 5)]
    assert sent["tools"] == ANTHROPIC_TOOLS


def test_an_anthropic_history_becomes_openai_s_messages(provider):
    send(provider, "openai", chat_of(*HISTORY, tools=ANTHROPIC_TOOLS).context(), model="gpt-4o")
    sent = provider.requests[0]
    assert sent["tools"] == TOOLS and sent["max_completion_tokens"] == 64
    assert sent["messages"][1] == user("The lease runs to May.\nRead this.")
    assert sent["messages"][4:8] == [
        {**openai_step("a", "b")[0], "content": "Looking."},
        result("a", "Here."),
        result("b", "[error] Timed out."),
        user([{"type": "image_url", "image_url": {"url": "data:image/png;base64," + PNG["source"]["data"]}}]),
    ]


@both
@pytest.mark.parametrize("step", STEPS)
def test_excerpts_strays_and_unanswered_calls_are_accepted(provider, name, step):
    called, *results = step("a", "b", output="A long line of output.\n" * 2000)
    history = [user("Go."), step("never")[0], user("Skip it."), *step("stray")[1:], called, *results]
    send(provider, name, chat_of(*history, window=3000).context())
    assert "excerpt of" in json.dumps(provider.requests[0])


def test_the_server_refuses_what_the_api_would(provider):
    for messages in ([user("Go."), anthropic_step("a")[1]], [user([text("Go.", extra=1)])]):
        with pytest.raises(anthropic.BadRequestError):
            provider.anthropic.messages.create(model="claude", max_tokens=1, messages=messages)


def test_only_models_that_take_breakpoints_get_them():
    assert all(map(takes_breakpoints, ["gpt-5.6-sol", "gpt-5.10", "gpt-6", "openai/gpt-6.1", "ft:gpt-5.6:acme"]))
    assert not any(map(takes_breakpoints, ["gpt-4o", "gpt-5.5", "gpt-35-turbo", "o3", "gpt-oss-20b", "Qwen/Qwen3-8B"]))
    context = chat_of(user("Hello")).context()
    assert "prompt_cache_options" in context.request("openai")
    assert replace(context, model="gpt-4o").request("openai")["messages"] == context.messages
    assert "prompt_cache_options" in context.request("openai", model="my-deployment", cache=True)


def test_what_cannot_be_sent_is_named():
    audio = {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}
    context = chat_of(user([audio])).context()
    with pytest.raises(InputError, match="input_audio"):
        context.request("anthropic")
    with pytest.raises(PolicyError, match="did you mean 'openai'"):
        context.request("OpenAI")
