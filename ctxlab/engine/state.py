"""All that a chat holds, and the steps that change it. Locks and storage lie above."""

import json
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, Literal, NamedTuple

from ctxlab.content import valid_unicode
from ctxlab.engine.checkpoints import Checkpoint, Checkpoints
from ctxlab.errors import InputError, PolicyError
from ctxlab.fsm import Dialogue, Machine, Transition
from ctxlab.layers.facts import RuleExtractor, Statement
from ctxlab.layers.log import Log
from ctxlab.layers.memory import Compaction, Memory
from ctxlab.layers.recall.retriever import Retriever
from ctxlab.messages import Message, MessageDict, full_text
from ctxlab.policy import Policy
from ctxlab.prompt.assembly import Present, assemble
from ctxlab.prompt.budget import Budget
from ctxlab.prompt.context import Context
from ctxlab.prompt.front import refit
from ctxlab.redact import Redactor
from ctxlab.text.tokens import TemplateTokenizer, Tokenizer, Tools, load_tokenizer
from ctxlab.text.words import has_chinese, words

ERASED = "[…]"  # stands where `forget` took text out
READING_FIELDS = ("redact", "facts", "pass_through", "image_tokens")  # all of a policy that `ChatState.read` heeds
_ECHO_MESSAGES = 3  # a secret is looked for again this many messages after it, or after the question for it

Origin = Literal["rule", "model", "manual"]


def checked_instructions(system: str, tools: Tools) -> tuple[str, Tools]:
    """The system prompt, and a private copy of the tool schemas. One schema on its own counts as a list of one."""
    if not isinstance(system, str):
        raise InputError(f"system must be text, not {type(system).__name__}")
    try:
        listed = [dict(tools)] if isinstance(tools, Mapping) and tools else list(tools or ())
        schemas = json.loads(valid_unicode(json.dumps(listed, ensure_ascii=False)))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"tools must be a list of JSON schemas: {error}") from error
    for schema in schemas:
        if not isinstance(schema, dict):
            raise InputError(f"tools must be a list of JSON schemas, each a dict, not {type(schema).__name__}")
    return valid_unicode(system), schemas or None


@dataclass(frozen=True)
class Setup:
    """What a chat is opened with."""

    policy: Policy
    system: str
    tools: Tools
    tokenizer: Tokenizer
    machine: Machine
    redactor: Redactor
    named: bool  # the tokenizer can be loaded again from its name

    @classmethod
    def of(
        cls,
        policy: Policy | None = None,
        system: str = "",
        tools: Tools = None,
        tokenizer: Any = None,
        machine: Machine | None = None,
        redactor: Redactor | None = None,
    ) -> "Setup":
        if not isinstance(policy := Policy() if policy is None else policy, Policy):
            raise PolicyError(f"policy must be a ctxlab.Policy, not {type(policy).__name__}; see Policy.load")
        system, tools = checked_instructions(system, tools)
        loaded = load_tokenizer(tokenizer)
        named = isinstance(tokenizer, str | PathLike | None) or isinstance(loaded, TemplateTokenizer)
        machine = machine or Machine.default(policy.pass_through)
        return cls(policy, system, tools, loaded, machine, redactor or Redactor(), named)

    def redact(self, text: str, previous: str | Sequence[str] = "") -> str:
        return self.redactor.redact(text, previous) if self.policy.redact else text

    def budget(self, system: str) -> Budget:
        return Budget.of(self.policy, self.tokenizer, system, self.tools)


class LedgerEntry(NamedTuple):
    """A statement that entered the ledger when the chat held `at` messages. Only the rules' can be made again."""

    at: int
    origin: Origin
    statement: Statement


class Reading(NamedTuple):
    """A message with all that is read from it."""

    message: Message
    dialogue: Dialogue  # after it
    moves: Sequence[Transition]
    entries: Sequence[LedgerEntry] = ()


class MemoryVersion(NamedTuple):
    """The memory that a chat took on when it held `at` messages."""

    at: int
    memory: Memory


_NO_MEMORY = Memory()


