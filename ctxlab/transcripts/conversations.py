"""Find the conversations in records: one to a record, or one message to a record."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time
from itertools import pairwise
from pathlib import PurePath
from typing import Any

from ctxlab.errors import InputError
from ctxlab.messages import MessageDict, checked
from ctxlab.transcripts import chatgpt
from ctxlab.transcripts.dialects import converted, is_message, tool_schemas
from ctxlab.transcripts.files import MAX_DEPTH, Placed, embedded, numbered, too_deep
from ctxlab.transcripts.names import keys_for, quoted, value, values
from ctxlab.transcripts.pairing import paired
from ctxlab.transcripts.times import day_comes_first, iso_time


@dataclass(frozen=True, slots=True)
class Conversation:
    """Messages ready for `Chat.extend`, and the tool schemas for `Chat(tools=...)`."""

    id: str
    messages: list[MessageDict]
    tools: list[dict[str, Any]] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<Conversation {self.id!r}: {len(self.messages)} messages, {len(self.tools)} tools>"


@dataclass(slots=True)
class _Draft:
    id: Any
    messages: list[Placed]
    tools: list[dict[str, Any]] = field(default_factory=list)
    from_rows: bool = False


def from_records(records: Any, origin: str = "data", *, dayfirst: bool | None = None) -> list[Conversation]:
    """The conversations in records such as `load_records` returns, in order. `origin` names them in errors."""
    with _at(origin):
        plain = _plain(records, 0)
    return from_placed(numbered(plain if isinstance(plain, list) else [plain]), origin, dayfirst)


def from_placed(records: list[Placed], origin: str, dayfirst: bool | None) -> list[Conversation]:
    drafts = list(_drafts([(f"{origin}, {place}", record) for place, record in records]))
    for draft in drafts:
        draft.messages = [(place, message) for place, record in draft.messages for message in _convert(place, record)]
    if dayfirst is None:
        dayfirst = day_comes_first(message.get("time") for draft in drafts for _, message in draft.messages)
    found = [
        Conversation(
            f"{PurePath(origin).stem}-{number}" if draft.id is None else str(draft.id),
            _finished(draft, dayfirst),
            draft.tools,
        )
        for number, draft in enumerate(drafts, 1)
        if draft.messages
    ]
    if not found:
        raise InputError(f"{origin}: there are no messages in it")
    if not any(message["content"] or "tool_calls" in message for each in found for message in each.messages):
        raise InputError(f"{origin}: the text of every message is empty")
    return with_unique_ids(found)


def with_unique_ids(conversations: Sequence[Conversation]) -> list[Conversation]:
    taken, repeats, unique = set(), Counter[str](), []
    for conversation in conversations:
        name = conversation.id
        while name in taken:
            repeats[conversation.id] += 1
            name = f"{conversation.id}#{repeats[conversation.id] + 1}"
        taken.add(name)
        unique.append(replace(conversation, id=name))
    return unique


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _plain(found: Any, depth: int) -> Any:
    """JSON types in place of tables, arrays, timestamps and the marks of a missing value."""
    if depth > MAX_DEPTH:
        raise too_deep()
    if isinstance(found, str | int | None):
        return found
    if isinstance(found, Mapping):
        return {str(key): _plain(item, depth + 1) for key, item in found.items()}
    if isinstance(found, list | tuple):
        return [_plain(item, depth + 1) for item in found]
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
        return _plain((found.reset_index(named) if named else found).to_dict("records"), depth + 1)
    for method in ("to_list", "tolist", "model_dump"):  # a Dataset, an array, an SDK's message
        if hasattr(found, method):
            return _plain(getattr(found, method)(), depth + 1)
    return found


def _drafts(records: list[Placed], name: str | None = None) -> Iterator[_Draft]:
    records = [(place, record) for place, record in records if not _is_blank(record)]
    if any(is_message(record) and _listed_messages(record) is None for _, record in records[:1]):
        yield from _grouped(records, name)
        return
    for place, record in records:
        if isinstance(record, list):
            yield from _drafts(_within(place, record, "message" if is_message(record[0]) else "record"), name)
        elif isinstance(record, Mapping):
            yield from _from_object(place, record, name)
        else:
            raise InputError(f"{place}: expected a conversation or a message, not {quoted(record)!r}")


def _is_blank(record: Any) -> bool:
    if isinstance(record, Mapping):
        return all(item is None or item == "" for item in record.values())
    return record is None or record == []


def _within(place: str, records: list[Any], word: str) -> list[Placed]:
    return [(f"{place}, {inner}", record) for inner, record in numbered(records, word)]


def _listed_messages(record: Mapping[str, Any]) -> list[Any] | None:
    lists = (embedded(record[key]) for key in keys_for(tuple(record))["messages"])
    return max((found for found in lists if isinstance(found, list)), key=bool, default=None)


def _id(record: Mapping[str, Any], *fields: str) -> str | None:
    found = (item for name in fields for item in values(record, name) if isinstance(item, str | int | float))
    texts = (str(int(item) if isinstance(item, float) and item.is_integer() else item).strip() for item in found)
    return next((text for text in texts if text and text[0] not in "[{"), None)


def _from_object(place: str, record: Mapping[str, Any], name: str | None) -> Iterator[_Draft]:
    with _at(place):
        listed, name = _listed_messages(record), _id(record, "thread", "id") or name
        branch = chatgpt.current_branch(record) if "mapping" in record else None
        tools = tool_schemas(value(record, "tools"))
    if branch is not None:
        yield _Draft(name, [(f"{place}, {node}", message) for node, message in branch])
    elif listed and all(isinstance(item, list) or _holds_messages(item) for item in listed):
        yield from _drafts(_within(place, listed, "record"))
    elif listed is not None:
        system = [(place, {"role": "system", "content": text}) for text in values(record, "system")[:1]]
        yield _Draft(name, system + _within(place, [item for item in listed if item is not None], "message"), tools)
    elif inner := {key: item for key, item in record.items() if _leads_to_messages(item)}:
        # A wrapper, such as {"data": [...]} or a batch request's body, or conversations keyed by their ids.
        for key, item in inner.items():
            yield from _drafts([(f"{place}, {quoted(key)!r}", item)], (name if len(inner) == 1 else None) or key)
    else:
        keys = ", ".join(repr(quoted(key)) for key in list(record)[:8])
        raise InputError(f"{place}: found neither a list of 'messages' nor a 'role' and 'content'; the keys are {keys}")


def _holds_messages(item: Any) -> bool:
    return isinstance(item, Mapping) and ("mapping" in item or _listed_messages(item) is not None)


def _leads_to_messages(item: Any) -> bool:
    if isinstance(item, list) and item:
        return is_message(item[0]) or _leads_to_messages(item[0])
    return _holds_messages(item)


def _grouped(rows: list[Placed], name: str | None) -> Iterator[_Draft]:
    """Rows by conversation. A blank id continues the one above, as under a spreadsheet's merged cell."""
    records = [row if isinstance(row, Mapping) else {} for _, row in rows]
    ids = [_id(record, "thread") for record in records]
    if not any(ids):  # a plain "id" is the conversation's if it repeats, and else the message's
        ids = [_id(record, "id") for record in records]
        given = [each for each in ids if each]
        if len(set(given)) == len(given) or len(given) < len(ids):
            ids = [None] * len(ids)
    drafts: dict[str | None, _Draft] = {}
    for row, given_id in zip(rows, ids, strict=True):
        name = given_id or name
        drafts.setdefault(name, _Draft(name, [], from_rows=True)).messages.append(row)
    yield from drafts.values()


def _convert(place: str, record: Any) -> list[MessageDict]:
    with _at(place):
        return converted(record)


def _finished(draft: _Draft, dayfirst: bool | None) -> list[MessageDict]:
    messages = []
    for place, message in draft.messages:
        with _at(place):
            if "time" in message:
                message["time"] = iso_time(message["time"], dayfirst)
            messages.append(checked(message))
    if draft.from_rows and _newest_first(messages):
        messages.reverse()
    roles = [message["role"] for message in messages]
    # Dialogue corpora call the machine's side "system".
    if "assistant" not in roles and list(pairwise(roles)).count(("user", "system")) > 1:
        for message in messages[roles.index("user") :]:
            message["role"] = "assistant" if message["role"] == "system" else message["role"]
    return paired(messages)


def _newest_first(messages: list[MessageDict]) -> bool:
    if len(messages) < 2 or not all("time" in message for message in messages):
        return False
    times = [datetime.fromisoformat(message["time"]) for message in messages]
    if len({moment.tzinfo is None for moment in times}) > 1:
        return False
    return times[0] > times[-1] and all(earlier >= later for earlier, later in pairwise(times))
