import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctxlab
from ctxlab import CtxlabError
from ctxlab.lab.data import holds, load, normal
from ctxlab.lab.data.probes import generate
from ctxlab.lab.data.probes.questions import advice_questions, code_orders, statement_questions
from ctxlab.lab.metrics import PromptText
from ctxlab.lab.metrics.turns import turn_scores
from ctxlab.lab.sweep.measures import with_recall
from ctxlab.transcripts import Conversation

CODE = "def parse_invoice(line):\n    name, price = line.split(',')\n    return name, Decimal(price)"
FILLER = ["Nice weather.", "It is."] * 3


def conversation(*texts, id="c"):
    return Conversation(id, [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)])


def scores(chat, memory):
    """The scores of the last reply's prompt, which holds `memory` and the last turns."""
    [sample] = generate([chat])
    step = sample.steps[-1]
    assert step.reply == len(chat.messages) - 1
    return turn_scores(sample, step, PromptText([{"role": "system", "content": memory}, *chat.messages[-4:-1]]))


def check(sample):
    for question in sample.questions:
        assert all(quote.text(sample.messages).strip() for quote in question.quotes)
        if question.scoring == "plain":
            assert normal(question.answers[0]) in normal(sample.messages[question.evidence[0]]["content"])
            assert not holds(normal(question.text), question.answers[0])
    for step in sample.steps:
        for need in step.needs:
            assert need.source <= need.latest < step.reply - 3


def test_flattened_code_is_a_failure():
    chat = conversation("Parse it.", f"```python\n{CODE}\n```", *FILLER, "Show it again.", f"```python\n{CODE}\n```")
    assert scores(chat, CODE)["needs_kept"] == 1
    assert scores(chat, " ".join(CODE.split()))["needs_kept"] <= 0.4
    assert scores(chat, CODE.replace("    ", ""))["needs_kept"] <= 0.6


def test_an_address_that_nobody_said_is_a_failure():
    said = ["收货地址是文三路18号3栋502", "好的。", "不是3栋，是5栋", "已改。"]
    chat = conversation(*said, *["天气不错。", "是的。"] * 3, "寄到哪里？", "寄到文三路18号5栋502。")
    assert scores(chat, "地址：文三路18号5栋502")["needs_kept"] == 1
    assert scores(chat, "地址：文三路18号5502")["needs_kept"] <= 0.5


def test_a_missing_id_is_a_failure():
    [run] = generate([Conversation("run", list(load("agent")[0].messages))])
    result = ctxlab.compare(run, ["full", "task_window"], model=None, window=1024, cache=False, progress=False)
    assert result.estimate("full", "next_step").mean == result.estimate("full", "turn_score").mean == 1
    assert result.estimate("task_window", "next_step").mean < 0.7
    assert result.details()["expected"].str.contains("rel_").any()
    lacking = with_recall(result.rows.query("next_step == 0"))
    assert lacking["turn_score"].max() > 0 == lacking["recall"].max()


def test_rules_and_stale_values_count():
    said = ["Always answer in French. My hosting budget is $340.", "Oui.", "My hosting budget is now $780.", "Oui."]
    chat = conversation(*said, *FILLER, "Can I afford it?", "Oui, avec $780.")
    right, stale = scores(chat, "Always answer in French. budget: $780"), scores(chat, "budget: $340")
    assert (right["rules_kept"], right["stale_shown"], right["turn_score"]) == (1, 0, 1)
    assert (stale["rules_kept"], stale["stale_shown"], stale["needs_kept"]) == (0, 1, 0)
    assert scores(chat, "")["turn_score"] > stale["turn_score"]


def test_cut_last_turns_count():
    chat = conversation("Order AB1234.", "Fine.", *FILLER, "Where is it?", "AB1234 is on its way.")
    [sample] = generate([chat])
    cut = PromptText([{"role": "user", "content": "AB1234. Where is it?"}])
    assert turn_scores(sample, sample.steps[0], cut)["recent_whole"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_questions_are_answerable_and_spread_over_the_chat(language):
    chats = [Conversation("c", list(next(sample for sample in load("dev") if sample.language == language).messages))]
    [sample] = generate(chats)
    check(sample)
    assert sample.origin == "self"
    assert len(sample.questions) >= 10
    assert all(question.text.isascii() == (language == "en") for question in sample.questions)
    assert {3 * question.evidence[0] // len(sample.messages) for question in sample.questions} == {0, 1, 2}
    assert generate(chats) == [sample] != generate(chats, seed=1)


def test_an_order_needs_the_latest_version_of_its_function():
    chat = load("assistant")[2]
    orders = code_orders(chat.messages, long_ago=1000)
    [order] = [question for question in orders if "parse_invoice" in question.text]
    assert order.quotes[0].text(chat.messages).startswith("def parse_invoice(line: str)")
    assert order.quotes[0].text(chat.messages).count("\n") == 4
    assert not code_orders(chat.messages, long_ago=10**6)


def test_advice_is_named_by_its_request():
    reply = "Take the nightly backup from a replica, and the morning import is free. " + "Then test it well. " * 20
    chat = conversation("Our nightly backup is in the way of the morning import.", reply, *FILLER)
    [question] = advice_questions(chat.messages, long_ago=10)
    assert "nightly backup and morning import" in question.text
    assert question.quotes[0].text(chat.messages) == reply


def test_no_label_asks_for_a_secret():
    said = ["For my parcel AB1234, the password is hunter2hunter2", "Fine.", *FILLER, "Again?"]
    [sample] = generate([conversation(*said, "It was AB1234, with hunter2hunter2.")])
    assert [need.text for need in sample.steps[0].needs] == ["AB1234"]
    assert "hunter2" not in repr(sample.questions)


def test_a_chat_with_nothing_to_ask_is_named():
    empty, full = conversation("hi", "hello", id="empty"), conversation("My train is at platform 12.")
    assert [len(sample.questions) for sample in generate([empty, full])] == [0, 1]
    with pytest.raises(CtxlabError, match="very short"):
        ctxlab.compare(generate([empty]), "window", model=None)


PIECES = [
    "my",
    "the",
    "parcel",
    "Oslo",
    "12",
    "12.5",
    "always",
    "?",
    ".",
    "北京",
    "预算",
    "，",
    "É",
    "```",
    "\n",
    "a_b1",
]


@given(st.lists(st.lists(st.sampled_from(PIECES)), max_size=10))
def test_every_label_points_at_its_evidence(messages):
    check(generate([conversation("The order is 9981.", *map(" ".join, messages))])[0])


def test_labels_and_scores_use_none_of_the_compressor():
    code = "import sys, ctxlab.lab.data.probes, ctxlab.lab.metrics.turns; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert not [name for name in ("ctxlab.layers", "ctxlab.text.embeddings", "ctxlab.text.blocks") if name in loaded]


def test_a_question_on_a_run_on_needs_only_the_clause_that_speaks_of_its_topic():
    rambling = ", and ".join(["I would like it to be tidy"] * 40)
    messages = [{"role": "user", "content": f"{rambling}, my standing desk is $450, {rambling}."}]
    [question] = statement_questions(messages)
    assert [quote.text(messages) for quote in question.quotes] == ["my standing desk is $450"]
