import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain.agents.middleware import dynamic_prompt
from langchain.agents.structured_output import ToolStrategy
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from ctxlab import Chat, Policy
from ctxlab.errors import BudgetError, PolicyError
from ctxlab.integrations.histories import Histories
from ctxlab.integrations.langchain import PolicyMiddleware
from ctxlab.text.tokens import load_tokenizer

POLICY = Policy(window=700, reply=100, embedder="none")
RULES = "You are a careful travel agent."
WORDS = load_tokenizer(lambda text: len(text.split()))


class Recording(BaseChatModel):
    """Says "Noted." unless `script` has a reply for the prompt."""

    script: object = lambda messages: None
    prompts: list = []  # noqa: RUF012
    schemas: list = []  # noqa: RUF012

    @property
    def _llm_type(self):
        return "recording"

    def bind_tools(self, tools, **_):
        self.schemas[:] = map(convert_to_openai_tool, tools)
        return self

    def _generate(self, messages, stop=None, run_manager=None, **_):
        self.prompts.append(messages)
        return ChatResult(generations=[ChatGeneration(message=self.script(messages) or AIMessage("Noted."))])

    @property
    def last(self):
        return "\n".join(message.text for message in self.prompts[-1])

    def largest(self, tokenizer=WORDS):
        return max(tokenizer.count_prompt(convert_to_openai_messages(prompt), self.schemas) for prompt in self.prompts)


def agent_for(model, *, policy=POLICY, tokenizer=WORDS, before=(), **options):
    middleware = [*before, PolicyMiddleware(policy, tokenizer=tokenizer)]
    return create_agent(model, **{"system_prompt": RULES, **options}, middleware=middleware)


def chatter(turns=40):
    return [
        message
        for turn in range(turns)
        for message in (
            HumanMessage(f"The weather on walk {turn} was grey and windy, and the path along the river was muddy."),
            AIMessage(f"Walk {turn} sounds bracing. Boots help on a muddy path, and so does a warm coat."),
        )
    ]


def story(code):
    return [HumanMessage(f"My booking reference is {code}."), AIMessage("Noted."), *chatter()]


def thread(name):
    return {"configurable": {"thread_id": name}}


ASK = HumanMessage("What is my booking reference?")


def test_a_saved_policy_bounds_the_prompt_and_the_state_stays_whole(tmp_path):
    POLICY.save(tmp_path / "policy.toml")
    model = Recording()
    agent = agent_for(model, policy=tmp_path / "policy.toml", tokenizer=None, checkpointer=InMemorySaver())
    said = [message.text for message in story("QX7731")[::2]] + [ASK.text]
    for text in said:
        agent.invoke({"messages": [HumanMessage(text)]}, thread("a"))
    stored = agent.get_state(thread("a")).values["messages"]
    assert [message.text for message in stored] == [each for text in said for each in (text, "Noted.")]
    assert model.largest(load_tokenizer()) <= POLICY.budget
    assert model.last.startswith(RULES) and model.last.endswith(ASK.text) and "QX7731" in model.last


@pytest.mark.parametrize("threads", [True, False])
def test_users_served_at_once_never_see_each_other(threads):
    model, codes = Recording(), [f"QX{7700 + user}" for user in range(6)]
    agent = agent_for(model, checkpointer=InMemorySaver() if threads else None)

    def talk(code):
        history = []
        for new in ([HumanMessage("Hello.", id="1")], [*story(code), HumanMessage("Thanks.")], [ASK.model_copy()]):
            sent = {"messages": new if threads else history + new}
            history = agent.invoke(sent, thread(code) if threads else None)["messages"]

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(talk, codes))
    texts = ["\n".join(message.text for message in prompt) for prompt in model.prompts]
    assert sorted([code for code in codes if code in text] for text in texts if text.endswith(ASK.text)) == [
        [code] for code in codes
    ]


