import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxlab import CtxlabError
from ctxlab.lab.data import holds, load, normal
from ctxlab.lab.data.probes import generate
from ctxlab.transcripts import Conversation


def conversation(*texts, id="c"):
    return Conversation(id, [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)])


def check(sample):
    for question in sample.questions:
        [answer], [source] = question.answers, question.evidence
        assert normal(answer) in normal(sample.messages[source]["content"])
        assert not holds(normal(question.text), answer)
    for value in sample.values:
        assert sample.messages[value.source]["role"] == "user"
        assert normal(value.text) in normal(sample.messages[value.source]["content"])


@pytest.mark.parametrize("language", ["en", "zh"])
def test_probes_are_answerable_labelled_and_spread_over_the_chat(language):
    labelled = next(sample for sample in load("dev") if sample.language == language)
    chats = [Conversation("c", list(labelled.messages))]
    [sample] = generate(chats)
    check(sample)
    assert sample.origin == "probes"
    assert len(sample.questions) >= 10
    assert all(question.kind.startswith("generated") for question in sample.questions)
    assert all(question.text.isascii() == (language == "en") for question in sample.questions)
    assert {3 * question.evidence[0] // len(sample.messages) for question in sample.questions} == {0, 1, 2}
    assert generate(chats) == [sample] != generate(chats, seed=1)


def test_names_and_numbers_become_values_and_secrets_do_not():
    chat = conversation(
        "Send parcel AB1234 to Oslo please, my password is hunter2hunter2", "Fine.", "我住在深圳，预算3000元。"
    )
    [sample] = generate([chat])
    assert {value.text for value in sample.values} == {"AB1234", "Oslo", "深圳", "3000"}
    assert "hunter2" not in repr(sample.questions)


def test_a_chat_with_nothing_to_ask_is_left_out_or_named():
    empty, full = conversation("hi", "hello", id="empty"), conversation("My train leaves from platform 12.")
    assert [sample.id for sample in generate([empty, full])] == ["c"]
    with pytest.raises(CtxlabError, match="no detail"):
        generate([empty])


@given(
    st.lists(
        st.lists(
            st.sampled_from(["red", "parcel", "Oslo", "12", "12.5", "to", "ships", "?", ".", "北京", "预算", "，", "É"])
        ),
        max_size=8,
    )
)
def test_every_answer_is_in_its_evidence(messages):
    check(generate([conversation("Order 9981 arrived broken.", *map(" ".join, messages))])[0])


def test_probes_use_none_of_the_compressor():
    code = "import sys, ctxlab.lab.probes; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "ctxlab.layers" not in loaded
    assert "ctxlab.embed" not in loaded
