"""The append-only log of a chat, with what is kept up to date message by message."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any, Literal, NamedTuple, TypeVar

from ctxlab.content import encrypted_size
from ctxlab.layers.facts import Ledger, RuleExtractor, Statement
from ctxlab.layers.recall.retriever import Retriever
from ctxlab.layers.steps import is_output
from ctxlab.messages import ERASED, SYSTEM_ROLES, Message, answered_by, content_text, thinking_text
from ctxlab.text.words import has_chinese, words

_MOST_DERIVED = 2**12

Origin = Literal["rule", "model", "manual"]
T = TypeVar("T")


class LedgerEntry(NamedTuple):
    """A statement that entered the ledger when the chat held `at` messages. Only the rules' can be made again."""

    at: int
    origin: Origin
    statement: Statement


def rule_entries(rules: RuleExtractor, message: Message, previous: Message | None) -> list[LedgerEntry]:
    """What the built-in reader finds in a message, less the values that `forget` has erased."""
    found = rules.extract(message, previous)
    kept = [each for each in found if not (ERASED in message.text and each.value and not words(each.value))]
    return [LedgerEntry(message.index + 1, "rule", each) for each in kept]


class Unit(NamedTuple):
    """What enters or leaves the prompt as one: a message, or a tool call with all its results."""

    messages: tuple[Message, ...]
    tokens: int

    @property
    def first(self) -> Message:
        return self.messages[0]

    @property
    def end(self) -> int:
        return self.messages[-1].index


