"""A long chat's cache of its fact ledger and recall index, which would be most of the cost of reopening it."""

import logging
import zlib
from io import BytesIO
from typing import NamedTuple

import numpy as np
from sqlalchemy.exc import DBAPIError

from ctxlab.engine.checkpoints import SPACING, Checkpoint
from ctxlab.engine.state import ChatState
from ctxlab.layers.facts import Ledger
from ctxlab.layers.recall.retriever import HybridRetriever
from ctxlab.messages import Message
from ctxlab.stores.rows import Rows
from ctxlab.stores.schema import snapshots

logger = logging.getLogger("ctxlab")


class Snapshot(NamedTuple):
    """The columns of its row."""

    size: int
    ledger_messages: int
    ledger_statements: int
    ledger: str
    passages: bytes | None

    @classmethod
    def of(cls, state: ChatState) -> "Snapshot":
        passages, size = BytesIO(), len(state.log.messages)
        if type(retriever := state.log.retriever) is HybridRetriever:
            np.savez(passages, allow_pickle=False, **retriever.index.dump())
        # An earlier ledger, so that a chat that has just been opened can rewind a little without replaying it all.
        messages, statements, ledger = state.checkpoints.latest(size - SPACING // 2)
        return cls(size, messages, statements, ledger.dump(), passages.getvalue() or None)

    @classmethod
    def stored(cls, rows: Rows) -> "Snapshot | None":
        """None if there is none, or if it is damaged."""
        try:
            if not (found := rows.select(snapshots, columns=["checksum", *cls._fields])):
                return None
            checksum, *columns = found[0]
            if (snapshot := cls(*columns))._checksum() == checksum:
                return snapshot
        except (DBAPIError, TypeError, AttributeError):  # SQLite lets a column hold any type, or text that is not UTF-8
            pass
        logger.warning("The chat's snapshot is damaged. It is only a cache, and is made again.")
        return None

    def save(self, rows: Rows) -> None:
        rows.clear(snapshots)
        rows.insert(snapshots, [{**self._asdict(), "checksum": self._checksum()}])

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.ledger_messages, self.ledger_statements, Ledger.load(self.ledger))

    def fill(self, retriever: object, messages: list[Message]) -> int:
        """Load an empty built-in retriever. Returns the number of messages that it then holds."""
        if not self.passages or type(retriever) is not HybridRetriever:
            return 0
        with np.load(BytesIO(self.passages), allow_pickle=False) as dumped:
            retriever.index.load(dumped, messages[: self.size])
        return self.size

    def _checksum(self) -> int:
        text = f"{self.size} {self.ledger_messages} {self.ledger_statements} {self.ledger}"
        return zlib.crc32(self.passages or b"", zlib.crc32(text.encode()))
