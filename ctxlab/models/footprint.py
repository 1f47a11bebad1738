"""The memory that a model needs: worked out from its configuration, or watched while it runs."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import psutil

from ctxlab.errors import BudgetError, ModelError, require, unknown
from ctxlab.models.local import load_config

T = TypeVar("T")

# A 4-bit weight also pays for one fp32 scale in every block of 64.
BYTES = {"fp32": 4, "bf16": 2, "fp16": 2, "int8": 1, "nf4": 0.5 + 4 / 64, "fp4": 0.5 + 4 / 64}
SAMPLE_S = 0.02


def _config(model: Any) -> Any:
    return model if hasattr(model, "num_hidden_layers") else load_config(str(model))


def _float_bytes(precision: str) -> int:
    """Quantising leaves the embeddings, the activations and the KV cache in half precision."""
    if precision not in BYTES:
        raise ModelError(unknown("precision", precision, BYTES))
    return max(2, int(BYTES[precision]))


def kv_bytes(model: Any, tokens: int = 1, precision: str = "fp16") -> int:
    """2 x attention layers x key heads x head size x tokens x bytes. `model` is a name, a folder or a config."""
    config = _config(model)
    if getattr(config, "kv_lora_rank", None) or not getattr(config, "num_attention_heads", None):
        raise ModelError(f"the KV formula does not describe a {config.model_type} model; measure it with latency()")
    kinds = getattr(config, "layer_types", None) or ["full_attention"] * config.num_hidden_layers
    layers = sum(kind in ("full_attention", "sliding_attention", "chunked_attention") for kind in kinds)
    heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    return int(2 * layers * heads * width * tokens * _float_bytes(precision))


def weight_bytes(model: Any, precision: str = "fp16") -> int:
    """The size of the weights, from the model built without storage."""
    floats, torch = _float_bytes(precision), require("torch", "models")
    from transformers import AutoModelForCausalLM

    with torch.device("meta"):
        network = AutoModelForCausalLM.from_config(_config(model), trust_remote_code=False)
    layers = (layer for layer in network.modules() if layer is not network.get_output_embeddings())
    linear = sum(layer.weight.numel() for layer in layers if isinstance(layer, torch.nn.Linear))
    return int(linear * BYTES[precision] + (network.num_parameters() - linear) * floats)


def largest_window(model: Any, memory_mb: float, precision: str = "fp16", *, weights: bool = True) -> int:
    """The most tokens whose KV cache fits in `memory_mb` (10^6 bytes) beside the weights, up to the model's limit."""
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
