"""Greedy choice of the next token, free or held to a JSON schema by llguidance."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from ctxlab.errors import ModelError, require
from ctxlab.models.base import Schema

_ONE_LINE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


@lru_cache(maxsize=4)
def _vocabulary(backend: Any) -> Any:
    return require("llguidance.hf", "models").from_tokenizer(backend)


def chooser(backend: Any, schema: Schema) -> Callable[[Any], int]:
    """A function from one position's logits to its token, for one reply."""
    if schema is None:
        return lambda logits: int(logits.argmax())
    matching = require("llguidance", "models").LLMatcher
    matcher = matching(_vocabulary(backend), matching.grammar_from_json_schema(schema, _ONE_LINE), log_level=0)

    def choose(logits: Any) -> int:
        allowed = np.flatnonzero(np.frombuffer(matcher.compute_logit_bias(), np.uint8)[: len(logits)])
        if matcher.is_error():
            raise ModelError(f"cannot follow the JSON schema: {matcher.get_error().splitlines()[0]}")
        token = int(allowed[logits.numpy()[allowed].argmax()])
        matcher.consume_token(token)
        return token

    return choose
