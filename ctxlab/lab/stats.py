"""95% intervals that treat a conversation, not a question, as the unit that was sampled.

The standard error is the leave-one-cluster-out jackknife, with Student's t on the effective number of clusters.
A few clusters can agree by luck, so the error is never taken below that of independent rows. One cluster says
nothing about other conversations, and gets no interval.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

LEVEL = 0.95
Values = Sequence[Any] | NDArray[Any] | pd.Series


class Estimate(NamedTuple):
    """A mean and its interval. `low` and `high` are NaN with fewer than two clusters."""

    mean: float
    low: float
    high: float
    n: int
    clusters: int

    def __format__(self, spec: str) -> str:
        """`f"{estimate:.0%}"` gives `71% (95% interval 65% to 76%)`."""
        spec = spec or ".3f"
        if math.isnan(self.low):
            return f"{self.mean:{spec}} (too little data for an interval)"
        return f"{self.mean:{spec}} ({LEVEL:.0%} interval {self.low:{spec}} to {self.high:{spec}})"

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
    half = t * math.sqrt(variance)
    return estimate._replace(low=max(0.0, centre - half) if sample.min() >= 0 else centre - half, high=centre + half)


def difference(first: Values, second: Values, clusters: Values | None = None) -> Estimate:
    """The mean of `first - second`, paired by position. A pair with a missing side is left out."""
    sample, groups = _present(_floats(first) - _floats(second), clusters)
    estimate, variance, t = _moments(sample, groups)
    if math.isnan(t):
        return estimate
    limit = math.inf
    if np.isin(sample, (-1, 0, 1)).all():
        # One imagined win and one loss keep a short run of wins from looking certain.
        variance, limit = max(variance, float(np.append(sample, (-1, 1)).var()) / (len(sample) + 2)), 1.0
    half = t * math.sqrt(variance)
    return estimate._replace(low=max(-limit, estimate.mean - half), high=min(limit, estimate.mean + half))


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
