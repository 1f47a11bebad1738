"""Renders a prompt without running its chat template again.

Many templates only copy each message's text into a frame that depends on the roles. Such a template is run once for
each sequence of roles, with marks for the texts. Its syntax tree, not a trial, decides whether it is of that kind.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from jinja2 import Environment, TemplateSyntaxError, nodes

from ctxlab.messages import MessageDict

_MARK = "\ue000"
_HARMLESS = (
    *(nodes.Output, nodes.TemplateData, nodes.For, nodes.If, nodes.Assign, nodes.Name, nodes.Const, nodes.Getattr),
    *(nodes.Add, nodes.Concat, nodes.And, nodes.Or, nodes.Not, nodes.Operand),
)


def only_copies(template: str) -> bool:
    """Whether the template writes each `content` out as it is, and does nothing that could depend on one."""
    try:
        tree = Environment().parse(template)
    except TemplateSyntaxError:  # a tag of transformers' own
        return False
    written = {id(part) for output in tree.find_all(nodes.Output) for part in _joined(output)}
    for node in tree.find_all(nodes.Node):
        if isinstance(node, nodes.Getitem):
            sound = isinstance(node.arg, nodes.Const) and (node.arg.value != "content" or id(node) in written)
        elif isinstance(node, nodes.Getattr) and node.attr == "content":
            sound = id(node) in written
        elif isinstance(node, nodes.Compare):  # two messages may be equal, or one may be among others
            sound = all(isinstance(operand.expr, nodes.Const) for operand in node.ops)
        else:
            sound = isinstance(node, _HARMLESS)
        if not sound:
            return False
    return True


def _joined(node: nodes.Node) -> Iterator[nodes.Node]:
    """The parts that an output writes one after another."""
    for child in node.iter_child_nodes():
        yield from _joined(child) if isinstance(child, nodes.Add | nodes.Concat) else [child]


class Frames:
    """`apply` runs a template that `only_copies`."""

    def __init__(self, apply: Callable[[Sequence[MessageDict]], str]) -> None:
        self._apply = apply
        self._frame = lru_cache(maxsize=2**9)(self._new_frame)

    def render(self, messages: Sequence[MessageDict]) -> str | None:
        """None unless there are messages, and each is just a role and a text."""
        roles = tuple([each["role"] for each in messages if len(each) == 2 and isinstance(each.get("content"), str)])
        if not roles or len(roles) < len(messages) or not (frame := self._frame(roles)):
            return None
        parts = list(frame)
        parts[1::2] = [message["content"] for message in messages]
        return "".join(parts)

    def _new_frame(self, roles: tuple[str, ...]) -> list[str] | None:
        marked = [{"role": role, "content": f"{_MARK}{place}{_MARK}"} for place, role in enumerate(roles)]
        parts = (text := self._apply(marked)).split(_MARK)
        in_order = parts[1::2] == list(map(str, range(len(roles))))
        return parts if in_order and repr(_MARK)[1:-1] not in text else None  # a whole message, printed, escapes it
