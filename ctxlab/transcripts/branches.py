"""An export keeps every edit and retry, as a tree. The conversation is the branch that the user last saw."""

from collections.abc import Mapping
from typing import Any

from ctxlab.content import fields
from ctxlab.errors import InputError
from ctxlab.transcripts.names import quoted

_PARENTS = {"parent_message_uuid": "uuid", "parentId": "id"}  # of Claude.ai, and of Qwen and Open WebUI
_LEAVES = ("current_leaf_message_uuid", "currentId")


def path_to(leaf: Any, parents: Mapping[Any, Any]) -> list[Any]:
    """The keys from the root down to a leaf. A root's parent is None."""
    path: dict[Any, None] = {}
    while leaf is not None:
        if leaf in path or leaf not in parents:
            raise InputError(f"node {quoted(leaf)!r} {'is its own ancestor' if leaf in path else 'is missing'}")
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))


def current_messages(messages: list[Any], holder: Mapping[str, Any]) -> list[Any]:
    """Of messages that name their parents, the branch whose leaf `holder` names, or else that of the last message."""
    parent = next((key for key in _PARENTS if all(key in fields(message) for message in messages)), None)
    if not (parent and messages):
        return messages
    nodes = {str(message.get(_PARENTS[parent])): message for message in messages}
    parents = {key: str(node[parent]) if str(node[parent]) in nodes else None for key, node in nodes.items()}
    if len(nodes) < len(messages) or not any(parents.values()):  # the field is there, but is not used
        return messages
    if len(roots := {str(node[parent]) for key, node in nodes.items() if parents[key] is None}) > 1:
        raise InputError(f"some messages' {parent!r} is missing from the file, such as {quoted(max(roots))!r}")
    leaf = next((str(holder[key]) for key in _LEAVES if holder.get(key)), list(nodes)[-1])
    return [nodes[key] for key in path_to(leaf, parents)]


def history_tree(record: Mapping[str, Any]) -> list[Any] | None:
    """The current branch of a Qwen or Open WebUI chat, whose messages are keyed by their ids."""
    history = fields(fields(record.get("chat") or record).get("history"))
    if not (nodes := fields(history.get("messages"))):
        return None
    return current_messages([{"id": key, "parentId": None, **fields(node)} for key, node in nodes.items()], history)
