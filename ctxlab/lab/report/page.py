"""The report's HTML. Every value is escaped by the template, and the page's own policy forbids any request."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import pandas as pd
from jinja2 import Environment, StrictUndefined

from ctxlab.lab import plots
from ctxlab.lab.results import Result
from ctxlab.lab.results.tables import columns, label, printable, to_csv, to_latex
from ctxlab.text.words import sentences

MAX_DETAILS = 20  # per group; the rest are in the CSV
MAX_TABLE_ROWS = 500
MAX_DETAIL_CHARS = 600


def page(results: Sequence[Result], title: str | None, include_text: bool) -> str:
    assets = {name: (files(__package__) / f"page.{name}").read_text("utf-8") for name in ("html", "css", "js")}
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(assets["html"]).render(
        title=title,
        sections=[_section(result, stem, include_text) for stem, result in zip(stems(results), results, strict=True)],
        css=assets["css"],
        script=assets["js"],
        script_hash=base64.b64encode(hashlib.sha256(assets["js"].encode()).digest()).decode(),
    )


def slug(name: str) -> str:
    return re.sub(r"\W+", "_", name.lower()).strip("_")[:60]


def stems(results: Sequence[Result]) -> list[str]:
    """A distinct name for each result, for its anchor and its files."""
    seen: Counter[str] = Counter()
    names = []
    for result in results:
        seen[result.kind] += 1
        names.append(slug(result.kind) + (f"_{seen[result.kind]}" if seen[result.kind] > 1 else ""))
    return names


def all_tables(result: Result) -> dict[str, pd.DataFrame]:
    tables = {"Results": result.table(), **result.tables()}
    return {name: _without_blanks(table, result) for name, table in tables.items() if not table.empty}


def _without_blanks(table: pd.DataFrame, result: Result) -> pd.DataFrame:
    left_out = result.text_columns if result.meta.get("text_left_out") else ()
    return table.drop(columns=list(left_out), errors="ignore")


def _section(result: Result, stem: str, include_text: bool) -> dict[str, Any]:
    finding = printable(result.finding()).strip()
    headline = next(iter(sentences(finding)), "")
    details = _without_blanks(result.details(), result)
    nesting = [name for name in result.detail_groups if name in details]
    meta = result.meta
    return {
        "id": stem,
        "title": result.title,
        "headline": headline,
        "finding": finding.removeprefix(headline).strip(),
        "figures": [
            {"alt": " ".join(figure.get_suptitle().split()) or label(name), "name": f"{stem}_{slug(name)}", "src": src}
            for name, figure in result.figures().items()
            for src in [_embedded(plots.render(figure, "svg"), "image/svg+xml")]
        ],
        "tables": [_table(name, table, stem) for name, table in all_tables(result).items()],
        "details": None if details.empty else _nested(details, nesting),
        "details_csv": _embedded(to_csv(details), "text/csv"),
        "text_left_out": bool(meta.get("text_left_out")),
        "text_asked_for": include_text,
        "method": [paragraph for paragraph in printable(result.method()).split("\n\n") if paragraph.strip()],
        "command": meta.get("command"),
        "date": meta.get("date"),
        "run": {label(name): _setting(meta[name]) for name in ("hardware", "versions", "settings") if meta.get(name)},
    }


def _table(name: str, table: pd.DataFrame, stem: str) -> dict[str, Any]:
    shown = columns(table.head(MAX_TABLE_ROWS))
    names = table.iloc[:MAX_TABLE_ROWS, 0].astype(str)
    palette = plots.colours(names) if table.columns[0] == "strategy" else {}
    return {
        "title": name,
        "name": f"{stem}_{slug(name)}",
        "columns": shown,
        "rows": list(zip(map(palette.get, names), zip(*(column.cells for column in shown), strict=True), strict=True)),
        "more": len(table) - len(names),
        "has_intervals": any(cell.interval for column in shown for cell in column.cells),
        "csv": _embedded(to_csv(table), "text/csv"),
        "tex": _embedded(to_latex(table).encode(), "application/x-tex"),
    }


def _nested(details: pd.DataFrame, nesting: Sequence[str]) -> dict[str, Any]:
    """Groups within groups, the largest first below the top level, down to single misses."""
    if not nesting:
        shown = columns(details.head(MAX_DETAILS))
        items = [
            [
                (column.label, _clipped(str(cell)))
                for column, cell in zip(shown, row, strict=True)
                if cell.text.strip("–")
            ]
            for row in zip(*(column.cells for column in shown), strict=True)
        ]
        return {"groups": [], "entries": items, "more": len(details) - len(items)}
    by, *inner = nesting
    groups = list(details.groupby(by, sort=False, dropna=False, observed=True))
    if by != "strategy":
        groups.sort(key=lambda group: -len(group[1]))
    palette = plots.colours(name for name, _ in groups) if by == "strategy" else {}
    largest = max(len(group) for _, group in groups)
    nodes = [
        {
            "label": label(by),
            "name": printable(name),
            "count": len(group),
            "width": round(100 * len(group) / largest),
            "colour": palette.get(name),
            **_nested(group.drop(columns=by), inner),
        }
        for name, group in groups
    ]
    return {"groups": nodes, "entries": [], "more": 0}


def _clipped(text: str) -> str:
    return text if len(text) <= MAX_DETAIL_CHARS else f"{text[:MAX_DETAIL_CHARS]}…"


def _setting(value: Any) -> str:
    if not isinstance(value, dict):
        return printable(value)
    return printable("; ".join(f"{name} {item}" for name, item in value.items() if item is not None))


def _embedded(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
