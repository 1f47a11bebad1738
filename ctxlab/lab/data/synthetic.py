"""A seeded generator of long customer-service and trip-planning chats, with questions about them.

A conversation is ten labelled episodes, two in each fifth of its length, among routine questions and small talk.
The words come from phrases/, where each phrase has one form for the dev split and another for the test split.
"""

import json
import random
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from importlib.resources import files
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

from ctxlab.errors import InputError, unknown
from ctxlab.lab.data.assistant import agent_run, assistant_chat
from ctxlab.lab.data.samples import Question, Sample, Value

SPLITS = ("dev", "test")
LANGUAGES = ("en", "zh")
SCENARIOS = ("service", "trip")
_OTHER_STYLES = {"assistant": assistant_chat, "agent": agent_run}
STYLES = ("service", *_OTHER_STYLES)
PERIODS = 5
MIN_ROUNDS, MAX_ROUNDS = 25, 100_000
MAX_TOPICS = 12
BUNDLED_CONVERSATIONS = 24

_FACT_KINDS = ("corrected", "corrected", "look-alike", "look-alike", "reworded", "reworded", "stated")
_FIRST_EPISODE = 3  # after the greeting, and two rounds left for values that will be corrected
_ROUNDS_PER_DAY = 15
_CLOSER_EVERY = 5  # rounds; if every reply ends in a stock phrase, a small reader answers with stock phrases
_CHOICE = re.compile(r"\{([^{}]*)\}")
_SLOT = re.compile(r"<(\w+)>")

Round = tuple[str, str]
Wordings = tuple[str, ...]


def generate(
    conversations: int = BUNDLED_CONVERSATIONS,
    *,
    split: str = "dev",
    rounds: int = 60,
    topics: int = 1,
    chatter: float = 0.3,
    language: str | None = None,
    seed: int = 0,
    style: str = "service",
) -> list[Sample]:
    """Labelled synthetic conversations.

    Args:
        conversations: How many.
        split: "dev" or "test". In the service style they share no wording.
        rounds: Their length.
        topics: The subjects that a round raises, at about 50 tokens each (service style only).
        chatter: Small talk's share of the filler (service style only).
        language: "en" or "zh". Left out, the service style takes them in turn. The other styles are in English.
        seed: Of every random choice.
        style: "service" is customer service and trip planning, with eleven questions: the first five have their
            answers in five different periods, and the last has none. "assistant" has Markdown, code, advice and
            standing instructions. "agent" is a run of tool calls.

    >>> sorted({question.kind for question in generate(1, style="assistant")[0].questions})
    ['advice', 'asked', 'code', 'standing']
    """
    languages = ("en",) if style in _OTHER_STYLES else LANGUAGES
    named = ("split", split, SPLITS), ("style", style, STYLES), ("language", language or "en", languages)
    for kind, name, choices in named:
        if name not in choices:
            raise InputError(unknown(kind, name, choices))
    if not MIN_ROUNDS <= rounds <= MAX_ROUNDS:
        raise InputError(f"a conversation has {MIN_ROUNDS} to {MAX_ROUNDS:,} rounds, not {rounds}")
    if not 1 <= topics <= MAX_TOPICS:
        raise InputError(f"a round has 1 to {MAX_TOPICS} topics, not {topics}")
    if not 0 <= chatter <= 1:
        raise InputError(f"chatter is a share from 0 to 1, not {chatter}")
    if style in _OTHER_STYLES:
        names = (f"{split}-{style}-{number}" for number in range(conversations))
        return [_OTHER_STYLES[style](name, rounds, random.Random(f"{name}/{seed}")) for name in names]
    settings = list(product([language] if language else LANGUAGES, SCENARIOS))
    samples = []
    for number in range(conversations):
        serial, setting = divmod(number, len(settings))
        name = "-".join((split, *settings[setting], str(serial)))
        chat = _ServiceChat(_phrases(*settings[setting]), split, random.Random(f"{name}/{seed}"), rounds)
        samples.append(chat.write(name, topics, chatter))
    return samples


