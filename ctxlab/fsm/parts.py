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
    """A state of a conversation, and what the model is told in it.

    Args:
        name: Such as "HANDOFF".
        next: The states that may follow it.
        marker: One line for the prompt. `{missing}` in it names the next open slot.
        patch: Fuller guidance, shown when the marker goes in the system prompt.
        marker_zh: The marker for a chat in Chinese, if it differs.
        patch_zh: The patch for a chat in Chinese, if it differs.

    >>> State(name="HANDOFF", next="IDLE", marker="(State: handoff. A colleague will take over.)").next
    ('IDLE',)
    """

    name: Name
    next: Names = ()
    marker: str = ""
    patch: str = ""
    marker_zh: str = ""
    patch_zh: str = ""


class Rule(Part):
    """A move from one state to another, taken when a message meets all its conditions.

    Args:
        source: The state that it leaves.
        target: The state that it enters.
        on: The role whose messages it reads.
        when: Signals, such as "closing", of which the message must show one. Empty for any message.
        unless: Signals of which it must show none.
        pattern: A regular expression that it must contain, in any case.
        through: Whether the same message is then tried on the target's rules.
        reason: What the trace says of the move.

    >>> Rule(source="IDLE", target="HANDOFF", pattern="real person").description
    'user: real person'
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
        """Whether a message with these `signals` and this `text` meets the conditions."""
        if (self.when and signals.isdisjoint(self.when)) or not signals.isdisjoint(self.unless):
            return False
        return not self.pattern or re.search(self.pattern, text, re.IGNORECASE) is not None

    @property
    def description(self) -> str:
        """The reason, or else the conditions in words."""
        conditions = [" or ".join(self.when), *(f"not {signal}" for signal in self.unless), self.pattern]
        return self.reason or f"{self.on}: {', '.join(filter(None, conditions)) or 'any message'}"


class Slot(Part):
    """A detail that a request needs. The default machine asks for it until the user gives it.

    Args:
        name: What the marker calls it.
        pattern: A regular expression that finds its value (the first group, if it has one) in a user's message.
        needed_for: A regular expression. The slot is required from a message that matches it until the user closes
            the conversation. Empty for always.
        name_zh: Its name for a chat in Chinese.

    >>> Slot(name="time", pattern=r"\\d+ ?pm", needed_for="table").value("Not 7pm, 8pm")
    '8pm'
    """

    name: Name
    pattern: Annotated[Regex, Field(min_length=1)]
    needed_for: Regex = ""
    name_zh: str = ""

    def value(self, text: str) -> str:
        """The last value that `text` mentions, or an empty string."""
        matches = [match for match in re.finditer(self.pattern, text, re.IGNORECASE) if match[0]]
        return next(filter(None, matches[-1].groups()), matches[-1][0]) if matches else ""


class Dialogue(BaseModel):
    """Where one conversation stands.

    Args:
        state: The name of its state.
        slots: The values given so far, by the slot's name.
        missing: The required slots that are still open.
        last_reply: The signal of the assistant's last message, which gives a bare "no" its meaning.

    >>> Dialogue(state="CLARIFYING", missing=("time",)).slots
    {}
    """

    model_config = ConfigDict(frozen=True)

    state: str
    slots: dict[str, str] = {}
    missing: tuple[str, ...] = ()
    last_reply: str = ""


@dataclass(frozen=True, slots=True)
class Transition:
    """One move of a machine, as `Chat.trace` lists them.

    Args:
        index: The message that caused it.
        source: The state that it left.
        target: The state that it entered.
        reason: The description of the rule that was taken.

    >>> Transition(0, "IDLE", "CLARIFYING", "the user wrote").target
    'CLARIFYING'
    """

    index: int
    source: str
    target: str
    reason: str
