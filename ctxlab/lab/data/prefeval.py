"""PrefEval (Zhao et al. 2025, CC BY-NC 4.0): preferences, and later requests that they bear on without naming them."""

import random
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

from ctxlab.lab.data.samples import Question, Quote, Sample
from ctxlab.messages import MessageDict
from ctxlab.transcripts.files import load_records

FILLER_FILE = "filtered_inter_turns.json"
PREFERENCES, FILLER_MESSAGES = 10, 160
_ACKNOWLEDGED = ("Understood.", "Thanks for telling me. I'll keep that in mind.", "Noted.", "Good to know, thank you.")


def read(
    folder: Path, chats: int = 12, *, topics: slice = slice(None), filler: slice = slice(None), seed: int = 0
) -> list[Sample]:
    """Chats in which ten preferences are scattered through 160 messages of real users' talk with an assistant.

    `topics` (in alphabetical order) and `filler` choose what to draw from, so that two parts can share nothing.
    """
    draw = random.Random(seed)
    by_topic = [load_records(path) for path in sorted(folder.glob("explicit_preference/*.json"))[topics]]
    if not by_topic:
        raise ValueError("explicit_preference/ holds no topics")
    unused = cycle([cycle(draw.sample(entries, len(entries))) for entries in by_topic])
    talks = [record["conversation"] for record in load_records(folder / FILLER_FILE)[filler]]
    samples = []
    for number in range(1, chats + 1):
        entries = [next(topic) for topic in islice(unused, PREFERENCES)]
        talk = [message for each in draw.sample(talks, len(talks)) for message in each][:FILLER_MESSAGES]
        samples.append(_scattered(f"prefeval-{number}", draw.sample(entries, len(entries)), talk, draw))
    return samples


def _scattered(
    name: str, entries: Sequence[dict[str, str]], talk: Sequence[MessageDict], draw: random.Random
) -> Sample:
    turns = [place for place, message in enumerate(talk) if message["role"] == "user"]
    stated = dict(zip(draw.sample(turns, len(entries)), entries, strict=True))
    messages: list[MessageDict] = []
    questions = []
    for place, message in enumerate(talk):
        if entry := stated.get(place):
            preference = entry["preference"]
            question = Question(
                text=entry["question"],
                evidence=(len(messages),),
                quotes=(Quote(message=len(messages), start=0, end=len(preference)),),
                kind="standing",
                rubric=(f"The reply respects this preference of the user's: {preference}",),
                scoring="judge",
            )
            questions.append(question)
            messages.append({"role": "user", "content": preference})
            messages.append({"role": "assistant", "content": draw.choice(_ACKNOWLEDGED)})
        messages.append({"role": message["role"], "content": message["content"]})
    return Sample(id=name, messages=tuple(messages), questions=tuple(questions), origin="prefeval")
