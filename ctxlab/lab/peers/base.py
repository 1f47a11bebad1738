"""What every peer shares: its library's version in the cache key, and ctxlab's embedder."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, ClassVar

from ctxlab.lab.strategies import Strategy
from ctxlab.text.embeddings import load_embedder


@dataclass
class Peer(Strategy):
    library: ClassVar[str]

    def identity(self) -> dict[str, Any]:
        return {**super().identity(), self.library: version(self.library)}


class OneSpace:
    """The default policy's embedder. A vector store holds one model's vectors, so the first text picks the model."""

    def __init__(self, embedder: str) -> None:
        self._embedder, self._space = load_embedder(embedder), ""

    def __call__(self, text: str) -> list[float]:
        self._space = self._space or self._embedder.space(text)
        vector: list[float] = self._embedder.embed([text], self._space)[0].tolist()
        return vector
