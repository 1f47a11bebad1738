"""The dense half of recall: passages are embedded in batches, and only once something may be recalled."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

_LEAST_SPREAD = 0.08  # keeps standard scores sane while there are few passages


class Embeds(Protocol):
    def space(self, text: str) -> str: ...
    def embed(self, texts: Sequence[str], space: str | None = None) -> NDArray[np.float32]: ...


class _Space:
    """Vectors in blocks, so that growing never copies them all."""

    BLOCK = 2048

    def __init__(self) -> None:
        self.passages = np.empty(0, dtype=np.intp)
        self._blocks: list[NDArray[np.float32]] = []

    def extend(self, passages: Sequence[int], vectors: NDArray[np.float32]) -> None:
        self.passages = np.concatenate([self.passages, passages])
        if self._blocks and len(self._blocks[-1]) < self.BLOCK:
            vectors = np.concatenate([self._blocks.pop(), vectors])
        self._blocks += np.split(vectors, range(self.BLOCK, len(vectors), self.BLOCK))

    def similarities(self, query: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.concatenate([block @ query for block in self._blocks])


class SemanticIndex:
    def __init__(self, embedder: Embeds) -> None:
        self.embedder = embedder
        self._waiting: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        self._spaces: defaultdict[str, _Space] = defaultdict(_Space)

    def add(self, passage: int, text: str) -> None:
        self._waiting[self.embedder.space(text)].append((passage, text))

    def catch_up(self) -> None:
        for space, waiting in list(self._waiting.items()):
            passages, texts = zip(*waiting, strict=True)
            vectors = self.embedder.embed(texts, space)
            self._spaces[space].extend(passages, vectors)
            del self._waiting[space]

    def scores(self, query: str, size: int) -> tuple[NDArray[np.float32], float]:
        """Standard scores of the first `size` passages, which compare across spaces, and the highest cosine."""
        self.catch_up()
        scores, nearest = np.zeros(size, dtype=np.float32), 0.0
        for name, space in self._spaces.items():
            if within := int(np.searchsorted(space.passages, size)):
                found = space.similarities(self.embedder.embed([query], name)[0])[:within]
                scores[space.passages[:within]] = (found - found.mean()) / max(found.std(), _LEAST_SPREAD)
                nearest = max(nearest, float(found.max()))
        return scores, nearest
