"""The estimates in a comparison's rows, which its words, tables and charts all draw on."""

import pandas as pd

from ctxlab.lab import stats
from ctxlab.lab.compare import controls
from ctxlab.lab.data.origins import answer_metric
from ctxlab.lab.language import say
from ctxlab.lab.metrics import MAIN
from ctxlab.lab.results import Result

_PROBLEMS = {"overflow": "overflow", "overrun": "over budget", "refused": "no prompt", "unanswered": "unanswered"}
_PROBES = ("question", "step", "value", "replay")


class Scores(Result):
    def measured(self, *metrics: str) -> list[str]:
        """Those of these metrics that the run has values for."""
        return [name for name in dict.fromkeys(metrics) if name in self.rows and self.rows[name].notna().any()]

    @property
    def metric(self) -> str:
        """The main measure."""
        answers = self.meta.get("metric", answer_metric(self.meta.get("origin")))
        return (self.measured("judged", answers, *MAIN) or ["prompt_tokens"])[0]

    def estimate(self, strategy: str, metric: str | None = None) -> stats.Estimate:
        """A strategy's mean, with its 95% interval.

        Args:
            strategy: Its name, or that of a control: "evidence alone" or "no history".
            metric: A column of `df`, by default the main measure. Prompt tokens are those of the questions.

        >>> import ctxlab
        >>> result = ctxlab.compare("dev", ["full", "window"], model=None, part=2, window=500, progress=False)
        >>> result.estimate("full", "evidence_recall").mean
        1.0
        """
        rows = self._sized() if metric == "prompt_tokens" else self.rows
        rows = rows[rows["strategy"] == strategy]
        return stats.mean(rows[metric or self.metric], rows["conversation"])

    def difference(self, first: str, second: str, metric: str | None = None) -> stats.Estimate:
        """`first` minus `second`, paired by question, with its 95% interval.

        Args:
            first, second: The names of strategies or controls.
            metric: A column of `df`, by default the main measure.

        >>> import ctxlab
        >>> result = ctxlab.compare("dev", ["full", "window"], model=None, part=4, window=500, progress=False)
        >>> result.difference("full", "window").low > 0
        True
        """
        return stats.paired(self.rows, "strategy", first, second, metric or self.metric, ["probe", "item"])

    @property
    def strategies(self) -> list[str]:
        """The names of the strategies compared. The controls are not among them."""
        return [name for name in dict.fromkeys(self.rows["strategy"]) if name not in controls.CONTROLS]

    @property
    def controls(self) -> list[str]:
        """The names of the controls that were run."""
        return [name for name in controls.CONTROLS if (self.rows["strategy"] == name).any()]

    @property
    def cannot_judge(self) -> str:
        """Why the controls show that this reader cannot tell strategies apart, or "" if they do not."""
        return controls.cannot_judge(self.rows, self.metric)

    @property
    def subject(self) -> str:
        """The strategy that the others are measured against: the default, or else the last that was scored."""
        scored = [name for name in self.strategies if self.estimate(name).n] or self.strategies
        return "default" if "default" in scored else scored[-1]

    def problems(self, strategy: str) -> str:
        """How many of a strategy's prompts overflowed, passed the budget, could not be built or got no answer."""
        statuses = self._sized().loc[lambda rows: rows["strategy"] == strategy, "status"]
        counts = statuses.value_counts()
        found = {say(word): counts[status] for status, word in _PROBLEMS.items() if status in counts}
        return ", ".join(f"{word} {count}/{len(statuses)}" for word, count in found.items())

    def _sized(self) -> pd.DataFrame:
        probe = next(probe for probe in _PROBES if (self.rows["probe"] == probe).any())
        return self.rows[self.rows["probe"] == probe]
