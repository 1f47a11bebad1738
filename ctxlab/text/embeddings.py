"""Sentence embeddings. Each language gets the model that measured best for it, loaded when first needed."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ctxlab.text.words import has_chinese

if TYPE_CHECKING:
    from ctxlab.text.encoder import Encoder

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_MAX_CHARS = 2_000  # more than the encoder's window holds
_THREADED_BATCH = 8


class Embedder:
    """A space is one model's vectors. Vectors are comparable only within a space."""

    def __init__(self, name: str) -> None:
        self.name = name

    def space(self, text: str) -> str:
        if self.name != "auto":
            return self.name
        return MULTILINGUAL if has_chinese(text) else ENGLISH

    def embed(self, texts: Sequence[str], space: str | None = None) -> NDArray[np.float32]:
        """One unit row per text, in the given space or else in each text's own."""
        spaces = [space or self.space(text) for text in texts]
        clipped = [text[:_MAX_CHARS] for text in texts]
        for name in set(spaces):
            load_encoder(name)
        if len(texts) < _THREADED_BATCH:
            return np.array(list(map(_vector, clipped, spaces)), dtype=np.float32)
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            return np.array(list(pool.map(_vector, clipped, spaces)), dtype=np.float32)


@lru_cache(maxsize=2**15)
def _vector(text: str, space: str) -> NDArray[np.float16]:
    """Half precision is what stores keep, so a reopened chat scores exactly as the live one did."""
    mean = load_encoder(space).states(text).mean(axis=0)
    return np.asarray(mean / np.linalg.norm(mean), dtype=np.float16)


@cache
def load_encoder(name: str) -> "Encoder":
    from ctxlab.text.encoder import Encoder

    return Encoder(name)


@cache
def load_embedder(name: str = "auto") -> Embedder:
    """`auto`, or the hub name or folder of a mean-pooled BERT sentence model."""
    return Embedder(name)
