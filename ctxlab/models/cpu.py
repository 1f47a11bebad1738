"""The same arithmetic, two to three times faster on an x86 CPU.

torch sends fp32 products to MKL, which is slow on AMD, repacks the weights at each call, and has a fused attention
that ignores bf16 instructions. Here both the linear layers and attention multiply through oneDNN, with the
operators that torch.compile itself emits. A half type that the CPU lacks is multiplied in fp32 and rounded back,
which is also how GPU kernels accumulate. Other CPUs keep transformers' own code.
"""

import platform
from collections.abc import Mapping
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import causal_mask_function, sdpa_mask

ATTENTION = "ctxlab_blocked"
BLOCK_ROWS = 192  # query rows scored at once: enough to keep the matmul busy, few enough to stay in the CPU's cache
_NATIVE = {torch.bfloat16: ("avx512_bf16", "amx_bf16"), torch.float16: ("avx512_fp16", "amx_fp16")}


def _capabilities() -> Mapping[str, Any]:
    return dict(torch.cpu.get_capabilities())


def name() -> str:
    return str(_capabilities().get("cpu_name") or platform.machine())


def _has_onednn() -> bool:
    return bool(torch.backends.mkldnn.is_available() and _capabilities().get("avx2"))


def has_native(dtype: Any) -> bool:
    """Whether this CPU has instructions that multiply in this type."""
    return dtype not in _NATIVE or any(_capabilities().get(flag) for flag in _NATIVE[dtype])


def _working(dtype: Any) -> Any:
    return dtype if has_native(dtype) else torch.float32


def _linear(inputs: Any, weight: Any, bias: Any = None) -> Any:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class PackedLinear(torch.nn.Module):  # type: ignore[misc]
    """A linear layer whose weight is laid out once in the order that oneDNN reads it."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.working = _working(layer.weight.dtype)
        self.packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach().to(self.working), 256)
        self.bias = None if layer.bias is None else layer.bias.detach().to(self.working)
        self.weight = layer.weight.new_empty(0)  # some models ask a layer's weight for its dtype or device

    def forward(self, inputs: Any) -> Any:
        return _linear(inputs.to(self.working).contiguous(), self.packed, self.bias).to(inputs.dtype)


def blocked_attention(module: Any, query: Any, key: Any, value: Any, mask: Any, **options: Any) -> tuple[Any, None]:
    """Causal attention of the last queries over all keys, one key head and one block of queries at a time."""
    batch, heads, length, width = query.shape
    if mask is not None or (length == 1 and query.dtype != torch.float16):
        return _stock_attention(module, query, key, value, mask, **options)
    groups, past, working = heads // key.shape[1], key.shape[2] - length, _working(query.dtype)
    step = min(length, max(1, BLOCK_ROWS // groups))
    future = torch.full((step, 1, step), -torch.inf, dtype=working).masked_fill_(
        torch.ones(step, step, dtype=torch.bool).tril()[:, None], 0
    )
    scaled = (query.to(working) * (options.get("scaling") or width**-0.5)).transpose(1, 2)
    output = query.new_empty(batch, length, heads, value.shape[-1])
    for row in range(batch):
        for head in range(key.shape[1]):
            keys, values = key[row, head].to(working).contiguous(), value[row, head].to(working).contiguous()
            group = slice(head * groups, (head + 1) * groups)
            for first in range(0, length, step):
                size = min(step, length - first)
                seen = past + first + size
                scores = _linear(scaled[row, first : first + size, group].reshape(-1, width), keys[:seen])
                scores.view(size, groups, seen)[..., -size:] += future[:size, :, :size]
                mixed = _linear(torch.softmax(scores, -1, out=scores), values[:seen].T)
                output[row, first : first + size, group] = mixed.view(size, groups, -1)
    return output, None


def _stock_attention(module: Any, query: Any, key: Any, value: Any, mask: Any, **options: Any) -> tuple[Any, None]:
    if mask is None:  # one query: heads that share keys go in as rows, so the keys are read once
        rows = query.reshape(*key.shape[:2], -1, query.shape[-1])
        mixed = torch.nn.functional.scaled_dot_product_attention(rows, key, value, scale=options.get("scaling"))
        return mixed.reshape(query.shape[0], 1, query.shape[1], -1), None
    return sdpa_attention_forward(module, query, key, value, mask, **options)[0], None


def _mask(mask_function: Any = causal_mask_function, attention_mask: Any = None, **sizes: Any) -> Any:
    """No mask stands for plain causal attention. Anything else, such as a sliding window, is spelled out."""
    if mask_function is causal_mask_function and attention_mask is None:
        return None
    return sdpa_mask(
        mask_function=mask_function, attention_mask=attention_mask, **sizes | {"allow_is_causal_skip": False}
    )


def accelerate(network: Any) -> None:
    """Switch one loaded network to the kernels above, in place."""
    if not _has_onednn():
        return
    for parent in list(network.modules()):
        # Routers and state-space mixers read their layers' weights directly, so only these are replaced.
        if parent is network or type(parent).__name__.endswith(("Attention", "MLP")):
            for attribute, layer in list(parent.named_children()):
                if type(layer) is torch.nn.Linear:
                    setattr(parent, attribute, PackedLinear(layer))
    if network.config._attn_implementation == "sdpa" and network._supports_attention_backend:
        AttentionInterface.register(ATTENTION, blocked_attention)
        AttentionMaskInterface.register(ATTENTION, _mask)
        network.set_attn_implementation(ATTENTION)
