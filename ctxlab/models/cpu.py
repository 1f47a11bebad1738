"""The same arithmetic, two to three times faster on an x86 CPU.

torch sends fp32 products to MKL, which is slow on AMD, repacks the weights at each call, and has a fused attention
that ignores bf16 instructions. Here both the linear layers and attention multiply through oneDNN, with the
operators that torch.compile itself emits. A half type that the CPU lacks is multiplied in fp32 and rounded back,
which is also how GPU kernels accumulate.

Those operators are private to torch, whose public `linear` takes twice as long in fp32 and in decoding. So they are
used only with the releases that the tests have held to transformers' own output. Other releases and CPUs get
torch's public kernels.
"""

import platform
from collections.abc import Mapping
from typing import Any

import torch

from ctxlab.models.attention import FEW_QUERIES, fused_attention, use_attention

ATTENTION = "ctxlab_blocked"
TESTED_TORCH = ("2.13.",)
BLOCK_ROWS = 192  # query rows scored at once: enough to keep the matmul busy, few enough to stay in the CPU's cache
_NATIVE = {torch.bfloat16: ("avx512_bf16", "amx_bf16"), torch.float16: ("avx512_fp16", "amx_fp16")}


def _capabilities() -> Mapping[str, Any]:
    return dict(torch.cpu.get_capabilities())


def name() -> str:
    return str(_capabilities().get("cpu_name") or platform.machine())


def has_onednn() -> bool:
    """Whether the kernels of this module can be used."""
    tested = torch.__version__.startswith(TESTED_TORCH)
    return bool(tested and torch.backends.mkldnn.is_available() and _capabilities().get("avx2"))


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
    """Attention of the last queries over all keys, one key head and one block of queries at a time."""
    batch, heads, length, width = query.shape
    decoding = length == 1 or (mask is not None and length <= FEW_QUERIES)
    if decoding and query.dtype != torch.float16:
        return fused_attention(module, query, key, value, mask, **options)
    groups, past, working = heads // key.shape[1], key.shape[2] - length, _working(query.dtype)
    step = min(length, max(1, BLOCK_ROWS // groups))
    # Without a mask, only a block's own keys can lie in its future.
    allowed = torch.ones(step, step, dtype=torch.bool).tril() if mask is None else mask[0, 0]
    bias = torch.full(allowed.shape, -torch.inf, dtype=working).masked_fill_(allowed, 0)[:, None]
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
                hidden = bias[:size, :, :size] if mask is None else bias[first : first + size, :, :seen]
                scores.view(size, groups, seen)[..., -hidden.shape[-1] :] += hidden
                mixed = _linear(torch.softmax(scores, -1, out=scores), values[:seen].T)
                output[row, first : first + size, group] = mixed.view(size, groups, -1)
    return output, None


def accelerate(network: Any) -> None:
    """Switch one loaded network to the kernels above, in place."""
    for parent in list(network.modules()):
        # Routers and state-space mixers read their layers' weights directly, so only these are replaced.
        if parent is network or type(parent).__name__.endswith(("Attention", "MLP")):
            for attribute, layer in list(parent.named_children()):
                if type(layer) is torch.nn.Linear:
                    setattr(parent, attribute, PackedLinear(layer))
    use_attention(network, ATTENTION, blocked_attention)
