"""C7, C8 and C9: what precision and length cost."""

from types import SimpleNamespace

from ctxlab.errors import ModelError
from ctxlab.lab.drift import Drift, drift
from ctxlab.lab.latency import Latency, kv_bytes, latency
from ctxlab.lab.reproduce.checks import Check, Claim, Experiment, Run, exact, short
from ctxlab.lab.reproduce.observations import Observations
from ctxlab.models import Local

# Layers, attention heads, key heads and width, from each model's published configuration.
SEVEN_B = {"Llama 2 7B": (32, 32, 32, 4096), "Mistral 7B": (32, 32, 8, 4096), "Qwen2.5 7B": (28, 28, 4, 3584)}


def measure_drift(run: Run) -> Drift:
    if not isinstance(run.reader, Local):
        raise ModelError("C7 sets the model's precision, so it needs a local model")
    if run.full:
        return drift(run.reader.name, cache=run.cache)
    return drift(run.reader.name, lengths=(2048, 8192), chats=2, floor_chats=0, policy=None, cache=run.cache)


def judge_drift(result: Drift) -> tuple[str, list[Check]]:
    loss, longest = result.loss(), result.rows["length"].max()
    setup = (
        f"{short(result.meta['settings']['model'])}, {result.subject} against {result.reference}, {loss.n} questions "
        f"on {loss.clusters} chats at {longest:,} tokens. Only weights are quantised."
    )
    return setup, [
        Check(f"Consistency lost at {longest:,} tokens", 0.12, loss, "points", 0.06),
        Check.direction("Growth of the loss per doubling", result.growth()),
    ]


def measure_latency(run: Run) -> Latency:
    model = run.reader if run.full else run.small_model
    return latency(model, lengths=None if run.full else (2048, 4096, 8192))


def judge_latency(result: Latency) -> tuple[str, list[Check]]:
    shorter, longer = sorted(result.rows["length"].unique())[-2:]
    setup = (
        f"{short(result.meta['settings']['model'])} in {result.precisions[0]}, cold time to first token. Over all "
        f"lengths it grows as length to the power {result.exponent().mean:.2f}."
    )
    return setup, [Check(f"Latency from {shorter:,} to {longer:,} tokens", 4, result.doubling(), "x", 3)]


def measure_cache(run: Run) -> Observations:
    names = ("num_hidden_layers", "num_attention_heads", "num_key_value_heads", "hidden_size")
    sizes = {
        arm: kv_bytes(SimpleNamespace(**dict(zip(names, shape, strict=True))), 4096) for arm, shape in SEVEN_B.items()
    }
    rows = [{"arm": arm, "conversation": 0, "kv_mb": size / 1e6} for arm, size in sizes.items()]
    method = (
        "Computed for fp16 from each model's shape, by the formula that `ctxlab latency` checks against real caches. "
        "The size follows the number of key heads, not of parameters."
    )
    return Observations.of(rows, "C9", "KV cache at 4,096 tokens", method, ["kv_mb"])


def judge_cache(result: Observations) -> tuple[str, list[Check]]:
    sizes = zip(result.rows["arm"], result.rows["kv_mb"], strict=True)
    return result.method(), [Check(f"KV cache of {arm}", 500, exact(size), "MB", 500) for arm, size in sizes]


C7 = Claim(
    "C7",
    "At 8K tokens int4 is about 12% less fact-consistent than fp16, and the gap grows with length.",
    (Experiment("drift", measure_drift, judge_drift),),
)
C8 = Claim(
    "C8", "Doubling the context nearly quadruples latency.", (Experiment("latency", measure_latency, judge_latency),)
)
C9 = Claim(
    "C9",
    "A 7B model's KV cache passes 500 MB at 4K tokens.",
    (Experiment("claim_kv_cache", measure_cache, judge_cache, needs_model=False),),
)
