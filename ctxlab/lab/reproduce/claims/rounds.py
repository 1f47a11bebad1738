"""C3 and C4: how many rounds the on-device design makes usable, and how often and how fast it compacts.

Eight rounds to a 4K window means about 500 tokens a round, so the conversations are made that long.
"""

from time import perf_counter

from ctxlab.chat import Chat
from ctxlab.lab.compare import compare
from ctxlab.lab.data import Sample, generate
from ctxlab.lab.reproduce.checks import Check, Claim, Experiment, Run, short
from ctxlab.lab.reproduce.claims.summaries import summarise
from ctxlab.lab.reproduce.observations import Observations
from ctxlab.messages import Message
from ctxlab.models.summarizer import ModelSummarizer
from ctxlab.policy import Policy

ROUNDS = 60
TOPICS = {"55 tokens a round": 1, "210 tokens a round": 4, "500 tokens a round": 10}
IMPLIED = "500 tokens a round"
POLICY = Policy.preset("on_device", background=False)


def long_rounds(count: int, rounds: int = ROUNDS, arm: str = IMPLIED) -> list[Sample]:
    return generate(count, split="test", rounds=rounds, topics=TOPICS[arm], language="en")


def measure_reach(run: Run) -> Observations:
    strategies = ("window", "on_device")
    samples = long_rounds(run.size(8, 40))
    kept = compare(samples, strategies, model=None, window=POLICY.budget, cache=run.cache, progress=run.progress).rows
    rows = kept.rename(columns={"strategy": "arm"}).dropna(subset="answer_kept")
    method = (
        f"No model. {len(samples)} synthetic chats of {ROUNDS} rounds of about 500 tokens, with facts spread evenly. "
        f"Usable rounds are {ROUNDS} times the share of the answers that are in the prompt. The filler repeats "
        "itself, so it is easier to compress than real talk."
    )
    columns = ["arm", "conversation", "item", "answer_kept"]
    heading = "Answers still in a 4,096-token window after 60 rounds"
    return Observations.of(rows[columns].to_dict("records"), "C3", heading, method, columns[-1:], percent=True)


def judge_reach(result: Observations) -> tuple[str, list[Check]]:
    kept = result.estimate("on_device")
    rounds = kept._replace(mean=ROUNDS * kept.mean, low=ROUNDS * kept.low, high=ROUNDS * kept.high)
    others = f" A sliding window has {ROUNDS * result.estimate('window').mean:.0f}."
    return result.method() + others, [Check("Usable rounds, layered", 27.5, rounds, "rounds", 25)]


def _replayed(sample: Sample) -> Chat:
    chat = Chat(POLICY, system=sample.system)
    chat.extend(sample.messages)
    return chat


def measure_frequency(run: Run) -> Observations:
    rows, count = [], run.size(4, 20)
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
    summarizer.model.load()
    for sample in long_rounds(run.size(3, 10), 25):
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
    return setup, [Check("Time of a compaction", 0.3, result.estimate(model), "s", at_most=0.4)]


C3 = Claim(
    "C3",
    "Layering takes a 4K window from about 8 usable rounds to 25-30.",
    (Experiment("claim_reach", measure_reach, judge_reach, needs_model=False),),
)
C4 = Claim(
    "C4",
    "At an 80% trigger, compaction runs every 10-15 rounds and takes 200-400 ms.",
    (
        Experiment("claim_frequency", measure_frequency, judge_frequency, needs_model=False),
        Experiment("claim_compaction_time", measure_time, judge_time),
    ),
)