def test_async_sends_what_sync_does():
    first, second = Recording(), Recording()
    agent_for(first).invoke({"messages": [*story("QX7731"), ASK]})
    asyncio.run(agent_for(second).ainvoke({"messages": [*story("QX7731"), ASK]}))
    assert first.last == second.last and len(second.prompts[0]) < 40


def test_an_edit_and_a_branch_leave_no_trace_of_the_other_history():
    model = Recording()
    agent = agent_for(model, checkpointer=InMemorySaver())
    first = agent.invoke({"messages": [*story("QX7731"), HumanMessage("Thanks.")]}, thread("a"))["messages"][0]
    fork = agent.get_state(thread("a")).config
    edit = HumanMessage("My booking reference is ZB1204.", id=first.id)
    agent.invoke({"messages": [edit, HumanMessage(ASK.text)]}, thread("a"))
    assert "ZB1204" in model.last and "QX7731" not in model.last
    agent.invoke({"messages": [HumanMessage(ASK.text)]}, fork)
    assert "QX7731" in model.last and "ZB1204" not in model.last


@tool(description="Look up a timetable. " + "It lists trains, platforms and fares for one day. " * 20)
def timetable(day: int) -> str:
    return f"Day {day}: " + "a train leaves at noon from platform two; " * (200 if day == 3 else 10)


def test_a_long_tool_loop_keeps_the_request_the_pairs_and_the_budget():
    def script(_):
        if (step := len(model.prompts)) <= 8:
            calls = [{"id": f"c{step}{n}", "name": "timetable", "args": {"day": step + 10 * n}} for n in range(2)]
            return AIMessage("", tool_calls=calls)
        return None

    model = Recording(script=script)
    state = agent_for(model, tools=[timetable]).invoke({"messages": [HumanMessage("Find the cheapest day to Ghent.")]})
    assert len(state["messages"]) == 26 and max(len(message.text) for message in state["messages"]) > 8000
    assert WORDS.count(json.dumps(model.schemas)) > 0.3 * POLICY.budget
    assert model.largest() <= POLICY.budget
    for prompt in model.prompts:
        called = [call["id"] for message in prompt for call in getattr(message, "tool_calls", ())]
        assert called == [message.tool_call_id for message in prompt if isinstance(message, ToolMessage)]
        assert any("Find the cheapest day to Ghent." in message.text for message in prompt)


def test_a_structured_reply_counts_its_schema():
    class Verdict(BaseModel):
        __doc__ = "The verdict on a walk. " * 30
        good: bool

    reply = AIMessage("", tool_calls=[{"id": "v", "name": "Verdict", "args": {"good": True}}])
    asked = {"messages": [HumanMessage("Was it good? " * 20)]}
    model = Recording(script=lambda _: reply)
    assert agent_for(model, response_format=ToolStrategy(Verdict)).invoke(asked)["structured_response"].good
    tight = POLICY.replace(window=model.largest() - 5, reply=0)
    agent_for(Recording(), policy=tight).invoke(asked)
    with pytest.raises(BudgetError):
        agent_for(model, policy=tight, response_format=ToolStrategy(Verdict)).invoke(asked)


def test_provider_blocks_go_back_untouched():
    thinking = {"type": "thinking", "thinking": "I should look at day one.", "signature": "c2ln"}
    use = {"type": "tool_use", "id": "t", "name": "timetable", "input": {"day": 1}}
    calls = [{"id": "t", "name": "timetable", "args": {"day": 1}}]
    reply = AIMessage([thinking, use], tool_calls=calls, response_metadata={"model_provider": "anthropic"})
    rules = {"type": "text", "text": RULES, "cache_control": {"type": "ephemeral"}}
    model = Recording(script=lambda messages: None if isinstance(messages[-1], ToolMessage) else reply)
    agent = agent_for(model, tools=[timetable], system_prompt=SystemMessage([rules]))
    agent.invoke({"messages": [*story("QX7731"), HumanMessage("When is the first train?")]})
    system, *_, call, _ = model.prompts[-1]
    assert call.content == [thinking, use]
    assert system.content[0] == rules and "QX7731" in system.content[1]["text"]


