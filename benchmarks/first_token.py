"""Time to first token over a long chat at a 4,096-token window: the default, a sliding window, and window plus summary.

python -m benchmarks.first_token --out data/results/first_token.json.gz
"""

import argparse
import shlex
import sys

from rich.console import Console

from ctxlab import Policy
from ctxlab.lab.data import generate, load
from ctxlab.lab.latency.replay import replay
from ctxlab.lab.latency.run import SMALL_MODEL
from ctxlab.lab.results import scrub
from ctxlab.lab.strategies import Layered, SummaryInBlocks, Window
from ctxlab.models import resolve


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", help="replay this file's last conversation (a synthetic one)")
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--rounds", type=int, default=140, help="user turns to replay (%(default)s)")
    parser.add_argument(
        "--stride", type=int, default=8, help="time every Nth turn of the sliding window, which is slow"
    )
    parser.add_argument("--out")
    args = parser.parse_args()
    sample = load(args.data)[-1] if args.data else generate(1, split="test", rounds=args.rounds, language="en")[0]
    sample = sample.model_copy(update={"messages": sample.messages[: 2 * args.rounds]})
    strategies = {"default": (Layered(), 1), "window": (Window(), args.stride), "summary": (SummaryInBlocks(), 1)}
    result = replay(sample, strategies, resolve(args.model), Policy().budget)
    result.meta["command"] = shlex.join(["python", "-m", "benchmarks.first_token", *scrub(sys.argv[1:])])
    Console(width=140).print(result)
    ratios = ", ".join(f"{name} {ratio:.1f}" for name, ratio in result.speedup("window", other_idle=False).items())
    print(f"The sliding window with no idle time, over the default with it: {ratios}.")
    if args.out:
        result.save(args.out)


if __name__ == "__main__":
    main()
