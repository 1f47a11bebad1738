"""C6: the state marker."""

from functools import partial

from ctxlab.lab.reproduce import offtrack
from ctxlab.lab.reproduce.checks import Check, Claim, Experiment, Run
from ctxlab.lab.reproduce.observations import Observations
from ctxlab.lab.reproduce.offtrack import DEFAULT, NONE, PERFECT, PUBLISHED, TOLD


def measure(run: Run) -> Observations:
    return offtrack.measure(run.reader, run.chats, cache=run.cache, progress=run.progress)


def judge(result: Observations) -> tuple[str, list[Check]]:
    bare, default, told = (result.estimate(arm).mean for arm in (NONE, DEFAULT, TOLD))
    shares = f" Off track: {bare:.0%} with no marker, {default:.0%} with the default's, {told:.0%} when told outright."
    check = partial(Check, cannot_judge=offtrack.cannot_judge(result))
    return result.method().replace(f"{offtrack.RULE} ", "") + shares, [
        check("Off-track replies with the marker", 0.05, result.estimate(PUBLISHED), "%", at_most=0.05),
        check("Fall in off-track replies", 0.13, result.difference(NONE, PUBLISHED), "points", 0.065),
        check("Further fall with the true state", 0.01, result.difference(PUBLISHED, PERFECT), "points", at_most=0.02),
    ]


C6 = Claim(
    "C6",
    "The state marker cuts off-track replies from about 18% to under 5%; a classifier in place of rules gains only "
    "one more point.",
    (Experiment("claim_marker", measure, judge),),
)