def write(samples: list[Sample], path: str | PathLike[str]) -> None:
    """Save as JSON Lines, in the form that `load` reads."""
    records = (sample.model_dump(mode="json", exclude_defaults=True) for sample in samples)
    Path(path).write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), "utf-8")


@cache
def _phrases(language: str, scenario: str) -> dict[str, Any]:
    folder = files("ctxlab.lab.data") / "phrases"
    shared, own = (
        tomllib.loads((folder / f"{name}.toml").read_text("utf-8")) for name in (language, f"{language}-{scenario}")
    )
    return {**shared, **own, "pools": shared["pools"] | own["pools"], "language": language}


@dataclass
class _ServiceChat:
    phrases: dict[str, Any]
    split: str
    rng: random.Random
    rounds: int
    script: dict[int, Round] = field(default_factory=dict)
    values: list[Value] = field(default_factory=list)
    drawn: set[str] = field(default_factory=set)

    def write(self, name: str, topics: int, chatter: float) -> Sample:
        self.script[0] = tuple(self.phrases["opening"][SPLITS.index(self.split)])
        *facts, unsaid = self.rng.sample(self.phrases["facts"], len(_FACT_KINDS) + 1)
        episodes = [*zip(_FACT_KINDS, facts, strict=True), ("choice", self.rng.choice(self.phrases["choices"]))]
        episodes += [("assistant", entry) for entry in self.phrases["told"]]
        self.rng.shuffle(episodes)
        places = self._places(next(number for number, (kind, _) in enumerate(episodes) if kind == "choice"))
        questions: dict[int, Question] = {}
        # Corrections go first, as each needs a free round before its own.
        for number in sorted(range(len(episodes)), key=lambda number: episodes[number][0] != "corrected"):
            questions[number] = self._episode(*episodes[number], places[number])
        unanswerable = Question(text=self._say(unsaid["ask"]), kind="unanswerable")
        return Sample(
            id=name,
            messages=tuple(self._messages(topics, chatter)),
            questions=(*(questions[number] for number in sorted(questions)), unanswerable),
            values=tuple(sorted(self.values, key=lambda value: value.source)),
            system=self.phrases["system"],
            origin="synthetic",
        )

    def _places(self, choice: int) -> list[int]:
        """A round for each episode, reserved in the script. The choice also takes the round before its own."""
        edges = [_FIRST_EPISODE + (self.rounds - _FIRST_EPISODE) * period // PERIODS for period in range(PERIODS + 1)]
        places = {}
        for number in sorted(range(2 * PERIODS), key=lambda number: number != choice):
            start, end = edges[number % PERIODS : number % PERIODS + 2]
            places[number] = self._reserve(start + (number == choice), end)
            if number == choice:
                self.script[places[number] - 1] = ("", "")
        return [places[number] for number in sorted(places)]

    def _reserve(self, start: int, end: int) -> int:
        place = self.rng.choice([place for place in range(start, end) if place not in self.script])
        self.script[place] = ("", "")
        return place

    def _episode(self, kind: str, entry: dict[str, Any], place: int) -> Question:
        right, other = self._draw(entry["pool"]), self._draw(entry["pool"])
        slots = dict(zip("xy", self.rng.sample([right[0], other[0]], 2), strict=True), v=right[0], w=other[0])

        def say(phrase: str, **changed: str) -> str:
            return self._say(entry[phrase], **slots | changed)

        if kind == "assistant":
            self.script[place] = (say("prompt"), say("tell"))
        else:
            self.values.append(Value(text=right[0], source=2 * place, attribute=entry["name"]))
            phrase = {"choice": "pick", "corrected": "change"}.get(kind, "say")
            self.script[place] = (say(phrase), self._reply("updated" if kind == "corrected" else "noted"))
        if kind == "choice":
            self.script[place - 1] = (say("prompt"), say("offer"))
        elif kind == "corrected":
            self.script[self._reserve(1, place)] = (say("say", v=other[0]), self._reply("noted"))
        elif kind == "look-alike":
            self.script[self._reserve(1, self.rounds)] = (say("other"), self._reply("aside"))
        return Question(
            text=say("reword" if kind == "reworded" else "ask"),
            answers=right,
            evidence=(2 * place + (kind == "assistant"),),
            kind=kind,
            stale=other if kind == "corrected" else (),
            wrong=other if kind in ("look-alike", "choice") else (),
        )

    def _draw(self, pool: str) -> Wordings:
        """A value that is new to this conversation: as it is said, then other ways to write it."""
        while (wordings := self._value(pool))[0] in self.drawn:
            pass
        self.drawn.add(wordings[0])
        return wordings

    def _value(self, pool: str) -> Wordings:
        rng, english = self.rng, self.phrases["language"] == "en"
        if pool == "code":
            return ("".join(rng.choices("BCDFGHKMPRTVWX", k=2)) + str(rng.randrange(10_000, 100_000)),)
        if pool == "digits":
            return (str(rng.randrange(300, 800) * 10 + rng.randrange(1, 10)),)
        if pool == "amount":
            amount = rng.randrange(40, 290) * 10
            return tuple(dict.fromkeys((f"{amount:,}" if english else str(amount), str(amount), f"{amount:,}")))
        if pool == "date" and english:
            month, day = rng.choice(self.phrases["pools"]["month"]), rng.randrange(4, 21)
            return (f"{month} {day}", f"{day} {month}", f"{day}th of {month}", f"{day}th {month}")
        if pool == "date":
            number, day = rng.randrange(4, 12), rng.randrange(1, 29)
            return (f"{number}月{day}日", f"{number}月{day}号")
        return (rng.choice(self.phrases["pools"][pool]),)

    def _say(self, pair: list[str], **slots: str) -> str:
        return self._fill(pair[SPLITS.index(self.split)], slots)

    def _fill(self, template: str, slots: dict[str, str]) -> str:
        """Slots that are not given are drawn and remembered, so that a reply speaks of the same thing."""

        def slot(match: re.Match[str]) -> str:
            if match[1] not in slots:
                slots[match[1]] = self.rng.choice(self.phrases["pools"][match[1]])
            return slots[match[1]]

        text = _SLOT.sub(slot, _CHOICE.sub(lambda match: self.rng.choice(match[1].split("|")), template))
        text = re.sub(r"\b([Aa]) (?=[aeio])", r"\1n ", text)
        return text[:1].upper() + text[1:]

    def _reply(self, phrase: str) -> str:
        return self._say(self.phrases[phrase])

    def _filler(self, bank: str) -> Iterator[Round]:
        """Every exchange of a bank is used once before any is used again."""
        while True:
            for asked, answered in self.rng.sample(exchanges := self.phrases[bank][self.split], len(exchanges)):
                slots: dict[str, str] = {}
                yield self._fill(asked, slots), self._fill(answered, slots)

    def _messages(self, topics: int, chatter: float) -> Iterator[dict[str, str]]:
        routine, smalltalk = self._filler("routine"), self._filler("smalltalk")
        time = datetime(2025, 2, 1, 9) + timedelta(days=self.rng.randrange(28))
        for place in range(self.rounds):
            if place % _ROUNDS_PER_DAY == 0:
                time = time.replace(hour=self.rng.randrange(8, 20)) + timedelta(days=self.rng.randint(1, 3))
            time += timedelta(minutes=self.rng.randint(1, 4))
            parts = [self.script[place]] if place in self.script else []
            parts += [next(smalltalk if self.rng.random() < chatter else routine) for _ in range(topics - len(parts))]
            asked, answered = map("\n".join, zip(*parts, strict=True))
            closed = f"{answered}{self.phrases['separator']}{self._say(self.phrases['closers'])}"
            for role, text in (("user", asked), ("assistant", closed if place % _CLOSER_EVERY == 1 else answered)):
                yield {"role": role, "content": text, "time": time.isoformat(timespec="minutes")}
