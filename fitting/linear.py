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
    examples: Sequence[Set[str]],
    labels: Sequence[str],
    *,
    sample_weight: Sequence[float] | None = None,
    c: float = 30.0,
    min_count: int = 2,
    keep: int = 5000,
) -> LinearClassifier:
    """Fit a logistic regression, keep its most useful features, and fit again on those alone.

    Args:
        examples: Each example's features, as from `ngrams`.
        labels: Each example's class.
        sample_weight: How much each example counts; 1 by default.
        c: scikit-learn's `C`. Larger fits the examples more closely.
        min_count: A feature found in fewer examples is dropped.
        keep: How many features the result holds at most.
    """
    counts = Counter(feature for example in examples for feature in example)
    common = {feature for feature, count in counts.items() if count >= min_count}
    vectorizer = DictVectorizer()
    matrix = vectorizer.fit_transform(dict.fromkeys(sorted(each & common), feature_value(each)) for each in examples)
    names = vectorizer.get_feature_names_out()

    regression = LogisticRegression(C=c, max_iter=1000).fit(matrix, labels, sample_weight)
    if len(names) > keep:
        strength = np.abs(regression.coef_).max(axis=0)
        kept = np.sort(np.argsort(-strength, kind="stable")[:keep])
        names = names[kept]
        regression.fit(matrix[:, kept], labels, sample_weight)

    table = np.vstack([regression.intercept_, regression.coef_.T])
    if len(regression.classes_) == 2:  # scikit-learn gives the second class's weights alone
        table = np.hstack([np.zeros_like(table), table])
    weights = dict(zip([BIAS, *names], table.round(DECIMALS).tolist(), strict=True))
    return LinearClassifier(regression.classes_.tolist(), weights)


def save(model: LinearClassifier, path: Path) -> None:
    """Write the file that `load_classifier` reads."""
    rows = [["feature", *model.labels]]
    rows += [[feature, *(f"{weight:g}" for weight in weights)] for feature, weights in model.weights.items()]
    path.write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
