"""The values that a machine is made of, and the values that it produces."""

import re
from collections.abc import Set
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ctxlab.errors import PolicyError, unknown
from ctxlab.fsm.signals import SIGNALS


def _regex(source: str) -> str:
    try:
        re.compile(source)
    except re.error as error:
        raise ValueError(f"{source!r} is not a regular expression: {error}") from None
    return source


def _signals(names: tuple[str, ...]) -> tuple[str, ...]:
    for name in set(names) - set(SIGNALS):
        raise ValueError(unknown("signal", name, SIGNALS))
    return names


Name = Annotated[str, Field(min_length=1)]
Names = Annotated[tuple[Name, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value)]
Signals = Annotated[Names, AfterValidator(_signals)]
Regex = Annotated[str, AfterValidator(_regex)]


class Part(BaseModel):
    """Immutable, validated data whose faults read as one line."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or type(self).__name__.lower()
            if first["type"] == "extra_forbidden":
                raise PolicyError(unknown("field", place, type(self).model_fields)) from None
            raise PolicyError(f"{place}: {first['msg'].removeprefix('Value error, ')}") from None


class State(Part):
    """`next` lists the legal transitions. The marker is a line for every prompt; the patch is the fuller guidance."""

    name: Name
    next: Names = ()
    marker: str = ""
    patch: str = ""
    marker_zh: str = ""
    patch_zh: str = ""


class Rule(Part):
    """Move from `source` to `target` on a message from the role `on`.

    The message must show one of the signals in `when` (if any are named), none in `unless`, and match `pattern`. With
    `through`, the same message is then tried against the target's rules.
    """

    source: Name
    target: Name
    on: Literal["user", "assistant", "tool"] = "user"
    when: Signals = ()
    unless: Signals = ()
    pattern: Regex = ""
    through: bool = False
    reason: str = ""

    def fires(self, signals: Set[str], text: str) -> bool:
        if (self.when and signals.isdisjoint(self.when)) or not signals.isdisjoint(self.unless):
            return False
        return not self.pattern or re.search(self.pattern, text, re.IGNORECASE) is not None

    @property
    def description(self) -> str:
        conditions = [" or ".join(self.when), *(f"not {signal}" for signal in self.unless), self.pattern]
        return self.reason or f"{self.on}: {', '.join(filter(None, conditions)) or 'any message'}"


class Slot(Part):
    """A detail that a request needs. `pattern` finds its value (the first group, if there is one) in a user's message.

    With `needed_for`, the slot is required only from a message that matches it until the user closes the conversation.
    """

    name: Name
    pattern: Annotated[Regex, Field(min_length=1)]
    needed_for: Regex = ""
    name_zh: str = ""

    def value(self, text: str) -> str:
        """The last one mentioned, as in "not 7pm, 8pm"."""
        matches = [match for match in re.finditer(self.pattern, text, re.IGNORECASE) if match[0]]
        return next(filter(None, matches[-1].groups()), matches[-1][0]) if matches else ""


class Dialogue(BaseModel):
    """Where one conversation stands."""

    model_config = ConfigDict(frozen=True)

    state: str
    slots: dict[str, str] = {}
    missing: tuple[str, ...] = ()
    last_reply: str = ""  # the signal of the assistant's last message, which gives a bare "no" its meaning


@dataclass(frozen=True, slots=True)
class Transition:
    index: int
    source: str
    target: str
    reason: str
