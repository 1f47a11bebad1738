"""`ctxlab.drift`: does a quantised model lose more facts as its context grows, and does compression win them back?"""

from ctxlab.lab.drift.result import Drift
from ctxlab.lab.drift.run import drift

__all__ = ["Drift", "drift"]
