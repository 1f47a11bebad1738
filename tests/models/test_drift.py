import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax, rel_entr

import ctxlab
from ctxlab.cli import main
from ctxlab.lab.drift import Drift, scoring
from ctxlab.lab.drift.planted import plant
from ctxlab.models import Local
from ctxlab.text.tokens import load_tokenizer
from tests.fakes.models import SMALL

POLICY = ctxlab.Policy(window=200, reply=16, embedder="none")
QUICK = {"precisions": ("fp16", "nf4"), "lengths": (256, 384), "chats": 2, "questions": 2, "policy": POLICY}
QUICK["compress_from"] = 384


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_planted_chats_nest_fit_and_state_each_fact_once(seed):
    tokenizer = load_tokenizer(SMALL)
    short, long = plant((1024, 4096), 12, tokenizer, seed)
    assert long.messages[: len(short.messages)] == short.messages
    for cut in (short, long):
        assert len({fact.question for fact in cut.facts}) == 12
        assert {fact.position * 3 // cut.length for fact in cut.facts} == {0, 1, 2}
        for probe in scoring.full_probes([cut]):
            size = tokenizer.count_prompt(probe.messages) + tokenizer.count(f"{probe.fact.opening} {probe.fact.value}")
            assert 0.85 * cut.length < size < cut.length
            assert any(probe.fact.value in message["content"] for message in cut.messages)


def test_divergence_is_a_close_lower_bound_of_the_whole_kl():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 5, (6, 2000))
    p, q = log_softmax(logits, -1), log_softmax(logits + rng.normal(0, 1, logits.shape), -1)
    top = np.argsort(-p, -1)[:, : scoring.TOP]
    exact, kept = rel_entr(np.exp(p), np.exp(q)).sum(-1).mean(), np.take_along_axis(p, top, -1)
    assert 0.95 * exact < scoring.divergence(top, kept, q)["kl"] <= exact
    assert scoring.divergence(top, kept, p) == {"kl": pytest.approx(0, abs=1e-9), "top1": 1}


def made_up(wrong):
    """fp16 is always right, and nf4 misses `wrong[length]` of 10 facts unless the chat is compressed."""
    rows = [
        {"conversation": chat, "precision": precision, "context": context, "length": length, "fact": fact}
        | {"correct": precision == "fp16" or context == "layered" or fact >= misses + chat % 2}
        | {"log_prob": -1.0, "kl": 0.1, "top1": 1.0, "depth": fact / 10, "prompt_tokens": length}
        for precision in ("fp16", "nf4")
        for context in ("full", "layered")
        for length, misses in wrong.items()
        for chat in range(6)
        for fact in range(10)
    ]
    return Drift(rows, {"settings": {"precisions": ["fp16", "nf4"]}, "policy": {"window": 512}})


def test_a_known_effect_is_recovered():
    result = made_up({1000: 0, 2000: 2, 4000: 4})
    assert (result.loss().mean, result.growth().mean, result.recovery().mean) == pytest.approx((0.45, 0.2, 0.45))
    assert result.recovery(against="fp16").mean == 0
    assert result.against_reference().query("context == 'full'").right_to_wrong.tolist() == [3, 15, 27]
    assert "or int4) loses facts to fp16" in result.finding()
    assert "The loss grows" in result.finding()


def test_no_effect_is_not_reported_as_one():
    assert "cannot be told apart" in made_up({1000: 0, 4000: 0}).finding()
    assert "no clear trend" in made_up({1000: 3, 2000: 5, 4000: 3}).finding()


def test_two_chats_that_agree_are_no_finding():
    result = made_up({1000: 0, 2000: 1, 4000: 2})
    twins = Drift(result.df.query("conversation in (0, 2)"), result.meta)
    assert twins.growth().mean == pytest.approx(0.1)
    assert "no clear trend" in twins.finding()


def test_a_model_that_fails_with_the_evidence_alone_judges_nothing():
    result = made_up({1000: 4})
    alone = result.df.query("context == 'full'").assign(context="evidence alone", correct=False)
    assert "cannot judge" in Drift(pd.concat([result.df, alone]), result.meta).finding()


def test_the_kv_cache_is_a_second_axis():
    small = {"lengths": [256], "chats": 1, "questions": 2, "floor_chats": 0, "policy": None, "cache": False}
    result = ctxlab.drift(SMALL, precisions=["fp32"], kv_bits=(8, 4), **small)
    kl = result.pairs().groupby("precision").kl.mean()
    assert kl["fp32+kv4"] > 10 * kl["fp32+kv8"] > 0
    assert "the loss of fp32+kv8 is" in result.finding()


def test_a_real_run_separates_quantisation_from_rounding_and_resumes(tmp_path, monkeypatch):
    result = ctxlab.drift(SMALL, **QUICK, cache=tmp_path)
    kl = result.pairs().groupby("precision").kl.mean()
    assert kl["nf4"] > 100 * kl["fp32"] > 0
    assert result.df.groupby("precision").size().to_dict() == {"fp16": 20, "nf4": 20, "fp32": 10}
    alone, without = result.controls().query("precision == 'fp16'").consistency
    assert alone >= 0.5 > without
    assert result.df.query("context == 'layered'").prompt_tokens.max() <= POLICY.budget
    assert result.meta["models"]["nf4"]["compute"] == "fp16"

    monkeypatch.delattr(Local, "score")
    assert ctxlab.drift(SMALL, **QUICK, cache=tmp_path).df.equals(result.df)
    with pytest.raises(AttributeError):
        ctxlab.drift(SMALL, **QUICK, seed=5, cache=tmp_path)

    POLICY.save(tmp_path / "policy.toml")
    options = [
        "--lengths",
        "256",
        "384",
        "--compress-from",
        "384",
        "--chats",
        "2",
        "--questions",
        "2",
        "--policy",
        f"{tmp_path}/policy.toml",
    ]
    outputs = ["--out", f"{tmp_path}/drift.json.gz", "--out", f"{tmp_path}/drift.html"]
    assert main(["drift", "--model", SMALL, *options, "--cache", str(tmp_path), *outputs]) == 0
    assert ctxlab.load(tmp_path / "drift.json.gz").finding() == result.finding()


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"precisions": ["nf4", "fp16"]}, "reference"),
        ({"precisions": ["fp16", "nf5"]}, "did you mean 'nf4'"),
        ({"kv_bits": [3]}, "8, 4 or None"),
        ({"lengths": [9000]}, "8,192"),
        ({"lengths": [256]}, "18 questions need"),
        ({"model": "m@http://127.0.0.1:9/v1"}, "local model"),
    ],
)
def test_bad_settings_are_refused_before_any_model_runs(options, says):
    with pytest.raises(ctxlab.CtxlabError, match=says):
        ctxlab.drift(**{"model": SMALL} | options)
