"""Compare context strategies on the same conversations, under the same budget."""

from ctxlab.lab.compare.result import Comparison
from ctxlab.lab.compare.run import compare

__all__ = ["Comparison", "compare"]
