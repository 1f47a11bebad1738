import multiprocessing
import os
import signal
import threading
import time
from dataclasses import dataclass

import pandas as pd
import pytest
from joblib.externals.loky import process_executor

import ctxlab
from ctxlab import CtxlabError, Policy
from ctxlab.cli import main
from ctxlab.engine.cohort import Cohort
from ctxlab.errors import ModelError
from ctxlab.lab.compare.trial import Trial
from ctxlab.lab.data import generate, load
from ctxlab.lab.strategies import Layered, Strategy
from ctxlab.lab.sweep import Sweep
from ctxlab.lab.sweep.grid import changed
from tests.fakes.chats import count_pieces

LEXICAL = Policy(embedder="none")
SAMPLES = load("dev", part=3)


def run(grid, data=SAMPLES, **options):
    options = {"policy": LEXICAL, "window": 600, "tokenizer": len, "cache": False, "progress": False} | options
    return ctxlab.sweep(data, grid, **options)


@pytest.fixture
def runs(monkeypatch):
    """The trials that really ran."""
    ran, original = [], Trial.run
    monkeypatch.setattr(Trial, "run", lambda trial, **given: ran.append(trial) or original(trial, **given))
    return ran


def test_a_cell_is_what_compare_measures():
    result = run({"strategy": ["window", "bm25"], "window": [600, 2400]})
    table = result.table().set_index(["strategy", "window"])
    compared = ctxlab.compare(SAMPLES, "bm25", model=None, window=600, tokenizer=len, cache=False, progress=False)
    assert table.loc[("bm25", 600), "evidence_recall"] == compared.estimate("bm25", "evidence_recall").mean
    assert table.loc[("window", 600), "recall"] < table.loc[("bm25", 2400), "recall"]
    gap = result.difference(result.best, {"strategy": "window", "window": 600})
    assert gap.mean == pytest.approx(table["recall"].max() - table.loc[("window", 600), "recall"])
    assert "with bm25, window 2400" in result.finding()
    assert result.by("strategy")["n"].tolist() == [table["n"].iloc[0]] * 2


@dataclass
class Alone(Layered):
    """A subclass is told each message by `Chat.add`, and shares nothing."""


@pytest.mark.parametrize(
    "grid",
    [
        {"facts_share": [0.02, 0.4], "compact_at": [0.5, 0.9], "window": [500, 1200]},
        {"labels": [True, False], "summary_style": ["fields", "sentence"], "hop_weight": [0, 3], "lend": [True, False]},
        {"recall_gate": [True, False], "facts": [True, False], "stable_front": [True, False], "window": [20, 900]},
    ],
)
@pytest.mark.parametrize("data", [SAMPLES[2], generate(1, style="agent", rounds=25)[0]], ids=["Chinese", "agent"])
def test_cells_that_share_their_work_give_the_rows_of_cells_that_do_not(grid, data, monkeypatch):
    sizes = set()
    options = {"data": [data], "tokenizer": count_pieces, "jobs": 1, "replay": "compact_at" in grid}
    monkeypatch.setattr(
        Cohort, "append", lambda *given, real=Cohort.append: sizes.add(len(given[0].states)) or real(*given)
    )
    shared, alone = (run(grid, policy=kind(LEXICAL, name="own"), **options) for kind in (Layered, Alone))
    pd.testing.assert_frame_equal(shared.rows, alone.rows)
    assert shared.rows["prompt_tokens"].nunique() > 8
    assert max(sizes) > 1


def test_unswept_shares_keep_their_proportions():
    policy = changed(Policy(), {"facts_share": 0.5, "compact_at": 0.6})
    assert (policy.facts_share, policy.compact_at) == (0.5, 0.6)
    expected = Policy().recall_share / Policy().recent_share
    assert policy.recall_share / policy.recent_share == pytest.approx(expected, rel=1e-3)


