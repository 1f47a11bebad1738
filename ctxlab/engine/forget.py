"""Takes a text out of a chat: out of its messages and edits, after which all the rest is derived again."""

from dataclasses import replace

from ctxlab.engine.eraser import Eraser
from ctxlab.engine.replay import History, rebuilt
from ctxlab.engine.state import ChatState
from ctxlab.layers.facts import Card, Statement
from ctxlab.layers.facts.wording import USER
from ctxlab.layers.log import LedgerEntry
from ctxlab.messages import Message, full_text

_NO_MESSAGE = -1  # among the changed messages, marks a change to the facts alone


def forgotten(state: ChatState, eraser: Eraser) -> tuple[ChatState, int]:
    """A state that holds the text nowhere (the same state if it never did), and how many messages were changed."""
    old = state.log.messages
    cards = [card for card in state.log.ledger.changed_since(0) if eraser.finds(card.value)]
    messages = _erased_messages(old, cards, eraser)
    erased = {new.index for new, before in zip(messages, old, strict=True) if new is not before}
    changed = erased | _summarised_with(state, eraser)

    given = [entry for entry in state.log.entries if entry.origin != "rule"]
    entries = [entry._replace(statement=left) for entry in given if (left := _left(entry.statement, eraser))]
    if entries != given:
        changed.add(_NO_MESSAGE)
    setup = replace(state.setup, system=eraser.text(state.setup.system), tools=eraser.tools(state.setup.tools))
    if not changed and setup == state.setup:
        return state, 0

    entries += [ended for card in cards if (ended := _withdrawal(card, eraser, len(old)))]
    return rebuilt(setup, History(messages, entries, state.memory, state.compactions), changed), len(erased)


def _erased_messages(old: list[Message], cards: list[Card], eraser: Eraser) -> list[Message]:
    messages = [_erased(message, eraser) for message in old]
    for card in cards:
        # A value can be worked out, not quoted: "make it 4,000" gives $4,000. Then its clause is what goes.
        near = slice(max(0, card.source - 1), card.source + 1)
        if card.quote.strip() and card.source < len(old) and messages[near] == old[near]:
            messages[card.source] = _erased(old[card.source], Eraser(card.quote))
    return messages


def _summarised_with(state: ChatState, eraser: Eraser) -> set[int]:
    """The first message of each summary, past or present, that holds the text."""
    texts = {
        (summary.first, text)
        for version in state.memories
        for summary in version.memory.summaries
        for text in (summary.text, *(note.text for note in summary.notes))
    }
    return {first for first, text in texts if eraser.finds(text)}


def _erased(message: Message, eraser: Eraser) -> Message:
    if (data := eraser.message(message.data)) == message.data:
        return message
    redacted = message.text != full_text(message.data)
    return Message.of(data, message.index, text=eraser.text(message.text) if redacted else None)


def _left(statement: Statement, eraser: Eraser) -> Statement | None:
    """A statement goes with the text, unless that is only its speaker's name or the old value which it corrects."""
    if (statement.action == "set" or statement.holds == "one") and eraser.finds(statement.replaces):
        statement = replace(statement, replaces="")
    if statement.subject != USER:
        statement = replace(statement, subject=eraser.name(statement.subject))
    said = (statement.attribute, statement.value, statement.replaces, statement.quote)
    return None if any(map(eraser.finds, said)) else statement


def _withdrawal(card: Card, eraser: Eraser, size: int) -> LedgerEntry | None:
    """Forgetting a card's value must not make the value that it replaced true again."""
    earlier = [old.value for old in card.history if not eraser.finds(old.value)]
    if not earlier or eraser.finds(card.label):
        return None
    ended = Statement(card.attribute, earlier[-1], card.subject, card.kind, 1.0, card.source, action="retract")
    return LedgerEntry(min(size, card.source + 1), "manual", ended)
