"""C7, C8 and C9: what precision and length cost."""

from types import SimpleNamespace
from typing import Any

from ctxlab.errors import ModelError
from ctxlab.lab.drift import Drift, drift
from ctxlab.lab.latency import Latency, kv_bytes, latency
from ctxlab.lab.reproduce.checks import Check, Claim, Experiment, Run, exact, short
from ctxlab.lab.reproduce.observations import Observations
from ctxlab.models import Local

# Layers, attention heads, key heads and width, from each model's published configuration.
SEVEN_B = {"Llama 2 7B": (32, 32, 32, 4096), "Mistral 7B": (32, 32, 8, 4096), "Qwen2.5 7B": (28, 28, 4, 3584)}
FEW_KEY_HEADS = "Qwen2.5 7B"


def measure_drift(run: Run) -> Drift:
    if not isinstance(run.reader, Local):
        raise ModelError("C7 sets the model's precision, so it needs a local model")
    sizes: dict[str, Any] = {"kv_bits": (8, 4)} if run.full else {"lengths": (2048, 8192), "floor_chats": 0}
    return drift(run.reader.name, chats=run.size(4, 24), policy=None, cache=run.cache, **sizes)


def judge_drift(result: Drift) -> tuple[str, list[Check]]:
    loss, longest = result.loss(), result.rows["length"].max()
    setup = (
        f"{short(result.meta['settings']['model'])}, {result.subject} against {result.reference}, {loss.n} questions "
        f"on {loss.clusters} chats at {longest:,} tokens. The checks are of quantised weights, with the KV cache whole."
    )
    for name in (name for name in result.precisions if "+" in name):
        setup += f" Each doubling changes the loss of {name} by {result.growth(name).scaled(100):+z.1f} points."
    failed = result.cannot_judge
    return setup, [
        Check(f"Consistency lost at {longest:,} tokens", 0.12, loss, "points", 0.06, cannot_judge=failed),
        Check.direction("Growth of the loss per doubling", result.growth(), failed),
    ]


def measure_latency(run: Run) -> Latency:
    """At the article's scale. Every layer does the same work, so a few of them grow as all 32 do."""
    from transformers import MistralConfig

    shape = MistralConfig(num_hidden_layers=4 if run.full else 1, sliding_window=None)
    result = latency(shape, lengths=(2048, 4096, 8192) if run.full else (4096, 8192), repeats=run.size(6, 9))
    result.meta["shape"] = f"Mistral 7B's shape with random weights, {shape.num_hidden_layers} of its 32 layers,"
    return result


def judge_latency(result: Latency) -> tuple[str, list[Check]]:
    shorter, longer = sorted(result.rows["length"].unique())[-2:]
    setup = (
        f"{result.meta['shape']} in {result.precisions[0]} on {result.meta['models'][result.precisions[0]]['hardware']}"
        f": the median of {result.doubling().n} cold times to the first token. Attention is the only part whose work "
        "quadruples, and at these lengths it is the smaller part."
    )
    return setup, [Check(f"Latency from {shorter:,} to {longer:,} tokens", 4, result.doubling(), "x", 3)]


def measure_cache(run: Run) -> Observations:
    rows = []
    for arm, (layers, heads, key_heads, width) in SEVEN_B.items():
        shape = SimpleNamespace(
            num_hidden_layers=layers, num_attention_heads=heads, num_key_value_heads=key_heads, hidden_size=width
        )
        rows.append({"arm": arm, "conversation": 0, "kv_mb": kv_bytes(shape, 4096) / 1e6})
    method = (
        "Computed for fp16 from each model's shape, by the formula that `ctxlab latency` checks against real caches."
    )
    return Observations.of(rows, "C9", "KV cache at 4,096 tokens", method, ["kv_mb"])


def judge_cache(result: Observations) -> tuple[str, list[Check]]:
    sizes = dict(zip(result.rows["arm"], result.rows["kv_mb"], strict=True))
    setup = (
        f"{result.method()} The size follows the number of key heads, not of parameters: {FEW_KEY_HEADS} has 4 and "
        f"takes {sizes.pop(FEW_KEY_HEADS):,.0f} MB, so the claim does not hold of every 7B model."
    )
    names = {arm: f"{arm} ({SEVEN_B[arm][2]} key heads)" for arm in sizes}
    return setup, [Check(names[arm], 500, exact(size), "MB", 500) for arm, size in sizes.items()]


C7 = Claim(
    "C7",
    "At 8K tokens int4 is about 12% less fact-consistent than fp16, and the gap grows with length.",
    (Experiment("drift", measure_drift, judge_drift),),
)
C8 = Claim(
    "C8",
    "Doubling the context nearly quadruples latency.",
    (Experiment("claim_doubling", measure_latency, judge_latency),),
)
C9 = Claim(
    "C9",
    "A 7B model's KV cache passes 500 MB at 4K tokens. Narrowed here to models with 8 or more key heads: with 4, as "
    "in Qwen2.5, it is false.",
    (Experiment("claim_kv_cache", measure_cache, judge_cache, needs_model=False),),
)
