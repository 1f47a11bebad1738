"""Ways of building a prompt from a long conversation, behind one interface."""

from ctxlab.lab.strategies.agents import MaskOutputs, TaskWindow
from ctxlab.lab.strategies.base import Loss, Setting, Strategy
from ctxlab.lab.strategies.cached import SummaryInBlocks
from ctxlab.lab.strategies.layered import Layered
from ctxlab.lab.strategies.pruning import LLMLingua
from ctxlab.lab.strategies.registry import NAMES, PEERS, resolve, resolve_all
from ctxlab.lab.strategies.retrieval import BM25, Dense, Retriever
from ctxlab.lab.strategies.summary import WindowAndSummary
from ctxlab.lab.strategies.windows import Full, Truncate, Window

__all__ = [
    "BM25",
    "NAMES",
    "PEERS",
    "Dense",
    "Full",
    "LLMLingua",
    "Layered",
    "Loss",
    "MaskOutputs",
    "Retriever",
    "Setting",
    "Strategy",
    "SummaryInBlocks",
    "TaskWindow",
    "Truncate",
    "Window",
    "WindowAndSummary",
    "resolve",
    "resolve_all",
]
