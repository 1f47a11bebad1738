"""The measure that sweeps and the tuner rank by, and the words that both use for their data."""

import pandas as pd

from ctxlab.lab import metrics

LABELS = {"recall": "Recall", **metrics.LABELS}
SHARES = ("recall", *metrics.SHARES)
RECALL = (
    "Recall is the share of probes that a prompt could answer. A question counts if its evidence messages are all in "
    "the prompt, or its answer is, as on a fact card. A stated value counts if it is in the prompt when nothing asks "
    "for it."
)
ORIGINS = {
    "synthetic": "The conversations are synthetic, from ctxlab's seeded generator.",
    "probes": "The transcripts had no labels, so the questions and values are generated probes.",
    "locomo": "The data is LoCoMo (Maharana et al. 2024, CC BY-NC 4.0).",
}


def with_recall(rows: pd.DataFrame) -> pd.DataFrame:
    """Evidence alone would give facts and summaries no credit, and every search would hand recall the whole budget."""
    kept = rows.reindex(columns=["evidence_recall", "answer_kept", "value_kept"]).astype(float)
    return rows.assign(recall=kept.max(axis=1))


def answer_metric(origin: str) -> str:
    return "f1" if origin in ("locomo", "longmemeval") else "accuracy"
