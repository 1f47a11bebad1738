"""The messages on the current branch of a ChatGPT export."""

from collections.abc import Mapping
from typing import Any

from ctxlab.errors import InputError
from ctxlab.transcripts.branches import path_to
from ctxlab.transcripts.files import Placed
from ctxlab.transcripts.guards import text_field
from ctxlab.transcripts.names import quoted

_THOUGHTS = ("thoughts", "reasoning_recap")
_OFTEN_EMPTY = ("code", "multimodal_text", "model_editable_context")  # with settings, media or saved memories alone


def current_branch(record: Mapping[str, Any]) -> list[Placed]:
    try:
        found = [(f"node {key}", _message(node["message"])) for key, node in _path(record) if node.get("message")]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"the 'mapping' is not that of a ChatGPT export ({type(error).__name__}: {error})") from None
    return [(place, message) for place, message in found if message]


def _path(record: Mapping[str, Any]) -> list[tuple[str, Any]]:
    nodes, key = record["mapping"], record.get("current_node")
    if key is None:
        leaves = nodes.keys() - {node.get("parent") for node in nodes.values()}
        if len(leaves) > 1:
            raise InputError("the conversation has several branches, and no 'current_node' says which was last seen")
        key = next(iter(leaves), next(iter(nodes), None))
    return [(each, nodes[each]) for each in path_to(key, {each: node.get("parent") for each, node in nodes.items()})]


def _message(message: Mapping[str, Any]) -> dict[str, Any] | None:
    role, content = message["author"]["role"], message["content"]
    kind = content.get("content_type")
    if kind == "user_editable_context":  # custom instructions
        role, pieces = "system", [content.get("user_profile"), content.get("user_instructions")]
    elif kind in _THOUGHTS or (role == "tool" and message.get("weight") == 0):
        return None
    else:
        pieces = content.get("parts") or [content.get("text") or content.get("result")]
    # An export has only pointers to images, which no API would accept.
    texts = (piece if isinstance(piece, str) else piece.get("text") or _media(piece) for piece in pieces if piece)
    if not (text := "\n".join(filter(None, texts))):
        if role in ("user", "assistant") and kind not in _OFTEN_EMPTY and (field := text_field(content)):
            raise InputError(f"a message of the kind {quoted(kind)!r} has text in {field!r}, which is not read")
        return None
    found = {"role": role, "content": text, "time": message.get("create_time") or None}
    if role == "assistant" and (tool := message.get("recipient") or "all") != "all":
        arguments = text if text.lstrip().startswith("{") else {"input": text}
        return found | {"content": None, "tool_calls": [{"name": tool.replace(".", "_"), "arguments": arguments}]}
    return found | {"name": (message["author"].get("name") or "").replace(".", "_")} if role == "tool" else found


def _media(piece: Mapping[str, Any]) -> str:
    return "[image]" if "image" in piece.get("content_type", "") else ""
