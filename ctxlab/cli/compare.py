"""`ctxlab compare`: the restart test, or any conversations, under several context strategies."""

import argparse
from pathlib import Path

from ctxlab.cli import options

REPORT = "report.html"
_PASSED = (
    *("model", "window", "answer_tokens", "tokenizer", "part", "questions", "seed", "replay", "full", "cache"),
    *("framing", "controls", "prices", "judge", "metrics"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="?", metavar="DATA", help="a file, 'locomo', 'dev' or 'test'; left out, the restart test")
    add("--model", metavar="NAME|none", help="the reader: a hub name, a folder or NAME@URL (SmolLM2-360M-Instruct)")
    add("--window", type=options.positive, metavar="N", help="prompt tokens (2048; restart test: 30%% of the history)")
    add(
        "--strategy",
        action="append",
        metavar="NAME",
        help="full, truncate, window, user_only, summary, bm25, dense, on_device, service, default, a policy "
        "file or file.py:Class, with options as in bm25:order=rank,share=0.25; may be repeated",
    )
    add("--answer-tokens", type=options.positive, metavar="N", help="the longest reply (32; restart test: 20)")
    add("--tokenizer", metavar="NAME", help="a hub name or folder to count with (the reader's)")
    add("--part", metavar="RANGE", help="which conversations: first, second, a count, or a range such as 5:10")
    add("--questions", type=options.positive, metavar="N", help="draw this many questions")
    add("--seed", type=int, default=0, help="of that draw, and of generated probes")
    add("--replay", action="store_true", help="also measure the tokens to prefill per turn")
    add("--full", action="store_true", help="the restart test at full size")
    add("--framing", choices=("transcript", "chat"), help="how the reader gets every strategy's turns (transcript)")
    add("--no-controls", dest="controls", action="store_false", help="skip the evidence alone, and no history")
    add("--prices", metavar="IN,READ,WRITE", help="per million input, cache-read and cache-write tokens: 3,0.3,3.75")
    add("--judge", metavar="MODEL", help="a model that says whether each reply is right")
    add("--metric", dest="metrics", action="append", metavar="MODULE:FUNCTION", help="your own; may be repeated")
    options.add_endpoint(parser)
    options.add_reading(parser)
    options.add_output(parser)
    options.add_cache(parser)


def run(args: argparse.Namespace) -> None:
    from ctxlab.lab.compare import compare

    if not args.out and args.data is None:
        args.out = [Path(REPORT)]
    options.protect(args, args.data)
    options.resolve(args)
    given = {name: value for name in _PASSED if (value := getattr(args, name)) is not None}
    options.deliver(compare(args.data, args.strategy, **given), args)
