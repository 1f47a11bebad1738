"""English rules: sentences become clauses, and each clause is read by its grammar."""

from ctxlab.layers.facts.english.clauses import clauses
from ctxlab.layers.facts.english.endings import taken_back
from ctxlab.layers.facts.english.offers import REFUSAL, countered
from ctxlab.layers.facts.english.reader import read
from ctxlab.layers.facts.english.replies import answer

__all__ = ["REFUSAL", "answer", "clauses", "countered", "read", "taken_back"]
