"""Finds the conversations in records: one to a record, or one message to a record."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from ctxlab.content import fields
from ctxlab.errors import InputError, unknown
from ctxlab.transcripts import branches, chatgpt, exchanges
from ctxlab.transcripts.dialects import is_message, tool_schemas
from ctxlab.transcripts.files import Placed, at, embedded, numbered
from ctxlab.transcripts.guards import check_one_conversation
from ctxlab.transcripts.names import bare, keys_for, known_role, quoted, quoted_keys, value, values


@dataclass(slots=True)
class Draft:
    """A conversation whose messages are still in their own format."""

    id: str | None
    messages: list[Placed]
    tools: list[dict[str, Any]] = field(default_factory=list)
    from_rows: bool = False
    continues: bool = False  # an earlier draft of the same id


def drafts(records: list[Placed], id_field: str | None, name: str | None = None) -> Iterator[Draft]:
    """`name` is the id for a conversation that has none of its own."""
    records = [(place, record) for place, record in records if not _is_blank(record)]
    if any(is_message(record) and _listed_messages(record) is None for _, record in records[:1]):
        yield from _grouped(records, id_field, name)
        return
    for place, record in records:
        if isinstance(record, list):
            yield from drafts(_within(place, record, "message" if is_message(record[0]) else "record"), id_field, name)
        elif isinstance(record, Mapping):
            yield from _from_object(place, record, id_field, name)
        else:
            raise InputError(f"{place}: expected a conversation or a message, not {quoted(record)!r}")


def _is_blank(record: Any) -> bool:
    if isinstance(record, Mapping):
        return all(item is None or item == "" for item in record.values())
    return record is None or record == []


def _within(place: str, records: list[Any], word: str) -> list[Placed]:
    return [(f"{place}, {inner}", record) for inner, record in numbered(records, word)]


def _listed_messages(record: Mapping[str, Any]) -> list[Any] | None:
    """Of several lists, the first that holds messages: a SWE-agent run's `trajectory` holds only steps."""
    found = (embedded(record[key]) for key in keys_for(tuple(record))["messages"])
    lists = [each for each in found if isinstance(each, list)]
    return max(lists, key=lambda each: (_leads_to_messages(each), bool(each)), default=None)


def _id(*given: Any) -> str | None:
    found = (item for item in given if isinstance(item, str | int | float))
    texts = (str(int(item) if isinstance(item, float) and item.is_integer() else item).strip() for item in found)
    return next((text for text in texts if text and text[0] not in "[{"), None)


def _named(record: Mapping[str, Any], name: str | None) -> list[Any]:
    return [item for key, item in record.items() if name and bare(key) == bare(name)]


def _from_object(place: str, record: Mapping[str, Any], id_field: str | None, name: str | None) -> Iterator[Draft]:
    thread = _id(*_named(record, id_field), *values(record, "thread"))
    name = thread or _id(*values(record, "id")) or name
    if "mapping" in record:
        with at(place):
            branch = chatgpt.current_branch(record)
        yield Draft(name, [(f"{place}, {node}", message) for node, message in branch])
        return

    with at(place):
        exchange = exchanges.joined(record)
        listed = exchange.messages if exchange else branches.history_tree(record) or _listed_messages(record)
    if listed is None:
        yield from _unwrapped(place, record, id_field, name)
    elif listed and all(isinstance(item, list) or _holds_messages(item) for item in listed):
        yield from drafts(_within(place, listed, "record"), id_field)
    else:
        request = {**record, **exchange.request} if exchange else record
        with at(place):
            if not exchange:
                _check_nothing_is_left(record, listed)
            messages = branches.current_messages([item for item in listed if item is not None], record)
            tools = tool_schemas(value(request, "tools"))
        system = [(place, {"role": "system", "content": text}) for text in values(request, "system")[:1]]
        continues = bool(thread and exchange and exchange.one_turn)
        yield Draft(name, system + _within(place, messages, "message"), tools, continues=continues)


