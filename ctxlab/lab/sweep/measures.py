"""The measure that sweeps and the tuner rank by."""

import pandas as pd

from ctxlab.lab import metrics

LABELS = {"recall": "Recall", **metrics.LABELS}
SHARES = ("recall", *metrics.SHARES)
FIELD_COLUMNS = {"recall": "recall_on"}  # the policy's switch has the measure's name
RECALL = (
    "Recall is the share of questions that the prompt could answer: their evidence is all in it, or their answer is, "
    "as on a fact card. Where real turns are labelled, each counts as one more question, with its turn score or, for "
    "an agent's call, whether every identifier was there. Value kept is the share of the user's stated values that "
    "are in the prompt when nothing asks for them; for data with no other labels, recall is that."
)


def with_recall(rows: pd.DataFrame, turns: bool = True) -> pd.DataFrame:
    """Evidence alone would give facts and summaries no credit for the answers that they hold.

    With `turns`, each labelled turn counts as a question does. A call that lacks an identifier fails, whatever else
    the prompt held.
    """
    kept = rows.reindex(columns=["evidence_recall", "answer_kept", "turn_score", "next_step", "value_kept"])
    kept = kept.astype(float)
    recall = kept[["evidence_recall", "answer_kept"]].max(axis=1)
    if turns:
        recall = recall.fillna(kept[["turn_score", "next_step"]].min(axis=1))
    return rows.assign(recall=recall if recall.notna().any() else kept["value_kept"], value_kept=kept["value_kept"])
