"""Results of experiments, and reading saved ones."""

from ctxlab.lab.results.base import Result
from ctxlab.lab.results.display import Display
from ctxlab.lab.results.loading import load
from ctxlab.lab.results.meta import describe_run, scrub

__all__ = ["Display", "Result", "describe_run", "load", "scrub"]
