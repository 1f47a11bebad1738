"""Recall: an index of every passage said, and a ranking of them for the current input."""

from ctxlab.layers.recall.passages import Hit
from ctxlab.layers.recall.retriever import HybridRetriever, Retriever

__all__ = ["Hit", "HybridRetriever", "Retriever"]
