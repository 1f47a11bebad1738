"""Records that keep a request and its reply apart: prompt and completion, or a LangSmith run's inputs and outputs."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ctxlab.content import fields
from ctxlab.errors import InputError
from ctxlab.transcripts.dialects import converted, is_message
from ctxlab.transcripts.files import embedded
from ctxlab.transcripts.names import keys_for, known_role, quoted, quoted_keys, value

_REQUESTS = ("prompt", "inputs", "request")  # or a list of messages under its usual names
_REPLIES = ("completion", "outputs", "output", "response", "chosen", "choices", "candidates")
_PLAIN_PAIRS = (("prompt", "completion"), ("prompt", "response"), ("prompt", "chosen"), ("inputs", "outputs"))
_ALTERNATIVES = ("choices", "candidates", "generations")  # of which the first is read
_HOLDERS = (*_ALTERNATIVES, "message", "output", "body", "content")


class Exchange(NamedTuple):
    messages: list[Any]
    request: Mapping[str, Any]  # may hold the system prompt and the tools
    one_turn: bool  # the request is a plain text, so it does not repeat the earlier turns


def is_exchange(record: Mapping[str, Any]) -> bool:
    return _sides(record) is not None


def joined(record: Mapping[str, Any]) -> Exchange | None:
    """The request's messages and then the reply's. None if the record is not of this kind."""
    if not (sides := _sides(record)):
        return None
    request, reply = (embedded(record[key]) for key in sides)
    # A text may happen to be JSON.
    request, reply = (one if _leads_on(one) else record[key] for one, key in zip((request, reply), sides, strict=True))
    asked, answered = _messages(request, "user", sides[0]), _messages(reply, "assistant", sides[1])
    if len(answered) > len(asked) and all(map(_same_text, asked, answered)):
        asked = []  # a graph's final state repeats its input
    elif len(asked) > len(answered) and all(map(_same_text, reversed(asked), reversed(answered))):
        answered = []  # a log's messages may include the reply
    return Exchange(asked + answered, fields(request), isinstance(request, str))


def _sides(record: Mapping[str, Any]) -> tuple[str, str] | None:
    requests = [key for key in (*keys_for(tuple(record))["messages"], *_REQUESTS) if record.get(key)]
    for reply in (key for key in _REPLIES if record.get(key)):
        for request in requests:
            if (request, reply) in _PLAIN_PAIRS or _leads_on(embedded(record[reply])):
                return request, reply
            if isinstance(record[reply], str) and _awaits_reply(embedded(record[request])):
                return request, reply
    return None


def _awaits_reply(found: Any) -> bool:
    last = fields(found[-1]) if isinstance(found, list) and found else {}
    return known_role(str(value(last, "role"))[:40]) == "user"


def _leads_on(found: Any) -> bool:
    """Whether there are messages in it."""
    if isinstance(found, list):
        return bool(found) and _leads_on(found[0])
    return is_message(found) or any(_leads_on(found[key]) for key in _holders(found))


def _holders(found: Any) -> list[str]:
    return [key for key in (*keys_for(tuple(fields(found)))["messages"], *_HOLDERS) if fields(found).get(key)]


def _messages(found: Any, role: str, path: str) -> list[Any]:
    if isinstance(found, str):
        return [{"role": role, "content": found}]
    if isinstance(found, list):
        if path.endswith(_ALTERNATIVES) and found:
            return _messages(found[0], role, path)
        return [message for item in found for message in _messages(item, role, path)]
    if is_message(found):
        return [found]
    texts = [key for key, item in fields(found).items() if isinstance(item, str) and item]
    if inner := [key for key in _holders(found) if _leads_on(found[key])]:
        keys = [inner[0], *(key for key in ("input", "question") if key in texts)]  # a history, then the new input
    elif len(keys := texts) != 1:
        raise InputError(
            f"cannot tell where the text of {quoted(path)!r} is; its keys are {quoted_keys(fields(found))}"
        )
    return [message for key in keys for message in _messages(found[key], role, f"{path}.{key}")]


def _same_text(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """The same message may be written in two ways, with or without LangChain's envelope."""
    return [message["content"] for message in converted(first)] == [message["content"] for message in converted(second)]
