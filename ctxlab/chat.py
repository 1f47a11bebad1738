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
from ctxlab.layers.facts import Card, Extractor, edits
from ctxlab.layers.memory import Compaction
from ctxlab.layers.recall.retriever import Retriever
from ctxlab.layers.summaries.summary import Summarizer, Summary
from ctxlab.messages import MessageDict, checked, full_text
from ctxlab.policy import Policy
from ctxlab.prompt.context import Context
from ctxlab.redact import Redactor
from ctxlab.stores import ChatId, Location, open_store
from ctxlab.text import memo
from ctxlab.text.tokens import Tools
from ctxlab.text.words import fold

if TYPE_CHECKING:
    from ctxlab.models import Model

CLOSE_SECONDS = 5.0


class Chat:
    """A conversation that builds the prompt for its next reply within a token budget.

    It keeps every message. As they outgrow the budget, the prompt holds facts, summaries, old messages that the input
    calls for, and the latest turns. Threads may share a chat, and `with` closes it. When a stored chat is opened
    again, a policy, system prompt, tools, tokenizer, machine or redactor that is left out is the one that it had.

    Args:
        policy: The window, the room for the reply and how the budget is shared. By default `Policy()`.
        system: The system prompt. It opens every prompt, and is never cut.
        tokenizer: What to count with: a hub name, a folder, an OpenAI model's name, a tokenizer object, or a function
            that counts a string's tokens. The default is SmolLM2's; name your model's for an exact count.
        tools: Tool schemas, which count against the budget.
        store: The path of a SQLite file, or a PostgreSQL URL. Without one the chat lives in memory.
        id: Which chat of the store this is: a text, a number or a UUID.
        summarizer: Writes the summaries, in the background, such as `ctxlab.models.ModelSummarizer`. By default no
            model is called.
        extractor: Finds more facts at each compaction, such as `ctxlab.models.ModelExtractor`.
        retriever: Your own index of old messages, in place of the built-in one.
        machine: Your own dialogue states, such as `Machine.default().extend(...)`.
        redactor: Your own patterns of secrets to keep out of memory.

    Attributes:
        id: As given.
        policy: The policy in force.
        tokenizer: The loaded tokenizer.
        machine: The dialogue state machine.

    Example:
        >>> chat = Chat(Policy(window=2048), system="Be brief.")
        >>> chat.add({"role": "user", "content": "I work at Birch."})
        >>> prompt = chat.context()  # send prompt.messages to any model
        >>> chat.add({"role": "assistant", "content": "Noted."})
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
        """The system prompt. `instruct` changes it."""
        with self._viewing() as state:
            return state.setup.system

    @property
    def tools(self) -> Tools:
        """A copy of the tool schemas, or None. `instruct` changes them."""
        with self._viewing() as state:
            return copy.deepcopy(state.setup.tools)

    @property
    def history(self) -> list[MessageDict]:
        """A copy of every message, as added. Other members name a message by its index here."""
        with self._viewing() as state:
            return [copy.deepcopy(message.data) for message in state.log.messages]

    @property
    def facts(self) -> list[Card]:
        """The current fact cards, each with its `attribute`, `value`, `source` message and `history` of values."""
        with self._viewing() as state:
            return state.log.ledger.cards

    @property
    def summaries(self) -> list[Summary]:
        """The summaries in the prompt, oldest first, each with its `text` and its `first` and `last` message."""
        with self._viewing() as state:
            return list(state.memory.summaries)

    @property
    def state(self) -> str:
        """The name of the dialogue state, such as "RESPONDING"."""
        with self._viewing() as state:
            return state.dialogue.state

    @property
    def trace(self) -> list[Transition]:
        """Each change of dialogue state, with its message's `index`, its `source`, `target` and `reason`."""
        with self._viewing() as state:
            return [move for reading in state.readings for move in reading.moves]

    @property
    def compactions(self) -> list[Compaction]:
        """A record of each compaction, and of each attempt that called a model and was then `discarded`."""
        with self._viewing() as state:
            return list(state.compactions)

    def add(self, message: Mapping[str, Any]) -> None:
        """Append a message, and compact if that is due. In a store, the message is on disk when this returns.

        Args:
            message: A dict with `role` and `content`, in OpenAI's, Anthropic's or Bedrock's form, or such an object of
                their SDKs. `name` and `time` (ISO 8601) are optional. An assistant with a `name` is read as a second
                person, so leave it off a model's replies.

        Example:
            >>> Chat().add({"role": "user", "content": "I moved last week.", "time": "2024-05-24T09:30"})
        """
        self.extend([message])

    def extend(self, messages: Iterable[Mapping[str, Any]]) -> None:
        """Append several messages: all of them or, if one is refused or the store fails, none.

        Args:
            messages: Each as for `add`. The result is the same as adding them one by one, and comes sooner.

        Example:
            >>> Chat().extend([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}])
        """
        batch = [checked(message) for message in messages]
        with self._open():
            if batch:
                self._scheduler.after_commit = None
                self._store.accept(batch)
                self._scheduler.absorb()

    def context(self, question: str | Mapping[str, Any] | None = None) -> Context:
        """The prompt for the next reply. It changes nothing.

        Args:
            question: A text or a message. The prompt is then as if the user had just sent it.

        Returns:
            A `Context`, whose `messages` go to the model and whose `explain()` says what is in and out.

        Raises:
            BudgetError: If the input cannot fit beside the system prompt.

        Example:
            >>> prompt = Chat().context("Where do I work?")
            >>> prompt.tokens <= prompt.budget
            True
        """
        asked = None if question is None else _from_user(question)
        with self._lock:
            self._store.sync()
            return self._store.state.prompt(asked).context

    def stream(self, message: str | Mapping[str, Any], model: "Model") -> Iterator[str]:
        """One turn: add the user's message, yield the model's reply as it comes, and record it.

        If the model fails, the message stays, and asking the same again does not add it twice.

        Args:
            message: The user's text or message.
            model: A `ctxlab.models.Local` or `Endpoint`.

        Example:
            >>> for piece in chat.stream("Where do I work?", model):  # doctest: +SKIP
            ...     print(piece, end="")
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
        """One turn, as `stream`, returning the whole reply.

        Args:
            message: The user's text or message.
            model: A `ctxlab.models.Local` or `Endpoint`.

        Example:
            >>> chat.reply("Where do I work?", model)  # doctest: +SKIP
        """
        return "".join(self.stream(message, model))

    def fork(self, policy: Policy | None = None, *, retriever: Retriever | None = None) -> "Chat":
        """A copy in memory, as if the same conversation had been held under `policy`. It calls no model.

        Edited cards and summaries that a model wrote are kept. A later `forget` reaches only the chat it is called on.

        Args:
            policy: By default this chat's.
            retriever: The copy's own index. By default the built-in one.

        Example:
            >>> Chat().fork(Policy(window=1024)).policy.window
            1024
        """
        twin = Chat(self.policy if policy is None else policy, tokenizer=self.tokenizer, retriever=retriever)
        with self._viewing() as state:
            twin._store.adopt(forked(state, twin.policy))
        twin.machine = twin._store.state.setup.machine
        return twin

    def find(self, text: str) -> list[int]:
        """The indexes of the messages that hold a text, in any letter case: for when exact wording matters.

        Args:
            text: What to look for, in contents and tool calls.

        Example:
            >>> chat = Chat()
            >>> chat.add({"role": "user", "content": "Order A-17 is late."})
            >>> chat.find("a-17")
            [0]
        """
        with self._viewing() as state:
            return [message.index for message in state.log.messages if fold(text) in fold(full_text(message.data))]

    def pin(self, attribute: str, value: str | None = None) -> None:
        """Keep a fact card in the prompt before all others.

        Args:
            attribute: Names the card, by its attribute or its value.
            value: With one, the card gets this value, and is made if need be.

        Example:
            >>> Chat().pin("allergy", "peanuts")
        """
        self._edit("pin", attribute, value)

    def correct(self, attribute: str, value: str) -> None:
        """Give a fact card a new value. The old one goes into its history.

        Args:
            attribute: Names the card, by its attribute or its value.
            value: The new value.

        Example:
            >>> chat = Chat()
            >>> chat.pin("budget", "$5,000")
            >>> chat.correct("budget", "$4,000")
            >>> chat.facts[0].value
            '$4,000'
        """
        self._edit("correct", attribute, value)

    def remove(self, attribute: str) -> None:
        """Drop a fact card. Its message stays in the history; `forget` erases that too.

        Args:
            attribute: Names the card, by its attribute or its value.

        Example:
            >>> chat = Chat()
            >>> chat.pin("seat", "aisle")
            >>> chat.remove("seat")
        """
        self._edit("remove", attribute, None)

    def instruct(self, system: str | None = None, tools: Tools = None) -> None:
        """Replace the system prompt, the tools or both, for every handle of the chat.

        Args:
            system: The new system prompt. None keeps it, and `""` removes it.
            tools: The new tool schemas. None keeps them, and `[]` removes them.

        Example:
            >>> Chat(system="Be brief.").instruct("Be thorough.")
        """
        with self._open(), self._viewing() as state:
            had = state.setup.system, state.setup.tools
            wanted = checked_instructions(had[0] if system is None else system, had[1] if tools is None else tools)
            if wanted != had:
                with self._store.changing() as current:
                    current.instruct(*wanted)

    def rewind(self, n: int) -> None:
        """Go back to when the chat held `n` messages, as if the rest had never been added: to edit or regenerate.

        Facts, summaries and the dialogue state go back too, so later pins and corrections are undone. The system
        prompt and the tools stay, and so does the effect of `forget`.

        Args:
            n: How many messages to keep, from 0 to all of them.

        Example:
            >>> chat = Chat()
            >>> chat.extend([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Go away."}])
            >>> chat.rewind(1)
            >>> chat.history
            [{'role': 'user', 'content': 'Hi'}]
        """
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
        """Erase a text from the messages, the instructions, all that derives from them, and a SQLite file's bytes.

        Args:
            text: What to erase. Letter case and spacing make no difference. `[…]` takes its place.

        Returns:
            How many messages were changed. 0 means that none held the text in these words.

        Example:
            >>> chat = Chat()
            >>> chat.add({"role": "user", "content": "Ring 07700 900123."})
            >>> chat.forget("07700900123"), chat.history[0]["content"]
            (1, 'Ring […].')
        """
        eraser = Eraser(text)
        with self._open():
            self._store.sync()
            before = self._store.state
            count = self._store.forget(eraser)
            if self._store.state is not before:
                self._scheduler.abandon()
            memo.clear_all()
            return count

    def delete(self) -> None:
        """Erase the whole chat from its store, and close it.

        Example:
            >>> Chat().delete()
        """
        with self._open():
            self._scheduler.abandon()
            self._store.delete()
            memo.clear_all()
        self.close(0)

    def wait(self, timeout: float | None = None) -> bool:
        """Start any compaction that is due, and block until the background is idle.

        Args:
            timeout: The most seconds to wait. By default there is no limit.

        Returns:
            False if time ran out.

        Example:
            >>> Chat().wait(10)
            True
        """
        with self._viewing():
            self._scheduler.schedule()
        return self._scheduler.wait(timeout)

    def close(self, timeout: float = CLOSE_SECONDS) -> None:
        """Release the store. The chat can still be read, but not changed.

        Args:
            timeout: Seconds for a summary that a model is writing. After that the model-free one stands in.

        Example:
            >>> with Chat() as chat:  # closes it
            ...     chat.add({"role": "user", "content": "Hi"})
        """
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
            edit = edits.edit(state.log.ledger.cards, action, attribute, value, len(state.log.messages))
            state.refit(state.memory, "manual", [edit])

    def _read_ahead(self, model: "Model") -> None:
        if not self._closed:
            with suppress(BudgetError):
                state = self._store.state
                self._prefill = start_prefill(model, state.prompt().messages, state.setup.tools)


def _from_user(message: str | Mapping[str, Any]) -> MessageDict:
    return checked({"role": "user", "content": message} if isinstance(message, str) else message)
