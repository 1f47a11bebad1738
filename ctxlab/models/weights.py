"""Choosing a device and precision, and loading a model's weights once per process."""

import gc
import json
import threading
from dataclasses import dataclass
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, BitsAndBytesConfig

from ctxlab.errors import ModelError, require
from ctxlab.models import cpu
from ctxlab.models.attention import attention_of, use_attention
from ctxlab.models.hub import from_pretrained

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_NAMES = {dtype: name for name, dtype in DTYPES.items()}


@dataclass(frozen=True)
class Weights:
    network: Any
    stops: frozenset[int]
    facts: dict[str, Any]  # read from the loaded network, not from what was asked for


_loaded: dict["Setup", Weights] = {}
_loading = threading.Lock()


@dataclass(frozen=True)
class Setup:
    """Which weights to load, and how. With a `shape`, which is a configuration as JSON, they are random."""

    name: str
    precision: str
    compute: str
    device: str
    shape: str = ""

    def weights(self) -> Weights:
        with _loading:
            if self not in _loaded:
                _loaded[self] = _load(self)
            return _loaded[self]

    def release(self) -> None:
        _loaded.pop(self, None)
        gc.collect()
        if self.device != "cpu":
            torch.get_device_module(torch.device(self.device)).empty_cache()


def decide(name: str, precision: str, compute: str, device: str) -> Setup:
    """Settle each "auto": the accelerator if there is one, and its fastest float type."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    try:
        target = torch.device((accelerator or "cpu") if device == "auto" else device)
    except RuntimeError:
        raise ModelError(f"unknown device {device!r}; use cpu, cuda, cuda:N or mps") from None
    if target.type != "cpu" and not (
        accelerator and accelerator.type == target.type and (target.index or 0) < torch.accelerator.device_count()
    ):
        raise ModelError(f"the device {device!r} is not available to torch {torch.__version__} on this machine")
    if target.type == "cpu":
        fastest = "bf16" if cpu.has_native(torch.bfloat16) else "fp32"
    else:
        fastest = "bf16" if target.type == "cuda" and torch.cuda.get_device_capability(target)[0] >= 8 else "fp16"
    precision = fastest if precision == "auto" else precision
    compute = precision if precision in DTYPES else fastest if compute == "auto" else compute
    return Setup(name, precision, compute, str(target))


def _quantisation(setup: Setup) -> Any:
    if setup.precision in DTYPES:
        return None
    require("bitsandbytes", "models")
    if setup.precision == "int8":
        return BitsAndBytesConfig(load_in_8bit=True)
    return BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type=setup.precision, bnb_4bit_compute_dtype=DTYPES[setup.compute]
    )


def _seed(place: torch.device) -> None:
    if place.type == "cpu":
        torch.default_generator.manual_seed(0)
        return
    with torch.cuda.device(place):
        torch.cuda.manual_seed(0)


def _network(setup: Setup) -> Any:
    # Kernels from the hub are code, which transformers would fetch at each load on a GPU.
    options = {"dtype": DTYPES[setup.compute], "device_map": {"": setup.device}, "use_kernels": False}
    if quantisation := _quantisation(setup):
        options["quantization_config"] = quantisation
    if not setup.shape:
        return from_pretrained(AutoModelForCausalLM, setup.name, **options)
    config = AutoConfig.for_model(**json.loads(setup.shape))
    # A GPU draws billions of weights in a moment, but may have room for them only once they are quantised.
    on_gpu = not quantisation and torch.device(setup.device).type == "cuda"
    place = torch.device(setup.device if on_gpu else "cpu")
    # Only that device's generator is seeded, and it is put back.
    with torch.random.fork_rng([place] if on_gpu else [], device_type="cuda"), place:
        _seed(place)
        drawn = AutoModelForCausalLM.from_config(config, dtype=options["dtype"], trust_remote_code=False)
    return from_pretrained(type(drawn), None, config=config, state_dict=drawn.state_dict(), **options)


def _load(setup: Setup) -> Weights:
    try:
        network = _network(setup).eval()
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(f"cannot load {setup.name!r} in {setup.precision} on {setup.device}: {reason}") from error
    if (found := _precision_of(network)) != setup.precision:
        raise ModelError(f"{setup.name} is stored as {found} and cannot run as {setup.precision}")
    facts = {
        "hardware": _hardware(network.device),
        "parameters": network.num_parameters(),
        "weight_bytes": network.get_memory_footprint(),
        "matmul": _matmul(network, setup),
    }
    if onednn := setup.device == "cpu" and cpu.has_onednn():
        cpu.accelerate(network)
    else:
        use_attention(network)
    linear = "bitsandbytes" if setup.precision not in DTYPES else "oneDNN" if onednn else "torch"
    facts |= {"attention": attention_of(network), "linear": linear, "hub_kernels": network.use_kernels}
    stops = network.generation_config.eos_token_id
    return Weights(network, frozenset(stops if isinstance(stops, list) else [stops]), facts)


def _precision_of(network: Any) -> str:
    """A checkpoint that is already quantised overrides the request, so look at what was loaded."""
    if getattr(network, "is_loaded_in_4bit", False):
        return str(network.config.quantization_config.bnb_4bit_quant_type)
    if getattr(network, "is_loaded_in_8bit", False):
        return "int8"
    return str(network.quantization_method if getattr(network, "is_quantized", False) else _NAMES[network.dtype])


def _matmul(network: Any, setup: Setup) -> str:
    """The type in which the linear layers really multiply."""
    if setup.precision == "int8":
        return "int8, outliers in floating point"
    if setup.device != "cpu":
        return setup.compute
    if any(getattr(layer, "support_avx512bf16_for_cpu", False) for layer in network.modules()):
        return "bf16"  # bitsandbytes has no other 4-bit kernel for these CPUs
    if setup.precision in DTYPES and not cpu.has_native(network.dtype):
        return f"fp32 on {setup.compute} values, rounded to {setup.compute}"
    return setup.compute


def _hardware(device: Any) -> str:
    if device.type == "cuda":
        return str(torch.cuda.get_device_name(device))
    return f"{cpu.name()}, {torch.get_num_threads()} threads" if device.type == "cpu" else str(device.type)
