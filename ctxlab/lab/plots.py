"""Charts with intervals, in one style. Nothing here touches pyplot or leaves matplotlib's settings changed.

Each helper takes a table in which `x_low` and `x_high`, if present, bound the column `x`. To draw anything else,
start from `chart()` inside a function decorated with `@styled`.
"""

import io
import textwrap
import zlib
from collections.abc import Callable, Iterable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import matplotlib
import numpy as np
import pandas as pd
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from ctxlab.lab.language import say
from ctxlab.lab.results.tables import label, printable
from ctxlab.text.words import has_chinese

P = ParamSpec("P")
T = TypeVar("T")

INK, FAINT = "#1f2933", "#e4e7eb"
# Okabe and Ito's palette and Paul Tol's muted one, both made for colour-blind readers.
COLOURS = {
    "default": "#0072B2",
    "on_device": "#E69F00",
    "service": "#D55E00",
    "bm25": "#009E73",
    "dense": "#CC79A7",
    "summary": "#56B4E9",
    "window": "#888888",
    "truncate": "#C4C4C4",
    "user_only": "#999933",
    "full": "#444444",
    "tuned": "#882255",
    "trim_messages": "#44AA99",
    "langchain_summary": "#AA4499",
    "langmem": "#CC6677",
    "llamaindex": "#117733",
    "mem0": "#997700",
    "user_bm25": "#117733",
    "user_dense": "#AA4499",
    "task_window": "#661100",
    "mask": "#332288",
    "cached_summary": "#44AA99",
    "llmlingua": "#CC6677",
    "fp32": "#444444",
    "fp16": "#0072B2",
    "bf16": "#56B4E9",
    "int8": "#009E73",
    "nf4": "#D55E00",
    "fp4": "#E69F00",
}
_SPARE = ("#332288", "#CC6677", "#AA4499", "#117733", "#997700", "#661100", "#44AA99")
_MARKERS = "osD^vP<X>*"
_LINES = ("-", "--", ":", "-.")
_CJK_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans SC", "Source Han Sans SC", "PingFang SC"),
    *("Hiragino Sans GB", "Microsoft YaHei", "SimHei", "WenQuanYi Micro Hei", "WenQuanYi Zen Hei"),
)


@cache
def _style() -> Any:
    present = {font.name for font in font_manager.fontManager.ttflist}
    chinese = [name for name in _CJK_FONTS if name in present][:1]
    return {
        "font.family": ["DejaVu Sans", *chinese],
        "font.size": 10.5,
        "text.parse_math": False,  # a $ in a label is a dollar
        "text.usetex": False,
        **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
        **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False),
        **dict.fromkeys(("figure.facecolor", "axes.facecolor", "savefig.facecolor"), "white"),
        "axes.edgecolor": "#9aa5b1",
        "axes.axisbelow": True,
        "axes.grid": True,
        "grid.color": FAINT,
        "legend.fontsize": 9.5,
        "svg.fonttype": "path" if chinese else "none",  # with no font here, the viewer's own shows Chinese
        "svg.hashsalt": "ctxlab",
    }


def styled(function: Callable[P, T]) -> Callable[P, T]:
    """Run a drawing function in ctxlab's style."""

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        with matplotlib.rc_context(_style()):
            return function(*args, **kwargs)

    return wrapper


class Chart(Figure):
    """A figure that keeps its style when saved (ticks are made late), and shows itself in a notebook."""

    savefig = styled(Figure.savefig)

    def _repr_png_(self) -> bytes:
        return render(self, "png", dpi=110)


def render(figure: Figure, extension: str, dpi: int = 200) -> bytes:
    """The figure as svg, png or pdf, with no date in it, so that equal data gives an equal file."""
    buffer = io.BytesIO()
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(extension)
    figure.savefig(buffer, format=extension, dpi=dpi, metadata=undated)
    return buffer.getvalue()


def colours(names: Iterable[object]) -> dict[Any, str]:
    """A colour per name. Built-in strategies and precisions have their own; others move only to avoid a clash."""
    unique = list(dict.fromkeys(names))
    chosen = {name: COLOURS[own] for name in unique if (own := _variant(name)[0]) in COLOURS}
    for name in sorted((name for name in unique if name not in chosen), key=str):
        start = zlib.crc32(printable(name).encode()) % len(_SPARE)
        family = str(name).partition(":")[0]  # as in bm25:b=0.3
        order = (*([COLOURS[family]] if family in COLOURS else []), *_SPARE[start:], *_SPARE[:start])
        chosen[name] = next((colour for colour in order if colour not in chosen.values()), order[0])
    return chosen


def _variant(name: object) -> tuple[str, str]:
    """A series such as "nf4, cold" keeps the colour of its first part, and the rest sets the style of its line."""
    own, _, variant = str(name).partition(", ")
    return (own, variant) if own in COLOURS else (str(name), "")


@styled
def chart(title: str, xlabel: str = "", ylabel: str = "", height: float = 3.7) -> tuple[Figure, Axes]:
    """An empty chart, narrow enough to be read on a phone."""
    figure = Chart(figsize=(5.8, height), layout="constrained")
    title = printable(say(title))
    figure.suptitle(
        textwrap.fill(title, 32 if has_chinese(title) else 54), x=0.012, ha="left", fontweight="bold", fontsize=11.5
    )
    axes = figure.add_subplot()
    axes.set(xlabel=say(xlabel), ylabel=say(ylabel))
    return figure, axes


