"""BEAM (Tavakoli et al. 2025): model-written chats with an assistant, in Markdown and code, with probing questions."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from ctxlab.lab.data.markup import prose_ranges
from ctxlab.lab.data.samples import Question, Quote, Sample
from ctxlab.messages import MessageDict
from ctxlab.transcripts.files import load_records

_MARKER = re.compile(r" ?->->[^\n]{0,20}\Z")  # the generator's place in its plan, which is no part of the chat
_WORD = re.compile(r"\w+")
_STANDING = {"instruction_following": "instruction_being_tested", "preference_following": "preference_being_tested"}
_WITHOUT_EVIDENCE = ("abstention", "summarization", "event_ordering")
_ANSWER_KEYS = ("answer", "ideal_answer", "ideal_response", "ideal_summary", "expected_compliance")
_SAID_SHARE = 0.7  # of a labelled instruction's words; some labels were never said in the chat


def chat_files(folder: Path) -> list[Path]:
    """The chat in this folder, or those in its numbered folders."""
    found = [*folder.glob("chat.json"), *folder.glob("*/chat.json")]
    return sorted(found, key=lambda path: (len(path.parent.name), path.parent.name))


def read(path: Path) -> Sample:
    """One chat. Its questions are of the kinds "asked" and "standing", and three that only a judge can score."""
    messages: list[MessageDict] = []
    indexes: dict[int, int] = {}
    dated: dict[str, str] = {}
    for entry in (entry for batch in load_records(path) for turn in batch["turns"] for entry in turn):
        if entry.get("time_anchor"):
            dated = {"time": datetime.strptime(entry["time_anchor"], "%B-%d-%Y").isoformat(timespec="minutes")}
        indexes[entry["id"]] = len(messages)
        messages.append({"role": entry["role"], "content": _MARKER.sub("", entry["content"]), **dated})
    [abilities] = load_records(path.parent / "probing_questions" / "probing_questions.json")
    questions = [
        _question(ability, entry, messages, indexes) for ability, entries in abilities.items() for entry in entries
    ]
    name = "-".join(path.resolve().parts[-3:-1])
    return Sample(id=name, messages=tuple(messages), questions=tuple(filter(None, questions)), origin="beam")


def _question(
    ability: str, entry: dict[str, Any], messages: Sequence[MessageDict], indexes: dict[int, int]
) -> Question | None:
    quotes: list[Quote] = []
    if ability in _STANDING:
        kind, quotes = "standing", _where_said(entry[_STANDING[ability]], messages)
    elif ability in _WITHOUT_EVIDENCE:
        kind = ability.replace("_", " ")
    else:
        sources = sorted({indexes[id] for id in _flattened(entry.get("source_chat_ids")) if id in indexes})
        kind = "asked"
        quotes = [
            Quote(message=index, start=start, end=end)
            for index in sources
            if messages[index]["role"] == "user"
            for start, end in prose_ranges(messages[index]["content"])
        ]
    if not quotes and ability not in _WITHOUT_EVIDENCE:
        return None
    return Question(
        text=entry["question"],
        answers=tuple(str(entry[key]) for key in _ANSWER_KEYS if key in entry)[:1],
        evidence=tuple(dict.fromkeys(quote.message for quote in quotes)),
        quotes=tuple(quotes),
        kind=kind,
        rubric=entry.get("rubric", ()),
        scoring="judge",
    )


def _flattened(ids: Any) -> Iterator[int]:
    if isinstance(ids, dict | list):
        for inner in ids.values() if isinstance(ids, dict) else ids:
            yield from _flattened(inner)
    elif ids is not None:
        yield ids


def _where_said(label: str, messages: Sequence[MessageDict]) -> list[Quote]:
    """The first stretch of a user's message that has the most of the label's words, in runs of three or more."""
    wanted = _WORD.findall(label.lower())
    best, quotes = _SAID_SHARE * len(wanted), []
    for index, message in enumerate(messages):
        if message["role"] != "user":
            continue
        found = list(_WORD.finditer(message["content"]))
        said = [word[0].lower() for word in found]
        if sum(map(set(said).__contains__, wanted)) <= best:
            continue
        blocks = SequenceMatcher(None, said, wanted, autojunk=False).get_matching_blocks()
        runs = [block for block in blocks if block.size >= 3]
        if (matched := sum(run.size for run in runs)) > best:
            first, last = found[runs[0].a], found[runs[-1].a + runs[-1].size - 1]
            best, quotes = matched, [Quote(message=index, start=first.start(), end=last.end())]
    return quotes
