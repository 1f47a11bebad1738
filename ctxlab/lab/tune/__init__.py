"""Search for a better policy on half of the data, and keep it only if the other half agrees."""

from ctxlab.lab.tune.result import Tuning
from ctxlab.lab.tune.search import tune

__all__ = ["Tuning", "tune"]
