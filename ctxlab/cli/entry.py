"""The command line. Each verb is a module with `configure(parser)` and `run(args)`, imported only when asked for."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from ctxlab import __version__
from ctxlab.errors import CtxlabError, unknown

VERBS = {
    "compare": "compare context strategies on conversations",
    "sweep": "measure a grid of policies, windows, strategies or models",
    "tune": "search for the best policy for your conversations",
    "latency": "measure time to first token against context length",
    "drift": "measure fact consistency against precision and context length",
    "report": "turn saved results into one HTML file, tables or figures",
    "reproduce": "test the published designs' claims",
    "chat": "talk to a model through the compressor",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CtxlabError(f"{message} (see {self.prog} --help)")


def main(argv: Sequence[str] | None = None) -> int:
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")  # or it complains of a torch that is not needed
    atexit.register(gc.freeze)  # or a command ends with collections that walk every row and library
    words = list(sys.argv[1:] if argv is None else argv)
    parser = _Parser(prog="ctxlab", description="Fit long conversations into a token budget, and measure the loss.")
    parser.add_argument("--version", action="version", version=f"ctxlab {__version__}")
    verbs = parser.add_subparsers(dest="verb", metavar="VERB")
    parsers = {verb: verbs.add_parser(verb, help=does, description=does.capitalize()) for verb, does in VERBS.items()}
    try:
        if not words or words[0].startswith("-"):
            parser.parse_args(words)
            parser.print_help()
            return 0
        if words[0] not in VERBS:
            raise CtxlabError(unknown("command", words[0], VERBS))
        module = import_module(f"ctxlab.cli.{words[0]}")
        module.configure(parsers[words[0]])
        args = parsers[words[0]].parse_args(words[1:])
        args.argv = words
        return int(module.run(args) or 0)
    except CtxlabError as error:
        print(f"ctxlab: {' '.join(str(error).split())}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("ctxlab: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as in `ctxlab compare | head`; Python flushes stdout once more on its way out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
