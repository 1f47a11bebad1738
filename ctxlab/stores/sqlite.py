"""SQLite: one file that only its owner can read, in write-ahead mode, synced to disk at each commit."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, event, inspect

from ctxlab.errors import StoreError
from ctxlab.stores.database import LOCK_SECONDS, Database

_OWNER_ONLY = 0o600
_SMALLEST_BYTES = 512  # one page; SQLite would take a file of one byte for an empty one


class Sqlite(Database):
    READ, WRITE = "BEGIN", "BEGIN IMMEDIATE"

    def __init__(self, path: Path) -> None:
        super().__init__(URL.create("sqlite", database=str(path)), str(path), connect_args={"timeout": LOCK_SECONDS})
        self.path = path
        event.listen(self.engine, "connect", _configure)

    @staticmethod
    def identity(path: Path, *, create: bool) -> tuple[int, int]:
        """Tells a file from an earlier one of the same name."""
        try:
            # An existing file is never opened here: closing it would drop every SQLite lock that this process holds.
            if create:
                with suppress(FileExistsError):
                    path.touch(_OWNER_ONLY, exist_ok=False)
            status = path.stat()
        except OSError as error:
            raise StoreError(f"cannot open the store {path}: {error.strerror}") from None
        if not path.is_file() or 0 < status.st_size < _SMALLEST_BYTES:
            raise StoreError(f"{path} is not a ctxlab store: it is not a database file")
        return status.st_dev, status.st_ino

    def _tables(self, connection: Connection) -> list[str]:
        return inspect(connection).get_table_names()

    def _claim(self) -> None:
        for path in (self.path, Path(f"{self.path}-wal"), Path(f"{self.path}-shm")):
            with suppress(OSError):  # absent, or another user's file that they chose to share
                if path.stat().st_mode & 0o077:
                    path.chmod(path.stat().st_mode & _OWNER_ONLY)
        for last in _attempts():
            try:
                with self.connection("write to") as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                return
            except StoreError as error:  # changing the mode does not wait for another process that is changing it
                if last or "locked" not in str(error):
                    raise

    @contextmanager
    def lease(self, key: int) -> Iterator[bool]:
        path = Path(f"{self.path}-lease-{key:x}")
        lock = FileLock(path, blocking=False, mode=_OWNER_ONLY, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            pass
        except OSError as error:
            raise StoreError(f"cannot lock {path}: {error.strerror}") from None
        try:
            yield lock.is_locked
        finally:
            if lock.is_locked:
                with suppress(OSError):
                    path.unlink()
                lock.release()

    def scrub(self) -> None:
        """Deleted rows are zeroed, but copies can remain in the spare room of pages and in the write-ahead log."""
        with self.connection("compact") as connection:
            connection.exec_driver_sql("VACUUM")
            for last in _attempts():
                if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                    return
                if last:
                    raise StoreError(f"another program is reading {self.name}, so erased text is still in its files")


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA secure_delete=ON")
    connection.execute("PRAGMA synchronous=FULL")


def _attempts() -> Iterator[bool]:
    """Yields whether each attempt is the last."""
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        yield time.monotonic() > deadline
        time.sleep(0.02)
