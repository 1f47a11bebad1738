"""Which cards a prompt shows, and how it marks the values that they replaced."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ctxlab.layers.facts import KINDS, Card
from ctxlab.layers.log import Log
from ctxlab.layers.memory import FactLine, Memory
from ctxlab.layers.summaries.notes import Note
from ctxlab.layers.summaries.summary import Summary
from ctxlab.prompt.budget import Budget
from ctxlab.prompt.escaping import escaped
from ctxlab.text.words import fold, squeeze

_PASSING = ("detail", "request", "event")  # kinds that a summary tells more densely, and in order
_RANKED_CARDS = 400  # the most recent; with pinned cards, far more than a front holds


def choose_facts(log: Log, budget: Budget, room: int, *, lasting: bool = False) -> tuple[FactLine, ...]:
    """Pinned cards first, then by kind, then the most recently mentioned, as far as the room goes."""
    policy = budget.policy
    if not policy.facts:
        return ()
    cards = [card for card in log.ledger.cards if not lasting or card.pinned or card.kind not in _PASSING]
    if policy.fact_turns and len(log.turns) > policy.fact_turns:
        since = log.turns[-policy.fact_turns - 1]
        cards = [card for card in cards if card.pinned or card.mentioned >= since]
    cards.sort(key=lambda card: (not card.pinned, _rank(card), -card.mentioned))
    room = min(room, policy.fact_tokens or room)
    return tuple(sorted(fact_lines(cards[:_RANKED_CARDS], budget, room), key=lambda line: line.source))


def _rank(card: Card) -> int:
    return KINDS.index(card.kind) if card.kind in KINDS else 0


def fact_lines(cards: Iterable[Card], budget: Budget, room: int) -> list[FactLine]:
    lines = []
    for card in cards:
        text = fact_text(card, budget)
        if (cost := budget.tokenizer.count(text) + 1) <= room:
            room -= cost
            lines.append(FactLine(card.key, text, card.source))
    return lines


def fact_text(card: Card, budget: Budget) -> str:
    return "- " + escaped(squeeze(card.line()), budget.tokenizer.special)


def updates(
    memory: Memory, front: Sequence[FactLine], log: Log, budget: Budget, visible: set[int], room: int
) -> list[FactLine]:
    """Changes to what the front states, and new facts whose message has left the prompt."""
    if not (budget.policy.facts and budget.policy.stable_front):
        return []
    stated = {line.key for line in front}
    news = [
        card
        for card in reversed(log.ledger.changed_since(memory.facts_at))
        if card.key in stated
        or (card.history and card.history[-1].source < memory.folded)
        or (card.source not in visible and not card.ended)
    ]
    news.sort(key=lambda card: card.key not in stated)
    lines = [line for line in fact_lines(news, budget, room) if line not in front]
    return sorted(lines, key=lambda line: line.source)


def remarks(log: Log, index: int) -> tuple[str, ...]:
    """What to say beside a recalled message whose values have since changed."""
    return tuple(
        f"withdrawn: {card.value}" if card.ended else f"since replaced; {card.label} is now {card.value}"
        for card in log.ledger.replaced(index)
    )


def without_replaced(summary: Summary, log: Log) -> Summary:
    """Drop the notes that state a lasting fact's old value. An earlier booking's details stay true of it."""

    def outdated(note: Note) -> bool:
        return bool(cards := log.ledger.replaced(note.source)) and any(
            earlier.source == note.source and fold(earlier.value) in fold(note.text)
            for card in cards
            if card.kind not in _PASSING
            for earlier in card.history
        )

    kept = [note for note in summary.notes if not outdated(note)]
    return summary if len(kept) == len(summary.notes) else replace(summary, notes=tuple(kept))


def change_log(log: Log, budget: Budget, room: int) -> str:
    """The log of changed decisions, newest last."""
    changed: list[str] = []
    for card in log.ledger.cards[: -_RANKED_CARDS - 1 : -1]:
        if card.history and (room := room - budget.tokenizer.count(card.change()) - 1) > 0:
            changed.insert(0, card.change())
    return f"{'变更' if log.chinese else 'Changed'}: {'; '.join(changed)}." if changed else ""
