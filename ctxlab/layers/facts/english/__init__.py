"""English rules: sentences become clauses, and each clause is read by its grammar."""

from ctxlab.layers.facts.english.clauses import clauses
from ctxlab.layers.facts.english.reader import read
from ctxlab.layers.facts.english.replies import answer

__all__ = ["answer", "clauses", "read"]
