"""From a path, a folder or an object in memory to conversations."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from ctxlab.errors import InputError
from ctxlab.transcripts.binary import parquet_rows, workbook_sheets
from ctxlab.transcripts.conversations import Conversation, from_placed, from_records, with_unique_ids
from ctxlab.transcripts.files import check_file, placed_records, read_text
from ctxlab.transcripts.tables import table_rows

_JSON = (".json", ".jsonl", ".ndjson", ".traj")
_TABLES = (".csv", ".tsv")
_SUFFIXES = (*_JSON, *_TABLES, ".parquet", ".xlsx")
_READABLE = ", ".join(_SUFFIXES)
_EXPORT_MARKS = ("chat.html", "users.json")  # in an unzipped export of ChatGPT, or of Claude.ai


def read(
    source: Any, *, encoding: str = "utf-8", dayfirst: bool | None = None, id_field: str | None = None
) -> list[Conversation]:
    """Read transcripts as conversations of OpenAI-style messages. The format is told from the data.

    It reads the messages of OpenAI, Anthropic, Gemini, LangChain and ShareGPT, the exports of ChatGPT, Claude.ai, Qwen
    and LangSmith, agents' runs, and tables with a message to a row.

    Args:
        source: A file (.json, .jsonl, .traj, .csv, .tsv, .parquet, .xlsx), a folder, a list of paths, a DataFrame,
            a `datasets.Dataset`, or plain lists and dicts.
        encoding: That of a text file, such as "gbk" or "cp1252". It is never guessed.
        dayfirst: Whether 01/02/2024 is in February. It is needed only where no date in the file settles that.
        id_field: The column that tells one conversation from another, if its name is not a usual one. With "", all
            the rows are one conversation.

    Returns:
        The conversations in order, each with `id`, `messages` and `tools`.

    Raises:
        InputError: With the file, the place and the cause, wherever the data could be read in more than one way.

    Example:
        >>> (conversation,) = read([{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}])
        >>> conversation.messages[0]
        {'role': 'user', 'content': 'Hi'}
    """
    if not isinstance(id_field, str | None):
        raise InputError(f"id_field is the name of a column, not {id_field!r:.60}")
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
        paths = [path for item in items for path in _files(item)]
        return with_unique_ids([found for path in paths for found in _file(path, encoding, dayfirst, id_field)])
    return from_records(source if items and items[0] is source else items, dayfirst=dayfirst, id_field=id_field)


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
        if file.suffix.lower() in _SUFFIXES
        and not file.is_dir()
        and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
    ]
    if any((path / name).exists() for name in _EXPORT_MARKS):  # its other files describe the account
        files = [file for file in files if file.name.startswith("conversations")] or files
    if not files:
        raise InputError(f"{path}: the folder holds no transcript ({_READABLE})")
    return files


def _file(path: Path, encoding: str, dayfirst: bool | None, id_field: str | None) -> list[Conversation]:
    suffix, origin = path.suffix.lower(), str(path)
    if suffix not in _SUFFIXES:
        advice = "unzip it first" if suffix in (".zip", ".gz") else f"save it as one of {_READABLE}"
        raise InputError(f"{path}: cannot read this type of file; {advice}")
    check_file(path)
    if suffix == ".xlsx":
        sheets = workbook_sheets(path)
        return [
            conversation
            for name, rows in sheets.items()
            for conversation in from_placed(
                [(f"sheet {name!r}, {place}", row) for place, row in rows], origin, dayfirst, id_field
            )
        ]
    if suffix == ".parquet":
        records = parquet_rows(path)
    else:
        records = (table_rows if suffix in _TABLES else placed_records)(read_text(path, encoding), origin)
    return from_placed(records, origin, dayfirst, id_field)
