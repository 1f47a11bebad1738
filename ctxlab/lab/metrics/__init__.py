"""What the lab measures. Prompts are judged by their text alone, and replies against the labelled answers."""

from ctxlab.lab.metrics.answers import abstains, accuracy, f1, stale
from ctxlab.lab.metrics.cost import Meter, Prices
from ctxlab.lab.metrics.names import COLUMNS, DEFINITIONS, LABELS, MAIN, SHARES
from ctxlab.lab.metrics.prompts import PromptText, new_tokens

__all__ = [
    "COLUMNS",
    "DEFINITIONS",
    "LABELS",
    "MAIN",
    "SHARES",
    "Meter",
    "Prices",
    "PromptText",
    "abstains",
    "accuracy",
    "f1",
    "new_tokens",
    "stale",
]
