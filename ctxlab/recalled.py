"""Chooses how many hits to bring back, and writes them out with speaker and date."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date, datetime
from functools import lru_cache
from itertools import groupby

from ctxlab.budget import Budget
from ctxlab.layers.dates import resolve
from ctxlab.layers.passages import Hit
from ctxlab.log import Log
from ctxlab.messages import Message
from ctxlab.sections import LABELS, day, inert

_ENOUGH = 0.99  # stop once this much of the chance is in the prompt
_BEST = 4  # messages that go last, best at the end, where a small model reads most closely
_DAY_TOKENS = 12
_MISSES = 8  # hits in a row that do not fit, after which the room counts as full


def choose(hits: Sequence[Hit], log: Log, budget: Budget, room: int, visible: Collection[int]) -> tuple[list[Hit], int]:
    """The best hits that are not in the prompt already, and about what they cost."""
    chosen: list[Hit] = []
    said = {_saying(log.messages[index]) for index in visible if index < len(log.messages)}
    days, used, chance, misses = set(), 0, 0.0, 0
    for hit in hits:
        if (chance >= _ENOUGH and budget.policy.recall_gate) or misses > _MISSES:
            break
        message = log.messages[hit.message]
        if hit.message not in visible and (saying := _saying(message, hit.start)) not in said:
            sent = _sent(message)
            cost = budget.tokenizer.count(_line(message, [hit], log, budget) + "\n")
            cost += _DAY_TOKENS if sent and (sent not in days or len(chosen) < 2 * _BEST) else 0
            if used + cost > room:
                misses += 1
                continue
            chosen.append(hit)
            said.add(saying)
            days.add(sent)
            used, misses = used + cost, 0
        chance += hit.chance
    return chosen, used


def lines(hits: Sequence[Hit], log: Log, budget: Budget, chinese: bool) -> list[str]:
    """The lesser messages in the order in which they were said, then the best few."""
    parts: dict[int, list[Hit]] = {}
    for hit in sorted(hits, key=lambda hit: -hit.chance):
        parts.setdefault(hit.message, []).append(hit)

    def dated(indexes: Iterable[int]) -> list[str]:
        written: list[str] = []
        for sent, messages in groupby((log.messages[index] for index in indexes), _sent):
            if sent or written:
                written.append(_heading(sent, chinese))
            written += [_line(message, sorted(parts[message.index]), log, budget) for message in messages]
        return written

    ranked = list(parts)
    lesser, best = dated(sorted(ranked[_BEST:])), dated(reversed(ranked[:_BEST]))
    return [*lesser, "", *LABELS["best"][chinese : chinese + budget.policy.labels], *best] if lesser else best


def _sent(message: Message) -> date | None:
    return message.time and message.time.date()


def _saying(message: Message, start: int = 0) -> tuple[object, ...]:
    """Equal for a speaker's repeats within a day, which are recalled once."""
    return message.speaker, _sent(message), message.text, start


def _heading(sent: date | None, chinese: bool) -> str:
    if chinese:
        return f"{day(sent, True) if sent else '日期不明'}："
    return f"On {day(sent, False)}:" if sent else "Undated:"


@lru_cache(maxsize=2**12)
def _readings(text: str, sent: datetime | None) -> tuple[str, ...]:
    return tuple(f"{dated.text} = {dated.reading}" for dated in resolve(text, sent))


def _line(message: Message, parts: Sequence[Hit], log: Log, budget: Budget) -> str:
    text, end = "", 0
    for part in parts:
        text, end = text + ("…" if part.start > end else "") + message.text[part.start : part.end], part.end
    text += "…" if end < len(message.text) else ""
    remarks = list(_readings(text, message.time))
    for card in log.ledger.replaced(message.index):
        remarks.append(
            f"withdrawn: {card.value}" if card.ended else f"since replaced; {card.label} is now {card.value}"
        )
    line = f"{message.speaker}: {text}" + (f" ({'; '.join(remarks)})" if remarks else "")
    return inert(line, budget.tokenizer.special)
