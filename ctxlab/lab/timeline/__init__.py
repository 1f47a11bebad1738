"""A chat as it unfolds: turn by turn, and in bursts of messages."""

from ctxlab.lab.timeline.debounce import Bursts, bursts
from ctxlab.lab.timeline.turns import Timeline

__all__ = ["Bursts", "Timeline", "bursts"]
