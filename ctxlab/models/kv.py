"""A KV cache that knows which tokens it holds, so that a new prompt costs only what follows the common prefix."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from ctxlab.errors import ModelError

CPU_CHUNK, ACCELERATOR_CHUNK = 512, 4096  # tokens per forward pass, which bounds the activations' memory
GROWTH = 512


class Read(NamedTuple):
    logits: Any  # fp32 on the CPU, one row for each kept position
    computed: int


class _GrowingLayer(DynamicLayer):  # type: ignore[misc]
    """Writes into spare room. transformers' layer copies all that it holds for each new token."""

    _room: tuple[Any, ...] = ()

    def update(self, key_states: Any, value_states: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        if not self.is_initialized:
            self.lazy_initialization(key_states, value_states)
        held, new = self.get_seq_length(), (key_states, value_states)
        total = held + key_states.shape[-2]
        if not self._room or total > self._room[0].shape[-2]:
            grown = tuple(part.new_empty(*part.shape[:-2], total + GROWTH, part.shape[-1]) for part in new)
            for room, old in zip(grown, self._room, strict=False):
                room[..., :held, :] = old[..., :held, :]
            self._room = grown
        for room, part in zip(self._room, new, strict=True):
            room[..., held:total, :] = part
        self.keys, self.values = (room[..., :total, :] for room in self._room)
        return self.keys, self.values


class PrefixCache:
    def __init__(self, network: Any) -> None:
        self._network = network
        self._chunk = CPU_CHUNK if network.device.type == "cpu" else ACCELERATOR_CHUNK
        self.clear()

    def clear(self) -> None:
        self.tokens: list[int] = []
        self._cache = DynamicCache(config=self._network.config)
        # A sliding-window layer keeps everything too, or it could not be rolled back; its mask still applies.
        plain = (DynamicLayer, DynamicSlidingWindowLayer)
        self._cache.layers = [_GrowingLayer() if type(layer) in plain else layer for layer in self._cache.layers]

    @property
    def bytes(self) -> int:
        """The size of the keys and values held."""
        parts = (getattr(layer, part, None) for layer in self._cache.layers for part in ("keys", "values"))
        return sum(part.nbytes for part in parts if part is not None)

    def read(self, tokens: Sequence[int], keep: int = 1) -> Read:
        """Make the cache hold exactly these tokens, and return the logits of the last `keep`."""
        pairs = zip(self.tokens, tokens[:-keep], strict=False)
        shared = next((at for at, (old, new) in enumerate(pairs) if old != new), len(tokens) - keep)
        if shared < len(self.tokens):
            if all(isinstance(layer, _GrowingLayer) for layer in self._cache.layers):
                self._cache.crop(shared - len(self.tokens))
                del self.tokens[shared:]
            else:  # a recurrent state cannot be rolled back
                self.clear()
        new = tokens[len(self.tokens) :]
        cuts = range(0, len(new) - keep + 1, self._chunk)
        for first in cuts[:-1]:
            self.append(new[first : first + self._chunk])
        return Read(self.append(new[cuts[-1] :], keep), len(new))

    def append(self, tokens: Sequence[int], keep: int = 1) -> Any:
        """Add tokens and return the last logits. Copying them to the CPU also waits for the device."""
        network = self._network
        try:
            with torch.inference_mode():
                ids = torch.tensor([tokens], device=network.device)
                logits = network(input_ids=ids, cache=self._cache, use_cache=True, logits_to_keep=keep).logits
                logits = logits[0, -keep:].float().cpu()
        except BaseException as error:
            self.clear()  # some layers have taken the tokens and others have not
            if isinstance(error, RuntimeError):
                reason = str(error).partition("\n")[0]
                raise ModelError(f"{network.name_or_path} failed on {network.device}: {reason}") from error
            raise
        if not logits.max().isfinite():
            self.clear()
            raise ModelError(f"{network.name_or_path} overflows in {network.dtype}; use bf16 or fp32")
        self.tokens.extend(tokens)
        return logits
