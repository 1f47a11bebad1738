"""The policies that the search may try: the default's mechanisms, and shares and triggers around a policy."""

from typing import TYPE_CHECKING, Any

from ctxlab.policy import Policy

if TYPE_CHECKING:
    import optuna

SMALLEST_BUDGET = 1 / 8  # of the starting policy's
SMALLER_BUDGETS = (0.7, 0.5, 0.35, 0.25, 0.18, SMALLEST_BUDGET)  # tried first, where the window may shrink

_LEAST_RECALL = 0.05
_SHARES = {"facts_share": (0.02, 0.5), "summaries_share": (0.02, 0.5), "recent_share": (0.02, 0.6)}
_COUNTS = {"anchor_turns": (4, 40), "max_anchors": (1, 6)}
_COMPACT_AT = (0.4, 1.0)
_SWITCHES = ("lend", "recall_gate")
# These describe the deployment or the dialogue, and not what is remembered.
_NEVER_CHANGED = (
    *("window", "reply", "image_tokens", "marker", "pass_through", "redact"),
    *("background", "debounce", "max_wait", "summary_timeout", "commit_check"),
)


def towards_default(base: Policy) -> dict[str, Any]:
    """The changes that give `base` the default's memory. An embedder that was chosen for recall stays."""
    kept = (*_NEVER_CHANGED, *(["embedder"] if base.recall else []))
    return {name: to for name, to in Policy().model_dump().items() if name not in kept and to != getattr(base, name)}


def point_of(policy: Policy) -> dict[str, Any]:
    """The parameters with which `suggest` comes nearest to this policy."""
    ranges = {**_SHARES, **_COUNTS, "compact_at": _COMPACT_AT}
    numbers = {name: min(max(getattr(policy, name), low), high) for name, (low, high) in ranges.items()}
    return numbers | {name: getattr(policy, name) for name in _SWITCHES}


def suggest(trial: "optuna.Trial", base: Policy, shrink: bool) -> dict[str, Any]:
    """Fields to change in `base`. With `shrink`, the window may be smaller too."""
    shares = {name: trial.suggest_float(name, low, high, log=True) for name, (low, high) in _SHARES.items()}
    room = 1 - base.system_share
    scale = min(1.0, max(0.0, room - _LEAST_RECALL) / sum(shares.values()))
    fields: dict[str, Any] = {name: round(share * scale, 3) for name, share in shares.items()}
    fields["recall_share"] = max(0.0, round(room - sum(fields.values()), 6))
    fields["compact_at"] = round(trial.suggest_float("compact_at", *_COMPACT_AT), 2)
    fields |= {name: trial.suggest_int(name, low, high, log=True) for name, (low, high) in _COUNTS.items()}
    fields["anchor_turns"] = max(base.anchor_min_turns, fields["anchor_turns"])
    fields |= {name: trial.suggest_categorical(name, (True, False)) for name in _SWITCHES}
    if shrink:
        part = trial.suggest_float("budget", SMALLEST_BUDGET, 1.0, log=True)
        fields["window"] = base.reply + max(1, round(base.budget * part))
    return fields
