"""Summaries are notes over a range of messages. Fitting keeps the notes that add the most per token."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from heapq import heapify, heappop, heappush
from itertools import groupby
from math import inf
from typing import Literal, Protocol

from ctxlab.layers.summaries.notes import Field, Note
from ctxlab.layers.summaries.outline import OUTCOME
from ctxlab.layers.summaries.salience import keys
from ctxlab.messages import Message
from ctxlab.text.memo import remembered
from ctxlab.text.words import has_chinese, sentences, squeeze

Style = Literal["fields", "sentence"]

FIELDS: dict[Field, tuple[str, str]] = {
    "goal": ("Goal", "目标"),
    "details": ("Details", "细节"),
    "options": ("Options", "方案"),
    "todo": ("To do", "待办"),
}
_LINES = ("exchange", "step")  # notes that are whole lines, and are filed under no field
_SPEAKERS = {"assistant": "助手", "tool": "工具", "system": "系统"}
_BY_LABEL = {label.lower(): field for field, labels in FIELDS.items() for label in labels}
_LABELLED = re.compile(rf"[\W\d]*({'|'.join(_BY_LABEL)})\W*?[:：]\**", re.IGNORECASE)
_CROWDING = 0.25  # a summary's notes lose worth as it fills the room, so that old ones thin out and do not vanish
_AGEING = 0.97  # each step back in time makes a note worth this much of a newer one
_LEAST_WORTH = 0.012  # per token; below it a note is chatter, however much room there is
_WORTH_BORROWING = 0.02  # what a note must add to take room that recall could use: about a value in 50 tokens
_NEAR_TIE = 0.95  # a note this close to the best is taken without looking further
WRITTEN_WEIGHT = 3.0  # a summarizer has already chosen what matters
_SPEAKER_TOKENS = 3

# Plain tuples, which a sweep makes and unpacks by the million.
_Price = tuple[int, frozenset[str], tuple[tuple[str, float], ...], float]  # tokens, keys, their weights and the sum
_Queued = tuple[float, int, float, int, Note, _Price]  # the bound negated, a tie-break, worth per weight, age


class Summarizer(Protocol):
    """Writes summaries in place of the model-free notes.

    It may also have `rewrite(summaries: Sequence[str], facts: Sequence[str], max_tokens: int) -> str`, which then
    merges anchors and renews the global summary.
    """

    def summarize(self, messages: Sequence[Message], style: Style, max_tokens: int) -> str: ...


@dataclass(frozen=True, slots=True)
class Summary:
    """An anchor, or the global summary. `first` and `last` are message indexes, both included."""

    first: int
    last: int
    notes: tuple[Note, ...]
    text: str = ""
    tokens: int = 0


def parse(written: str, source: int) -> tuple[Note, ...]:
    """A summarizer's text as notes."""
    notes = []
    field: Field = "details"
    for line in written.splitlines():
        if label := _LABELLED.match(line):
            field, line = _BY_LABEL[label[1].lower()], line[label.end() :]
        texts = (sentence.strip("-*.。; ") for sentence in sentences(line))
        notes += [Note(field, text, source, WRITTEN_WEIGHT) for text in texts if text.lower() not in ("", "none", "无")]
    return tuple(notes)


def merge(summaries: Sequence[Summary]) -> Summary:
    return Summary(summaries[0].first, summaries[-1].last, tuple(note for each in summaries for note in each.notes))


def fit(summaries: Sequence[Summary], room: int, known: Iterable[str], count: Callable[[str], int]) -> list[Summary]:
    """The summaries with only the notes that `best_notes` keeps."""
    kept = {id(note) for note, _ in best_notes(summaries, room, known, count)}
    return [Summary(each.first, each.last, tuple(n for n in each.notes if id(n) in kept)) for each in summaries]


