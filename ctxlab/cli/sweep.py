"""ctxlab sweep [DATA] --grid AXIS=VALUES ..."""

import argparse
import json
from typing import Any

from ctxlab.cli import options
from ctxlab.errors import PolicyError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="?", default="dev", metavar="DATA", help="a file, 'locomo', 'test' or 'dev' (the default)")
    add(
        "--grid",
        type=_axis,
        action="append",
        required=True,
        metavar="AXIS=A,B,C",
        help="values of a policy field, window, strategy, model or precision; may be repeated",
    )
    add("--window", type=options.positive, default=2048, metavar="N", help="prompt tokens, unless swept (2048)")
    add("--replay", action="store_true", help="also measure prefill, the bill and compactions, turn by turn")
    add("--prices", metavar="IN,READ,WRITE", help="of a million input tokens, cache reads and writes; implies --replay")
    options.add_search(parser)
    options.add_output(parser)


def run(args: argparse.Namespace) -> None:
    from ctxlab.lab.sweep import sweep

    grid = dict(args.grid)
    if len(grid) < len(args.grid):
        raise PolicyError("an axis is given twice; list its values once, with commas")
    options.protect(args, args.data)
    options.resolve(args)
    settings = {name: getattr(args, name) for name in (*options.SEARCH, "window", "replay", "prices")}
    options.deliver(sweep(args.data, grid, **settings), args)


def _axis(text: str) -> tuple[str, list[Any]]:
    name, _, values = text.partition("=")
    if not values:
        raise argparse.ArgumentTypeError(f"{text!r} is not like facts_share=0.1,0.2")
    return name.strip(), [_value(value.strip()) for value in values.split(",") if value.strip()]


def _value(text: str) -> Any:
    try:
        return json.loads(f"0{text}" if text.startswith(".") else text.lower())
    except ValueError:
        return text
