"""Where chats are kept: in memory, in a SQLite file or in PostgreSQL. SQLAlchemy loads only when a database is used."""

from ctxlab.stores.opening import ChatId, Location, chats, delete, open_store

__all__ = ["ChatId", "Location", "chats", "delete", "open_store"]
