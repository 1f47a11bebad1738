"""A KV cache that knows which tokens it holds, so that a new prompt costs only what follows the common prefix."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from transformers.cache_utils import DummyLayer, DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from ctxlab.errors import ModelError
from ctxlab.models import graph
from ctxlab.models.attention import without_cudnn

CPU_CHUNK, ACCELERATOR_CHUNK = 512, 8192  # tokens per forward pass, which bounds the activations' memory
GROWTH = 512
KV_GROUP = 32  # values that share a scale and an offset in a quantised cache, as in llama.cpp's q4_1


class Read(NamedTuple):
    logits: Any  # fp32 on the CPU, one row for each kept position
    computed: int


def rounded(states: Any, bits: int) -> Any:
    """Keys or values as a cache of this many bits gives them back: each group on an even grid over its own range."""
    groups = states.float().unflatten(-1, (-1, math.gcd(KV_GROUP, states.shape[-1])))
    least, most = groups.aminmax(dim=-1, keepdim=True)
    step = ((most - least) / (2**bits - 1)).clamp_min(torch.finfo(torch.float32).tiny)
    return (((groups - least) / step).round() * step + least).flatten(-2).to(states.dtype)


class GrowingLayer(DynamicLayer):  # type: ignore[misc]
    """Writes into spare room. transformers' layer copies all that it holds for each new token."""

    def __init__(self, bits: int | None = None) -> None:
        super().__init__()
        self._bits = bits
        self.room: tuple[Any, ...] = ()

    @property
    def capacity(self) -> int:
        return int(self.room[0].shape[-2]) if self.room else 0

    def update(self, key_states: Any, value_states: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        if self._bits:
            key_states, value_states = rounded(key_states, self._bits), rounded(value_states, self._bits)
        return self.extend(key_states, value_states)

    def extend(self, *new: Any) -> tuple[Any, Any]:
        """Add keys and values as they are."""
        if not self.is_initialized:
            self.lazy_initialization(*new)
        held = self.get_seq_length()
        total = held + new[0].shape[-2]
        if total > self.capacity:
            # Zeros, since a graph reads the spare room too, and a mask does not hide a NaN.
            grown = tuple(part.new_zeros(*part.shape[:-2], total + GROWTH, part.shape[-1]) for part in new)
            for room, old in zip(grown, self.room, strict=False):
                room[..., :held, :] = old[..., :held, :]
            self.room = grown
        for room, part in zip(self.room, new, strict=True):
            room[..., held:total, :] = part
        return self.hold(total)

    def hold(self, length: int) -> tuple[Any, Any]:
        """Take the first `length` places of the room as written."""
        self.keys, self.values = (room[..., :length, :] for room in self.room)
        return self.keys, self.values


def short_context(config: Any) -> float:
    """The length past which LongRoPE (Phi-3) encodes every position anew, the early ones too. Otherwise infinite."""
    rope = getattr(config, "rope_parameters", None) or {}
    return rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else math.inf


class PrefixCache:
    """Whatever it is given in whatever order, its logits are those of one pass over `tokens`."""

    def __init__(self, network: Any, bits: int | None = None) -> None:
        self.network, self._bits = network, bits
        self._chunk = CPU_CHUNK if network.device.type == "cpu" else ACCELERATOR_CHUNK
        config = network.config.get_text_config(decoder=True)
        self._short = short_context(config)
        self._replayed = graph.longest_replayed(network) if network.device.type in graph.CAPTURES and not bits else 0
        self.clear()
        self.rolls_back = all(isinstance(layer, GrowingLayer | DummyLayer) for layer in self._cache.layers)
        # A state-space layer resumes from its state for one token only; given several, it starts from nothing.
        self._resumes = self.rolls_back or {*getattr(config, "layer_types", ())} == {"conv", "full_attention"}

    def clear(self) -> None:
        self.tokens: list[int] = []
        self._step: graph.Step | None = None
        self._cache = DynamicCache(config=self.network.config)
        # A sliding-window layer keeps everything too, or it could not be rolled back; its mask still applies.
        plain = (DynamicLayer, DynamicSlidingWindowLayer)
        self._cache.layers = [GrowingLayer(self._bits) if type(each) in plain else each for each in self._cache.layers]

    @property
    def layers(self) -> list[GrowingLayer]:
        return [layer for layer in self._cache.layers if isinstance(layer, GrowingLayer)]

    @property
    def bytes(self) -> int:
        """The size of the keys and values held."""
        parts = (getattr(layer, part, None) for layer in self._cache.layers for part in ("keys", "values"))
        return sum(part.nbytes for part in parts if part is not None)

    def shared(self, tokens: Sequence[int]) -> int:
        """How many of these tokens, from the first, the cache holds."""
        pairs = enumerate(zip(self.tokens, tokens, strict=False))
        return next((at for at, (old, new) in pairs if old != new), min(len(self.tokens), len(tokens)))

    def crop(self, length: int) -> None:
        """Keep the first `length` tokens."""
        for layer in self.layers:
            layer.crop(length - layer.get_seq_length())
        del self.tokens[length:]

    def read(self, tokens: Sequence[int], keep: int = 1) -> Read:
        """Make the cache hold exactly these tokens, and return the logits of the last `keep`."""
        shared = self.shared(tokens[:-keep])
        if not self._can_continue(shared, len(tokens)):
            self.clear()
        elif shared < len(self.tokens):
            self.crop(shared)
        start = len(self.tokens)
        cuts = range(start + self._chunk, len(tokens) - keep + 1, self._chunk) if self._resumes else ()
        for cut in cuts:
            if (cut > self._short) == (len(tokens) > self._short):
                self._pass(tokens[len(self.tokens) : cut], 1)
        return Read(self._pass(tokens[len(self.tokens) :], keep), len(tokens) - start)

    def append(self, tokens: Sequence[int], keep: int = 1) -> Any:
        """Add tokens and return the last logits."""
        if len(tokens) == 1 and 0 < (held := len(self.tokens)) < self._replayed and held < self.layers[0].capacity:
            return self._replay(tokens[0])
        if self._can_continue(len(self.tokens), len(self.tokens) + len(tokens)):
            return self._pass(tokens, keep)
        return self.read([*self.tokens, *tokens], keep).logits

    def _can_continue(self, shared: int, total: int) -> bool:
        """Whether the first `shared` tokens held can serve a prompt of `total`."""
        if (len(self.tokens) > self._short) != (total > self._short):
            return False
        if shared < len(self.tokens):
            return self.rolls_back
        return self._resumes or total - shared == 1

    def _pass(self, tokens: Sequence[int], keep: int) -> Any:
        logits = self.forward(tokens, logits_to_keep=keep)[-keep:].cpu()
        self.tokens.extend(tokens)
        return logits

    def _replay(self, token: int) -> Any:
        place, rooms, step = len(self.tokens), [layer.room for layer in self.layers], self._step
        size = min(self.layers[0].capacity, (place // GROWTH + 1) * GROWTH)
        if step is None or step.size != size or step.rooms[0] is not rooms[0]:
            step = self._step = graph.Step(self.network, rooms, size)
        logits = self._checked(lambda: step(token, place)).cpu()
        for layer in self.layers:
            layer.hold(place + 1)
        self.tokens.append(token)
        return logits

    def forward(self, tokens: Sequence[int], **inputs: Any) -> Any:
        """The fp32 logits of one pass, once the device has finished it. This leaves `self.tokens` as it is."""

        def run() -> Any:
            with torch.inference_mode():
                ids = torch.tensor([tokens], device=self.network.device)
                return self.network(input_ids=ids, cache=self._cache, use_cache=True, **inputs).logits[0].float()

        return self._checked(run)

    def _checked(self, run: Callable[[], Any]) -> Any:
        network = self.network
        try:
            with without_cudnn():
                logits = run()
                finite = bool(logits.max().isfinite())
        except BaseException as error:
            self.clear()  # some layers have taken the tokens and others have not
            if isinstance(error, RuntimeError):
                reason = str(error).partition("\n")[0]
                raise ModelError(f"{network.name_or_path} failed on {network.device}: {reason}") from error
            raise
        if not finite:
            self.clear()
            raise ModelError(f"{network.name_or_path} overflows in {network.dtype}; use bf16 or fp32")
        return logits
