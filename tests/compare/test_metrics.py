import pytest

from ctxlab.lab.data import Question, Sample
from ctxlab.lab.metrics import PromptText, abstains, accuracy, f1, new_tokens, stale
from ctxlab.text.tokens import load_tokenizer


def user(text):
    return {"role": "user", "content": text}


BUDGET = Question(text="?", answers=("1,850", "1850"), stale=("900",), wrong=("700",))


@pytest.mark.parametrize(
    ("reply", "right", "old"),
    [
        ("It is $1850.", 1, 0),
        ("It was 900, and is now 1,850.", 1, 0),
        ("900", 0, 1),
        ("Either 700 or 1,850", 0, 0),
        ("11,850", 0, 0),
        ("", 0, 0),
    ],
)
def test_accuracy_and_staleness(reply, right, old):
    assert (accuracy(reply, BUDGET), stale(reply, BUDGET)) == (right, old)


@pytest.mark.parametrize(
    "reply", ["I don’t know.", "You haven't told me that.", "That was never mentioned.", "您没有提到过。", "不知道"]
)
def test_saying_so_is_right_when_there_is_no_answer(reply):
    assert accuracy(reply, Question(text="?")) == 1


@pytest.mark.parametrize("reply", ["You are flying from Luton.", "It is not Luton but Bristol.", "您从虹桥出发。", ""])
def test_a_guess_is_no_abstention(reply):
    assert not abstains(reply)


@pytest.mark.parametrize(
    ("reply", "answer", "scoring", "expected"),
    [
        ("The red kite.", "a red kite", "plain", 1),
        ("red car", "red kite", "plain", 0.5),
        ("南山区，深圳", "南山区", "plain", 2 / 3),
        ("北京", "南山区", "plain", 0),
        ("painted and ran", "Painting", "locomo", 2 / 3),
        ("pottery, cats", "cat, camping, pottery", "locomo-parts", 2 / 3),
    ],
)
def test_f1(reply, answer, scoring, expected):
    assert f1(reply, Question(text="?", answers=(answer,), scoring=scoring)) == pytest.approx(expected)


def test_the_evaluate_metric_works_offline_and_on_chinese():
    import evaluate

    from ctxlab.lab.metrics.evaluated import AnswerMetrics

    metric = AnswerMetrics()
    assert isinstance(metric, evaluate.Metric)
    scores = metric.compute(predictions=["南山区", "900"], references=["南山区", BUDGET])
    assert scores == {"accuracy": 0.5, "f1": 0.5, "stale": 1.0}


def test_evidence_must_be_whole_and_the_question_vouches_for_nothing():
    question = Question(text="Was it Elm or Oak?", answers=("Elm",), evidence=(0, 1))
    sample = Sample(id="x", messages=[user("I live on\nElm now."), user("It is quiet.")], questions=[question])
    whole = PromptText([user("Ana: I live on Elm now. It is quiet.\nWas it Elm or Oak?")], question.text)
    cut = PromptText([user("I live on"), user("It is quiet."), user(question.text)], question.text)
    assert (whole.missing(sample, question), whole.has_answer(sample, question)) == ([], True)
    assert (cut.missing(sample, question), cut.has_answer(sample, question)) == ([0], False)


def test_new_tokens_are_those_that_a_kv_cache_would_miss():
    tokenizer = load_tokenizer()
    before = [user("one two three " * 20)]
    for after in ([*before, {"role": "assistant", "content": "Fine."}, user("And?")], [user("Something else.")]):
        old, new = map(tokenizer.encode_prompt, (before, after))
        shared = next((place for place, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), len(old))
        assert new_tokens(before, after, tokenizer, None) == pytest.approx(len(new) - shared, abs=1)
