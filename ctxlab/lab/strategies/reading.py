"""A sweep gives a conversation to hundreds of policies. It is read once, and they go through it together."""

import json
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import lru_cache
from typing import Any

from ctxlab.engine.cohort import Cohort
from ctxlab.engine.state import READING_FIELDS, ChatState, Reading, Setup
from ctxlab.errors import ModelError
from ctxlab.lab.strategies.base import Setting
from ctxlab.layers.memory import Compaction
from ctxlab.layers.recall.passages import Hit
from ctxlab.layers.recall.retriever import SEARCH_FIELDS, HybridRetriever
from ctxlab.messages import Message, MessageDict, checked
from ctxlab.policy import Policy
from ctxlab.prompt.assembly import Prompt
from ctxlab.text.embeddings import load_embedder
from ctxlab.text.tokens import Tokenizer

_ENDLESS = 10**12  # a window that any system prompt fits
_KEPT_SEARCHES = 2**10  # per conversation


def reading_fields(policy: Policy) -> dict[str, Any]:
    """What policies must agree on to share a reading."""
    fields = {name: getattr(policy, name) for name in READING_FIELDS if name != "embeds_facts"}  # "embedder" decides it
    return fields | {"embedder": policy.embedder if policy.embeds else "none"}


def search_fields(policy: Policy) -> tuple[Any, ...]:
    """What they must also agree on to share searches."""
    return tuple(getattr(policy, name) for name in SEARCH_FIELDS)


class Member:
    """One policy's part of a cohort, with as much of `Chat` as a strategy uses."""

    def __init__(self, state: ChatState, cohort: Cohort, coming: Sequence[Reading] = ()) -> None:
        self._state, self._cohort, self._coming = state, cohort, iter(coming)

    @property
    def compactions(self) -> list[Compaction]:
        return self._state.compactions

    def add(self, message: MessageDict) -> None:
        """The message has been read already, and the first member to reach it adds it for all."""
        if (reading := next(self._coming)).message.index == len(self._cohort.log.messages):
            self._cohort.append(reading)

    def context(self, question: MessageDict | None = None) -> Prompt:
        asked = question and self._cohort.log.once(("checked", repr(question)), lambda: checked(question))
        return self._state.prompt(asked)

    def close(self) -> None:
        """It holds nothing to release."""


def members_after(messages: Sequence[MessageDict], policies: Sequence[Policy], setting: Setting) -> list[Member]:
    """Each policy once it has taken all the messages. They must agree on their `reading_fields`."""
    conversation = _conversation(messages, policies[0], setting)
    cohort = conversation.cohort(policies)
    for reading in conversation.readings:
        cohort.append(reading)
    for state, policy in zip(cohort.states, policies, strict=True):
        state.log = copy(cohort.log)
        state.log.retriever = _Finished(conversation, policy)
    return [Member(state, cohort) for state in cohort.states]


def members_before(messages: Sequence[MessageDict], policies: Sequence[Policy], setting: Setting) -> list[Member]:
    """Each policy before the first message. They must also agree on `search_fields`, and take the messages in step."""
    conversation = _conversation(messages, policies[0], setting)
    cohort = conversation.cohort(policies)
    cohort.log.retriever = _retriever(policies[0])
    return [Member(state, cohort, conversation.readings) for state in cohort.states]


class _Conversation:
    """All that is read from a conversation, with its index."""

    def __init__(self, described: str, tokenizer: Tokenizer) -> None:
        messages, system, tools, fields = json.loads(described)
        self.setup = Setup.of(Policy(window=_ENDLESS, **fields), system, tools, tokenizer)
        self.readings = ChatState(self.setup).read(list(map(checked, messages)))
        self.retriever = _retriever(self.setup.policy)
        self.searches: dict[tuple[Any, ...], Sequence[Hit]] = {}
        state = ChatState(self.setup)
        state.replay(self.readings, ())
        state.attach(self.retriever)

    def cohort(self, policies: Sequence[Policy]) -> Cohort:
        return Cohort([replace(self.setup, policy=policy) for policy in policies])


_remembered = lru_cache(maxsize=32)(_Conversation)


def _conversation(messages: Sequence[MessageDict], policy: Policy, setting: Setting) -> _Conversation:
    return _remembered(json.dumps([messages, setting.system, setting.tools, reading_fields(policy)]), setting.tokenizer)


def _retriever(policy: Policy) -> HybridRetriever:
    return HybridRetriever(policy, load_embedder(policy.embedder) if policy.embeds else None)


class _Finished:
    """A whole conversation's index, searched under one policy."""

    def __init__(self, conversation: _Conversation, policy: Policy) -> None:
        self._retriever, self._searches = copy(conversation.retriever), conversation.searches
        self._retriever.policy = policy
        self._fields = search_fields(policy)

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
