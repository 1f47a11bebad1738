"""A second opinion for a linear classifier: a small network over a sentence encoder's middle layer.

A sentence vector says what a text is about. The tokens' states halfway up still hold its grammar, which is what tells
a standing rule from an order. `fitting/head.py` fits the weights.
"""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ctxlab.errors import ModelError
from ctxlab.text.embeddings import ENGLISH, MULTILINGUAL, load_encoder

LANGUAGES = {ENGLISH: "en", MULTILINGUAL: "zh"}  # each encoder's heads are fitted on one language
_FIRST, _SECOND = 0.5, 0.7  # the weight of each opinion; they agree too often to count in full


def head_file(weights: Path, encoder: str) -> Path:
    """Where the head is kept that goes with a linear classifier's `weights`."""
    return weights.with_suffix(f".{LANGUAGES[encoder]}.npz")


def log_odds(head: Mapping[str, NDArray[np.float32]], states: NDArray[np.float32]) -> NDArray[np.float32]:
    """One layer on each token, their maximum and mean, and two layers on those."""
    tokens = np.maximum(states @ head["token"] + head["token_bias"], 0)
    pooled = np.concatenate([tokens.max(axis=0), tokens.mean(axis=0)])
    hidden = np.maximum(pooled @ head["hidden"] + head["hidden_bias"], 0)
    return np.asarray(hidden @ head["output"] + head["output_bias"])


def reconsidered(first: Mapping[str, float], text: str, weights: Path, encoder: str) -> Mapping[str, float]:
    """The `first` probabilities, weighed with the head's. They stand as they are if the encoder cannot be had."""
    try:
        states = load_encoder(encoder).states(text)
    except ModelError:
        return first
    scores = _SECOND * log_odds(load_head(head_file(weights, encoder)), states)
    odds = np.exp(scores - scores.max()) * np.array(list(first.values())) ** _FIRST
    return dict(zip(first, (odds / odds.sum()).tolist(), strict=True))


@functools.cache
def load_head(path: Path) -> dict[str, NDArray[np.float32]]:
    with np.load(path) as arrays:
        return {name: arrays[name].astype(np.float32) for name in arrays}
