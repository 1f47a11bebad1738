"""A chat in a database. Each handle holds the whole state, and catches up with the others before it reads or writes.

Slow work (reading a long batch, deriving a chat again) is done before the write lock is taken, and is done again
under it only if another handle wrote meanwhile.
"""

import json
import logging
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from ctxlab.engine import rewind
from ctxlab.engine.eraser import Eraser
from ctxlab.engine.forget import forgotten
from ctxlab.engine.replay import rebuilt
from ctxlab.engine.state import ChatState, Reading, Setup
from ctxlab.engine.store import Store
from ctxlab.errors import CtxlabError, StoreError
from ctxlab.layers.memory import Memory
from ctxlab.layers.recall.retriever import Retriever
from ctxlab.layers.recall.semantic import Embeds
from ctxlab.messages import MessageDict
from ctxlab.stores import loading, schema, settings
from ctxlab.stores.connect import connected
from ctxlab.stores.rows import Head, Rows, create, key_of
from ctxlab.stores.snapshots import Snapshot
from ctxlab.stores.vectors import StoredEmbedder, drop, keep_only

logger = logging.getLogger("ctxlab")

_LEAST_SNAPSHOT = 256  # new messages; fewer replay in no time
_SNAPSHOT_GROWTH = 16  # a snapshot costs as the chat's length, so it waits until the chat has grown by one such part