@styled
def bars(table: pd.DataFrame, by: str, x: str, *, title: str, xlabel: str = "", percent: bool = False) -> Figure:
    """A horizontal bar per row, in the table's order, with its interval and its value."""
    figure, axes = chart(title, xlabel or label(x), height=1.35 + 0.35 * max(len(table), 3))
    values, palette = _numbers(table[x]), colours(table[by])
    places, errors = np.arange(len(table)), _errors(table, x)
    known = by != "field" and table[by].isin(COLOURS).any()  # the policy field "window" is no strategy
    fills = [palette[name] if known else COLOURS["default"] for name in table[by]]
    axes.barh(places, np.nan_to_num(values), 0.56, color=fills)
    # The interval runs under the bar, which leaves the bar's end to its label.
    axes.errorbar(values, places + 0.38, xerr=errors, fmt="none", ecolor=INK, elinewidth=0.9, capsize=1.8)
    for place, value in zip(places, values, strict=True):
        text = "n/a" if np.isnan(value) else f"{value:z.0%}" if percent else _number(value)
        end = max(0.0, np.nan_to_num(value))
        axes.annotate(text, (end, place), (4, 0), textcoords="offset points", va="center", annotation_clip=False)
    axes.set_yticks(places, [_short(name) for name in table[by]])
    axes.tick_params(axis="y", length=0)
    axes.yaxis.grid(False)
    axes.margins(x=0.12, y=0.02)
    axes.invert_yaxis()
    format_axis(axes.xaxis, percent)
    return figure


@styled
def lines(
    table: pd.DataFrame,
    x: str,
    y: str,
    by: str | None = None,
    *,
    title: str,
    xlabel: str = "",
    ylabel: str = "",
    percent: bool = False,
    log: str = "",
    joined: bool = True,
) -> Figure:
    """A series per value of `by`, with intervals. `x` may be text; `log` is "x", "y" or "xy".

    With `joined=False` it is a scatter plot.
    """
    groups = list(table.groupby(by, sort=False, observed=True)) if by else [("default", table)]
    figure, axes = chart(title, xlabel or label(x), ylabel or label(y), 3.6 + 0.22 * bool(by) * -(-len(groups) // 3))
    palette = colours(name for name, _ in groups)
    numeric = pd.api.types.is_numeric_dtype(table[x]) and not pd.api.types.is_bool_dtype(table[x])
    steps = list(dict.fromkeys(table[x]))
    handles, variants = [], list(dict.fromkeys(_variant(name)[1] for name, _ in groups))
    for number, (name, group) in enumerate(groups):
        group = group.sort_values(x) if numeric else group
        dodge = (number - (len(groups) - 1) / 2) * 0.3 / len(groups)
        places = _numbers(group[x]) if numeric else np.array([steps.index(step) + dodge for step in group[x]])
        values, colour, front = _numbers(group[y]), palette[name], 3 if name == "default" else 2
        across = _errors(group, x) if f"{x}_low" in group else None
        muted = len(groups) > 5 and "default" in palette and name != "default"  # in a crowd, the subject stands out
        whiskers = axes.errorbar(places, values, _errors(group, y), across, "none", ecolor=colour, elinewidth=1.1)
        for whisker in whiskers.lines[2]:
            whisker.set_alpha(0.25 if muted and joined else 0.55)
            if numeric and joined:  # side by side, so that none hides another
                whisker.set_transform(axes.transData + ScaledTranslation(dodge / 3, 0, figure.dpi_scale_trans))
        shape = _MARKERS[number % len(_MARKERS)] + _LINES[variants.index(_variant(name)[1]) % len(_LINES)] * joined
        size = 7 if not joined else 4 if muted else 5.5
        handles += axes.plot(places, values, shape, color=colour, ms=size, lw=1 if muted else 1.9, zorder=front)
    axes.set(xscale="log" if "x" in log else "linear", yscale="log" if "y" in log else "linear")
    format_axis(axes.yaxis, percent)
    if not numeric:
        axes.set_xticks(range(len(steps)), [textwrap.fill(_short(step), max(8, 50 // len(steps))) for step in steps])
    else:
        format_axis(axes.xaxis, False)
        if joined and "x" in log and len(steps) <= 8:
            axes.set_xticks(steps)
    if by and groups:
        names = [_short(name) for name, _ in groups]
        figure.legend(handles, names, loc="outside lower center", ncols=3 if max(map(len, names)) < 17 else 2)
    return figure


def _numbers(column: pd.Series) -> Any:
    return column.to_numpy(dtype=float, na_value=np.nan)


def _errors(table: pd.DataFrame, name: str) -> Any:
    values = _numbers(table[name])
    if f"{name}_low" not in table:
        return np.full((2, len(table)), np.nan)
    return np.maximum([values - _numbers(table[f"{name}_low"]), _numbers(table[f"{name}_high"]) - values], 0)


def _number(value: float, _position: object = None) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.3g}"


def _short(name: object) -> str:
    text = " ".join(printable(name).split())
    return text if len(text) <= 28 else f"{text[:27]}…"


def format_axis(axis: Axis, percent: bool) -> None:
    def share(value: float, _position: object) -> str:
        return "" if value > 1.001 else f"{round(value * 100, 1):zg}%"

    axis.set_major_formatter(ticker.FuncFormatter(share if percent else _number))
    axis.set_minor_formatter(ticker.NullFormatter())
    if axis.get_scale() == "log":
        low, high = axis.get_view_interval()
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
