"""Mem0 as a store of verbatim messages (`infer=False`). It ranks them; building the prompt is left to its user."""

import os
import sys
import warnings
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from qdrant_client import QdrantClient

from ctxlab.errors import CtxlabError, require
from ctxlab.lab.peers.base import OneSpace, Peer
from ctxlab.lab.peers.bridge import CountedModel, Embedded
from ctxlab.lab.strategies import Retriever
from ctxlab.layers.recall.lexical import LexicalIndex
from ctxlab.messages import MessageDict
from ctxlab.text.words import terms

_USER = "user"
_TOKENS_PER_HIT = 20  # few messages are shorter, so this many hits fill the budget


@dataclass
class Mem0(Peer, Retriever):
    """Hits are laid out as those of the flat retrievers are.

    Mem0 fuses dense scores with its store's keyword scores, for which Qdrant needs fastembed and a further download.
    ctxlab's BM25 supplies them instead, times `keywords`. At 0, search is dense, as after `pip install mem0ai`.
    """

    keywords: float = 1.6
    b: float = 0.75
    embedder: str = "auto"
    library: ClassVar[str] = "mem0ai"

    def start(self) -> None:
        super().start()
        self._lexical = LexicalIndex(k1=1.2, b=self.b)
        self._places: dict[str, int] = {}
        self.memory: Any = None

    def _open(self, first: str) -> Any:
        embed = OneSpace(self.embedder)
        store = {"client": QdrantClient(":memory:"), "embedding_model_dims": len(embed(first))}
        config = {
            "embedder": {"provider": "langchain", "config": {"model": Embedded(embed)}},
            "llm": {"provider": "langchain", "config": {"model": CountedModel(model="unused", max_tokens=1)}},
            "vector_store": {"provider": "qdrant", "config": store},
            "history_db_path": ":memory:",
        }
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Payload indexes have no effect")
            memory = _without_telemetry().Memory.from_config(config)
        memory.vector_store._bm25_encoder = False  # Mem0's own mark for "do not load fastembed"
        memory.vector_store.keyword_search = self._keyword_search
        return memory

    def add(self, message: MessageDict) -> None:
        super().add(message)
        if line := self.lines[-1]:
            self.memory = self.memory or self._open(line)
            [added] = self.memory.add(line, user_id=_USER, infer=False)["results"]
            self._places[added["id"]] = len(self.lines) - 1
            self._lexical.add(terms(line))

    def _keyword_search(self, query: str, top_k: int, filters: Any) -> list[Any]:
        scores, ids = self.keywords * self._lexical.scores(terms(query)), list(self._places)
        return [SimpleNamespace(id=ids[place], score=float(scores[place])) for place in np.argsort(-scores)[:top_k]]

    def scores(self, query: str) -> NDArray[Any]:
        scores = np.zeros(len(self.lines))
        if self.memory and query.strip():
            top_k = max(1, self.setting.budget // _TOKENS_PER_HIT)
            for hit in self.memory.search(query, top_k=top_k, filters={"user_id": _USER}, threshold=0)["results"]:
                scores[self._places[hit["id"]]] = hit["score"]
        return scores

    def close(self) -> None:
        if self.memory:
            self.memory.close()
            self.memory.vector_store.client.close()


def _without_telemetry() -> ModuleType:
    """Mem0 reads the switch once, when it is imported."""
    if "mem0" not in sys.modules:
        os.environ["MEM0_TELEMETRY"] = "False"
    if require("mem0.memory.telemetry", "peers").MEM0_TELEMETRY:
        raise CtxlabError(
            "mem0 is already imported with its telemetry on; set MEM0_TELEMETRY=False before importing it"
        )
    return require("mem0", "peers")
