"""Measure every combination of some settings on the same conversations."""

from ctxlab.lab.sweep.result import Sweep
from ctxlab.lab.sweep.run import sweep

__all__ = ["Sweep", "sweep"]