class Log:
    """Compaction and assembly read a log and never change it."""

    def __init__(self, system: str, retriever: Retriever | None, rules: RuleExtractor | None = None) -> None:
        self.rules = rules or RuleExtractor()
        self.system = system
        self.retriever = retriever
        self.shared = False  # by a cohort, whose policies work much out alike
        self.messages: list[Message] = []
        self.start = 0  # system messages that open a chat are part of its system prompt
        self.turns: list[int] = []  # the index of each message in the user's role
        self.requests: list[int] = []  # those of them that no program wrote
        self.outputs: list[int] = []  # the index of each message that a program wrote
        self.totals = [0]  # tokens before each message
        self._units: list[Unit | None] = []  # a unit stands at the place of its last message
        self._awaited: dict[str, list[int]] = {}  # by call id, which may repeat: the calling messages
        self._ends: dict[int, int] = {}  # for each message of a unit of several, the index of the last
        self._answered: dict[int, list[tuple[str, int]]] = {}  # by result: the id and message of each of its calls
        self._openers: list[int | None] = [None]  # `loop_opener` at each size of the log
        self._chinese_lead = 0  # user messages in Chinese, less the others
        self._derived: dict[tuple[Any, ...], Any] = {}  # what `once` has worked out since the last change
        self._settled: dict[tuple[Any, ...], Any] = {}  # and what no later message can change
        self._ledger = Ledger()
        self._entries: list[LedgerEntry] = []
        self._unread: deque[tuple[Message, Sequence[LedgerEntry] | None]] = deque()

    @property
    def ledger(self) -> Ledger:
        """Only `append`, `record` and `restore` may change it."""
        if self._unread:
            self.catch_up()
        return self._ledger

    @property
    def entries(self) -> list[LedgerEntry]:
        """All that has entered the ledger, in order."""
        self.catch_up()
        return self._entries

    @property
    def chinese(self) -> bool:
        """Whether most user messages are in Chinese."""
        return self._chinese_lead > 0

    def system_with(self, message: Message) -> str:
        """The system prompt once this message is added."""
        if message.role not in SYSTEM_ROLES or message.index != self.start:
            return self.system
        text = content_text(message.data)
        return self.system if text == self.system else "\n\n".join(filter(None, (self.system, text)))

    def append(self, message: Message, entries: Sequence[LedgerEntry] | None = ()) -> None:
        """With None for its `entries`, they are read when the ledger is first needed. A short chat never needs it."""
        self._derived.clear()
        self.system = self.system_with(message)
        self.messages.append(message)
        self.totals.append(self.totals[-1] + message.tokens)
        self._openers.append(self._opener_with(message))
        self._units.append(None)
        if message.role in SYSTEM_ROLES and message.index == self.start:
            self.start += 1
            return
        self._join(message)
        if is_output(message, self.messages[-2] if message.index else None):
            self.outputs.append(message.index)
        elif message.role == "user":
            self.requests.append(message.index)
        if message.role == "user":
            self.turns.append(message.index)
            self._chinese_lead += 1 if has_chinese(message.text) else -1
        self._unread.append((message, entries))
        if self.retriever:
            self.retriever.add(message)

    def catch_up(self) -> None:
        """Bring the ledger up to the last message."""
        while self._unread:
            message, entries = self._unread[0]
            if entries is None:
                entries = rule_entries(self.rules, message, self.messages[message.index - 1] if message.index else None)
            self._ledger.mention(message)
            self._unread.popleft()
            self._enter(entries)

    def record(self, entries: Iterable[LedgerEntry]) -> None:
        self.catch_up()
        self._enter(entries)

    def _enter(self, entries: Iterable[LedgerEntry]) -> None:
        for entry in entries:
            self._derived.clear()
            self._entries.append(entry._replace(statement=self._ledger.add(entry.statement)))

    def restore(self, ledger: Ledger, entries: Sequence[LedgerEntry]) -> None:
        """Take on the ledger that these entries made of all the log's messages."""
        self._ledger, self._entries = ledger, list(entries)
        self._unread.clear()
        self._derived.clear()

    def truncate(self, size: int) -> None:
        """Undo `append` for the messages from index `size` on. The caller restores the system, ledger and retriever."""
        self._derived.clear()
        self._settled.clear()
        while len(self.messages) > size:
            message, unit = self.messages.pop(), self._units.pop()
            self.totals.pop()
            self._openers.pop()
            if message.role == "user":
                self.turns.pop()
                self._chinese_lead -= 1 if has_chinese(message.text) else -1
            if unit and len(unit.messages) > 1:
                self._place(unit.messages[:-1])
            self._ends.pop(message.index, None)
            for name, caller in reversed(self._answered.pop(message.index, [])):
                self._awaited[name].append(caller)
            for call in message.calls if unit else ():
                self._awaited[call.id].pop()
        self.start = min(self.start, size)
        for indexes in (self.outputs, self.requests):
            del indexes[bisect_left(indexes, size) :]

    def _join(self, message: Message) -> None:
        """Make a new message a unit, or the end of the unit whose call it answers."""
        for call in message.calls:
            self._awaited.setdefault(call.id, []).append(message.index)
        answered: list[tuple[str, int]] = []
        for name in answered_by(message.data):
            # One message answers the calls of one message; any other result in it is shown as text.
            if (callers := self._awaited.get(name)) and (not answered or callers[-1] == answered[0][1]):
                answered.append((name, callers.pop()))
        if not answered:
            self._units[message.index] = Unit((message,), message.tokens)
            return
        self._answered[message.index] = answered
        earlier = self.unit_of(answered[0][1])
        self._units[earlier.end] = None
        self._place((*earlier.messages, message))

    def _place(self, messages: tuple[Message, ...]) -> None:
        unit = Unit(messages, sum(message.tokens for message in messages))
        self._units[unit.end] = unit
        self._ends |= {message.index: unit.end for message in messages}

    def _opener_with(self, message: Message) -> int | None:
        opener = self._openers[-1]
        if message.role != "assistant":
            return None if message.role == "user" and not answered_by(message.data) else opener
        if not message.calls:
            return None
        if opener is None and (thinking_text(message.data) or encrypted_size(message.data)):
            return message.index
        return opener

    def once(self, key: tuple[Any, ...], work: Callable[[], T], *, settled: bool = False) -> T:
        """`work()`. In a `shared` log the result serves every reader until the log changes, so none may alter it.

        A `settled` result does not depend on later messages, and outlasts them.
        """
        if not self.shared:
            return work()
        kept = self._settled if settled else self._derived
        found: T | None = kept.get(key)
        if found is None:
            if len(kept) >= _MOST_DERIVED:
                kept.clear()
            found = kept[key] = work()
        return found

    def shared_calls(self, work: Callable[..., T]) -> Callable[..., T]:
        """`work` with this log as its first argument. Each call's result is shared, as by `once`."""
        if not self.shared:
            return partial(work, self)
        return self._derived.get((work,)) or self.once((work,), lambda: cache(partial(work, self)))

    def end_of(self, index: int) -> int:
        """The last message of the unit that holds a message."""
        return self._ends.get(index, index)

    def unit_of(self, index: int) -> Unit:
        """The unit that holds a message."""
        message = self.messages[index]
        return self._units[self.end_of(index)] or Unit((message,), message.tokens)

    @property
    def loop_opener(self) -> Unit | None:
        """The call whose thinking opened the tool loop that is still running. Providers need it sent back."""
        return None if self._openers[-1] is None else self.unit_of(self._openers[-1])

    def newest_first(self, since: int = 0) -> Iterator[Unit]:
        """The units that end at `since` or later."""
        return filter(None, reversed(self._units[since:]))
