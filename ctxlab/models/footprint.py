"""The memory that a model needs: worked out from its configuration, or watched while it runs."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import psutil

from ctxlab.errors import BudgetError, ModelError, require, unknown
from ctxlab.models.hub import load_config

T = TypeVar("T")

# A 4-bit weight also pays for one fp32 scale in every block of 64.
BYTES = {"fp32": 4, "bf16": 2, "fp16": 2, "int8": 1, "nf4": 0.5 + 4 / 64, "fp4": 0.5 + 4 / 64}
SAMPLE_S = 0.02
_KV_LAYERS = {"full_attention", "sliding_attention", "chunked_attention", "hybrid", "hybrid_sliding"}
_STATE_LAYERS = {"conv", "linear_attention", "moe", "mlp"}  # what they hold does not grow with the context


def _config(model: Any) -> Any:
    if hasattr(model, "get_text_config"):
        return model.get_text_config(decoder=True)
    return model if hasattr(model, "num_hidden_layers") else load_config(str(model))


def _float_bytes(precision: str) -> int:
    """Quantising leaves the embeddings, the activations and the KV cache in half precision."""
    if precision not in BYTES:
        raise ModelError(unknown("precision", precision, BYTES))
    return max(2, int(BYTES[precision]))


def kv_bytes(model: Any, tokens: int = 1, precision: str = "fp16") -> int:
    """The size of the KV cache: for each attention layer, 2 x key heads x head size x tokens x bytes.

    Args:
        model: A hub name, a folder or a transformers configuration. No weights are fetched.
        tokens: How many the cache holds. Sliding-window layers count them all, as `Local` keeps them all.
        precision: That of the weights. Quantising them leaves the cache in half precision.

    >>> from transformers import MistralConfig
    >>> kv_bytes(MistralConfig(), tokens=4096) // 2**20
    512
    """
    config = _config(model)
    count = config.num_hidden_layers
    kinds = getattr(config, "layer_types", None) or ["full_attention"] * count
    sharing = getattr(config, "kv_sharing_modes", None) or [None] * count
    shapes = getattr(config, "per_layer_config", None) or [config] * count  # layers can differ in their heads
    values = 0
    for kind, mode, layer in zip(kinds, sharing, shapes, strict=True):
        if kind not in _KV_LAYERS | _STATE_LAYERS or getattr(layer, "kv_lora_rank", None):
            raise ModelError(f"the KV formula does not describe a {config.model_type} model; measure it with latency()")
        if kind in _KV_LAYERS and mode != "reuse":
            heads = getattr(layer, "num_key_value_heads", None) or layer.num_attention_heads
            values += 2 * heads * (getattr(layer, "head_dim", None) or layer.hidden_size // layer.num_attention_heads)
    if not values:
        raise ModelError(f"a {config.model_type} model has no KV cache; measure its memory with latency()")
    return values * tokens * _float_bytes(precision)


def weight_bytes(model: Any, precision: str = "fp16") -> int:
    """The size of the weights, from the model built without storage.

    Args:
        model: A hub name, a folder or a transformers configuration. No weights are fetched.
        precision: fp32, bf16, fp16, int8, nf4 or fp4.

    >>> from transformers import LlamaConfig
    >>> round(weight_bytes(LlamaConfig()) / 1e9, 1)
    13.5
    """
    floats, torch = _float_bytes(precision), require("torch", "models")
    from transformers import AutoModelForCausalLM

    with torch.device("meta"):
        network = AutoModelForCausalLM.from_config(_config(model), trust_remote_code=False)
    layers = (layer for layer in network.modules() if layer is not network.get_output_embeddings())
    linear = sum(layer.weight.numel() for layer in layers if isinstance(layer, torch.nn.Linear))
    return int(linear * BYTES[precision] + (network.num_parameters() - linear) * floats)


def largest_window(model: Any, memory_mb: float, precision: str = "fp16", *, weights: bool = True) -> int:
    """The most tokens whose KV cache fits in this memory, up to the model's limit.

    Args:
        model: A hub name, a folder or a transformers configuration. No weights are fetched.
        memory_mb: In 10^6 bytes. Activations and the runtime are not counted, so leave room for them.
        precision: That of the weights.
        weights: Whether the weights must fit in it too.

    >>> from transformers import MistralConfig
    >>> largest_window(MistralConfig(), memory_mb=1000, weights=False)
    7629
    """
    config = _config(model)
    fixed, each = weight_bytes(config, precision) if weights else 0, kv_bytes(config, 1, precision)
    if not memory_mb * 1e6 >= fixed + each:
        raise BudgetError(f"{memory_mb:,g} MB holds no context: the {precision} weights take {fixed / 1e6:,.0f} MB")
    return int(min((memory_mb * 1e6 - fixed) / each, config.max_position_embeddings))


def watch_peak(device: str, work: Callable[[], T]) -> tuple[T, int]:
    """Run `work`, and return its value with the peak bytes: torch's on a GPU, the whole process's on a CPU."""
    torch = require("torch", "models")
    if device.startswith("cuda"):
        torch.cuda.reset_peak_memory_stats(device)
        return work(), int(torch.cuda.max_memory_allocated(device))
    process, done = psutil.Process(), threading.Event()
    in_use = torch.mps.driver_allocated_memory if device.startswith("mps") else lambda: process.memory_info().rss
    samples = [in_use()]

    def sample() -> None:
        while not done.wait(SAMPLE_S):
            samples.append(in_use())

    watcher = threading.Thread(target=sample, daemon=True)
    watcher.start()
    try:
        return work(), int(max(*samples, in_use()))
    finally:
        done.set()
        watcher.join()
