"""Reads and writes one chat's rows, inside a transaction that the caller holds."""

import json
import secrets
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

from pydantic import TypeAdapter
from sqlalchemy import Connection, Row, Select, Table, bindparam, delete, func, insert, select, update
from sqlalchemy.dialects import postgresql, sqlite

from ctxlab.engine.state import MemoryVersion, Reading
from ctxlab.fsm import Dialogue, Transition
from ctxlab.layers.facts import Statement
from ctxlab.layers.log import LedgerEntry
from ctxlab.layers.memory import Compaction, Memory
from ctxlab.messages import Message, full_text
from ctxlab.stores import schema
from ctxlab.stores.schema import chats, compactions, facts, messages, readings, summaries

Value = TypeVar("Value")


class Head(NamedTuple):
    """How far a chat has come: the number of writes, and of those that changed or removed earlier rows."""

    revision: int
    epoch: int


def key_of(connection: Connection, id: str) -> int | None:
    key: int | None = connection.scalar(select(chats.c.key).where(chats.c.id == id))
    return key


def create(connection: Connection, id: str, **columns: str) -> None:
    """Add an empty chat, unless another process just has."""
    dialect = sqlite if connection.dialect.name == "sqlite" else postgresql
    row = {"key": secrets.randbits(63), "id": id, "revision": 0, "epoch": 0, **columns}
    connection.execute(dialect.insert(chats).on_conflict_do_nothing(), row)


def sizes(connection: Connection) -> dict[str, int]:
    size = select(func.count()).where(messages.c.chat == chats.c.key).scalar_subquery()
    return dict(sorted((id, count) for id, count in connection.execute(select(chats.c.id, size))))


