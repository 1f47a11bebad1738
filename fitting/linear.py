"""Fit, prune and save the weights that `ctxlab.text.classifier` reads."""

from collections import Counter
from collections.abc import Sequence, Set
from pathlib import Path

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from ctxlab.text.classifier import BIAS, LinearClassifier, feature_value

DECIMALS = 2


def fit(
    examples: Sequence[Set[str] | tuple[Set[str], ...]],
    labels: Sequence[str],
    *,
    sample_weight: Sequence[float] | None = None,
    c: float = 30.0,
    min_count: int = 2,
    keep: int = 5000,
    contrast: bool = False,
) -> LinearClassifier:
    """Fit a logistic regression, keep its most useful features, and fit again on those alone.

    Args:
        examples: Each example's features, as from `ngrams`, or several groups of them.
        labels: Each example's class.
        sample_weight: How much each example counts; 1 by default.
        c: scikit-learn's `C`. Larger fits the examples more closely.
        min_count: A feature found in fewer examples is dropped.
        keep: How many features the result holds at most.
        contrast: Whether features that tell the classes apart by themselves are regularised less.
    """
    grouped = [each if isinstance(each, tuple) else (each,) for each in examples]
    counts = Counter(feature for groups in grouped for group in groups for feature in group)
    common = {feature for feature, count in counts.items() if count >= min_count}
    vectorizer = DictVectorizer()
    matrix = vectorizer.fit_transform(_values(groups, common) for groups in grouped)
    names = vectorizer.get_feature_names_out()

    scales = _contrasts(matrix, np.array(labels)) if contrast else np.ones(len(names))
    matrix = matrix.multiply(scales).tocsr()

    regression = LogisticRegression(C=c, max_iter=1000).fit(matrix, labels, sample_weight)
    if len(names) > keep:
        strength = np.abs(regression.coef_).max(axis=0)
        kept = np.sort(np.argsort(-strength, kind="stable")[:keep])
        names, scales = names[kept], scales[kept]
        regression.fit(matrix[:, kept], labels, sample_weight)

    table = np.vstack([regression.intercept_, (regression.coef_ * scales).T])
    if len(regression.classes_) == 2:  # scikit-learn gives the second class's weights alone
        table = np.hstack([np.zeros_like(table), table])
    weights = dict(zip([BIAS, *names], table.round(DECIMALS).tolist(), strict=True))
    return LinearClassifier(regression.classes_.tolist(), weights)


def _contrasts(matrix, labels):
    """Each feature's log-count ratio for a class against the rest, as in NBSVM, averaged over the classes."""
    present, total = matrix > 0, 0.2  # a feature with no contrast by itself may still count beside others
    for label in np.unique(labels):
        inside, outside = (np.asarray(present[rows].sum(axis=0))[0] + 1 for rows in (labels == label, labels != label))
        total += np.mean(labels == label) * np.abs(np.log(inside / inside.sum() * outside.sum() / outside))
    return total


def _values(groups: Sequence[Set[str]], known: Set[str]) -> dict[str, float]:
    values: dict[str, float] = {}
    for group in groups:
        value = feature_value(group)
        values |= {feature: values.get(feature, 0) + value for feature in sorted(group & known)}
    return values


def save(model: LinearClassifier, path: Path) -> None:
    """Write the file that `load_classifier` reads."""
    rows = [["feature", *model.labels]]
    rows += [[feature, *(f"{weight:g}" for weight in weights)] for feature, weights in model.weights.items()]
    path.write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
