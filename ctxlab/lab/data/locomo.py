"""LoCoMo (Maharana et al. 2024, CC BY-NC 4.0): long chats between two people, with questions and their evidence.

Its observations and summaries are annotations, and are never read.
"""

import re
from datetime import datetime
from itertools import count
from typing import Any

from ctxlab.lab.data.samples import Question, Sample
from ctxlab.messages import MessageDict

KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}  # 5, adversarial, is left out by custom

_TURN_ID = re.compile(r"D:?(\d+):(\d+)")  # a few ids are joined, zero-padded or have a stray colon


def read(record: dict[str, Any]) -> Sample:
    chat = record["conversation"]
    messages: list[MessageDict] = []
    indexes: dict[tuple[int, ...], int] = {}
    for number in count(1):
        if f"session_{number}" not in chat:
            break
        time = datetime.strptime(chat[f"session_{number}_date_time"], "%I:%M %p on %d %B, %Y")
        for turn in chat[f"session_{number}"]:
            indexes.update(dict.fromkeys(_ids(turn["dia_id"]), len(messages)))
            photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            messages.append(
                {
                    "role": "user" if turn["speaker"] == chat["speaker_a"] else "assistant",
                    "name": turn["speaker"],
                    "content": turn["text"].strip() + photo,
                    "time": time.isoformat(timespec="minutes"),
                }
            )
    questions = [_question(entry, indexes) for entry in record["qa"] if entry["category"] in KINDS]
    answerable = tuple(question for question in questions if question.evidence)
    return Sample(id=record["sample_id"], messages=tuple(messages), questions=answerable, origin="locomo")


def _ids(text: str) -> list[tuple[int, ...]]:
    return [tuple(map(int, pair)) for pair in _TURN_ID.findall(text)]


def _question(entry: dict[str, Any], indexes: dict[tuple[int, ...], int]) -> Question:
    kind, answer = KINDS[entry["category"]], str(entry["answer"])
    return Question(
        text=entry["question"],
        answers=(answer.partition(";")[0].strip() if kind == "open-domain" else answer,),
        evidence=tuple(sorted({indexes[turn] for turn in _ids(" ".join(entry["evidence"])) if turn in indexes})),
        kind=kind,
        scoring="locomo-parts" if kind == "multi-hop" else "locomo",
    )
