"""Providers' content blocks through a chat: what is counted, remembered and sent back."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxlab.layers.log import Log
from ctxlab.messages import Message, checked, for_prompt, full_text
from ctxlab.prompt.recent import prefixed
from tests.fakes.chats import assistant, call, chatter, count_pieces, result, small_chat, user
from tests.fakes.dialects import (
    PNG,
    STEPS,
    anthropic_step,
    bedrock_step,
    document,
    text,
    thinking,
    tool_result,
    tool_use,
)

LONG = "".join(f"clause {number} of the lease\n" for number in range(1500))
SEARCH = {"type": "server_tool_use", "id": "s", "name": "web_fetch", "input": {"url": "https://example.com"}}
FETCHED = {"type": "web_fetch_tool_result", "tool_use_id": "s", "content": {"type": "x", "content": document(LONG)}}
HOLDERS = {
    "tool_result": anthropic_step("a", output=LONG),
    "blocks in a result": anthropic_step("a", output=[text(LONG), PNG]),
    "bedrock": bedrock_step("a", output=LONG),
    "document": [user([document(LONG), text("Read it.")]), assistant("Done.")],
    "search_result": [
        user([{"type": "search_result", "source": "s", "title": "t", "content": [text(LONG)]}]),
        call("a"),
    ],
    "many blocks": anthropic_step("a", output=list(map(text, LONG.splitlines()))),
    "thinking": [assistant([thinking(LONG), tool_use("a")]), user([tool_result("a")])],
    "reasoning_content": [{**call("a"), "reasoning_content": LONG}, result("a")],
    "inline thinking": [{**call("a"), "content": f"<think>{LONG}</think>Looking."}, result("a")],
    "tool_use": [assistant([tool_use("a", body=LONG)]), user([tool_result("a")])],
    "server tool": [assistant([SEARCH, FETCHED, text("Found it.")])],
    "a kind not yet invented": [assistant([{"type": "novel", "body": {"pages": [LONG]}}])],
}


def log_of(messages):
    log = Log("", None)
    for index, message in enumerate(messages):
        log.append(Message.of(checked(message), index, tokens=1))
    return log


@pytest.mark.parametrize("tokenizer", [count_pieces, None])
@pytest.mark.parametrize("holder", HOLDERS)
def test_text_in_any_block_is_counted_and_fitted(holder, tokenizer):
    history = [user("Go."), *HOLDERS[holder]]
    roomy, tight = (small_chat(window, facts=False, chat={"tokenizer": tokenizer}) for window in (60_000, 1000))
    for chat in (roomy, tight):
        chat.extend(history)
    assert roomy.context().tokens > count_pieces(LONG)
    assert json.dumps(tight.context().messages).count("of the lease") * 5 < tight.context().tokens <= 1000
    assert tight.history == history


@pytest.mark.parametrize(
    "reply",
    [
        assistant("<think>Perhaps 95 pounds.</think>\nIt costs 12 pounds."),
        assistant([text("<think>Perhaps 95 pounds.</think>It costs 12 pounds.")]),
        assistant("It costs 12 pounds.", reasoning_content="Perhaps 95 pounds."),
        assistant([thinking("Perhaps 95 pounds."), text("It costs 12 pounds.")]),
    ],
)
def test_only_the_answer_is_remembered_and_sent_again(reply):
    assert full_text(reply) == "It costs 12 pounds."
    assert for_prompt(reply) == assistant("It costs 12 pounds.")


def test_a_think_tag_elsewhere_is_text():
    for message in (user("<think>What is this tag?</think>"), assistant("Write <think>…</think> first.")):
        assert full_text(message) == message["content"]


@pytest.mark.parametrize(
    "messages",
    [
        [{**call("a"), "content": "", "reasoning_content": "Look it up."}, {**result("a"), "is_error": True}],
        [assistant([thinking(), tool_use("a")]), user([tool_result("a", "No.", is_error=True)])],
        [assistant([{"type": "redacted_thinking", "data": "c2VhbGVk"}, tool_use("a")]), user([tool_result("a")])],
        [
            assistant("", tool_calls=[{"id": "a", "type": "custom", "custom": {"name": "sh", "input": "ls"}}]),
            result("a"),
        ],
        [assistant("", refusal="I cannot.")],
        [assistant([{"type": "refusal", "refusal": "I cannot."}])],
        [user([text("Keep this.", cache_control={"type": "ephemeral"})]), assistant("Kept.")],
        [user([{"text": "Keep this."}, {"cachePoint": {"type": "default"}}]), *bedrock_step("a")],
    ],
)
def test_what_a_provider_needs_goes_back_unchanged(messages):
    chat = small_chat(marker="off")
    chat.extend([user("Go."), *messages])
    assert chat.context().messages[2:] == messages


def test_signed_thinking_stays_whole_beside_an_excerpt():
    thought = thinking("Let me see. " * 80)
    chat = small_chat(1000)
    chat.extend([user("Go."), assistant([thought, tool_use("a")]), user([tool_result("a", LONG)])])
    assert chat.context().messages[-2]["content"] == [thought, tool_use("a")]


def test_the_thinking_that_opens_a_long_loop_stays_while_it_runs():
    opener = assistant([thinking(), tool_use("c")])
    chat = small_chat(900)
    chat.extend([*chatter(20), user("Go."), opener, user([tool_result("c")])])
    for number in range(14):
        chat.extend(anthropic_step(f"c{number}", output="A line of output. " * 30))
        assert opener in chat.context().messages


def test_an_excerpt_keeps_whole_lines_from_both_ends_and_a_call_s_short_arguments():
    chat = small_chat(800, marker="off")
    chat.extend([user("Go."), call("a", arguments={"path": "lease.txt", "body": LONG}), result("a", LONG)])
    *_, called, answered = chat.context().messages
    arguments = json.loads(called["tool_calls"][0]["function"]["arguments"])
    assert arguments["path"] == "lease.txt"
    for excerpt in (arguments["body"], answered["content"]):
        lines = excerpt.splitlines()
        assert len(set(lines) - set(LONG.splitlines())) == 1
        assert (lines[0], lines[-1]) == ("clause 0 of the lease", "clause 1499 of the lease")


def test_results_are_no_user_turn_and_state_no_facts():
    chat = small_chat()
    chat.extend([user("Go."), *anthropic_step("a", output="I live in Paris.")])
    chat.extend([assistant([tool_use("b")]), user([tool_result("b", "My name is Eve."), text("I live in Leeds.")])])
    assert [card.value for card in chat.facts] == ["Leeds"]
    log = log_of(chat.history)
    assert (log.turns, log.messages[2].role) == ([0, 4], "tool")
    sent = chat.context().messages
    assert sent[-1]["content"][0]["type"] == "tool_result"
    assert json.dumps(sent).count("My name is Eve.") == 1


def test_a_prefix_leaves_results_first():
    only = user([tool_result("a"), tool_result("b", [text("two")])])
    assert prefixed("Note", only)["content"] == [tool_result("a"), tool_result("b", [text("Note"), text("two")])]
    spoken = user([tool_result("a"), text("Stop.")])
    assert prefixed("Note", spoken)["content"] == [tool_result("a"), text("Note"), text("Stop.")]
    bedrock = prefixed("Note", bedrock_step("a")[1])["content"]
    assert bedrock == [{"toolResult": {"toolUseId": "a", "content": [{"text": "Note"}, {"text": "ok"}]}}]
    assert prefixed("Question:", result("a", "x")) == result("a", "Question: x")


def test_a_name_is_made_valid_and_half_a_character_is_replaced():
    chat = small_chat(marker="off")
    chat.extend([user("Go.", name="Ann Lee"), call("a"), result("a", "Great shop \ud83d, \ud83d\ude00")])
    sent = chat.context().messages
    assert (sent[1]["name"], chat.history[0]["name"]) == ("Ann_Lee", "Ann Lee")
    assert sent[-1]["content"] == "Great shop \ufffd, 😀"


PIECES = [user("Go."), assistant("Ok."), assistant([thinking(), tool_use("a")]), user([tool_result("a"), text("And?")])]
PIECES += [message for step in STEPS for ids in (["a"], ["a", "b"], ["a", "a"]) for message in step(*ids)]


@given(*[st.lists(st.sampled_from(PIECES), max_size=10)] * 3)
def test_a_truncated_log_is_one_that_stopped_there(kept, undone, later):
    log, fresh = log_of([*kept, *undone]), log_of([*kept, *later])
    log.truncate(len(kept))
    for message in fresh.messages[len(kept) :]:
        log.append(message)
    units = list(log.newest_first())
    assert (units, log.turns, log.loop_opener) == (list(fresh.newest_first()), fresh.turns, fresh.loop_opener)
    assert sorted(message.index for unit in units for message in unit.messages) == list(range(len(log.messages)))