def test_an_interrupted_sweep_resumes_and_a_changed_input_reruns(tmp_path, monkeypatch, runs):
    grid, counted = {"facts_share": [0.1, 0.4]}, Trial.run

    def interrupt(trial, **given):
        if len(runs) == 4:
            raise KeyboardInterrupt
        return counted(trial, **given)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trial, "run", interrupt)
        run(grid, cache=tmp_path)
    resumed = run(grid, cache=tmp_path)
    assert len(runs) == 6
    edited = SAMPLES[0].model_copy(update={"messages": (*SAMPLES[0].messages, {"role": "user", "content": "Bye"})})
    run(grid, [edited, *SAMPLES[1:]], cache=tmp_path)
    assert len(runs) == 8
    pd.testing.assert_frame_equal(resumed.df, run(grid).df)


def test_equal_cells_run_once(runs):
    assert len(run({"strategy": ["window"], "facts_share": [0.1, 0.2, 0.3]}).table()) == 3
    assert len(runs) == len(SAMPLES)


@dataclass
class Fragile(Strategy):
    def prompt(self, question):
        if self.history[0] == SAMPLES[1].messages[0] and self.history[-1] == SAMPLES[1].messages[-1]:
            raise ValueError("cannot read Zelda's message")
        return self.fill(self.history, question)


def test_a_failed_cell_is_shown_and_has_no_score(tmp_path):
    result = run({"strategy": [Fragile, LEXICAL], "facts_share": [0.6], "recall_share": [0.2, 0.6]})
    statuses = result.table()["status"].tolist()
    assert statuses[:3] == ["failed: ValueError", "failed: ValueError", "ok"]
    assert statuses[3].startswith("failed: the shares add up to 1.2")
    assert result.table()["recall"].notna().tolist() == [False, False, True, False]
    assert "3 of 4 cells failed" in result.finding()
    page = ctxlab.report(result.save(tmp_path / "r.json.gz"), out=tmp_path / "r.html").read_text()
    assert "failed: ValueError" in page
    assert "Zelda" not in page


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"fact_share": [0.1]}, "did you mean 'facts_share'"),
        ({"window": []}, "no values"),
        ({}, "needs a grid"),
        ({"facts_share": ["much"]}, "every cell failed"),
        ({"precision": ["nf4"]}, "only with a local model"),
        ({"window": range(200), "keep_turns": range(200)}, "the limit is"),
    ],
)
def test_a_bad_grid_is_named(grid, message):
    with pytest.raises(CtxlabError, match=message):
        run(grid)


def test_a_real_reader_at_two_precisions():
    pytest.importorskip("bitsandbytes")
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    result = run({"precision": ["fp32", "nf4"]}, SAMPLES[:1], model=model, tokenizer=None, window=160, questions=1)
    assert result.metric == "accuracy"
    assert result.table()[["precision", "n", "status"]].to_numpy().tolist() == [["fp32", 1, "ok"], ["nf4", 1, "ok"]]
    assert (result.table()["latency_s"] > 0).all()


def test_the_command(tmp_path, capsys):
    out = tmp_path / "cells.csv"
    grid = ["--grid", "lend=True,false", "--grid", "facts_share=.2", "--grid", "embedder=none"]
    assert main(["sweep", *grid, "--part", "1", "--window", "512", "--no-cache", "--out", str(out)]) == 0
    assert pd.read_csv(out)[["lend", "facts_share", "status"]].to_numpy().tolist() == [
        [True, 0.2, "ok"],
        [False, 0.2, "ok"],
    ]
    assert "Recall" in capsys.readouterr().out


def test_processes_and_a_cluster_that_loses_a_worker_give_equal_results(tmp_path):
    distributed = pytest.importorskip("distributed")
    grid, data = {"facts_share": [0.05, 0.3], "compact_at": [0.6, 0.9]}, load("dev", part=8)
    expected = run(grid, data, jobs=2)
    pd.testing.assert_frame_equal(run(grid, data[:1], jobs=1).df, run(grid, data[:1], jobs=2).df)

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "local_directory": str(tmp_path)}
    with distributed.LocalCluster(
        dashboard_address=None, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options
    ) as cluster:
        with distributed.Client(cluster) as client:
            pids = client.run(os.getpid)
        killed, over = [], threading.Event()

        def kill_one_midway():
            while not killed and not over.is_set():
                busy = [address for address, worker in list(cluster.scheduler.workers.items()) if worker.processing]
                if busy and any((tmp_path / "cells").glob("*.json")):
                    os.kill(pids[busy[0]], signal.SIGKILL)
                    killed.append(busy[0])
                time.sleep(0.005)

        killer = threading.Thread(target=kill_one_midway)
        killer.start()
        try:
            remote = run(grid, data, cluster=cluster.scheduler_address, cache=tmp_path)
        finally:
            over.set()
            killer.join()
        assert killed
        assert killed[0] not in cluster.scheduler.workers
    pd.testing.assert_frame_equal(remote.df, expected.df)
    assert run(grid, data, cache=tmp_path).meta["reused"] == 32


