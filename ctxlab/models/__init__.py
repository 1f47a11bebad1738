"""Language models behind one interface: local ones through transformers, remote ones over the OpenAI protocol.

Importing this package loads neither torch nor an HTTP client. A model is a small, picklable description until
its first use.
"""

from ctxlab.models.base import Model, Reply
from ctxlab.models.endpoint import Endpoint
from ctxlab.models.extractor import ModelExtractor
from ctxlab.models.local import PRECISIONS, Local
from ctxlab.models.names import resolve
from ctxlab.models.summarizer import ModelSummarizer
from ctxlab.models.untrained import Untrained

# The files that decide what a local model says to a rendered prompt: the `code` for a cache of its replies.
MODEL_CODE = ("models.attention", "models.batch", "models.cpu", "models.kv", "models.local", "models.weights")

__all__ = [
    "MODEL_CODE",
    "PRECISIONS",
    "Endpoint",
    "Local",
    "Model",
    "ModelExtractor",
    "ModelSummarizer",
    "Reply",
    "Untrained",
    "resolve",
]
