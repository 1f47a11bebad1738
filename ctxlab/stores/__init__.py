"""Where chats are kept: in memory, in a SQLite file or in PostgreSQL.

`Chat(store=..., id=...)` opens one. `chats(store)` lists them, and `delete(store, id)` erases one.
"""

from ctxlab.stores.opening import ChatId, Location, chats, delete, open_store

__all__ = ["ChatId", "Location", "chats", "delete", "open_store"]
