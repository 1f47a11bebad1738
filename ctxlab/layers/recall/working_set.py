"""An agent's working set: the old lines that hold the identifiers which its next call is likely to use.

A fitted model gives each identifier's chance from how recently and often it was used. The line comes back with it,
since a bare identifier would tell a model nothing.
"""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from math import log1p
from typing import NamedTuple

import numpy as np

from ctxlab.layers.recall.network import load_network
from ctxlab.layers.recall.passages import MinorHit
from ctxlab.layers.steps import command, failures, is_output
from ctxlab.messages import Message
from ctxlab.text.code import identifiers
from ctxlab.text.memo import remembered

FEATURES = (
    "messages since it was seen",
    "messages since it was used",
    "never used",
    "times used",
    "times seen",
    "a person wrote it",
    "the assistant wrote it",
    "names beside it",
    "is a path",
    "has digits",
    "others of its form were used",
    "others of its form",
    "length",
)
_MESSAGES, _CHARS = 160, 30_000  # how far back, and how far into a message, identifiers are looked for
_LIKELIEST, _LINES_EACH = 250, 2
_LINE_CHARS, _FIELDS_CHARS = 160, 70
_LINE = re.compile(r"[^\n]+")
# Of a long line: a JSON field, a clause, or an escaped line of a string.
_FIELD = re.compile(
    rf'(?=[^\s{{}}\[\],])(?!(?<=\\)n)(?:[^{{}}\[\]]{{1,{_LINE_CHARS}}}?(?=, |,"|\. |\\n|[{{}}\[\]]|$)|\S{{1,500}})'
)
_FAILURE_BOOST = 3  # a line that reports a failure comes before like lines that do not
_DIGITS = frozenset("0123456789")
_CHARS_PER_TOKEN, _LINE_TOKENS = 3, 6


class Line(NamedTuple):
    start: int
    end: int
    names: tuple[str, ...]
    per_token: float  # turns the chance of its names into its worth

    def gain(self, chances: Mapping[str, float]) -> float:
        return sum([chances.get(name, 0) for name in self.names])


@dataclass(slots=True)
class Usage:
    """Where an identifier has been."""

    seen: list[int] = field(default_factory=list)
    used: list[int] = field(default_factory=list)  # in a command
    by_person: bool = False
    by_assistant: bool = False
    fewest_beside: int = _CHARS
    alike: int = 0  # the one account among thirty flights is likelier than any one flight
    alike_used: int = 0  # an agent that has opened three orders of a list is likely to open the fourth

    def features(self, name: str, now: int) -> tuple[float, ...]:
        return (
            log1p(now - self.seen[-1]),
            log1p(now - self.used[-1]) if self.used else 0,
            not self.used,
            log1p(len(self.used)),
            log1p(len(self.seen)),
            self.by_person,
            self.by_assistant,
            log1p(self.fewest_beside),
            "/" in name,
            not _DIGITS.isdisjoint(name),
            log1p(self.alike_used),
            log1p(self.alike),
            log1p(len(name)),
        )


def usages(messages: Sequence[Message], request: Message | None = None) -> dict[str, Usage]:
    found: defaultdict[str, Usage] = defaultdict(Usage)
    first = max(0, len(messages) - _MESSAGES)
    places = [request.index] if request and request.index < first else []
    for place in (*places, *range(first, len(messages))):
        message = messages[place]
        if message.role not in ("user", "assistant", "tool"):
            continue
        output, names = is_output(message, messages[place - 1] if place else None), lines_by_name(message.text)
        by_person, by_assistant = message.role == "user" and not output, message.role == "assistant"
        for name in names:
            usage = found[name]
            usage.seen.append(place)
            if len(names) < usage.fewest_beside:
                usage.fewest_beside = len(names)
            if not output:
                usage.by_person |= by_person
                usage.by_assistant |= by_assistant
        if output and messages[place - 1].role == "assistant":
            for name in lines_by_name(command(messages[place - 1], message)).keys() & found.keys():
                found[name].used.append(place - 1)
    forms = list(map(_form, found))
    seen, used = Counter(forms), Counter(form for form, usage in zip(forms, found.values(), strict=True) if usage.used)
    for form, usage in zip(forms, found.values(), strict=True):
        usage.alike, usage.alike_used = seen[form] - 1, used.get(form, 0) - bool(usage.used)
    return found


def _form(name: str) -> tuple[str, int]:
    return "" if name.isupper() else name[:3], len(name)


def working_lines(messages: Sequence[Message], request: Message | None, shown: Set[str]) -> Iterator[MinorHit]:
    """Lines with identifiers that are not `shown`, those that add the most chance per token first."""
    wanted = {name: usage for name, usage in usages(messages, request).items() if name not in shown}
    if not wanted:
        return
    rows = np.array([usage.features(name, len(messages)) for name, usage in wanted.items()], np.float32)
    odds = np.exp(load_network("working_set", FEATURES).log_odds(rows))
    chances = dict(zip(wanted, (odds / (1 + odds)).tolist(), strict=True))
    candidates = {
        (place, line)
        for name in heapq.nlargest(_LIKELIEST, chances, key=chances.__getitem__)
        for place in wanted[name].seen[-_LINES_EACH:]
        for line in lines_by_name(messages[place].text)[name][:_LINES_EACH]
    }
    # A line's worth only falls as others are taken, so it is worked out again only when it reaches the top.
    heap = [(-line.gain(chances) * line.per_token, -place, line) for place, line in candidates]
    heapq.heapify(heap)
    while heap:
        _, later, line = heapq.heappop(heap)
        if not (gain := line.gain(chances)):
            continue
        if heap and gain * line.per_token < -heap[0][0]:
            heapq.heappush(heap, (-gain * line.per_token, later, line))
        else:
            chances |= dict.fromkeys(line.names, 0)
            yield MinorHit(-later, line.start, line.end, gain)


@remembered(2**10)
def lines_by_name(text: str) -> dict[str, list[Line]]:
    """For each identifier of a text, the lines that hold it."""
    found, failed = defaultdict(list), set(failures(text))
    for start, end in _short_lines(text):
        if names := tuple(identifiers(text[start:end])):
            boost = _FAILURE_BOOST if text[start:end].strip() in failed else 1
            line = Line(start, end, names, boost / (_LINE_TOKENS + (end - start) / _CHARS_PER_TOKEN))
            for name in names:
                found[name].append(line)
    return dict(found)


def _short_lines(text: str) -> Iterator[tuple[int, int]]:
    """A long line gives each of its fields, and with one that holds a value the next few fields of the same record."""
    for line in _LINE.finditer(text, 0, _CHARS):
        if len(line[0]) <= _LINE_CHARS:
            yield line.span()
            continue
        start = end = line.start()
        for part in _FIELD.finditer(text, *line.span()):
            same_record = text[end : part.start()].strip() == ","
            if same_record and part.end() - start <= _FIELDS_CHARS and identifiers(text[start:end].partition(":")[2]):
                end = part.end()
            else:
                yield start, end
                start, end = part.span()
        yield start, end
