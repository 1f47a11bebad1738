"""A comparison's rows as tables, charts and words."""

from typing import TYPE_CHECKING

import pandas as pd

from ctxlab.lab import stats
from ctxlab.lab.compare import prose
from ctxlab.lab.data.origins import answer_metric
from ctxlab.lab.metrics import LABELS, SHARES
from ctxlab.lab.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PERIODS = ("first fifth", "second", "middle", "fourth", "last fifth")
_PROBLEMS = {"overflow": "overflow", "overrun": "over budget", "refused": "no prompt"}
_TIMES = ("latency_s", "cold_first_token_s", "warm_first_token_s")


class Comparison(Result):
    """One row per strategy and question, stated value or replayed conversation (the `probe` column)."""

    kind = "compare"
    title = "Context strategies compared"
    text_columns = ("question", "expected", "reply", "evidence")
    detail_groups = ("strategy", "lost_by")

    def measured(self, *metrics: str) -> list[str]:
        return [name for name in metrics if name in self.rows and self.rows[name].notna().any()]

    @property
    def metric(self) -> str:
        """The main measure."""
        answers = self.meta.get("metric", answer_metric(self.meta.get("origin")))
        return (self.measured(answers, "evidence_recall", "value_kept", "prefill_per_turn") or ["prompt_tokens"])[0]

    def estimate(self, strategy: str, metric: str | None = None) -> stats.Estimate:
        """A strategy's mean, with its interval. Prompt tokens are those of the questions, if there are any."""
        rows = self._sized() if metric == "prompt_tokens" else self.rows
        rows = rows[rows["strategy"] == strategy]
        return stats.mean(rows[metric or self.metric], rows["conversation"])

    def difference(self, first: str, second: str, metric: str | None = None) -> stats.Estimate:
        """`first` minus `second`, paired by question."""
        return stats.paired(self.rows, "strategy", first, second, metric or self.metric, ["probe", "item"])

    @property
    def strategies(self) -> list[str]:
        return list(dict.fromkeys(self.rows["strategy"]))

    @property
    def subject(self) -> str:
        """The strategy that the others are measured against: the default, or else the last that was scored."""
        scored = list(dict.fromkeys(self.rows.loc[self.rows[self.metric].notna(), "strategy"])) or self.strategies
        return "default" if "default" in scored else scored[-1]

    def problems(self, strategy: str) -> str:
        statuses = self._sized().loc[lambda rows: rows["strategy"] == strategy, "status"]
        counts = statuses.value_counts()
        return ", ".join(f"{word} {counts[key]}/{len(statuses)}" for key, word in _PROBLEMS.items() if key in counts)

    def _sized(self) -> pd.DataFrame:
        probe = next(probe for probe in ("question", "value", "replay") if (self.rows["probe"] == probe).any())
        return self.rows[self.rows["probe"] == probe]

    def _summary(self, metrics: list[str], by: str | list[str] = "strategy") -> pd.DataFrame:
        rows = self.rows.dropna(subset=metrics, how="all") if isinstance(by, list) else self.rows
        return stats.summarize(rows, by, metrics, shares=SHARES)

    def table(self) -> pd.DataFrame:
        second = "answer_kept" if self.meta.get("origin") == "synthetic" else "evidence_recall"
        metrics = self.measured(*dict.fromkeys((self.metric, second, "value_kept", "prefill_per_turn")))
        table = self._summary(metrics).drop(columns="n")
        table["prompt_tokens"] = [round(self.estimate(name, "prompt_tokens").mean, 0) for name in table["strategy"]]
        if self.measured("latency_s"):
            table["latency_s"] = self.rows.groupby("strategy", sort=False)["latency_s"].mean().to_numpy()
        table["n"] = [self.estimate(name).n for name in table["strategy"]]
        if any(problems := [self.problems(name) for name in table["strategy"]]):
            table["problems"] = problems
        return table

    def tables(self) -> dict[str, pd.DataFrame]:
        metric, subject, tables = self.metric, self.subject, {}
        if len(self.strategies) > 1 and metric != "prompt_tokens":
            others = [name for name in self.strategies if name != subject]
            gaps = [{"against": name, **self.difference(subject, name).columns("difference")} for name in others]
            tables[f"{LABELS[metric]}: {subject} minus each other strategy, paired"] = pd.DataFrame(gaps)
        if rest := [name for name in self.measured(*SHARES) if name not in self.table()]:
            tables["Other metrics"] = self._summary(rest).drop(columns="n")
        for column, title in (("kind", "kind of question"), ("language", "language")):
            rows = self.rows[self.rows[metric].notna()]
            if column in rows and rows[column].nunique() > 1:
                means = rows.pivot_table(metric, "strategy", column, sort=False).rename_axis(columns=None)
                sizes = rows.groupby(["strategy", column]).size().groupby(column).max()
                means.columns = pd.Index([f"{name} (n={sizes[name]})" for name in means.columns])
                tables[f"{LABELS[metric]} by {title}"] = means.reset_index()
        if times := self.measured(*_TIMES):
            grouped = self.rows[self.rows["latency_s"].notna()].groupby("strategy", sort=False)
            table = grouped[[*times, "prefilled_tokens"]].mean()
            table["reused_from_disk"] = grouped["reused"].sum().astype(int)
            tables["Latency: a conversation's first question starts cold, the rest reuse its KV cache"] = (
                table.reset_index()
            )
        return tables

    def figures(self) -> dict[str, "Figure"]:
        from ctxlab.lab import plots

        metric, table, figures = self.metric, self.table(), {}
        budget = f"budget {self.rows['window'].iloc[0]:,} tokens"
        for name in self.measured(*dict.fromkeys((metric, "evidence_recall", "value_kept", "prefill_per_turn"))):
            summary = self._summary([name])
            summary = summary[summary["n"] > 0]
            title = f"{LABELS[name]}, {budget}"
            figures[name] = plots.bars(
                summary, "strategy", name, title=title, xlabel=LABELS[name], percent=name in SHARES
            )
        if metric in SHARES and table["prompt_tokens"].max() > 1.2 * table.dropna(subset=metric)["prompt_tokens"].min():
            figures[f"{metric}_by_tokens"] = plots.lines(
                *(table.dropna(subset=metric), "prompt_tokens", metric, "strategy"),
                title=f"{LABELS[metric]} against prompt size",
                ylabel=LABELS[metric],
                percent=True,
                joined=False,
            )
        for name in self.measured("evidence_recall", "value_kept")[:1]:
            rows = self.rows[self.rows[name].notna()]
            rows = rows.assign(period=(rows["depth"].astype(float) * len(PERIODS)).astype(int).clip(upper=4))
            summary = stats.summarize(rows, ["strategy", "period"], name, shares=SHARES)
            summary = summary.sort_values("period", kind="stable").assign(
                period=lambda s: s["period"].map(PERIODS.__getitem__)
            )
            figures["recall_by_depth"] = plots.lines(
                *(summary, "period", name, "strategy"),
                title=f"{LABELS[name]} by where it was said",
                xlabel="Place in the conversation",
                ylabel=LABELS[name],
                percent=True,
            )
        return figures

    def details(self) -> pd.DataFrame:
        """Each miss by the main measure. A question answered from a fact card is none, though its evidence is gone."""
        if "lost_by" not in self.rows:
            return pd.DataFrame()
        rows = self.rows[self.rows["lost_by"].notna()]
        if "accuracy" in rows:
            rows = rows[(rows["accuracy"] != 1) & ~((self.metric == "f1") & (rows["f1"] >= 0.5))]
        columns = ["strategy", "lost_by", "conversation", "item", "kind", *self.text_columns, "why"]
        return rows[[name for name in columns if name in rows]].reset_index(drop=True)

    def finding(self) -> str:
        return prose.finding(self)

    def method(self) -> str:
        return prose.method(self)
