"""Quoted evidence, the measure that is fair to pruning, own metrics, the judge and the real reply's likelihood."""

import pytest

import ctxlab
from ctxlab import CtxlabError
from ctxlab.lab.compare.trial import Trial
from ctxlab.lab.data import Need, Question, Quote, Sample, Step, load
from ctxlab.lab.metrics import PromptText
from ctxlab.lab.metrics.judge import judged
from ctxlab.lab.strategies import resolve
from ctxlab.models import Local, Model, Reply
from ctxlab.text.tokens import load_tokenizer

PROSE = "I have moved to a small flat in Leeds, and I do not want to keep the old piano."
CODE = "Here:\n```python\ndef total(prices):\n    return sum(price for price in prices)\n```"
QUIET = {"cache": False, "progress": False}


def measured(evidence, shown, **quote):
    quotes = [Quote(message=0, start=0, end=len(evidence), **quote)] if quote else []
    question = Question(text="?", evidence=[0], quotes=quotes)
    sample = Sample(id="x", messages=[{"role": "user", "content": evidence}])
    text = PromptText([{"role": "user", "content": shown}])
    return not text.missing(sample, question), text.kept(sample, question)


def test_dropping_stop_words_costs_nothing_and_stray_words_earn_nothing():
    assert measured(PROSE, "moved small flat Leeds, not want keep old piano") == (False, 1)
    assert measured(PROSE, "moved flat Leeds keep piano")[1] == pytest.approx(5 / 9)
    assert measured(PROSE, "A piano was sold. Leeds won. Tyres go flat. Mice moved.") == (False, 0)
    assert measured("我的猫叫豆包", "猫叫豆包")[1] == 1


def test_lost_indentation_counts():
    assert measured(CODE, CODE) == (True, 1)
    assert measured(CODE, CODE.replace("    ", ""))[1] == pytest.approx(3 / 10)
    assert measured(CODE, " ".join(CODE.split()))[1] == 0


def test_a_quote_needs_seven_tenths_of_its_words_or_every_byte():
    assert measured(PROSE, PROSE[:-15], exact=False)[0]
    assert not measured(PROSE, PROSE[:40], exact=False)[0]
    assert not measured(CODE, CODE.replace("    ", "  "), exact=True)[0]


def test_the_full_history_never_overflows_without_a_reader():
    long = load("dev")[0].model_copy(update={"messages": load("dev")[0].messages * 3})
    result = ctxlab.compare(long, "full", model=None, **QUIET)
    assert result.estimate("full", "prompt_tokens").mean > 8192
    assert result.estimate("full", "evidence_recall").mean == 1


def test_an_own_metric_and_strategy_are_named_by_their_file(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from __future__ import annotations\nfrom dataclasses import dataclass\n"
        "from ctxlab.lab.strategies import Strategy\n"
        "@dataclass\nclass Last(Strategy):\n    count: int = 1\n"
        "    def prompt(self, question):\n        return self.fill(self.history[-self.count :], question)\n"
        "def sent(prompt, question, reply):\n    return len(prompt)\n"
    )
    mine = tmp_path / "mine.py"
    result = ctxlab.compare("dev", f"{mine}:Last:count=4", model=None, part=1, metrics=[f"{mine}:sent"], **QUIET)
    assert result.estimate("Last:count=4", "sent").mean == 6
    for name, cause in (("Nothing", "no attribute 'Nothing'"), ("sent", "not a Strategy")):
        with pytest.raises(CtxlabError, match=cause):
            resolve(f"{mine}:{name}")


@pytest.mark.parametrize(("metrics", "cause"), [({"f1": len}, "taken"), ({"mine": lambda *_: "high"}, "a number")])
def test_a_bad_metric_is_named(metrics, cause):
    with pytest.raises(CtxlabError, match=cause):
        ctxlab.compare("dev", "window", model=None, part=1, metrics=metrics, **QUIET)


class Scripted(Model):
    name, window, tokenizer = "scripted", 4096, load_tokenizer(len)

    def __init__(self, reply):
        self.reply = reply

    def identity(self):
        return {"name": self.name}

    def generate(self, messages, **options):
        raise NotImplementedError

    def complete(self, messages, **options):
        return Reply(self.reply(messages[-1]["content"]), 1, 1, 0.0, 0.0)


RUBRIC = Question(text="Where?", evidence=[0], rubric=["names the city", "names the street"], scoring="judge")
ASKED = Sample(id="x", messages=[{"role": "user", "content": PROSE}], questions=[RUBRIC])


def judged_by(judge, reply="In Leeds.", sample=ASKED):
    return Trial(sample, resolve("full"), 1000, model=Scripted(lambda _: reply), judge=judge, cache=False).run()


def test_a_judge_scores_each_point_of_a_rubric():
    [row] = judged_by(Scripted(lambda asked: "Yes." if "names the city" in asked else "**No**"))
    assert (row["judged"], row["accuracy"]) == (0.5, None)
    assert judged(["yes", "Not sure"]) is None
    with pytest.raises(CtxlabError, match="never says yes or no"):
        judged_by(Scripted(lambda _: "Let me think"))


def test_a_real_model_as_judge_and_as_the_measure_of_a_real_reply():
    model = Local("HuggingFaceTB/SmolLM2-135M-Instruct")
    asked = ASKED.model_copy(update={"questions": [Question(text="Where do I live?", answers=["Leeds"])]})
    assert judged_by(model, sample=asked)[0]["judged"] in (0, 1)

    said = ["My code word is Zanzibar Falcon.", "Noted.", *["Nice day, is it not?", "It is."] * 4]
    said += ["What is my code word?", "Your code word is Zanzibar Falcon."]
    messages = [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(said)]
    step = Step(reply=11, needs=[Need(text="Zanzibar", kind="name", source=0, latest=0)])
    chat = Sample(id="x", messages=messages, steps=[step])
    gaps = {
        name: Trial(chat, resolve(name), 80, model=model, cache=False).run()[0]["reply_log_p_gap"]
        for name in ("full", "window")
    }
    assert gaps["full"] == pytest.approx(0, abs=0.05)
    assert gaps["window"] < -1
