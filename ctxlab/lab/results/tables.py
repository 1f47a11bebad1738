"""One table as text for people, as CSV and as LaTeX. Columns `x`, `x_low` and `x_high` are one value."""

import csv
import math
import re
from typing import Any, NamedTuple

import pandas as pd
from pandas.api.types import is_bool, is_bool_dtype, is_float_dtype, is_numeric_dtype
from rich import box
from rich.table import Table
from rich.text import Text

from ctxlab.lab.language import say
from ctxlab.lab.metrics.names import LABELS, SHARES
from ctxlab.policy import Policy

HEADINGS = {
    **LABELS,
    "cold_s": "First token, cold (s)",
    "cached_s": "First token, cached (s)",
    "kv_mb": "KV cache, measured (MB)",
    "kv_formula_mb": "KV cache, by formula (MB)",
    "formula_mb": "Weights and KV cache, by formula (MB)",
    "peak_mb": "Whole process, measured peak (MB)",
    "tokens_within_wait": "Tokens within the wait",
    "tokens_by_formula": "Tokens within the memory, by formula",
    "log_prob": "Log-probability",
    "KL_millinats": "KL divergence (millinats)",
}
_MOST_DECIMALS = 6
_WORDED = ("kind", "status")  # columns whose values are the lab's own words
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},  # after \\ these would be read as its options
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "\n": " ",
        "–": "--",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
    }
)


class Cell(NamedTuple):
    text: str
    interval: str = ""
    number: float | None = None

    def __str__(self) -> str:
        return f"{self.text} {self.interval}" if self.interval else self.text


class Column(NamedTuple):
    label: str
    numeric: bool
    cells: list[Cell]


def printable(text: object) -> str:
    """Text without the characters that would steer a terminal or reorder a line."""
    return _CONTROL.sub("\ufffd", str(text).replace("\r\n", "\n"))


def label(name: object) -> str:
    """A column's name as a heading: `first_token_s` is "First token (s)"."""
    if name in HEADINGS:
        return say(HEADINGS[str(name)])
    if name in Policy.model_fields and "_" in str(name):  # as it is typed
        return str(name)
    words = re.sub(r"_(s|ms|mb)$", lambda unit: f" ({unit[1].replace('mb', 'MB')})", printable(name)).replace("_", " ")
    return say(words if words == "n" else words[:1].upper() + words[1:])


def percentages(table: pd.DataFrame, *names: str) -> pd.DataFrame:
    """The table, with these columns of shares marked to be shown as percentages. The lab's own shares need no mark."""
    marked = table.copy(deep=False)
    marked.attrs = {"percent": [*table.attrs.get("percent", ()), *names]}
    return marked


def columns(table: pd.DataFrame) -> list[Column]:
    """The table formatted for reading, with each interval beside its value."""
    bounded = [name for name in table if f"{name}_low" in table and f"{name}_high" in table]
    bounds = {f"{name}_{end}" for name in bounded for end in ("low", "high")}
    formatted = []
    for name in (name for name in table if name not in bounds):
        values = table[name].infer_objects()
        if not is_numeric_dtype(values) or is_bool_dtype(values):
            formatted.append(Column(label(name), False, [Cell(worded(name, value)) for value in values]))
            continue
        share = name in SHARES or name in table.attrs.get("percent", ())
        spec = _percent_precision(values) if share else _precision(values, whole_if_possible=name not in bounded)
        cells = [Cell("–") if pd.isna(value) else Cell(format(value, spec), "", float(value)) for value in values]
        if name in bounded:
            cells = [
                cell if pd.isna(low) else cell._replace(interval=f"[{low:{spec}}, {high:{spec}}]")
                for cell, low, high in zip(cells, table[f"{name}_low"], table[f"{name}_high"], strict=True)
            ]
        formatted.append(Column(label(name), True, cells))
    return formatted


def _percent_precision(values: pd.Series) -> str:
    """Whole percentages, unless they would hide every difference in the column."""
    return "z.1%" if 0 < values.max() - values.min() < 0.03 or 0 < values.abs().max() < 0.03 else "z.0%"


def _precision(values: pd.Series, whole_if_possible: bool) -> str:
    present = values.dropna().abs()
    if not is_float_dtype(values) or present.empty or (whole_if_possible and (present % 1 == 0).all()):
        return "z,.0f"
    if whole_if_possible and present.max() <= 1 and (present.round(2) == present).all():  # settings, as a rule
        return "z.2f"
    size = present[present > 0].median()
    if size < 0.01:  # such as the price of one turn, which gets two significant digits
        return f"z,.{min(_MOST_DECIMALS, 1 - math.floor(math.log10(size)))}f"
    return "z,.0f" if size >= 100 else "z,.1f" if size >= 10 else "z,.2f" if size > 1 else "z,.3f"


def worded(column: object, value: Any) -> str:
    """A value that is no number, as its column shows it."""
    return say(_text(value)) if column in _WORDED else _text(value)


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    if pd.isna(value):
        return ""
    return say("yes" if value else "no") if is_bool(value) else printable(value)


def readable(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({column.label: list(map(str, column.cells)) for column in columns(table)})


def for_terminal(table: pd.DataFrame) -> Table:
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    formatted = columns(table)
    for column in formatted:
        shown.add_column(Text(column.label), justify="right" if column.numeric else "left", overflow="fold")
    for row in zip(*(column.cells for column in formatted), strict=True):
        shown.add_row(*(Text.assemble(cell.text, (cell.interval and f" {cell.interval}", "dim")) for cell in row))
    return shown


def to_csv(table: pd.DataFrame) -> bytes:
    """Full precision, with the mark that makes Excel read UTF-8. Text that a spreadsheet would run gains a `'`."""

    def escaped(value: Any) -> Any:
        if isinstance(value, list | tuple):
            value = _text(value)
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    # Quoting every string keeps it in one cell where the spreadsheet splits on semicolons.
    safe = table.astype(object).map(escaped).rename(columns=escaped)
    return safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n").encode("utf-8-sig", "replace")


def latex_text(text: str) -> str:
    return printable(text).translate(_LATEX)


def to_latex(table: pd.DataFrame) -> str:
    """A booktabs tabular."""
    formatted = columns(table)
    rows = [[column.label for column in formatted], *zip(*(column.cells for column in formatted), strict=True)]
    head, *body = (" & ".join(latex_text(str(cell)) for cell in row) + r" \\" for row in rows)
    alignment = "".join("r" if column.numeric else "l" for column in formatted)
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])
