"""LoCoMo (Maharana et al. 2024, CC BY-NC 4.0): long chats between two people, with questions and their evidence.

Its observations and summaries are annotations, and are never read.
"""

import hashlib
import re
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from huggingface_hub.constants import HF_HOME

from ctxlab.errors import InputError
from ctxlab.lab.data.samples import Question, Sample
from ctxlab.messages import MessageDict

URL = (
    "https://raw.githubusercontent.com/snap-research/LoCoMo/3eb6f2c585f5e1699204e3c3bdf7adc5c28cb376/data/locomo10.json"
)
SHA256 = "79fa87e90f04081343b8c8debecb80a9a6842b76a7aa537dc9fdf651ea698ff4"
MAX_DOWNLOAD_BYTES = 16 * 2**20
KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}  # 5, adversarial, is left out by custom

_TURN_ID = re.compile(r"D:?(\d+):(\d+)")  # a few ids are joined, zero-padded or have a stray colon


def download(folder: Path | None = None, url: str = URL, sha256: str = SHA256) -> Path:
    """The publisher's file at the pinned commit. It is fetched once, and kept only if its checksum is right."""
    path = (folder or Path(HF_HOME) / "ctxlab") / "locomo10.json"
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256:
        return path
    try:
        with urlopen(url, timeout=60) as response:
            body = response.read(MAX_DOWNLOAD_BYTES)
        if (found := hashlib.sha256(body).hexdigest()) != sha256:
            raise InputError(f"{url} has the checksum {found}, not {sha256}; nothing was saved")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(body)
    except OSError as error:
        raise InputError(f"cannot download {url} ({error}); fetch it yourself and give its path") from error
    return path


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
