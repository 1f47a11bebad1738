"""Chooses how many hits to bring back, and writes them out with speaker and date.

The best few go last, each as a paragraph of reported speech. Given a bare transcript there, a small model carries on
with the transcript and does not answer; given a list, it copies whole items.
"""

import re
from collections.abc import Collection, Sequence
from datetime import date, datetime
from functools import lru_cache
from itertools import groupby

from ctxlab.layers.dates import resolve
from ctxlab.layers.log import Log
from ctxlab.layers.recall.need import Need
from ctxlab.layers.recall.passages import BEST, Hit
from ctxlab.messages import Message
from ctxlab.prompt import facts
from ctxlab.prompt.budget import Budget
from ctxlab.prompt.escaping import escaped
from ctxlab.prompt.sections import LABELS, day
from ctxlab.text.words import has_chinese, sentences, squeeze

_LEAST_CHANCE = 0.01  # a hit is fetched if a whole budget of hits as dear would add this much chance
_LIKELY = 0.2  # a hit with this chance of answering a question is not held to the need's share
_MISSES = 8  # hits in a row that do not fit, after which the room counts as full
_PREPOSITION = re.compile(r"\b(?:on|in|since|until|till|by|for|from|of|before|after|during|at|over) $", re.IGNORECASE)
_RESTATED_CHARS = 160


def choose(
    hits: Sequence[Hit], log: Log, budget: Budget, room: int, visible: Collection[int], need: Need
) -> tuple[list[Hit], int]:
    """The best hits that are not in the prompt already, and about what they cost."""
    chosen: list[Hit] = []
    messages, policy, count = log.messages, budget.policy, budget.tokenizer.count
    shown = [(messages[index], 0) for index in visible if index < len(messages)]
    texts = {message.text for message, _ in shown}
    least = _LEAST_CHANCE / policy.budget if policy.recall_gate else 0
    share = min(room, need.share * budget.room, need.tokens)
    days, used, misses = set[date | None]([None]), 0, 0
    for hit in hits:
        if len(chosen) >= need.hits or misses > _MISSES:
            break
        message = messages[hit.message]
        if hit.message in visible or (message.text in texts and _repeats(message, hit.start, shown)):
            continue
        best = len(chosen) < BEST
        cost = count(_line(message, [hit], log, budget, best=best) + "\n") + best
        if 0 < hit.chance < least * cost:
            break
        if (sent := None if best else _sent(message)) not in days:
            cost += count(_heading(sent, log.chinese)) + 1
        if used + cost > (room if hit.chance >= _LIKELY and need != Need.HINT else share):
            misses += 1
            continue
        chosen.append(hit)
        shown.append((message, hit.start))
        texts.add(message.text)
        days.add(sent)
        used, misses = used + cost, 0
    return chosen, used


def lines(hits: Sequence[Hit], log: Log, budget: Budget, chinese: bool) -> list[str]:
    """The lesser messages as they were said, day by day; then the best, the likeliest at the end."""
    if not hits:
        return []
    parts: dict[int, list[Hit]] = {}
    for hit in hits:
        parts.setdefault(hit.message, []).append(hit)
    ranked, lesser = list(parts), list[str]()
    for sent, messages in groupby((log.messages[index] for index in sorted(ranked[BEST:])), _sent):
        if sent or lesser:
            lesser.append(_heading(sent, chinese))
        lesser += [_line(message, parts[message.index], log, budget) for message in messages]
    likeliest = sorted(ranked[:BEST], key=lambda index: parts[index][0].chance)
    best = "\n\n".join(_line(log.messages[index], parts[index], log, budget, best=True) for index in likeliest)
    label = [LABELS["best"][chinese], ""] if budget.policy.labels else []
    return [*lesser, "", *label, best] if lesser else [best]


def _heading(sent: date | None, chinese: bool) -> str:
    return f"{day(sent, chinese) if sent else '日期不明' if chinese else 'Undated'}:"


def _sent(message: Message) -> date | None:
    return message.time and message.time.date()


def _repeats(message: Message, start: int, shown: Sequence[tuple[Message, int]]) -> bool:
    """A speaker's repeats within a day are recalled once."""
    alike = (other for other, place in shown if place == start and other.text == message.text)
    return any(other.speaker == message.speaker and _sent(other) == _sent(message) for other in alike)


def _line(message: Message, parts: Sequence[Hit], log: Log, budget: Budget, *, best: bool = False) -> str:
    text = message.text if parts[0].end - parts[0].start == len(message.text) else _excerpt(message.text, parts)
    changes = facts.remarks(log, message.index)
    return _written(message.role, message.name, message.local_time, text, changes, best, budget.tokenizer.special)


def _excerpt(whole: str, parts: Sequence[Hit]) -> str:
    text, end = "", 0
    for part in sorted(parts):
        text, end = text + ("…" if part.start > end else "") + whole[part.start : part.end], part.end
    return text + ("…" if end < len(whole) else "")


@lru_cache(maxsize=2**12)
def _written(
    role: str,
    name: str | None,
    time: datetime | None,
    text: str,
    changes: tuple[str, ...],
    best: bool,
    special: tuple[str, ...],
) -> str:
    message, remarks = Message(0, role, text, name, time), (*_readings(text, time, best), *changes)
    line = _reported(message) if best else f"{message.speaker}: {text}"
    return escaped(squeeze(line + (f" ({'; '.join(remarks)})" if remarks else "")), special)


def _reported(message: Message) -> str:
    text, sent = message.text, _sent(message)
    if has_chinese(text):
        return f"{day(sent, True) + ' ' if sent else ''}{message.speaker}: “{text}”"
    speaker = message.name or f"the {message.role}"
    return (
        f'On {day(sent, False)}, {speaker} said: "{text}"'
        if sent
        else f'{message.name or speaker.capitalize()} said: "{text}"'
    )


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
