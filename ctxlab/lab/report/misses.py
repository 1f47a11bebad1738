"""A result's misses as a report shows them: in groups within groups, each with its count, and with filters."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ctxlab.lab import plots
from ctxlab.lab.language import current, say
from ctxlab.lab.results.tables import columns, label, printable, worded

MAX_MISSES = 2_000  # in the page; all are in the CSV
MAX_CHARS = 600
_NOT_LISTED = ["out_of", "advice", "lost_by"]  # the first two stand beside a count, and a reason rewords the last


def arranged(details: pd.DataFrame, groups: Sequence[str]) -> dict[str, Any]:
    """The misses nested by those of `groups` that they have, with a filter for each group and for their kind."""
    nesting = [name for name in groups if name in details]
    sizes = details.groupby(nesting, dropna=False, observed=True).size() if nesting else pd.Series([len(details)])
    each = max((limit for limit in (MAX_MISSES, 200, 50, 20) if sizes.clip(upper=limit).sum() <= MAX_MISSES), default=5)
    filtered = [name for name in dict.fromkeys([*nesting, "kind"]) if name in details and details[name].nunique() > 1]
    choices = {name: pd.factorize(details[name], use_na_sentinel=False) for name in filtered}
    # Each miss carries the number of its value in each filter, so that no user's text has to be an attribute.
    keys = [" ".join(str(numbers[row]) for numbers, _ in choices.values()) for row in range(len(details))]
    return {
        "filters": [(label(name), [worded(name, value) for value in values]) for name, (_, values) in choices.items()],
        **_nested(details.set_axis(keys), nesting, each),
    }


def _nested(details: pd.DataFrame, nesting: Sequence[str], each: int) -> dict[str, Any]:
    if not nesting:
        untranslated = [] if current() == "en" else ["why"]  # a strategy's own terse account, which the CSV keeps
        entries = _entries(details.head(each).drop(columns=[*_NOT_LISTED, *untranslated], errors="ignore"))
        return {"groups": [], "entries": entries, "more": len(details) - len(entries)}
    by, *inner = nesting
    groups = list(details.groupby(by, sort=False, dropna=False, observed=True))
    if by != "strategy":
        groups.sort(key=lambda group: -len(group[1]))
    palette = plots.colours(name for name, _ in groups) if by == "strategy" else {}
    largest = max(len(group) for _, group in groups)
    nodes = []
    for name, group in groups:
        total = _shared(group, "out_of")
        counted = say("{count:,} of {total:,.0f}", count=len(group), total=total) if total else f"{len(group):,}"
        nodes.append(
            {
                "label": "" if by in ("strategy", "reason") else label(by),
                "name": printable(name),
                "advice": "" if inner else _shared(group, "advice") or "",
                "count": counted,
                "width": round(100 * len(group) / (total or largest)),
                "colour": palette.get(name),
                **_nested(group.drop(columns=by), inner, each),
            }
        )
    return {"groups": nodes, "entries": [], "more": 0}


def _shared(group: pd.DataFrame, column: str) -> Any:
    """The value that all rows have in a column, if there is one."""
    return group[column].iloc[0] if column in group and group[column].nunique() == 1 else None


def _entries(details: pd.DataFrame) -> list[dict[str, Any]]:
    shown = columns(details)
    entries = []
    for row, key in enumerate(details.index):
        texts = [(column.label, str(column.cells[row])) for column in shown]
        entries.append({"key": key, "fields": [(name, _clipped(text)) for name, text in texts if text.strip("–")]})
    return entries


def _clipped(text: str) -> str:
    return text if len(text) <= MAX_CHARS else f"{text[:MAX_CHARS]}…"
