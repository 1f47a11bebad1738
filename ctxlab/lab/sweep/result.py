"""A sweep's rows as tables, charts and words."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from ctxlab.errors import InputError
from ctxlab.lab import stats
from ctxlab.lab.data.origins import answer_metric, described
from ctxlab.lab.results import Result
from ctxlab.lab.sweep.measures import LABELS, RECALL, SHARES, with_recall

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COSTS = ("prefill_per_turn", "compactions_per_100_turns", "summary_calls_per_100_turns", "latency_s")
_BACKGROUND = ("background", "debounce", "max_wait", "commit_check")
_MAX_SERIES = 8


class Sweep(Result):
    """One row per cell, conversation and probe. `table()` has one row per cell."""

    kind = "sweep"
    title = "A sweep of settings"
    text_columns = ("detail",)

    @property
    def axes(self) -> list[str]:
        return list(self.meta["settings"]["grid"])

    @cached_property
    def _scored(self) -> pd.DataFrame:
        """The rows of the cells in which nothing failed: a mean over the survivors would not be comparable."""
        failed = self.rows.loc[self.rows["status"] == "failed", "cell"]
        rows = with_recall(self.rows[~self.rows["cell"].isin(failed)])
        if rows.empty:
            return rows
        # Values share one prompt, and a replay's is a mean, so only one kind of probe may give the size.
        sized = next(probe for probe in ("question", "value", "replay") if (rows["probe"] == probe).any())
        tokens = rows.reindex(columns=["prompt_tokens"])["prompt_tokens"]
        return rows.assign(prompt_tokens=tokens.where(rows["probe"] == sized))

    def _measured(self, *names: str) -> list[str]:
        return [name for name in names if name in self._scored and self._scored[name].notna().any()]

    @property
    def metric(self) -> str:
        """What cells are ranked by: the reader's score if there is a reader, else recall."""
        return (self._measured(answer_metric(self.meta["origin"]), "recall") or ["recall"])[0]

    @cached_property
    def _table(self) -> pd.DataFrame:
        metrics = self._measured(*dict.fromkeys((self.metric, "recall", "value_kept", "evidence_recall", *_COSTS)))
        table = self.rows.drop_duplicates("cell").set_index("cell")[self.axes]
        if metrics:
            summary = stats.summarize(self._scored, "cell", metrics, shares=SHARES).set_index("cell")
            cells = self._scored.groupby("cell")
            tokens = cells["prompt_tokens"].mean().round()
            table = table.join(summary.drop(columns="n")).assign(prompt_tokens=tokens, n=cells[metrics[0]].count())
        problems: dict[Any, str] = {}
        for (cell, status), rows in self.rows[self.rows["status"] != "ok"].groupby(["cell", "status"]):
            cause = rows["error"].iloc[0] if status == "failed" else f"{len(rows)} probes"
            problems.setdefault(cell, f"{status}: {cause}")  # "failed" sorts first
        table["status"] = [problems.get(cell, "ok") for cell in table.index]
        return table

    def table(self) -> pd.DataFrame:
        return self._table.reset_index(drop=True)

    def by(self, axes: str | Sequence[str], metric: str | None = None) -> pd.DataFrame:
        """A metric along some axes, averaged over the others. Each probe counts once, however many cells asked it."""
        keys, metric = [axes] if isinstance(axes, str) else list(axes), metric or self.metric
        probes = self._scored.groupby([*keys, "conversation", "probe", "item"], sort=False)[metric].mean()
        return stats.summarize(probes.dropna().reset_index(), keys, metric, shares=SHARES)

    @property
    def best(self) -> dict[str, Any]:
        """The axes' values in the cell that scored highest."""
        return self._values(self._table[self.metric].idxmax())

    def difference(
        self, first: Mapping[str, Any], second: Mapping[str, Any], metric: str | None = None
    ) -> stats.Estimate:
        """One cell minus another, paired by probe. A cell is named by its value on each axis."""
        cells = [self._values(cell) for cell in self._table.index]
        for wanted in (first, second):
            if wanted not in cells:
                raise InputError(f"no cell is {wanted}; the first is {cells[0]}")
        pair = (self._table.index[cells.index(dict(wanted))] for wanted in (first, second))
        return stats.paired(self._scored, "cell", next(pair), next(pair), metric or self.metric, ["probe", "item"])

    def _values(self, cell: Any) -> dict[str, Any]:
        return {axis: self._table[axis].astype(object)[cell] for axis in self.axes}

    def _name(self, cell: Any) -> str:
        values = self._values(cell)
        return ", ".join(f"{value}" if axis == "strategy" else f"{axis} {value}" for axis, value in values.items())

    def finding(self) -> str:
        table, metric = self._table, self.metric
        failed = int(table["status"].str.startswith("failed").sum())
        failures = [f"{failed} of {len(table)} cells failed."] if failed else []
        if metric not in table:
            return " ".join(["No cell could be scored.", *failures])
        label, spec = LABELS[metric], ".2f" if metric == "f1" else ".0%"
        best, worst = table[metric].idxmax(), table[metric].idxmin()
        top, bottom = table[metric].max(), table[metric].min()
        gap = stats.paired(self._scored, "cell", best, worst, metric, ["probe", "item"])
        if top == bottom:
            sentences = [f"{label} is {top:{spec}} in every cell that was scored."]
        elif gap.low > 0:
            sentences = [f"{label} is highest, at {top:{spec}}, with {self._name(best)}."]
        else:
            sentences = [f"No cell is clearly better than another: {label.lower()} is {bottom:{spec}} to {top:{spec}}."]
            sentences.append(f"The highest is with {self._name(best)}.")
        if top > bottom:
            sentences.append(f"The lowest is with {self._name(worst)}, a paired gap of {gap:{spec}}.")
        if top > bottom and len(self.axes) > 1:
            spans = {axis: float((means := self.by(axis)[metric]).max() - means.min()) for axis in self.axes}
            ranked = sorted(spans, key=spans.__getitem__, reverse=True)
            listed = ", ".join(f"{axis} by {spans[axis]:{spec}}" for axis in ranked)
            sentences.append(f"Averaged over the other axes, {label.lower()} varies with {listed}.")
        if "value_kept" in table and not table["value_kept"].equals(table[metric]):
            kept = table["value_kept"]
            most = f", the most with {self._name(kept.idxmax())}" if kept.max() > kept.min() else ""
            sentences.append(f"Values kept unasked run from {kept.min():.0%} to {kept.max():.0%}{most}.")
        if len(table) > 2:
            sentences.append(f"The best of {len(table)} cells is flattered by being picked, so check it on other data.")
        return " ".join(sentences + failures)

    def figures(self) -> dict[str, "Figure"]:
        from ctxlab.lab import plots

        figures = {}
        sizes = self._scored[self.axes].nunique()
        varied = [axis for axis in self.axes if sizes[axis] > 1] or self.axes[:1]
        series = [axis for axis in ("strategy", "model", "precision", "window") if axis in varied] + varied[::-1]
        by = next((axis for axis in series if sizes[axis] <= _MAX_SERIES), None) if len(varied) > 1 else None
        if by == "window" and len(varied) == 2 and not pd.api.types.is_numeric_dtype(self._scored[varied[0]]):
            by = varied[0]
        across = [axis for axis in varied if axis != by]
        metrics = self._measured(self.metric, "value_kept", *_COSTS)
        for metric in metrics:
            for axis in across:
                table = self.by([axis, by] if by else axis, metric)
                title = f"{LABELS.get(metric, metric)} by {axis}" + ", averaged over the rest" * (len(across) > 1)
                shown: dict[str, Any] = {"title": title, "percent": metric in SHARES}
                if not by and not pd.api.types.is_numeric_dtype(table[axis]):
                    figure = plots.bars(table, axis, metric, xlabel=LABELS.get(metric, ""), **shown)
                else:
                    if by and by != "strategy":
                        table[by] = [f"{by} {value}" for value in table[by]]
                    log = "x" if axis == "window" else ""
                    figure = plots.lines(
                        table, axis, metric, by, xlabel=axis, ylabel=LABELS.get(metric, ""), log=log, **shown
                    )
                figures[f"{metric}_by_{axis}"] = figure
        return figures

    def method(self) -> str:
        meta, conversations = self.meta, self._scored["conversation"].nunique()
        setup = [
            described(meta["origin"]),
            f"Each of {len(self._table):,} cells was run on the same {conversations:,} conversations, with prompts "
            f"counted by {' and '.join(meta['tokenizers'])}. A window is in prompt tokens.",
        ]
        if any(axis.endswith("_share") for axis in self.axes):
            setup.append("The shares that are not swept divide the rest of the budget in their original proportions.")
        if idle := [axis for axis in self.axes if axis in _BACKGROUND]:
            setup.append(f"Compaction runs inline here, so {' and '.join(idle)} can have no effect.")
        intervals = "Intervals are 95%, clustered by conversation. A cell that failed on any conversation has no score."
        return "\n\n".join([" ".join(setup).strip(), RECALL, intervals])