def test_an_image_stays_with_its_question():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 40_000}}
    model = Recording()
    agent = agent_for(model, policy=POLICY.replace(image_tokens=100))
    agent.invoke({"messages": [*story("QX7731"), HumanMessage([ASK.text, image])]})
    assert model.prompts[-1][-1].content[-1] == image and "QX7731" in model.last


def test_a_malformed_call_keeps_its_result():
    broken = AIMessage("", invalid_tool_calls=[{"id": "b", "name": "timetable", "args": "{day:", "error": None}])
    model = Recording()
    history = [HumanMessage("Trains?"), broken, ToolMessage("Bad JSON.", tool_call_id="b"), HumanMessage("Try again.")]
    agent_for(model).invoke({"messages": history})
    assert model.prompts[-1][2:4] == history[1:3]


def test_a_named_agent_states_no_facts():
    model = Recording()
    history = [HumanMessage("Hello."), AIMessage("I work at Alder.", name="helper"), *chatter(), HumanMessage("Okay.")]
    agent_for(model, policy=POLICY.replace(summaries=False)).invoke({"messages": history})
    assert "Alder" not in model.last


def test_a_changing_system_prompt_is_followed():
    model = Recording()
    counting = dynamic_prompt(lambda request: f"There are {len(request.messages)} messages.")
    agent = agent_for(model, before=[counting], checkpointer=InMemorySaver())
    agent.invoke({"messages": [*story("QX7731"), HumanMessage("Thanks.")]}, thread("a"))
    agent.invoke({"messages": [HumanMessage(ASK.text)]}, thread("a"))
    assert model.last.startswith("There are 85 messages.") and "83 messages" not in model.last
    assert "QX7731" in model.last


def test_a_message_that_cannot_fit_is_an_error_and_the_thread_goes_on():
    model = Recording()
    agent = agent_for(model, checkpointer=InMemorySaver())
    with pytest.raises(BudgetError, match="600"):
        agent.invoke({"messages": [HumanMessage("word " * 2000)]}, thread("a"))
    agent.invoke({"messages": [HumanMessage("Sorry, that was long.")]}, thread("a"))
    assert model.largest() <= POLICY.budget


@pytest.mark.parametrize("options", [{"policy": "absent.toml"}, {"policy": 4096}, {"store": "x.db"}, {"chats": -1}])
def test_bad_settings_fail_at_once(options):
    with pytest.raises(PolicyError):
        PolicyMiddleware(**options, tokenizer=WORDS)


SMALL = Policy(window=120, reply=0, embedder="none")
LINES = ["I work at Alder.", "I work at Birch now.", "Where do I work?", "The path was muddy and the sky grey. " * 3]


def open_chat(**given):
    return Chat(SMALL, tokenizer=WORDS, **given)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 12), st.lists(st.sampled_from(LINES), min_size=1, max_size=6)), max_size=6))
def test_a_prompt_depends_on_its_own_history_alone(edits):
    histories, history = Histories(open_chat, 2), []
    for cut, texts in edits:
        history = history[:cut] + [{"role": "user", "content": text} for text in texts]
        fresh = open_chat(system=RULES)
        fresh.extend(history)
        assert histories.context(history, RULES, None).messages == fresh.context().messages
        assert len(histories) <= 2


def test_a_growing_history_is_read_once():
    opened = []
    histories = Histories(lambda **given: opened.append(open_chat(**given)) or opened[-1], 2)
    history = [{"role": "user", "content": text} for text in LINES]
    for size in (1, 2, 2, 4):
        histories.context(history[:size], "", None)
    assert [chat.history for chat in opened] == [history]
    histories.clear()
    assert not len(histories)
