"""The base of every experiment's result: a log of rows, from which tables, charts and words are derived."""

import gzip
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd
from rich.console import Group
from rich.text import Text

from ctxlab.errors import InputError, unknown
from ctxlab.lab.cache import plain, write_whole
from ctxlab.lab.language import closed_up, current, say, speaking
from ctxlab.lab.results import tables
from ctxlab.lab.results.display import Display
from ctxlab.lab.results.markup import Embed
from ctxlab.lab.results.meta import scrub

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = 1
KINDS: dict[str, type["Result"]] = {}


class Result(ABC):
    """What a verb returns. A subclass adds no state, so `rows` and `meta` are all that is saved.

    Text from transcripts goes only in the columns named in `text_columns`, never in `meta`. It is left out of
    every file unless the user asks for it, or `meta["synthetic"]` says that it is nobody's. Mark columns of
    shares with `tables.percentages`.

    A subclass writes three methods, and gets saving, display and reports:

    >>> class Sizes(Result):
    ...     kind, title = "sizes", "Prompt sizes"
    ...
    ...     def table(self):
    ...         return self.rows.groupby("strategy", as_index=False)["prompt_tokens"].max()
    ...
    ...     def finding(self):
    ...         return f"The largest prompt has {self.rows['prompt_tokens'].max():,} tokens."
    ...
    ...     def method(self):
    ...         return "Each prompt was counted."
    >>> Sizes([{"strategy": "window", "prompt_tokens": 1200}], meta={}).finding()
    'The largest prompt has 1,200 tokens.'
    """

    kind: ClassVar[str]  # the module of ctxlab.lab that defines it: "latency", or "latency.cache" for a second one
    title: ClassVar[str]
    text_columns: ClassVar[tuple[str, ...]] = ()
    detail_groups: ClassVar[tuple[str, ...]] = ()  # the columns of details() that a reader opens, outermost first

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    def __init__(self, rows: pd.DataFrame | Iterable[Mapping[str, Any]], meta: Mapping[str, Any]) -> None:
        self.rows = (rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows))).reset_index(drop=True)
        self.meta: dict[str, Any] = scrub(meta)

    @abstractmethod
    def finding(self) -> str:
        """The answer in plain words. The first sentence is the headline, so keep it short."""

    @abstractmethod
    def table(self) -> pd.DataFrame:
        """The headline table. Columns `x`, `x_low` and `x_high` are shown as one value with its interval."""

    @abstractmethod
    def method(self) -> str:
        """How it was measured, in paragraphs separated by blank lines."""

    def figures(self) -> dict[str, "Figure"]:
        """Charts by file name (`recall_by_depth`), the main one first."""
        return {}

    def tables(self) -> dict[str, pd.DataFrame]:
        """Further tables by title."""
        return {}

    def details(self) -> pd.DataFrame:
        """A row for each miss. A report shows the columns `out_of` and `advice`, if present, beside each count."""
        return pd.DataFrame()

    def latex(self) -> str:
        """The headline table as a booktabs tabular."""
        return tables.to_latex(self.table())

    def embed(self) -> Embed | None:
        """A live view, which a report shows before the charts."""
        return None

    @property
    def language(self) -> str:
        """The language being spoken, or English for a kind of result whose title has no translation."""
        return "en" if say(self.title).isascii() else current()

    @property
    def df(self) -> pd.DataFrame:
        """The rows from which all else is derived."""
        return self.rows

    def plot(self, name: str | None = None) -> "Figure":
        """The main chart, or the one that has this `name` in `figures()`."""
        figures = self.figures()
        if not figures:
            raise InputError(f"this {self.kind} result has nothing to plot")
        if name is not None and name not in figures:
            raise InputError(unknown("figure", name, figures))
        return figures[name or next(iter(figures))]

    def shareable(self, include_text: bool = False) -> Self:
        """A copy for others to see: text blank and conversations numbered, or else text without its credentials."""
        from ctxlab.redact import redact

        if self.meta.get("synthetic") or self.meta.get("text_left_out"):
            return self
        rows = self.rows.copy()
        texts = [name for name in self.text_columns if name in rows]
        if include_text:
            for name in [*texts, *rows.columns.intersection(["conversation"])]:
                rows[name] = rows[name].map(lambda value: _map_text(redact, value))
            return type(self)(rows, self.meta)
        rows[texts] = ""
        if "conversation" in rows:  # an id can be a title or a customer's name
            numbers = pd.factorize(rows["conversation"])[0]
            rows["conversation"] = [f"#{number + 1}" if number >= 0 else None for number in numbers]
        return type(self)(rows, {**self.meta, "text_left_out": bool(texts)})

    def save(self, path: str | PathLike[str], *, include_text: bool = False) -> Path:
        """Write the result as gzipped JSON, for `ctxlab.load` and `ctxlab report`.

        Args:
            path: The file; name it `.json.gz`.
            include_text: Keep the transcripts' text, less its secrets, in a file that only you can read.
        """
        shared = self.shareable(include_text)
        cells = shared.rows.astype(object).where(shared.rows.notna(), None)
        content = {"format": FORMAT, "kind": self.kind, "meta": shared.meta, "rows": cells.to_dict("list")}
        encoded = json.dumps(content, separators=(",", ":"), default=plain).encode()
        return write_whole(path, gzip.compress(encoded, mtime=0), private=include_text)

    def __repr__(self) -> str:
        return repr(Display(self.finding(), self.table()))

    def __rich__(self) -> Group:
        with speaking(self.language):
            finding = Text(closed_up(tables.printable(self.finding())), style="bold")
            return Group(tables.for_terminal(self.table()), finding)

    def _repr_html_(self) -> str:
        main_chart = list(self.figures().values())[:1]
        return Display(self.finding(), self.table(), *main_chart, headline=True)._repr_html_()


def _map_text(change: Any, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_map_text(change, item) for item in value]
    return change(value) if isinstance(value, str) else value
