"""C1: the restart test. The published layered design is the `service` preset."""

from dataclasses import replace

from ctxlab.lab.compare import Comparison, restart
from ctxlab.lab.data import Sample
from ctxlab.lab.reproduce.checks import Check, Claim, Experiment, Run, short
from ctxlab.lab.reproduce.observations import Observations

MOST_TIMED_CHATS = 12  # timings differ far less than answers do


def _chats(run: Run, count: int) -> list[Sample]:
    return restart.conversations(count, run.reader.window if run.full else 0, run.reader.tokenizer)


def measure(run: Run) -> Comparison:
    samples = _chats(run, run.size(restart.QUICK_CONVERSATIONS, restart.FULL_CONVERSATIONS))
    return run.answered(samples, ("full", "window", "summary", "service"), restart.budget(samples))


def judge(result: Comparison) -> tuple[str, list[Check]]:
    def lead(what: str, first: str, second: str, claimed: float) -> Check:
        gain = result.difference(first, second, "accuracy")
        return Check(f"Accuracy, {what}", claimed, gain, "points", claimed / 2, cannot_judge=result.cannot_judge)

    size, history = result.estimate("service", "accuracy"), result.estimate("full", "prompt_tokens").mean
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
    ]


def measure_wait(run: Run) -> Observations:
    """Never cached, as it is timed. Only a chat's first question finds the KV cache empty, so only that is asked."""
    chats = _chats(run, min(run.size(6, MOST_TIMED_CHATS), MOST_TIMED_CHATS))
    samples = [chat.model_copy(update={"questions": chat.questions[:1]}) for chat in chats]
    run.reader.complete([{"role": "user", "content": "Warm up."}], max_tokens=2)
    timed = replace(run, cache=False).answered(samples, ("full", "service"), restart.budget(samples), controls=False)
    asked = timed.rows[timed.rows["probe"] == "question"].rename(columns={"strategy": "arm"})
    rows = asked[["arm", "conversation", "cold_first_token_s"]].to_dict("records")
    method = f"{short(run.reader.name)} is timed on one question in each of {len(samples)} chats, with nothing cached."
    return Observations.of(rows, "C1", "Seconds to the first token", method, ["cold_first_token_s"])


def judge_wait(result: Observations) -> tuple[str, list[Check]]:
    speed = result.ratio("full", "service")
    return result.method(), [Check("Cold first token, full history over layered", 2.5, speed, "x", 1.75)]


C1 = Claim(
    "C1",
    "In the restart test, layering answers 85% from 30% of the tokens, against 80% for the full history, 40% for the "
    "last 15 rounds and 65% for those with a summary, and takes 1.1 s against 2.8 s.",
    (Experiment("restart", measure, judge), Experiment("claim_first_token", measure_wait, judge_wait)),
)