class SqlStore(Store):
    def __init__(self, place: object, id: str, given: Mapping[str, Any], retriever: Retriever | None) -> None:
        self._id, self._retriever = id, retriever
        self._head: Head | None = None  # what the state reflects; None makes the next look load everything
        self._stale = False  # the stored rows were derived under other settings, so the next write replaces them
        self._snapshot, self._deleted, self._closed = 0, False, False
        self._vectors: StoredEmbedder | None = None
        with ExitStack() as opened:
            self._database = opened.enter_context(connected(place, create=True))
            self._open(given)
            self._release = weakref.finalize(self, opened.pop_all().close)

    def _open(self, given: Mapping[str, Any]) -> None:
        while True:
            with self._database.reading() as connection:
                if (key := key_of(connection, self._id)) is not None:
                    self._key, row = key, Rows(connection, key).chat()
                    break
            columns = settings.columns(ChatState(Setup.of(**given)).setup)  # a chat that cannot start is not created
            with self._database.writing() as connection:
                create(connection, self._id, **columns)
        setup = settings.restored(row.settings, row.instructions, given)
        self.state, self._columns = ChatState(setup), settings.columns(setup)
        with self._reading() as rows:
            self._pull(rows, rows.head(), own=True)
        if self._stale or any(getattr(row, name) != value for name, value in self._columns.items()):
            with self._writing() as (rows, head):
                self.state.instruct(setup.system, setup.tools)
                rows.set_chat(head, **self._columns)
        self.save_indexes()  # a long chat whose snapshot is damaged or gone gets a new one

    def sync(self) -> None:
        if self._deleted or self._closed:
            return
        with self._database.connection() as connection:
            if self._head and Rows(connection, self._key).head() == self._head:
                return
        with self._reading() as rows:
            self._pull(rows, rows.head())

    def accept(self, batch: Sequence[MessageDict]) -> None:
        if len(batch) > 1:
            self.sync()
        seen, readings = self._head, self._read(batch)
        with self._writing() as (rows, head):
            if self._head != seen:
                readings = self._read(batch)
            rows.add_readings(readings)
            rows.add_entries(head.revision, [entry for reading in readings for entry in reading.entries or ()])
        self._head = None  # an interrupt here must not leave the state short of what it claims to reflect
        self.state.backlog += readings
        self._head = head

    def _read(self, batch: Sequence[MessageDict]) -> list[Reading]:
        return list(self.state.judged(self.state.read(batch)))

    @contextmanager
    def changing(self) -> Iterator[ChatState]:
        with ExitStack() as undo, self._writing() as (rows, head):
            state, setup = self.state, self.state.setup
            entries, memories, compactions = len(state.log.entries), len(state.memories), len(state.compactions)
            undo.enter_context(state.undone_on_error())
            yield state
            rows.add_entries(head.revision, state.log.entries[entries:])
            rows.add_compactions(head.revision, state.compactions[compactions:])
            rows.add_memories(head.revision, state.memories[memories:])
            if state.setup is not setup:
                rows.set_chat(head, instructions=settings.instructions(state.setup))

    def lease(self) -> AbstractContextManager[bool]:
        return self._database.lease(self._key)

    def save_indexes(self, *, closing: bool = False) -> None:
        size = len(self.state.log.messages)
        snapshot = size - self._snapshot >= max(_LEAST_SNAPSHOT, 0 if closing else size // _SNAPSHOT_GROWTH)
        if self._deleted or self._stale or not (snapshot or (closing and self._vectors and self._vectors.unsaved)):
            return
        try:
            with self._writing() as (rows, _):
                if snapshot:
                    Snapshot.of(self.state).save(rows)
            self._snapshot = size if snapshot else self._snapshot
        except StoreError as error:
            if not self._deleted:
                logger.warning("The chat is safe, but will reopen more slowly: %s", error)

    def forget(self, eraser: Eraser) -> int:
        with self._reading() as rows:
            self._pull(rows, rows.head())
            self._load_memories(rows)
        seen, (state, count) = self._head, forgotten(self.state, eraser)
        with self._writing() as (rows, head):
            if self._head != seen:
                self._load_memories(rows)
                state, count = forgotten(self.state, eraser)
            # Even if no message held the text, the vector of a question that was never added may be of it.
            self._rewrite(rows, head, state)
        self._head = None
        self.sync()
        self._database.scrub()
        self.save_indexes()
        return count

    def delete(self) -> None:
        with self._database.writing() as connection:
            Rows(connection, self._key).delete()
        self._vanish()
        self._database.scrub()

    def close(self) -> None:
        self.save_indexes(closing=True)
        self._closed = True
        self._release()

    def _truncate(self, size: int) -> Memory:
        with self._writing() as (rows, head):
            rewind.check_size(self.state, size)
            rows.truncate(size)
            drop(rows, dropped := self.state.log.messages[size:])
            rows.set_chat(head := Head(head.revision, head.epoch + 1))
            memories = rows.memories(last=1)
        self._head = None  # an interrupt here makes the next look load everything
        if self._vectors:
            self._vectors.drop(dropped)
        later = super()._truncate(size)
        self.state.memories, self._head = memories, head
        self._snapshot = self._snapshot if self._snapshot <= size else 0
        return later

    def _load_memories(self, rows: Rows) -> None:
        """Give the state every version of its memory. One that was derived again has them already."""
        if not self._stale:
            self.state.memories = rows.memories()

    @contextmanager
    def _reading(self) -> Iterator[Rows]:
        if self._closed:
            raise StoreError("the chat is closed")
        with self._database.reading() as connection:
            yield Rows(connection, self._key)

    @contextmanager
    def _writing(self) -> Iterator[tuple[Rows, Head]]:
        """The chat's rows, locked, with the state up to date, and the head that they will have."""
        with self._database.writing() as connection:
            rows = Rows(connection, self._key)
            self._pull(rows, found := rows.head(lock=True))
            if found is None:
                raise StoreError(f"the chat {self._id!r} has been deleted from {self._database.name}")
            head = Head(found.revision + 1, found.epoch)
            rows.set_chat(head)
            if self._stale:
                head = self._rewrite(rows, head, self.state)
            if self._vectors:
                self._vectors.save(rows)
            yield rows, head
        self._head, self._stale = head, False
        if self._vectors:
            self._vectors.unsaved.clear()

    def _rewrite(self, rows: Rows, head: Head, state: ChatState) -> Head:
        """Replace every row by those of a state. Returns the head for what the transaction goes on to write."""
        for table in schema.OF_CHAT:
            if table is not schema.vectors:
                rows.clear(table)
        rows.add_readings(state.readings)
        rows.add_entries(head.revision, state.log.entries)
        rows.add_compactions(head.revision, state.compactions)
        rows.add_memories(head.revision, state.memories)
        keep_only(rows, state.log.messages)
        rows.set_chat(head := Head(head.revision + 1, head.epoch + 1), **settings.columns(state.setup))
        self._snapshot = 0
        return head

    def _pull(self, rows: Rows, head: Head | None, *, own: bool = False) -> None:
        """Bring the state up to `head`. The system prompt and tools are the chat's, unless this handle's `own`."""
        if head is None:
            return self._vanish()
        if head == self._head:
            return None
        seen, self._head, state, row = self._head, None, self.state, rows.chat()
        try:
            system, tools = (state.setup.system, state.setup.tools) if own else json.loads(row.instructions)
            if seen and seen.epoch == head.epoch and not self._stale:
                state.drain()
                delta = loading.Delta.of(rows, len(state.log.messages), seen.revision)
                if delta.follows(len(state.log.messages)):
                    if (system, tools) != (state.setup.system, state.setup.tools):
                        state.instruct(system, tools)
                    delta.apply(state)
                    self._head = head
                    return None
            self._load(rows, replace(state.setup, system=system, tools=tools), row.stamp != self._columns["stamp"])
        except CtxlabError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            name = self._database.name
            raise StoreError(f"the chat {self._id!r} in {name} is damaged ({type(error).__name__})") from error
        self._head = head
        return None

    def _load(self, rows: Rows, setup: Setup, stale: bool) -> None:
        if stale:
            self.adopt(rebuilt(setup, loading.history_of(rows)))
        else:
            state = ChatState(setup)
            self._snapshot = loading.load(rows, state, self._empty_retriever(setup))
            self.state = state
        self._stale = stale

    def _vanish(self) -> None:
        self._deleted, self._head = True, None
        super().delete()

    def _embedder(self, name: str) -> Embeds:
        self._vectors = StoredEmbedder(super()._embedder(name), self._reading)
        return self._vectors
