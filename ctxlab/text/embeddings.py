"""Sentence embeddings. Each language gets the model that measured best for it, loaded when first needed."""

import hashlib
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ctxlab.errors import ModelError
from ctxlab.text.words import has_chinese

if TYPE_CHECKING:
    from ctxlab.text.encoder import Encoder

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_MAX_CHARS = 2_000  # more than the encoder's window holds
_THREADED_BATCH = 8
_RETRY_SECONDS = 600

_failures: dict[str, tuple[float, str]] = {}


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


def _vector(text: str, space: str) -> NDArray[np.float16]:
    """Half precision is what stores keep, so a reopened chat scores exactly as the live one did."""
    if not (slot := _slot(hashlib.sha256(text.encode(errors="replace")).digest(), space)):
        pooled = load_encoder(space).pooled(text)
        slot[:] = [np.asarray(pooled / np.linalg.norm(pooled), dtype=np.float16)]
    return slot[0]


@lru_cache(maxsize=2**15)
def _slot(digest: bytes, space: str) -> list[NDArray[np.float16]]:
    """Where a text's vector is kept. It holds no text, so `forget` need not make a chat embed the rest again."""
    return []


def encoder_beside(text: str, previous: str) -> str:
    """The default model for a text. Empty if that would mean a download for one message in another language."""
    name = load_embedder().space(text)
    if not previous or load_embedder().space(previous) == name:
        return name
    from ctxlab.text.encoder import is_on_disk

    return name if is_on_disk(name) else ""


def load_encoder(name: str) -> "Encoder":
    """A model that failed to load is not tried again for a while, since each try may wait on the network."""
    failed_at, cause = _failures.get(name, (-_RETRY_SECONDS, ""))
    if cause and time.monotonic() < failed_at + _RETRY_SECONDS:
        raise ModelError(cause)
    try:
        return _encoder(name)
    except ModelError as error:
        _failures[name] = time.monotonic(), str(error)
        raise


@cache
def _encoder(name: str) -> "Encoder":
    from ctxlab.text.encoder import Encoder

    return Encoder(name, mean_pooled=name in (ENGLISH, MULTILINGUAL))


@cache
def load_embedder(name: str = "auto") -> Embedder:
    """`auto`, or the hub name or folder of a BERT sentence model."""
    return Embedder(name)
