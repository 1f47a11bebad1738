"""The command line. Each verb is a module with `configure(parser)` and `run(args)`, imported only when asked for."""

from ctxlab.cli.entry import main

__all__ = ["main"]
