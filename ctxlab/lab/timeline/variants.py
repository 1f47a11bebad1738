"""The `picture` verb: one conversation, replayed under each of several policies."""

from collections.abc import Iterable, Mapping
from itertools import product
from math import prod
from typing import Any

from ctxlab.chat import Chat
from ctxlab.errors import InputError, PolicyError, unknown
from ctxlab.lab.strategies import Layered, resolve_all
from ctxlab.lab.sweep.grid import axes_of, changed
from ctxlab.lab.timeline.frames import picture_of
from ctxlab.lab.timeline.turns import Timeline
from ctxlab.lab.timeline.view import Picture
from ctxlab.policy import Policy

MAX_VARIANTS = 48


def picture(
    conversation: Any,
    policies: Any = None,
    *,
    grid: Mapping[str, Any] | None = None,
    question: str | None = None,
    window: int | None = None,
    **options: Any,
) -> Picture:
    """Draw a whole chat as a strip of messages, each coloured by where it is in the prompt, turn by turn.

    The picture shows itself in a notebook, needs no kernel once it is saved, and goes into `ctxlab.report`.

    Args:
        conversation: A list of messages, a `Chat`, or one conversation from `ctxlab.read` or `ctxlab.lab.data.load`.
        policies: A preset's name, a policy file or a `Policy`; or several, in a list or a dict by name, of which two
            stand side by side. Left out, it is the chat's own, or the default.
        grid: Policy fields with the values to try, such as {"compact_at": [0.5, 0.85]}. Each gets a control.
        question: A last message from the user, to see what it brings back.
        window: The budget in prompt tokens, in place of each policy's own window and reply.
        options: Further arguments for `Chat`, such as `system` and `tokenizer`.

    >>> import ctxlab
    >>> chat = [{"role": "user", "content": "I live in Leeds."}, {"role": "assistant", "content": "Noted."}]
    >>> ctxlab.picture(chat, ["default", "service"], question="Where do I live?", tokenizer=len).table()["raw"].tolist()
    [3, 3]
    """
    messages, own = _opened(conversation)
    messages += [{"role": "user", "content": question}] if question else []
    chosen = _policies(policies or (conversation.policy if isinstance(conversation, Chat) else "default"))
    if window is not None:
        chosen = {name: policy.replace(window=window, reply=0) for name, policy in chosen.items()}
    for name in set(grid or ()) - set(Policy.model_fields):
        raise PolicyError(unknown("policy field", name, Policy.model_fields))
    axes = {name: sorted(values) for name, values in axes_of(grid).items()} if grid else {}
    controls = {"policy": list(chosen), **axes}
    if (count := prod(map(len, controls.values()))) > MAX_VARIANTS:
        raise PolicyError(f"that makes {count:,} policies to replay, and a picture holds at most {MAX_VARIANTS}")
    variants = [
        changed(chosen[name], dict(zip(axes, point, strict=True))) for name, *point in product(*controls.values())
    ]
    replays = [Timeline(messages, policy, **(own | options)).replay() for policy in variants]
    named = {"question": question, **options}  # these may hold private text, so only their names are recorded
    held = {name: "..." for name, value in named.items() if value is not None}
    return picture_of(controls, replays, policies=policies, grid=axes or None, window=window, **held)


def _opened(conversation: Any) -> tuple[list[Mapping[str, Any]], dict[str, Any]]:
    """The messages, and the arguments for `Chat` that came with them."""
    if isinstance(conversation, Chat):
        names = ("system", "tools", "tokenizer", "machine")
        return list(conversation.history), {name: getattr(conversation, name) for name in names}
    if hasattr(conversation, "messages"):
        own = {name: getattr(conversation, name, None) or None for name in ("system", "tools")}
        return list(conversation.messages), own
    if isinstance(conversation, str | Mapping) or not isinstance(conversation, Iterable):
        raise InputError("a picture takes a list of messages, a Chat or one conversation, such as ctxlab.read(path)[0]")
    return list(conversation), {}


def _policies(policies: Any) -> dict[str, Policy]:
    found = {}
    for strategy in resolve_all(policies):
        if not isinstance(strategy, Layered):
            raise PolicyError(f"{strategy.name} has no layers to draw; name a preset, a policy file or a Policy")
        found[strategy.name] = strategy.policy
    return found
