"""The dense half of recall: passages are embedded in batches, and only once something may be recalled."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ctxlab.errors import ModelError
from ctxlab.text.blas import one_thread

_LEAST_SPREAD = 0.08  # keeps standard scores sane while there are few passages
# A second language's model is a large download, so it waits for this much text, or this share of the chat.
_EARNING_CHARS, _EARNING_SHARE = 1_000, 0.1


class Embeds(Protocol):
    def space(self, text: str) -> str: ...
    def embed(self, texts: Sequence[str], space: str | None = None) -> NDArray[np.float32]: ...


class _Space:
    """The passages of one model. Their vectors are kept in blocks, so that growing never copies them all."""

    BLOCK = 2048

    def __init__(self) -> None:
        self.passages: list[int] = []
        self.texts: list[str] = []
        self.chars = 0
        self.embedded = np.empty(0, dtype=np.intp)  # the first passages, which have vectors
        self._blocks: list[NDArray[np.float32]] = []

    def extend(self, vectors: NDArray[np.float32]) -> None:
        done = len(self.embedded)
        self.embedded = np.concatenate([self.embedded, self.passages[done : done + len(vectors)]])
        if self._blocks and len(self._blocks[-1]) < self.BLOCK:
            vectors = np.concatenate([self._blocks.pop(), vectors])
        self._blocks += np.split(vectors, range(self.BLOCK, len(vectors), self.BLOCK))

    def truncate(self, size: int) -> None:
        kept = bisect_left(self.passages, size)
        self.chars -= sum(map(len, self.texts[kept:]))
        del self.passages[kept:], self.texts[kept:]
        self.embedded = self.embedded[:kept]
        starts = range(0, len(self.embedded), self.BLOCK)
        self._blocks = [block[: kept - start] for start, block in zip(starts, self._blocks, strict=False)]

    @one_thread()
    def similarities(self, query: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.concatenate([block @ query for block in self._blocks])


class SemanticIndex:
    """If a model cannot be had, its passages get no score, and `failure` says why."""

    def __init__(self, embedder: Embeds) -> None:
        self.embedder = embedder
        self.failure = ""
        self._spaces: defaultdict[str, _Space] = defaultdict(_Space)

    def add(self, passage: int, text: str) -> None:
        space = self._spaces[self.embedder.space(text)]
        space.passages.append(passage)
        space.texts.append(text)
        space.chars += len(text)

    def truncate(self, size: int) -> None:
        for space in self._spaces.values():
            space.truncate(size)

    def catch_up(self, most: int | None = None) -> dict[str, _Space]:
        """Embed the passages that wait, or the `most` oldest of each space. Returns the spaces that can be searched."""
        enough = min(_EARNING_CHARS, _EARNING_SHARE * sum(space.chars for space in self._spaces.values()))
        self.failure, ready = "", {}
        for name, space in self._spaces.items():
            if space.chars <= enough:
                continue
            try:
                if waiting := space.texts[len(space.embedded) :][:most]:
                    space.extend(self.embedder.embed(waiting, name))
                ready[name] = space
            except ModelError as error:
                self.failure = str(error)
        return ready

    def scores(self, query: str, size: int) -> NDArray[np.float32]:
        """The similarity of the first `size` passages as standard scores, which compare across spaces."""
        scores = np.zeros(size, dtype=np.float32)
        for name, space in self.catch_up().items():
            if not (within := int(np.searchsorted(space.embedded, size))):
                continue
            try:
                found = space.similarities(self.embedder.embed([query], name)[0])[:within]
            except ModelError as error:  # the passages' vectors came from a store
                self.failure = str(error)
                continue
            scores[space.embedded[:within]] = (found - found.mean()) / max(found.std(), _LEAST_SPREAD)
        return scores
