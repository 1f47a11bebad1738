"""What the lab measures. Prompts are judged by their text alone, and replies against the labelled answers."""

from ctxlab.lab.metrics.answers import abstains, accuracy, f1, stale
from ctxlab.lab.metrics.cost import Meter, Prices, cost_sentence
from ctxlab.lab.metrics.names import COLUMNS, DEFINITIONS, LABELS, MAIN, SHARES
from ctxlab.lab.metrics.own import own_metrics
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
    "cost_sentence",
    "f1",
    "new_tokens",
    "own_metrics",
    "stale",
]
