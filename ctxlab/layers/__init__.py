"""The layers of memory: facts, summaries and recall."""
