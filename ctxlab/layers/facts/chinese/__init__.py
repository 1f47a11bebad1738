"""Chinese rules, in the same three steps as the English ones."""

from ctxlab.layers.facts.chinese.clauses import clauses
from ctxlab.layers.facts.chinese.endings import taken_back
from ctxlab.layers.facts.chinese.offers import REFUSAL, countered
from ctxlab.layers.facts.chinese.reader import read
from ctxlab.layers.facts.chinese.replies import answer

__all__ = ["REFUSAL", "answer", "clauses", "countered", "read", "taken_back"]
