"""Text, tables and charts as one output of a notebook, which reads the same after it is saved and opened again."""

import base64
import re
from typing import TYPE_CHECKING, Any

import pandas as pd
from markupsafe import Markup, escape

from ctxlab.lab.language import closed_up
from ctxlab.lab.results import tables
from ctxlab.lab.results.markup import template
from ctxlab.lab.results.terms import terms_in

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_ROWS = 30
_SENTENCE = re.compile(r".*?(?:。|[.!?](?=\s)|\n)")
# A number with its interval or unit, which a line must not break.
_QUANTITY = re.compile(r"[-+]?\d[\d,.]*%?(?: \[[-+\d.,% ]{1,30}\]| (?:ms|s|MB|GB|tokens|points)\b)")


class Display:
    """Shows paragraphs, tables and charts in a notebook, as a result shows its own.

    Args:
        parts: Texts, DataFrames and figures, in order. A table gets percentages, intervals and its terms' definitions.
        headline: Set the first sentence of each text in bold.

    >>> Display("It kept more.", pd.DataFrame({"strategy": ["bm25"], "evidence_recall": [0.5]}))
    It kept more.
    <BLANKLINE>
    Strategy Evidence recall
        bm25             50%
    """

    def __init__(self, *parts: "str | pd.DataFrame | Figure", headline: bool = False) -> None:
        self.parts, self.headline = parts, headline

    def __repr__(self) -> str:
        return "\n\n".join(
            tables.printable(part) if isinstance(part, str) else tables.readable(part).to_string(index=False)
            for part in self.parts
            if isinstance(part, str | pd.DataFrame)
        )

    def _repr_html_(self) -> str:
        return template(__package__, "display.html").render(parts=list(map(self._prepared, self.parts)))

    def _prepared(self, part: "str | pd.DataFrame | Figure") -> dict[str, Any]:
        if isinstance(part, str):
            first, rest = split_headline(part) if self.headline else ("", tables.printable(part))
            return {"kind": "text", "headline": unbroken(first), "paragraphs": map(unbroken, rest.split("\n\n"))}
        if isinstance(part, pd.DataFrame):
            columns = tables.columns(part.head(MAX_ROWS))
            rows = list(zip(*(column.cells for column in columns), strict=True))
            more, terms = len(part) - len(rows), terms_in(part)
            return {"kind": "table", "columns": columns, "rows": rows, "more": more, "terms": terms}
        from ctxlab.lab.plots import render

        image = base64.b64encode(render(part, "png", dpi=110)).decode()
        return {"kind": "chart", "alt": " ".join(part.get_suptitle().split()), "image": image}


def split_headline(finding: str) -> tuple[str, str]:
    """The first sentence, and the rest."""
    finding = tables.printable(finding).strip()
    headline = first[0] if (first := _SENTENCE.match(finding)) else finding
    return headline, finding.removeprefix(headline).strip()


def unbroken(text: str) -> Markup:
    """The text as HTML, in which no line ends inside a quantity."""
    return Markup(_QUANTITY.sub(r'<span style="white-space:nowrap">\g<0></span>', str(escape(closed_up(text)))))
