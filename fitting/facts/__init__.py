"""Fits the classifiers of `ctxlab.layers.facts`."""
