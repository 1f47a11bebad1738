"""A sweep's rows as tables, charts and words."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from ctxlab.errors import InputError
from ctxlab.lab import stats
from ctxlab.lab.data.origins import answer_metric, described
from ctxlab.lab.language import say
from ctxlab.lab.results import Result
from ctxlab.lab.results.tables import percentages
from ctxlab.lab.sweep.measures import FIELD_COLUMNS, LABELS, RECALL, SHARES, with_recall

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COSTS = (
    *("prefill_per_turn", "billed_per_turn", "cost_per_chat"),
    *("compactions_per_100_turns", "summary_calls_per_100_turns", "latency_s"),
)
_QUALITIES = ("recall", "value_kept", "evidence_recall", "evidence_kept", "turn_score", "next_step", "recent_whole")
_TIE_COSTS = ("billed_per_turn", "prefill_per_turn", "prompt_tokens")  # a time would differ from run to run
_NAMED_COSTS = ("prefill_per_turn", "billed_per_turn")
_DIGITS = 9  # scores that differ only beyond these are equal
_NAMED_TIES = 4
_BACKGROUND = ("background", "debounce", "max_wait", "commit_check")
_MAX_SERIES = 8


class Sweep(Result):
    """What `sweep` returns. `df` has a row per cell, conversation and probe, and `table()` one per cell.

    >>> result = ctxlab.sweep("dev", {"facts_share": [0.05, 0.3], "window": [512, 1024]}, part=2)  # doctest: +SKIP
    >>> result.by("window")  # doctest: +SKIP
    >>> result.difference(result.best, {"facts_share": 0.05, "window": 512})  # doctest: +SKIP
    """

    kind = "sweep"
    title = "A sweep of settings"
    text_columns = ("detail",)

    @property
    def axes(self) -> list[str]:
        """The grid's axes, as the columns of `table()` name them."""
        return [FIELD_COLUMNS.get(axis, axis) for axis in self.meta["settings"]["grid"]]

    @cached_property
    def _scored(self) -> pd.DataFrame:
        """The rows of the cells in which nothing failed: a mean over the survivors would not be comparable."""
        failed = self.rows.loc[self.rows["status"] == "failed", "cell"]
        rows = with_recall(self.rows[~self.rows["cell"].isin(failed)])
        if rows.empty:
            return rows
        # Values share one prompt, and a replay's is a mean, so only one kind of probe may give the size.
        sized = next(probe for probe in ("question", "step", "value", "replay") if (rows["probe"] == probe).any())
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
        metrics = self._measured(*dict.fromkeys((self.metric, *_QUALITIES, *_COSTS)))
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
        return percentages(self._table.reset_index(drop=True), "recall")

    def tables(self) -> dict[str, pd.DataFrame]:
        if "window" not in self.axes or len(self.axes) == 1 or self.metric not in self._table:
            return {}
        best = self._ranked.drop_duplicates("window").sort_values("window").reset_index(drop=True)
        return {say("The best cell for each window"): percentages(best, "recall")}

    def by(self, axes: str | Sequence[str], metric: str | None = None) -> pd.DataFrame:
        """A metric along some axes, averaged over the others. Each probe counts once, however many cells asked it."""
        keys = [FIELD_COLUMNS.get(axis, axis) for axis in ([axes] if isinstance(axes, str) else axes)]
        metric = metric or self.metric
        probes = self._scored.groupby([*keys, "conversation", "probe", "item"], sort=False)[metric].mean()
        return stats.summarize(probes.dropna().reset_index(), keys, metric, shares=SHARES)

    @cached_property
    def _ranked(self) -> pd.DataFrame:
        """The scored cells, best first. Ties go by the other measures, then by cost, and last by the axes' values."""
        table = self._table[self._table[self.metric].notna()]
        better = [name for name in dict.fromkeys((self.metric, *_QUALITIES)) if name in table]
        keys = pd.concat([-table[better], table.reindex(columns=_TIE_COSTS)], axis=1).round(_DIGITS)
        keys = keys.join(table[sorted(self.axes)].astype(str))
        return table.loc[keys.sort_values(keys.columns.tolist()).index]

    def _tied(self, ranked: pd.DataFrame) -> list[Any]:
        scores = ranked[self.metric].round(_DIGITS)
        return list(ranked.index[scores == scores.iloc[0]])

    @property
    def best(self) -> dict[str, Any]:
        """The axes' values in the cell that scored highest. It does not depend on the order of the grid."""
        return self._values(self._ranked.index[0])

    @property
    def ties(self) -> list[dict[str, Any]]:
        """Every cell that has the highest score, `best` first."""
        return list(map(self._values, self._tied(self._ranked)))

    @property
    def best_by_window(self) -> dict[int, dict[str, Any]]:
        """`best` among the cells of each window, since a larger one nearly always wins."""
        if "window" not in self.axes:
            return {self.meta["settings"]["window"]: self.best}
        best = self._ranked.drop_duplicates("window").sort_values("window")
        return {int(window): self._values(cell) for cell, window in best["window"].items()}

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
        named = zip(self.meta["settings"]["grid"], self.axes, strict=True)
        return {axis: self._table[column].astype(object)[cell] for axis, column in named}

    def _name(self, cell: Any, without: str = "") -> str:
        values = {axis: value for axis, value in self._values(cell).items() if axis != without}
        return ", ".join(f"{value}" if axis == "strategy" else f"{axis} {value}" for axis, value in values.items())

    def _failures(self) -> list[str]:
        failed = int(self._table["status"].str.startswith("failed").sum())
        return [say("{failed} of {cells} cells failed.", failed=failed, cells=len(self._table))] if failed else []

    def _shown(self, score: Any) -> str:
        return format(score, ".0%")

    def finding(self) -> str:
        if self.metric not in self._table:
            return " ".join([say("No cell could be scored."), *self._failures()])
        ranked = self._ranked
        sentences = [*self._against_start(), *self._extremes(), *self._start_unmeasured()]
        if "window" in self.axes and len(self.axes) > 1 and ranked["window"].nunique() > 1:
            sentences += [self._best_at(cells) for _, cells in ranked.groupby("window")]
        if len(self._tied(ranked)) < len(ranked) and len(self.axes) > 1:
            spans = {axis: float((means := self.by(axis)[self.metric]).max() - means.min()) for axis in self.axes}
            widest = sorted(spans, key=lambda axis: (-round(spans[axis], _DIGITS), axis))
            listed = ", ".join(f"{axis} {self._shown(spans[axis])}" for axis in widest)
            sentences.append(say("Averaged over the other axes, the score varies by: {listed}.", listed=listed))
        if "value_kept" in ranked and not (kept := ranked["value_kept"]).equals(ranked[self.metric]):
            sentences += [self._most_values()] if kept.nunique() > 1 else []
        sentences += [self._cheapest(cost) for cost in _NAMED_COSTS if cost in ranked and ranked[cost].nunique() > 1]
        if len(ranked) > 2:
            sentences.append(
                say(
                    "The best of {cells} settings owes something to luck, so check it on other chats.",
                    cells=len(ranked),
                )
            )
        return " ".join(sentences + self._failures())

    @property
    def _start(self) -> dict[str, Any]:
        """The starting policy's value on each axis. Empty unless every axis is one of its settings."""
        base, grid = self.meta["base"], self.meta["settings"]["grid"]
        if not isinstance(base, dict) or any(axis not in base or axis in ("window", "reply") for axis in grid):
            return {}
        return {axis: base[axis] for axis in grid}

    def _start_cell(self) -> Any:
        return next((cell for cell in self._ranked.index if self._values(cell) == self._start), None)

    def _beats_start(self) -> bool:
        return self._start_cell() is not None and self.difference(self.best, self._start).low > 0

    def _against_start(self) -> list[str]:
        """The decision: whether any cell is clearly better than the policy that the sweep started from."""
        ranked, start = self._ranked, self._start_cell()
        if start is None or len(ranked) == 1:
            return []
        scores, best = ranked[self.metric], ranked.index[0]
        figures = {"start": self._name(start), "best": self._name(best), "label": say(LABELS[self.metric]).lower()}
        figures |= {"own": self._shown(scores[start]), "top": self._shown(scores[best])}
        if self._beats_start():
            return [say("Change to {best}: {label} rises to {top}, from {own} with {start}.", **figures)]
        return [say("Keep {start}: {label} is {own}, and no other setting tried is clearly better.", **figures)]

    def _start_unmeasured(self) -> list[str]:
        if not self._start or self._start_cell() is not None:
            return []
        start = ", ".join(f"{axis} {value}" for axis, value in self._start.items())
        return [say("The policy now has {start}; add that to the grid to see whether a change pays.", start=start)]

    def _extremes(self) -> list[str]:
        ranked, metric, tied = self._ranked, self.metric, self._tied(self._ranked)
        best, worst = ranked.index[0], ranked.index[-1]
        figures = {"label": say(LABELS[metric]), "best": self._name(best), "worst": self._name(worst)}
        figures |= {"top": self._shown(ranked[metric].iloc[0]), "bottom": self._shown(ranked[metric].iloc[-1])}
        if len(ranked) == 1:
            return [say("{label} is {top} with {best}.", **figures)]
        if len(tied) == len(ranked):
            return [say("{label} is {top} in every cell that was scored; the other measures favour {best}.", **figures)]
        gap = stats.paired(self._scored, "cell", best, worst, metric, ["probe", "item"])
        decided = self._beats_start() or self._start_cell() == best  # then the first sentence has named the best
        sentences = [] if decided else [say("{label} is highest, at {top}, with {best}.", **figures)]
        if others := tied[1:]:
            named = "; ".join(map(self._name, others[:_NAMED_TIES])) + "; …" * (len(others) > _NAMED_TIES)
            sentences.append(
                say(
                    "It ties with {count} more ({named}), and was chosen by the other measures.",
                    count=len(others),
                    named=named,
                )
            )
        if gap.low > 0:
            return [*sentences, say("The score is clearly lower, at {bottom}, with {worst}.", **figures)]
        return [*sentences, say("Even the lowest, {bottom} with {worst}, is not clearly worse.", **figures)]

    def _most_values(self) -> str:
        kept = self._ranked["value_kept"].round(_DIGITS)
        cell: Any = kept.idxmax()
        return say(
            "Values kept unasked run from {least:.0%} to {most:.0%}, the most with {cell}, where {label} is {score}.",
            least=kept.min(),
            most=kept.max(),
            cell=self._name(cell),
            label=say(LABELS[self.metric]).lower(),
            score=self._shown(self._ranked[self.metric][cell]),
        )

    def _cheapest(self, cost: str) -> str:
        costs = self._ranked[cost].round(_DIGITS)
        figures = {"least": costs.min(), "most": costs.max(), "cell": self._name(costs.idxmin())}
        phrase = say("{label} run from {least:,.0f} to {most:,.0f}; the fewest are with {cell}.")
        return phrase.format(label=say(LABELS[cost]), **figures)

    def _best_at(self, cells: pd.DataFrame) -> str:
        figures = {"window": cells["window"].iloc[0], "best": self._name(cells.index[0], without="window")}
        figures |= {"top": self._shown(cells[self.metric].iloc[0]), "count": len(self._tied(cells)) - 1}
        if figures["count"]:
            return say("At a window of {window:,} the best is {best}, at {top}, tied with {count} more.", **figures)
        return say("At a window of {window:,} the best is {best}, at {top}.", **figures)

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
                named = {"measure": say(LABELS.get(metric, metric)), "axis": axis}
                averaged = say("{measure} by {axis}, averaged over the rest", **named)
                title = averaged if len(across) > 1 else say("{measure} by {axis}", **named)
                shown: dict[str, Any] = {"title": title, "percent": metric in SHARES}
                if not by and not pd.api.types.is_numeric_dtype(table[axis]):
                    figure = plots.bars(table, axis, metric, xlabel=named["measure"], **shown)
                else:
                    if by and by != "strategy":
                        table[by] = [f"{by} {value}" for value in table[by]]
                    log = "x" if axis == "window" else ""
                    figure = plots.lines(
                        table, axis, metric, by, xlabel=axis, ylabel=named["measure"], log=log, **shown
                    )
                    plots.styled(self._mark)(figure, axis)
                figures[f"{metric}_by_{axis}"] = figure
        return figures

    def _mark(self, figure: "Figure", axis: str) -> None:
        """Show where the starting policy and the best cell lie along a numeric axis."""
        from ctxlab.lab import plots

        values, base = self._table[axis], self.meta["base"]
        if axis == "window" or pd.api.types.is_bool_dtype(values) or not pd.api.types.is_numeric_dtype(values):
            return
        best = say("best {label}", label=say(LABELS[self.metric]).lower())
        marks = {self.best[axis]: [best]} if self.metric in self._table else {}
        if isinstance(base, dict) and axis in base:
            marks.setdefault(base[axis], []).append(
                say("default") if self.meta["settings"].get("policy") is None else say("start")
            )
        for line, (place, names) in enumerate(marks.items()):
            axes = figure.axes[0]
            axes.axvline(place, color=plots.INK, linestyle=":", linewidth=1, zorder=1)
            where: dict[str, Any] = {
                "xycoords": axes.get_xaxis_transform(),
                "textcoords": "offset points",
                "ha": "center",
            }
            axes.annotate(", ".join(names), (place, 1), (0, 2 + 10 * line), fontsize=9, **where)

    def method(self) -> str:
        meta, conversations = self.meta, self._scored["conversation"].nunique()
        setup = [
            say(described(meta["origin"])),
            say(
                "Each of {cells:,} cells was run on the same {conversations:,} conversations, with prompts counted by "
                "{tokenizers}. A window is in prompt tokens.",
                cells=len(self._table),
                conversations=conversations,
                tokenizers=", ".join(meta["tokenizers"]),
            ),
        ]
        if any(axis.endswith("_share") for axis in self.axes):
            setup.append(
                say("The shares that are not swept divide the rest of the budget in their original proportions.")
            )
        if idle := [axis for axis in self.axes if axis in _BACKGROUND]:
            setup.append(say("Compaction runs inline here, so {fields} can have no effect.", fields=", ".join(idle)))
        intervals = say("Intervals are 95%, clustered by conversation. A cell that failed anywhere has no score.")
        return "\n\n".join([" ".join(setup).strip(), say(RECALL), intervals])
