"""Options that several verbs share, and what a verb does with its result."""

import argparse
import json
import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctxlab.errors import InputError

if TYPE_CHECKING:
    from ctxlab.lab.results import Result

OUTPUTS = (".html", ".json.gz", ".csv", ".tex", ".svg", ".png", ".pdf")
SEARCH = ("policy", "model", "tokenizer", "part", "questions", "seed", "jobs", "cluster", "cache")
_ENDPOINT = ("reasoning_tokens", "request_options", "template_options")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def add_output(parser: argparse.ArgumentParser, endings: Sequence[str] = OUTPUTS) -> None:
    """`--out` and its options. A path is checked now, so that a long run cannot end with nowhere to write."""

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
    parser.add_argument("--language", choices=("en", "zh"), default="en", help="of the report, tables and charts (en)")


def add_cache(parser: argparse.ArgumentParser) -> None:
    """Sets `args.cache` to what `ResultCache` takes."""
    parser.add_argument("--cache", default=True, metavar="FOLDER", help="where finished work is kept (~/.cache/ctxlab)")
    parser.add_argument("--no-cache", dest="cache", action="store_false", help="compute everything, and keep nothing")


def add_endpoint(parser: argparse.ArgumentParser) -> None:
    """The options of a model given as NAME@URL, which `resolve` applies."""
    add = parser.add_argument_group("a served model (NAME@URL)").add_argument
    add("--model-window", type=positive, metavar="N", help="the server's context length (8192)")
    add("--reasoning-tokens", type=positive, metavar="N", help="the room to reason before an answer (4096)")
    add("--request-options", type=_json_object, metavar="JSON", help='such as {"reasoning_effort": "low"}')
    add("--template-options", type=_json_object, metavar="JSON", help='such as {"enable_thinking": false}')


def add_reading(parser: argparse.ArgumentParser) -> None:
    """The options of `ctxlab.read`, which `resolve` applies."""
    add = parser.add_argument_group("reading transcripts").add_argument
    add("--encoding", metavar="NAME", help="of a text file, such as gbk or cp1252 (utf-8)")
    add("--dayfirst", action=argparse.BooleanOptionalAction, help="whether 01/02/2024 is in February")
    add("--id-field", metavar="NAME", help="the column that tells one conversation from another")


def resolve(args: argparse.Namespace) -> None:
    """Where such options are given, make `args.model` an `Endpoint`, and `args.data` the conversations read."""
    if reading := _given(args, encoding="encoding", dayfirst="dayfirst", id_field="id_field"):
        from ctxlab.transcripts import read

        if args.data is None:
            raise InputError("--encoding, --dayfirst and --id-field are for a file of transcripts, and none is named")
        args.data = read(args.data, **reading)

    served = _given(args, window="model_window", **{name: name for name in _ENDPOINT})
    if served or "@http" in str(getattr(args, "model", "")):
        from ctxlab import models

        if not isinstance(model := args.model and models.resolve(args.model), models.Endpoint):
            raise InputError("the options of a served model need --model NAME@URL")
        args.model = replace(model, **served, **_given(args, counts_with="tokenizer"))


def _given(args: argparse.Namespace, **options: str) -> dict[str, Any]:
    """The values of the options that were given, under their keywords."""
    values = {keyword: getattr(args, option, None) for keyword, option in options.items()}
    return {keyword: value for keyword, value in values.items() if value is not None}


def _json_object(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(text), dict):
            return found
    raise argparse.ArgumentTypeError("""it must be a JSON object in quotes, such as '{"seed": 1}'""")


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
    add_endpoint(parser)
    add_reading(parser)


def protect(args: argparse.Namespace, *inputs: object) -> None:
    """Refuse an `--out` that is one of the input files."""
    for path in args.out:
        if path.exists() and any(isinstance(i, str | Path) and Path(i).exists() and path.samefile(i) for i in inputs):
            raise InputError(f"--out {path} would overwrite an input")


def deliver(result: "Result", args: argparse.Namespace) -> None:
    """Record the command in the result, write each `--out`, and print the table and the finding."""
    from rich.console import Console

    from ctxlab.lab.language import speaking
    from ctxlab.lab.results import scrub

    result.meta["command"] = shlex.join(["ctxlab", *scrub(args.argv)])
    console = Console()
    if not console.is_terminal:
        console.width = 160
    with speaking(args.language):
        written = [_write(result, path, args.include_text) for path in args.out]
        console.print(result)
    for path in written:
        print(f"Wrote {path}")


def _write(result: "Result", path: str, include_text: bool) -> Path:
    from ctxlab.lab.report import write  # it imports matplotlib, which takes half a second

    return write(result, path, include_text=include_text)
