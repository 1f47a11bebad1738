"""C2: is the service design's split a balance point? Then no small move away from it should do better."""

from ctxlab.lab.compare import Comparison, compare, restart
from ctxlab.lab.data import generate
from ctxlab.lab.reproduce.checks import Check, Claim, Experiment, Run
from ctxlab.policy import LAYERS, Policy

STEP = 0.1
PUBLISHED = "published"
MOST_DEV_CHATS = 96  # they only choose the move, so more of them would not narrow its interval


def neighbours() -> dict[str, Policy]:
    """The preset with each share moved a step up or down, the others keeping their proportions."""
    service = Policy.preset("service")
    moves = {
        f"{layer} {step:+.0%}": (layer, service.shares[layer] + step) for layer in LAYERS for step in (-STEP, STEP)
    }
    return {name: service.with_shares(**{layer: max(0.0, share)}) for name, (layer, share) in moves.items()}


def measure(run: Run) -> Comparison:
    """The best neighbour is chosen on the dev split and measured on the test split, so luck cannot choose it."""
    count, moved = run.size(12, 96), neighbours()

    def compared(split: str, chats: int, policies: dict[str, Policy]) -> Comparison:
        samples = generate(chats, split=split)
        window = restart.budget(samples)
        return compare(samples, policies, model=None, window=window, cache=run.cache, progress=run.progress)

    chosen = compared("dev", min(count, MOST_DEV_CHATS), moved)
    best = max(moved, key=lambda name: chosen.estimate(name, "answer_kept").mean)
    result = compared("test", count, {best: moved[best], PUBLISHED: Policy.preset("service")})
    result.meta |= {"synthetic": True, "metric": "answer_kept"}
    return result


def judge(result: Comparison) -> tuple[str, list[Check]]:
    best = result.strategies[0]
    gain = result.difference(best, PUBLISHED, "answer_kept")
    setup = (
        f"No model. Each share moved by ten points; the best move on dev ({best}) measured on {gain.n:,} questions in "
        f"{gain.clusters:,} test chats, budget {result.rows['window'].iloc[0]:,}. The published split keeps "
        f"{result.estimate(PUBLISHED, 'answer_kept').mean:.0%} of the answers in the prompt. The preset retrieves "
        "nothing, so its input share (recall) holds only the question; a system that filled it might not gain."
    )
    return setup, [Check("Answers kept, best nearby split minus the published", 0, gain, "points", at_most=0.02)]


C2 = Claim(
    "C2",
    "The 8/22/30/30/10 split is a balance point.",
    (Experiment("claim_shares", measure, judge, needs_model=False),),
)
