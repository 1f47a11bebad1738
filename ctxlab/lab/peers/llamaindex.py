"""LlamaIndex's `Memory`: recent messages, and a vector block over those that it has flushed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from llama_index.core.async_utils import asyncio_run
from llama_index.core.base.embeddings.base import BaseEmbedding
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import Memory, VectorMemoryBlock
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.vector_stores.types import BasePydanticVectorStore, VectorStoreQueryResult
from pydantic import PrivateAttr
from sqlalchemy.ext.asyncio import create_async_engine

from ctxlab.errors import PolicyError
from ctxlab.lab.peers.base import OneSpace, Peer
from ctxlab.lab.strategies.base import Loss, day, is_rule
from ctxlab.messages import MessageDict, full_text

_WRAPPER_TOKENS = 32  # the tags around the block


@dataclass
class LlamaIndex(Peer):
    """Memory goes before the question, where `insert_method="user"` puts it.

    recent: the share of the budget for recent messages. flush: the least tokens in one stored batch.
    context: how many of the last messages, the question included, make the query.
    fit: drop hits until the prompt fits. Left to itself, `Memory` sends all `top_k` or none.
    """

    recent: float = 0.05
    flush: int = 150
    context: int = 1
    top_k: int = 40
    fit: bool = True
    embedder: str = "auto"
    library: ClassVar[str] = "llama-index-core"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.recent <= 1 or min(self.flush, self.context, self.top_k) < 1:
            raise PolicyError("recent must be above 0 and at most 1, and flush, context and top_k at least 1")

    def start(self) -> None:
        tokenizer = self.setting.tokenizer
        self._fitter = _Fitter(count=tokenizer.count)
        block = _Block(
            vector_store=_Store(),
            embed_model=_Embedding(vector=OneSpace(self.embedder)),
            similarity_top_k=self.top_k,
            retrieval_context_window=self.context,
            node_postprocessors=[self._fitter] if self.fit else [],
            notice=self._measure,
        )
        self._engine = create_async_engine("sqlite+aiosqlite:///:memory:")
        self.memory = Memory.from_defaults(
            token_limit=self.setting.budget,
            chat_history_token_ratio=self.recent,
            token_flush_size=self.flush,
            tokenizer_fn=lambda text: range(tokenizer.count(text) + tokenizer.frame),
            memory_blocks=[block],
            async_engine=self._engine,
        )

    def add(self, message: MessageDict) -> None:
        super().add(message)
        if not is_rule(message):
            role = "assistant" if message["role"] == "assistant" else "user"
            self.memory.put(ChatMessage(role=role, content=_tagged(message)))

    def prompt(self, question: MessageDict) -> list[MessageDict]:
        asked = _tagged(question)
        held = self.memory.get(input=asked)
        found = [each.content for each in held if each.role == "system"]
        return self._framed([each for each in held if each.role != "system"], "\n".join([*found, asked]))

    def _framed(self, recent: Sequence[Any], question: str) -> list[MessageDict]:
        plain = [{"role": each.role.value, "content": each.content or ""} for each in recent]
        return self.framed(plain, {"role": "user", "content": question})

    def _measure(self, messages: Sequence[Any]) -> None:
        taken = self.setting.count(self._framed(messages[:-1], messages[-1].content))
        self._fitter.room = self.setting.budget - taken - _WRAPPER_TOKENS

    def why(self, index: int) -> Loss:
        return Loss("retrieval", "neither recent nor among the hits")

    def close(self) -> None:
        asyncio_run(self._engine.dispose())


def _tagged(message: MessageDict) -> str:
    """A stored batch opens with a user's message, so that is where its date goes."""
    date = day(message) and message["role"] == "user" and f"[{day(message)}] "
    return (date or "") + (f"{message['name']}: " if message.get("name") else "") + full_text(message)


class _Block(VectorMemoryBlock):  # type: ignore[misc]
    notice: Callable[[Sequence[Any]], None]

    async def _aget(self, messages: Sequence[Any], **options: Any) -> Any:
        self.notice(messages)
        # The library reads a window of 1 as "all messages".
        return await super()._aget(messages[-self.retrieval_context_window :], **options)


class _Fitter(BaseNodePostprocessor):  # type: ignore[misc]
    count: Callable[[str], int]
    room: int = 0

    def _postprocess_nodes(self, nodes: list[Any], query_bundle: Any = None) -> list[Any]:
        kept, room = [], self.room
        for node in nodes:
            if (cost := self.count(node.get_content()) + 2) <= room:
                kept.append(node)
                room -= cost
        return kept


class _Embedding(BaseEmbedding):  # type: ignore[misc]
    vector: Callable[[str], list[float]]

    def _get_text_embedding(self, text: str) -> list[float]:
        return self.vector(text)

    def _get_query_embedding(self, query: str) -> list[float]:
        return self.vector(query)

    async def _aget_query_embedding(self, query: str) -> list[float]:
        return self.vector(query)


class _Store(BasePydanticVectorStore):  # type: ignore[misc]
    """Exact search in one matrix. The block needs a store that keeps text, and llama-index-core has none."""

    stores_text: bool = True
    _nodes: list[Any] = PrivateAttr(default_factory=list)
    _matrix: Any = None

    @property
    def client(self) -> None:
        return None

    def add(self, nodes: Sequence[Any], **_: Any) -> list[str]:
        for node in nodes:
            if (size := len(self._nodes)) == 0 or size == len(self._matrix):
                self._matrix = np.resize(self._matrix if size else np.float32(0), (2 * size + 64, len(node.embedding)))
            self._matrix[size] = node.embedding
            self._nodes.append(node)
        return [node.node_id for node in nodes]

    def delete(self, ref_doc_id: str, **_: Any) -> None:
        raise NotImplementedError("Memory never deletes from its vector block")

    def query(self, query: Any, **_: Any) -> Any:
        if not self._nodes:
            return VectorStoreQueryResult()
        scores = self._matrix[: len(self._nodes)] @ np.array(query.query_embedding, np.float32)
        best = np.argsort(-scores, kind="stable")[: query.similarity_top_k]
        return VectorStoreQueryResult([self._nodes[place] for place in best], scores[best].tolist())
