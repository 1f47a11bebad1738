"""C5: what anchors and debounce save. The article does not say whether cost is calls or tokens, so both are checked."""

from ctxlab.lab.reproduce.checks import Check, Claim, Experiment, Run
from ctxlab.lab.timeline.debounce import Bursts, bursts


def measure(run: Run) -> Bursts:
    return bursts("test", part=run.size(8, 24), progress=run.progress)


def judge(result: Bursts) -> tuple[str, list[Check]]:
    anchors, debounce = (result.saving("calls", policy).mean for policy in ("anchors only", "debounce only"))
    setup = (
        f"No model. {result.saving().n} synthetic chats arrive in bursts at a background chat with a metered "
        "summariser; the baseline summarises each turn alone and at once. Of the calls, anchors alone save "
        f"{anchors:z.0%} and debounce alone {debounce:z.0%}."
    )
    return setup, [
        Check("Summariser calls saved", 0.4, result.saving("calls"), "%", 0.2),
        Check("Tokens read saved", 0.4, result.saving("tokens_read"), "%", 0.2),
    ]


C5 = Claim(
    "C5",
    "Anchors plus debounce cut summarising cost by about 40%.",
    (Experiment("claim_anchors", measure, judge, needs_model=False),),
)