class Rows:
    def __init__(self, connection: Connection, key: int) -> None:
        self.connection, self.key = connection, key

    def head(self, *, lock: bool = False) -> Head | None:
        """None once the chat has been deleted. The lock makes other writers of this chat wait."""
        row = self.connection.execute(_head(lock), {"chat": self.key}).first()
        return Head._make(row) if row else None

    def chat(self) -> Row[Any]:
        return self.connection.execute(select(chats).where(chats.c.key == self.key)).one()

    def set_chat(self, head: Head, **columns: str) -> None:
        self.connection.execute(_update_chat(), {"chat": self.key, **head._asdict(), **columns})

    def messages(self) -> list[Message]:
        return self._messages(0, self.select(readings, columns=["tokens", "redacted"]))

    def readings(self, since: int) -> list[Reading]:
        """Without their ledger entries."""
        read = self.select(readings, readings.c.position >= since, columns=["tokens", "redacted", "moves", "dialogue"])
        # Few of these differ, so each is parsed once.
        parsed_moves, parsed_dialogue = cache(json.loads), cache(Dialogue.model_validate_json)
        return [
            Reading(
                message, parsed_dialogue(dialogue), [Transition(message.index, *move) for move in parsed_moves(moves)]
            )
            for message, (_, _, moves, dialogue) in zip(self._messages(since, read), read, strict=True)
        ]

    def add_readings(self, added: Sequence[Reading]) -> None:
        self.insert(messages, [{"position": each.message.index, "data": _json(each.message.data)} for each in added])
        self.insert(readings, [_reading_row(each) for each in added])

    def entries(self, after: int = -1) -> list[LedgerEntry]:
        """Those of later revisions, in the order in which they enter the ledger."""
        found = self.select(facts, facts.c.revision > after, columns=["at", "origin", "statement"])
        statements = _loaded(list[Statement], f"[{','.join(row[2] for row in found)}]")
        entries = [LedgerEntry(row[0], row[1], each) for row, each in zip(found, statements, strict=True)]
        return sorted(entries, key=lambda entry: entry.at)

    def add_entries(self, revision: int, added: Sequence[LedgerEntry]) -> None:
        rows = [{"at": at, "origin": origin, "statement": _dumped(statement)} for at, origin, statement in added]
        self._append(facts, revision, rows)

    def memories(self, after: int = -1, *, last: int | None = None) -> list[MemoryVersion]:
        """Those of later revisions, oldest first; or only the `last` few of them."""
        query = select(summaries.c.at, summaries.c.memory).where(summaries.c.chat == self.key)
        query = query.where(summaries.c.revision > after).limit(last)
        found = self.connection.execute(query.order_by(summaries.c.revision.desc(), summaries.c.number.desc())).all()
        return [MemoryVersion(at, _loaded(Memory, memory)) for at, memory in reversed(found)]

    def add_memories(self, revision: int, added: Sequence[MemoryVersion]) -> None:
        self._append(summaries, revision, [{"at": at, "memory": _dumped(memory)} for at, memory in added])

    def compactions(self, after: int = -1) -> list[Compaction]:
        return [_loaded(Compaction, row.record) for row in self.select(compactions, compactions.c.revision > after)]

    def add_compactions(self, revision: int, added: Sequence[Compaction]) -> None:
        self._append(compactions, revision, [{"at": record.at, "record": _dumped(record)} for record in added])

    def truncate(self, size: int) -> None:
        """Delete the messages from `size` on, and each row but the vectors that was derived with them."""
        for table in (messages, readings):
            self.clear(table, table.c.position >= size)
        for table in (facts, summaries, compactions):
            self.clear(table, table.c.at > size)
        self.clear(schema.snapshots, schema.snapshots.c.size > size)

    def delete(self) -> None:
        self.head(lock=True)
        for table in schema.OF_CHAT:
            self.clear(table)
        self.connection.execute(delete(chats).where(chats.c.key == self.key))

    def select(self, table: Table, *conditions: Any, columns: Sequence[str] = ()) -> Sequence[Any]:
        wanted = [table.c[name] for name in columns] or list(table.c)
        query = select(*wanted).where(table.c.chat == self.key, *conditions).order_by(*table.primary_key)
        return self.connection.execute(query).all()

    def insert(self, table: Table, rows: Sequence[dict[str, Any]]) -> None:
        if rows:
            self.connection.execute(insert(table), [{"chat": self.key, **row} for row in rows])

    def clear(self, table: Table, *conditions: Any) -> None:
        self.connection.execute(delete(table).where(table.c.chat == self.key, *conditions))

    def _messages(self, since: int, read: Sequence[Any]) -> list[Message]:
        """`read` holds their rows of `readings`, starting with the tokens and the redacted text."""
        said = _parsed(self.select(messages, messages.c.position >= since, columns=["data"]))
        return [
            Message.of(data, index, text=row[1] and json.loads(row[1]), tokens=row[0])
            for index, (data, row) in enumerate(zip(said, read, strict=True), since)
        ]

    def _append(self, table: Table, revision: int, rows: Sequence[dict[str, Any]]) -> None:
        self.insert(table, [{"revision": revision, "number": number, **row} for number, row in enumerate(rows)])


@cache
def _head(lock: bool) -> Select[Any]:
    query = select(chats.c.revision, chats.c.epoch).where(chats.c.key == bindparam("chat"))
    return query.with_for_update() if lock else query


@cache
def _update_chat() -> Any:
    return update(chats).where(chats.c.key == bindparam("chat"))


def _reading_row(reading: Reading) -> dict[str, Any]:
    message = reading.message
    return {
        "position": message.index,
        "tokens": message.tokens,
        "redacted": None if message.text == full_text(message.data) else _json(message.text),
        "moves": _json([(move.source, move.target, move.reason) for move in reading.moves]),
        "dialogue": reading.dialogue.model_dump_json(),
    }


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _parsed(rows: Iterable[Sequence[str]]) -> Any:
    """The JSON in each row's first column. One call for all rows is several times faster than one for each."""
    return json.loads(f"[{','.join(row[0] for row in rows)}]")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _dumped(value: Any) -> str:
    return _adapter(value.__class__).dump_json(value).decode()


def _loaded(kind: type[Value], text: str) -> Value:
    value: Value = _adapter(cast(Any, kind)).validate_json(text)
    return value
