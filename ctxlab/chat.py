"""A conversation and its memory: the one mutable object."""

import copy
import json
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

from ctxlab import compact
from ctxlab.assemble import Turn, assemble
from ctxlab.budget import Budget
from ctxlab.context import Context
from ctxlab.embed import load_embedder
from ctxlab.errors import InputError, PolicyError
from ctxlab.front import refit
from ctxlab.fsm import Machine, Transition
from ctxlab.layers.facts import Card, Extractor, RuleExtractor
from ctxlab.layers.recall import HybridRetriever, Retriever
from ctxlab.layers.summaries import Summarizer, Summary
from ctxlab.layers.written import Writer
from ctxlab.log import Log
from ctxlab.memory import Compaction, Memory
from ctxlab.messages import Message, MessageDict, checked, full_text
from ctxlab.policy import Policy
from ctxlab.redact import Redactor
from ctxlab.text import fold, has_chinese
from ctxlab.tokens import Tools, load_tokenizer

if TYPE_CHECKING:
    from ctxlab.models import Model


class Chat:
    """Holds every message, and builds the prompt for the next reply within the policy's budget."""

    def __init__(
        self,
        policy: Policy | None = None,
        *,
        system: str = "",
        tokenizer: Any = None,
        tools: Tools = None,
        summarizer: Summarizer | None = None,
        extractor: Extractor | None = None,
        retriever: Retriever | None = None,
        machine: Machine | None = None,
        redactor: Redactor | None = None,
    ) -> None:
        self.policy = policy = Policy() if policy is None else policy
        if not isinstance(policy, Policy):
            raise PolicyError(f"policy must be a ctxlab.Policy, not {type(policy).__name__}; see Policy.load")
        if not isinstance(system := system or "", str):
            raise InputError(f"system must be text, not {type(system).__name__}")
        try:
            self.tools: Tools = json.loads(json.dumps(list(tools))) if tools else None
        except (TypeError, ValueError) as error:
            raise InputError(f"tools must be a list of JSON schemas: {error}") from error
        self.tokenizer = load_tokenizer(tokenizer)
        self.machine = machine or Machine.default(policy.pass_through)
        self._summarizer, self._extractor, self._rules = summarizer, extractor, RuleExtractor()
        self._redactor = redactor or Redactor()
        if retriever is None and policy.recall:
            dense = policy.embedder != "none" and policy.dense_weight
            retriever = HybridRetriever(policy, load_embedder(policy.embedder) if dense else None)
        self._budget = Budget.of(policy, self.tokenizer, system, self.tools)
        self._log, self._memory, self._dialogue = Log(system, retriever), Memory(), self.machine.start()
        self._trace: list[Transition] = []
        self._compactions: list[Compaction] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def __repr__(self) -> str:
        return f"Chat({len(self._log.messages)} messages, {len(self._compactions)} compactions, {self.state})"

    @property
    def history(self) -> list[MessageDict]:
        """Every message, as added."""
        return [copy.deepcopy(message.data) for message in self._log.messages]

    @property
    def facts(self) -> list[Card]:
        """The current cards, each with its source and earlier values."""
        return self._log.ledger.cards

    @property
    def summaries(self) -> list[Summary]:
        """The global summary, if there is one, and then the anchors, oldest first."""
        return list(self._memory.summaries)

    @property
    def state(self) -> str:
        return self._dialogue.state

    @property
    def trace(self) -> list[Transition]:
        return list(self._trace)

    @property
    def compactions(self) -> list[Compaction]:
        return list(self._compactions)

    def add(self, message: Mapping[str, Any]) -> None:
        """Append an OpenAI-style message. `name` and `time` (ISO 8601) are optional."""
        self.extend([message])

    def extend(self, messages: Iterable[Mapping[str, Any]]) -> None:
        """Append several messages. If one is malformed, none is added."""
        for data in [checked(message) for message in messages]:
            log, message = self._log, self._message(data)
            if (system := log.system_with(message)) != log.system:
                self._budget = Budget.of(self.policy, self.tokenizer, system, self.tools)
            previous = log.messages[-1] if log.messages else None
            log.append(message)
            for statement in self._rules.extract(message, previous) if self.policy.facts else ():
                log.ledger.add(statement)
            self._dialogue, moves = self.machine.step(self._dialogue, message)
            self._trace += moves
            self._compact()

    def context(self, question: str | Mapping[str, Any] | None = None) -> Context:
        """The prompt for the next reply. With a question, as if the user had just asked it; nothing is changed."""
        dialogue, asked = self._dialogue, None
        if question is not None:
            asked = self._message(checked(_from_user(question)))
            dialogue = self.machine.step(dialogue, asked)[0]
        log = self._log
        latest = asked or (log.messages[log.turns[-1]] if log.turns else None)
        chinese = bool(latest and has_chinese(latest.text))
        marker = self.machine.marker(dialogue, chinese) if self.policy.marker != "off" else ""
        if self.policy.marker == "system":
            marker = f"{self.machine.patch(dialogue, chinese)}\n{marker}".lstrip()
        return assemble(self._memory, log, self._budget, Turn(dialogue.state, marker, asked))

    def stream(self, message: str | Mapping[str, Any], model: "Model") -> Iterator[str]:
        """One turn: add the user's message, yield the model's reply as it comes, and record it."""
        self.context(message)  # a message that cannot fit fails here, before it is added
        self.add(_from_user(message))
        pieces = []
        try:
            for piece in model.stream(self.context().messages, max_tokens=self.policy.reply or 256, tools=self.tools):
                pieces.append(piece)
                yield piece
        finally:
            if pieces:  # what the user saw of an interrupted reply is part of the conversation
                self.add({"role": "assistant", "content": "".join(pieces)})

    def reply(self, message: str | Mapping[str, Any], model: "Model") -> str:
        """`stream`, returning the whole reply."""
        return "".join(self.stream(message, model))

    def find(self, text: str) -> list[int]:
        """The indexes of the messages that hold a text, in any letter case: for when exact wording matters."""
        return [message.index for message in self._log.messages if fold(text) in fold(full_text(message.data))]

    def pin(self, attribute: str, value: str | None = None) -> None:
        """Keep a card in the prompt before all others. With a value, the card is made if need be."""
        self._edit("pin", attribute, value)

    def correct(self, attribute: str, value: str) -> None:
        self._edit("correct", attribute, value)

    def remove(self, attribute: str) -> None:
        """Drop a card. Its message stays in the history; `forget` erases that too."""
        self._edit("remove", attribute, None)

    def wait(self) -> None:
        """Block until background compaction is idle."""

    def _edit(self, action: Literal["pin", "correct", "remove"], attribute: str, value: str | None) -> None:
        ledger = self._log.ledger
        ledger.add(ledger.manual(action, attribute, value and self._redact(str(value)), len(self._log.messages)))
        self._memory = refit(self._memory, self._log, self._budget)

    def _redact(self, text: str, previous: str = "") -> str:
        return self._redactor.redact(text, previous) if self.policy.redact else text

    def _message(self, data: MessageDict) -> Message:
        earlier = self._log.messages
        text = self._redact(full_text(data), full_text(earlier[-1].data) if earlier else "")
        tokens = self.tokenizer.count_message(data, self.policy.image_tokens)
        return Message.of(data, len(earlier), text=text, tokens=tokens)

    def _compact(self) -> None:
        log = self._log
        if not (plan := compact.plan(self._memory, log, self._budget)):
            return
        began = time.perf_counter()
        writer = Writer(self._summarizer, self._extractor, self.policy.summary_timeout, self._redact)
        written, statements = compact.write(plan, self.policy, writer)
        for statement in statements:
            log.ledger.add(statement)
        self._memory = refit(written, log, self._budget)
        record = Compaction(
            len(log.messages), plan.rounds[0][0].index, plan.end - 1, plan.held, writer.calls, writer.failures
        )
        self._compactions.append(replace(record, seconds=time.perf_counter() - began))
        if isinstance(log.retriever, HybridRetriever):
            log.retriever.catch_up()


def _from_user(message: str | Mapping[str, Any]) -> Mapping[str, Any]:
    return {"role": "user", "content": message} if isinstance(message, str) else message