def worker_ids():
    return {child.pid for child in multiprocessing.active_children() if child.name.startswith("Loky")}


def test_workers_outlive_the_loading_of_the_chinese_embedder():
    samples = [next(each for each in load("dev") if each.language == language) for language in ("en", "zh")]
    run({"facts_share": [0.1, 0.2, 0.3]}, samples[:1], jobs=2)
    workers = worker_ids()
    run({"facts_share": [0.1, 0.2, 0.3]}, samples[1:], jobs=2, policy=Policy())
    assert workers
    assert workers <= worker_ids()


def test_the_best_cell_does_not_depend_on_the_order_of_the_grid():
    grid = {"debounce": [0.1, 0.5, 2.0], "facts_share": [0.05, 0.3], "window": [600, 2400]}
    first = run(grid, SAMPLES[:2])
    second = run({axis: values[::-1] for axis, values in grid.items()}, SAMPLES[:2])
    assert first.best == second.best == first.ties[0]
    assert {tie["debounce"] for tie in first.ties} == {0.1, 0.5, 2.0}  # it changes nothing here
    assert first.finding() == second.finding()
    assert "ties with" in first.finding()
    assert first.best_by_window == second.best_by_window
    assert [best["window"] for best in first.best_by_window.values()] == [600, 2400]


def test_a_tie_goes_to_the_cheaper_cell():
    result = run({"strategy": ["bm25"], "window": [90_000, 9_000]}, SAMPLES[:1], window=9_000)
    rows = result.rows.assign(evidence_recall=1.0, evidence_kept=1.0, value_kept=1.0)
    assert Sweep(rows, result.meta).best["window"] == 9_000


def test_a_grid_of_one_cell():
    assert "Recall is" in run({"facts_share": [0.2]}, SAMPLES[:1]).finding()


def test_joblib_still_has_the_limit_that_workers_raise():
    assert process_executor._MAX_MEMORY_LEAK_SIZE > 0


def test_the_recall_switch_is_not_taken_for_the_measure():
    result = run({"recall": [False, True]}, SAMPLES[:1], window=2400)
    assert result.best == {"recall": True}
    assert result.difference(result.best, {"recall": False}).mean > 0
    assert "recall_by_recall_on" in result.figures()


@pytest.mark.parametrize(
    ("grid", "policy", "says"),
    [
        ({"debounce": [2.0, 0.5]}, {}, "Keep debounce 0.5: recall is"),
        ({"recall": [False, True]}, {"recall": False}, "Change to recall True: recall rises"),
        ({"debounce": [2.0, 1.0]}, {}, "The policy now has debounce 0.5; add that"),
    ],
)
def test_the_finding_says_whether_to_change_the_starting_policy(grid, policy, says):
    start = Policy(embedder="none", facts=False, summaries=False, **policy)
    assert says in run(grid, load("dev", part=4), policy=start).finding()


def test_a_default_tokenizer_that_cannot_be_had_is_tried_once(monkeypatch):
    tries = []

    def fail(name):
        tries.append(name)
        raise ModelError("no tokenizer")

    monkeypatch.setattr("ctxlab.text.tokens._named", fail)
    with pytest.raises(ModelError, match="no tokenizer"):
        run({"strategy": ["window", "bm25"]}, tokenizer=None, jobs=1)
    assert len(tries) == 1


def test_a_copy_with_other_messages_has_their_language():
    english, chinese = SAMPLES[0], SAMPLES[2]
    assert english.language == "en"
    assert english.model_copy(update={"messages": chinese.messages}).language == "zh"
