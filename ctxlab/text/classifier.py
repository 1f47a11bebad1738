"""A small linear classifier of texts: n-gram features, weights in a data file, and a sum at run time.

`fitting/linear.py` fits the weights. A feature is any string, so a caller can add its own to those of `ngrams`.
"""

import functools
import itertools
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence, Set
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

END_CHARS = 300  # a long text is read by this much of its start and its end, which bounds the cost
PIECE_CHARS = 4
BIAS = "<bias>"

# A Chinese character, a run of other letters, a run of digits or a mark.
_TOKEN = re.compile(r"[一-鿿]|[^\W\d_一-鿿]+|\d+|\S")


def ngrams(text: str, prefix: str = "", *, pieces: bool = True) -> set[str]:
    """The runs of one to three tokens in a text, in lower case, with every number as `0`.

    Args:
        text: English or Chinese. `^` and `$` stand for its start and end.
        prefix: Put before each feature, to tell this text from another in the same example.
        pieces: Whether to add each word's runs of four letters, which carry over to inflections and typos.

    >>> sorted(ngrams("Hi 42", pieces=False))
    ['0', '0 $', '^ hi', '^ hi 0', 'hi', 'hi 0', 'hi 0 $']
    """
    if len(text) > 2 * END_CHARS:
        text = f"{text[:END_CHARS]} … {text[-END_CHARS:]}"
    folded = unicodedata.normalize("NFKC", text).lower().replace("’", "'")
    tokens = ["0" if token.isdigit() else token for token in _TOKEN.findall(folded)]
    padded = ["^", *tokens, "$"]

    found = set(tokens)
    found.update(map(" ".join, itertools.pairwise(padded)))
    found.update(map(" ".join, zip(padded, padded[1:], padded[2:], strict=False)))
    if pieces:
        for word in {f"<{token}>" for token in tokens if len(token) >= PIECE_CHARS}:
            found.update(f"#{word[at : at + PIECE_CHARS]}" for at in range(len(word) - PIECE_CHARS + 1))
    return {prefix + feature for feature in found} if prefix else found


def odds(probability: float, doubt: float = 1e-4) -> float:
    """The odds of a probability. The `doubt` keeps them from 0 and infinity, so that other evidence can move them."""
    return (probability + doubt) / (1 + doubt - probability)


def feature_value(features: Set[str]) -> float:
    """What each feature of an example counts for. Unknown features take their share, so strange text is less sure."""
    return 1 / math.sqrt(len(features) or 1)


class LinearClassifier:
    """Multinomial logistic regression over a set of features.

    Args:
        labels: The classes.
        weights: For each feature, one weight a class. The feature `BIAS` holds the intercepts.

    >>> model = LinearClassifier(["no", "yes"], {BIAS: [0.0, 0.0], "sure": [0.0, 9.0]})
    >>> model.predict(ngrams("Sure"))[0]
    'yes'
    """

    def __init__(self, labels: Sequence[str], weights: Mapping[str, ArrayLike]) -> None:
        self.labels = tuple(labels)
        self.weights = weights
        self._rows = {feature: row for row, feature in enumerate(weights, 1)}  # from 1, so that no row is falsy
        self._matrix = np.array([np.zeros(len(self.labels)), *weights.values()], dtype=np.float64)
        self._bias = self._matrix[self._rows[BIAS]]

    def scores(self, features: Set[str]) -> NDArray[np.float64]:
        """What one group of features adds to each label's log-odds."""
        # Sorted, since a set's order differs between processes and would change the last bit of the sum.
        rows = sorted(filter(None, map(self._rows.get, features)))
        return np.asarray(self._matrix.take(rows, axis=0).sum(axis=0) * feature_value(features))

    def probabilities(self, *groups: Set[str] | NDArray[np.float64]) -> dict[str, float]:
        """Each label's probability for an example.

        Args:
            groups: Its features, or their `scores`. Each group is scaled by itself, so a long one drowns no other.
        """
        scores = self._bias + sum(each if isinstance(each, np.ndarray) else self.scores(each) for each in groups)
        odds = np.exp(scores - scores.max())
        return dict(zip(self.labels, (odds / odds.sum()).tolist(), strict=True))

    def predict(self, features: Set[str]) -> tuple[str, float]:
        """The likeliest label for an example with these features, and its probability."""
        return max(self.probabilities(features).items(), key=lambda pair: pair[1])


@functools.cache
def load_classifier(path: Path) -> LinearClassifier:
    """Read a weights file, once a process. It is tab-separated: a row of labels, then a row for each feature."""
    header, *rows = path.read_text(encoding="utf-8").splitlines()
    labels = header.split("\t")[1:]
    table = np.loadtxt(rows, delimiter="\t", comments=None, usecols=range(1, len(labels) + 1), ndmin=2)
    return LinearClassifier(labels, dict(zip((row.partition("\t")[0] for row in rows), table, strict=True)))
