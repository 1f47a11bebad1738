"""A sweep gives a conversation to hundreds of policies. It is read, indexed and searched once, and forked for each."""

import json
from collections.abc import Sequence
from copy import copy
from functools import lru_cache
from typing import Any

from ctxlab.chat import Chat
from ctxlab.engine.state import READING_FIELDS
from ctxlab.errors import ModelError
from ctxlab.lab.strategies.base import Setting
from ctxlab.layers.recall.passages import Hit
from ctxlab.layers.recall.retriever import SEARCH_FIELDS, HybridRetriever
from ctxlab.messages import Message, MessageDict
from ctxlab.policy import Policy
from ctxlab.text.embeddings import load_embedder
from ctxlab.text.tokens import Tokenizer

_ENDLESS = 10**12  # a window that nothing fills, so that reading never compacts
_KEPT_SEARCHES = 2**10  # per conversation


def chat_after(messages: Sequence[MessageDict], policy: Policy, setting: Setting) -> Chat:
    """A chat that has taken these messages. It shares its index, so nothing may be added to it."""
    fields = {name: getattr(policy, name) for name in READING_FIELDS}
    fields["embedder"] = policy.embedder if policy.embeds else "none"
    reading = _reading(json.dumps([messages, setting.system, setting.tools, fields]), setting.tokenizer)
    return reading.chat.fork(policy, retriever=_Finished(reading, policy))


class _Reading:
    def __init__(self, described: str, tokenizer: Tokenizer) -> None:
        messages, system, tools, fields = json.loads(described)
        policy = Policy(window=_ENDLESS, **fields)
        self.retriever = HybridRetriever(policy, load_embedder(policy.embedder) if policy.embeds else None)
        self.chat = Chat(policy, system=system, tools=tools, tokenizer=tokenizer, retriever=self.retriever)
        self.chat.extend(messages)
        self.searches: dict[tuple[Any, ...], Sequence[Hit]] = {}


_reading = lru_cache(maxsize=32)(_Reading)


class _Finished:
    """A reading's index, searched under one policy."""

    def __init__(self, reading: _Reading, policy: Policy) -> None:
        self._retriever, self._searches = copy(reading.retriever), reading.searches
        self._retriever.policy = policy
        self._fields = tuple(getattr(policy, name) for name in SEARCH_FIELDS)

    def add(self, message: Message) -> None:
        """The index has every message already."""

    def clear(self) -> None:
        """Other chats use the index too."""

    def search(self, query: Message, *, thorough: bool) -> Sequence[Hit]:
        key = self._fields, query.text, query.speaker, query.local_time, thorough
        if (hits := self._searches.get(key)) is None:
            if len(self._searches) >= _KEPT_SEARCHES:
                self._searches.clear()
            hits = self._retriever.search(query, thorough=thorough)
            if self._retriever.failure:  # a live chat goes on by words, but an experiment would mislead
                raise ModelError(self._retriever.failure)
            self._searches[key] = hits
        return hits
