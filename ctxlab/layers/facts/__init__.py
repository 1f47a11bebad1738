"""Fact cards: an extractor turns messages into statements, and a ledger folds those into current cards."""

from ctxlab.layers.facts.cards import KINDS, Card, Earlier, Extractor, Later, Statement
from ctxlab.layers.facts.ledger import Ledger
from ctxlab.layers.facts.rules import RuleExtractor

__all__ = ["KINDS", "Card", "Earlier", "Extractor", "Later", "Ledger", "RuleExtractor", "Statement"]