def best_notes(
    summaries: Sequence[Summary],
    room: int,
    known: Iterable[str],
    count: Callable[[str], int],
    borrowed: int = 0,
    for_lines: float = inf,
) -> list[tuple[Note, int]]:
    """The notes that cover the most within `room` tokens, best first, with their costs.

    `known` is in the prompt. The last `borrowed` tokens are recall's. Lines get at most `for_lines` tokens, since
    recall brings back more of a long exchange than its line holds.
    """
    covered = set[str]().union(*map(keys, known))
    taken, whole = [0] * len(summaries), max(1, room)
    queue, chosen = _queue(summaries, count), []
    while queue:
        _, order, scale, age, note, price = heappop(queue)
        cost, said, weights, gain = price
        is_line = note.field in _LINES
        if cost > room or (is_line and cost > for_lines):
            continue
        if not covered.isdisjoint(said):
            gain = 0
            for key, weight in weights:
                if key not in covered:
                    gain += weight
        if (gain := gain * scale) < (_WORTH_BORROWING if room - cost < borrowed else _LEAST_WORTH):
            continue
        worth = gain * (1 - _CROWDING * taken[age] / whole)
        if queue and worth < -_NEAR_TIE * queue[0][0]:
            heappush(queue, (-worth, order, scale, age, note, price))
            continue
        room -= cost
        taken[age] += cost
        if is_line:
            for_lines -= cost
        chosen.append((note, cost))
        covered |= said
    return chosen


def _queue(summaries: Sequence[Summary], count: Callable[[str], int]) -> list[_Queued]:
    """A heap of the notes, ordered by an upper bound on the worth of each, which only falls as more is covered."""
    queue, commands, priced = list[_Queued](), set[str](), _pricing(count)
    for age, summary in enumerate(reversed(summaries)):
        aged = _AGEING**age
        for note in reversed(summary.notes):
            if note.field == "step":
                if (command := note.text.partition(OUTCOME)[0]) in commands:
                    continue  # it was run again, and a failure that has been mended would mislead
                commands.add(command)
            price = priced[bool(note.speaker)](note.text)
            scale = note.weight * aged / price[0]
            queue.append((-scale * price[3], len(queue), scale, age, note, price))
    heapify(queue)
    return queue


@lru_cache(maxsize=8)
def _pricing(count: Callable[[str], int]) -> list[Callable[[str], _Price]]:
    """For the user's notes, and for those that name their speaker."""
    return [remembered(2**13)(partial(_priced, count, extra)) for extra in (0, _SPEAKER_TOKENS)]


def _priced(count: Callable[[str], int], extra: int, text: str) -> _Price:
    held = keys(text)
    return count(f" {text};") + extra, frozenset(held), tuple(held.items()), sum(held.values())


def render(notes: Sequence[Note], style: Style) -> str:
    """Lines for long exchanges and steps, and between them the clauses of plain talk."""
    lines: list[str] = []
    for is_line, group in groupby(notes, lambda note: note.field in _LINES):
        run = list(group)
        lines += [f"- {note.text}" for note in run] if is_line else [squeeze(_filed(run, style))]
    return "\n".join(lines)


def _filed(notes: Sequence[Note], style: Style) -> str:
    """One sentence, or the four fields. Each goal opens a group, so details stay beside the goal that they serve."""
    chinese = 2 * sum([has_chinese(note.text) for note in notes]) > len(notes)
    if style == "sentence":
        return _spoken(notes, chinese) + "."
    groups: list[dict[Field, list[Note]]] = []
    last = None
    for note in notes:
        if not groups or (note.field == "goal" and last != "goal"):
            groups.append({})
        groups[-1].setdefault(last := note.field, []).append(note)
    filed = [
        f"{labels[chinese]}: {_spoken(group[field], chinese)}."
        for group in groups
        for field, labels in FIELDS.items()
        if field in group
    ]
    return " ".join(filed).replace("?.", "?").replace("？.", "？")


def _spoken(notes: Sequence[Note], chinese: bool) -> str:
    """The user's words stand bare; anyone else's are in brackets under their name."""
    parts: list[str] = []
    last = ""
    for note in notes:
        speaker = note.speaker
        if not speaker:
            parts.append(note.text)
        elif speaker == last:
            parts[-1] = f"{parts[-1].removesuffix(')')}; {note.text})"
        else:
            parts.append(f"({_SPEAKERS.get(speaker, speaker) if chinese else speaker}: {note.text})")
        last = speaker
    return "; ".join(parts)
