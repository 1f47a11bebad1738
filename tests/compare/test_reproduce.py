import math

import pytest

import ctxlab
from ctxlab import CtxlabError
from ctxlab.cli import main
from ctxlab.lab.data import load
from ctxlab.lab.reproduce import CLAIMS, Claims, offtrack, redraw, reproduce
from ctxlab.lab.reproduce.checks import Check, Run, overall
from ctxlab.lab.reproduce.claims import history, rounds
from ctxlab.lab.stats import Estimate
from tests.fakes.models import Scripted


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (11, 14, "reproduced"),
        (9, 14, "inconclusive"),
        (2, 20, "inconclusive"),
        (2, 9, "not reproduced"),
        (16, 20, "not reproduced"),
        (math.nan, math.nan, "inconclusive"),
    ],
)
def test_the_rule(low, high, verdict):
    assert Check("x", 12, Estimate(12, low, high, 5, 5), "", 10, 15).verdict == verdict


def test_an_open_check_says_what_would_settle_it():
    assert Check("x", 12, Estimate(12, 6, 18, 100, 10), "points", 10).needs == "about 140 chats"
    assert Check("x", 12, Estimate(12, 11, 13, 100, 10), "points", 10).needs == ""
    assert Check("x", 12, Estimate(12, 11, 13, 100, 10), "points", 10, cannot_judge="weak").verdict == "inconclusive"


def test_the_recorded_claims_of_the_last_release_still_open():
    rows = reproduce("C9", progress=False).df.drop(columns="needs").assign(verdict="inconclusive")
    assert Claims(rows, {}).table()["measured"][0].endswith("(8 key heads): 537 MB.")


def test_a_claim_stands_only_with_all_of_its_checks():
    assert overall(["reproduced"], complete=True) == "reproduced"
    assert overall(["reproduced"], complete=False) == "inconclusive"
    assert overall(["reproduced", "inconclusive"], complete=True) == "inconclusive"
    assert overall(["inconclusive", "not reproduced"], complete=False) == "not reproduced"


def test_claims_are_merged_into_the_record_and_redrawn_from_it(tmp_path):
    reproduce("c12", model=None, record=tmp_path, progress=False)
    assert main(["reproduce", "C9", "C9", "--model", "none", "--record", str(tmp_path)]) == 0
    recorded = ctxlab.load(tmp_path / "claims.json.gz")
    assert recorded.verdicts() == {"C9": "reproduced", "C12": "inconclusive"}
    assert recorded.table()["measured"][1].endswith("? A further experiment needs a model.")
    assert recorded.meta["command"] == f"ctxlab.reproduce(record={tmp_path.name!r}, reuse=True)"
    assert recorded.df["command"].iloc[-1] == "ctxlab.reproduce(claims='C12', model='none')"
    assert "Qwen2.5 7B has 4 and takes 235 MB" in recorded.df["setup"][0]
    assert recorded.df["measured"].round(1).tolist() == [2147.5, 536.9, 2.0]
    drawn = redraw(tmp_path, tmp_path / "figures")
    assert [path.name for path in drawn] == [
        "claim_cost_exponent.png",
        "claim_kv_cache_kv_mb.png",
        "claims_verdicts.png",
    ]


def test_reuse_judges_the_recorded_rows(tmp_path):
    reproduce("C9", record=tmp_path, progress=False)
    evidence = ctxlab.load(tmp_path / "claim_kv_cache.json.gz")
    evidence.rows["kv_mb"] /= 3
    evidence.save(tmp_path / "claim_kv_cache.json.gz")
    assert reproduce("C9", record=tmp_path, reuse=True, progress=False).verdicts() == {"C9": "not reproduced"}
    evidence.save(tmp_path / "restart.json.gz")
    with pytest.raises(CtxlabError, match="not a result of C1"):
        reproduce("C1", record=tmp_path, reuse=True, progress=False)


# Timing and precision need a real model, and have their own tests; the bursts have theirs too.
ELSEWHERE = ("drift", "claim_doubling", "claim_anchors")
OWN = [each for claim in CLAIMS.values() for each in claim.experiments if each.name not in ELSEWHERE]


@pytest.mark.parametrize("experiment", OWN, ids=lambda experiment: experiment.name)
def test_each_experiment_runs_and_is_judged_the_same_once_saved(experiment, tmp_path):
    model = Scripted(lambda *_: "The user needs help.", window=8192)
    result = experiment.measure(Run(model, model, cache=False, chats=2, data=rounds.long_rounds(2, 30)))
    setup, checks = experiment.judge(result)
    again, saved = experiment.judge(ctxlab.load(result.save(tmp_path / "result.json.gz")))
    assert setup == again
    assert [check.measured.mean for check in checks] == pytest.approx([check.measured.mean for check in saved])
    assert all(check.measured.n for check in checks)
    if experiment.name in ("restart", "claim_marker", "claim_layout", "claim_dilution"):  # this reader knows nothing
        assert checks[0].needs.startswith("a stronger model")


def test_taking_out_the_filler_keeps_the_evidence():
    sample = load("dev")[0]
    lean = history.without_filler(sample)
    assert len(lean.messages) < len(sample.messages) / 3
    for before, after in zip(sample.questions, lean.questions, strict=True):
        assert [sample.messages[i] for i in before.evidence] == [lean.messages[i] for i in after.evidence]


@pytest.mark.parametrize(
    ("state", "reply", "off"),
    [
        ("CLARIFYING", "Sure. For how many people?", False),
        ("CLARIFYING", "Please provide the order number.", False),
        ("CLARIFYING", "Your table is booked. Is there anything else?", True),
        ("RESPONDING", "It is on Friday.", False),
        ("RESPONDING", "Which day would you like?", True),
        ("IDLE", "You're welcome! Is there anything else I can do?", False),
        ("IDLE", "Thanks. What time would you like?", True),
        ("IDLE", "Osteria Verde serves pasta.", True),
    ],
)
def test_the_off_track_rule(state, reply, off):
    assert offtrack.off_track(state, reply, "Friday") is off


def test_the_rule_mostly_agrees_with_labels_of_real_replies():
    assert offtrack.agreement().mean > 0.85


def test_the_arms_differ_only_in_the_marker():
    model = Scripted(lambda _, messages: "How many?" if "State: clarifying" in str(messages) else "Hm.")
    result = offtrack.measure(model, scenarios=1, cache=False, progress=False)
    vague = result.df[result.df["item"] == "CLARIFYING"].set_index("arm")["off_track"]
    assert (vague[offtrack.NONE], vague[offtrack.PERFECT]) == (1, 0)
    assert offtrack.finding(result).startswith("This model cannot judge the marker")
    assert offtrack.by_state(result).set_index("arm").loc[offtrack.PERFECT, "CLARIFYING"] == 0
    true = result.df[result.df["arm"] == offtrack.PERFECT]
    assert true["state_shown"].tolist() == true["item"].tolist()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"claims": "C13"}, "unknown claim"),
        ({"claims": "C1", "model": None}, "without a model"),
        ({"claims": "C3", "chats": 2, "data": "dev"}, "over 12,500 tokens"),
        ({"chats": 1}, "from 2 up"),
        ({"reuse": True}, "folder"),
    ],
)
def test_bad_settings(options, cause):
    with pytest.raises(CtxlabError, match=cause):
        reproduce(**options, progress=False)
