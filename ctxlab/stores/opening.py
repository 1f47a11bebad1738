"""Opens, lists and deletes the chats of a store. SQLAlchemy is imported only once a database is named."""

from collections.abc import Mapping
from os import PathLike
from typing import Any
from uuid import UUID

from ctxlab.engine.state import Setup
from ctxlab.engine.store import Store
from ctxlab.errors import StoreError
from ctxlab.layers.recall.retriever import Retriever

Location = str | PathLike[str]
ChatId = str | int | UUID

MAX_ID_CHARS = 200


def open_store(
    place: Location | None, id: ChatId | None, given: Mapping[str, Any], retriever: Retriever | None
) -> Store:
    """One chat's store. `given` holds the arguments of `Setup.of` that the user named."""
    if place is None or place == ":memory:":
        return Store(Setup.of(**given), retriever)
    from ctxlab.stores.sql import SqlStore

    return SqlStore(place, _checked(id), given, retriever)


def chats(store: Location) -> dict[str, int]:
    """The id of each chat in a store, with its number of messages.

    Args:
        store: The path of a SQLite file, or a PostgreSQL URL. It is not created.

    Example:
        >>> chats("chat.db")  # doctest: +SKIP
        {'u42': 12}
    """
    from ctxlab.stores import rows
    from ctxlab.stores.connect import connected

    with connected(store, create=False) as database, database.reading() as connection:
        return rows.sizes(connection)


def delete(store: Location, id: ChatId) -> bool:
    """Erase a whole chat without opening it.

    Args:
        store: The path of a SQLite file, or a PostgreSQL URL.
        id: The chat's id.

    Returns:
        Whether the store held it.

    Example:
        >>> delete("chat.db", "u42")  # doctest: +SKIP
        True
    """
    from ctxlab.stores import rows
    from ctxlab.stores.connect import connected

    with connected(store, create=False) as database:
        with database.writing() as connection:
            if (key := rows.key_of(connection, _checked(id))) is not None:
                rows.Rows(connection, key).delete()
        database.scrub()
        return key is not None


def _checked(id: ChatId | None) -> str:
    if id is None:  # a default would let two users share a chat, and a random id would lose it
        raise StoreError('a store holds many chats, so name this one: Chat(store=..., id="u42")')
    name = str(id)
    if not (isinstance(id, ChatId) and name.strip() and name.isprintable() and len(name) <= MAX_ID_CHARS):
        raise StoreError(f"a chat's id is 1 to {MAX_ID_CHARS} printable characters, a number or a UUID, not {id!r:.60}")
    return name
