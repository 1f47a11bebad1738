"""Questions with model-labelled evidence, on MemoryBank and on task dialogues in English and Chinese.

    ctxlab.compare(multiwoz("val.json.zip"), model=None, window=2048)

The questions carry no answers, so they measure evidence recall only. See data/labels/README.md.
"""

import json
from os import PathLike
from pathlib import Path
from typing import Any

from ctxlab.errors import InputError
from ctxlab.lab.data import Question, Sample, load
from ctxlab.transcripts.files import load_records

LABELS = Path(__file__).resolve().parents[1] / "data" / "labels"


def labels(name: str) -> list[dict[str, Any]]:
    """The labels of a set, one entry for each conversation."""
    entries: list[dict[str, Any]] = json.loads((LABELS / f"{name}.json").read_text(encoding="utf-8"))["conversations"]
    return entries


def memorybank(folder: str | PathLike[str]) -> list[Sample]:
    """The chats of memory_bank_cn.json, with the questions of probing_questions_cn.jsonl in the same folder."""
    chats = load_records(Path(folder) / "memory_bank_cn.json")[0]
    probes = load_records(Path(folder) / "probing_questions_cn.jsonl")
    asked = {name: texts for probe in probes for name, texts in probe.items()}
    entries = labels("memorybank")
    if [len(asked.get(name, ())) for name in chats] != [len(entry["evidence"]) for entry in entries]:
        raise InputError(f"{folder} does not hold the chats and questions that were labelled")
    samples = []
    for (name, chat), entry in zip(chats.items(), entries, strict=True):
        messages = [
            {"role": role, "content": turn[key], "time": day}
            for day, turns in chat["history"].items()  # the other fields are annotations
            for turn in turns
            for role, key in (("user", "query"), ("assistant", "response"))
        ]
        questions = [
            Question(text=text, evidence=evidence)
            for text, evidence in zip(asked[name], entry["evidence"], strict=True)
        ]
        samples.append(_sample("memorybank", entry, messages, questions))
    return samples


def with_written_questions(chats: list[Sample]) -> list[Sample]:
    """MemoryBank's chats with model-written questions in place of its own, which repeat their evidence's words."""
    entries = labels("memorybank-written")
    return [
        _sample(chat.origin, entry, list(chat.messages), _written(entry))
        for chat, entry in zip(chats, entries, strict=True)
    ]


def joined(name: str, *paths: str | PathLike[str]) -> list[Sample]:
    """Conversations joined from the task dialogues of "multiwoz", "multiwoz-zh", "sgd" or "crosswoz"."""
    dialogues = {each.id: each for path in paths for each in load(path, chains=False) if each.origin == name}
    samples = []
    for entry in labels(name):
        if missing := [wanted for wanted in entry["dialogues"] if wanted not in dialogues]:
            raise InputError(f"{', '.join(map(str, paths))} lacks the {name} dialogue {missing[0]}")
        messages = [message for wanted in entry["dialogues"] for message in dialogues[wanted].messages]
        samples.append(_sample(name, entry, messages, _written(entry)))
    return samples


def multiwoz(path: str | PathLike[str]) -> list[Sample]:
    return joined("multiwoz", path)


def _written(entry: dict[str, Any]) -> list[Question]:
    return [
        Question(text=label["text"], evidence=label["evidence"], kind=f"{label['wording']}-{label['shape']}")
        for label in entry["questions"]
    ]


def _sample(origin: str, entry: dict[str, Any], messages: list[dict[str, Any]], questions: list[Question]) -> Sample:
    if len(messages) != entry["messages"]:  # every index after the difference would be wrong
        raise InputError(f"{entry['id']} has {len(messages)} messages, and its labels are for {entry['messages']}")
    return Sample(id=entry["id"], messages=tuple(messages), questions=tuple(questions), origin=origin)
