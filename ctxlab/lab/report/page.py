"""The report's HTML. Every value is escaped by the template, and the page's own policy forbids any request."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import pandas as pd
from rich.cells import cell_len

from ctxlab.lab import language, plots
from ctxlab.lab.language import say
from ctxlab.lab.report import misses
from ctxlab.lab.results import Result
from ctxlab.lab.results.display import split_headline, unbroken
from ctxlab.lab.results.markup import template
from ctxlab.lab.results.meta import HELD
from ctxlab.lab.results.tables import Column, columns, label, printable, to_csv, to_latex
from ctxlab.lab.results.terms import terms_in

MAX_TABLE_ROWS = 500
_UNSCROLLED_ROWS = 40  # a longer table scrolls in a box of its own
_WRAPPED_CHARS = 24  # a longer text in a table may break between lines


def page(results: Sequence[Result], title: str | None, include_text: bool) -> str:
    css, own_script = ((files(__package__) / f"page.{name}").read_text("utf-8") for name in ("css", "js"))
    sections = []
    for stem, result in zip(stems(results), results, strict=True):
        with language.speaking(result.language):
            sections.append(_section(result, stem, include_text))
    script = "\n".join([own_script, *{each["embed"].script: None for each in sections if each["embed"]}])
    return template(__package__, "page.html").render(
        title=title,
        language=language.current(),
        sections=sections,
        css=css,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        wrapped_chars=_WRAPPED_CHARS,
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
    headline, finding = split_headline(result.finding())
    details, meta = _without_blanks(result.details(), result), result.meta
    command = _runnable(meta.get("command", ""))
    tables, defined = [], set[str]()
    for name, whole in all_tables(result).items():
        table = whole.dropna(axis="columns", how="all")
        terms = terms_in(table, defined)
        defined.update(terms)
        tables.append({**_table(name, table, stem), "terms": terms})
    return {
        "id": stem,
        "title": say(result.title),
        "language": result.language,
        "headline": unbroken(headline),
        "finding": unbroken(finding),
        "embed": result.embed(),
        "figures": [
            {"alt": " ".join(figure.get_suptitle().split()) or label(name), "name": f"{stem}_{slug(name)}", "src": src}
            for name, figure in result.figures().items()
            for src in [_embedded(plots.render(figure, "svg"), "image/svg+xml")]
        ],
        "tables": tables,
        "misses": None if details.empty else misses.arranged(details, result.detail_groups),
        "misses_csv": _embedded(to_csv(details), "text/csv"),
        "text_left_out": bool(meta.get("text_left_out")),
        "text_asked_for": include_text,
        "method": [unbroken(paragraph) for paragraph in printable(result.method()).split("\n\n") if paragraph.strip()],
        "command": command,
        "inputs": re.findall(r"\b(\w+)=\1\b", command),
        "date": meta.get("date"),
        "run": {label(name): _setting(meta[name]) for name in ("hardware", "versions", "settings") if meta.get(name)},
    }


def _runnable(command: str) -> str:
    """A call as a whole program, or a shell command that writes into the reader's own folder."""
    call = re.match(r"(ctxlab[\w.]*)\.\w+\(", command)
    if not call:
        return re.sub(r"(--out[ =]'?)[^\s']*/", r"\1", command)
    command = re.sub(rf"(\w+)={re.escape(repr(HELD))}", r"\1=\1", command)
    return f"import {call[1]}\n\nresult = {command}\nctxlab.report(result, language={language.current()!r})"


def _table(name: str, table: pd.DataFrame, stem: str) -> dict[str, Any]:
    shown = columns(table.head(MAX_TABLE_ROWS))
    names = table.iloc[:MAX_TABLE_ROWS, 0].astype(str)
    palette = plots.colours(names) if table.columns[0] == "strategy" else {}
    return {
        "title": say(name),
        "name": f"{stem}_{slug(name)}",
        "columns": shown,
        "rows": list(zip(map(palette.get, names), zip(*(column.cells for column in shown), strict=True), strict=True)),
        "more": len(table) - len(names),
        "scrolls": len(names) > _UNSCROLLED_ROWS,
        "least_width": sum(map(_least_width, shown)),
        "has_intervals": any(cell.interval for column in shown for cell in column.cells),
        "csv": _embedded(to_csv(table), "text/csv"),
        "tex": _embedded(to_latex(table).encode(), "application/x-tex"),
    }


def _least_width(column: Column) -> float:
    """About how many pixels a column needs. On a screen too narrow for all columns, each row becomes a card."""
    heading = max(map(len, column.label.split()), default=0) + 2
    widths = [max(min(cell_len(cell.text), _WRAPPED_CHARS), 0.8 * len(cell.interval)) for cell in column.cells]
    return 24 + 9.5 * max([heading, *widths])


def _setting(value: Any) -> str:
    if not isinstance(value, dict):
        return printable(value)
    return printable("; ".join(f"{name} {item}" for name, item in value.items() if item not in (None, HELD)))


def _embedded(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
