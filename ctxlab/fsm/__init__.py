"""The dialogue state machine: states and rules as data, decided by keywords with no model call."""

from ctxlab.fsm.machine import Machine
from ctxlab.fsm.parts import Dialogue, Rule, Slot, State, Transition

__all__ = ["Dialogue", "Machine", "Rule", "Slot", "State", "Transition"]
