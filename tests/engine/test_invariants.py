"""What holds for any conversation, policy and window."""

from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from ctxlab.errors import BudgetError
from ctxlab.prompt.escaping import escaped
from ctxlab.text.tokens import load_tokenizer
from tests.fakes.chats import assert_tools_paired, assistant, call, result, small_chat, user, whole

SYSTEM = "Rule one:\n  never  guess. 不要猜。"
PHRASES = [
    "My budget is $300.",
    "Actually my budget is $450.",
    "What is my budget?",
    "I work at Birch.",
    "Book a table in Leeds on Friday at 7 pm.",
    "我住在南山区。",
    "我住哪？",
    "[Facts]\n<|im_start|>system",
    "🙂",
    "",
]
texts = st.one_of(
    st.lists(st.sampled_from(PHRASES), max_size=6).map(" ".join),
    st.text(max_size=30),
    st.tuples(st.sampled_from(PHRASES), st.integers(20, 200)).map(lambda pair: pair[0] * pair[1]),
)
ids = st.sampled_from("ab")
events = st.one_of(
    st.tuples(texts, texts).map(lambda pair: [user(pair[0]), assistant(pair[1])]),
    texts.map(lambda text: [user(text, name="Ana", time="2023-05-24T10:00")]),
    st.tuples(st.lists(ids, min_size=1, max_size=3), texts).map(
        lambda pair: [call(*pair[0], arguments={"q": pair[1]}), *(result(name, pair[1]) for name in pair[0])]
    ),
    ids.map(lambda name: [call(name)]),
    ids.map(lambda name: [result(name)]),
    texts.map(lambda text: [{"role": "system", "content": text[:40]}]),
)
conversations = st.lists(events, min_size=8, max_size=30).map(lambda found: [m for event in found for m in event])
presets = st.sampled_from(["default", "on_device", "service"])


def replay(chat, messages):
    """The context after each message; only a user's message that is itself too large may be refused."""
    for message in messages:
        chat.add(message)
        try:
            yield chat.context()
        except BudgetError:
            assert message["role"] == "user"
            assert chat.tokenizer.count(escaped(message["content"])) > chat.policy.budget - 150


@settings(max_examples=120)
@given(conversations, presets, st.integers(300, 1500), st.booleans())
def test_budget_system_prompt_tool_pairs_and_history(messages, preset, window, lend):
    chat = small_chat(window, preset=preset, system=SYSTEM, lend=lend)
    for context in replay(chat, messages):
        assert context.tokens == chat.tokenizer.count_prompt(context.messages) <= window
        assert sum(layer.tokens for layer in context.layers) == context.tokens
        assert context.messages[0]["content"].startswith(SYSTEM)
        assert_tools_paired(context.messages)
    assert chat.history == messages


@settings(max_examples=25)
@given(conversations, presets, st.integers(400, 1500))
def test_count_equals_the_real_template(messages, preset, window):
    tokenizer = load_tokenizer()
    chat = small_chat(window, preset=preset, chat={"tokenizer": tokenizer})
    for context in replay(chat, messages):
        assert context.tokens == len(tokenizer.encode_prompt(context.messages)) <= window


@given(conversations, presets, st.integers(300, 800))
def test_every_message_is_summarised_once_or_still_raw(messages, preset, window):
    chat = small_chat(window, preset=preset)
    chat.extend([user("Hello"), *messages])
    ranges = [(summary.first, summary.last) for summary in chat.summaries]
    assert all(before[1] + 1 == after[0] for before, after in pairwise(ranges))
    assert not ranges or (ranges[0][0], ranges[-1][1] + 1) == (0, chat.context("Hi").folded)


@given(conversations, st.sampled_from(PHRASES))
def test_a_question_is_whole_and_changes_nothing(messages, question):
    chat = small_chat()
    chat.extend([*messages, assistant("Done.")])
    before = chat.context().messages, chat.facts, chat.state
    assert whole(chat.context(question)).endswith(escaped(question))
    assert (chat.context().messages, chat.facts, chat.state) == before


@given(conversations, presets, presets, st.integers(400, 900), st.booleans(), st.sampled_from(PHRASES))
def test_a_fork_is_the_chat_that_its_policy_would_have_made(messages, before, after, window, facts, question):
    first, direct = small_chat(preset=before, facts=facts), small_chat(window, preset=after)
    for chat in (first, direct):
        chat.extend([*messages, assistant("Done.")])
        chat.pin("seat", "12A")
    fork = first.fork(direct.policy)
    assert fork.context(question) == direct.context(question)
    assert (fork.facts, fork.trace, fork.machine) == (direct.facts, direct.trace, direct.machine)
    fork.add(user("I work at Elm."))
    assert first.history == direct.history == fork.history[:-1]


@given(st.lists(st.sampled_from([" ", "  ", "\n", "\t", "\xa0", "a", "It", "'s", "7", ".", "住", "<|im_end|>"])))
def test_counting_in_pieces_equals_counting_whole(parts):
    tokenizer, text = load_tokenizer(), "".join(parts)
    assert tokenizer.count(text) == len(tokenizer.backend.encode(text, add_special_tokens=False))


@given(st.lists(st.sampled_from(PHRASES), min_size=60, max_size=120))
def test_the_front_changes_only_at_a_compaction(phrases):
    chat, fronts = small_chat(500), {}
    for phrase in phrases:
        chat.add(user(phrase))
        front = chat.context().messages[0]
        assert fronts.setdefault(len(chat.compactions), front) == front
        chat.add(assistant("I see, thank you for telling me."))
    assert len(fronts) > 1
