"""The claims with their verdicts. A row is one check."""

import textwrap
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ctxlab.lab.reproduce.checks import INCONCLUSIVE, NOT_REPRODUCED, REPRODUCED, overall
from ctxlab.lab.reproduce.claims import CLAIMS
from ctxlab.lab.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARKS = {REPRODUCED: ("#009E73", "o"), NOT_REPRODUCED: ("#D55E00", "X"), INCONCLUSIVE: ("#777777", "s")}
SIGNS = {REPRODUCED: "✓", NOT_REPRODUCED: "✗", INCONCLUSIVE: "?"}


class Claims(Result):
    """What `reproduce` returns. Its table has a row for each claim, and `checks()` one for each of their checks.

    >>> import ctxlab
    >>> list(ctxlab.reproduce("C9", progress=False).table())
    ['claim', 'claimed', 'measured', 'verdict']
    """

    kind = "reproduce"
    title = "The published claims, tested"

    def verdicts(self) -> dict[str, str]:
        """Of the claims that were run. One with an experiment still to run cannot count as reproduced."""
        return {
            str(claim): overall(rows["verdict"], rows["experiment"].nunique() == len(CLAIMS[str(claim)].experiments))
            for claim, rows in self.rows.groupby("claim", sort=False)
        }

    def finding(self) -> str:
        verdicts = self.verdicts()
        counts = Counter(verdicts.values())
        said = [
            f"Of {len(verdicts)} claim{'s' * (len(verdicts) > 1)} tested, {counts[REPRODUCED]} reproduced, "
            f"{counts[NOT_REPRODUCED]} did not and {counts[INCONCLUSIVE]} stayed inconclusive at this scale."
        ]
        for verdict in _MARKS:
            if names := [claim for claim in verdicts if verdicts[claim] == verdict]:
                said.append(f"{verdict.capitalize()}: {', '.join(names)}.")
        return " ".join(said)

    def table(self) -> pd.DataFrame:
        """Each claim beside its checks' measurements. An open check says what would settle it."""
        table = []
        for claim, verdict in self.verdicts().items():
            rows = self.rows[self.rows["claim"] == claim].to_dict("records")
            measured = " ".join([*map(_outcome, rows), *_not_run(claim, rows)])
            table.append({"claim": claim, "claimed": CLAIMS[claim].statement, "measured": measured, "verdict": verdict})
        return pd.DataFrame(table)

    def checks(self) -> pd.DataFrame:
        """Each check with the values that would bear it out, and the sample or model that it still needs."""
        return pd.DataFrame(
            {
                "claim": row["claim"],
                "check": row["check"],
                "claimed": "a gain" if pd.isna(row["claimed"]) else _amount(row["claimed"], row["unit"]),
                "holds_if": _range(row),
                "measured": _measured(row),
                "verdict": row["verdict"],
                "needs": _need(row),
            }
            for row in self.rows.to_dict("records")
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        described = self.rows.filter(["claim", "setup", "command", "hardware", "date"])  # older rows have no command
        setups = described.drop_duplicates().rename(columns={"setup": "set-up"})
        return {"Every check": self.checks(), "Set-up of each experiment": setups}

    def method(self) -> str:
        return (
            "The claims come from two engineering articles that published neither code nor data. They are tested on "
            "synthetic chats with models far smaller than the articles' 2B and 7B, so a verdict speaks of this "
            "scale.\n\n"
            "Each check names the values that would bear the claim out: a stated bound as it is, an effect at half its "
            "claimed size or more, and an effect of no stated size at one point or more. A check is reproduced if its "
            "whole 95% interval is among those values, not reproduced if none of it is, and otherwise inconclusive. "
            "A claim is not reproduced if any of its checks is not, and reproduced only if all of them are. The "
            "table marks checks with ✓, ✗ and ?.\n\n"
            "A check is also inconclusive if the model fails its control, such as answering from the evidence alone. "
            "The sample that a check needs would settle it four times in five, if the measured value is the true one."
        )

    def figures(self) -> dict[str, "Figure"]:
        from ctxlab.lab.plots import styled

        return {"verdicts": styled(self._draw)()}

    def _draw(self) -> "Figure":
        """Checks differ in unit, so each has a scale of its own."""
        from ctxlab.lab.plots import chart

        rows = self.rows.to_dict("records")
        title = "Each measurement against the range that would bear its claim out (shaded)"
        figure, axes = chart(title, height=1.2 + 0.4 * len(rows))
        for place, row in enumerate(rows):
            known = np.array([row[name] for name in ("measured", "low", "high", "at_least", "at_most")], dtype=float)
            least, span = np.nanmin(known), np.nanmax(known) - np.nanmin(known)
            value, low, high, start, end = 0.1 + 0.8 * (known - least) / (span or 1)
            start, end = np.nan_to_num(start, nan=0), np.nan_to_num(end, nan=1)
            colour, mark = _MARKS[row["verdict"]]
            axes.barh(place, end - start, 0.7, start, color="#d9efe6")
            axes.plot([low, high], [place, place], color=colour)
            axes.plot(value, place, mark, color=colour, label=row["verdict"])
            axes.text(1.03, place, _amount(row["measured"], row["unit"]), va="center", fontsize=8.5)
        labels = [textwrap.fill(f"{row['claim']} {row['check']}", 34) for row in rows]
        axes.set_yticks(range(len(rows)), labels, fontsize=8.5)
        axes.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), xticks=[], frame_on=False)
        axes.tick_params(length=0)
        axes.grid(False)
        handles = {name: handle for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)}
        figure.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=3)
        return figure


def _need(row: dict[Any, Any]) -> str:
    return row["needs"] if isinstance(row.get("needs"), str) else ""


def _outcome(row: dict[Any, Any]) -> str:
    needs = _need(row).partition(":")[0]
    return f"{SIGNS[row['verdict']]} {row['check']}: {_measured(row)}{needs and f'; needs {needs}'}."


def _not_run(claim: str, rows: list[dict[Any, Any]]) -> list[str]:
    ran = {row["experiment"] for row in rows}
    missing = (experiment for experiment in CLAIMS[claim].experiments if experiment.name not in ran)
    needs = (
        "real conversations" if each.needs_data else "a model" if each.needs_model else "a run" for each in missing
    )
    return [f"{SIGNS[INCONCLUSIVE]} A further experiment needs {need}." for need in dict.fromkeys(needs)]


def _number(value: float, unit: str) -> str:
    if unit in ("points", "%"):
        return f"{100 * value:+z.0f}" if unit == "points" else f"{100 * value:.0f}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _amount(value: float, unit: str) -> str:
    return f"{_number(value, unit)}{'' if unit in ('%', 'x', '') else ' '}{unit}"


def _range(row: dict[Any, Any]) -> str:
    least, most, unit = row["at_least"], row["at_most"], row["unit"]
    if pd.isna(least) or pd.isna(most):
        return f"≤ {_amount(most, unit)}" if pd.isna(least) else f"≥ {_amount(least, unit)}"
    return f"{_number(least, unit)} to {_amount(most, unit)}"


def _measured(row: dict[Any, Any]) -> str:
    low, high = (_number(row[end], row["unit"]) for end in ("low", "high"))
    interval = "" if pd.isna(row["low"]) or row["low"] == row["high"] else f" [{low}, {high}]"
    return _amount(row["measured"], row["unit"]) + interval
