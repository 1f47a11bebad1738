"""Which cards a prompt shows, and how it marks the values that they replaced."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from ctxlab.layers.facts import KINDS, Card
from ctxlab.layers.facts.cards import ASIDE, PLAIN
from ctxlab.layers.log import Log
from ctxlab.layers.memory import FactLine, Memory
from ctxlab.layers.summaries.notes import Note
from ctxlab.layers.summaries.summary import WRITTEN_WEIGHT, Summary
from ctxlab.prompt.budget import Budget
from ctxlab.prompt.escaping import escaped
from ctxlab.text.memo import remembered
from ctxlab.text.tokens import Tokenizer
from ctxlab.text.words import fold, squeeze

_PASSING = ("detail", "request", "event", ASIDE)  # kinds that a summary tells more densely, and in order
_DOUBT = 0.2  # the chance of a change from which a sentence's note leaves the summaries
_RANKED_CARDS = 400  # far more than a front holds
_SURE, _SURE_PREFERENCE = 0.55, 0.7  # small talk is more often taken for a preference than for any other kind
_LATER_WORDS = re.compile(r" \((?:later said: |后来说：)")
_SOURCE, _TOKENS = attrgetter("source"), attrgetter("tokens")


class _Priced(NamedTuple):
    card: Card
    line: FactLine
    tokens: int


def choose_facts(log: Log, budget: Budget, room: int, *, lasting: bool = False) -> tuple[FactLine, ...]:
    """The front's cards, as far as the room goes, in the order in which they were said."""
    policy = budget.policy
    if not policy.facts:
        return ()
    ranked = log.shared_calls(_ranked)(budget.tokenizer, lasting, policy.fact_turns)
    room = min(room, policy.fact_tokens or room, sum(map(_TOKENS, ranked)))  # rooms that hold all are alike
    return log.once(("facts", lasting, policy.fact_turns, room), lambda: tuple(_fitted(ranked, budget, room)))


def rules_room(log: Log, budget: Budget) -> int:
    """The room in which `choose_facts` would reach every rule of which it is sure."""
    return log.shared_calls(_rules_room)(budget.tokenizer, budget.policy.fact_turns)


def _rules_room(log: Log, tokenizer: Tokenizer, turns: int | None) -> int:
    ranked = log.shared_calls(_ranked)(tokenizer, True, turns)
    rules = (at for at, (card, *_) in enumerate(ranked) if card.kind == "rule" and card.confidence >= _SURE)
    return sum(each.tokens for each in ranked[: max(rules, default=-1) + 1])


def _ranked(log: Log, tokenizer: Tokenizer, lasting: bool, turns: int | None) -> list[_Priced]:
    cards = [card for card in log.ledger.cards if not lasting or card.pinned or card.kind not in _PASSING]
    if turns and len(log.turns) > turns:
        cards = [card for card in cards if card.pinned or card.mentioned >= log.turns[-turns - 1]]
    return [_priced(card, tokenizer) for card in sorted(cards, key=_priority)[:_RANKED_CARDS]]


def _priority(card: Card) -> tuple[bool, int, int, int]:
    """Pinned cards first, then the surest, by kind and then the most recent. Rules bear on every input, and lead."""
    unsure = card.confidence < (_SURE_PREFERENCE if card.kind == "preference" else _SURE)
    doubt = unsure + (card.verbatim and card.confidence < PLAIN)
    kind = KINDS.index(card.kind) if card.kind in KINDS else 0
    return not card.pinned, doubt, kind, -(card.source if card.verbatim else card.mentioned)


def _fitted(cards: Iterable[_Priced], budget: Budget, room: int) -> list[FactLine]:
    """A card is shown with its later quotations or not at all, but a sentence that has its own line is not repeated."""
    lines, shown = [], set[str]()
    for card, line, cost in cards:
        if shown and card.later and (unseen := tuple(e for e in card.later if e.quote not in shown)) != card.later:
            _, line, cost = _priced(replace(card, later=unseen), budget.tokenizer)
        if cost <= room:
            room -= cost
            lines.append(line)
            if card.verbatim:
                shown.add(card.value)
    return sorted(lines, key=_SOURCE)


@remembered(2**10)
def _priced(card: Card, tokenizer: Tokenizer) -> _Priced:
    text = _text(card.line(), tokenizer.special)
    return _Priced(card, FactLine(card.key, text, card.source), tokenizer.count(text) + 1)


def _text(line: str, special: tuple[str, ...]) -> str:
    return "- " + escaped(squeeze(line), special)


def changed(memory: Memory, log: Log, budget: Budget) -> list[_Priced]:
    """The cards that may need an update, being newer than the front."""
    keeps_front = budget.policy.facts and budget.policy.stable_front
    return log.shared_calls(_changed)(budget.tokenizer, memory.facts_at) if keeps_front else []


