"""A machine is immutable data, and a step is a pure function of a dialogue and a message."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ctxlab.errors import PolicyError, unknown
from ctxlab.fsm import defaults
from ctxlab.fsm.drawing import Drawing, draw
from ctxlab.fsm.parts import Dialogue, Part, Rule, Slot, State, Transition
from ctxlab.fsm.signals import Detector, of_reply, of_user
from ctxlab.messages import Message


class Machine(Part):
    """States, the rules that move between them, and the slots that a request needs. It starts in its first state.

    Args:
        states: The states, each with its legal next states and its marker.
        rules: The moves between them. The first that fits a message is taken.
        slots: The details that a request needs.
        quiet: Leave out the five built-in markers, except to ask for an open slot. Markers of your own still show.
        detector: What tells a message's signals: "keywords", or the fitted "classifier" that the default machine uses.

    >>> machine = Machine.default()
    >>> machine.marker(machine.start())
    ''
    """

    states: Annotated[tuple[State, ...], Field(min_length=1)]
    rules: tuple[Rule, ...] = ()
    slots: tuple[Slot, ...] = ()
    quiet: bool = False
    detector: Detector = "keywords"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for kind, names in (("state", [s.name for s in self.states]), ("slot", [s.name for s in self.slots])):
            for name in (name for name in names if names.count(name) > 1):
                raise ValueError(f"the {kind} {name!r} is defined twice")
        for name in (name for state in self.states for name in state.next):
            self.state(name)
        for rule in self.rules:
            if self.state(rule.target).name not in self.state(rule.source).next:
                raise ValueError(f"{rule.source} to {rule.target} is not legal; add it to {rule.source}'s 'next'")
        reached = {self.states[0].name}
        while more := {rule.target for rule in self.rules if rule.source in reached} - reached:
            reached |= more
        for state in (state for state in self.states if state.name not in reached):
            raise ValueError(f"no rule leads from {self.states[0].name} to {state.name}")
        return self

    @staticmethod
    def default(pass_through: bool = True) -> "Machine":
        """The five built-in states.

        Args:
            pass_through: Whether a message passes through as many states as it settles. Without it, the published
                machine: keywords, one transition for each user message, and a marker on every turn.

        >>> Machine.default(pass_through=False).detector
        'keywords'
        """
        return _default(pass_through)

    def extend(
        self,
        *,
        states: Iterable[State | Mapping[str, Any]] = (),
        rules: Iterable[Rule | Mapping[str, Any]] = (),
        slots: Iterable[Slot | Mapping[str, Any]] = (),
    ) -> "Machine":
        """A copy with more parts, each given as an object or a dict.

        Args:
            states: New states, or the fields to change in known ones.
            rules: New rules. Their transitions become legal, and they are tried first.
            slots: New required details.

        >>> Machine.default().extend(slots=[{"name": "city", "pattern": "Porto|Oslo"}]).start().missing
        ('city',)
        """
        added = [rule if isinstance(rule, Rule) else Rule(**rule) for rule in rules]
        fields = {state.name: state.model_dump() for state in self.states}
        for given in states:
            state = given if isinstance(given, State) else State(**given)
            fields[state.name] = fields.get(state.name, {"next": ()}) | state.model_dump(exclude_unset=True)
        for rule in added:
            if rule.source in fields and rule.target not in fields[rule.source]["next"]:
                fields[rule.source]["next"] += (rule.target,)
        return Machine(
            states=tuple(State(**state) for state in fields.values()),
            rules=(*added, *self.rules),
            slots=(*self.slots, *(slot if isinstance(slot, Slot) else Slot(**slot) for slot in slots)),
            quiet=self.quiet,
            detector=self.detector,
        )

    def state(self, name: str) -> State:
        """The state with this `name`.

        >>> Machine.default().state("IDLE").next
        ('CLARIFYING',)
        """
        for state in self.states:
            if state.name == name:
                return state
        raise PolicyError(unknown("state", name, (state.name for state in self.states)))

    def start(self) -> Dialogue:
        """A dialogue in which nothing has been said.

        >>> Machine.default().start().state
        'IDLE'
        """
        return Dialogue(state=self.states[0].name, missing=tuple(s.name for s in self.slots if not s.needed_for))

    def step(self, dialogue: Dialogue, message: Message) -> tuple[Dialogue, tuple[Transition, ...]]:
        """The dialogue after a message, and the transitions that it caused. No step enters a state twice.

        Args:
            dialogue: Where the conversation stood.
            message: The next message.

        >>> machine = Machine.default()
        >>> machine.step(machine.start(), Message(0, "user", "What was my budget?"))[0].state
        'RESPONDING'
        """
        changes: dict[str, Any] = {}
        signals: set[str] = set()
        if message.role == "user":
            signals = of_user(message.text, dialogue.last_reply, self.detector)
            if self.slots:
                changes = self._filled(dialogue, message.text, closing="closing" in signals)
                if changes["missing"] and signals.isdisjoint(("question", "closing", "empty")):
                    signals = {"incomplete"}
                elif changes["slots"] != dialogue.slots and "closing" not in signals:  # a value is a particular
                    signals = signals - {"vague", "acknowledgement"} or {"clear"}
        elif message.role == "assistant":
            changes["last_reply"] = "call" if message.calls else of_reply(message.text, self.detector)
            signals.add(changes["last_reply"])

        state, trace = dialogue.state, list[Transition]()
        while True:
            rules = (rule for rule in self.rules if rule.source == state and rule.on == message.role)
            rule = next((rule for rule in rules if rule.fires(signals, message.text)), None)
            if rule is None or any(rule.target == earlier.target for earlier in trace):
                break
            trace.append(Transition(message.index, state, rule.target, rule.description))
            state = rule.target
            if not rule.through:
                break
        return dialogue.model_copy(update={**changes, "state": state}), tuple(trace)

    def _filled(self, dialogue: Dialogue, text: str, *, closing: bool) -> dict[str, Any]:
        """The dialogue's `slots` and `missing` after a user's message."""
        values, missing = {}, []
        for slot in self.slots:
            if closing and slot.needed_for:
                continue
            if value := slot.value(text) or dialogue.slots.get(slot.name):
                values[slot.name] = value
            elif slot.name in dialogue.missing or re.search(slot.needed_for, text, re.IGNORECASE):
                missing.append(slot.name)
        return {"slots": values, "missing": tuple(missing)}

    def marker(self, dialogue: Dialogue, chinese: bool = False) -> str:
        """One short line that names the state and what to do in it, or nothing where the machine is quiet.

        Args:
            dialogue: Where the conversation stands.
            chinese: Whether to use the Chinese wording.

        >>> Machine.default(pass_through=False).marker(Dialogue(state="CLARIFYING"))
        '(State: clarifying. Ask the user for the details.)'
        """
        if self._is_silent(dialogue):
            return ""
        state = self.state(dialogue.state)
        text = (chinese and state.marker_zh) or state.marker or f"(State: {state.name}.)"
        return self._naming(text, dialogue.missing[:1], chinese)

    def patch(self, dialogue: Dialogue, chinese: bool = False) -> str:
        """The state's fuller guidance, for a system prompt. `{missing}` in it names every open slot.

        Args:
            dialogue: Where the conversation stands.
            chinese: Whether to use the Chinese wording.

        >>> Machine.default(pass_through=False).patch(Dialogue(state="RESPONDING"))[:28]
        'Answer the request directly.'
        """
        if self._is_silent(dialogue):
            return ""
        state = self.state(dialogue.state)
        return self._naming((chinese and state.patch_zh) or state.patch, dialogue.missing, chinese)

    def _is_silent(self, dialogue: Dialogue) -> bool:
        """Whether a quiet machine omits this built-in marker. It keeps only the one that names an open slot."""
        if not self.quiet or (dialogue.state == defaults.CLARIFYING and dialogue.missing):
            return False
        return _wording(self.state(dialogue.state)) in map(_wording, _default(True).states)

    def _naming(self, text: str, missing: tuple[str, ...], chinese: bool) -> str:
        """The text with the names of the open slots in place of `{missing}`."""
        names = [(chinese and slot.name_zh) or slot.name for slot in self.slots if slot.name in missing]
        return text.replace("{missing}", ("、".join(names) or "需求") if chinese else (", ".join(names) or "details"))

    def draw(self, dialogue: Dialogue | None = None) -> Drawing:
        """The machine as SVG text, which a notebook shows as a picture.

        Args:
            dialogue: If given, its state is highlighted.

        >>> Machine.default().draw()[:4]
        '<svg'
        """
        return draw(self.states, self.rules, dialogue.state if dialogue else None)

    def _repr_svg_(self) -> str:
        return self.draw()


def _wording(state: State) -> tuple[str, ...]:
    return state.marker, state.marker_zh, state.patch, state.patch_zh


@cache
def _default(pass_through: bool) -> Machine:
    states = tuple(defaults.states())
    if pass_through:
        return Machine(states=states, rules=tuple(defaults.rules()), quiet=True, detector="classifier")
    return Machine(states=states, rules=tuple(defaults.published_rules()))
