"""A frontier as a table, a wide LaTeX table and two charts."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from ctxlab.lab.language import say
from ctxlab.lab.metrics import DEFINITIONS, cost_sentence
from ctxlab.lab.metrics.cost import billed_per_turn
from ctxlab.lab.results.tables import latex_text, percentages
from ctxlab.lab.sweep import Sweep
from ctxlab.lab.sweep.measures import LABELS

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Frontier(Sweep):
    """What `frontier` returns: a sweep of strategies and budgets. `table()` has a row for each point.

    >>> ctxlab.frontier("assistant", ["bm25", "default"]).latex()  # doctest: +SKIP
    """

    kind = "frontier"
    title = "Quality against tokens and cost"

    @property
    def metric(self) -> str:
        """The reader's score or, with none, a measure that is fair to pruning, unless real turns are labelled."""
        usual = super().metric
        by_questions = usual == "recall" and not self._measured("turn_score", "next_step")
        return "evidence_kept" if by_questions and self._measured("evidence_kept") else usual

    @property
    def _cost(self) -> str:
        return (self._measured("cost_per_chat") or ["billed_per_turn"])[0]

    @cached_property
    def _points(self) -> pd.DataFrame:
        """A strategy that ignores the budget is one point, with no window."""
        quality = [self.metric, f"{self.metric}_low", f"{self.metric}_high"]
        costs = dict.fromkeys(("prompt_tokens", "billed_per_turn", self._cost))
        table = self._table.reindex(columns=["strategy", "window", *quality, *costs, "n", "status"])
        table["billed_per_turn"] = pd.Series(
            {cell: billed_per_turn(rows) for cell, rows in self._scored.groupby("cell")}
        )
        table["window"] = table["window"].mask(table["strategy"].isin(self.meta["unbudgeted"]))
        table = table.drop_duplicates(["strategy", "window"])
        score, bill = table[self.metric], table["billed_per_turn"]
        beaten = [
            ((score >= own) & (bill <= paid) & ((score > own) | (bill < paid))).any()
            for own, paid in zip(score, bill, strict=True)
        ]
        return table.assign(on_frontier=~pd.Series(beaten, table.index) & score.notna() & bill.notna())

    def table(self) -> pd.DataFrame:
        return percentages(self._points.reset_index(drop=True), "recall")

    def tables(self) -> dict[str, pd.DataFrame]:
        return {}

    def latex(self) -> str:
        """A two-column `table*` for booktabs: a row for each strategy, and three columns for each budget.

        They are quality with its interval, prompt tokens, and cost. Each budget's best is in bold.
        """
        points, metric, cost = self._points, self.metric, self._cost
        windows = sorted(points["window"].dropna().unique())
        best = points.groupby("window")[metric].max()

        def cells(point: pd.DataFrame) -> list[str]:
            if point.empty or pd.isna((row := point.iloc[0])[metric]):
                return ["--"] * 3
            score = f"{100 * row[metric]:.1f}"
            score = rf"\textbf{{{score}}}" if row[metric] == best.get(row["window"]) else score
            low, high = (100 * row[f"{metric}_{end}"] for end in ("low", "high"))
            interval = "" if pd.isna(low) else rf" {{\scriptsize[{low:.0f}, {high:.0f}]}}"
            paid = "--" if pd.isna(row[cost]) else format(row[cost], ",.3f" if cost == "cost_per_chat" else ",.0f")
            return [score + interval, f"{row['prompt_tokens']:,.0f}", paid]

        body = []
        for name, own in points.groupby("strategy", sort=False):
            groups = (own[(own["window"] == window) | own["window"].isna()] for window in windows)
            body.append([latex_text(str(name)), *(cell for group in groups for cell in cells(group))])
        spans = ["", *(rf"\multicolumn{{3}}{{c}}{{{window:,.0f} tokens}}" for window in windows)]
        heads = ["Strategy", *["Quality", "Tokens", "Cost" if cost == "cost_per_chat" else "Billed"] * len(windows)]
        rules = " ".join(rf"\cmidrule(lr){{{3 * place + 2}-{3 * place + 4}}}" for place in range(len(windows)))
        caption = (
            rf"{LABELS[metric]} (\%, with its 95\% interval), mean prompt tokens and {LABELS[cost].lower()}, "
            "by budget."
        )
        spanning, heading, *rows = (" & ".join(line) + r" \\" for line in (spans, heads, *body))
        lines = [r"\begin{table*}[t]", r"\centering\small", rf"\caption{{{caption}}}"]
        lines += [rf"\begin{{tabular}}{{l{'rrr' * len(windows)}}}", r"\toprule", spanning, rules, heading, r"\midrule"]
        return "\n".join([*lines, *rows, r"\bottomrule", r"\end{tabular}", r"\end{table*}", ""])

    def finding(self) -> str:
        points = self._points.dropna(subset=[self.metric, "window"])
        if points.empty:
            return say("No strategy could be scored.")
        sentences = []
        for window, cells in points.groupby("window"):
            top = cells[cells[self.metric] == cells[self.metric].max()].sort_values(["billed_per_turn", "strategy"])
            sentences.append(
                say(
                    "At {window:,.0f} tokens the best score is {score:.0%}, for {names}.",
                    window=window,
                    score=top[self.metric].iloc[0],
                    names=", ".join(top["strategy"]),
                )
            )
        largest = self._scored[self._scored["window"] == points["window"].max()]
        sentences.append(cost_sentence(largest, top["strategy"].iloc[0]))
        return " ".join([*filter(None, sentences), *self._failures()])

    def figures(self) -> dict[str, "Figure"]:
        from ctxlab.lab import plots

        titles = {"tokens": say("Quality against the tokens spent"), "cost": say("Quality against cost")}
        figures = {}
        for name, column in (("tokens", "prompt_tokens"), ("cost", self._cost)):
            if len(points := self._points.dropna(subset=[self.metric, column])):
                labels: dict[str, Any] = {"xlabel": say(LABELS[column]), "ylabel": say(LABELS[self.metric])}
                figure = plots.lines(
                    points, column, self.metric, "strategy", title=titles[name], percent=True, log="x", **labels
                )
                plots.format_axis(figure.axes[0].xaxis, percent=False)  # measured sizes make poor ticks
                figures[f"quality_by_{name}"] = figure
        return figures

    def method(self) -> str:
        defined = [say(DEFINITIONS[name]) for name in (self.metric, "billed_per_turn") if name in DEFINITIONS]
        frontier = say("A point is on the frontier if no other has at least its quality for at most its bill.")
        return "\n\n".join([super().method(), " ".join([*defined, frontier])])
