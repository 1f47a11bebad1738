"""The answer metrics as an `evaluate` metric that needs no hub. Importing this module takes a few seconds."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import datasets
import evaluate

from ctxlab.lab.data import Question
from ctxlab.lab.metrics.answers import accuracy, f1, stale


class AnswerMetrics(evaluate.Metric):  # type: ignore[misc]
    """`compute(predictions=replies, references=answers)` gives mean accuracy, token F1 and stale-answer rate.

    A reference is the answer's text, a list of its accepted wordings, or a `Question`, which also knows stale and
    look-alike values. `per_item=True` gives a list of scores in place of each mean.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"keep_in_memory": True, **options})

    def _info(self) -> Any:
        features = datasets.Features(predictions=datasets.Value("string"), references=datasets.Value("string"))
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=features)

    def add_batch(self, *, predictions: Sequence[str], references: Sequence[Any]) -> None:
        """Keep replies for a later `compute`. (evaluate needs these two methods to have docstrings.)"""
        super().add_batch(predictions=predictions, references=list(map(_encoded, references)))

    def add(self, *, prediction: str, reference: Any) -> None:
        """Keep one reply."""
        super().add(prediction=prediction, reference=_encoded(reference))

    def _compute(self, predictions: list[str], references: list[str], per_item: bool = False) -> dict[str, Any]:
        questions = list(map(Question.model_validate_json, references))
        scores = {score.__name__: list(map(score, predictions, questions)) for score in (accuracy, f1, stale)}
        if per_item:
            return scores
        present = {name: [value for value in values if value is not None] for name, values in scores.items()}
        return {name: fmean(values) if values else None for name, values in present.items()}


def _encoded(reference: Question | str | Sequence[str]) -> str:
    if not isinstance(reference, Question):
        reference = Question(text="", answers=(reference,) if isinstance(reference, str) else tuple(reference))
    return reference.model_dump_json()
