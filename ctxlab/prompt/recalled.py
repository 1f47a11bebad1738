"""Writes recalled passages out, byte for byte, with speaker and date.

The best few go last, each as a paragraph of reported speech. Given a bare transcript there, a small model carries on
with the transcript and does not answer; given a list, it copies whole items.
"""

import re
from collections.abc import Sequence
from datetime import date, datetime
from itertools import groupby

from ctxlab.layers.dates import resolve
from ctxlab.layers.log import Log
from ctxlab.layers.recall.passages import BEST, Hit, MinorHit
from ctxlab.layers.steps import brief, command_of
from ctxlab.messages import Message
from ctxlab.prompt import facts
from ctxlab.prompt.budget import Budget
from ctxlab.prompt.escaping import escaped
from ctxlab.prompt.sections import LABELS, day
from ctxlab.text.code import definitions
from ctxlab.text.memo import remembered
from ctxlab.text.words import has_chinese, sentences, squeeze

_PREPOSITION = re.compile(r"\b(?:on|in|since|until|till|by|for|from|of|before|after|during|at|over) $", re.IGNORECASE)
_RESTATED_CHARS = 160
_QUOTES = re.compile('"{3,}')
_COMMAND_BYTES = 70


def lines(hits: Sequence[Hit], log: Log, budget: Budget, chinese: bool) -> list[str]:
    """The lesser messages as they were said, day by day; then the best, the likeliest at the end."""
    key = "recalled", chinese, budget.policy.labels, *hits, *map(type, hits)
    return log.once(key, lambda: _lines(hits, log, budget, chinese)) if hits else []


def _lines(hits: Sequence[Hit], log: Log, budget: Budget, chinese: bool) -> list[str]:
    parts: dict[int, list[Hit]] = {}
    for hit in hits:
        parts.setdefault(hit.message, []).append(hit)
    best = [index for index, some in parts.items() if not isinstance(some[0], MinorHit)][:BEST]
    best.sort(key=lambda index: parts[index][0].chance)
    outdated, write = _outdated(hits, log), log.shared_calls(written)

    def entry(index: int) -> str:
        return write(tuple(parts[index]), budget.tokenizer.special, index in best, *outdated.get(index, ()))

    lesser: list[str] = []
    for sent_on, indexes in groupby(sorted(parts.keys() - best), lambda index: sent(log.messages[index])):
        if sent_on or lesser:
            lesser.append(heading(sent_on, chinese))
        lesser += map(entry, indexes)
    if not best:
        return lesser
    label = [LABELS["best"][chinese], ""] if budget.policy.labels else []
    paragraphs = "\n\n".join(map(entry, best))
    return [*lesser, "", *label, paragraphs] if lesser else [paragraphs]


def heading(sent_on: date | None, chinese: bool) -> str:
    return f"{day(sent_on, chinese) if sent_on else '日期不明' if chinese else 'Undated'}:"


def sent(message: Message) -> date | None:
    return message.time and message.time.date()


def written(log: Log, parts: Sequence[Hit], special: tuple[str, ...], best: bool, *outdated: str) -> str:
    """Some passages of one message. `outdated` are the names that it defines and a later message defines again."""
    message = log.messages[parts[0].message]
    text = _excerpt(message.text, parts)
    remarks = facts.remarks(log, message.index) if log.ledger.stated(message.index) else ()
    if outdated:
        remarks = (*remarks, f"an earlier version of {', '.join(outdated)}")
    if message.role != "assistant" and (command := command_of(log.messages, message.index)):
        return escaped(f"Output of `{brief(command, _COMMAND_BYTES)}`:{_quoted(text, '', '')}", special)
    name = message.name and squeeze(message.name)
    return _spoken(message.role, name, message.local_time, text, remarks, best, special)


def _outdated(hits: Sequence[Hit], log: Log) -> dict[int, list[str]]:
    defined = [
        (hit.message, name)
        for hit in sorted(hits)
        if "```" in (text := log.messages[hit.message].text)
        for _, name in definitions(text[hit.start : hit.end])
        if not name.startswith("__")
    ]
    latest, found = {name: index for index, name in defined}, dict[int, list[str]]()
    for index, name in dict.fromkeys(defined):
        if index < latest[name]:
            found.setdefault(index, []).append(name)
    return found


def _excerpt(whole: str, parts: Sequence[Hit]) -> str:
    """The parts in order, with a mark wherever something is left out. The mark joins no two lines."""
    if parts[0].end - parts[0].start == len(whole):
        return whole.strip("\r\n").rstrip()
    lined = len(parts) > 1 or "\n" in whole[parts[0].start : parts[0].end].strip()
    mark = "\n…\n" if lined and "\n" in whole else "…"
    text, end = "", 0
    for part in sorted(parts):
        gap = whole[end : part.start]
        text = text.rstrip("\r\n") + mark if gap.strip() else text + gap
        text, end = text + whole[part.start : part.end], part.end
    return (text.rstrip() + mark if whole[end:].strip() else text).strip("\r\n").rstrip()


def _quoted(text: str, opening: str, closing: str) -> str:
    """Several lines go between runs of quotes that the text lacks, so that none can pass for another speaker's."""
    if len(text.splitlines()) < 2:
        return f" {opening}{text}{closing}"
    quotes = '"' * max((len(run) + 1 for run in _QUOTES.findall(text)), default=3)
    return f"\n{quotes}\n{text}\n{quotes}"


@remembered(2**12)
def _spoken(
    role: str,
    name: str | None,
    time: datetime | None,
    text: str,
    changes: tuple[str, ...],
    best: bool,
    special: tuple[str, ...],
) -> str:
    if not best:
        line = f"{name or role}:{_quoted(text, '', '')}"
    elif has_chinese(text):
        line = f"{day(time, True) + ' ' if time else ''}{name or role}:{_quoted(text, '“', '”')}"
    else:
        who = f"On {day(time, False)}, {name or f'the {role}'}" if time else name or f"The {role}"
        line = f"{who} said:" + _quoted(text, '"', '"')
    remarks = (*(_readings(text, time, best) if "```" not in text else ()), *changes)
    return escaped(line + (f" ({squeeze('; '.join(remarks))})" if remarks else ""), special)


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
