"""The policies that the search may try: shares and triggers around a starting policy."""

from typing import TYPE_CHECKING, Any

from ctxlab.policy import Policy

if TYPE_CHECKING:
    import optuna

_LEAST_RECALL = 0.05


def suggest(trial: "optuna.Trial", base: Policy, shrink: bool) -> dict[str, Any]:
    """Fields to change in `base`. With `shrink`, the window may be smaller too, which a limit on tokens can need."""
    # No probe rewards a reply for following the last few turns, so their share may grow but never be starved.
    shares = {
        "facts_share": trial.suggest_float("facts_share", 0.02, 0.5, log=True),
        "summaries_share": trial.suggest_float("summaries_share", 0.02, 0.5, log=True),
        "recent_share": trial.suggest_float("recent_share", min(max(base.recent_share, 0.02), 0.1), 0.4, log=True),
    }
    room = 1 - base.system_share
    scale = min(1.0, max(0.0, room - _LEAST_RECALL) / sum(shares.values()))
    fields: dict[str, Any] = {name: round(share * scale, 3) for name, share in shares.items()}
    fields |= {
        "recall_share": max(0.0, round(room - sum(fields.values()), 6)),
        "compact_at": round(trial.suggest_float("compact_at", 0.4, 1.0), 2),
        "anchor_turns": max(base.anchor_min_turns, trial.suggest_int("anchor_turns", 4, 40, log=True)),
        "max_anchors": trial.suggest_int("max_anchors", 1, 6),
        "lend": trial.suggest_float("lend", 0, 1) > 0.25,  # mostly on: off saves tokens, and seldom gains recall
    }
    if shrink:
        fields["window"] = base.reply + max(1, round(base.budget * trial.suggest_float("budget", 0.2, 1.0, log=True)))
    return fields
