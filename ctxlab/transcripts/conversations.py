"""From records in any format to conversations of checked messages."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise
from pathlib import PurePath
from typing import Any

from ctxlab.content import valid_unicode
from ctxlab.errors import InputError
from ctxlab.messages import MessageDict, checked
from ctxlab.transcripts.dialects import converted
from ctxlab.transcripts.files import Placed, at, numbered, plain
from ctxlab.transcripts.guards import check_text_was_found, is_empty
from ctxlab.transcripts.pairing import paired
from ctxlab.transcripts.records import Draft, drafts
from ctxlab.transcripts.times import day_comes_first, iso_time


@dataclass(frozen=True, slots=True)
class Conversation:
    """One conversation of a transcript, as `ctxlab.read` returns it.

    Attributes:
        id: Its id in the file, or else the file's name and a number.
        messages: OpenAI-style messages, ready for `Chat.extend`.
        tools: The tool schemas, ready for `Chat(tools=...)`.
    """

    id: str
    messages: list[MessageDict]
    tools: list[dict[str, Any]] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<Conversation {self.id!r}: {len(self.messages)} messages, {len(self.tools)} tools>"


def from_records(
    records: Any, origin: str = "data", *, dayfirst: bool | None = None, id_field: str | None = None
) -> list[Conversation]:
    """The conversations in records such as `load_records` returns, in order.

    Args:
        records: A list of conversations or of messages, in any format that `ctxlab.read` takes.
        origin: Names the records in errors, and conversations that have no id.
        dayfirst: As for `ctxlab.read`.
        id_field: As for `ctxlab.read`.

    Example:
        >>> from_records([{"traj": [{"role": "user", "content": "Hi"}]}], "runs")
        [<Conversation 'runs-1': 1 messages, 0 tools>]
    """
    with at(origin):
        found = plain(records)
    return from_placed(numbered(found if isinstance(found, list) else [found]), origin, dayfirst, id_field)


def from_placed(records: list[Placed], origin: str, dayfirst: bool | None, id_field: str | None) -> list[Conversation]:
    found = _joined(drafts([(f"{origin}, {place}", record) for place, record in records], id_field))
    _convert(found)
    messages = [message for draft in found for _, message in draft.messages]
    _check_not_empty(messages, origin)
    if dayfirst is None:
        dayfirst = day_comes_first(message.get("time") for message in messages)
    conversations = [
        Conversation(
            valid_unicode(draft.id or f"{PurePath(origin).stem}-{number}"),
            _finished(draft, dayfirst),
            json.loads(valid_unicode(json.dumps(draft.tools, ensure_ascii=False, default=str))),
        )
        for number, draft in enumerate(found, 1)
        if draft.messages
    ]
    return with_unique_ids(conversations)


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


def _joined(found: Iterable[Draft]) -> list[Draft]:
    """Records of one turn each become one conversation, where they share its id."""
    whole: list[Draft] = []
    first: dict[str | None, Draft] = {}
    for draft in found:
        if draft.continues and first.setdefault(draft.id, draft) is not draft:
            first[draft.id].messages += draft.messages
        else:
            whole.append(draft)
    return whole


def _convert(found: list[Draft]) -> None:
    """Put OpenAI-style messages in place of each draft's records."""
    empty, others = [], []
    for draft in found:
        records, draft.messages = draft.messages, []
        for place, record in records:
            with at(place):
                messages = converted(record)
            draft.messages += [(place, message) for message in messages]
            if messages and all(map(is_empty, messages)):
                empty.append((place, record))
            else:
                others.append(record)
    check_text_was_found(empty, others)


def _check_not_empty(messages: list[MessageDict], origin: str) -> None:
    if not messages:
        raise InputError(f"{origin}: there are no messages in it")
    if all(map(is_empty, messages)):
        raise InputError(f"{origin}: the text of every message is empty")
    for role in ("user", "assistant"):
        if len(own := [message for message in messages if message["role"] == role]) > 1 and all(map(is_empty, own)):
            raise InputError(f"{origin}: the 'content' of every {role} message is empty")


def _finished(draft: Draft, dayfirst: bool | None) -> list[MessageDict]:
    messages = []
    for place, message in draft.messages:
        with at(place):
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
