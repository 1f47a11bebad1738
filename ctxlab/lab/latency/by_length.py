"""What a longer chat costs in facts and in waiting, for the full history and for the compressed prompt."""

import pandas as pd
from matplotlib.figure import Figure

from ctxlab.lab.plots import Chart, colours, format_axis, styled

_CONTEXTS = {"full": ("full history", "o-"), "layered": ("compressed", "s--")}


@styled
def side_by_side(table: pd.DataFrame) -> Figure:
    """`table` is that of `Latency.against`. Colour shows the precision, and the line's style the context."""
    figure = Chart(figsize=(9, 4), layout="constrained")
    kept, waits = figure.subplots(1, 2, sharex=True)
    palette = colours(table.precision)
    for (context, precision), rows in table.groupby(["context", "precision"], sort=False):
        name, shape = _CONTEXTS[str(context)]
        colour = palette[precision]
        kept.plot(rows.length, rows.consistency, shape, color=colour)
        kept.fill_between(rows.length, rows.consistency_low, rows.consistency_high, color=colour, alpha=0.1, lw=0)
        waits.plot(rows.length, rows.cold_s, shape, color=colour, label=f"{precision}, {name}")
    titles = ("Facts answered correctly", "Seconds to the first token, cold")
    for axes, title in zip((kept, waits), titles, strict=True):
        axes.set_title(title, loc="left", fontweight="bold")
        axes.set(xscale="log", xlabel="Length of the chat (tokens)", ylim=(0, 1.03 if axes is kept else None))
        format_axis(axes.xaxis, percent=False)
        format_axis(axes.yaxis, percent=axes is kept)
        axes.set_xticks(sorted(table.length.unique()))
    figure.legend(loc="outside lower center", ncols=4)
    return figure
