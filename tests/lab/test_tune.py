import json

import pandas as pd
import pytest

import ctxlab
from ctxlab import CtxlabError, Policy
from ctxlab.cli import main
from ctxlab.lab.data import load
from ctxlab.lab.tune import Tuning
from ctxlab.lab.tune.split import split
from ctxlab.models import Model, Reply
from ctxlab.text.tokens import load_tokenizer

SAMPLES = load([{"messages": sample.messages[:40]} for sample in load("dev") if sample.language == "en"][:8])
STARVED = Policy(embedder="none", lend=False).with_shares(system=0.15, facts=0, summaries=0, recall=0)


def quarter(text):
    return len(text) // 4


def run(data=SAMPLES, **options):
    usual = {"policy": STARVED, "window": 340, "reply": 40, "tokenizer": quarter, "trials": 8}
    return ctxlab.tune(data, **(usual | {"cache": False, "progress": False, "jobs": 1} | options))


@pytest.fixture(scope="module")
def tuned():
    return run()


def test_a_poor_policy_is_beaten_on_unseen_conversations(tuned, tmp_path):
    assert tuned.gain.low > 0
    assert tuned.gain.clusters == 4
    assert not set(tuned.stage("search")["conversation"]) & set(tuned.stage("held out")["conversation"])
    assert tuned.policy.budget == 300
    assert tuned.policy.recall_share > 0
    assert "points more than the starting policy" in tuned.finding()
    assert tuned.importance["importance"].sum() == pytest.approx(1)
    tuned.policy.save(tmp_path / "policy.toml")
    loaded = ctxlab.load(tuned.save(tmp_path / "r.json.gz"))
    assert Policy.load(tmp_path / "policy.toml") == loaded.policy == tuned.policy
    assert loaded.finding() == tuned.finding()
    assert "Pareto front" in ctxlab.report(loaded, out=tmp_path / "r.html").read_text()


def test_the_front_is_exactly_the_unbeaten(tuned):
    points = {n: (-t.recall, -t.value_kept, t.prompt_tokens, t.prefill_per_turn) for n, t in tuned.trials.iterrows()}
    beaten = {n for n, p in points.items() for q in points.values() if q != p and all(map(float.__le__, q, p))}
    assert beaten
    assert set(tuned.front["trial"]) == points.keys() - beaten


def test_a_gain_that_does_not_hold_returns_the_start(tuned):
    rows = tuned.rows.copy()
    rows.loc[rows["stage"] == "held out", ["evidence_recall", "answer_kept", "value_kept"]] = 1.0
    result = Tuning(rows, tuned.meta)
    assert result.candidate == tuned.candidate != 0
    assert result.policy == result.base != tuned.policy
    assert result.finding().startswith("No clear gain")


def test_recall_is_not_bought_with_the_values(tuned):
    rows = tuned.rows.copy()
    rows.loc[rows["probe"] == "value", "value_kept"] = (rows["trial"] != tuned.candidate) * 1.0
    assert Tuning(rows, tuned.meta).candidate != tuned.candidate


def test_the_seed_fixes_the_search():
    first, second, other = (run(SAMPLES[:1], trials=5, seed=seed) for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first.df, second.df)
    assert first.meta["changes"] != other.meta["changes"]
    assert "says nothing of other chats" in first.finding()


def test_limits_bind_or_are_called_unmet():
    generous = Policy(embedder="none")
    limited = run(SAMPLES[:1], policy=generous, max_tokens=190)
    assert limited.trials.loc[limited.candidate, "prompt_tokens"] <= 190 < limited.trials.loc[0, "prompt_tokens"]
    assert limited.policy != limited.base
    impossible = run(SAMPLES[:1], policy=generous, max_prefill=1, trials=2)
    assert impossible.finding().startswith("No policy met the limits")
    assert impossible.policy == impossible.base


def test_one_conversation_is_split_by_where_the_evidence_lies():
    parts = split(load([{"messages": load("dev")[0].messages}]), 300, quarter, 40, 0)
    seen, held = (
        {q.evidence[0] for q in side[0].questions} | {v.source for v in side[0].values}
        for side in (parts.search, parts.held_out)
    )
    assert min(len(seen), len(held)) >= 8
    assert not seen & held
    assert len(set(parts.units.values())) == 8


class Confused(Model):
    """Knows the answers only when its prompt is mostly recent turns, so it disagrees with the recall metric."""

    name, window, tokenizer = "confused", 4096, load_tokenizer(quarter)

    def identity(self):
        return {"name": self.name}

    def generate(self, messages, **options):
        raise NotImplementedError

    def complete(self, messages, **options):
        asked = messages[-1]["content"]
        answers = [q.answers[0] for s in SAMPLES for q in s.questions if q.text in asked]
        plain = len(messages) > 8
        return Reply(" ".join(answers) if plain else "no idea", 1, 1, 0.0, 0.0)


def test_a_reader_can_veto():
    result = run(model=Confused(), trials=3, finalists=1, questions=50)
    assert result.gain.low > 0 > result.reader_gain.mean
    assert result.policy == result.base
    assert "did not confirm" in result.finding()


@pytest.mark.parametrize(("size", "said"), [(4, "nothing to tune"), (60, "generated from the transcripts")])
def test_the_command_on_unlabelled_transcripts(tmp_path, monkeypatch, capsys, size, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.jsonl").write_text(json.dumps({"messages": load("dev")[0].messages[:size]}))
    words = ["tune", "mine.jsonl", "--model", "none", "--window", "1024", "--trials", "2"]
    assert main([*words, "--out", "policy.toml", "--out", "r.html", "--no-cache"]) == 0
    assert Policy.load("policy.toml").window == 1024
    assert said in " ".join(capsys.readouterr().out.split())


def test_a_system_prompt_that_cannot_fit_is_an_error_not_a_policy():
    with pytest.raises(CtxlabError, match="no prompt fits"):
        run([SAMPLES[0].model_copy(update={"system": "Be kind. " * 200})])


@pytest.mark.parametrize("options", [{"trials": 0}, {"window": -1}, {"policy": "bm25"}, {"max_tokens": 0.5}])
def test_bad_settings_are_refused(options):
    with pytest.raises(CtxlabError):
        run(**options)
