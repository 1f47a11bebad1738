"""A conversation and its memory: the one mutable object."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from numbers import Integral
from threading import RLock, Thread
from typing import TYPE_CHECKING, Any, Literal, Self

from ctxlab.engine.eraser import Eraser
from ctxlab.engine.prefill import start_prefill
from ctxlab.engine.replay import forked
from ctxlab.engine.scheduler import Scheduler
from ctxlab.engine.state import ChatState, checked_instructions
from ctxlab.errors import BudgetError, InputError, StoreError
from ctxlab.fsm import Machine, Transition
from ctxlab.layers.facts import Card, Extractor
from ctxlab.layers.memory import Compaction
from ctxlab.layers.recall.retriever import Retriever
from ctxlab.layers.summaries.summary import Summarizer, Summary
from ctxlab.messages import MessageDict, checked, full_text
from ctxlab.policy import Policy
from ctxlab.prompt.context import Context
from ctxlab.redact import Redactor
from ctxlab.stores import ChatId, Location, open_store
from ctxlab.text.tokens import Tools
from ctxlab.text.words import fold

if TYPE_CHECKING:
    from ctxlab.models import Model

CLOSE_SECONDS = 5.0


class Chat:
    """Holds every message, and builds the prompt for the next reply within the policy's budget. Threads may share it.

    With `store` (the path of a SQLite file, or a PostgreSQL URL) and `id`, the chat is kept there. On reopening, a
    policy, system prompt, tools, tokenizer, machine or redactor that is left out is the one that the chat had.
    """

    def __init__(
        self,
        policy: Policy | None = None,
        *,
        system: str | None = None,
        tokenizer: Any = None,
        tools: Tools = None,
        store: Location | None = None,
        id: ChatId | None = None,
        summarizer: Summarizer | None = None,
        extractor: Extractor | None = None,
        retriever: Retriever | None = None,
        machine: Machine | None = None,
        redactor: Redactor | None = None,
    ) -> None:
        named = {"policy": policy, "system": system, "tokenizer": tokenizer, "tools": tools}
        named |= {"machine": machine, "redactor": redactor}
        self._store = open_store(store, id, {name: one for name, one in named.items() if one is not None}, retriever)
        setup = self._store.state.setup
        self.id, self.policy, self.tokenizer, self.machine = id, setup.policy, setup.tokenizer, setup.machine
        self._lock, self._closed = RLock(), False
        self._scheduler = Scheduler(self._store, self._lock, summarizer, extractor)
        self._prefill: Thread | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self.close(0 if error is KeyboardInterrupt else CLOSE_SECONDS)

    def __repr__(self) -> str:
        with self._viewing() as state:
            done = sum(not record.discarded for record in state.compactions)
            return f"Chat({len(state.log.messages)} messages, {done} compactions, {state.dialogue.state})"

    @property
    def system(self) -> str:
        with self._viewing() as state:
            return state.setup.system

    @property
    def tools(self) -> Tools:
        with self._viewing() as state:
            return copy.deepcopy(state.setup.tools)

    @property
    def history(self) -> list[MessageDict]:
        """Every message, as added."""
        with self._viewing() as state:
            return [copy.deepcopy(message.data) for message in state.log.messages]

    @property
    def facts(self) -> list[Card]:
        """The current cards, each with its source and earlier values."""
        with self._viewing() as state:
            return state.log.ledger.cards

    @property
    def summaries(self) -> list[Summary]:
        """The global summary, if there is one, and then the anchors, oldest first."""
        with self._viewing() as state:
            return list(state.memory.summaries)

    @property
    def state(self) -> str:
        with self._viewing() as state:
            return state.dialogue.state

    @property
    def trace(self) -> list[Transition]:
        with self._viewing() as state:
            return [move for reading in state.readings for move in reading.moves]

    @property
    def compactions(self) -> list[Compaction]:
        """A record of each compaction, and of each attempt that called a model and was then `discarded`."""
        with self._viewing() as state:
            return list(state.compactions)

    def add(self, message: Mapping[str, Any]) -> None:
        """Append an OpenAI-style message. `name` and `time` (ISO 8601) are optional."""
        self.extend([message])

    def extend(self, messages: Iterable[Mapping[str, Any]]) -> None:
        """Append several messages: all of them or, if one is refused or the store fails, none."""
        batch = [checked(message) for message in messages]
        with self._open():
            if batch:
                self._scheduler.after_commit = None
                self._store.accept(batch)
                self._scheduler.absorb()

    def context(self, question: str | Mapping[str, Any] | None = None) -> Context:
        """The prompt for the next reply. With a question, as if the user had just asked it; nothing is changed."""
        asked = None if question is None else _from_user(question)
        with self._lock:
            self._store.sync()
            return self._store.state.context(asked)

    def stream(self, message: str | Mapping[str, Any], model: "Model") -> Iterator[str]:
        """One turn: add the user's message, yield the model's reply as it comes, and record it.

        If the model fails, the message stays, and asking the same again does not add it twice.
        """
        if (window := self.policy.window) > model.window:
            raise BudgetError(f"the policy's window of {window:,} tokens is over the model's {model.window:,}")
        asked, pieces = _from_user(message), []
        with self._viewing() as state:
            if [last.data for last in state.log.messages[-1:]] != [asked]:
                self.context(asked)  # a message that cannot fit fails here, before it is added
                self.add(asked)
            prompt, read = self.context().messages, self._store.state.memory
        try:
            for piece in model.stream(prompt, max_tokens=self.policy.reply or 256, tools=self.tools):
                pieces.append(piece)
                yield piece
        finally:
            if pieces:  # what the user saw of an interrupted reply is part of the conversation
                self.add({"role": "assistant", "content": "".join(pieces)})
        with self._lock:
            if self._store.state.memory is read:
                self._scheduler.after_commit = lambda: self._read_ahead(model)
            else:
                self._read_ahead(model)

    def reply(self, message: str | Mapping[str, Any], model: "Model") -> str:
        """`stream`, returning the whole reply."""
        return "".join(self.stream(message, model))

    def fork(self, policy: Policy | None = None, *, retriever: Retriever | None = None) -> "Chat":
        """A copy in memory, as if the same conversation had been held under `policy`. It calls no model."""
        twin = Chat(self.policy if policy is None else policy, tokenizer=self.tokenizer, retriever=retriever)
        with self._viewing() as state:
            twin._store.adopt(forked(state, twin.policy))
        twin.machine = twin._store.state.setup.machine
        return twin

    def find(self, text: str) -> list[int]:
        """The indexes of the messages that hold a text, in any letter case: for when exact wording matters."""
        with self._viewing() as state:
            return [message.index for message in state.log.messages if fold(text) in fold(full_text(message.data))]

    def pin(self, attribute: str, value: str | None = None) -> None:
        """Keep a card in the prompt before all others. With a value, the card is made if need be."""
        self._edit("pin", attribute, value)

    def correct(self, attribute: str, value: str) -> None:
        self._edit("correct", attribute, value)

    def remove(self, attribute: str) -> None:
        """Drop a card. Its message stays in the history; `forget` erases that too."""
        self._edit("remove", attribute, None)

    def instruct(self, system: str | None = None, tools: Tools = None) -> None:
        """Replace the system prompt, the tools or both. `""` and `[]` remove them."""
        with self._open(), self._viewing() as state:
            had = state.setup.system, state.setup.tools
            wanted = checked_instructions(had[0] if system is None else system, had[1] if tools is None else tools)
            if wanted != had:
                with self._store.changing() as current:
                    current.instruct(*wanted)

    def rewind(self, n: int) -> None:
        """Keep the first `n` messages."""
        if isinstance(n, bool) or not isinstance(n, Integral):
            raise InputError(f"rewind takes the number of messages to keep, not {n!r:.60}")
        with self._open():
            self._store.sync()
            if n != len(self._store.state.log.messages):
                self._store.rewind(int(n))
                self._scheduler.after_commit = None
                self._scheduler.abandon()
                self._scheduler.absorb()

    def forget(self, text: str) -> int:
        """Erase a text, in any letter case, from the messages, all that derives from them, and a SQLite file."""
        eraser = Eraser(text)
        with self._open():
            self._store.sync()
            before = self._store.state
            count = self._store.forget(eraser)
            if self._store.state is not before:
                self._scheduler.abandon()
            return count

    def delete(self) -> None:
        """Erase the whole chat from its store, and close it."""
        with self._open():
            self._scheduler.abandon()
            self._store.delete()
        self.close(0)

    def wait(self, timeout: float | None = None) -> bool:
        """Start any compaction that is due, and block until the background is idle. False if time ran out."""
        with self._viewing():
            self._scheduler.schedule()
        return self._scheduler.wait(timeout)

    def close(self, timeout: float = CLOSE_SECONDS) -> None:
        """Release the store. A pending summary gets `timeout` seconds. The chat can still be read."""
        with self._lock:
            if self._closed:
                return
            self._closed, self._scheduler.after_commit = True, None
        try:
            self._scheduler.close(timeout)
        finally:
            with self._lock:
                self._store.close()
        if self._prefill:
            self._prefill.join(timeout)

    @contextmanager
    def _viewing(self) -> Iterator[ChatState]:
        with self._lock:
            with suppress(StoreError):  # what was last seen can be looked at while the store is out of reach
                self._store.sync()
            yield self._store.state

    @contextmanager
    def _open(self) -> Iterator[None]:
        with self._lock:
            if self._closed:
                raise StoreError("the chat is closed")
            yield

    def _edit(self, action: Literal["pin", "correct", "remove"], attribute: str, value: str | None) -> None:
        with self._open(), self._store.changing() as state:
            if value is not None:  # the attribute is the cue that marks a value as secret
                value = state.setup.redact(f"{attribute}: {value}").removeprefix(f"{attribute}: ")
            edit = state.log.ledger.manual(action, attribute, value, len(state.log.messages))
            state.refit(state.memory, "manual", [edit])

    def _read_ahead(self, model: "Model") -> None:
        if not self._closed:
            with suppress(BudgetError):
                state = self._store.state
                self._prefill = start_prefill(model, state.context().messages, state.setup.tools)


def _from_user(message: str | Mapping[str, Any]) -> MessageDict:
    return checked({"role": "user", "content": message} if isinstance(message, str) else message)
