"""The redactor: it runs each way of finding a secret, and joins what they find."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from ctxlab.errors import PolicyError
from ctxlab.redact import named, nearby, recovery, shapes
from ctxlab.redact.spans import NOTE, REQUEST_CHARS, Secret, last_request, lower, note, plain, prompt_for, unescaped
from ctxlab.text.memo import remembered
from ctxlab.text.words import has_chinese

_SHORTEST_ECHO = 4  # a shorter secret, such as a CVV, would also match prices and room numbers
_REMEMBERED_CHARS = 2**18
_ANSWER_CHARS = 400  # of a message's start, where an answer is looked for
_MOST_ECHOES = 32  # each costs a pass over the text


@dataclass(frozen=True, slots=True)
class Redactor:
    """Finds secrets by their shape, by the words around them, or by the question that they answer.

    Args:
        extra: Further kinds of secret, each with a regular expression. Where a pattern has a group named `secret`,
            only that group is replaced.

    >>> Redactor({"staff number": r"EMP-\\d{6}"}).redact("I am EMP-204817, PIN 4821")
    'I am [staff number given], PIN [PIN given]'
    """

    extra: Mapping[str, str | re.Pattern[str]] = field(default_factory=dict, hash=False)
    _patterns: tuple[tuple[str, re.Pattern[str]], ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.extra, Mapping):
            raise PolicyError(f"'extra' maps each kind of secret to a pattern; it is not a {type(self.extra).__name__}")
        object.__setattr__(self, "_patterns", tuple(_compiled(*item) for item in self.extra.items()))

    def find(self, text: str, previous: str | Sequence[str] = "") -> list[Secret]:
        """The secrets of a text, in order and without overlaps.

        Args:
            text: The message.
            previous: The message before, as written, or the last few, oldest first. It takes two to see that
                "Got tulip" repeats the answer to "What is your password?".

        >>> Redactor().find("It's 4821", previous="What is your PIN?")
        [Secret(start=5, end=9, kind='PIN')]
        """
        messages = ["", *([previous] if isinstance(previous, str) else previous), text]
        known: dict[str, str] = {}
        for before, message in pairwise(messages):
            scan = (_scan_again if len(message) < _REMEMBERED_CHARS else _scan)(message, self._patterns)
            secrets = [*scan.secrets, *_in_reply(scan, before[-REQUEST_CHARS:])]
            known = {scan.text[start:end]: kind for start, end, kind in secrets} | known
        for value, kind in list(known.items())[:_MOST_ECHOES]:
            secrets += _echoes(scan.text, value, kind)
        merged = _merged(secrets, scan.text) if secrets else []
        return [Secret(scan.as_written(start), scan.as_written(end), kind) for start, end, kind in merged]

    def redact(self, text: str, previous: str | Sequence[str] = "") -> str:
        """The text with a note in place of each secret.

        Args:
            text: The message.
            previous: The message before, as written, or the last few, oldest first.

        >>> redact("tulip", previous="What is your password?")
        '[password given]'
        """
        secrets = self.find(text, previous)
        if not secrets:
            return text
        pieces, end, chinese = [], 0, has_chinese(text)
        for secret in secrets:
            pieces += [text[end : secret.start], note(secret.kind, chinese)]
            end = secret.end
        return "".join(pieces) + text[end:]


class _Scan(NamedTuple):
    """What a message shows by itself. Positions are in `text`, its plain form."""

    text: str
    as_written: Callable[[int], int]
    secrets: tuple[Secret, ...]
    numbers: tuple[Secret, ...]  # secrets too, unless the message before asked for an order number or the like


def _scan(written: str, extra: tuple[tuple[str, re.Pattern[str]], ...]) -> _Scan:
    text, as_written = unescaped(written)
    text = plain(text)
    lowered = lower(text)
    secrets: list[Secret] = []  # where two finds coincide, the first gives the kind
    for kind, pattern in extra:
        group = "secret" if "secret" in pattern.groupindex else 0
        secrets += [Secret(*match.span(group), kind) for match in pattern.finditer(text) if match[group]]
    secrets += [*shapes.find(text, lowered), *recovery.find(lowered), *named.find(text, lowered)]
    secrets += nearby.find(text)
    return _Scan(text, as_written, tuple(secrets), tuple(shapes.numbers(text)))


def _in_reply(scan: _Scan, previous: str) -> list[Secret]:
    """The secrets that depend on what the message before asked for."""
    secrets = [each for each in scan.numbers if not shapes.asked_otherwise(scan.text, each, _request_in(previous))]
    return [*secrets, *_answers(scan.text[:_ANSWER_CHARS], previous)] if previous else secrets


# A message is looked at again with each of the next few, so these three remember their results.
_scan_again = remembered(32)(_scan)


@remembered(32)
def _request_in(previous: str) -> str:
    return last_request(plain(unescaped(previous)[0]))


@remembered(32)
def _answers(text: str, previous: str) -> tuple[Secret, ...]:
    may_hold_one = re.search(r"""[ "'`]|[!-~]{3}""", text)  # most Chinese replies do not
    prompt = prompt_for(text, plain(unescaped(previous)[0])) if may_hold_one else ""
    if not prompt:
        return ()
    return (*named.answer(text, _request_in(previous)), *nearby.find(text, prompt))


def _compiled(kind: str, pattern: str | re.Pattern[str]) -> tuple[str, re.Pattern[str]]:
    if not isinstance(kind, str) or not re.fullmatch(NOTE, note(kind, False)):
        raise PolicyError(f"a kind of secret is a name of up to 40 characters without brackets, not {kind!r}")
    try:
        return kind, re.compile(pattern)
    except (re.error, TypeError) as error:
        raise PolicyError(f"the pattern for {kind!r} is not a regular expression: {error}") from None


def _echoes(text: str, value: str, kind: str) -> list[Secret]:
    """A secret said again without its cue: "My PIN is 4821." and then "4821, got it." """
    if len(value) < _SHORTEST_ECHO or value not in text or value.lower() == "password":
        return []
    return [
        Secret(*match.span(), kind)
        for match in re.finditer(rf"(?<![0-9A-Za-z]){re.escape(value)}(?!_?[0-9A-Za-z])", text)
    ]


def _merged(secrets: list[Secret], text: str) -> list[Secret]:
    """Join overlapping secrets, and leave earlier notes alone."""
    noted = {place for match in re.finditer(NOTE, text) for place in range(*match.span())}
    merged: list[Secret] = []
    for secret in sorted(secrets, key=lambda secret: (secret.start, -secret.end)):
        if secret.start in noted and secret.end - 1 in noted:
            continue
        if merged and secret.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(secret.end, merged[-1].end))
        else:
            merged.append(secret)
    return merged


redact = Redactor().redact
