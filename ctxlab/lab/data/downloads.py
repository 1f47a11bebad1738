"""The public sets that load by name: one file from its publisher, at a pinned commit, checked against its SHA-256."""

import hashlib
import tempfile
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

from huggingface_hub.constants import HF_HOME

from ctxlab.errors import InputError

MAX_BYTES = 2**29
_CHUNK_BYTES = 2**20


class Published(NamedTuple):
    url: str
    sha256: str


PUBLISHED = {
    "locomo": Published(
        "https://raw.githubusercontent.com/snap-research/LoCoMo/3eb6f2c585f5e1699204e3c3bdf7adc5c28cb376"
        "/data/locomo10.json",
        "79fa87e90f04081343b8c8debecb80a9a6842b76a7aa537dc9fdf651ea698ff4",
    ),
    "longmemeval": Published(
        "https://huggingface.co/datasets/xiaowu0162/longmemeval-cleaned/resolve/98d7416c24c778c2fee6e6f3006e7a073259d48f"
        "/longmemeval_s_cleaned.json",
        "d6f21ea9d60a0d56f34a05b609c79c88a451d2ae03597821ea3d5a9678c3a442",
    ),
    "tau-bench": Published(
        "https://raw.githubusercontent.com/sierra-research/tau-bench/59a200c6d575d595120f1cb70fea53cef0632f6b"
        "/historical_trajectories/gpt-4o-airline.json",
        "e9e6c0297660c537f83d4fd9c476ce7a9a86ecd2784874b7bfc13be598e37bfa",
    ),
}


def download(name: str) -> Path:
    """The set's file. It is fetched once, and kept only if its checksum is right."""
    url, sha256 = PUBLISHED[name]
    path = Path(HF_HOME, "ctxlab", url.rpartition("/")[2])
    if path.is_file() and _checksum(path) == sha256:
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder, urlopen(url, timeout=60) as response:
            with (draft := Path(folder, path.name)).open("wb") as file:
                while file.tell() < MAX_BYTES and (chunk := response.read(_CHUNK_BYTES)):
                    file.write(chunk)
            if (found := _checksum(draft)) != sha256:
                raise InputError(f"{url} has the checksum {found}, not {sha256}; nothing was saved")
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot download {url} ({error}); fetch it yourself and give its path") from error
    return path


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
