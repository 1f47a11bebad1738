"""C1: the restart test. The published layered design is the `service` preset."""

from ctxlab.lab import stats
from ctxlab.lab.compare import Comparison, compare, restart
from ctxlab.lab.reproduce.checks import Check, Claim, Experiment, Run, short


def measure(run: Run) -> Comparison:
    if not run.chats:
        return compare(model=run.reader, full=run.full, cache=run.cache, progress=run.progress)
    samples = restart.conversations(run.chats, run.reader.window if run.full else 0, run.reader.tokenizer)
    result = run.answered(samples, ("full", "window", "summary", "service"), restart.budget(samples))
    result.meta |= {"synthetic": True, "command": f"ctxlab reproduce C1 --chats {run.chats}{' --full' * run.full}"}
    return result


def judge(result: Comparison) -> tuple[str, list[Check]]:
    def lead(what: str, first: str, second: str, claimed: float) -> Check:
        gain = result.difference(first, second, "accuracy")
        return Check(f"Accuracy, {what}", claimed, gain, "points", claimed / 2, cannot_judge=result.cannot_judge)

    size, history = result.estimate("service", "accuracy"), result.estimate("full", "prompt_tokens").mean
    cold = result.rows.pivot_table("cold_first_token_s", "conversation", "strategy")
    names = [*result.strategies, *result.controls]
    accuracies = ", ".join(f"{name} {result.estimate(name, 'accuracy').mean:.0%}" for name in names)
    setup = (
        f"{short(result.meta['model']['name'])}, {size.n} questions on {size.clusters} synthetic chats of "
        f"{history:,.0f} tokens, budget {result.rows['window'].iloc[0]:,}. Accuracy: {accuracies}."
    )
    return setup, [
        lead("layered minus the last rounds", "service", "window", 0.45),
        lead("layered minus those and a summary", "service", "summary", 0.20),
        lead("layered minus the full history", "service", "full", 0.05),
        lead("gain from adding a summary", "summary", "window", 0.25),
        Check(
            "Cold first token, full history over layered", 2.5, stats.median(cold["full"] / cold["service"]), "x", 1.75
        ),
    ]


C1 = Claim(
    "C1",
    "In the restart test, layering answers 85% from 30% of the tokens, against 80% for the full history, 40% for the "
    "last 15 rounds and 65% for those with a summary, and takes 1.1 s against 2.8 s.",
    (Experiment("restart", measure, judge),),
)
