"""The result of a small experiment: one value per row, in a few arms."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from ctxlab.lab import stats
from ctxlab.lab.results import Result, describe_run
from ctxlab.lab.results.tables import percentages

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Observations(Result):
    """Rows have `arm`, `conversation` and `item`, and the columns in `meta["values"]`, of which the first is drawn."""

    kind = "reproduce.observations"
    title = "An experiment on a claim"

    @classmethod
    def of(
        cls, rows: Iterable[Mapping[Any, Any]], claim: str, heading: str, method: str, values: list[str], **meta: Any
    ) -> Self:
        described = {"heading": heading, "method": method, "values": values, "synthetic": True}
        return cls(({"item": 0, **row} for row in rows), describe_run("reproduce", claims=claim) | described | meta)

    def _value(self, value: str | None) -> str:
        return value or str(self.meta["values"][0])

    def estimate(self, arm: str, value: str | None = None) -> stats.Estimate:
        rows = self.rows[self.rows["arm"] == arm]
        return stats.mean(rows[self._value(value)], rows["conversation"])

    def difference(self, first: str, second: str, value: str | None = None) -> stats.Estimate:
        return stats.paired(self.rows, "arm", first, second, self._value(value), "item")

    def ratio(self, first: str, second: str, value: str | None = None) -> stats.Estimate:
        """The median over conversations of one arm's time over the other's."""
        means = self.rows.pivot_table(self._value(value), "conversation", "arm")
        return stats.median(means[first] / means[second])

    def table(self) -> pd.DataFrame:
        shares = self.meta["values"][:1] if self.meta.get("percent") else []
        return percentages(stats.summarize(self.rows, "arm", self.meta["values"], shares=shares), *shares)

    def finding(self) -> str:
        spec = ".0%" if self.meta.get("percent") else ".3g"
        arms = "; ".join(f"{arm} {self.estimate(arm):{spec}}" for arm in self.rows["arm"].unique())
        return f"{self.meta['heading']}. {arms[:1].upper()}{arms[1:]}."

    def method(self) -> str:
        return str(self.meta["method"])

    def figures(self) -> dict[str, "Figure"]:
        from ctxlab.lab.plots import bars

        value, percent = self._value(None), bool(self.meta.get("percent"))
        return {value: bars(self.table(), "arm", value, title=self.meta["heading"], percent=percent)}
