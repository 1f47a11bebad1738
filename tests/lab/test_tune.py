import json
from pathlib import Path

import pandas as pd
import pytest

import ctxlab
from ctxlab import CtxlabError, Policy
from ctxlab.cli import main
from ctxlab.lab.data import load
from ctxlab.lab.tune import Tuning
from ctxlab.lab.tune.split import long_enough, split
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
    assert tuned.finding().startswith("Deploy the tuned policy: it recalls")
    assert tuned.importance["importance"].sum() == pytest.approx(1)
    tuned.policy.save(tmp_path / "policy.toml")
    loaded = ctxlab.load(tuned.save(tmp_path / "r.json.gz"))
    assert Policy.load(tmp_path / "policy.toml") == loaded.policy == tuned.policy
    assert loaded.finding() == tuned.finding()
    assert "Pareto front" in ctxlab.report(loaded, out=tmp_path / "r.html").read_text()


def test_the_front_is_exactly_the_unbeaten(tuned):
    rows = tuned.trials.iterrows()
    points = {n: (-t.recall, t.prompt_tokens, t.prefill_per_turn, t.billed_per_turn) for n, t in rows}
    beaten = {n for n, p in points.items() for q in points.values() if q != p and all(map(float.__le__, q, p))}
    assert beaten
    assert set(tuned.front["trial"]) == points.keys() - beaten


def test_a_gain_that_does_not_hold_returns_the_start(tuned):
    rows = tuned.rows.copy()
    rows.loc[rows["stage"] == "held out", ["evidence_recall", "answer_kept", "turn_score"]] = 1.0
    result = Tuning(rows, tuned.meta)
    assert result.candidate == tuned.candidate != 0
    assert result.policy == result.base != tuned.policy
    assert result.finding().startswith("Keep the starting policy")
    assert "tuned" not in result.table()["strategy"].tolist()


@pytest.mark.parametrize("guarded", ["value_kept", "recent_whole"])
def test_recall_is_not_bought_with_values_or_the_last_turns(tuned, guarded):
    rows = tuned.rows.assign(**{guarded: (tuned.rows["trial"] != tuned.candidate) * 1.0})
    assert Tuning(rows, tuned.meta | {"references": [0]}).candidate != tuned.candidate


@pytest.mark.parametrize("preset", ["service", "on_device"])
def test_a_preset_reaches_the_default(preset):
    result = run(SAMPLES[:2], policy=Policy.preset(preset), trials=1)
    assert result.policy_of(1).shares == Policy().shares
    assert result.policy_of(1).marker == result.base.marker
    assert result.trials["recall"][1] > result.trials["recall"][0] + 0.2


@pytest.fixture(scope="module")
def cheaper():
    options = {"policy": Policy(embedder="none"), "window": 4000, "goal": "cost", "margin": 0.3, "trials": 4}
    return run(load("assistant", part=4), prices=(3, 3, 3), **options)


def test_the_cost_goal_finds_a_smaller_bill_on_other_chats(cheaper, tmp_path):
    table = cheaper.table().set_index("strategy")
    assert table.index.tolist() == ["starting policy", "tuned", "full"]
    assert table["cost_per_chat"]["tuned"] < table["cost_per_chat"]["starting policy"]
    assert cheaper.policy.window < 4000
    assert cheaper.gain.mean >= -0.3
    assert not set(cheaper.stage("search")["conversation"]) & set(cheaper.stage("held out")["conversation"])
    assert "cuts the bill" in cheaper.recommendation
    assert "cached full history" in cheaper.finding()
    assert ctxlab.load(cheaper.save(tmp_path / "r.json.gz")).finding() == cheaper.finding()


def test_a_saving_that_loses_more_than_the_margin_is_refused(cheaper):
    rows = cheaper.rows.copy()
    rows.loc[(rows["stage"] == "held out") & (rows["trial"] != 0), ["evidence_recall", "answer_kept"]] = 0.0
    assert Tuning(rows, cheaper.meta).policy == cheaper.base


def test_the_long_conversations_are_used_wherever_they_stand():
    short = [
        sample.model_copy(update={"id": f"short {n}", "messages": sample.messages[:2], "questions": (), "steps": ()})
        for n, sample in enumerate(SAMPLES)
    ]
    result = run([*short, *SAMPLES[:2]], part=4, trials=1)
    assert set(result.df["conversation"]) <= {sample.id for sample in SAMPLES[:2]}
    assert result.meta["split"]["used"] == 2
    assert long_enough(SAMPLES, 10**6, 10**6, quarter)[0] == []


def test_a_result_of_0_3_0_opens(tmp_path):
    for kind, said in (("tune", "Deploy"), ("sweep", "Recall")):
        result = ctxlab.load(Path(__file__).parent / f"saved/{kind}_0_3_0.json.gz")
        assert said in result.finding()
        assert ctxlab.report(result, out=tmp_path / "r.html").stat().st_size > 10_000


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
    assert ("only if the limits are firm" in limited.recommendation) == (limited.gain.high < 0)
    limited.meta["policy_file"] = "small.toml"
    assert "ctxlab.Policy.load('small.toml')" in limited.finding()
    impossible = run(SAMPLES[:1], policy=generous, max_prefill=1, trials=2)
    assert impossible.finding().startswith("No policy met the limits")
    assert impossible.policy == impossible.base


def test_one_conversation_is_split_by_where_the_evidence_lies():
    parts = split(load("dev", part=1), 0)
    seen, held = (
        {min(q.evidence, default=0) for q in side[0].questions} | {v.source for v in side[0].values}
        for side in (parts.search, parts.held_out)
    )
    assert min(len(seen), len(held)) >= 4
    assert not seen & held
    assert len(set(parts.units.values())) == len(held)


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
        plain = asked.count("\nAssistant: ") > 3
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


@pytest.mark.parametrize(
    "options",
    [{"trials": 0}, {"window": -1}, {"policy": "bm25"}, {"max_tokens": 0.5}, {"goal": "speed"}, {"margin": 3}],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(CtxlabError):
        run(**options)
