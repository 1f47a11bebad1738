"""Whether one text revises another: a small network over their sentence vectors. `fitting/pair.py` fits the weights.

Each text goes through the network alone, so comparing a new one with many earlier ones costs one encoding.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ctxlab.errors import ModelError
from ctxlab.text.embeddings import load_embedder
from ctxlab.text.head import head_file, load_head
from ctxlab.text.memo import remembered


def projected(net: Mapping[str, NDArray[np.float32]], vector: NDArray[np.float32], side: str) -> NDArray[np.float32]:
    """A text as the "earlier" or the "later" one. The product of the two is the log-odds of a revision."""
    hidden = np.maximum(vector @ net["hidden"] + net["hidden_bias"], 0)
    return np.concatenate(
        [np.concatenate([hidden, vector]) @ net[side] + net[f"{side}_bias"], net["likeness"] * vector]
    )


def revision(earlier: str, later: str, weights: Path, encoder: str) -> float | None:
    """The log-odds that `later` changes what `earlier` says. None if the encoder cannot be had."""
    try:
        return float(_side(earlier, "earlier", weights, encoder) @ _side(later, "later", weights, encoder))
    except ModelError:
        return None


@remembered(1024)
def _side(text: str, side: str, weights: Path, encoder: str) -> NDArray[np.float32]:
    return projected(load_head(head_file(weights, encoder)), load_embedder().embed([text], encoder)[0], side)
