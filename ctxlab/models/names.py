"""A model from the one string that a command line or a sweep gives."""

from functools import lru_cache

from ctxlab.errors import ModelError
from ctxlab.models.base import Model
from ctxlab.models.endpoint import Endpoint
from ctxlab.models.local import Local


def resolve(model: str | Model) -> Model:
    """The model that a string names. Nothing is loaded until it is used.

    Args:
        model: `NAME` (a hub name or a folder), `NAME@nf4` (any precision) or `NAME@http://host:port/v1`. A `Model`
            is returned as it is.

    >>> resolve("HuggingFaceTB/SmolLM2-360M-Instruct@nf4").precision
    'nf4'
    """
    if isinstance(model, Model):
        return model
    if not isinstance(model, str):
        raise ModelError(f"a model is a name, a folder, a Local or an Endpoint, not {model!r}")
    return _named(model)


@lru_cache(maxsize=8)  # the same name gives the same object, and so keeps its KV cache from turn to turn
def _named(text: str) -> Model:
    name, found, address = text.partition("@http")
    if found:
        return Endpoint(name, f"http{address}")
    name, found, precision = text.rpartition("@")
    return Local(name, precision) if found and precision.isalnum() else Local(text)
