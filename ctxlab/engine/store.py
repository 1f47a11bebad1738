"""The store of a chat that lives in one object. Its methods are the contract that the databases keep too."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from ctxlab.engine import rewind
from ctxlab.engine.eraser import Eraser
from ctxlab.engine.forget import forgotten
from ctxlab.engine.state import ChatState, Setup
from ctxlab.layers.memory import Memory
from ctxlab.layers.recall.retriever import HybridRetriever, Retriever
from ctxlab.layers.recall.semantic import Embeds
from ctxlab.messages import MessageDict
from ctxlab.text.embeddings import load_embedder


class Store:
    """Holds a chat's state, which it may replace by a new one. The caller locks, except around `lease`."""

    def __init__(self, setup: Setup, retriever: Retriever | None) -> None:
        self._retriever = retriever
        self.adopt(ChatState(setup))

    def sync(self) -> None:
        """Take in what other handles have written."""

    def accept(self, batch: Sequence[MessageDict]) -> None:
        """Keep all of the messages or none. They wait in the state's backlog."""
        self.state.backlog += self.state.read(batch, lazy=True)

    def changing(self) -> AbstractContextManager[ChatState]:
        """The current state. The block's changes to anything but its messages are kept together."""
        return nullcontext(self.state)

    def lease(self) -> AbstractContextManager[bool]:
        """Whether this handle is, for the block, the only one that may call a model to compact the chat."""
        return nullcontext(True)

    def save_indexes(self) -> None:
        """Keep what makes reopening quick. Nothing is lost if this fails."""

    def rewind(self, size: int) -> None:
        """Keep the first `size` messages."""
        later = self._truncate(size)
        if rewind.lacks_memory(self.state):
            with self.changing() as state:
                if rewind.lacks_memory(state):  # another handle may have compacted meanwhile
                    state.refit(rewind.cut_back(later, state))

    def forget(self, eraser: Eraser) -> int:
        """Returns the number of messages that were changed."""
        state, count = forgotten(self.state, eraser)
        if state is not self.state:
            self.adopt(state)
        return count

    def delete(self) -> None:
        self.adopt(ChatState(self.state.setup))

    def close(self) -> None:
        """Release the database. The state stays readable."""

    def adopt(self, state: ChatState) -> None:
        """Hold this state from now on, with a new recall index."""
        state.attach(self._empty_retriever(state.setup))
        self.state = state

    def _truncate(self, size: int) -> Memory:
        """Returns the memory that the chat had before."""
        rewind.check_size(self.state, size)
        later = self.state.memory
        rewind.truncate(self.state, size)
        return later

    def _empty_retriever(self, setup: Setup) -> Retriever | None:
        if self._retriever is not None:
            self._retriever.clear()
            return self._retriever
        policy = setup.policy
        embedder = self._embedder(policy.embedder) if policy.embeds else None
        return HybridRetriever(policy, embedder) if policy.recall else None

    def _embedder(self, name: str) -> Embeds:
        return load_embedder(name)
