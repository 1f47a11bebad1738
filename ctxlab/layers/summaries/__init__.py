"""Summaries: notes taken from folded messages, by rule or by a model, and chosen by what they add per token."""

from ctxlab.layers.summaries.summary import Summarizer, Summary

__all__ = ["Summarizer", "Summary"]
