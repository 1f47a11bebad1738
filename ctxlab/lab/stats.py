"""95% intervals that treat a conversation, not a question, as the unit that was sampled.

The standard error is the leave-one-cluster-out jackknife, with Student's t on the effective number of clusters.
A few clusters can agree by luck, so the error is never taken below that of independent rows. One cluster says
nothing about other conversations, and values that are all equal say nothing of their spread: neither gets an
interval. `python -m benchmarks.coverage` measures how often each kind of interval holds the truth.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtr, stdtrit

from ctxlab.lab.language import say

LEVEL = 0.95
_POWER = 1.96 + 0.84  # standard errors to a bound, for a 95% interval to clear it four times in five
_IMAGINED = (-1, -1, 1, 1)  # two losses and two wins, which keep a run of wins or ties from looking certain
Values = Sequence[Any] | NDArray[Any] | pd.Series


class Estimate(NamedTuple):
    """A mean and its interval. `low` and `high` are NaN where the sample is too small to give one."""

    mean: float
    low: float
    high: float
    n: int
    clusters: int

    def __format__(self, spec: str) -> str:
        """`f"{estimate:.0%}"` gives `71% (95% interval 65% to 76%)`."""
        spec = spec or ".3f"
        centre, low, high = (format(value, spec) for value in self[:3])
        if math.isnan(self.low):
            return say("{mean} (too little data for an interval)", mean=centre)
        return say("{mean} ({level:.0%} interval {low} to {high})", mean=centre, level=LEVEL, low=low, high=high)

    @property
    def sign(self) -> int:
        """1 if the whole interval is above zero, -1 if it is below, and otherwise 0."""
        return int(self.low > 0) - int(self.high < 0)

    def scaled(self, factor: float) -> "Estimate":
        """The estimate in another unit, such as a share in points."""
        return self._replace(mean=factor * self.mean, low=factor * self.low, high=factor * self.high)

    def columns(self, name: str) -> dict[str, float]:
        """The three columns that tables and charts read as one value with its interval."""
        return {name: self.mean, f"{name}_low": self.low, f"{name}_high": self.high}


def mean(values: Values, clusters: Values | None = None, *, yes_no: bool = True) -> Estimate:
    """The mean of the values that are not missing. With no clusters, every value is independent.

    Yes/no values get Wilson's interval at their effective sample size, so five out of five is not a certainty.
    `yes_no=False` is for counts that only happen to be all 0 or 1.
    """
    sample, groups = _present(values, clusters)
    estimate, variance, t = _moments(sample, groups)
    if math.isnan(t):
        return estimate
    centre = estimate.mean
    if yes_no and np.isin(sample, (0, 1)).all():
        size = min(len(sample), centre * (1 - centre) / variance) if variance else len(sample)
        pull = t * t / size
        middle = (centre + pull / 2) / (1 + pull)
        half = math.sqrt(pull * centre * (1 - centre) + pull * pull / 4) / (1 + pull)
        return estimate._replace(low=min(centre, max(0.0, middle - half)), high=max(centre, min(1.0, middle + half)))
    return _around(estimate, variance, t, least=0 if sample.min() >= 0 else -math.inf)


def difference(first: Values, second: Values, clusters: Values | None = None) -> Estimate:
    """The mean of `first - second`, paired by position. A pair with a missing side is left out."""
    sample, groups = _present(_floats(first) - _floats(second), clusters)
    estimate, variance, t = _moments(sample, groups)
    if math.isnan(t):
        return estimate
    if spread := _spread_of_wins(sample):
        return _around(estimate, max(variance, spread / (len(sample) + len(_IMAGINED))), t, least=-1, most=1)
    return _around(estimate, variance, t)


def slope(x: Values, y: Values, clusters: Values | None = None) -> Estimate:
    """The least-squares slope of `y` on `x`."""
    across, up = _floats(x) - _floats(x).mean(), _floats(y)
    if not (squares := float((across**2).sum())) > 1e-12:
        return Estimate(math.nan, math.nan, math.nan, 0, 0)
    # The slope is the mean of these terms, so its error is found as a mean's is.
    estimate, variance, t = _moments(*_present(len(up) * across * (up - up.mean()) / squares, clusters))
    return _around(estimate, max(variance, _spread_of_wins(up) / squares), t)


def median(values: Values) -> Estimate:
    """The typical value of independent timings or their ratios, which one slow run must not move.

    From six values on, the interval lies between two of them and assumes nothing of their distribution. Fewer get
    Student's interval of their logarithms.
    """
    sample = np.sort(_present(values, None)[0])
    if not (n := len(sample)):
        return Estimate(math.nan, math.nan, math.nan, 0, 0)
    estimate = Estimate(float(np.median(sample)), math.nan, math.nan, n, n)
    if outer := int((bdtr(np.arange(n), n, 0.5) <= (1 - LEVEL) / 2).sum()):
        low, high = sample[outer - 1], sample[-outer]
    else:
        low, high = np.exp(_around(*_moments(np.log(sample), np.arange(n)))[1:3])
    return estimate._replace(low=float(low), high=float(high)) if low < high else estimate


def clusters_needed(estimate: Estimate, bounds: Sequence[float]) -> int | None:
    """About how many clusters would put the interval clear of every bound, four times in five, if the mean is right."""
    margin = min(abs(estimate.mean - bound) for bound in bounds)
    if math.isnan(estimate.low) or margin < 1e-9:
        return None
    error = (estimate.high - estimate.low) / 2 / stdtrit(estimate.clusters - 1, (1 + LEVEL) / 2)
    return max(estimate.clusters + 1, math.ceil(estimate.clusters * (_POWER * error / margin) ** 2) + 2)


def summarize(
    rows: pd.DataFrame,
    by: str | Sequence[str],
    values: str | Sequence[str],
    cluster: str | None = "conversation",
    shares: Sequence[str] = (),
) -> pd.DataFrame:
    """One row per group, in order of appearance: each value with `_low` and `_high`, then `n`.

    The intervals of the values named in `shares` stop at 1.
    """
    keys, names = _listed(by), _listed(values)
    yes_no = {name: name in shares or bool(rows[name].dropna().isin((0, 1)).all()) for name in names}
    table = []
    for key, group in rows.groupby(keys, sort=False, dropna=False, observed=True):
        row: dict[str, Any] = dict(zip(keys, key, strict=True))
        estimates = {
            name: mean(group[name], group[cluster] if cluster else None, yes_no=yes_no[name]) for name in names
        }
        for name, estimate in estimates.items():
            row |= (estimate._replace(high=1.0) if name in shares and estimate.high > 1 else estimate).columns(name)
        table.append(row | {"n": max(estimate.n for estimate in estimates.values())})
    columns = [*keys, *(name + end for name in names for end in ("", "_low", "_high")), "n"]
    return pd.DataFrame(table, columns=columns)


def paired(
    rows: pd.DataFrame,
    by: str,
    first: object,
    second: object,
    value: str,
    on: str | Sequence[str],
    cluster: str | None = "conversation",
) -> Estimate:
    """`value` where `by == first`, minus where `by == second`, over the items (`on`) that both have."""
    keys = list(dict.fromkeys([*([cluster] if cluster else []), *_listed(on)]))
    left, right = (rows.loc[(rows[by] == side) & rows[value].notna(), [*keys, value]] for side in (first, second))
    pairs = left.merge(right, on=keys, validate="one_to_one")
    return difference(pairs[f"{value}_x"], pairs[f"{value}_y"], pairs[cluster] if cluster else None)


def _around(
    estimate: Estimate, variance: float, t: float, least: float = -math.inf, most: float = math.inf
) -> Estimate:
    half = t * math.sqrt(variance)
    if not half > 1e-9 * abs(estimate.mean):
        return estimate
    return estimate._replace(low=max(least, estimate.mean - half), high=min(most, estimate.mean + half))


def _spread_of_wins(sample: NDArray[np.float64]) -> float:
    """The variance of wins, ties and losses, with the imagined ones. For other values it is 0."""
    return float(np.append(sample, _IMAGINED).var()) if np.isin(sample, (-1, 0, 1)).all() else 0.0


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _floats(values: Values) -> NDArray[np.float64]:
    return np.asarray(pd.Series(values).astype("Float64").to_numpy(dtype=float, na_value=np.nan), dtype=np.float64)


def _present(values: Values, clusters: Values | None) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    sample = _floats(values)
    kept = ~np.isnan(sample)
    labels = np.arange(len(sample)) if clusters is None else np.asarray(clusters)
    return sample[kept], pd.factorize(labels[kept], use_na_sentinel=False)[0]


def _moments(sample: NDArray[np.float64], groups: NDArray[np.intp]) -> tuple[Estimate, float, float]:
    """The estimate without its interval, the variance of the mean, and the t quantile."""
    sizes, sums = np.bincount(groups), np.bincount(groups, sample)
    n, count = len(sample), len(sizes)
    estimate = Estimate(float(sample.mean()) if n else math.nan, math.nan, math.nan, n, count)
    if count < 2:
        return estimate, math.nan, math.nan
    left_out = (sums.sum() - sums) / (n - sizes)
    jackknife = (count - 1) / count * float(((left_out - estimate.mean) ** 2).sum())
    freedom = max(1.0, n * n / float((sizes**2).sum()) - 1)  # clusters of unequal size count as fewer
    return estimate, max(jackknife, float(sample.var(ddof=1)) / n), float(stdtrit(freedom, (1 + LEVEL) / 2))
