"""Is tuning worth running? It tunes on four unlabelled BEAM chats, and is judged by other chats' real questions.

    python -m benchmarks.tuning DATA cost service on_device

"cost" starts from the default at a window of 32,768. A preset's name starts from it at 4,096, with the goal "quality".
"""

import argparse
import time

import pandas as pd

import ctxlab
from benchmarks import assistants
from benchmarks.measured import record
from ctxlab.lab import stats
from ctxlab.lab.compare.trial import Trial
from ctxlab.lab.data import Sample
from ctxlab.lab.metrics.cost import billed_per_turn
from ctxlab.lab.results.meta import hardware
from ctxlab.lab.strategies import Layered

STARTS = {"cost": ("default", 32_768), "service": ("service", 4096), "on_device": ("on_device", 4096)}


def judged(policies: dict[str, ctxlab.Policy], chats: list[Sample], replay: bool) -> pd.DataFrame:
    trials = [
        Trial(chat, Layered(policy, name=name), policy.budget, replay=replay)
        for chat in chats
        for name, policy in policies.items()
    ]
    return pd.DataFrame([row for trial in trials for row in trial.run()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="the folder that benchmarks.assistants takes")
    parser.add_argument("starts", nargs="+", choices=STARTS)
    parser.add_argument("--trials", type=int)
    parser.add_argument("--record", action="store_true", help="keep the rows for benchmarks.measured")
    args = parser.parse_args()
    bare = [{"id": chat.id, "messages": chat.messages} for chat in assistants.beam(args.data, "tune")[:4]]
    others = assistants.beam(args.data, "held")
    for name in args.starts:
        (start, window), goal, began = STARTS[name], "cost" if name == "cost" else "quality", time.perf_counter()
        result = ctxlab.tune(bare, goal=goal, policy=start, window=window, trials=args.trials, progress=False)
        seconds = time.perf_counter() - began
        print(f"\n{name}: tuned in {seconds:.0f} s on {hardware()}\n{result}\n{result.policy}")
        policies = {"start": result.base, "tuned": result.policy}
        policies |= {} if goal == "cost" else {"default": ctxlab.Policy(window=window, reply=result.base.reply)}
        rows = judged(policies, others, replay=goal == "cost")
        print(rows.groupby("strategy")[rows.columns.intersection(["evidence_recall", "billed_per_turn"])].mean())
        for label, part in (("BEAM's own", rows[rows["kind"].isin(("asked", "standing"))]), ("all", rows)):
            change = stats.paired(part, "strategy", "tuned", "start", "evidence_recall", ["probe", "item"])
            print(f"Tuned minus start, on {change.n} questions ({label}): {change:+.1%}", flush=True)
        if args.record:
            both = [rows[rows["strategy"] == policy] for policy in ("start", "tuned")]
            settings = {"start": start, "goal": goal, "window": window, "trials": len(result.trials) - 1}
            recall = [each["evidence_recall"].mean() for each in both]
            billed = list(map(billed_per_turn, both)) if goal == "cost" else None
            record("tuning", name, **settings, recall=recall, change=change, billed=billed, seconds=round(seconds))


if __name__ == "__main__":
    main()
