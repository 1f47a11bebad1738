"""A chat as it unfolds: turn by turn, as a picture, and in bursts of messages."""

from ctxlab.lab.timeline.debounce import Bursts, bursts
from ctxlab.lab.timeline.turns import Timeline
from ctxlab.lab.timeline.variants import picture
from ctxlab.lab.timeline.view import Picture

__all__ = ["Bursts", "Picture", "Timeline", "bursts", "picture"]