def updates(
    newer: Sequence[_Priced], memory: Memory, front: Sequence[FactLine], budget: Budget, visible: set[int], room: int
) -> list[FactLine]:
    """Changes to what the front states, and new cards whose message has left the prompt."""
    stated = {line.key: line.text for line in front}
    outdated, new = [], []
    for each in newer:
        card = each.card
        if card.key in stated:
            outdated += [each] if stated[card.key] != each.line.text else []
        elif (card.history and card.history[-1].source < memory.folded) or (
            card.source not in visible and not card.ended
        ):
            new.append(each)
    lines = _corrections(outdated, budget, room)
    room -= sum(budget.tokenizer.count(line.text) + 1 for line in lines)
    return sorted([*lines, *_fitted(sorted(new, key=lambda each: _priority(each.card)), budget, room)], key=_SOURCE)


def _changed(log: Log, tokenizer: Tokenizer, since: int) -> list[_Priced]:
    cards = log.ledger.changed_since(since)
    return [_priced(card, tokenizer) for card in cards if card.kind not in _PASSING or card.pinned]


def _corrections(cards: Sequence[_Priced], budget: Budget, room: int) -> list[FactLine]:
    """The new lines of cards in the front. Those for which there is no room are at least put in doubt."""
    lines = _fitted(cards, budget, room)
    if len(lines) < len(cards):
        lines = _fitted(cards, budget, room // 2)
        left = [card for card, *_ in cards if card.key not in {line.key for line in lines}]
        labels = ", ".join(dict.fromkeys(card.label for card in left))
        doubt = f"可能已变：{labels}" if left[0].chinese else f"May have changed since: {labels}"
        text = _text(doubt, budget.tokenizer.special)
        if budget.tokenizer.count(text) < room // 2:
            lines.append(FactLine("", text, left[-1].source))
    return lines


def remarks(log: Log, index: int) -> tuple[str, ...]:
    """What to say beside a recalled message whose values have since changed, or may have."""
    if not (stated := log.ledger.stated(index)):
        return ()
    replaced = log.ledger.replaced(index)
    found = [
        f"withdrawn: {card.value}" if card.ended else f"since replaced; {card.label} is now {card.value}"
        for card in replaced
    ]
    found += [card.since() for card in stated if card.later and card.later[-1].source > index]
    return tuple(dict.fromkeys(found))


def without_replaced(summary: Summary, log: Log) -> Summary:
    """Drop the notes that state a value which has been replaced, or which later words have put in doubt.

    Where the value made no card, the note is all that the front holds of it. It stays, with the later words beside it.
    """
    in_doubt = log.shared_calls(_in_doubt)
    if not (doubted := {note.source for note in summary.notes if in_doubt(note.source)}):
        return summary
    current = log.shared_calls(_current)
    notes = [current(note) if note.source in doubted else note for note in summary.notes]
    return Summary(summary.first, summary.last, tuple(filter(None, notes)))


def _in_doubt(log: Log, source: int) -> bool:
    return any(card.later or card.history for card in log.ledger.stated(source))


def _current(log: Log, note: Note) -> Note | None:
    """The note with what was said since. A summarizer's notes tell of a whole stretch, so they get no such words."""
    if _outdated(log, note.source, note.text):
        return None
    later = next((card.since() for card in log.ledger.stated(note.source) if card.kind == ASIDE), "")
    text = f"{_LATER_WORDS.split(note.text)[0]} ({later})"
    return replace(note, text=text) if later and note.weight != WRITTEN_WEIGHT and text != note.text else note


def _outdated(log: Log, source: int, text: str) -> bool:
    if not (cards := [card for card in log.ledger.stated(source) if card.kind != ASIDE]):
        return False
    values = [old.value for card in log.ledger.replaced(source) for old in card.history]
    values += [card.value for card in cards if card.later and not card.verbatim]
    # A sentence may have no line of its own, so a faint doubt does not cost it its note.
    doubted = [card.value for card in cards if card.verbatim and any(each.chance > _DOUBT for each in card.later)]
    said = fold(text)
    return any(fold(value).rstrip(".。") in said for value in values + doubted) or any(
        said in fold(sentence) for sentence in doubted
    )


def change_log(log: Log, budget: Budget, room: int) -> str:
    """The log of changed decisions, newest last."""
    listed: list[str] = []
    for change in log.shared_calls(_settled_changes)():
        if (room := room - budget.tokenizer.count(change) - 1) > 0:
            listed.insert(0, change)
    return f"{'变更' if log.chinese else 'Changed'}: {'; '.join(listed)}." if listed else ""


def _settled_changes(log: Log) -> list[str]:
    cards = log.ledger.cards[: -_RANKED_CARDS - 1 : -1]
    return [card.change() for card in cards if card.history and not card.later and not card.verbatim]
