"""From rows to a state: the whole chat, or what other handles have added since.

Replaying every message into the ledger and the recall index would be most of the cost, so a long chat keeps a
snapshot of both, and only the messages after it are replayed.
"""

import gc
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import NamedTuple

import numpy as np
from pydantic import ValidationError

from ctxlab.engine.replay import History
from ctxlab.engine.state import ChatState, Entry, Stated
from ctxlab.fsm import Dialogue, Transition
from ctxlab.layers.facts import Ledger
from ctxlab.layers.memory import Compaction, Memory
from ctxlab.layers.recall.retriever import HybridRetriever, Retriever
from ctxlab.messages import Message
from ctxlab.stores.rows import Rows
from ctxlab.stores.schema import snapshots


class Delta(NamedTuple):
    """What was written after some revision."""

    messages: list[Message]
    trace: list[Transition]
    statements: list[tuple[int, Stated]]
    dialogue: Dialogue | None
    memory: Memory | None
    compactions: list[Compaction]

    @classmethod
    def of(cls, rows: Rows, size: int = 0, revision: int = -1) -> "Delta":
        messages, trace = rows.messages(size)
        statements, compactions = rows.statements(revision), rows.compactions(revision)
        return cls(messages, trace, statements, rows.dialogue(), rows.memory(revision), compactions)

    def follows(self, size: int, revision: int = -1) -> bool:
        """Whether these statements come after a ledger of `size` messages. A long batch can put one in its midst."""
        return all(stated.at >= size for written, stated in self.statements if written > revision)

    def apply(self, state: ChatState, revision: int = -1) -> None:
        """Add the messages that the state lacks, and the statements after `revision`."""
        waiting = deque(stated for written, stated in self.statements if written > revision)
        for message in self.messages:
            if message.index >= len(state.log.messages):
                while waiting and waiting[0].at <= message.index:
                    state.state([waiting.popleft()])
                state.append(Entry(message, (), state.dialogue, ()))
        state.state(waiting)
        state.trace += self.trace
        state.compactions += self.compactions
        state.dialogue, state.memory = self.dialogue or state.dialogue, self.memory or state.memory


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Loading makes many objects and no garbage, and each full collection would walk all that transformers holds."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()


@_collector_paused()
def load(rows: Rows, state: ChatState, retriever: Retriever | None) -> int:
    """Fill an empty state and an empty retriever. Returns the number of messages in the snapshot."""
    delta, size, revision, indexed = Delta.of(rows), 0, -1, 0
    for snapshot in rows.select(snapshots):
        if delta.follows(snapshot.size, snapshot.revision):
            size, revision = snapshot.size, snapshot.revision
            _skip(state, delta.messages[:size])
            state.log.ledger = Ledger.load(snapshot.ledger)
            state.statements += [stated for written, stated in delta.statements if written <= revision]
        if snapshot.passages and type(retriever) is HybridRetriever:
            with np.load(BytesIO(snapshot.passages), allow_pickle=False) as dumped:
                retriever.index.load(dumped, delta.messages)
            indexed = snapshot.size
    delta.apply(state, revision)
    state.index(retriever, indexed)
    return size


def _skip(state: ChatState, messages: Sequence[Message]) -> None:
    for message in messages:
        state.log.append(message)
    state.instruct(state.setup.system, state.setup.tools)


def save_snapshot(rows: Rows, state: ChatState, revision: int) -> None:
    passages = BytesIO()
    if type(retriever := state.log.retriever) is HybridRetriever:
        np.savez(passages, allow_pickle=False, **retriever.index.dump())
    ledger, size = state.log.ledger.dump(), len(state.log.messages)
    rows.put(snapshots, size=size, revision=revision, ledger=ledger, passages=passages.getvalue() or None)


def history_of(rows: Rows) -> History:
    """What is worth keeping of rows that were derived under other settings or by another version."""
    memory, compactions = Memory(), []
    with suppress(ValidationError):  # summaries in a form that is no longer read are made again
        memory, compactions = rows.memory(-1) or memory, rows.compactions(-1)
    given = [stated for _, stated in rows.statements(-1, ("manual", "model"))]
    return History(rows.messages(0)[0], given, memory, compactions)
