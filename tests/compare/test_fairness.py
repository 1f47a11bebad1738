"""The framing, the controls, and replies that are no answers."""

import re
from itertools import product

import pytest

from ctxlab import CtxlabError
from ctxlab.lab.compare import Comparison, compare
from ctxlab.lab.compare.framing import CLOSING, FRAMINGS, framed
from ctxlab.lab.compare.reader import Reader
from ctxlab.lab.data import Question, Sample
from ctxlab.models.base import NoAnswerError, Reply
from tests.fakes.models import Scripted

QUIET = {"cache": False, "progress": False, "window": 300}


def chat(number, time=None):
    filler = [{"role": "user", "content": "It rained all day."}, {"role": "assistant", "content": "That is a pity."}]
    told = [
        {"role": "user", "content": "Which locker is mine?"},
        {"role": "assistant", "content": f"Locker K{number}77."},
    ]
    asked = [Question(text=f"My locker, {n}?", answers=f"K{number}77", evidence=1, time=time) for n in "abc"]
    return Sample(id=str(number), messages=told + 30 * filler, questions=asked)


def attentive(_, messages):
    return "".join(re.findall(r"K\d77", str(messages))[:1]) or "No idea."


@pytest.mark.parametrize("framing", FRAMINGS)
def test_every_strategy_and_control_ends_in_the_same_dated_question(framing):
    model, strategies = Scripted(attentive), ["full", "window", "bm25", "service", "default"]
    compare(chat(1, "2024-05-03T10:00"), strategies, model=model, framing=framing, **QUIET)
    assert len(model.asked) == 3 * (len(strategies) + 2)
    for asked in model.asked:
        text = asked["messages"][-1]["content"]
        assert re.search(rf"(\A|\n\n)\[3 May 2024\] Question: My locker, \w\?\n{CLOSING[0]}\Z", text)
        assert (text.count("Question:"), text.count("My locker,")) == (1, 1)
    assert {len(asked["messages"]) for asked in model.asked} == {2} or framing == "chat"


def test_framing_loses_nothing_that_a_strategy_put_beside_the_question():
    picture = {"type": "image_url", "image_url": {"url": "data:,"}}
    prompt = [{"role": "user", "content": [picture]}, {"role": "user", "content": "Notes: K5. 我住哪？ More: K6"}]
    [message] = framed(prompt, Question(text="我住哪？"))
    assert message["content"][0] == picture
    assert message["content"][1]["text"].endswith(f"Notes: K5.\n\nMore: K6\n\n问题：我住哪？\n{CLOSING[1]}")


def test_the_controls_bracket_the_strategies():
    model = Scripted(attentive)
    result = compare(list(map(chat, range(6))), ["full", "window", "bm25"], model=model, **QUIET)
    assert result.strategies == ["full", "window", "bm25"]
    assert [result.estimate(name).mean for name in ("evidence alone", "no history")] == [1, 0]
    assert result.finding().startswith("Keyword search (bm25) beats a sliding window: it gets 100% of the questions")
    assert "the model scores 100%. Shown nothing of the chat, it scores 0%." in result.finding()
    assert (
        "User: Which locker is mine?\nAssistant: Locker K577.\n\nQuestion" in model.asked[-4]["messages"][-1]["content"]
    )
    assert not compare(chat(1), "window", model=model, controls=False, **QUIET).controls


@pytest.mark.parametrize(
    ("chats", "opening"),
    [(6, "ours beats a sliding window, which scores 0%, but cannot be"), (1, "ours cannot be")],
)
def test_a_tie_with_the_best_rival_names_a_strategy_only_if_it_is_clearly_beaten(chats, opening):
    strategies = {"window": "window", "theirs": "bm25", "ours": "bm25"}
    finding = compare(list(map(chat, range(chats))), strategies, model=Scripted(attentive), **QUIET).finding()
    assert finding.startswith(f"{opening} told apart from theirs in this run")


@pytest.mark.parametrize(
    ("answer", "says"), [("No idea.", "0% even with the evidence alone"), ("K177", "the evidence adds only 0%")]
)
def test_a_reader_that_fails_a_control_judges_nothing(answer, says):
    finding = compare(chat(1), ["window", "bm25"], model=Scripted(lambda *_: answer), **QUIET).finding()
    assert finding.startswith("This model cannot judge")
    assert says in finding
    assert "gap" not in finding


def test_a_refusal_is_counted_and_not_scored():
    def answer(number, messages):
        if number == 0:
            raise NoAnswerError("it refused")
        return attentive(number, messages)

    result = compare(chat(1), "full", model=Scripted(answer), **QUIET)
    assert (result.estimate("full").mean, result.problems("full")) == (1, "unanswered 1/3")
    with pytest.raises(CtxlabError, match=r"answered none .* reasoning"):
        compare(chat(1), "full", model=Scripted(lambda *_: "<think>The user"), **QUIET)


@pytest.mark.parametrize(("text", "truncated"), [("Your locker is", True), ("It is K2. You told me", False)])
def test_a_reply_that_finished_a_sentence_has_answered(text, truncated, monkeypatch):
    monkeypatch.setattr(Scripted, "complete", lambda *_, **__: Reply(text, 9, 9, 0.1, 0.1, 5, truncated=True))
    assert ("truncated" in Reader(Scripted(str), cache=False).answer([])) is truncated


@pytest.mark.parametrize(("rivals_recall", "told"), [(0.0, True), (1.0, False)])
def test_a_tie_on_the_real_turns_does_not_hide_a_gap_on_the_generated_questions(rivals_recall, told):
    rows = [
        {"strategy": name, "conversation": number, "item": item, "status": "ok", "prompt_tokens": 100, **scores}
        for name, recall in (("window", rivals_recall), ("default", 1.0))
        for scores in ({"probe": "step", "turn_score": 0.5}, {"probe": "question", "evidence_recall": recall})
        for number, item in product(range(5), range(4))
    ]
    finding = Comparison(rows, {}).finding()
    assert "cannot be told apart" in finding
    assert ("On the 20 generated questions it keeps the messages needed for 100%, against 0%" in finding) is told
