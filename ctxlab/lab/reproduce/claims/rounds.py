"""C3 and C4: how many rounds the on-device design makes usable, and how often and how fast it compacts.

Eight rounds to a 4K window means about 500 tokens a round, so the conversations are made that long.
"""

from collections.abc import Sequence
from functools import partial
from statistics import fmean
from time import perf_counter
from typing import Any

from ctxlab.chat import Chat
from ctxlab.errors import InputError
from ctxlab.lab import stats
from ctxlab.lab.compare import compare, restart
from ctxlab.lab.data import Sample, generate, load
from ctxlab.lab.reproduce.checks import Check, Claim, Experiment, Run, short
from ctxlab.lab.reproduce.claims.summaries import summarise
from ctxlab.lab.reproduce.observations import Observations
from ctxlab.messages import Message
from ctxlab.models.summarizer import ModelSummarizer
from ctxlab.policy import Policy

ROUNDS, ROUND_TOKENS = 60, 500
CLAIMED_ROUNDS = 25
TOPICS = {"55 tokens a round": 1, "210 tokens a round": 4, "500 tokens a round": 10}
IMPLIED = "500 tokens a round"
POLICY = Policy.preset("on_device", background=False)


def long_rounds(count: int, rounds: int = ROUNDS, arm: str = IMPLIED) -> list[Sample]:
    return generate(count, split="test", rounds=rounds, topics=TOPICS[arm], language="en")


def _reach(run: Run, samples: Sequence[Sample], about: str) -> Observations:
    """A chat of n rounds, of whose answers a share is still in the prompt, has that share of n usable rounds."""
    options: dict[str, Any] = {"window": POLICY.budget, "cache": run.cache, "progress": run.progress}
    kept = compare(samples, ("window", "on_device"), model=None, **options).rows.dropna(subset="answer_kept")
    tokens = dict(zip((sample.id for sample in samples), restart.history_tokens(samples), strict=True))
    numbers = {sample.id: number for number, sample in enumerate(samples)}  # an id can be a customer's name
    rows = [
        {"arm": row["strategy"], "conversation": numbers[row["conversation"]], "item": row["item"]}
        | {"usable_rounds": row["answer_kept"] * tokens[row["conversation"]] / ROUND_TOKENS}
        for row in kept.to_dict("records")
    ]
    method = (
        f"No model. {len(samples)} {about}, of {fmean(tokens.values()) / ROUND_TOKENS:.0f} rounds on average, where a "
        f"round is {ROUND_TOKENS} tokens. Usable rounds are a chat's rounds times the share of its answers that are "
        "in the prompt."
    )
    return Observations.of(rows, "C3", "Usable rounds in a 4,096-token window", method, ["usable_rounds"])


def measure_reach(run: Run) -> Observations:
    return _reach(run, long_rounds(run.size(8, 40)), "synthetic chats with ten facts each, whose filler repeats itself")


def measure_real_reach(run: Run) -> Observations:
    samples = [sample for sample in load(run.data) if sample.questions]
    sizes = restart.history_tokens(samples)
    long = [sample for sample, size in zip(samples, sizes, strict=True) if size > CLAIMED_ROUNDS * ROUND_TOKENS]
    if not long:
        raise InputError(f"C3 needs conversations with questions, of over {CLAIMED_ROUNDS * ROUND_TOKENS:,} tokens")
    return _reach(run, long[: run.chats], f"chats that do not repeat themselves ({long[0].origin})")


def judge_reach(where: str, result: Observations) -> tuple[str, list[Check]]:
    others = f" A sliding window has {result.estimate('window', 'usable_rounds').mean:.0f}."
    rounds = result.estimate("on_device", "usable_rounds")
    return result.method() + others, [Check(f"Usable rounds {where}", 27.5, rounds, "rounds", CLAIMED_ROUNDS)]


def _replayed(sample: Sample) -> Chat:
    chat = Chat(POLICY, system=sample.system)
    chat.extend(sample.messages)
    return chat


def measure_frequency(run: Run) -> Observations:
    rows, count = [], run.size(8, 20)
    for arm, topics in TOPICS.items():
        for sample in long_rounds(count, max(ROUNDS, 240 // topics), arm):
            times = [compaction.at for compaction in _replayed(sample).compactions]
            between = (times[-1] - times[0]) / 2 / (len(times) - 1)
            rows.append({"arm": arm, "conversation": sample.id, "rounds_between": between})
    method = f"No model. The on-device preset replays {count} synthetic chats at each length of round."
    return Observations.of(rows, "C4", "Rounds between compactions at an 80% trigger", method, ["rounds_between"])


def judge_frequency(result: Observations) -> tuple[str, list[Check]]:
    others = " and ".join(f"every {result.estimate(arm).mean:.0f} rounds at {arm}" for arm in TOPICS if arm != IMPLIED)
    check = Check(f"Rounds between compactions, at {IMPLIED}", 12.5, result.estimate(IMPLIED), "rounds", 10, 15)
    return f"{result.method()} C3 implies {IMPLIED}. It compacts {others}.", [check]


def measure_time(run: Run) -> Observations:
    """Never cached. The summariser's time is that of writing the anchor for the range that was really folded."""
    summarizer, rows = ModelSummarizer(run.small_model, window=4096), []
    summarizer.model.complete([{"role": "user", "content": "Warm up."}], max_tokens=2)
    for sample in long_rounds(run.size(6, 12), 25):
        first = _replayed(sample).compactions[0]
        folded = [Message.of(sample.messages[index], index) for index in range(first.first, first.last + 1)]
        began = perf_counter()
        summarise(summarizer, folded, "sentence", 64)
        seconds = {"model-free": first.seconds, short(summarizer.model.name): perf_counter() - began}
        rows += [{"arm": arm, "conversation": sample.id, "compaction_s": time} for arm, time in seconds.items()]
    method = f"The first compaction of {len(rows) // 2} chats of 500-token rounds, summarised in one sentence."
    return Observations.of(rows, "C4", "Time of one compaction", method, ["compaction_s"])


def judge_time(result: Observations) -> tuple[str, list[Check]]:
    free, model = result.rows["arm"].unique()
    setup = f"{result.method()} The summariser is {model}; with no model it takes {result.estimate(free).mean:.2g} s."
    seconds = stats.median(result.rows.loc[result.rows["arm"] == model, "compaction_s"])
    return setup, [Check("Time of a compaction", 0.3, seconds, "s", at_most=0.4)]


C3 = Claim(
    "C3",
    "Layering takes a 4K window from about 8 usable rounds to 25-30. Read here as: that many rounds' worth of answers "
    "stay in the prompt, in varied talk as well as among filler.",
    (
        Experiment("claim_reach", measure_reach, partial(judge_reach, "among filler"), needs_model=False),
        Experiment(
            "claim_reach_real",
            measure_real_reach,
            partial(judge_reach, "in varied talk"),
            needs_model=False,
            needs_data=True,
        ),
    ),
)
C4 = Claim(
    "C4",
    "At an 80% trigger, compaction runs every 10-15 rounds and takes 200-400 ms.",
    (
        Experiment("claim_frequency", measure_frequency, judge_frequency, needs_model=False),
        Experiment("claim_compaction_time", measure_time, judge_time),
    ),
)