def _check_nothing_is_left(record: Mapping[str, Any], listed: list[Any]) -> None:
    """A second field of messages may be the reply, an alternative or the earlier turns. Only its owner knows."""
    system = keys_for(tuple(record))["system"]
    for key, item in record.items():
        others = item if isinstance(item, list) else [item]
        are_messages = others is not listed and key not in system and others and all(map(is_message, others))
        if are_messages and not set(map(_identity, others)) <= set(map(_identity, listed)):
            raise InputError(f"the field {quoted(key)!r} holds messages too; put them all in one list, or remove it")


def _identity(message: Any) -> str:
    return _id(*values(fields(message), "id")) or repr(message)


def _unwrapped(place: str, record: Mapping[str, Any], id_field: str | None, name: str | None) -> Iterator[Draft]:
    """A wrapper, such as {"data": [...]} or a batch request's body, or conversations keyed by their ids."""
    inner = {key: item for key, item in record.items() if _leads_to_messages(item)}
    if not inner:
        keys = quoted_keys(record)
        raise InputError(f"{place}: found neither a list of 'messages' nor a 'role' and 'content'; the keys are {keys}")
    for key, item in inner.items():
        if len(inner) > 1 and isinstance(item, list) and is_message(item[0]) and not any(map(_may_be_users, item)):
            raise InputError(
                f"{place}: {quoted_keys(inner)} each hold messages, and {quoted(key)!r} has none of the user's, so it "
                "may be part of another; put each conversation in one list"
            )
        yield from drafts([(f"{place}, {quoted(key)!r}", item)], id_field, (name if len(inner) == 1 else None) or key)


def _may_be_users(message: Any) -> bool:
    role = value(message, "role") or message.get("type") if isinstance(message, Mapping) else None
    return known_role(str(role)[:40]) in ("user", None)


def _holds_messages(item: Any) -> bool:
    if not isinstance(item, Mapping):
        return False
    nested = isinstance(item.get("chat"), Mapping) and "history" in item["chat"]
    return "mapping" in item or nested or exchanges.is_exchange(item) or _listed_messages(item) is not None


def _leads_to_messages(item: Any) -> bool:
    if isinstance(item, list) and item:
        return is_message(item[0]) or _leads_to_messages(item[0])
    return _holds_messages(item)


def _grouped(rows: list[Placed], id_field: str | None, name: str | None) -> Iterator[Draft]:
    """Rows by conversation. A blank id continues the one above, as under a spreadsheet's merged cell."""
    with at(rows[0][0]):
        ids = _row_ids([row if isinstance(row, Mapping) else {} for _, row in rows], id_field)
    given = list(filter(None, ids))
    interleaved = len(list(groupby(given))) > len(set(given))
    found: dict[str | None, Draft] = {}
    for row, id in zip(rows, ids, strict=True):
        if interleaved and not id:
            raise InputError(f"{row[0]}: the conversation id is blank, and the rows of conversations are mixed")
        name = id or name
        found.setdefault(name, Draft(name, [], from_rows=True)).messages.append(row)
    yield from found.values()


def _row_ids(rows: list[Mapping[str, Any]], id_field: str | None) -> list[str | None]:
    if id_field is not None:
        ids = [_id(*_named(row, id_field)) for row in rows]
        if id_field and not any(ids):
            raise InputError(unknown("id_field", id_field, map(quoted, rows[0])))
        return ids
    if any(ids := [_id(*values(row, "thread")) for row in rows]):
        return ids
    # A plain "id" is the conversation's if it repeats, and else the message's.
    sizes = Counter(ids := [_id(*values(row, "id")) for row in rows])
    if None not in sizes and len(sizes) < len(rows):
        if sum(size for size in sizes.values() if size > 1) < len(rows) / 2:
            raise InputError(
                "only a few rows share an 'id', so it may be a message's or a conversation's; "
                "pass id_field='id' (--id-field) to group by it, or '' to read the rows as one"
            )
        return ids
    check_one_conversation(rows)
    return [None] * len(rows)
