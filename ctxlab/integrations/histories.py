"""Prompts for a framework that keeps the history itself and hands all of it over for each reply."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Sequence
from threading import Lock

from ctxlab.chat import Chat
from ctxlab.errors import PolicyError
from ctxlab.messages import MessageDict
from ctxlab.prompt.context import Context
from ctxlab.text.tokens import Tools


class Histories:
    """Keeps the `size` most recent chats, so that only new messages are read.

    A chat is found by a digest of its owner and its messages. It serves only a history that starts with exactly its
    messages, so no prompt can hold text that its caller did not send, whatever ids are missing or reused.
    """

    def __init__(self, open_chat: Callable[..., Chat], size: int) -> None:
        if not (isinstance(size, int) and size >= 0):
            raise PolicyError(f"the number of chats to keep is a whole number from 0, not {size!r}")
        self._open_chat, self._size = open_chat, size
        self._chats: OrderedDict[bytes, Chat] = OrderedDict()
        self._lock = Lock()

    def __len__(self) -> int:
        return len(self._chats)

    def context(self, messages: Sequence[MessageDict], system: str, tools: Tools, owner: str = "") -> Context:
        digest = hashlib.sha256(repr(owner).encode())
        keys = [digest.digest()]
        for message in messages:
            digest.update(repr(message).encode(errors="backslashreplace"))
            keys.append(digest.digest())
        with self._lock:  # a chat leaves the cache while it is in use, so two branches never add to one
            held = next((size for size in range(len(messages), 0, -1) if keys[size] in self._chats), 0)
            chat = self._chats.pop(keys[held], None)
        chat = chat or self._open_chat(system=system, tools=tools)
        try:
            chat.instruct(system, tools or [])
            chat.extend(messages[held:])
            held = len(messages)
            return chat.context()
        finally:
            self._keep(keys[held], chat)

    def _keep(self, key: bytes, chat: Chat) -> None:
        with self._lock:
            dropped = [self._chats.pop(key)] if key in self._chats else []
            self._chats[key] = chat
            if len(self._chats) > self._size:
                dropped.append(self._chats.popitem(last=False)[1])
        for each in dropped:
            each.close(0)

    def clear(self) -> None:
        with self._lock:
            dropped, self._chats = self._chats, OrderedDict()
        for chat in dropped.values():
            chat.close(0)
