"""The tables, the same in SQLite and PostgreSQL. A change here needs a revision in migrations/versions.

Texts are stored as JSON, which has an escape for the NUL that PostgreSQL refuses.
"""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, MetaData, Table, Text

VERSION = "2"  # the newest revision

metadata = MetaData()


def _column(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, **{"nullable": False, **options})


def _of_chat(name: str, keys: tuple[str, ...], *columns: Column[Any]) -> Table:
    numbers = (_column(key, Integer, primary_key=True) for key in keys)
    chat = _column("chat", BigInteger, primary_key=True, autoincrement=False)
    return Table(f"ctxlab_{name}", metadata, chat, *numbers, *columns)


version = Table("ctxlab_version", metadata, _column("version_num", Text, primary_key=True))  # as Alembic reads it

chats = Table(
    "ctxlab_chats",
    metadata,
    _column("key", BigInteger, primary_key=True, autoincrement=False),  # random, so a deleted chat's is never reused
    _column("id", Text, unique=True),
    _column("revision", Integer),  # counts writes
    _column("epoch", Integer),  # counts rewrites, after which every handle loads the chat again
    _column("stamp", Text),  # of the code and the settings that the derived rows were made with
    _column("settings", Text),
    _column("instructions", Text),  # the system prompt and the tools
)

# What was said. These rows and `instructions` are the only ones that can hold a secret.
messages = _of_chat("messages", ("position",), _column("data", Text))

readings = _of_chat(
    "readings",
    ("position",),
    _column("tokens", Integer),
    _column("redacted", Text, nullable=True),  # NULL if the message holds no secret
    _column("moves", Text),
    _column("dialogue", Text, server_default=""),  # where the dialogue stood after the message
)
facts = _of_chat(
    "facts", ("revision", "number"), _column("at", Integer), _column("origin", Text), _column("statement", Text)
)
# Every version of the memory is kept, for `rewind`. Here and above, `at` is the chat's length at the time.
summaries = _of_chat("summaries", ("revision", "number"), _column("at", Integer), _column("memory", Text))
compactions = _of_chat(
    "compactions", ("revision", "number"), _column("record", Text), _column("at", Integer, server_default="0")
)

# Caches: a chat is whole without them.
vectors = _of_chat(
    "vectors",
    ("number",),
    _column("space", Text),
    _column("query", Boolean),
    _column("digests", LargeBinary),
    _column("vectors", LargeBinary),
    _column("checksum", BigInteger, server_default="0"),
)
snapshots = _of_chat(
    "snapshots",
    (),
    _column("size", Integer),  # messages in `passages`
    _column("ledger_messages", Integer),
    _column("ledger_statements", Integer),
    _column("checksum", BigInteger),
    _column("ledger", Text),
    _column("passages", LargeBinary, nullable=True),
)

OF_CHAT = (messages, readings, facts, summaries, compactions, vectors, snapshots)
