"""Text and JSON from a file, within stated limits, with errors that name the file and the place."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date, time
from os import PathLike
from pathlib import Path
from typing import Any

from ctxlab.errors import InputError

MAX_FILE_BYTES = 2**30
MAX_DEPTH = 100

Placed = tuple[str, Any]  # where a record is, such as "line 3", and the record


@contextmanager
def at(place: str) -> Iterator[None]:
    """Put the place in front of an error's message."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def check_size(path: str | PathLike[str], size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path}: {size:,} bytes is over the limit of {MAX_FILE_BYTES:,}; split the file")


def check_file(path: str | PathLike[str]) -> None:
    try:
        check_size(path, Path(path).stat().st_size)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if not Path(path).is_file():
        raise InputError(f"{path}: not a regular file")


def read_text(path: str | PathLike[str], encoding: str = "utf-8") -> str:
    check_file(path)
    try:
        return Path(path).read_text(encoding=encoding).removeprefix("\ufeff")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1 if isinstance(error, UnicodeDecodeError) else 1
        raise InputError(
            f"{path}, line {line}: the text is not {encoding.upper()}; name its encoding, such as gbk, cp1252 or "
            "utf-16, with encoding= or --encoding"
        ) from None
    except (LookupError, TypeError, ValueError):
        raise InputError(f"unknown encoding {encoding!r:.60}; try gbk, cp1252 or utf-16") from None


def load_records(path: str | PathLike[str], *, encoding: str = "utf-8") -> list[Any]:
    """The records of a JSON or JSONL file: the items of its one list, or else its top-level values.

    Args:
        path: The file.
        encoding: That of its text.

    Example:
        >>> passed = [run for run in load_records("runs.jsonl") if run["reward"]]  # doctest: +SKIP
    """
    return parse_records(read_text(path, encoding), str(path))


def parse_records(text: str, origin: str = "text") -> list[Any]:
    """`load_records` for text that is already in memory. `origin` names it in errors."""
    return [record for _, record in placed_records(text, origin)]


def placed_records(text: str, origin: str) -> list[Placed]:
    decoder, content = json.JSONDecoder(object_pairs_hook=_without_repeats), re.compile(r"\S")
    values, position, counted, line = [], 0, 0, 1
    while start := content.search(text, position):
        line += text.count("\n", counted, start.start())
        counted = start.start()
        try:
            value, position = decoder.raw_decode(text, counted)
            check_depth(value)
        except json.JSONDecodeError as error:
            begun = f" (in the record that starts on line {line})" if error.lineno != line > 1 else ""
            raise InputError(
                f"{origin}, line {error.lineno}, column {error.colno}: not valid JSON{begun}: {_cause(error)}"
            ) from None
        except RecursionError:
            raise InputError(f"{origin}, line {line}: {too_deep()}") from None
        except ValueError as error:
            raise InputError(f"{origin}, line {line}: {error}") from None
        values.append((f"line {line}", value))
    if not values:
        raise InputError(f"{origin}: the file is empty")
    return numbered(values[0][1]) if len(values) == 1 and isinstance(values[0][1], list) else values


def _cause(error: json.JSONDecodeError) -> str:
    before, here = error.doc[max(0, error.pos - 200) : error.pos].rstrip(), error.doc[error.pos : error.pos + 3]
    if here == "```":
        return "remove the Markdown fence"
    if here.startswith(("//", "/*", "#")):
        return "comments are not allowed"
    if here.startswith(("]", "}")) and before.endswith(","):
        return "remove the comma before this bracket"
    if here.startswith(("'", "“")):
        return 'text needs straight double quotes (")'
    if not here:
        return "the file ends in the middle of a record"
    return error.msg.removesuffix(" at").removesuffix(" starting").lower()


def numbered(records: list[Any], word: str = "record") -> list[Placed]:
    return [(f"{word} {number}", record) for number, record in enumerate(records, 1)]


def too_deep() -> InputError:
    return InputError(f"the data is nested deeper than the limit of {MAX_DEPTH} levels")


def check_depth(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        inside = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        if not (level := [child for child in inside if isinstance(child, dict | list)]):
            return
    raise too_deep()


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The json module would keep the last value in silence."""
    if len(found := dict(pairs)) < len(pairs):
        for key, value in pairs:
            if found[key] is not value and found[key] != value:
                raise InputError(f"the key {key[:40]!r} appears twice in one object, with different values")
    return found


def plain(found: Any, depth: int = 0) -> Any:
    """JSON types in place of tables, arrays, timestamps and the marks of a missing value."""
    if depth > MAX_DEPTH:
        raise too_deep()
    if isinstance(found, str | int | None):
        return found
    if isinstance(found, Mapping):
        return {str(key): plain(item, depth + 1) for key, item in found.items()}
    if isinstance(found, list | tuple):
        return [plain(item, depth + 1) for item in found]
    if type(found).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(found, float):  # pandas makes a column of integers float when one is missing
        return None if math.isnan(found) else int(found) if found.is_integer() else found
    if isinstance(found, date | time):
        return found.isoformat()
    if hasattr(found, "iloc") and hasattr(found, "columns"):
        if not found.columns.is_unique:
            raise InputError("two columns have the same name")
        named = [name for name in found.index.names if name is not None and name not in found.columns]
        return plain((found.reset_index(named) if named else found).to_dict("records"), depth + 1)
    for method in ("to_list", "tolist", "model_dump"):  # a Dataset, an array, an SDK's message
        if hasattr(found, method):
            return plain(getattr(found, method)(), depth + 1)
    return found


def embedded(value: Any) -> Any:
    """A list or object that may have been saved as JSON text, as a table's cell or ShareGPT's tools are."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return value
        check_depth(value)
    return value
