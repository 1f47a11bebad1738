"""`ctxlab reproduce`: test the published claims, or redraw the figures of recorded results."""

import argparse

from ctxlab.cli import options

_PASSED = ("full", "chats", "model", "small_model", "data", "record", "reuse", "cache")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("claims", nargs="*", metavar="CLAIM", help="C1 to C12; left out, all")
    add("--full", action="store_true", help="larger samples and longer chats")
    add("--chats", type=options.positive, metavar="N", help="for each experiment, in place of its own number")
    add("--data", metavar="FILE|locomo", help="long real conversations with questions, which C3 needs")
    add("--model", metavar="NAME|none", help="the reader (SmolLM2-360M-Instruct); none runs only what needs no model")
    add("--small-model", metavar="NAME", help="the small summariser (SmolLM2-135M-Instruct)")
    add("--record", metavar="FOLDER", help="save each experiment there, and merge its verdicts into claims.json.gz")
    add("--reuse", action="store_true", help="judge the results in that folder, and measure only what it lacks")
    add("--redraw", nargs=2, metavar=("RESULTS", "FIGURES"), help="run nothing; draw every saved result's figures")
    options.add_output(parser)
    options.add_cache(parser)


def run(args: argparse.Namespace) -> None:
    from ctxlab.lab.reproduce import redraw, reproduce

    if args.redraw:
        print(f"Wrote {len(redraw(*args.redraw))} figures to {args.redraw[1]}")
        return
    options.protect(args, args.data)
    given = {name: value for name in _PASSED if (value := getattr(args, name)) is not None}
    options.deliver(reproduce(args.claims or None, **given), args)
