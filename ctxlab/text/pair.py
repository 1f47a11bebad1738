"""Whether one text revises another: a small network over their tokens' states. `fitting/pair.py` fits the weights.

Each text goes through the network alone, so comparing a new one with many earlier ones costs one encoding.
"""

from pathlib import Path

import numpy as np

from ctxlab.errors import ModelError
from ctxlab.text.blas import one_thread
from ctxlab.text.embeddings import load_encoder
from ctxlab.text.head import Array, Head, head_file, layer, load_head, pooled
from ctxlab.text.memo import remembered


@one_thread()
def projected(net: Head, states: Array, side: str) -> Array:
    """A text as the "earlier" or the "later" one. The product of the two is the log-odds of a revision.

    It has three parts: the words that name its topic, the sort of thing that it tells of, and how it tells of it.
    """
    heed = layer(net, f"{side}_heed", states)[:, 0]
    weights, whole = np.exp(heed - heed.max()), pooled(net, states)
    parts = layer(net, "topic", weights @ states / weights.sum()), layer(net, f"{side}_sort", whole)
    units = [part * scale / np.linalg.norm(part) for part, scale in zip(parts, net["scales"], strict=True)]
    return np.concatenate([*units, layer(net, f"{side}_stance", whole)])


def revision(earlier: str, later: str, weights: Path, encoder: str) -> float | None:
    """The log-odds that `later` changes what `earlier` says. None if the encoder cannot be had."""
    try:
        return float(_side(earlier, "earlier", weights, encoder) @ _side(later, "later", weights, encoder))
    except ModelError:
        return None


@remembered(1024)
def _side(text: str, side: str, weights: Path, encoder: str) -> Array:
    return projected(load_head(head_file(weights, encoder)), load_encoder(encoder).states(text), side)
