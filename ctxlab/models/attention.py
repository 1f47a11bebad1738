"""Attention over a KV cache through torch's fused kernels, on any device.

transformers builds a mask whenever new tokens follow cached ones, and a mask rules out the flash kernel. Here plain
causal attention needs none, however much is cached.
"""

from collections.abc import Callable
from typing import Any

from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import repeat_kv, sdpa_attention_forward
from transformers.masking_utils import causal_mask_function, sdpa_mask

FUSED = "ctxlab_fused"
FEW_QUERIES = 32  # a step of decoding, for one prompt or a batch
# cuDNN's kernel is left out: it builds a plan for each new shape, and the cache has a new length at every token.
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def fused_attention(module: Any, query: Any, key: Any, value: Any, mask: Any, **options: Any) -> tuple[Any, None]:
    """Attention of the last queries over all keys. No mask means causal."""
    batch, heads, length, width = query.shape
    groups, scale = heads // key.shape[1], options.get("scaling")
    if length == 1 or (mask is not None and length <= FEW_QUERIES):
        # Heads that share keys go in as rows, so that the keys are read once.
        rows = query.reshape(batch, key.shape[1], groups * length, width)
        mask = None if mask is None else mask.repeat(1, 1, groups, 1)
        mixed = scaled_dot_product_attention(rows, key, value, mask, scale=scale)
    elif mask is None:
        causal = causal_lower_right(length, key.shape[2])
        key, value = repeat_kv(key, groups), repeat_kv(value, groups)
        mixed = scaled_dot_product_attention(query, key, value, causal, scale=scale)
    else:
        return sdpa_attention_forward(module, query, key, value, mask, **options)[0], None
    return mixed.reshape(batch, heads, length, -1).transpose(1, 2).contiguous(), None


def without_cudnn() -> Any:
    """A context for forward passes."""
    return sdpa_kernel(_KERNELS)


def use_attention(network: Any, name: str = FUSED, attention: Callable[..., Any] = fused_attention) -> None:
    """Switch a network to this attention, unless its own has features that torch's kernels lack."""
    if attention_of(network) == "sdpa" and network.is_backend_compatible():
        AttentionInterface.register(name, attention)
        AttentionMaskInterface.register(name, _mask)
        network.set_attn_implementation(name)


def attention_of(network: Any) -> str:
    return str(network.config._attn_implementation)  # transformers has a public setter, and no getter


def _mask(mask_function: Any = causal_mask_function, attention_mask: Any = None, **sizes: Any) -> Any:
    """No mask stands for plain causal attention. Anything else, such as a sliding window, is spelled out."""
    if mask_function is causal_mask_function and attention_mask is None:
        return None
    return sdpa_mask(
        mask_function=mask_function, attention_mask=attention_mask, **sizes | {"allow_is_causal_skip": False}
    )
