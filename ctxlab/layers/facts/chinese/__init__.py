"""Chinese rules, in the same three steps as the English ones."""

from ctxlab.layers.facts.chinese.clauses import clauses
from ctxlab.layers.facts.chinese.reader import read
from ctxlab.layers.facts.chinese.replies import answer

__all__ = ["answer", "clauses", "read"]
