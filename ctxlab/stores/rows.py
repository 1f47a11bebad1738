"""Reads and writes one chat's rows, inside a transaction that the caller holds."""

import json
import secrets
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast, get_args

from pydantic import TypeAdapter
from sqlalchemy import Connection, Row, Select, Table, bindparam, delete, func, insert, select, update
from sqlalchemy.dialects import postgresql, sqlite

from ctxlab.engine.state import Origin, Stated
from ctxlab.fsm import Dialogue, Transition
from ctxlab.layers.facts import Statement
from ctxlab.layers.memory import Compaction, Memory
from ctxlab.messages import Message, full_text
from ctxlab.stores import schema
from ctxlab.stores.schema import chats, compactions, dialogues, facts, messages, readings, summaries

Value = TypeVar("Value")


class Head(NamedTuple):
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

    def messages(self, since: int) -> tuple[list[Message], list[Transition]]:
        said = self.select(messages, messages.c.position >= since, columns=["data"])
        read = self.select(readings, readings.c.position >= since, columns=["tokens", "redacted", "moves"])
        tokens, redacted, moves = zip(*read, strict=True) if read else ((), (), ())
        parts = zip(_parsed(data for (data,) in said), redacted, tokens, strict=True)
        found = [
            Message.of(data, index, text=text and json.loads(text), tokens=count)
            for index, (data, text, count) in enumerate(parts, since)
        ]
        return found, [Transition(index, *move) for index, some in enumerate(_parsed(moves), since) for move in some]

    def add_messages(self, added: Sequence[Message], trace: Iterable[Transition], dialogue: Dialogue) -> None:
        moves: dict[int, list[tuple[str, str, str]]] = {message.index: [] for message in added}
        for move in trace:
            moves[move.index].append((move.source, move.target, move.reason))
        self.insert(messages, [{"position": message.index, "data": _json(message.data)} for message in added])
        self.insert(readings, [_reading(message, moves[message.index]) for message in added])
        self.put(dialogues, dialogue=dialogue.model_dump_json())

    def dialogue(self) -> Dialogue | None:
        return next((Dialogue.model_validate_json(row.dialogue) for row in self.select(dialogues)), None)

    def statements(self, after: int, origins: Sequence[Origin] = get_args(Origin)) -> list[tuple[int, Stated]]:
        """Those of later revisions, each with its revision, in the order in which they enter the ledger."""
        wanted = facts.c.revision > after, facts.c.origin.in_(origins)
        found = self.select(facts, *wanted, columns=["revision", "at", "origin", "statement"])
        values = _loaded(list[Statement], f"[{','.join(row[3] for row in found)}]")
        stated = [(row[0], Stated(row[1], row[2], value)) for row, value in zip(found, values, strict=True)]
        return sorted(stated, key=lambda pair: pair[1].at)

    def add_statements(self, revision: int, added: Sequence[Stated]) -> None:
        rows = [{"at": at, "origin": origin, "statement": _dumped(statement)} for at, origin, statement in added]
        self.insert(facts, [{"revision": revision, "number": number, **row} for number, row in enumerate(rows)])

    def memory(self, after: int) -> Memory | None:
        return next((_loaded(Memory, row.memory) for row in self.select(summaries, summaries.c.revision > after)), None)

    def set_memory(self, revision: int, memory: Memory) -> None:
        self.put(summaries, revision=revision, memory=_dumped(memory))

    def compactions(self, after: int) -> list[Compaction]:
        return [_loaded(Compaction, row.record) for row in self.select(compactions, compactions.c.revision > after)]

    def add_compactions(self, revision: int, added: Sequence[Compaction]) -> None:
        rows = [{"revision": revision, "number": number, "record": _dumped(one)} for number, one in enumerate(added)]
        self.insert(compactions, rows)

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

    def put(self, table: Table, **row: Any) -> None:
        """Set the chat's one row of a table."""
        if not self.connection.execute(_update(table), {"key": self.key, **row}).rowcount:
            self.insert(table, [row])

    def clear(self, table: Table, *conditions: Any) -> None:
        self.connection.execute(delete(table).where(table.c.chat == self.key, *conditions))


@cache
def _head(lock: bool) -> Select[Any]:
    query = select(chats.c.revision, chats.c.epoch).where(chats.c.key == bindparam("chat"))
    return query.with_for_update() if lock else query


@cache
def _update_chat() -> Any:
    return update(chats).where(chats.c.key == bindparam("chat"))


@cache
def _update(table: Table) -> Any:
    return update(table).where(table.c.chat == bindparam("key"))


def _reading(message: Message, moves: object) -> dict[str, Any]:
    redacted = None if message.text == full_text(message.data) else _json(message.text)
    return {"position": message.index, "tokens": message.tokens, "redacted": redacted, "moves": _json(moves)}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _parsed(texts: Iterable[str]) -> Any:
    """One call parses ten thousand values several times faster than ten thousand calls do."""
    return json.loads(f"[{','.join(texts)}]")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _dumped(value: Any) -> str:
    return _adapter(value.__class__).dump_json(value).decode()


def _loaded(kind: type[Value], text: str) -> Value:
    value: Value = _adapter(cast(Any, kind)).validate_json(text)
    return value
