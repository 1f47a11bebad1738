"""Options that several verbs share, and what a verb does with its result."""

import argparse
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ctxlab.errors import InputError

if TYPE_CHECKING:
    from ctxlab.lab.results import Result

OUTPUTS = (".html", ".json.gz", ".csv", ".tex", ".svg", ".png", ".pdf")
SEARCH = ("policy", "model", "tokenizer", "part", "questions", "seed", "jobs", "cluster", "cache")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def add_output(parser: argparse.ArgumentParser, endings: Sequence[str] = OUTPUTS) -> None:
    """`--out` and `--include-text`. A path is checked now, so that a long run cannot end with nowhere to write."""

    def writable(text: str) -> Path:
        path = Path(text).expanduser()
        if not path.name.lower().endswith(tuple(endings)):
            raise argparse.ArgumentTypeError(f"{text} must end in one of {', '.join(endings)}")
        if not path.parent.is_dir():
            raise argparse.ArgumentTypeError(f"the folder {path.parent} does not exist")
        if path.is_dir() or not os.access(path.parent, os.W_OK):
            raise argparse.ArgumentTypeError(f"cannot write to {text}")
        return path

    parser.add_argument(
        "--out",
        type=writable,
        action="append",
        default=[],
        metavar="FILE",
        help=f"write a file, by its ending: {', '.join(endings)} (.json.gz is the result itself); may be repeated",
    )
    parser.add_argument("--include-text", action="store_true", help="keep transcripts' text in the files written")


def add_cache(parser: argparse.ArgumentParser) -> None:
    """Sets `args.cache` to what `ResultCache` takes."""
    parser.add_argument("--cache", default=True, metavar="FOLDER", help="where finished work is kept (~/.cache/ctxlab)")
    parser.add_argument("--no-cache", dest="cache", action="store_false", help="compute everything, and keep nothing")


def add_search(parser: argparse.ArgumentParser) -> None:
    """The options of both `sweep` and `tune`, whose names are in `SEARCH`."""
    add = parser.add_argument
    add("--policy", metavar="NAME|FILE", help="the preset or policy file to start from (default)")
    add("--model", metavar="NAME|none", help="a reader: a hub name, a folder or NAME@URL (none)")
    add("--tokenizer", metavar="NAME", help="a hub name or folder to count with (the reader's, or SmolLM2's)")
    add("--part", metavar="RANGE", help="which conversations: first, second, a count, or a range such as 5:10")
    add("--questions", type=positive, metavar="N", help="draw this many questions")
    add("--seed", type=int, default=0, help="of every random choice")
    add("--jobs", type=positive, metavar="N", help="local processes (one per core)")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler, such as tcp://127.0.0.1:8786")
    add_cache(parser)


def protect(args: argparse.Namespace, *inputs: object) -> None:
    """Refuse an `--out` that is one of the input files."""
    for path in args.out:
        if path.exists() and any(isinstance(i, str | Path) and Path(i).exists() and path.samefile(i) for i in inputs):
            raise InputError(f"--out {path} would overwrite an input")


def deliver(result: "Result", args: argparse.Namespace) -> None:
    """Record the command in the result, write each `--out`, and print the table and the finding."""
    from rich.console import Console

    from ctxlab.lab.report import write
    from ctxlab.lab.results import scrub

    result.meta["command"] = shlex.join(["ctxlab", *scrub(args.argv)])
    written = [write(result, path, include_text=args.include_text) for path in args.out]
    console = Console()
    if not console.is_terminal:
        console.width = 160
    console.print(result)
    for path in written:
        print(f"Wrote {path}")
