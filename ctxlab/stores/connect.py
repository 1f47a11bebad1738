"""Opens a path or a URL. The chats of one process share one pool of connections to each database."""

import os
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import RLock

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from ctxlab.errors import StoreError
from ctxlab.stores.database import Database
from ctxlab.stores.postgres import Postgres
from ctxlab.stores.sqlite import Sqlite


@dataclass
class _Shared:
    database: Database
    users: int = 0


_open: dict[Hashable, _Shared] = {}
_lock = RLock()  # the collector may release an unclosed chat in a thread that holds it


@contextmanager
def connected(place: object, *, create: bool) -> Iterator[Database]:
    where, process = _parsed(place), os.getpid()  # a forked process must leave its parent's connections alone
    with _lock:
        key = (process, where, Sqlite.identity(where, create=create) if isinstance(where, Path) else None)
        shared = _open.get(key) or _Shared(Sqlite(where) if isinstance(where, Path) else Postgres(where))
        shared.users += 1
        _open[key] = shared
    try:
        shared.database.prepare(create=create)
        yield shared.database
    finally:
        with _lock:
            shared.users -= 1
            if not shared.users and os.getpid() == process:
                _open.pop(key, None)
                shared.database.engine.dispose()


def _parsed(place: object) -> Path | URL:
    if not (isinstance(place, str | os.PathLike) and (text := os.fsdecode(place)).strip()) or "\0" in text:
        raise StoreError(f"a store is the path of a SQLite file or a postgresql:// URL, not {place!r:.60}")
    if "://" in text:
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            raise StoreError("the store's URL is not of the form postgresql://user:password@host:port/name") from None
        if url.get_backend_name() in ("postgres", "postgresql"):
            return url
        if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
            raise StoreError(f"a store is the path of a SQLite file or a postgresql:// URL, not {url.drivername}://")
        text = str(url.database)
    return Path(text).expanduser().resolve()
