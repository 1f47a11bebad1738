"""`ctxlab compare`: the restart test, or any conversations, under several context strategies."""

import argparse
from pathlib import Path

from ctxlab.cli import options

REPORT = "report.html"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="?", metavar="DATA", help="a file, 'locomo', 'dev' or 'test'; left out, the restart test")
    add("--model", metavar="NAME|none", help="the reader: a hub name, a folder or NAME@URL (SmolLM2-360M-Instruct)")
    add("--window", type=options.positive, metavar="N", help="prompt tokens (2048; restart test: 30%% of the history)")
    add(
        "--strategy",
        action="append",
        metavar="NAME",
        help="full, truncate, window, user_only, summary, bm25, dense, on_device, service, default or a policy "
        "file, with options as in bm25:order=rank,share=0.25; may be repeated",
    )
    add("--answer-tokens", type=options.positive, metavar="N", help="the longest reply (32; restart test: 20)")
    add("--tokenizer", metavar="NAME", help="a hub name or folder to count with (the reader's)")
    add("--part", metavar="RANGE", help="which conversations: first, second, a count, or a range such as 5:10")
    add("--questions", type=options.positive, metavar="N", help="draw this many questions")
    add("--seed", type=int, default=0, help="of that draw, and of generated probes")
    add("--replay", action="store_true", help="also measure the tokens to prefill per turn")
    add("--full", action="store_true", help="the restart test at full size")
    options.add_output(parser)
    options.add_cache(parser)


def run(args: argparse.Namespace) -> None:
    from ctxlab.lab.compare import compare
    from ctxlab.text.tokens import DEFAULT_TOKENIZER

    if not args.out and args.data is None:
        args.out = [Path(REPORT)]
    options.protect(args, args.data)
    settings = ("window", "answer_tokens", "tokenizer", "part", "questions", "seed", "replay", "full", "cache")
    model = args.model or DEFAULT_TOKENIZER
    result = compare(args.data, args.strategy, model=model, **{name: getattr(args, name) for name in settings})
    options.deliver(result, args)
