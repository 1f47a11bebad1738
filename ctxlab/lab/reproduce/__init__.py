"""Test the claims of the two published designs, record the evidence, and redraw its figures."""

from ctxlab.lab.reproduce.claims import CLAIMS
from ctxlab.lab.reproduce.result import Claims
from ctxlab.lab.reproduce.run import redraw, reproduce

__all__ = ["CLAIMS", "Claims", "redraw", "reproduce"]
