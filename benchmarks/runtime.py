"""`Local` against transformers' own calls on the same random weights: a batch, a cold prefill and decoding.

python -m benchmarks.runtime                                                       # small enough for a CPU
python -m benchmarks.runtime --model FOLDER --prompts 32 --tokens 1000 --long 32000   # any config.json, on a GPU
"""

import argparse
import random
from functools import partial
from time import perf_counter

import torch
from transformers import AutoModelForCausalLM

from benchmarks.claims import markdown
from ctxlab.lab.latency.run import SMALL_MODEL
from ctxlab.models import Untrained, batch

REPLY_TOKENS = 20


def seconds(work, device):
    """The better of two runs, after one that warms up."""
    times = []
    for _ in range(3):
        began = perf_counter()
        with torch.inference_mode():
            work()
        if device.type != "cpu":
            torch.accelerator.synchronize()
        times.append(perf_counter() - began)
    return min(times[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default=SMALL_MODEL, help="a hub name or folder; only its configuration is read")
    parser.add_argument("--prompts", type=int, default=10)
    parser.add_argument("--tokens", type=int, default=300, help="of each prompt of a batch")
    parser.add_argument("--long", type=int, default=2000, help="tokens of the cold prefill")
    args = parser.parse_args()
    model, draw = Untrained.like(args.model), random.Random(0)
    network = model.setup.weights().network
    with network.device:
        stock = AutoModelForCausalLM.from_config(model.config, dtype=network.dtype).eval()

    def drawn(count):
        return draw.choices(range(10, model.config.vocab_size), k=count)

    def ours(prompts, written):
        model.clear_cache()
        with model.cache() as cache:
            batch.decode_all(cache, prompts, written, stops=())

    def theirs(prompts, written):
        ids, sizes = (
            torch.tensor(prompts, device=network.device),
            {"min_new_tokens": written, "max_new_tokens": written},
        )
        stock.generate(ids, attention_mask=torch.ones_like(ids), do_sample=False, pad_token_id=0, **sizes)

    shared, count = drawn(args.tokens * 9 // 10), range(args.prompts)
    apart, alike = [drawn(args.tokens) for _ in count], [shared + drawn(args.tokens // 10) for _ in count]
    cases = {
        f"{args.prompts} prompts of {args.tokens:,} tokens": (apart, REPLY_TOKENS),
        "The same, sharing nine tenths": (alike, REPLY_TOKENS),
        f"A cold prefill of {args.long:,} tokens": ([drawn(args.long)], 1),
        "Decoding 64 tokens": ([drawn(10)], 64),
    }
    rows = []
    for name, case in cases.items():
        own, stocks = (seconds(partial(run, *case), network.device) for run in (ours, theirs))
        rows.append({"Task": name, "ctxlab (s)": f"{own:.2f}", "`generate` (s)": f"{stocks:.2f}"})
    print(model.info(), markdown(rows), sep="\n\n")


if __name__ == "__main__":
    main()
