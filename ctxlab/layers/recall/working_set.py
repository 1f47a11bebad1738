"""An agent's working set: the old lines that hold the identifiers which its next call is likely to use.

A fitted model gives each identifier's chance from how recently and often it was used. The line comes back with it,
since a bare identifier would tell a model nothing.
"""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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


class Usages:
    """Where each identifier of the last messages has been. Whole messages are counted at once, not name by name."""

    def __init__(self, messages: Sequence[Message], request: Message | None = None) -> None:
        self._now = len(messages)
        self._seen: dict[int, Mapping[str, list[Line]]] = {}  # by message, oldest first
        self.last_seen, self._last_used = dict[str, int](), dict[str, int]()
        self._times_seen, self._times_used = Counter[str](), Counter[str]()
        self._written = {"user": set[str](), "assistant": set[str]()}
        first = max(0, self._now - _MESSAGES)
        places = [request.index] if request and request.index < first else []
        for place in (*places, *range(first, self._now)):
            if messages[place].role in ("user", "assistant", "tool"):
                self._take(place, messages[place], messages[place - 1] if place else None)

    def _take(self, place: int, message: Message, previous: Message | None) -> None:
        self._seen[place] = names = lines_by_name(message.text)
        self.last_seen |= dict.fromkeys(names, place)
        self._times_seen.update(names.keys())
        if not is_output(message, previous):
            self._written[message.role].update(names)
        elif previous and previous.role == "assistant":
            used = lines_by_name(command(previous, message)).keys() & self.last_seen.keys()
            self._last_used |= dict.fromkeys(used, place - 1)
            self._times_used.update(used)

    def rows(self, names: Sequence[str]) -> NDArray[np.float32]:
        """A row of FEATURES for each name."""

        def column(values: Mapping[Any, int], keys: Sequence[Any] = names) -> NDArray[np.intp]:
            return np.fromiter(map(values.get, keys, repeat(0)), np.intp, len(keys))

        fewest_beside: dict[str, int] = {}
        for together in sorted(self._seen.values(), key=len, reverse=True):
            fewest_beside |= dict.fromkeys(together, len(together))
        forms, times_used = list(map(_form, names)), column(self._times_used)
        used = times_used > 0
        columns = (
            np.log1p(self._now - column(self.last_seen)),
            np.log1p(self._now - column(self._last_used)) * used,
            ~used,
            np.log1p(times_used),
            np.log1p(column(self._times_seen)),
            [name in self._written["user"] for name in names],
            [name in self._written["assistant"] for name in names],
            np.log1p(column(fewest_beside)),
            ["/" in name for name in names],
            [not _DIGITS.isdisjoint(name) for name in names],
            # An agent that has opened three orders of a list is likely to open the fourth.
            np.log1p(column(Counter(map(_form, self._times_used)), forms) - used),
            # The one account among thirty flights is likelier than any one flight.
            np.log1p(column(Counter(map(_form, self.last_seen)), forms) - 1),
            np.log1p(list(map(len, names))),
        )
        return np.stack(columns, axis=1, dtype=np.float32)

    @cached_property
    def chances(self) -> dict[str, float]:
        """That the next call uses each identifier."""
        names = list(self.last_seen)
        odds = np.exp(load_network("working_set", FEATURES).log_odds(self.rows(names)))
        return dict(zip(names, (odds / (1 + odds)).tolist(), strict=True))

    def latest(self, names: Iterable[str]) -> Iterator[tuple[int, Line]]:
        """The first few lines with each name, of the last few messages that hold it."""
        wanted = dict.fromkeys(names, _LINES_EACH)
        for place, lines in reversed(self._seen.items()):
            for name in wanted.keys() & lines.keys():
                yield from ((place, line) for line in lines[name][:_LINES_EACH])
                wanted[name] -= 1
                if not wanted[name]:
                    del wanted[name]


@remembered(2**14)
def _form(name: str) -> tuple[str, int]:
    return "" if name.isupper() else name[:3], len(name)


def working_lines(usages: Usages, shown: Set[str]) -> Iterator[MinorHit]:
    """Lines with identifiers that are not `shown`, those that add the most chance per token first."""
    chances = {name: chance for name, chance in usages.chances.items() if name not in shown}
    candidates = set(usages.latest(heapq.nlargest(_LIKELIEST, chances, key=chances.__getitem__)))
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
