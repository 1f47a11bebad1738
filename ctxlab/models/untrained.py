"""A model's shape with random weights. Time and memory do not depend on what a model has learnt."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, Self

from ctxlab.messages import MessageDict
from ctxlab.models.hub import load_config
from ctxlab.models.local import Local
from ctxlab.text.tokens import TemplateTokenizer, Tools

if TYPE_CHECKING:
    from ctxlab.models.weights import Setup


@dataclass(frozen=True)
class Untrained(Local):
    """For timing a model before fetching it. It writes nonsense, up to `max_tokens`. Make one with `Untrained.like`."""

    shape: str = ""

    @classmethod
    def like(cls, model: Any, **options: Any) -> Self:
        """A model of the same shape.

        Args:
            model: A transformers configuration, or the hub name or folder of one. Only `config.json` is read.
            options: As for `Local`.

        >>> from transformers import MistralConfig
        >>> Untrained.like(MistralConfig(num_hidden_layers=2), precision="nf4").name
        'mistral with random weights'
        """
        named = isinstance(model, str | PathLike)
        config = load_config(fspath(model)) if named else model.get_text_config(decoder=True)
        shape = {key: value for key, value in config.to_dict().items() if key != "quantization_config"}
        name = fspath(model) if named else config.model_type
        return cls(f"{name} with random weights", shape=json.dumps(shape, default=str), **options)

    @cached_property
    def setup(self) -> "Setup":
        return replace(Local(self.name, self.precision, self.device, self.compute).setup, shape=self.shape)

    @cached_property
    def config(self) -> Any:
        from transformers import AutoConfig

        return AutoConfig.for_model(**json.loads(self.shape))

    @cached_property
    def tokenizer(self) -> TemplateTokenizer:
        return Local().tokenizer

    @cached_property
    def revision(self) -> str:
        return hashlib.sha256(self.shape.encode()).hexdigest()[:16]

    @property
    def stops(self) -> frozenset[int]:
        return frozenset()

    def encode(self, messages: Sequence[MessageDict], tools: Tools = None) -> list[int]:
        return [token % self.config.vocab_size for token in super().encode(messages, tools)]
