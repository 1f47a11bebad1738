"""`ctxlab.latency`: what a longer context costs in time to first token, decode speed and memory."""

from ctxlab.lab.latency.replay import Replay
from ctxlab.lab.latency.result import Latency
from ctxlab.lab.latency.run import latency
from ctxlab.models.footprint import kv_bytes, largest_window, weight_bytes

__all__ = ["Latency", "Replay", "kv_bytes", "largest_window", "latency", "weight_bytes"]
