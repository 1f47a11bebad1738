"""Experiments on the real Chat: data, metrics, results and reports."""
