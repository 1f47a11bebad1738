"""A comparison's rows as tables, charts and words."""

from typing import TYPE_CHECKING

import pandas as pd

from ctxlab.lab import stats
from ctxlab.lab.compare import prose
from ctxlab.lab.compare.scores import Scores
from ctxlab.lab.language import say
from ctxlab.lab.metrics import COLUMNS, SHARES
from ctxlab.lab.results.reasons import reason_for
from ctxlab.lab.results.tables import label, percentages

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PERIODS = ("first fifth", "second", "middle", "fourth", "last fifth")
_LEAST_F1 = 0.5  # of a reply that counts as right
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
    detail_groups = ("strategy", "reason")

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
        metric, measure, subject, tables = self.metric, label(self.metric), self.subject, {}
        if len(self.strategies) > 1 and metric != "prompt_tokens":
            others = [name for name in self.strategies if name != subject]
            gaps = pd.DataFrame(
                {"against": name, **self.difference(subject, name).columns("difference")} for name in others
            )
            title = say("{measure}: how far {subject} is above each other strategy", measure=measure, subject=subject)
            if metric in SHARES:  # on very few chats an interval runs past what two shares can differ by
                gaps = percentages(gaps.set_index("against").clip(-1, 1).reset_index(), "difference")
            tables[title] = gaps
        if rest := [name for name in self.measured(*SHARES) if name not in self.table()]:
            tables["Other measures"] = self._summary(rest).drop(columns="n")
        for column, title in (
            ("kind", say("{measure} by kind of question")),
            ("language", say("{measure} by language")),
        ):
            rows = self.rows[self.rows[metric].notna()]
            if column in rows and rows[column].nunique() > 1:
                means = rows.pivot_table(metric, "strategy", column, sort=False).rename_axis(columns=None)
                sizes = rows.groupby(["strategy", column]).size().groupby(column).max()
                means.columns = pd.Index([f"{say(name)} (n={sizes[name]})" for name in means.columns])
                shares = means.columns if metric in SHARES else ()
                tables[title.format(measure=measure)] = percentages(means.reset_index(), *shares)
        if times := self.measured(*_TIMES):
            grouped = self._compared().dropna(subset="latency_s").groupby("strategy", sort=False)
            table = grouped[[*times, "prefilled_tokens"]].mean()
            table["reused_from_disk"] = grouped["reused"].sum().astype(int)
            title = say("Waiting times: a chat's first question is read afresh, and the rest reuse that work")
            tables[title] = table.reset_index()
        return tables

    def figures(self) -> dict[str, "Figure"]:
        from ctxlab.lab import plots

        metric, table, figures = self.metric, self.table(), {}
        budget = self.rows["window"].iloc[0]
        for name in self.measured(metric, "evidence_recall", *COLUMNS):
            summary = self._summary([name], controls=name == metric)
            summary = summary[summary["n"] > 0]
            title = say("{measure}, budget {budget:,} tokens", measure=label(name), budget=budget)
            figures[name] = plots.bars(summary, "strategy", name, title=title, percent=name in SHARES)
        table = table[table["strategy"].isin(self.strategies)]
        if metric in SHARES and table["prompt_tokens"].max() > 1.2 * table.dropna(subset=metric)["prompt_tokens"].min():
            figures[f"{metric}_by_tokens"] = plots.lines(
                *(table.dropna(subset=metric), "prompt_tokens", metric, "strategy"),
                title=say("{measure} against prompt size", measure=label(metric)),
                percent=True,
                joined=False,
            )
        for name in self.measured("evidence_recall", "value_kept")[:1]:
            rows = self._compared().dropna(subset=name)
            rows = rows.assign(period=(rows["depth"].astype(float) * len(PERIODS)).astype(int).clip(upper=4))
            summary = stats.summarize(rows, ["strategy", "period"], name, shares=SHARES)
            summary = summary.sort_values("period", kind="stable").assign(
                period=lambda s: s["period"].map(lambda period: say(PERIODS[period]))
            )
            figures["recall_by_depth"] = plots.lines(
                *(summary, "period", name, "strategy"),
                title=say("{measure} by where it was said", measure=label(name)),
                xlabel=say("Place in the conversation"),
                percent=True,
            )
        return figures

    def details(self) -> pd.DataFrame:
        """Each miss by the main measure, with its reason, advice, and the number scored (`out_of`) for its strategy.

        A question that was answered from a fact card is no miss, though its evidence is gone.
        """
        metric = self.metric
        if "lost_by" not in self.rows or metric not in SHARES:
            return pd.DataFrame()
        scored = self._compared().dropna(subset=metric)
        scored = scored.assign(out_of=scored.groupby("strategy")[metric].transform("size"))
        missed = scored[scored[metric] < (_LEAST_F1 if metric == "f1" else 1)]
        if metric == "turn_score":  # nearly every turn loses a little; a miss lacks something that its reply used
            missed = missed.dropna(subset="lost_by")
        missed = missed.fillna({"lost_by": "reader" if "reply" in missed else "not selected", "why": ""})
        if "reply" in missed and "answer_kept" in missed:  # a card or a summary gave the reader its chance
            missed.loc[missed["answer_kept"] == 1, ["lost_by", "why"]] = "reader", "the answer was in the prompt"
        reasons = list(map(reason_for, missed["lost_by"], missed["why"]))
        missed = missed.assign(reason=[each.cause for each in reasons], advice=[each.advice for each in reasons])
        columns = ["strategy", "reason", "conversation", "item", "kind", *self.text_columns, "lost_by", "why"]
        return missed[[name for name in (*columns, "advice", "out_of") if name in missed]].reset_index(drop=True)

    def reasons(self) -> pd.DataFrame:
        """How many misses each strategy has for each reason, out of how many scored, with what to do about it."""
        if (misses := self.details()).empty:
            return pd.DataFrame(columns=["strategy", "misses", "out_of", "reason", "advice"])
        counts = misses.groupby(["strategy", "out_of", "reason", "advice"], sort=False).size()
        table = counts.sort_values(ascending=False, kind="stable").reset_index(name="misses")
        table = table.sort_values("strategy", key=lambda names: names.map(self.strategies.index), kind="stable")
        return table.reset_index(drop=True)[["strategy", "misses", "out_of", "reason", "advice"]]

    def finding(self) -> str:
        return prose.finding(self)

    def method(self) -> str:
        return prose.method(self)
