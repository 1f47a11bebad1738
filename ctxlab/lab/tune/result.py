"""A tuning run as words, tables and charts."""

from typing import TYPE_CHECKING

import pandas as pd

from ctxlab.lab.language import say
from ctxlab.lab.metrics import LABELS
from ctxlab.lab.results.tables import percentages
from ctxlab.lab.tune import prose
from ctxlab.lab.tune.outcome import LIMITS, OBJECTIVES, START, Outcome

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Tuning(Outcome):
    """What `tune` returns. `policy` is the one to deploy, and `recommendation` says why.

    >>> result = ctxlab.tune("mine.jsonl", goal="cost")  # doctest: +SKIP
    >>> result.policy.save("policy.toml")  # doctest: +SKIP
    """

    kind = "tune"
    title = "A policy tuned"
    text_columns = ("detail",)

    @property
    def recommendation(self) -> str:
        """What to do, in one sentence."""
        return prose.recommendation(self)

    def finding(self) -> str:
        return prose.finding(self)

    def method(self) -> str:
        return prose.method(self)

    def table(self) -> pd.DataFrame:
        table = super().table()
        return percentages(table.assign(data=table["data"].map(say)) if "data" in table else table, "recall")

    def tables(self) -> dict[str, pd.DataFrame]:
        base, changed = self.meta["base"], self.meta["changes"][self.candidate]
        fields = [
            {"field": name, self.start_name: f"{base[name]}", self.candidate_name: f"{to}"}
            for name, to in changed.items()
            if to != base[name]
        ]
        front = self.front
        idle = [name for name in front if name != "recall" and name in base and (front[name] == base[name]).all()]
        return {
            say("What the candidate changes"): pd.DataFrame(fields),
            say("The Pareto front, on the search half"): percentages(front.drop(columns=idle), "recall"),
            say("Which fields mattered"): percentages(self.importance, "importance"),
        }

    def figures(self) -> dict[str, "Figure"]:
        from ctxlab.lab import plots

        tried = self.trials.dropna(subset=OBJECTIVES)
        costs = ["prefill_per_turn", "prompt_tokens"]
        costs.insert(0 if self.goal == "cost" else len(costs), "billed_per_turn")
        drawn = [cost for cost in costs if len(tried) and cost in tried]
        figures = {f"recall_by_{cost}": plots.styled(self._scatter)(tried, cost) for cost in drawn}
        if self.gain is not None:
            title = say("Recall on held-out probes")
            held_out = {"held_out": plots.bars(self.table()[:2], "strategy", "recall", title=title, percent=True)}
            figures = figures | held_out if self.goal == "cost" else held_out | figures  # what decided comes first
        if len(self.importance):
            title = say("Which fields mattered to recall")
            figures["importance"] = plots.bars(self.importance, "field", "importance", title=title, percent=True)
        return figures

    def _scatter(self, tried: pd.DataFrame, cost: str) -> "Figure":
        from ctxlab.lab import plots

        figure, axes = plots.chart(say("The search: recall against cost"), say(LABELS[cost]), say("Recall"), 4)
        candidate = tried[(tried.index == self.candidate) & (tried.index != START)]
        groups = {
            "tried": (tried[~tried["on_front"]], "#BBBBBB", "o", 22),
            "Pareto front": (tried[tried["on_front"]], "#555555", "s", 26),
            self.start_name: (tried[tried.index == START], plots.COLOURS["default"], "D", 70),
            self.candidate_name: (candidate, plots.COLOURS["tuned"], "*", 190),
        }
        for name, (points, colour, marker, size) in groups.items():
            if len(points):
                axes.scatter(points[cost], points["recall"], size, colour, marker=marker, label=say(name), zorder=3)
        for name, limited in LIMITS.items():
            if limited == cost and (limit := self.meta["settings"][name]):
                axes.axvline(limit, color=plots.INK, linestyle=":", label=say("limit"))
        if self.goal == "cost" and START in tried.index:
            floor = float(tried["recall"][START]) - self.margin
            axes.axhline(floor, color=plots.INK, linestyle="--", linewidth=1, label=say("margin"))
        plots.format_axis(axes.yaxis, percent=True)
        plots.format_axis(axes.xaxis, percent=False)
        figure.legend(loc="outside lower center", ncols=3, columnspacing=1, handletextpad=0.3)
        return figure
