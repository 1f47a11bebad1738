"""The measure that sweeps and the tuner rank by."""

import pandas as pd

from ctxlab.lab import metrics

LABELS = {"recall": "Recall", **metrics.LABELS}
SHARES = ("recall", *metrics.SHARES)
RECALL = (
    "Recall is the share of questions that the prompt could answer: their evidence messages are all in it, or their "
    "answer is, as on a fact card. Value kept is the share of the user's stated values that are in the prompt when "
    "nothing asks for them; for data with no questions, recall is that."
)


def with_recall(rows: pd.DataFrame) -> pd.DataFrame:
    """Evidence alone would give facts and summaries no credit for the answers that they hold."""
    kept = rows.reindex(columns=["evidence_recall", "answer_kept", "value_kept"]).astype(float)
    values = kept.pop("value_kept")
    return rows.assign(recall=kept.max(axis=1) if kept.notna().any(axis=None) else values, value_kept=values)
