"""The measure that sweeps and the tuner rank by, and the words that both use for their data."""

import pandas as pd

from ctxlab.lab import metrics

LABELS = {"recall": "Recall", **metrics.LABELS}
SHARES = ("recall", *metrics.SHARES)
RECALL = (
    "Recall is the share of questions that the prompt could answer: their evidence messages are all in it, or their "
    "answer is, as on a fact card. Value kept is the share of the user's stated values that are in the prompt when "
    "nothing asks for them; for data with no questions, recall is that."
)
ORIGINS = {
    "synthetic": "The conversations are synthetic, from ctxlab's seeded generator.",
    "probes": "The transcripts had no labels, so the questions and values are generated probes.",
    "locomo": "The data is LoCoMo (Maharana et al. 2024, CC BY-NC 4.0).",
}


def with_recall(rows: pd.DataFrame) -> pd.DataFrame:
    """Evidence alone would give facts and summaries no credit for the answers that they hold."""
    kept = rows.reindex(columns=["evidence_recall", "answer_kept", "value_kept"]).astype(float)
    values = kept.pop("value_kept")
    return rows.assign(recall=kept.max(axis=1) if kept.notna().any(axis=None) else values, value_kept=values)


def answer_metric(origin: str) -> str:
    return "f1" if origin in ("locomo", "longmemeval") else "accuracy"
