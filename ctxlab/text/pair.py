"""Whether one text revises another: a small network over their tokens' states. `fitting/pair.py` fits the weights.

Each text goes through the network alone, so comparing a new one with many earlier ones costs one encoding.
"""

from math import inf
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np

from ctxlab.errors import ModelError
from ctxlab.text.blas import one_thread
from ctxlab.text.embeddings import load_encoder
from ctxlab.text.head import Array, Head, head_file, layer, load_head, pooled
from ctxlab.text.memo import remembered

UNRELATED = -4  # the log-odds below which two texts have nothing to do with each other


class Verdicts(NamedTuple):
    """The log-odds of all the pairs that were judged `at` some point, by their checksums, but for the unrelated."""

    at: int
    scores: dict[int, float | None]


class Judge:
    """Gives `revision`, and keeps its `verdicts`. Given those reached `at` this very point, it runs no model."""

    def __init__(self, weights: Path, at: int = 0, given: Verdicts | None = None) -> None:
        self._weights, self.verdicts = weights, given if given and given.at == at else Verdicts(at, {})
        self._replays = self.verdicts is given

    def __call__(self, earlier: str, later: str, encoder: str) -> float | None:
        key = crc32(f"{earlier}\0{later}".encode(errors="replace"))
        if self._replays:
            return self.verdicts.scores.get(key, -inf)
        if (score := revision(earlier, later, self._weights, encoder)) is None or score >= UNRELATED:
            self.verdicts.scores[key] = score
        return score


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


@remembered(2**13)  # a chat comes back to some 64 texts, and a server has many chats
def _side(text: str, side: str, weights: Path, encoder: str) -> Array:
    return projected(load_head(head_file(weights, encoder)), load_encoder(encoder).states(text), side)
