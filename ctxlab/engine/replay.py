"""Derives a chat again from its messages: after `forget`, and under another policy, tokenizer or version of ctxlab.

A chat that no model has summarised is replayed, so it ends as a new chat would that was given the same messages.
What a model wrote is kept, except where its source has changed; model-free notes take over there.
"""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ctxlab.engine import compaction
from ctxlab.engine.state import READING_FIELDS, ChatState, Reading, Setup
from ctxlab.fsm import Machine
from ctxlab.layers.log import LedgerEntry, Log
from ctxlab.layers.memory import Compaction, Memory
from ctxlab.layers.summaries.notes import Note, take_notes
from ctxlab.layers.summaries.summary import Summary
from ctxlab.layers.summaries.written import ModelCalls
from ctxlab.messages import Message
from ctxlab.policy import Policy


class History(NamedTuple):
    """What a chat is derived from."""

    messages: Sequence[Message]
    entries: Sequence[LedgerEntry]
    memory: Memory
    compactions: Sequence[Compaction]


def rebuilt(setup: Setup, history: History, changed: Set[int] = frozenset()) -> ChatState:
    """`changed` holds the indexes of messages that were not as they are now when the memory was written."""
    # Redaction starts from the redacted text, so a secret stays hidden though its cue or its pattern is gone.
    texts = [message.text for message in history.messages] if setup.policy.redact else []
    readings = ChatState(setup).read([message.data for message in history.messages], texts)
    reworded = {old.index for old, new in zip(history.messages, readings, strict=True) if old.text != new.message.text}
    return _replayed(setup, history, readings, changed | reworded)


def forked(state: ChatState, policy: Policy) -> ChatState:
    """The same chat under a policy. What was read from its messages is kept, if the policy would read them alike."""
    old, history = state.setup, History(state.log.messages, state.log.entries, state.memory, state.compactions)
    usual = old.machine is Machine.default(old.policy.pass_through)
    setup = replace(old, policy=policy, machine=Machine.default(policy.pass_through) if usual else old.machine)
    if any(getattr(policy, name) != getattr(old.policy, name) for name in READING_FIELDS):
        return rebuilt(setup, history)
    found = defaultdict(list)
    for entry in history.entries:
        if entry.origin == "rule":
            found[entry.at - 1].append(entry)
    readings = [
        Reading(message, dialogue, moves, found.get(message.index, ()))
        for message, dialogue, moves, _ in state.readings
    ]
    return _replayed(setup, history, readings, frozenset())


def _replayed(setup: Setup, history: History, readings: Sequence[Reading], changed: Set[int]) -> ChatState:
    state, kept = ChatState(setup), _kept_entries(history, changed)
    written = history.memory.folded > 0 and any(record.summarizer_calls for record in history.compactions)
    written_at = max((record.at for record in history.compactions if not record.discarded), default=len(readings))
    for at in range(len(readings) + 1):
        if at:
            state.append(readings[at - 1])
        if not written:
            compact_if_due(state)
        elif at == written_at:
            state.compactions += history.compactions
            state.refit(_renewed(history.memory, state.log.messages, changed))
        if at in kept:
            state.log.record(kept[at])
            if not written or at >= written_at:
                state.refit(state.memory)
    return state


def _kept_entries(history: History, changed: Set[int]) -> dict[int, list[LedgerEntry]]:
    """By the chat's length: the user's own edits, and what a model found in messages that have not changed."""
    kept = defaultdict(list)
    for entry in history.entries:
        source = entry.statement.source
        if entry.origin == "manual" or (entry.origin == "model" and changed.isdisjoint((source - 1, source))):
            kept[entry.at].append(entry._replace(statement=replace(entry.statement, verdicts=None)))
    return kept


def compact_if_due(state: ChatState) -> None:
    """Compact at once, with no model."""
    if plan := compaction.plan(state.memory, state.log, state.budget):
        setup, at = state.setup, len(state.log.messages)
        no_models = ModelCalls(None, None, setup.policy.summary_timeout, setup.redact)
        state.refit(compaction.write(plan, setup.policy, no_models, partial(_notes, state.log))[0])
        state.compactions.append(Compaction(at, plan.rounds[0][0].index, plan.end - 1, plan.held))


def _notes(log: Log, messages: Sequence[Message]) -> list[Note]:
    return log.once(("notes", messages[0].index, len(messages)), lambda: take_notes(messages), settled=True)


def _renewed(memory: Memory, messages: Sequence[Message], changed: Set[int]) -> Memory:
    def noted(summary: Summary) -> Summary:
        return model_free_summary(messages, summary.first, summary.last)

    anchors = (noted(a) if any(a.first <= index <= a.last for index in changed) else a for a in memory.anchors)
    # The global summary is written from the facts too, and those may come from any message.
    overall = noted(memory.overall) if memory.overall and changed else memory.overall
    return replace(memory, anchors=tuple(anchors), overall=overall)


def model_free_summary(messages: Sequence[Message], first: int, last: int) -> Summary:
    return Summary(first, last, tuple(take_notes(messages[first : last + 1])))
