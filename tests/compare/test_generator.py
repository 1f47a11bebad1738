import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxlab import CtxlabError
from ctxlab.lab.data import generate, holds, load, normal, write
from ctxlab.text.words import sentences


@pytest.mark.parametrize("split", ["dev", "test"])
def test_the_bundled_set_is_what_the_generator_writes(split, tmp_path):
    write(generate(split=split), tmp_path / "set.jsonl")
    assert load(tmp_path / "set.jsonl") == load(split)


@given(
    st.integers(0, 10**6),
    st.sampled_from(["dev", "test"]),
    st.integers(25, 70),
    st.integers(1, 2),
    st.sampled_from([0, 0.3, 1]),
)
def test_labels_are_true_of_the_text(seed, split, rounds, topics, chatter):
    for sample in generate(4, split=split, rounds=rounds, topics=topics, chatter=chatter, seed=seed):
        texts = [normal(message["content"]) for message in sample.messages]
        assert len(texts) == 2 * rounds
        assert not re.search(r"[<>{}|]", "".join(texts))
        *answerable, unanswerable = sample.questions
        assert not unanswerable.answers
        for question in answerable:
            [evidence] = question.evidence
            said_in = {index for index, text in enumerate(texts) if holds(text, question.answers[0])}
            assert said_in == ({evidence - 1, evidence} if question.kind == "choice" else {evidence})
            assert not question.stale or any(holds(text, question.stale[0]) for text in texts[:evidence])
            assert not question.wrong or any(holds(text, question.wrong[0]) for text in texts)
        restart = [question.evidence[0] for question in answerable[:5]]
        assert restart == sorted(restart)
        assert all(holds(texts[value.source], value.text) for value in sample.values)


def test_the_splits_share_no_question_and_no_long_sentence():
    def phrases(split):
        samples = generate(80, split=split)
        said = {sentence for s in samples for m in s.messages for sentence in sentences(m["content"])}
        return {text for text in said if len(text.encode()) > 20} | {q.text for s in samples for q in s.questions}

    assert not phrases("dev") & phrases("test")


def test_seeds_differ_and_a_longer_list_extends_a_shorter():
    assert generate(8)[:3] == generate(3) != generate(3, seed=1)
    assert [sample.language for sample in generate(4)] == ["en", "en", "zh", "zh"]


@pytest.mark.parametrize("bad", [{"split": "train"}, {"rounds": 5}, {"chatter": 2}, {"language": "fr"}, {"topics": 0}])
def test_bad_settings(bad):
    with pytest.raises(CtxlabError):
        generate(1, **bad)
