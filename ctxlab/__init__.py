"""Fit long conversations into a token budget, and measure what the model still remembers.

Names load on first use, so `import ctxlab` is instant and a deployed chat never pays for the lab.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ctxlab.errors import CtxlabError as CtxlabError

if TYPE_CHECKING:
    from ctxlab.chat import Chat as Chat
    from ctxlab.lab.compare import compare as compare
    from ctxlab.lab.drift import drift as drift
    from ctxlab.lab.frontier import frontier as frontier
    from ctxlab.lab.latency import latency as latency
    from ctxlab.lab.report import report as report
    from ctxlab.lab.reproduce import reproduce as reproduce
    from ctxlab.lab.results import load as load
    from ctxlab.lab.sweep import sweep as sweep
    from ctxlab.lab.timeline import picture as picture
    from ctxlab.lab.tune import tune as tune
    from ctxlab.policy import Policy as Policy
    from ctxlab.prompt.context import Context as Context
    from ctxlab.transcripts import read as read

__version__ = "0.4.0"

_HOMES = {
    "Chat": "chat",
    "Context": "prompt.context",
    "Policy": "policy",
    "read": "transcripts",
    "load": "lab.results",
    "picture": "lab.timeline",
    **{
        verb: f"lab.{verb}"
        for verb in ("compare", "sweep", "tune", "latency", "drift", "report", "reproduce", "frontier")
    },
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ctxlab' has no attribute {name!r}")
    return getattr(import_module(f"ctxlab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "CtxlabError", "__version__"])
