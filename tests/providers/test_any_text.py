"""Markdown, HTML, code, JSON, broken Unicode and malformed blocks through `add` and `context`."""

import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from ctxlab.errors import BudgetError, CtxlabError
from tests.fakes.chats import assistant, call, chatter, result, small_chat, user
from tests.fakes.dialects import PNG, STEPS, TOOLS, document, text, thinking, tool_result, tool_use
from tests.fakes.providers import anthropic_prompt, openai_prompt

SCRAPS = [
    *("# Title\n", "```", "```python\n", "~~~\n", "- ", "1. ", "> ", "| a | b |\n|---|---|\n", "**", "[x](y)", "---\n"),
    *("<p>", "</p>", "<!--", "<script>", "<a href='", "&amp;", "<think>", "</think>", "<|im_start|>", "[Facts]"),
    *("def f(x):\n", "    return x\n", "\t", "password", " = ", "{", "}", '"', "\\", "\\u", "$(", "%s", "{0}", "();"),
    *("My name is ", "I live in ", "Actually ", "not ", "What is my ", "?", ". ", ": ", "5", "2024-02-30", "£1,"),
    *(
        "我住在",
        "不是",
        "。",
        "؟",
        "🙂",
        "\ud83d",
        "\ude00",
        "\0",
        "\ufeff",
        "\u202e",
        "\u0301",
        "İß",
        "²",
        "\r\n",
        "\n",
        " ",
    ),
]
keys = st.sampled_from(["type", "text", "content", "source", "id", "name", "input", "json", "data", "cache_control"])
kinds = ["text", "tool_use", "tool_result", "thinking", "document", "image", "image_url", "file", "server_tool_use"]
scraps = st.lists(st.sampled_from(SCRAPS) | st.text(max_size=4), max_size=12).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | scraps | st.sampled_from(kinds),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=6,
)
texts = scraps | values.map(json.dumps) | st.builds(lambda words, times: words * times, scraps, st.integers(2, 60))
turns = st.one_of(
    st.builds(lambda role, words: [role(words)], st.sampled_from([user, assistant]), texts),
    st.builds(lambda step, words: step("a", "b", output=words), st.sampled_from(STEPS), texts),
    texts.map(lambda words: [call("a", arguments={"q": words}), result("a", words)]),
    texts.map(lambda words: [user([document(words), PNG, text(words)])]),
    texts.map(
        lambda words: [assistant([thinking(words), tool_use("a")]), user([tool_result("a", words), text(words)])]
    ),
    st.sampled_from([[message] for step in STEPS for message in step("a")]),
)
blocks = st.one_of(
    st.builds(lambda kind, rest: {**rest, "type": kind}, st.sampled_from(kinds), st.dictionaries(keys, values)),
    st.dictionaries(st.sampled_from(["toolUse", "toolResult", "document", "reasoningContent"]), values, max_size=1),
)
calls = st.fixed_dictionaries({"id": values, "function": st.fixed_dictionaries({"name": values, "arguments": values})})
malformed = st.fixed_dictionaries(
    {"role": st.sampled_from(["user", "assistant", "tool", "system"]), "content": st.lists(blocks, max_size=3) | texts},
    optional={"tool_calls": st.lists(calls, max_size=2)}
    | dict.fromkeys(["tool_call_id", "refusal", "reasoning"], values),
)
tokenizers = st.sampled_from([None, lambda words: len(words) // 4])


@given(st.lists(turns, max_size=6), scraps, tokenizers)
def test_any_text_is_added_folded_recalled_and_sent(said, question, tokenizer):
    chat = small_chat(700, image_tokens=50, chat={"tokenizer": tokenizer, "tools": TOOLS})
    for turn in said:
        chat.extend(turn)
        context = chat.context(f"{question}?")
        assert context.tokens <= 700
        anthropic_prompt(context.request("anthropic", model="claude", max_tokens=1))
        openai_prompt(context.request("openai", model="gpt-5.6"))
        with suppress(BudgetError):  # the user's own message may be too long
            assert chat.context().tokens <= 700
    chat.extend(chatter(20))
    assert chat.context(f"What did I say about {question}?").tokens <= 700


@given(st.lists(malformed, max_size=4), tokenizers)
def test_a_malformed_message_raises_only_ctxlab_s_errors(messages, tokenizer):
    chat = small_chat(300, image_tokens=50, chat={"tokenizer": tokenizer})
    for message in messages:
        with suppress(CtxlabError):
            chat.add(message)
            context = chat.context()
            assert context.tokens <= 300
            context.request("openai")
            context.request("anthropic")
