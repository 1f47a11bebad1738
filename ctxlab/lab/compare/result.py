"""A comparison's rows as tables, charts and words."""

from typing import TYPE_CHECKING

import pandas as pd

from ctxlab.lab import stats
from ctxlab.lab.compare import prose
from ctxlab.lab.compare.controls import NO_HISTORY
from ctxlab.lab.compare.scores import Scores
from ctxlab.lab.metrics import COLUMNS, LABELS, SHARES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PERIODS = ("first fifth", "second", "middle", "fourth", "last fifth")
_TIMES = ("latency_s", "cold_first_token_s", "warm_first_token_s")


class Comparison(Scores):
    """What `compare` returns. In a notebook it shows its finding, table and main chart.

    `df` has a row for each strategy and question, step, stated value or replayed conversation (the `probe` column).
    With a reader, the controls "evidence alone" and "no history" have rows there too.

    >>> import ctxlab
    >>> result = ctxlab.compare("dev", ["window", "bm25"], model=None, part=2, window=500, progress=False)
    >>> result.strategies, result.metric
    (['window', 'bm25'], 'evidence_recall')
    """

    kind = "compare"
    title = "Context strategies compared"
    text_columns = ("question", "expected", "reply", "evidence")
    detail_groups = ("strategy", "lost_by")

    def _compared(self) -> pd.DataFrame:
        """The rows without the controls'."""
        return self.rows[self.rows["strategy"].isin(self.strategies)]

    def _summary(self, metrics: list[str], controls: bool = False) -> pd.DataFrame:
        return stats.summarize(self.rows if controls else self._compared(), "strategy", metrics, shares=SHARES)

    def table(self) -> pd.DataFrame:
        second = "answer_kept" if self.meta.get("origin") == "synthetic" else "evidence_recall"
        metrics = self.measured(self.metric, second, *COLUMNS, *self.meta.get("own_metrics", ()))
        table = self._summary(metrics, controls=True).drop(columns="n")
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
            grouped = self._compared().dropna(subset="latency_s").groupby("strategy", sort=False)
            table = grouped[[*times, "prefilled_tokens"]].mean()
            table["reused_from_disk"] = grouped["reused"].sum().astype(int)
            title = "Latency: one question of a conversation starts cold, and the rest share its KV cache and its batch"
            tables[title] = table.reset_index()
        return tables

    def figures(self) -> dict[str, "Figure"]:
        from ctxlab.lab import plots

        metric, table, figures = self.metric, self.table(), {}
        budget = f"budget {self.rows['window'].iloc[0]:,} tokens"
        for name in self.measured(metric, "evidence_recall", *COLUMNS):
            summary = self._summary([name], controls=name == metric)
            summary = summary[summary["n"] > 0]
            title = f"{LABELS[name]}, {budget}"
            figures[name] = plots.bars(
                summary, "strategy", name, title=title, xlabel=LABELS[name], percent=name in SHARES
            )
        table = table[table["strategy"].isin(self.strategies)]
        if metric in SHARES and table["prompt_tokens"].max() > 1.2 * table.dropna(subset=metric)["prompt_tokens"].min():
            figures[f"{metric}_by_tokens"] = plots.lines(
                *(table.dropna(subset=metric), "prompt_tokens", metric, "strategy"),
                title=f"{LABELS[metric]} against prompt size",
                ylabel=LABELS[metric],
                percent=True,
                joined=False,
            )
        for name in self.measured("evidence_recall", "value_kept")[:1]:
            rows = self._compared().dropna(subset=name)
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
        rows = self.rows[self.rows["lost_by"].notna() & (self.rows["strategy"] != NO_HISTORY)]
        if self.metric == "judged":
            rows = rows[rows["judged"] != 1]
        elif "accuracy" in rows:
            rows = rows[(rows["accuracy"] != 1) & ~((self.metric == "f1") & (rows["f1"] >= 0.5))]
        columns = ["strategy", "lost_by", "conversation", "item", "kind", *self.text_columns, "why"]
        return rows[[name for name in columns if name in rows]].reset_index(drop=True)

    def finding(self) -> str:
        return prose.finding(self)

    def method(self) -> str:
        return prose.method(self)
