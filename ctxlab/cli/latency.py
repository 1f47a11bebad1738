"""`ctxlab latency`."""

import argparse

from ctxlab.cli import options
from ctxlab.errors import InputError

_PASSED = ("precisions", "lengths", "repeats", "random_weights", "cache")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a hub name, a folder or NAME@URL (%(default)s)")
    add("--precisions", nargs="+", metavar="P", help="fp32, bf16, fp16, int8, nf4 or fp4 (the device's fastest float)")
    add("--lengths", nargs="+", type=options.positive, metavar="N", help="in tokens (256, 512, ... the model's limit)")
    add("--repeats", type=options.positive, default=3, metavar="N", help="timings at each length (%(default)s)")
    add("--random-weights", action="store_true", help="fetch only the model's configuration, and time that shape")
    add("--seconds", type=float, metavar="S", help="also give the longest prompt whose first token comes this soon")
    add("--memory-mb", type=float, metavar="MB", help="run nothing: give the largest window that fits in this memory")
    add("--cache", default=False, metavar="FOLDER", help="keep timings here, and reuse those already there")
    options.add_endpoint(parser)
    options.add_output(parser)


def run(args: argparse.Namespace) -> None:
    from ctxlab.lab.latency import largest_window, latency

    if args.memory_mb is not None:
        if args.out or args.seconds is not None:
            raise InputError("--memory-mb measures nothing, so it takes neither --out nor --seconds")
        for precision in args.precisions or ["fp16"]:
            print(f"{precision}: {largest_window(args.model, args.memory_mb, precision):,} tokens")
        return
    options.resolve(args)
    result = latency(args.model, **{name: getattr(args, name) for name in _PASSED})
    options.deliver(result, args)
    for precision in result.precisions if args.seconds is not None else ():
        print(f"{precision}: {result.largest_window(args.seconds, precision):,} tokens in {args.seconds:g} s, cold")
