"""Do generated probes rank policies as LoCoMo's real questions do?

    python benchmarks/probes.py locomo10.json [--part second]

Policies are drawn at random from the tuner's own search space, all at one window. Probes are made from the bare
transcripts. The interval of each rank correlation resamples both the conversations and the policies.
"""

import argparse

import numpy as np
import optuna
import pandas as pd
from scipy.stats import spearmanr

from ctxlab import Policy
from ctxlab.lab.compare.trial import Trial
from ctxlab.lab.data import load, sample_questions
from ctxlab.lab.probes import generate
from ctxlab.lab.results.meta import hardware
from ctxlab.lab.strategies import Layered, resolve
from ctxlab.lab.sweep.measures import with_recall
from ctxlab.lab.sweep.workers import Workers
from ctxlab.lab.tune.space import suggest
from ctxlab.transcripts import Conversation

BASELINES = ("window", "bm25", "dense", "default")


def policies(count: int) -> list[Layered]:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study, base = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)), Policy()
    return [Layered(base.replace(**suggest(study.ask(), base, False)), name=f"p{n}") for n in range(count)]


def correlation(real: pd.DataFrame, generated: pd.DataFrame) -> str:
    """Both tables hold a mean by strategy (rows) and conversation (columns)."""
    random, first, second = np.random.default_rng(0), real.to_numpy(), generated.to_numpy()
    draws = []
    for _ in range(2000):
        picked = np.ix_(*(random.integers(size, size=size) for size in first.shape))
        draws.append(spearmanr(first[picked].mean(1), second[picked].mean(1)).statistic)
    low, high = np.nanpercentile(draws, [2.5, 97.5])
    return f"{spearmanr(first.mean(1), second.mean(1)).statistic:.2f} [{low:.2f}, {high:.2f}]"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--part", default="second")
    parser.add_argument("--policies", type=int, default=20)
    parser.add_argument("--questions", type=int, help="draw this many of the real ones")
    parser.add_argument("--window", type=int, default=1024)
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()

    labelled = sample_questions(load(args.data, part=args.part), args.questions)
    probed = generate(Conversation(sample.id, list(sample.messages)) for sample in labelled)
    both = [
        real.model_copy(update={"questions": real.questions + made.questions, "values": made.values})
        for real, made in zip(labelled, probed, strict=True)
    ]
    drawn = policies(args.policies)
    trials = [
        Trial(sample, strategy, args.window) for sample in both for strategy in [*drawn, *map(resolve, BASELINES)]
    ]
    with Workers(args.jobs) as workers:
        rows = with_recall(pd.DataFrame([row for found in workers.run(trials, progress=True) for row in found]))
    if (rows["status"] == "failed").any():
        raise SystemExit(rows["error"].dropna().iloc[0])

    asked = rows["kind"].str.startswith("generated")
    made = asked | (rows["probe"] == "value")
    parts = {
        "real questions": (rows[~made], "evidence_recall"),
        "probe questions": (rows[asked], "recall"),
        "probe values": (rows[made & ~asked], "value_kept"),
    }
    means = {name: part.pivot_table(metric, "strategy", "conversation") for name, (part, metric) in parts.items()}
    sizes = ", ".join(f"{len(part) // len(means[name])} {name}" for name, (part, _) in parts.items())
    print(f"{len(both)} conversations, {len(drawn)} policies, {args.window} tokens; {sizes}; {hardware()}")
    names = [strategy.name for strategy in drawn]
    real = means["real questions"].loc[names]
    truth = real.mean(axis=1)
    print(f"Real evidence recall: worst {truth.min():.3f}, median {truth.median():.3f}, best {truth.max():.3f}")
    for name in list(means)[1:]:
        generated = means[name].loc[names]
        pick = truth[generated.mean(axis=1).idxmax()]
        print(f"{name}: Spearman {correlation(real, generated)}; their pick's real recall {pick:.3f}")
    print(
        pd.DataFrame({name: table.mean(axis=1)[list(BASELINES)] for name, table in means.items()}).round(3).to_string()
    )


if __name__ == "__main__":
    main()
