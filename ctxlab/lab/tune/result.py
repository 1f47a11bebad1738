"""A tuning run's rows: the Pareto front, the choice among policies, and whether it held."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ctxlab.lab import stats
from ctxlab.lab.data.origins import answer_metric
from ctxlab.lab.results import Result
from ctxlab.lab.sweep.measures import with_recall
from ctxlab.lab.tune import prose
from ctxlab.policy import Policy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

START = 0  # the starting policy's trial number
OBJECTIVES = ["recall", "prompt_tokens", "prefill_per_turn"]
VALUE_LOSS = 0.05  # left unguarded, a search gives up the fact cards for a little more recall
_MIN_FOR_IMPORTANCE = 8


def scores(rows: pd.DataFrame) -> pd.DataFrame:
    """The objectives by trial; missing for one that failed anywhere. Tokens are per turn of the replay."""
    rows = with_recall(rows).reindex(columns=["trial", "probe", "status", "value_kept", *OBJECTIVES])
    turns = rows[(rows["probe"] == "replay") & (rows["status"] == "ok")]
    table = rows.groupby("trial")[["recall", "value_kept"]].mean().join(turns.groupby("trial")[OBJECTIVES[1:]].mean())
    table.loc[rows.loc[rows["status"] == "failed", "trial"].unique()] = np.nan
    return table


def excess(score: Any, limits: Mapping[str, Any]) -> float:
    """By what part of a limit the worse of the two costs passes it; at most 0 within both."""
    pairs = (("prompt_tokens", limits.get("max_tokens")), ("prefill_per_turn", limits.get("max_prefill")))
    return float(max((score[cost] / limit - 1 for cost, limit in pairs if limit), default=0.0))


def shortfall(score: Any, start: Any, limits: Mapping[str, Any]) -> float:
    """By how much a policy keeps too few values. It is excused if the starting policy breaks a limit."""
    lost = start["value_kept"] - score["value_kept"] - VALUE_LOSS
    return 0.0 if np.isnan(lost) or excess(start, limits) > 0 else float(lost)


class Tuning(Result):
    """One row per stage, trial, conversation and probe. Trial 0 is the starting policy."""

    kind = "tune"
    title = "A policy tuned"
    text_columns = ("detail",)

    @cached_property
    def base(self) -> Policy:
        return Policy(**self.meta["base"])

    def policy_of(self, trial: int) -> Policy:
        """Any trial's policy, such as a cheaper point of the front."""
        return self.base.replace(**self.meta["changes"][trial])

    @property
    def policy(self) -> Policy:
        """The policy to deploy: the candidate if it held up, else the one that the search started from."""
        return self.policy_of(self.candidate) if self.accepted else self.base

    def stage(self, name: str) -> pd.DataFrame:
        return self.rows if self.rows.empty else with_recall(self.rows[self.rows["stage"] == name])

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Each policy tried, with its scores on the search half and its searched fields."""
        if self.rows.empty:
            return pd.DataFrame(columns=[*OBJECTIVES, "value_kept", "within_limits", "on_front"])
        table, changes = scores(self.stage("search")), self.meta["changes"]
        settings, points = self.meta["settings"], table.fillna({"value_kept": 0}).to_numpy() * [-1, -1, 1, 1]
        table["within_limits"] = table[OBJECTIVES].notna().all(axis=1) & np.array(
            [max(excess(s, settings), shortfall(s, table.loc[START], settings)) <= 0 for _, s in table.iterrows()]
        )
        beaten = [((points <= point).all(1) & (points < point).any(1)).any() for point in points]
        table["on_front"] = ~np.array(beaten) & table[OBJECTIVES].notna().all(axis=1)
        start = {name: self.meta["base"][name] for name in changes[-1]}
        return table.join(pd.DataFrame([start | changed for changed in changes]))

    @property
    def front(self) -> pd.DataFrame:
        """The policies that no other beats on recall, values kept, tokens and prefill at once, best first."""
        front = self.trials[self.trials["on_front"].astype(bool)].drop(columns="on_front")
        return front.sort_values(["recall", "prefill_per_turn"], ascending=[False, True], kind="stable").reset_index()

    def finalists(self, count: int) -> list[int]:
        """The best trials within the limits: by recall, then values kept, then prefill."""
        allowed = self.trials[self.trials["within_limits"].astype(bool)]
        ranked = allowed.sort_values(["recall", "value_kept", "prefill_per_turn"], ascending=[False, False, True])
        return [int(trial) for trial in ranked.index[:count]]

    @cached_property
    def candidate(self) -> int:
        """The one trial that goes to the held-out half: the best within the limits, by the reader if one was asked."""
        read = self.stage("finalists")
        if not read.empty:
            means = read.groupby("trial", sort=False)[answer_metric(self.meta["origin"])].mean()
            return int(means.index[int(means.argmax())])
        return next(iter(self.finalists(1)), START)

    def _gain(self, stage: str, metric: str, cluster: str) -> stats.Estimate | None:
        rows = self.stage(stage)
        on = ["conversation", "probe", "item"]
        return None if rows.empty else stats.paired(rows, "trial", self.candidate, START, metric, on, cluster)

    @cached_property
    def gain(self) -> stats.Estimate | None:
        """Held-out recall of the candidate minus the starting policy's. None if there was no candidate."""
        return self._gain("held out", "recall", "unit")

    @cached_property
    def reader_gain(self) -> stats.Estimate | None:
        return self._gain("confirmation", answer_metric(self.meta["origin"]), "conversation")

    @property
    def forced(self) -> bool:
        """The starting policy breaks a limit and the candidate does not, so no gain is asked of it."""
        return self.candidate != START and not self.trials.loc[START, "within_limits"]

    @property
    def accepted(self) -> bool:
        confirmed = self.reader_gain is None or self.reader_gain.mean >= 0
        return self.forced or (self.gain is not None and self.gain.low > 0 and confirmed)

    @cached_property
    def importance(self) -> pd.DataFrame:
        """Each field's part in a random forest's account of recall, and which way recall moved with it."""
        tried = self.trials.dropna(subset="recall")
        if len(tried) < _MIN_FOR_IMPORTANCE or tried["recall"].nunique() < 2:
            return pd.DataFrame(columns=["field", "importance", "rank_correlation"])
        from sklearn.ensemble import ExtraTreesRegressor

        fields = tried[list(self.meta["changes"][-1])].astype(float)
        fields = fields.loc[:, fields.nunique() > 1]
        forest = ExtraTreesRegressor(100, min_samples_leaf=2, random_state=0).fit(fields, tried["recall"])
        correlations = fields.corrwith(tried["recall"], method="spearman").to_numpy()
        table = {"field": fields.columns, "importance": forest.feature_importances_, "rank_correlation": correlations}
        return pd.DataFrame(table).sort_values("importance", ascending=False, ignore_index=True)

    @property
    def start_name(self) -> str:
        return "default" if self.meta["settings"]["policy"] in (None, "default") else "starting policy"

    def table(self) -> pd.DataFrame:
        """The starting policy and the candidate on the held-out half; with no candidate, the first on the other."""
        if self.rows.empty:
            return pd.DataFrame([{"strategy": self.start_name, "returned": True}])
        held = not self.stage("held out").empty
        rows = self.stage("held out") if held else self.stage("search").query(f"trial == {START}")
        shares = ["recall", "value_kept"] if rows["value_kept"].notna().any() else ["recall"]
        table = stats.summarize(rows, "trial", shares, "unit" if held else "conversation", shares)
        table["n"] = rows.groupby("trial", sort=False)["recall"].count().to_numpy()
        if not (read := self.stage("confirmation")).empty:
            answers = stats.summarize(read, "trial", metric := answer_metric(self.meta["origin"]), shares=[metric])
            table = table.merge(answers.drop(columns="n"), on="trial")
        table = table.join(scores(rows)[OBJECTIVES[1:]].round(), on="trial")
        trials = table.pop("trial")
        table.insert(0, "strategy", [self.start_name if trial == START else "tuned" for trial in trials])
        sizes = table.pop("n")
        return table.assign(n=sizes, data="held out" if held else "search", returned=(trials != START) == self.accepted)

    def tables(self) -> dict[str, pd.DataFrame]:
        changed = self.meta["changes"][self.candidate].items()
        fields = [
            {"field": name, self.start_name: f"{self.meta['base'][name]}", "tuned": f"{to}"} for name, to in changed
        ]
        return {
            "What the candidate changes": pd.DataFrame(fields),
            "The Pareto front, on the search half": self.front,
            "Which fields mattered": self.importance,
        }

    def figures(self) -> dict[str, "Figure"]:
        from ctxlab.lab import plots

        tried = self.trials.dropna(subset=OBJECTIVES)
        figures = {
            f"recall_by_{cost}": plots.styled(self._scatter)(tried, cost) for cost in OBJECTIVES[:0:-1] if len(tried)
        }
        if self.gain is not None:
            title = "Recall on held-out probes"
            figures["held_out"] = plots.bars(self.table(), "strategy", "recall", title=title, percent=True)
        if len(self.importance):
            title = "Which fields mattered to recall"
            figures["importance"] = plots.bars(self.importance, "field", "importance", title=title, percent=True)
        return figures

    def _scatter(self, tried: pd.DataFrame, cost: str) -> "Figure":
        from ctxlab.lab import plots

        label = "Tokens to prefill per turn" if cost == "prefill_per_turn" else "Prompt tokens per turn"
        figure, axes = plots.chart(f"The search: recall by {label.lower()}", label, "Recall", 4)
        groups = {
            "tried": (tried[~tried["on_front"]], "#BBBBBB", "o", 22),
            "Pareto front": (tried[tried["on_front"]], "#555555", "s", 26),
            self.start_name: (tried[tried.index == START], plots.COLOURS["default"], "D", 70),
            "tuned": (
                tried[(tried.index == self.candidate) & (tried.index != START)],
                plots.COLOURS["tuned"],
                "*",
                190,
            ),
        }
        for name, (points, colour, marker, size) in groups.items():
            if len(points):
                axes.scatter(points[cost], points["recall"], size, colour, marker=marker, label=name, zorder=3)
        if limit := self.meta["settings"]["max_prefill" if cost == "prefill_per_turn" else "max_tokens"]:
            axes.axvline(limit, color=plots.INK, linestyle=":", label="limit")
        plots.format_axis(axes.yaxis, percent=True)
        figure.legend(loc="outside lower center", ncols=5, columnspacing=1, handletextpad=0.3)
        return figure

    def finding(self) -> str:
        return prose.finding(self)

    def method(self) -> str:
        return prose.method(self)
