"""Does a transcript that labels itself rank policies and strategies as labelled questions do?

    python -m benchmarks.probes DATA beam locomo chinese_tasks chinese_facts --part held

The candidates are the model-free baselines, the presets, and policies drawn at random from the tuner's ranges. Every
other policy also draws a smaller window, as the goal "cost" does. The interval of each rank correlation resamples both
the conversations and the candidates.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import pandas as pd
from scipy.stats import spearmanr

from benchmarks import assistants
from benchmarks.labelled import joined
from benchmarks.measured import record
from ctxlab import Policy
from ctxlab.lab.compare.trial import Trial
from ctxlab.lab.data import Sample, load, probes
from ctxlab.lab.results.meta import hardware
from ctxlab.lab.strategies import Layered, Strategy, resolve_all
from ctxlab.lab.sweep.measures import with_recall
from ctxlab.lab.sweep.workers import Workers
from ctxlab.lab.tune.space import suggest
from ctxlab.transcripts import Conversation

STRATEGIES = ("truncate", "window", "user_only", "summary", "bm25", "dense", "user_bm25", "user_dense")
PRESETS = ("on_device", "service", "default")


def locomo(data: str, part: assistants.Part) -> list[Sample]:
    return load(Path(data, "locomo", "locomo10.json"), part="first" if part == "tune" else "second")


def chinese_tasks(data: str, part: assistants.Part) -> list[Sample]:
    if part == "tune":
        return joined("crosswoz", Path(data, "crosswoz", "val.json.zip"))
    return joined("multiwoz-zh", Path(data, "multiwoz", "zh_human_val.json.zip"))


SETS = {
    "beam": (assistants.beam, 4096),
    "locomo": (locomo, 2048),
    "chinese_tasks": (chinese_tasks, 2048),
    "chinese_facts": (assistants.chinese, 2048),
}


def policies(count: int, window: int) -> list[Strategy]:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study, base = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)), Policy(window=window, reply=0)
    drawn = [base.replace(**suggest(study.ask(), base, shrink=number % 2 == 1)) for number in range(count)]
    return [Layered(policy, name=f"policy {number} at {policy.window}") for number, policy in enumerate(drawn)]


def measured(labelled: list[Sample], candidates: list[Strategy], window: int, jobs: int | None) -> pd.DataFrame:
    made = probes.generate(Conversation(sample.id, list(sample.messages)) for sample in labelled)
    both = [
        own.model_copy(update={"questions": real.questions + own.questions})
        for real, own in zip(labelled, made, strict=True)
    ]
    windows = {each.name: each.policy.window for each in candidates if each.name.startswith("policy")}
    trials = [
        Trial(sample, each, windows.get(each.name, window), scored_from=window)
        for sample in both
        for each in candidates
    ]
    with Workers(jobs) as workers:
        found = workers.run(trials)
    rows = with_recall(pd.DataFrame([row for trial in found for row in trial]))
    if (rows["status"] == "failed").any():
        raise SystemExit(rows["error"].dropna().iloc[0])
    real = rows["conversation"].map({sample.id: len(sample.questions) for sample in labelled})
    return rows.assign(real=(rows["probe"] == "question") & (rows["item"] < real))


def correlation(real: pd.DataFrame, own: pd.DataFrame) -> tuple[float, float, float]:
    """With its interval. Both tables hold a mean by candidate (rows) and conversation (columns)."""
    random, first, second = np.random.default_rng(0), real[own.columns].to_numpy(), own.to_numpy()
    draws = []
    for _ in range(1000):
        picked = np.ix_(*(random.integers(size, size=size) for size in first.shape))
        draws.append(spearmanr(first[picked].mean(1), second[picked].mean(1)).statistic)
    low, high = np.nanpercentile(draws, [2.5, 97.5])
    return round(spearmanr(first.mean(1), second.mean(1)).statistic, 2), round(low, 2), round(high, 2)


def report(rows: pd.DataFrame) -> dict[str, Any]:
    """Print the correlations, and return those over all candidates."""
    own = rows[~rows["real"]]
    parts = {"turns": own[own["probe"] == "step"], "questions": own[own["probe"] == "question"], "both": own}
    real = rows[rows["real"]].pivot_table("evidence_recall", "strategy", "conversation")
    means = {name: part.pivot_table("recall", "strategy", "conversation") for name, part in parts.items()}
    pools = {
        "all": list(real.index),
        "at one window": list(rows.loc[rows["window"] == rows["window"].max(), "strategy"].unique()),
        "policies alone": [name for name in real.index if name not in STRATEGIES],
    }
    overall: dict[str, Any] = {"chats": real.shape[1], "real": int(rows["real"].sum()) // len(real)}
    print(f"{overall['real']} real questions")
    for name, table in means.items():
        found = {pool: correlation(real.loc[names], table.loc[names]) for pool, names in pools.items()}
        shown = ("{} {:.2f} [{:.2f}, {:.2f}]".format(pool, *each) for pool, each in found.items())
        print(f"{len(parts[name]) // len(real):>5} {name:<10} {', '.join(shown)}")
        overall[name] = found["all"]
    table = pd.DataFrame({name: each.mean(axis=1) for name, each in {"real": real, **means}.items()})
    print(table.sort_values("real").round(2).to_string(), flush=True)
    return overall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="the folder that benchmarks.assistants takes, with locomo/ in it")
    parser.add_argument("sets", nargs="+", choices=SETS)
    parser.add_argument("--part", choices=("tune", "held"), default="tune")
    parser.add_argument("--policies", type=int, default=12)
    parser.add_argument("--chats", type=int, help="only the first so many")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--record", action="store_true", help="keep the rows for benchmarks.measured")
    args = parser.parse_args()
    for name in args.sets:
        samples, window = SETS[name]
        candidates = resolve_all((*STRATEGIES, *PRESETS)) + policies(args.policies, window)
        labelled = samples(args.data, args.part)[: args.chats]
        print(f"\n{name}: {len(labelled)} chats, {len(candidates)} candidates, {window:,} tokens; {hardware()}")
        overall = report(measured(labelled, candidates, window, args.jobs))
        if args.record:
            record("probes", name, part=args.part, **overall)


if __name__ == "__main__":
    main()
