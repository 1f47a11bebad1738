"""From replays of a conversation to the rows of its picture, within a fixed size however long the chat is."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ctxlab.chat import Chat
from ctxlab.lab.results import describe_run
from ctxlab.lab.results.reasons import PLACES, place_of
from ctxlab.lab.timeline.view import Picture, letter
from ctxlab.layers.facts import Card
from ctxlab.layers.summaries.summary import Summary
from ctxlab.messages import full_text
from ctxlab.prompt.context import Context
from ctxlab.redact import Redactor

MAX_MESSAGES = 2_000  # drawn; earlier ones count only in the totals
MAX_TURNS = 150  # stops of the slider
MAX_MARKS = 300_000  # messages, over all turns and policies
MAX_TEXT_CHARS = 300_000  # over all messages
MAX_MESSAGE_CHARS = 4_000
MAX_NOTES, MAX_NOTE_CHARS = 1_500, 240
_EARLIER = 3  # messages in which the redactor looks for a secret's cue
_SHORTEST_ECHO = 4

Row = dict[str, Any]


class Condensed(NamedTuple):
    """The memory at one turn."""

    cards: Sequence[Card]
    summaries: Sequence[Summary]

    def lines(self, context: Context) -> dict[int, str]:
        """What the prompt has of each message that is on a card or, failing that, in a summary."""
        noted = [(note.source, note.text) for summary in self.summaries for note in summary.notes]
        found: dict[int, str] = {}
        for layer, lines in (("summaries", noted), ("facts", [(card.source, card.line()) for card in self.cards])):
            grouped: dict[int, list[str]] = {source: [] for source in context.layer(layer).sources}
            for source, line in lines:
                grouped.get(source, []).append(line)
            found |= {source: "\n".join(texts) for source, texts in grouped.items()}
        return found


class Replay(NamedTuple):
    """A conversation under one policy: the chat at its end, and each turn's sizes, prompt and memory."""

    chat: Chat
    table: pd.DataFrame
    contexts: Sequence[Context]
    condensed: Sequence[Condensed]
    redactor: Redactor


def picture_of(controls: Mapping[str, Sequence[Any]], replays: Sequence[Replay], **settings: Any) -> Picture:
    """`replays` has one for each combination of the controls' values, the last control changing fastest."""
    first = replays[0]
    history = first.chat.history[: first.contexts[-1].size]
    texts = list(map(full_text, history))
    clean, start = _cleaner(texts, first.redactor), max(0, len(history) - MAX_MESSAGES)

    longest = _longest_text([len(text) for text in texts[start:]])
    rows: list[Row] = [
        {
            "entry": "message",
            "message": index,
            "role": history[index]["role"],
            "tokens": first.chat.tokenizer.count_message(history[index]),
            "text": _clipped(clean(texts[index], texts[max(0, index - _EARLIER) : index]), longest),
        }
        for index in range(start, len(history))
    ]

    turns = _stops(first.contexts, start, len(replays))
    reasons: dict[str, int] = {}
    for variant, replay in enumerate(replays):
        rows += [{"variant": variant, **_turn(replay, turn, start, reasons)} for turn in turns]
        notes = list(_notes(replay, turns, start))[-(MAX_NOTES // len(replays)) :]
        rows += [{"variant": variant, **note, "text": _clipped(clean(note["text"], ()))} for note in notes]

    meta = describe_run("picture", conversation="...", **settings)
    policies = [{"budget": each.chat.policy.budget, "recall": each.chat.policy.recall} for each in replays]
    return Picture(rows, meta | {"controls": controls, "policies": policies, "reasons": list(reasons)})


def _stops(contexts: Sequence[Context], start: int, variants: int) -> list[int]:
    """The places among the turns at which the slider stops: evenly spread, and always the last."""
    first = next(place for place, context in enumerate(contexts) if context.size > start)
    count = max(1, min(MAX_TURNS, len(contexts) - first, MAX_MARKS // (variants * contexts[-1].size)))
    return sorted({round(place) for place in np.linspace(len(contexts) - 1, first, count)})


def _turn(replay: Replay, turn: int, start: int, reasons: dict[str, int]) -> Row:
    """`marks` has a letter for each message drawn, which stands for one of the `reasons`."""
    context, so_far = replay.contexts[turn], replay.table.iloc[: turn + 1]
    whys = [re.sub(r"\d+", "N", context.why(index)) for index in range(context.size)]
    totals = Counter(map(place_of, whys))
    return {
        "entry": "turn",
        **{str(name): value for name, value in so_far.iloc[-1].items()},
        "compactions": so_far["compactions"].sum(),
        "prefill": so_far["prefill"].mean(),
        "message": context.size - 1,
        "marks": "".join(letter(reasons.setdefault(why, len(reasons))) for why in whys[start:]),
        **{f"{place}_messages": totals[place] for place in PLACES},
    }


def _notes(replay: Replay, turns: Sequence[int], start: int) -> Iterator[Row]:
    """A row whenever the card or note made of a message changes."""
    latest: dict[int, str] = {}
    for turn in turns:
        for message, text in replay.condensed[turn].lines(replay.contexts[turn]).items():
            if message >= start and latest.get(message) != text:
                latest[message] = text
                yield {"entry": "note", "turn": turn + 1, "message": message, "text": text}


def _longest_text(lengths: Sequence[int]) -> int:
    """The length to cut texts to. Short messages stay whole, and leave their room to the long ones."""
    room = MAX_TEXT_CHARS
    for done, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - done)):
            return min(share, MAX_MESSAGE_CHARS)
        room -= length
    return MAX_MESSAGE_CHARS


def _clipped(text: str, longest: int = MAX_NOTE_CHARS) -> str:
    return text if len(text) <= longest else f"{text[:longest]}…"


def _cleaner(texts: Sequence[str], redactor: Redactor) -> Callable[[str, Sequence[str]], str]:
    """Removes secrets. One that any message gave away is also removed where it stands with no cue."""
    secrets = {
        text[found.start : found.end]
        for index, text in enumerate(texts)
        for found in redactor.find(text, texts[max(0, index - _EARLIER) : index])
    }
    known = sorted((secret for secret in secrets if len(secret) >= _SHORTEST_ECHO), key=len, reverse=True)
    echo = re.compile(rf"(?<![0-9A-Za-z])(?:{'|'.join(map(re.escape, known))})(?![0-9A-Za-z])")

    def clean(text: str, earlier: Sequence[str]) -> str:
        text = redactor.redact(text, earlier)
        return echo.sub("[secret]", text) if known else text

    return clean
