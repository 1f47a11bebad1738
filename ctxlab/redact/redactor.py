"""Replace credentials and ID numbers with a note that one was given, in English and Chinese."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from ctxlab.errors import PolicyError
from ctxlab.redact import cues, shapes
from ctxlab.redact.spans import NOTE, REQUEST_CHARS, Span, last_request, lower, note, plain, unescaped
from ctxlab.text.words import has_chinese

_SHORTEST_ECHO = 4  # a shorter secret, such as a CVV, would also match prices and room numbers
_REMEMBERED_CHARS = 2**18
_MOST_ECHOES = 32  # each costs a pass over the text


@dataclass(frozen=True, slots=True)
class Redactor:
    """Finds secrets by their shape, by the words around them, or by the question that they answer.

    `extra` maps further kinds to regular expressions, such as `{"staff number": r"EMP-\\d{6}"}`. Where a pattern has a
    group named `secret`, only that group is replaced.
    """

    extra: Mapping[str, str | re.Pattern[str]] = field(default_factory=dict, hash=False)
    _patterns: tuple[tuple[str, re.Pattern[str]], ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.extra, Mapping):
            raise PolicyError(f"'extra' maps each kind of secret to a pattern; it is not a {type(self.extra).__name__}")
        object.__setattr__(self, "_patterns", tuple(_compiled(*item) for item in self.extra.items()))

    def find(self, text: str, previous: str | Sequence[str] = "") -> list[Span]:
        """The secrets of a text, in order and without overlaps.

        `previous` is the message before, as written, or the last few, oldest first. It takes two to see that
        "Got tulip" repeats the answer to "What is your password?".
        """
        text, as_written = unescaped(text)
        text = plain(text)
        earlier = ["", *(plain(unescaped(one)[0]) for one in ([previous] if isinstance(previous, str) else previous))]
        spans = self._scan(text, earlier[-1])
        known = {text[span.start : span.end]: span.kind for span in spans}
        for before, message in pairwise(earlier):
            known |= {message[span.start : span.end]: span.kind for span in self._scan(message, before)}
        for value, kind in list(known.items())[:_MOST_ECHOES]:
            spans += _echoes(text, value, kind)
        merged = _merged(spans, text) if spans else spans
        return [Span(as_written(span.start), as_written(span.end), span.kind) for span in merged]

    def redact(self, text: str, previous: str | Sequence[str] = "") -> str:
        """The text with a note such as "[password given]" in place of each secret."""
        spans = self.find(text, previous)
        if not spans:
            return text
        pieces, end, chinese = [], 0, has_chinese(text)
        for span in spans:
            pieces += [text[end : span.start], note(span.kind, chinese)]
            end = span.end
        return "".join(pieces) + text[end:]

    def _scan(self, text: str, previous: str) -> list[Span]:
        scan = _scan_again if len(text) < _REMEMBERED_CHARS else _scan
        return list(scan(text, _request_in(previous[-REQUEST_CHARS:]), self._patterns))


def _scan(text: str, request: str, extra: tuple[tuple[str, re.Pattern[str]], ...]) -> tuple[Span, ...]:
    lowered = lower(text)
    spans = [*shapes.find(text, lowered, request), *cues.find(text, lowered, request)]
    for kind, pattern in extra:
        group = "secret" if "secret" in pattern.groupindex else 0
        spans += [Span(*match.span(group), kind) for match in pattern.finditer(text) if match[group]]
    return tuple(spans)


# A message is looked at again with each of the next few.
_scan_again, _request_in = lru_cache(maxsize=32)(_scan), lru_cache(maxsize=32)(last_request)


def _compiled(kind: str, pattern: str | re.Pattern[str]) -> tuple[str, re.Pattern[str]]:
    if not isinstance(kind, str) or not re.fullmatch(NOTE, note(kind, False)):
        raise PolicyError(f"a kind of secret is a name of up to 40 characters without brackets, not {kind!r}")
    try:
        return kind, re.compile(pattern)
    except (re.error, TypeError) as error:
        raise PolicyError(f"the pattern for {kind!r} is not a regular expression: {error}") from None


def _echoes(text: str, value: str, kind: str) -> list[Span]:
    """A secret said again without its cue: "My PIN is 4821." and then "4821, got it." """
    if len(value) < _SHORTEST_ECHO or value not in text or value.lower() == "password":
        return []
    return [
        Span(*match.span(), kind) for match in re.finditer(rf"(?<![0-9A-Za-z]){re.escape(value)}(?![0-9A-Za-z])", text)
    ]


def _merged(spans: list[Span], text: str) -> list[Span]:
    """Join overlapping spans, and leave earlier notes alone."""
    noted = {place for match in re.finditer(NOTE, text) for place in range(*match.span())}
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.start in noted and span.end - 1 in noted:
            continue
        if merged and span.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(span.end, merged[-1].end))
        else:
            merged.append(span)
    return merged


redact = Redactor().redact
