"""Derives a chat again from its messages: after `forget`, and under another policy, tokenizer or version of ctxlab.

A chat that no model has summarised is replayed, so it ends as a new chat would that was given the same messages.
What a model wrote is kept, except where its source has changed; model-free notes take over there.
"""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from ctxlab.engine import compaction
from ctxlab.engine.eraser import Eraser
from ctxlab.engine.state import READING_FIELDS, ChatState, Entry, Setup, Stated
from ctxlab.fsm import Machine
from ctxlab.layers.facts import Card, Statement
from ctxlab.layers.facts.wording import USER
from ctxlab.layers.memory import Compaction, Memory
from ctxlab.layers.summaries.notes import take_notes
from ctxlab.layers.summaries.summary import Summary
from ctxlab.layers.summaries.written import ModelCalls
from ctxlab.messages import Message, full_text
from ctxlab.policy import Policy

_NO_MESSAGE = -1  # marks a change to the facts alone


class History(NamedTuple):
    messages: Sequence[Message]
    statements: Sequence[Stated]
    memory: Memory
    compactions: Sequence[Compaction]


def rebuilt(setup: Setup, history: History, changed: Set[int] = frozenset()) -> ChatState:
    """`changed` holds the indexes of messages that were not as they are now when the memory was written."""
    # Redaction starts from the redacted text, so a secret stays hidden though its cue or its pattern is gone.
    texts = [message.text for message in history.messages] if setup.policy.redact else []
    entries = ChatState(setup).read([message.data for message in history.messages], texts)
    changed = changed | {
        old.index for old, new in zip(history.messages, entries, strict=True) if old.text != new[0].text
    }
    return _replayed(setup, history, entries, changed)


def forked(state: ChatState, policy: Policy) -> ChatState:
    """The same chat under a policy. What was read from its messages is kept, if the policy would read them alike."""
    old, history = state.setup, History(state.log.messages, state.statements, state.memory, state.compactions)
    usual = old.machine is Machine.default(old.policy.pass_through)
    setup = replace(old, policy=policy, machine=Machine.default(policy.pass_through) if usual else old.machine)
    if any(getattr(policy, name) != getattr(old.policy, name) for name in READING_FIELDS):
        return rebuilt(setup, history)
    found = defaultdict(list)
    for stated in state.statements:
        if stated.origin == "rule":
            found[stated.at - 1].append(stated)
    entries = [Entry(message, found.get(message.index, ()), state.dialogue, ()) for message in history.messages]
    twin = _replayed(setup, history, entries, frozenset())
    twin.trace += state.trace
    return twin


def _replayed(setup: Setup, history: History, entries: Sequence[Entry], changed: Set[int]) -> ChatState:
    state, kept = ChatState(setup), defaultdict(list)
    for stated in history.statements:
        source = stated.statement.source
        if stated.origin == "manual" or (stated.origin == "model" and changed.isdisjoint((source - 1, source))):
            kept[stated.at].append(stated)
    written = history.memory.folded > 0 and any(record.summarizer_calls for record in history.compactions)
    for at in range(len(entries) + 1):
        if at:
            state.append(entries[at - 1])
        if not written and (plan := compaction.plan(state.memory, state.log, state.budget)):
            writer = ModelCalls(None, None, setup.policy.summary_timeout, setup.redact)
            state.refit(compaction.write(plan, setup.policy, writer)[0])
            state.compactions.append(Compaction(at, plan.rounds[0][0].index, plan.end - 1, plan.held))
        for stated in kept.get(at, ()):
            state.state([stated])
            if not written:
                state.refit(state.memory)
    if written:
        state.compactions += history.compactions
        state.refit(_renewed(history.memory, state.log.messages, changed))
    return state


def _renewed(memory: Memory, messages: Sequence[Message], changed: Set[int]) -> Memory:
    def noted(summary: Summary) -> Summary:
        return Summary(summary.first, summary.last, tuple(take_notes(messages[summary.first : summary.last + 1])))

    anchors = (noted(a) if any(a.first <= index <= a.last for index in changed) else a for a in memory.anchors)
    # The global summary is written from the facts too, and those may come from any message.
    overall = noted(memory.overall) if memory.overall and changed else memory.overall
    return replace(memory, anchors=tuple(anchors), overall=overall)


def forgotten(state: ChatState, eraser: Eraser) -> ChatState:
    """A state that holds the text nowhere; the same state if it never did."""
    old, cards = state.log.messages, [card for card in state.log.ledger.changed_since(0) if eraser.finds(card.value)]
    messages = [_erased(message, eraser) for message in old]
    for card in cards:
        # A value can be worked out, not quoted: "make it 4,000" gives $4,000. Then its clause is what goes.
        near = slice(max(0, card.source - 1), card.source + 1)
        if card.quote.strip() and card.source < len(old) and messages[near] == old[near]:
            messages[card.source] = _erased(old[card.source], Eraser(card.quote))
    changed = {new.index for new, before in zip(messages, old, strict=True) if new is not before}
    changed |= {each.first for each in state.memory.summaries if eraser.finds(each.text)}
    changed |= {each.first for each in state.memory.summaries for note in each.notes if eraser.finds(note.text)}
    given = [stated for stated in state.statements if stated.origin != "rule"]
    statements = [stated._replace(statement=left) for stated in given if (left := _left(stated.statement, eraser))]
    if statements != given:
        changed.add(_NO_MESSAGE)
    setup = replace(state.setup, system=eraser.text(state.setup.system), tools=eraser.request(state.setup.tools))
    if not changed and setup == state.setup:
        return state
    statements += [ended for card in cards if (ended := _withdrawal(card, eraser, len(old)))]
    return rebuilt(setup, History(messages, statements, state.memory, state.compactions), changed)


def _erased(message: Message, eraser: Eraser) -> Message:
    if (data := eraser.message(message.data)) == message.data:
        return message
    redacted = message.text != full_text(message.data)
    return Message.of(data, message.index, text=eraser.text(message.text) if redacted else None)


def _left(statement: Statement, eraser: Eraser) -> Statement | None:
    """A statement goes with the text, unless that is only its speaker's name or the old value which it corrects."""
    if statement.action == "set" and eraser.finds(statement.replaces):
        statement = replace(statement, replaces="")
    if statement.subject != USER:
        statement = replace(statement, subject=eraser.name(statement.subject))
    said = (statement.attribute, statement.value, statement.replaces, statement.quote, statement.topic)
    return None if any(map(eraser.finds, said)) else statement


def _withdrawal(card: Card, eraser: Eraser, size: int) -> Stated | None:
    """Forgetting a card's value must not make the value that it replaced true again."""
    earlier = [old.value for old in card.history if not eraser.finds(old.value)]
    if not earlier or eraser.finds(card.label):
        return None
    ended = Statement(card.attribute, earlier[-1], card.subject, card.kind, 1.0, card.source, action="retract")
    return Stated(min(size, card.source + 1), "manual", ended)
