"""All that a chat holds, and the steps that change it. Locks and storage lie above."""

import json
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, NamedTuple

from ctxlab.content import valid_unicode
from ctxlab.engine.checkpoints import Checkpoint, Checkpoints
from ctxlab.errors import InputError, PolicyError
from ctxlab.fsm import Dialogue, Machine, Transition
from ctxlab.layers.facts import RuleExtractor, Statement
from ctxlab.layers.log import LedgerEntry, Log, Origin, rule_entries
from ctxlab.layers.memory import NO_MEMORY, Compaction, Memory
from ctxlab.layers.recall.retriever import Retriever
from ctxlab.messages import SYSTEM_ROLES, Message, MessageDict, full_text
from ctxlab.policy import Policy
from ctxlab.prompt.assembly import Present, Prompt, assemble
from ctxlab.prompt.budget import Budget
from ctxlab.prompt.front import refit
from ctxlab.redact import Redactor
from ctxlab.text.tokens import TemplateTokenizer, Tokenizer, Tools, load_tokenizer
from ctxlab.text.words import has_chinese

# All of a policy that `ChatState.read` heeds.
READING_FIELDS = ("redact", "facts", "embeds_facts", "pass_through", "image_tokens")
_ECHO_MESSAGES = 3  # a secret is looked for again this many messages after it, or after the question for it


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


class Reading(NamedTuple):
    """A message with all that is read from it."""

    message: Message
    dialogue: Dialogue  # after it
    moves: Sequence[Transition]
    entries: Sequence[LedgerEntry] | None = ()  # None leaves them for the log to read


class MemoryVersion(NamedTuple):
    """The memory that a chat took on when it held `at` messages."""

    at: int
    memory: Memory


class ChatState:
    """Changes come in two steps: `read` can refuse and alters nothing, and `append` cannot refuse."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.budget = setup.budget(setup.system)
        self.log = Log(setup.system, None, RuleExtractor(embeds=setup.policy.embeds_facts))
        self.readings: list[Reading] = []
        self.memories: list[MemoryVersion] = []  # for `rewind`; a database loads the earlier ones only when needed
        self.compactions: list[Compaction] = []
        self.checkpoints = Checkpoints()
        self.rewinds = 0
        self.backlog: deque[Reading] = deque()  # accepted, and appended one by one so that compaction runs between

    @property
    def memory(self) -> Memory:
        return self.memories[-1].memory if self.memories else NO_MEMORY

    @property
    def dialogue(self) -> Dialogue:
        return self.readings[-1].dialogue if self.readings else self.setup.machine.start()

    @property
    def version(self) -> tuple[int, int]:
        """Changes with each message and each edit of the facts."""
        return len(self.log.messages), len(self.log.entries)

    def read(self, batch: Sequence[MessageDict], texts: Sequence[str] = (), *, lazy: bool = False) -> list[Reading]:
        """The readings of messages that are about to be added. `texts` stand in for the messages' own.

        If `lazy`, their facts wait until the ledger is needed.
        """
        setup, dialogue, readings = self.setup, self.dialogue, []
        earlier = self.log.messages[-_ECHO_MESSAGES:]
        for data, text in zip(batch, texts or map(full_text, batch), strict=True):
            message = self._message(data, text, earlier)
            entries: Sequence[LedgerEntry] | None = ()
            if setup.policy.facts:
                entries = None if lazy else rule_entries(self.log.rules, message, earlier[-1] if earlier else None)
            dialogue, moves = setup.machine.step(dialogue, message)
            readings.append(Reading(message, dialogue, moves, entries))
            earlier.append(message)
        if len(self.log.messages) == self.log.start and batch and batch[0]["role"] in SYSTEM_ROLES:
            # System messages that open the chat must fit its budget.
            setup.budget(_opening(setup.system, [*self.log.messages, *(each.message for each in readings)]))
        return readings

    def judged(self, readings: Iterable[Reading]) -> Iterator[Reading]:
        """The readings with the verdicts that the ledger will reach, so that whoever loads them runs no model."""
        ledger = self.log.ledger.copy()
        for reading in readings:
            ledger.mention(reading.message)
            entries = [entry._replace(statement=ledger.add(entry.statement)) for entry in reading.entries or ()]
            yield reading._replace(entries=entries)

    def append(self, reading: Reading) -> None:
        log = self.log
        self.checkpoints.offer(len(log.messages), log)
        if (system := log.system_with(reading.message)) != log.system:
            self.budget = self.setup.budget(system)
        log.append(reading.message, reading.entries)
        self.readings.append(reading)

    def drain(self) -> None:
        """Append the whole backlog, with no compaction between."""
        while self.backlog:
            self.append(self.backlog.popleft())

    def replay(self, readings: Iterable[Reading], entries: Iterable[LedgerEntry]) -> None:
        """Append messages, and record each of `entries` (in place of the readings' own) at its turn among them."""
        waiting = deque(entries)
        for reading in readings:
            while waiting and waiting[0].at <= reading.message.index:
                self.log.record([waiting.popleft()])
            self.append(reading._replace(entries=()))
        self.log.record(waiting)

    def restore(self, checkpoint: Checkpoint, entries: Sequence[LedgerEntry]) -> None:
        """Take on a checkpoint's ledger, and as many `entries` as it counts. The log must hold just its messages."""
        self.log.restore(checkpoint.ledger.copy(), entries[: checkpoint.statements])
        self.checkpoints.end_with(checkpoint)
        self.instruct(self.setup.system, self.setup.tools)

    def refit(self, memory: Memory, origin: Origin = "model", statements: Iterable[Statement] = ()) -> None:
        """Take in new statements, and make `memory`, fitted to the facts as they then stand, the chat's own."""
        at = len(self.log.messages)
        self.log.record(LedgerEntry(at, origin, statement) for statement in statements)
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
        entries, memories, compactions = len(self.log.entries), len(self.memories), len(self.compactions)
        try:
            yield
        except BaseException:
            self.setup, self.budget, self.log.system = setup, budget, system
            self.log.restore(ledger, self.log.entries[:entries])
            del self.memories[memories:], self.compactions[compactions:]
            raise

    def prompt(self, question: MessageDict | None = None) -> Prompt:
        log = self.log
        asked, dialogue = (None, self.dialogue) if question is None else self._asked(question)
        machine, place = self.setup.machine, self.setup.policy.marker
        latest = asked or (log.messages[log.turns[-1]] if log.turns else None)
        chinese = bool(latest and has_chinese(latest.text))
        marker = machine.marker(dialogue, chinese) if place != "off" else ""
        if place == "system":
            marker = f"{machine.patch(dialogue, chinese)}\n{marker}".lstrip()
        return assemble(self.memory, log, self.budget, Present(dialogue.state, marker, asked))

    def _asked(self, question: MessageDict) -> tuple[Message, Dialogue]:
        """A question as the next message, and the dialogue after it."""

        def read() -> tuple[Message, Dialogue]:
            asked = self._message(question, full_text(question), self.log.messages)
            return asked, self.setup.machine.step(self.dialogue, asked)[0]

        return self.log.once(("asked", repr(question)), read)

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
