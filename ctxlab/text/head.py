"""A second opinion for a linear classifier: a small network over a sentence encoder's middle layer.

A sentence vector says what a text is about. The tokens' states halfway up still hold its grammar, which is what tells
a standing rule from an order. `fitting/head.py` fits the weights.
"""

import functools
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ctxlab.errors import ModelError
from ctxlab.text.blas import one_thread
from ctxlab.text.classifier import odds
from ctxlab.text.embeddings import ENGLISH, MULTILINGUAL, load_encoder
from ctxlab.text.memo import remembered

LANGUAGES = {ENGLISH: "en", MULTILINGUAL: "zh"}  # each encoder's heads are fitted on one language
_FIRST, _SECOND = 0.5, 0.7  # the weight of each opinion; they agree too often to count in full
_DOUBT, _MOST = 0.03, 4.0  # the first opinion is never surer than this, and a head raises its log-odds by no more
_SURE = 3.0  # a head raises them only from here: on texts unlike those it learnt from, it leans either way by chance

Array = NDArray[np.float32]
Head = Mapping[str, Array]


def head_file(weights: Path, encoder: str) -> Path:
    """Where the head is kept that goes with a linear classifier's `weights`."""
    return weights.with_suffix(f".{LANGUAGES[encoder]}.npz")


def layer(head: Head, name: str, inputs: Array) -> Array:
    return np.asarray(inputs @ head[name] + head[f"{name}_bias"])


def pooled(head: Head, states: Array) -> Array:
    """One layer on each token and one on each run of three, then their maximum and mean."""
    padded = np.zeros((len(states) + 2, len(head["token_bias"])), np.float32)
    padded[1:-1] = tokens = np.maximum(layer(head, "token", states), 0)
    tokens = np.maximum(tokens + layer(head, "run", np.hstack([padded[:-2], tokens, padded[2:]])), 0)
    return np.concatenate([tokens.max(axis=0), tokens.mean(axis=0)])


@remembered(64)
def log_odds(text: str, weights: Path, encoder: str) -> Array | None:
    """The head's score for each class. None if the encoder cannot be had."""
    try:
        states = load_encoder(encoder).states(text)
    except ModelError:
        return None
    head = load_head(head_file(weights, encoder))
    with one_thread():
        return layer(head, "output", np.maximum(layer(head, "hidden", pooled(head, states)), 0))


def reconsidered(first: Mapping[str, float], text: str, weights: Path, encoder: str) -> Mapping[str, float]:
    """The `first` probabilities, weighed with the head's. They stand as they are if the encoder cannot be had."""
    if (scores := log_odds(text, weights, encoder)) is None:
        return first
    found = np.exp(_SECOND * (scores - scores.max())) * np.array(list(first.values())) ** _FIRST
    return dict(zip(first, (found / found.sum()).tolist(), strict=True))


def seconded(probability: float, text: str, weights: Path, encoder: str) -> float:
    """A probability, weighed with that of the second of a head's two classes."""
    if (scores := log_odds(text, weights, encoder)) is None:
        return probability
    lead = min(_MOST, scores[1] - scores[0])
    found = odds(probability, _DOUBT) * math.exp(0 if 0 < lead < _SURE else lead)
    return found / (1 + found)


@functools.cache
def load_head(path: Path) -> dict[str, Array]:
    with np.load(path) as arrays:
        return {name: arrays[name].astype(np.float32) for name in arrays}
