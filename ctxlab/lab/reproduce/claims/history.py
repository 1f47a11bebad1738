"""C12: three faults of sending the full history, even while it fits."""

from itertools import accumulate
from math import log2

from ctxlab.lab import stats
from ctxlab.lab.compare import restart
from ctxlab.lab.data import Sample, generate, holds, normal
from ctxlab.lab.reproduce.checks import Check, Claim, Experiment, Run, short
from ctxlab.lab.reproduce.observations import Observations
from ctxlab.text.tokens import load_tokenizer

AMONG, ALONE = "among chatter", "without chatter"


def without_filler(sample: Sample) -> Sample:
    """Only the rounds that state an answer, an earlier value or a look-alike."""
    values = [text for q in sample.questions for text in (*q.answers, *q.stale, *q.wrong)]
    told = {
        index // 2 for index, m in enumerate(sample.messages) if any(holds(normal(m["content"]), v) for v in values)
    }
    places = {old: new for new, old in enumerate(i for i in range(len(sample.messages)) if i // 2 in told)}
    questions = [q.model_copy(update={"evidence": tuple(map(places.get, q.evidence))}) for q in sample.questions]
    messages = tuple(sample.messages[index] for index in places)
    return sample.model_copy(update={"messages": messages, "questions": tuple(questions), "values": ()})


def measure_misses(run: Run) -> Observations:
    samples = restart.conversations(run.size(restart.QUICK_CONVERSATIONS, restart.FULL_CONVERSATIONS))
    among = run.answered(samples, "full")
    lean = run.answered(list(map(without_filler, samples)), "full", controls=False)
    arms = {AMONG: (among, "full"), ALONE: (lean, "full"), **{name: (among, name) for name in among.controls}}
    rows = []
    for arm, (result, strategy) in arms.items():
        answered = result.rows[(result.rows["strategy"] == strategy) & (result.rows["probe"] == "question")]
        rows += answered.assign(arm=arm)[["arm", "conversation", "item", "depth", "accuracy"]].to_dict("records")
    method = (
        f"{short(run.reader.name)} answers ten questions on each of {len(samples)} synthetic chats from the full "
        "history, as it is and with the filler rounds taken out. Early and late are the first and last two fifths."
    )
    heading = "Accuracy on the full history"
    return Observations.of(rows, "C12", heading, method, ["accuracy"], percent=True, cannot_judge=among.cannot_judge)


def judge_misses(result: Observations) -> tuple[str, list[Check]]:
    rows = result.rows[result.rows["arm"] == AMONG]
    period = rows["item"] % 5  # question n of a generated chat has its answer in period n mod 5
    early, late = (rows[chosen].sort_values(["conversation", "item"]) for chosen in (period < 2, period > 2))
    position = stats.difference(late["accuracy"].to_numpy(), early["accuracy"].to_numpy(), early["conversation"])
    scores = ", ".join(f"{arm} {result.estimate(arm).mean:.0%}" for arm in result.rows["arm"].unique())
    failed = result.meta.get("cannot_judge", "")
    return f"{result.method()} Accuracy: {scores}.", [
        Check.direction("Accuracy on late minus early facts", position, failed),
        Check.direction("Accuracy without minus with the chatter", result.difference(ALONE, AMONG), failed),
    ]


def measure_cost(run: Run) -> Observations:
    rows, tokenizer = [], load_tokenizer()
    for sample in generate(run.size(8, 40), split="test"):
        said = [{"role": "system", "content": sample.system}, *sample.messages]
        sent = list(accumulate(tokenizer.count_prompt(said[:end]) for end in range(2, len(said), 2)))
        exponent = log2(sent[-1] / sent[len(sent) // 2 - 1])
        rows.append({"arm": "full history", "conversation": sample.id, "exponent": exponent})
    method = f"No model. Prompt tokens sent in all, after 30 and 60 rounds of {len(rows)} synthetic chats."
    return Observations.of(rows, "C12", "Total cost grows as rounds to this power", method, ["exponent"])


def judge_cost(result: Observations) -> tuple[str, list[Check]]:
    return result.method(), [Check("Exponent of the total cost", 2, result.estimate("full history"), "", 1.8, 2.2)]


C12 = Claim(
    "C12",
    "Early facts inside the window are missed, more so among chatter, and resending the full history makes total cost "
    "grow quadratically.",
    (
        Experiment("claim_dilution", measure_misses, judge_misses),
        Experiment("claim_cost", measure_cost, judge_cost, needs_model=False),
    ),
)
