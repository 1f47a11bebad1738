"""What a latency run shows: the curves, their exponent, and the largest window for a time budget."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ctxlab.errors import BudgetError, InputError, unknown
from ctxlab.lab import stats
from ctxlab.lab.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ctxlab.lab.drift import Drift

_TIMES = ["cold_s", "cached_s", "tokens_per_second"]
_MEMORY = ["kv_mb", "kv_formula_mb", "peak_mb"]


class Latency(Result):
    """What `latency` returns. `df` has a row for each precision, length and repeat, and the table has their medians.

    Each method that takes a `precision` uses the first one timed by default.

    >>> import ctxlab
    >>> result = ctxlab.load("data/results/latency.json.gz")
    >>> 1 < result.exponent().mean < 2, 256 < result.largest_window(seconds=2) < 8192
    (True, True)
    """

    kind = "latency"
    title = "Latency and memory by context length"

    @property
    def precisions(self) -> list[str]:
        return list(self.rows.precision.unique())

    def _of(self, precision: str | None) -> pd.DataFrame:
        if precision and precision not in self.precisions:
            raise InputError(unknown("precision", precision, self.precisions))
        return self.rows[self.rows.precision == (precision or self.precisions[0])]

    def _factor(self, precision: str | None, lengths: slice) -> stats.Estimate:
        """By how much a doubling multiplies the cold time: the median of a fit to each repeat."""
        curves = (curve.sort_values("length")[lengths] for _, curve in self._of(precision).groupby("repeat"))
        slopes = [np.polyfit(np.log(c.prompt_tokens), np.log(c.cold_s), 1)[0] for c in curves if len(c) > 1]
        return stats.median(np.exp2(slopes))

    def exponent(self, precision: str | None = None, lengths: slice = slice(None)) -> stats.Estimate:
        """The k of `cold time ~ tokens^k`, over a slice of the lengths in ascending order. 2 would be quadratic."""
        factor = self._factor(precision, lengths)
        return factor._replace(mean=math.log2(factor.mean), low=math.log2(factor.low), high=math.log2(factor.high))

    def doubling(self, precision: str | None = None) -> stats.Estimate:
        """The factor by which twice the context multiplies the cold time, between the two longest lengths."""
        return self._factor(precision, slice(-2, None))

    def _curve(self, precision: str | None, cached: bool) -> tuple[pd.Series, pd.Series]:
        """Median seconds by prompt tokens, made monotonic so that noise cannot make a longer prompt look cheaper."""
        medians = self._of(precision).groupby("length")[["prompt_tokens", "cold_s", "cached_s"]].median()
        return medians.prompt_tokens, medians["cached_s" if cached else "cold_s"].cummax()

    def largest_window(self, seconds: float, precision: str | None = None, *, cached: bool = False) -> int:
        """The longest prompt whose first token comes within `seconds`. It interpolates and never extrapolates.

        Args:
            seconds: The longest acceptable wait.
            precision: By default the first one timed.
            cached: Whether the history is already in the KV cache.
        """
        tokens, times = self._curve(precision, cached)
        if not seconds >= times.iloc[0]:
            raise BudgetError(f"even {tokens.iloc[0]:,.0f} tokens take {times.iloc[0]:.2f} s, over {seconds:g} s")
        return round(float(np.exp(np.interp(np.log(seconds), np.log(times), np.log(tokens)))))

    def windows(self, seconds: float, memory_mb: float) -> pd.DataFrame:
        """For each precision: the longest prompt within a wait and within a memory budget, and the peak measured there.

        Args:
            seconds: The longest acceptable cold wait.
            memory_mb: For the weights and the KV cache, in 10^6 bytes. The measured peak also has the runtime's own.
        """
        if "kv_mb" not in self.rows:
            raise InputError("a server's memory is not measured; use largest_window(seconds)")
        table = []
        for name in self.precisions:
            rows, model = self._of(name), self.meta["models"][name]
            weights, each = model["weight_bytes"] / 1e6, rows.kv_mb.max() / rows.length.max()
            tokens = int(np.clip((memory_mb - weights) / each if each else np.inf, 0, model["window"]))
            timed = rows[rows.length <= max(tokens, rows.length.min())]
            row = {"precision": name, "tokens_within_wait": self.largest_window(seconds, name)}
            row |= {"tokens_by_formula": tokens, "formula_mb": weights + each * tokens, "peak_mb": timed.peak_mb.max()}
            table.append(row)
        return pd.DataFrame(table)

    def against(self, drift: "Drift") -> pd.DataFrame:
        """A drift run's consistency beside this run's cold time for prompts of the same size and precision."""
        if drift.meta["settings"]["model"] != self.meta["settings"]["model"]:
            raise InputError(f"the drift run is of {drift.meta['settings']['model']}, and this one of another model")
        table = drift.consistency().drop(columns=["log_prob", "log_prob_low", "log_prob_high"])
        table, times = table[table.precision.isin(self.precisions)], []
        for precision, size in zip(table.precision, table.prompt_tokens, strict=True):
            tokens, seconds = np.log(self._curve(precision, cached=False))
            times.append(np.exp(np.interp(np.log(size), tokens, seconds, left=np.nan, right=np.nan)))
        return table.assign(cold_s=times)

    def trade_off(self, drift: "Drift") -> str:
        """What each way of reading the longest chat gets right, and how long it makes the user wait."""
        table = self.against(drift)
        return " ".join(
            f"{row['precision']} with the {row['context']} context ({row['prompt_tokens']:,.0f} tokens) answers "
            f"{row['consistency']:.0%} of the questions after {row['cold_s']:.2g} s."
            for row in table[table.length == table.length.max()].dropna(subset="cold_s").to_dict("records")
        )

    def plot_by_length(self, drift: "Drift") -> "Figure":
        """Two charts against a chat's length, for the full history and compressed: the facts kept, and the wait.

        Args:
            drift: A run on the same model. The precisions that both runs have are drawn.
        """
        from ctxlab.lab.latency.by_length import side_by_side

        if (table := self.against(drift)).empty:
            raise InputError(f"the drift run has none of the precisions timed here: {', '.join(self.precisions)}")
        return side_by_side(table)

    def plot_against(self, drift: "Drift") -> "Figure":
        """A drift run's consistency against the wait for each of its prompts."""
        from ctxlab.lab.drift.result import named
        from ctxlab.lab.plots import lines

        title, xlabel = "Facts answered correctly, against the wait", "Time to first token, cold (s)"
        table = named(self.against(drift))
        return lines(
            table, "cold_s", "consistency", "series", title=title, xlabel=xlabel, percent=True, log="x", joined=False
        )

    def table(self) -> pd.DataFrame:
        keys = ["precision", "length"]
        medians = []
        for key, rows in self.rows.groupby(keys, sort=False):
            row = dict(zip(keys, key, strict=True))
            medians.append(row | {k: v for name in _TIMES for k, v in stats.median(rows[name]).columns(name).items()})
        times = pd.DataFrame(medians)
        memory = self.rows.groupby(keys, as_index=False)[[name for name in _MEMORY if name in self.rows]]
        return times.merge(memory.max()) if "kv_mb" in self.rows else times

    def tables(self) -> dict[str, pd.DataFrame]:
        fits = [
            {
                "precision": name,
                **self.exponent(name).columns("exponent"),
                **self.doubling(name).columns("last_doubling"),
            }
            for name in self.precisions
        ]
        return {"Growth of the cold time": pd.DataFrame(fits)}

    def finding(self) -> str:
        name, rows = self.precisions[0], self._of(None)
        longest = rows[rows.length == rows.length.max()]
        said = [
            f"At {longest.length.max():,} tokens the first token takes {longest.cold_s.median():.3g} s cold and "
            f"{longest.cached_s.median():.2g} s on a cached history ({name})."
        ]
        if (exponent := self.exponent()).n:
            said.append(
                f"The cold time grows as length to the power {exponent:.2f}. At the long end, doubling the context "
                f"multiplies it by {self.doubling():.2f}; 4 would be quadratic."
            )
        if "kv_mb" in rows:
            weights = self.meta["models"][name]["weight_bytes"] / 1e6
            said.append(
                f"The KV cache reaches {longest.kv_mb.max():,.0f} MB beside {weights:,.0f} MB of weights, and a memory "
                f"budget counts those two. With the runtime's own, the peak is {longest.peak_mb.max():,.0f} MB."
            )
        return " ".join(said)

    def method(self) -> str:
        settings, model = self.meta["settings"], self.meta["models"][self.precisions[0]]
        return (
            f"{settings['model']} on {model.get('hardware', 'a server')}, {settings['repeats']} times "
            "at each length, after a warm-up. A length holds the prompt and a 16-token reply. Cold is the time to the "
            "first token with an empty KV cache, tokenising included. Cached is the same for a new question of about "
            "25 tokens after the same history. Each step waits for the device. Times are medians of the repeats, "
            "with 95% intervals.\n\n"
            "Each local precision runs in a process of its own. Peak memory is torch's allocation on a GPU, and on a "
            "CPU the resident size of that process, libraries and mapped weight files included. An MB is 10^6 bytes."
        )

    def figures(self) -> dict[str, "Figure"]:
        from ctxlab.lab.plots import lines

        keys, axis = ["precision", "length"], "Context length (tokens)"
        medians = self.rows.groupby(keys, as_index=False, sort=False).median()
        waits = medians.melt(keys, ["cold_s", "cached_s"], "cache", "seconds")
        waits["series"] = waits.precision + ", " + waits.cache.str.removesuffix("_s")
        charts = [
            ("latency_first_token", waits, "seconds", "series", "Median time to first token", "xy"),
            ("latency_decode", medians, "tokens_per_second", "precision", "Median decode speed", "x"),
            ("latency_memory", medians, "peak_mb", "precision", "Peak memory", "x"),
        ]
        return {
            name: lines(table, "length", y, by, title=title, xlabel=axis, log=log)
            for name, table, y, by, title, log in charts
            if y in table
        }
