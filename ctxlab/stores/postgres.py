"""PostgreSQL, through psycopg. The tables' names start with `ctxlab_`, so the database can hold others too."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import URL, Connection, event, func, inspect, select
from sqlalchemy.exc import DBAPIError

from ctxlab.errors import require
from ctxlab.stores import schema
from ctxlab.stores.database import LOCK_SECONDS, Database

_SCHEMA_LOCK = int.from_bytes(b"ctxlab")
_CONNECTING = {"connect_timeout": "10", "client_encoding": "utf8", "keepalives_idle": "10", "keepalives_interval": "5"}
# The keepalives end the session, and so the lease, of a machine that has vanished without closing its connection.
_SESSION = (
    f"SET lock_timeout = '{LOCK_SECONDS}s'; "
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3"
)


class Postgres(Database):
    READ, WRITE = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "BEGIN ISOLATION LEVEL READ COMMITTED"

    def __init__(self, url: URL) -> None:
        require("psycopg", "postgres")
        name = url.set(query={}).render_as_string()  # without the password, wherever it was given
        url = url.set(drivername="postgresql+psycopg", query={**_CONNECTING, **url.query})
        super().__init__(url, name, pool_pre_ping=True)
        event.listen(self.engine, "connect", _configure)

    def _tables(self, connection: Connection) -> list[str]:
        return [name for name in inspect(connection).get_table_names() if name in schema.metadata.tables]

    def _lock_schema(self, connection: Connection) -> None:
        connection.execute(select(func.pg_advisory_xact_lock(_SCHEMA_LOCK)))

    @contextmanager
    def lease(self, key: int) -> Iterator[bool]:
        with self.connection() as connection:
            held = bool(connection.scalar(select(func.pg_try_advisory_lock(key))))
            try:
                yield held
            finally:
                if held:
                    with suppress(DBAPIError):  # a lost connection has freed it already
                        connection.execute(select(func.pg_advisory_unlock(key)))

    def scrub(self) -> None:
        """Deleted rows stay in the server's own files and backups, which only its administrator can clear."""


def _configure(connection: Any, _: object) -> None:
    connection.execute(_SESSION)
    connection.commit()
