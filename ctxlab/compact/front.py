"""Fits facts and summaries into the front of the prompt."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ctxlab.budget import Budget
from ctxlab.layers.facts import KINDS, Card
from ctxlab.layers.notes import Note
from ctxlab.layers.summaries import Summary, best_notes, keeping, render
from ctxlab.log import Log
from ctxlab.memory import FactLine, Memory
from ctxlab.sections import day, inert, section
from ctxlab.text import fold

_CHANGES = 0.1  # of the summaries' room, for the log of changed decisions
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
    return "- " + inert(card.line(), budget.tokenizer.special)


def facts_room(memory: Memory, log: Log, budget: Budget) -> int:
    """The facts' part of the front, in proportion to their share."""
    policy = budget.policy
    front = budget.front(log.totals[memory.folded])
    if policy.lend and not policy.summaries:
        return front
    return int(front * policy.facts_share / (policy.facts_share + policy.summaries_share or 1))


def refit(memory: Memory, log: Log, budget: Budget) -> Memory:
    """The memory with today's facts, and its summaries cut to the room that those leave."""
    policy, count = budget.policy, budget.tokenizer.count
    memory = replace(memory, chinese=log.chinese, facts_at=len(log.messages))

    def size(name: str, lines: Sequence[str]) -> int:
        return count(section(name, lines, chinese=memory.chinese, labels=policy.labels)) + 2 if lines else 0

    front, own = budget.front(log.totals[memory.folded]), facts_room(memory, log, budget)
    facts = choose_facts(log, budget, own - size("facts", [""]), lasting=policy.summaries and policy.lend)
    room = front - size("facts", [line.text for line in facts]) if policy.lend else budget.allowance("summaries")
    changes = _changes(log, budget, int(_CHANGES * room)) if memory.overall else ""
    known = [changes, *(line.text for line in facts if policy.stable_front)]
    current = [_without_replaced(summary, log) for summary in memory.summaries]
    borrowed = front - budget.allowance("facts") - budget.allowance("summaries")
    chosen = best_notes(current, room - count(changes), known, count, borrowed)
    # Labels and headings cost tokens that depend on which notes stay, so drop the least until the text fits.
    while True:
        summaries = [
            _written(each, log, budget, "" if at else changes) for at, each in enumerate(keeping(current, chosen))
        ]
        used = size("summaries", [summary.text for summary in summaries if summary.text])
        if (over := used - room) <= 0 or not (chosen or changes):
            break
        changes = changes if chosen else ""
        while chosen and over > 0:
            over -= chosen.pop()[1]
    if policy.lend:
        spare = max(front - borrowed - used, min(budget.allowance("facts"), front - used)) - size("facts", [""])
        more = choose_facts(log, budget, spare)
        facts = more if set(facts) <= set(more) else facts
    return replace(
        memory,
        overall=summaries[0] if memory.overall else None,
        anchors=tuple(summaries[bool(memory.overall) :]),
        facts=facts,
        tokens=used
        + size("facts", [line.text for line in facts])
        + sum(log.messages[index].tokens for index in memory.important),
    )


def _without_replaced(summary: Summary, log: Log) -> Summary:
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


def _changes(log: Log, budget: Budget, room: int) -> str:
    """The log of changed decisions, newest last."""
    changed: list[str] = []
    for card in log.ledger.cards[: -_RANKED_CARDS - 1 : -1]:
        if card.history and (room := room - budget.tokenizer.count(card.change()) - 1) > 0:
            changed.insert(0, card.change())
    return f"{'变更' if log.chinese else 'Changed'}: {'; '.join(changed)}." if changed else ""


def _written(summary: Summary, log: Log, budget: Budget, changes: str) -> Summary:
    body = " ".join(filter(None, (render(summary.notes, budget.policy.summary_style), changes)))
    if not body:
        return Summary(summary.first, summary.last, summary.notes)
    first, last = (bisect_left(log.turns, index + 1) for index in (summary.first, summary.last))
    heading = f"第{max(1, first)}-{last}轮" if log.chinese else f"Turns {max(1, first)}-{last}"
    if sent := log.messages[summary.last].time:
        heading += f"，至{day(sent, True)}" if log.chinese else f", to {day(sent, False)}"
    text = inert(f"{heading}. {body}", budget.tokenizer.special)
    return Summary(summary.first, summary.last, summary.notes, text, budget.tokenizer.count(text))
