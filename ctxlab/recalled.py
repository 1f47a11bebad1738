"""Chooses how many hits to bring back, and writes them out with speaker and date."""

from collections.abc import Collection, Sequence
from itertools import groupby

from ctxlab.budget import Budget
from ctxlab.layers.dates import resolve
from ctxlab.layers.passages import Hit
from ctxlab.log import Log
from ctxlab.messages import Message
from ctxlab.sections import day, inert

_ENOUGH = 0.985  # stop once this much of the chance is in the prompt
_DAY_TOKENS = 10
_MISSES = 8  # hits in a row that do not fit, after which the room counts as full


def choose(hits: Sequence[Hit], log: Log, budget: Budget, room: int, visible: Collection[int]) -> tuple[list[Hit], int]:
    """The best hits that are not in the prompt already, and about what they cost."""
    chosen, days, used, chance, misses = [], set(), 0, 0.0, 0
    for hit in hits:
        if (chance >= _ENOUGH and budget.policy.recall_gate) or misses > _MISSES:
            break
        if hit.message not in visible:
            message = log.messages[hit.message]
            sent = message.time and message.time.date()
            cost = budget.tokenizer.count(_line(message, [hit], log, budget)) + 1
            cost += _DAY_TOKENS if sent and sent not in days else 0
            if used + cost > room:
                misses += 1
                continue
            chosen.append(hit)
            days.add(sent)
            used, misses = used + cost, 0
        chance += hit.chance
    return chosen, used


def lines(hits: Sequence[Hit], log: Log, budget: Budget, chinese: bool) -> list[str]:
    """Messages in order within each day. The day of the best hit goes last, where a model reads most closely."""
    days: dict[str, list[Hit]] = {}
    for hit in sorted(hits, key=lambda hit: -hit.chance):
        sent = log.messages[hit.message].time
        days.setdefault(
            f"On {day(sent, False)}:" if sent and not chinese else day(sent, True) if sent else "", []
        ).append(hit)
    written = []
    for heading, found in sorted(reversed(days.items()), key=lambda item: item[0] != ""):
        written += [heading] if heading else []
        for index, parts in groupby(sorted(found), lambda hit: hit.message):
            written.append(_line(log.messages[index], list(parts), log, budget))
    return written


def _line(message: Message, parts: Sequence[Hit], log: Log, budget: Budget) -> str:
    text, end = "", 0
    for part in parts:
        text, end = text + ("…" if part.start > end else "") + message.text[part.start : part.end], part.end
    text += "…" if end < len(message.text) else ""
    remarks = [f"{dated.text} = {dated.reading}" for dated in resolve(text, message.time)] if message.time else []
    for card in log.ledger.replaced(message.index):
        remarks.append(
            f"withdrawn: {card.value}" if card.ended else f"since replaced; {card.label} is now {card.value}"
        )
    line = f"{message.speaker}: {text}" + (f" ({'; '.join(remarks)})" if remarks else "")
    return inert(line, budget.tokenizer.special)
