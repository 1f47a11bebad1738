"""A claim is tested by experiments. Each yields a result, and checks that hold it against what was claimed.

One rule gives every verdict. A check names the range of values that would bear the claim out. It is reproduced if
the whole 95% interval is inside that range, not reproduced if all of it is outside, and otherwise inconclusive.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ctxlab.errors import PolicyError
from ctxlab.lab.compare import Comparison, compare, restart
from ctxlab.lab.compare.controls import PASS_MARKS
from ctxlab.lab.compare.reader import Cache
from ctxlab.lab.data import Sample
from ctxlab.lab.results import Result
from ctxlab.lab.stats import Estimate, clusters_needed
from ctxlab.models import Model

REPRODUCED, NOT_REPRODUCED, INCONCLUSIVE = "reproduced", "not reproduced", "inconclusive"
_PASS_MARK = PASS_MARKS["accuracy"]
MOST_CHATS = 1_000  # past this, the measurement lies so near its bound that a number would be a guess


@dataclass(frozen=True)
class Run:
    """How the experiments are run. The fields are the arguments of `reproduce`."""

    model: Model | None
    small: Model | None
    full: bool = False
    cache: Cache = True
    progress: bool = False
    chats: int | None = None
    data: Any = None

    @property
    def reader(self) -> Model:
        if self.model is None:
            raise PolicyError("this experiment needs a model")
        return self.model

    @property
    def small_model(self) -> Model:
        return self.small or self.reader

    def answered(
        self, samples: Sequence[Sample], strategies: Any, window: int | None = None, controls: bool = True
    ) -> Comparison:
        """Synthetic chats, asked as in the restart test, so that the answers to its prompts are shared."""
        options: dict[str, Any] = {"window": window, "controls": controls, "answer_tokens": restart.ANSWER_TOKENS}
        result = compare(samples, strategies, model=self.reader, cache=self.cache, progress=self.progress, **options)
        result.meta["synthetic"] = True
        return result

    def size(self, quick: int, full: int) -> int:
        """How many chats an experiment takes."""
        return self.chats or (full if self.full else quick)


@dataclass(frozen=True)
class Check:
    """`unit` is "points" (a difference of shares), "%" (a share), "x" (a ratio) or the name of a unit.

    `cannot_judge` says which control the model failed, if any. Then no measurement gives a verdict.
    """

    what: str
    claimed: float | None
    measured: Estimate
    unit: str
    at_least: float = -math.inf
    at_most: float = math.inf
    cannot_judge: str = ""

    @classmethod
    def direction(cls, what: str, gain: Estimate, cannot_judge: str = "") -> "Check":
        """For a claim that gives no size: a gain of at least one point."""
        return cls(what, None, gain, "points", at_least=0.01, cannot_judge=cannot_judge)

    @property
    def verdict(self) -> str:
        if self.cannot_judge:
            return INCONCLUSIVE
        low, high = self.measured.low, self.measured.high
        if self.at_least <= low and high <= self.at_most:
            return REPRODUCED
        return NOT_REPRODUCED if high < self.at_least or low > self.at_most else INCONCLUSIVE

    @property
    def needs(self) -> str:
        """What would settle an inconclusive check."""
        if self.verdict != INCONCLUSIVE:
            return ""
        if self.cannot_judge:
            return f"a stronger model: {self.cannot_judge}"
        count = clusters_needed(self.measured, (self.at_least, self.at_most))
        unit = "timings" if self.unit in ("x", "s") else "chats"
        if count is None or count > MOST_CHATS:
            return f"more {unit}" if math.isnan(self.measured.low) else f"over {MOST_CHATS:,} {unit}"
        return f"about {round(count, -1) if count > 100 else count:,} {unit}"


@dataclass(frozen=True)
class Experiment:
    """`name` is also that of the file in which its result is recorded. `judge` gives the set-up and the checks."""

    name: str
    measure: Callable[[Run], Result]
    judge: Callable[[Any], tuple[str, Sequence[Check]]]
    needs_model: bool = True
    needs_data: bool = False


@dataclass(frozen=True)
class Claim:
    id: str
    statement: str
    experiments: tuple[Experiment, ...]


def weak(what: str, score: float) -> str:
    """A `cannot_judge` for a control that is a share of successes."""
    return f"{what} {score:.0%}, and needs {_PASS_MARK:.0%}" if not score >= _PASS_MARK else ""


def exact(value: float) -> Estimate:
    """A computed value, which has no sampling error."""
    return Estimate(value, value, value, 1, 1)


def overall(verdicts: Iterable[str], complete: bool) -> str:
    """A claim fails with any of its checks, and stands only if all of them ran and stand."""
    found = set(verdicts)
    if NOT_REPRODUCED in found:
        return NOT_REPRODUCED
    return REPRODUCED if complete and found == {REPRODUCED} else INCONCLUSIVE


def short(model: str) -> str:
    return model.rpartition("/")[2]
