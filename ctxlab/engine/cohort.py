"""One conversation under many policies at once.

No policy bears on a log, so theirs is one. What they work out alike from it is then worked out once (`Log.once`).
"""

from collections.abc import Sequence

from ctxlab.engine.compaction import headroom
from ctxlab.engine.replay import compact_if_due
from ctxlab.engine.state import ChatState, Reading, Setup


class Cohort:
    """A state for each setup. The setups may differ only in their policies, and not in their `READING_FIELDS`."""

    def __init__(self, setups: Sequence[Setup]) -> None:
        self.states = list(map(ChatState, setups))
        self.log, readings = self.states[0].log, self.states[0].readings
        self.log.shared = True
        for state in self.states:
            state.log, state.readings = self.log, readings
        self._due = [0] * len(setups)  # the log's tokens, below which each state needs no look

    def append(self, reading: Reading) -> None:
        """Take the next message, and compact under each policy as a chat without models would."""
        self.states[0].append(reading)
        opens_chat = self.log.start == len(self.log.messages)
        total, moves_triggers = self.log.totals[-1], opens_chat or self.log.outputs
        for place, state in enumerate(self.states):
            if total < self._due[place] and not moves_triggers:
                continue
            if opens_chat:  # it has joined the system prompt, which changes each budget
                state.instruct(state.setup.system, state.setup.tools)
            compact_if_due(state)
            del state.memories[:-1]  # nothing is rewound here
            self._due[place] = total + headroom(state.memory, self.log, state.budget)
