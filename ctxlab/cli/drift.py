"""`ctxlab drift`."""

import argparse

from ctxlab.cli import options

_PASSED = ("precisions", "kv_bits", "lengths", "chats", "questions", "floor_chats", "compress_from", "seed", "cache")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="a hub name or a folder (%(default)s)")
    add("--precisions", nargs="+", metavar="P", help="the reference, then others, such as int8 or nf4+kv4 (fp16 nf4)")
    add("--kv-bits", nargs="+", type=int, metavar="N", help="8 or 4: run each precision again with such a KV cache")
    add("--lengths", nargs="+", type=options.positive, metavar="N", help="in tokens (1024 2048 4096 8192)")
    add("--chats", type=options.positive, metavar="N", help="synthetic chats (4)")
    add("--questions", type=options.positive, metavar="N", help="for each chat and length (18)")
    add("--floor-chats", type=int, metavar="N", help="chats that fp32 also reads, as the noise floor (1)")
    compression = parser.add_mutually_exclusive_group()
    compression.add_argument("--policy", metavar="FILE", help="compress with this policy (the default at 512 tokens)")
    compression.add_argument("--no-compression", action="store_true", help="read full histories only")
    add("--compress-from", type=options.positive, metavar="N", help="the shortest length to compress (the first)")
    add("--seed", type=int, help="of the first chat (0)")
    options.add_cache(parser)
    options.add_output(parser)


def run(args: argparse.Namespace) -> None:
    from ctxlab.lab.drift.run import SMALL_WINDOW, drift
    from ctxlab.policy import Policy

    policy = None if args.no_compression else Policy.load(args.policy) if args.policy else SMALL_WINDOW
    given = {name: value for name in _PASSED if (value := getattr(args, name)) is not None}
    options.deliver(drift(args.model, policy=policy, **given), args)
