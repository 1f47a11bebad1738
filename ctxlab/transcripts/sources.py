"""From a path, a folder or an object in memory to conversations."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from ctxlab.errors import InputError
from ctxlab.transcripts.conversations import Conversation, from_placed, from_records, with_unique_ids
from ctxlab.transcripts.files import placed_records, read_text
from ctxlab.transcripts.tables import table_rows

_JSON = (".json", ".jsonl", ".ndjson")
_TABLES = (".csv", ".tsv")
_READABLE = ", ".join(_JSON + _TABLES)


def read(source: Any, *, dayfirst: bool | None = None) -> list[Conversation]:
    """The conversations in a file, a folder, a list of paths, a DataFrame, a `datasets.Dataset` or plain lists.

    `dayfirst` says whether 01/02/2024 is in February. It is needed only where no date in the file settles that.
    """
    if isinstance(source, str | PathLike):
        source = [source]
    if isinstance(source, Conversation | Mapping) or hasattr(source, "columns") or hasattr(source, "column_names"):
        items = [source]
    elif isinstance(source, Iterable) and not isinstance(source, bytes) and not hasattr(source, "read"):
        items = list(source)
    else:
        raise InputError(f"cannot read a {type(source).__name__}; give a path, a list, a DataFrame or a Dataset")
    if items and all(isinstance(item, Conversation) for item in items):
        return with_unique_ids(items)
    if items and all(isinstance(item, str | PathLike) for item in items):
        return with_unique_ids([found for item in items for path in _files(item) for found in _file(path, dayfirst)])
    return from_records(source if items and items[0] is source else items, dayfirst=dayfirst)


def _files(name: str | PathLike[str]) -> list[Path]:
    try:
        path = Path(name).expanduser()
        path.stat()
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{str(name)[:200]!r}: {getattr(error, 'strerror', error)}") from None
    if name == "":
        raise InputError("the path is empty")
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() in _JSON + _TABLES
        and not file.is_dir()
        and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
    ]
    if (path / "chat.html").exists():  # an unzipped ChatGPT export, whose other files describe the account
        files = [file for file in files if file.name.startswith("conversations")] or files
    if not files:
        raise InputError(f"{path}: the folder holds no transcript ({_READABLE})")
    return files


def _file(path: Path, dayfirst: bool | None) -> list[Conversation]:
    suffix = path.suffix.lower()
    if suffix not in _JSON + _TABLES:
        advice = "unzip it first" if suffix in (".zip", ".gz") else f"save it as one of {_READABLE}"
        raise InputError(f"{path}: cannot read this type of file; {advice}")
    records = (table_rows if suffix in _TABLES else placed_records)(read_text(path), str(path))
    return from_placed(records, str(path), dayfirst)
