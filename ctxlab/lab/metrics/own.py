"""A user's own metrics: plain functions of a prompt, its question and the reader's reply."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from numbers import Real
from typing import Any

import numpy as np

from ctxlab.errors import InputError
from ctxlab.lab.data import Question
from ctxlab.lab.metrics.names import LABELS
from ctxlab.lab.plugins import imported
from ctxlab.messages import MessageDict

Metric = Callable[[list[MessageDict], Question, str | None], float | bool | None]

_RESERVED = (*LABELS, "strategy", "conversation", "window", "language", "probe", "item", "status", "kind", "depth")
_RESERVED += ("question", "expected", "reply", "evidence", "lost_by", "why", "recall", "cell", "n")


def own_metrics(given: Any) -> dict[str, Metric]:
    """Functions by name, from a dict of them, or from one or more functions or "module:function" names.

    A metric is called as `metric(prompt, question, reply)`, where `reply` is None with no reader. It returns a
    number, or None where it does not apply.

    >>> def messages_sent(prompt, question, reply):
    ...     return len(prompt)
    >>> list(own_metrics(messages_sent))
    ['messages_sent']
    """
    if isinstance(given, Mapping):
        named = [(str(name), _function(metric)) for name, metric in given.items()]
    else:
        functions = map(_function, given if isinstance(given, list | tuple) else [given] if given else [])
        named = [(getattr(metric, "__name__", type(metric).__name__), metric) for metric in functions]
    names = [name for name, _ in named]
    if taken := [name for name in names if name in _RESERVED or names.count(name) > 1]:
        raise InputError(f"the name {taken[0]!r} is taken; give the metrics as a dict from name to function")
    return dict(named)


def _function(metric: Any) -> Metric:
    function: Metric = imported(metric) if isinstance(metric, str) else metric
    if not callable(function):
        raise InputError(f"a metric is a function of (prompt, question, reply), not {metric!r}")
    return function


def own_scores(
    metrics: Mapping[str, Metric], prompt: Sequence[MessageDict], question: Question, reply: str | None
) -> dict[str, float | None]:
    scores: dict[str, float | None] = {}
    for name, metric in metrics.items():
        score: Any = metric(deepcopy(list(prompt)), question, reply)
        if not isinstance(score, Real | np.bool_ | None):
            raise InputError(f"the metric {name} must return a number or None, not {type(score).__name__}")
        scores[name] = None if score is None else float(score)
    return scores
