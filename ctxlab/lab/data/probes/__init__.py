"""Labels for a transcript that has none: what its real replies needed, and questions about its past.

They come from structure, spelling and word counts. Nothing here uses the compressor's extractor, parser or embedder,
so a label cannot favour what those happen to find.
"""

from ctxlab.lab.data.probes.labelling import generate

__all__ = ["generate"]
