"""Stops the two silent misreads: a message whose text lies in a field that was not read, and a guessed grouping."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from ctxlab.content import Kind, kind_of
from ctxlab.errors import InputError
from ctxlab.messages import THINKING_KEYS, MessageDict
from ctxlab.transcripts.names import bare, keys_for, known_role, quoted, value

# The last words of the names of fields that describe a message and never hold its text.
_ABOUT = frozenset(
    "id ids uuid type status role time timestamp at reason signature model models error phase metadata".split()  # noqa: SIM905
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_ID_NAME = re.compile(r".*(?:id|no|num|number|ref|key|code|号|码)")
_TURN_NAME = re.compile(r"(?:turn|round|step|exchange)(?:id|no|number|index)?|轮次|回合|(?:upd|cre)atedat")
_MOST = 0.7


def is_empty(message: MessageDict) -> bool:
    return not (message["content"] or "tool_calls" in message)


def check_text_was_found(empty: Sequence[tuple[str, Any]], others: Iterable[Any]) -> None:
    """`empty` holds the place and record of each message without text, and `others` the records of the rest.

    A value that also stands beside a message with text, such as a channel or a subject, is not the missing text.
    Nor is a number in a field that they have too.
    """
    if not (suspects := [(place, found) for place, record in empty if (found := list(_unread(record)))]):
        return
    usual = {found for record in others for found in _unread(record)}
    usual_fields = {field for field, _ in usual}
    for place, found in suspects:
        possible = (each for each in found if each[0] not in usual_fields or any(map(str.isalpha, each[1])))
        if unusual := [each for each in possible if each not in usual]:
            field = quoted(max(unusual, key=lambda each: len(each[1]))[0])
            raise InputError(
                f"{place}: the message is empty, but its field {field!r} holds text that ctxlab does not read; "
                "move that to 'content', or remove the field"
            )


def text_field(content: Any) -> str | None:
    """The first field that could hold a message's text."""
    return next((quoted(path) for path, _ in _texts(content, "content")), None)


def _unread(record: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    keys = keys_for(tuple(record))
    known = {key for field in ("role", "name", "time", "date", "thread", "id") for key in keys[field]}
    return _texts({key: item for key, item in record.items() if key not in known}, "")


def _texts(found: Any, path: str) -> Iterator[tuple[str, str]]:
    """Each string that could be a message's text, with the path of its field."""
    if isinstance(found, str) and any(map(str.isalnum, found)):
        yield path, found
    elif isinstance(found, list):
        for item in found:
            yield from _texts(item, f"{path}[]")
    elif isinstance(found, Mapping) and not _is_thinking(found):
        for key, item in found.items():
            if key not in THINKING_KEYS and not _describes(key):
                yield from _texts(item, f"{path}.{key}".lstrip("."))


def _describes(key: str) -> bool:
    words = [word.lower() for word in _WORD.findall(key)]
    return bool(words) and (words[-1] in _ABOUT or words == ["model", "name"])


def _is_thinking(block: Mapping[str, Any]) -> bool:
    marked = block.get("thought") is True or str(block.get("phase")).startswith("think")
    return marked or kind_of(block) is Kind.THINKING


def check_one_conversation(rows: Sequence[Mapping[str, Any]]) -> None:
    """For rows with no known conversation id: refuse them if another column divides them as an id would."""
    columns = tuple(dict.fromkeys(key for row in rows for key in row))
    read = {key for field, keys in keys_for(columns).items() if field != "id" for key in keys}
    roles = [known_role(str(value(row, "role"))[:40]) for row in rows]
    for column in (column for column in columns if column not in read and not _TURN_NAME.fullmatch(bare(column))):
        if count := _conversations(column, [row.get(column) for row in rows], roles):
            raise InputError(
                f"the column {quoted(column)!r} divides the rows into {count} conversations, but is not known as "
                f"their id; pass id_field={quoted(column)!r} (--id-field) to use it, or '' to read the rows as one"
            )


def _conversations(column: str, cells: list[Any], roles: list[str | None]) -> int:
    """How many conversations a column would make, or 0 if it does not look like their id."""
    if not all(isinstance(cell, str | int | float | None) for cell in cells):
        return 0
    ids = ["" if cell is None else str(cell).strip() for cell in cells]
    named = bool(_ID_NAME.fullmatch(bare(column)))
    if not ids[0] or not (named or all(ids)):
        return 0
    groups, current = defaultdict(set), ""
    for id, role in zip(ids, roles, strict=True):
        groups[current := id or current].add(role)
    two_sided = sum({"user", "assistant"} <= found for found in groups.values())
    in_runs = len(list(groupby(filter(None, ids)))) == len(groups)
    coded = all(len(id) > 2 and any(map(str.isdigit, id)) for id in groups)
    likely = (named or in_runs or coded) and two_sided >= max(2, _MOST * len(groups))
    return len(groups) if likely else 0
