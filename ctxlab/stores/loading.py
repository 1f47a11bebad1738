"""From rows to a state: the whole chat, or what other handles have added since."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from pydantic import ValidationError

from ctxlab.engine.replay import History
from ctxlab.engine.state import ChatState, MemoryVersion, Reading
from ctxlab.layers.facts import Statement
from ctxlab.layers.facts.wording import canonical
from ctxlab.layers.log import LedgerEntry
from ctxlab.layers.memory import Compaction, Memory
from ctxlab.layers.recall.retriever import Retriever
from ctxlab.stores.rows import Rows
from ctxlab.stores.snapshots import Snapshot


class Delta(NamedTuple):
    """What was written after some revision. Of the memories, only the last."""

    readings: list[Reading]
    entries: list[LedgerEntry]
    memories: list[MemoryVersion]
    compactions: list[Compaction]

    @classmethod
    def of(cls, rows: Rows, size: int = 0, revision: int = -1) -> "Delta":
        memories = rows.memories(revision, last=1)
        return cls(rows.readings(size), rows.entries(revision), memories, rows.compactions(revision))

    def follows(self, size: int) -> bool:
        """Whether these entries come after a ledger of `size` messages. A long batch can put one in its midst."""
        return all(entry.at >= size for entry in self.entries)

    def apply(self, state: ChatState, messages: int = 0, entries: int = 0) -> None:
        """Add it to a state, but for so many messages and entries at its start."""
        state.replay(self.readings[messages:], self.entries[entries:])
        state.memories += self.memories
        state.compactions += self.compactions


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
    delta, snapshot, indexed = Delta.of(rows), Snapshot.stored(rows), 0
    if snapshot:
        checkpoint = snapshot.checkpoint()
        state.checkpoints.end_with(checkpoint)  # so no earlier copy is due, and the ledger reads none of these messages
        for reading in delta.readings[: checkpoint.messages]:
            state.append(reading)
        state.restore(checkpoint, delta.entries)
    delta.apply(state, len(state.readings), len(state.log.entries))
    if snapshot:
        indexed = snapshot.fill(retriever, state.log.messages)
    state.attach(retriever, indexed)
    return snapshot.size if snapshot else 0


def history_of(rows: Rows) -> History:
    """What is worth keeping of rows that were derived under other settings or by another version."""
    memories, compactions = [], []
    with suppress(ValidationError):  # summaries in a form that is no longer read are made again
        memories, compactions = rows.memories(last=1), rows.compactions()
    memory = memories[-1].memory if memories else Memory()
    return History(rows.messages(), list(_given(rows.entries())), memory, compactions)


def _given(entries: list[LedgerEntry]) -> Iterator[LedgerEntry]:
    """The entries that no rule made. New rules may make other cards, so an edit is tied to its card's value."""
    statements = [entry.statement for entry in entries]
    for place, entry in enumerate(entries):
        if entry.origin == "manual":
            yield entry._replace(statement=anchored(entry.statement, statements[:place]))
        elif entry.origin == "model":
            yield entry


def anchored(edit: Statement, before: Sequence[Statement]) -> Statement:
    """A stored edit that also names the value which it was made on, as read from the statements `before` it.

    Another release may read the same messages into other cards, or into none. The value still finds the sentence to
    pin, correct or remove, and a pin that finds nothing brings its card back.
    """
    if edit.replaces or edit.action == "retract" or (edit.action == "pin" and edit.value):
        return edit
    for earlier in reversed(before):
        if earlier.action != "set" or not earlier.value or earlier.subject != edit.subject:
            continue
        # "time" was filed as "table time", and "make it 7pm" named no attribute.
        if canonical(edit.attribute).endswith(canonical(earlier.attribute)) and (
            earlier.attribute or earlier.shape == edit.shape
        ):
            return replace(edit, replaces=earlier.value)
    return edit
