"""Decoding through a CUDA graph.

A GPU finishes a token's thousand small kernels sooner than Python can launch them. A graph launches them all at once,
but replays fixed shapes and addresses. So a step attends to a fixed stretch of the cache, and masks what is unwritten.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from transformers.cache_utils import Cache, DynamicLayer

from ctxlab.models.attention import FUSED, attention_of

LONGEST = 8192  # a mask rules out the flash kernel, which a longer cache needs more than it needs a graph
_DENSE = ("llama", "mistral", "qwen2", "qwen3")  # the tests hold that these take the same path for every token
_capturing = threading.Lock()  # torch allows one capture at a time

Pass = Callable[[Any], Any]


def longest_replayed(network: Any) -> int:
    """The most tokens at which a network's step can be replayed. It may be 0."""
    config = network.config
    if config.model_type not in _DENSE or getattr(network, "is_quantized", False) or attention_of(network) != FUSED:
        return 0
    if config.rope_parameters["rope_type"] not in ("default", "llama3"):  # others read the position on the host
        return 0
    return min(LONGEST, getattr(config, "sliding_window", None) or LONGEST)


def capture_cuda(run: Pass, inputs: Any) -> Callable[[], Any]:
    """A function that repeats `run(inputs)` on whatever `inputs` holds by then."""
    with _capturing, torch.cuda.device(inputs.device):
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            run(inputs)  # libraries set themselves up on first use, which cannot be captured
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            output = run(inputs)

    def replay() -> Any:
        graph.replay()
        return output.clone()

    return replay


CAPTURES = {"cuda": capture_cuda}


class _Stretch(DynamicLayer):  # type: ignore[misc]
    """Keys and values of a fixed length, written at a place that only the device knows."""

    def __init__(self, room: Sequence[Any], place: Any) -> None:
        super().__init__()
        self._room, self._place = room, place

    def update(self, key_states: Any, value_states: Any, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        new = zip(self._room, (key_states, value_states), strict=True)
        return tuple(room.index_copy_(-2, self._place, part) for room, part in new)


class Step:
    """One token's pass, which writes into the first `size` places of each layer's keys and values."""

    def __init__(self, network: Any, rooms: Sequence[Sequence[Any]], size: int) -> None:
        self.rooms, self.size, self._network = rooms, size, network
        self._inputs = torch.zeros(2, dtype=torch.long, device=network.device)
        self._replay: Callable[[], Any] | None = None

    def __call__(self, token: int, place: int) -> Any:
        """The fp32 logits after `token`. The first call captures the pass."""
        self._inputs.copy_(torch.tensor([token, place]))
        if self._replay is None:
            self._replay = CAPTURES[self._inputs.device.type](self._run, self._inputs)
        return self._replay()

    def _run(self, inputs: Any) -> Any:
        with torch.inference_mode():
            token, place = inputs[:1], inputs[1:]
            layers = [_Stretch([part[..., : self.size, :] for part in room], place) for room in self.rooms]
            written = torch.arange(self.size, device=inputs.device) <= place
            given = {"position_ids": place[None], "attention_mask": written[None, None, None]}
            return self._network(token[None], cache=Cache(layers=layers), use_cache=True, **given).logits[0].float()
