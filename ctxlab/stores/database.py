"""What the two databases share: transactions, one-line errors and the check of the schema."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, ClassVar

from sqlalchemy import URL, Connection, create_engine
from sqlalchemy.exc import DBAPIError

from ctxlab.errors import StoreError
from ctxlab.stores import migrations, schema

LOCK_SECONDS = 60  # how long a write waits for another one


class Database(ABC):
    READ: ClassVar[str]  # begins a transaction that sees one moment
    WRITE: ClassVar[str]

    def __init__(self, url: URL, name: str, **options: Any) -> None:
        self.name = name
        # Transactions are begun by hand, because the drivers cannot say which kind they mean.
        self.engine = create_engine(url, isolation_level="AUTOCOMMIT", max_overflow=-1, hide_parameters=True, **options)

    @abstractmethod
    def lease(self, key: int) -> AbstractContextManager[bool]:
        """Try for a chat's lock. The operating system or the server frees it the moment that its holder dies."""

    @abstractmethod
    def scrub(self) -> None:
        """Remove the traces of deleted rows."""

    @abstractmethod
    def _tables(self, connection: Connection) -> list[str]:
        """The tables that must all be ctxlab's."""

    def prepare(self, *, create: bool) -> None:
        """Refuse what is not a store before anything is written, then create or migrate the tables."""
        with self.reading() as connection:
            version = migrations.version_of(connection, self._tables(connection), self.name)
        if version is None and not create:
            raise StoreError(f"{self.name} holds no ctxlab store")
        self._claim()
        if version != schema.VERSION:
            with self.writing() as connection:
                self._lock_schema(connection)
                migrations.migrate(connection, migrations.version_of(connection, self._tables(connection), self.name))

    def _claim(self) -> None:  # noqa: B027
        """Set up a database that is known to be a store, or empty."""

    def _lock_schema(self, connection: Connection) -> None:  # noqa: B027
        """Make other processes wait while this one creates or migrates the tables."""

    @contextmanager
    def connection(self, doing: str = "read") -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            # The driver's later lines, and its traceback, can quote a row.
            cause = str(error.orig).strip().partition("\n")[0]
            raise StoreError(f"cannot {doing} {self.name}: {cause}") from None

    def reading(self) -> AbstractContextManager[Connection]:
        return self._transaction(self.READ, "read")

    def writing(self) -> AbstractContextManager[Connection]:
        return self._transaction(self.WRITE, "write to")

    @contextmanager
    def _transaction(self, begin: str, doing: str) -> Iterator[Connection]:
        with self.connection(doing) as connection:  # leaving it rolls back what is not committed
            connection.exec_driver_sql(begin)
            yield connection
            connection.exec_driver_sql("COMMIT")
