"""The dialogue state machine: states and rules as data, with no call to a language model."""

from ctxlab.fsm.machine import Machine
from ctxlab.fsm.parts import Dialogue, Rule, Slot, State, Transition

__all__ = ["Dialogue", "Machine", "Rule", "Slot", "State", "Transition"]
