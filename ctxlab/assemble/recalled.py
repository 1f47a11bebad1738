"""Chooses how many hits to bring back, and writes them out with speaker and date.

The best few go last and as reported speech. Given a bare transcript there, a small model carries on with the
transcript and does not answer.
"""

import re
from collections.abc import Collection, Sequence
from datetime import date, datetime
from functools import lru_cache
from itertools import groupby

from ctxlab.budget import Budget
from ctxlab.layers.dates import resolve
from ctxlab.layers.passages import BEST, Hit
from ctxlab.log import Log
from ctxlab.messages import Message
from ctxlab.sections import LABELS, day, inert
from ctxlab.text import has_chinese, sentences

_ENOUGH = 0.998  # stop once this much of the chance is in the prompt
_DAY_TOKENS = 12
_MISSES = 8  # hits in a row that do not fit, after which the room counts as full
_PREPOSITION = re.compile(r"\b(?:on|in|since|until|till|by|for|from|of|before|after|during|at|over) $", re.IGNORECASE)
_RESTATED_CHARS = 160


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
            best, sent = len(chosen) < BEST, _sent(message)
            cost = budget.tokenizer.count(_line(message, [hit], log, budget, best=best) + "\n")
            cost += _DAY_TOKENS if sent and not best and sent not in days else 0
            if used + cost > room:
                misses += 1
                continue
            chosen.append(hit)
            said.add(saying)
            days.add(None if best else sent)
            used, misses = used + cost, 0
        chance += hit.chance
    return chosen, used


def lines(hits: Sequence[Hit], log: Log, budget: Budget, chinese: bool) -> list[str]:
    """The lesser messages as they were said, day by day; then the best, the likeliest at the end."""
    parts: dict[int, list[Hit]] = {}
    for hit in hits:
        parts.setdefault(hit.message, []).append(hit)
    ranked, lesser = list(parts), list[str]()
    for sent, messages in groupby((log.messages[index] for index in sorted(ranked[BEST:])), _sent):
        if sent or lesser:
            lesser.append(f"{day(sent, chinese) if sent else '日期不明' if chinese else 'Undated'}:")
        lesser += [_line(message, parts[message.index], log, budget) for message in messages]
    likeliest = sorted(ranked[:BEST], key=lambda index: parts[index][0].chance)
    best = [_line(log.messages[index], parts[index], log, budget, best=True) for index in likeliest]
    label = [LABELS["best"][chinese]] if budget.policy.labels else []
    return [*lesser, "", *label, *best] if lesser else best


def _sent(message: Message) -> date | None:
    return message.time and message.time.date()


def _saying(message: Message, start: int = 0) -> tuple[object, ...]:
    """Equal for a speaker's repeats within a day, which are recalled once."""
    return message.speaker, _sent(message), message.text, start


def _line(message: Message, parts: Sequence[Hit], log: Log, budget: Budget, *, best: bool = False) -> str:
    text, end = "", 0
    for part in sorted(parts):
        text, end = text + ("…" if part.start > end else "") + message.text[part.start : part.end], part.end
    text += "…" if end < len(message.text) else ""
    remarks = list(_readings(text, message.time, best))
    for card in log.ledger.replaced(message.index):
        now = f"since replaced; {card.label} is now {card.value}"
        remarks.append(f"withdrawn: {card.value}" if card.ended else now)
    line = f"- {_reported(message, text)}" if best else f"{message.speaker}: {text}"
    return inert(line + (f" ({'; '.join(remarks)})" if remarks else ""), budget.tokenizer.special)


def _reported(message: Message, text: str) -> str:
    chinese, sent = has_chinese(text), _sent(message)
    if chinese:
        return f"{day(sent, True) + ' ' if sent else ''}{message.speaker}: “{text}”"
    speaker = message.name or f"the {message.role}"
    return (
        f'On {day(sent, False)}, {speaker} said: "{text}"'
        if sent
        else f'{message.name or speaker.capitalize()} said: "{text}"'
    )


@lru_cache(maxsize=2**12)
def _readings(text: str, sent: datetime | None, restate: bool) -> tuple[str, ...]:
    """What each relative date means. Restated in its sentence, it is what a small model will copy into an answer."""
    found = []
    for sentence in sentences(text) if resolve(text, sent) else ():
        for dated in resolve(sentence, sent):
            before, after = sentence[: dated.start], sentence[dated.end :].rstrip(".!。！")
            if not restate or len(sentence) > _RESTATED_CHARS or has_chinese(sentence):
                found.append(f"{dated.text} = {dated.reading}")
                continue
            reading = f"the {dated.reading}" if dated.reading.startswith("week") else dated.reading
            joint = "" if _PREPOSITION.search(before) else "on " if dated.precision in ("day", "weekend") else "in "
            found.append(f"that is: {before}{joint}{reading}{after}")
    return tuple(found)