class ChatState:
    """Changes come in two steps: `read` can refuse and alters nothing, and `append` cannot refuse."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.budget = setup.budget(setup.system)
        self.log = Log(setup.system, None)
        self.readings: list[Reading] = []
        self.entries: list[LedgerEntry] = []
        self.memories: list[MemoryVersion] = []  # for `rewind`; a database loads the earlier ones only when needed
        self.compactions: list[Compaction] = []
        self.checkpoints = Checkpoints()
        self.rewinds = 0
        self.backlog: deque[Reading] = deque()  # accepted, and appended one by one so that compaction runs between
        self._rules = RuleExtractor()

    @property
    def memory(self) -> Memory:
        return self.memories[-1].memory if self.memories else _NO_MEMORY

    @property
    def dialogue(self) -> Dialogue:
        return self.readings[-1].dialogue if self.readings else self.setup.machine.start()

    @property
    def version(self) -> tuple[int, int]:
        """Changes with each message and each edit of the facts."""
        return len(self.log.messages), len(self.entries)

    def read(self, batch: Sequence[MessageDict], texts: Sequence[str] = ()) -> list[Reading]:
        """The readings of messages that are about to be added. `texts` stand in for the messages' own."""
        setup, dialogue, readings = self.setup, self.dialogue, []
        earlier = self.log.messages[-_ECHO_MESSAGES:]
        for data, text in zip(batch, texts or map(full_text, batch), strict=True):
            message = self._message(data, text, earlier)
            found = self._rules.extract(message, earlier[-1] if earlier else None) if setup.policy.facts else ()
            entries = [LedgerEntry(message.index + 1, "rule", each) for each in found if not _erased(each, message)]
            dialogue, moves = setup.machine.step(dialogue, message)
            readings.append(Reading(message, dialogue, moves, entries))
            earlier.append(message)
        if len(self.log.messages) == self.log.start:  # system messages that open the chat must fit its budget
            setup.budget(_opening(setup.system, [*self.log.messages, *(each.message for each in readings)]))
        return readings

    def append(self, reading: Reading) -> None:
        self._append_message(reading)
        self.record(reading.entries)

    def drain(self) -> None:
        """Append the whole backlog, with no compaction between."""
        while self.backlog:
            self.append(self.backlog.popleft())

    def record(self, entries: Iterable[LedgerEntry]) -> None:
        for entry in entries:
            self.log.ledger.add(entry.statement)
            self.entries.append(entry)

    def replay(self, readings: Iterable[Reading], entries: Iterable[LedgerEntry]) -> None:
        """Append messages, and record each of `entries` (in place of the readings' own) at its turn among them."""
        waiting = deque(entries)
        for reading in readings:
            while waiting and waiting[0].at <= reading.message.index:
                self.record([waiting.popleft()])
            self._append_message(reading)
        self.record(waiting)

    def restore(self, checkpoint: Checkpoint) -> None:
        """Take on the ledger of a checkpoint. The state must hold just the messages and entries that it counts."""
        self.log.ledger = checkpoint.ledger.copy()
        self.checkpoints.end_with(checkpoint)
        self.instruct(self.setup.system, self.setup.tools)

    def refit(self, memory: Memory, origin: Origin = "model", statements: Iterable[Statement] = ()) -> None:
        """Take in new statements, and make `memory`, fitted to the facts as they then stand, the chat's own."""
        at = len(self.log.messages)
        self.record(LedgerEntry(at, origin, statement) for statement in statements)
        self.memories.append(MemoryVersion(at, refit(memory, self.log, self.budget)))

    def instruct(self, system: str, tools: Tools) -> None:
        """Change the system prompt and the tools."""
        setup, opening = replace(self.setup, system=system, tools=tools), _opening(system, self.log.messages)
        self.budget, self.setup, self.log.system = setup.budget(opening), setup, opening

    def attach(self, retriever: Retriever | None, since: int = 0) -> None:
        """Recall through a retriever that holds the messages before `since`."""
        self.log.retriever = retriever
        if retriever is not None:
            for message in self.log.messages[max(since, self.log.start) :]:
                retriever.add(message)

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        """Covers what compactions, edits and `instruct` change."""
        setup, budget, system = self.setup, self.budget, self.log.system
        ledger = self.log.ledger.copy()
        entries, memories, compactions = len(self.entries), len(self.memories), len(self.compactions)
        try:
            yield
        except BaseException:
            self.setup, self.budget, self.log.system, self.log.ledger = setup, budget, system, ledger
            del self.entries[entries:], self.memories[memories:], self.compactions[compactions:]
            raise

    def context(self, question: MessageDict | None = None) -> Context:
        log, dialogue, asked = self.log, self.dialogue, None
        machine, place = self.setup.machine, self.setup.policy.marker
        if question is not None:
            asked = self._message(question, full_text(question), log.messages)
            dialogue = machine.step(dialogue, asked)[0]
        latest = asked or (log.messages[log.turns[-1]] if log.turns else None)
        chinese = bool(latest and has_chinese(latest.text))
        marker = machine.marker(dialogue, chinese) if place != "off" else ""
        if place == "system":
            marker = f"{machine.patch(dialogue, chinese)}\n{marker}".lstrip()
        return assemble(self.memory, log, self.budget, Present(dialogue.state, marker, asked))

    def _append_message(self, reading: Reading) -> None:
        log = self.log
        self.checkpoints.offer(len(log.messages), len(self.entries), log.ledger)
        if (system := log.system_with(reading.message)) != log.system:
            self.budget = self.setup.budget(system)
        log.append(reading.message)
        self.readings.append(reading)

    def _message(self, data: MessageDict, text: str, earlier: Sequence[Message]) -> Message:
        setup = self.setup
        text = setup.redact(text, [full_text(message.data) for message in earlier[-_ECHO_MESSAGES:]])
        tokens = setup.tokenizer.count_message(data, setup.policy.image_tokens)
        return Message.of(data, earlier[-1].index + 1 if earlier else 0, text=text, tokens=tokens)


def _opening(system: str, messages: Iterable[Message]) -> str:
    """The system prompt, with the system messages that open the chat."""
    log = Log(system, None)
    for message in messages:
        log.append(message)
        if log.start < len(log.messages):
            break
    return log.system


def _erased(statement: Statement, message: Message) -> bool:
    return ERASED in message.text and bool(statement.value) and not words(statement.value)
