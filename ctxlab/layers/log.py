"""The append-only log of a chat, with what is kept up to date message by message."""

from collections.abc import Iterator
from typing import NamedTuple

from ctxlab.layers.facts import Ledger
from ctxlab.layers.recall.retriever import Retriever
from ctxlab.messages import SYSTEM_ROLES, Message, content_text
from ctxlab.text.words import has_chinese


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

    def __init__(self, system: str, retriever: Retriever | None) -> None:
        self.system = system
        self.retriever = retriever
        self.ledger = Ledger()
        self.messages: list[Message] = []
        self.start = 0  # system messages that open a chat are part of its system prompt
        self.turns: list[int] = []  # the index of each user message
        self.names: dict[str, None] = {}  # of the people who have spoken
        self.totals = [0]  # tokens before each message
        self._units: list[Unit | None] = []  # a unit stands at the place of its last message
        self._awaited: dict[str | None, list[int]] = {}  # by call id, which may repeat: the calling messages
        self._ends: dict[int, int] = {}
        self._script = 0

    @property
    def chinese(self) -> bool:
        """Whether most user messages are in Chinese."""
        return self._script > 0

    def system_with(self, message: Message) -> str:
        """The system prompt once this message is added."""
        if message.role not in SYSTEM_ROLES or message.index != self.start:
            return self.system
        text = content_text(message.data)
        return self.system if text == self.system else "\n\n".join(filter(None, (self.system, text)))

    def append(self, message: Message) -> None:
        self.system = self.system_with(message)
        self.messages.append(message)
        self.totals.append(self.totals[-1] + message.tokens)
        if message.role in SYSTEM_ROLES and message.index == self.start:
            self.start += 1
            self._units.append(None)
            return
        self._units.append(self._unit_of(message))
        if message.role == "user":
            self.turns.append(message.index)
            self._script += 1 if has_chinese(message.text) else -1
        if message.name and message.from_person:
            self.names.setdefault(message.name)
        self.ledger.mention(message)
        if self.retriever:
            self.retriever.add(message)

    def _unit_of(self, message: Message) -> Unit:
        for call in message.data.get("tool_calls") or ():
            self._awaited.setdefault(call.get("id"), []).append(message.index)
        if message.role == "tool" and (callers := self._awaited.get(message.data.get("tool_call_id"))):
            caller = callers.pop()
            place, self._ends[caller] = self._ends.get(caller, caller), message.index
            if unit := self._units[place]:
                self._units[place] = None
                return Unit((*unit.messages, message), unit.tokens + message.tokens)
        return Unit((message,), message.tokens)

    def newest_first(self, since: int = 0) -> Iterator[Unit]:
        """The units that end at `since` or later."""
        return filter(None, (self._units[place] for place in range(len(self._units) - 1, since - 1, -1)))
