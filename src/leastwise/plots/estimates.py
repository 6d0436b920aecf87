"""Plots of estimates with their intervals. Each table has `estimate`, `lower` and `upper`."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from leastwise.plots import style

_MOST_ROWS, _MOST_PANELS = 40, 16


def interval_plot(table: pl.DataFrame, title: str, unit: str, zero: bool = True) -> style.Picture:
    """A point and a line for each row, named by the first column."""
    title += f" (the first {_MOST_ROWS} of {len(table):,})" * (len(table) > _MOST_ROWS)
    table = table.head(_MOST_ROWS)
    figure, (axes,) = style.new_figure(size=(6.4, 1.1 + 0.26 * max(len(table), 2)))
    places, look = -np.arange(len(table)), style.nth_look(0)
    axes.hlines(
        places, table["lower"].to_numpy(), table["upper"].to_numpy(), look.colour, linewidth=1.7
    )
    axes.plot(table["estimate"].to_numpy(), places, **look.points())
    axes.set_yticks(places, [style.plain(name, 40) for name in table[:, 0]])
    axes.set_ylim(0.4 - max(len(table), 1), 0.6)
    if zero:
        axes.axvline(0, color=style.MUTED, linewidth=1)
    style.label(axes, title, unit)
    return figure


def curve_plot(table: pl.DataFrame, target: str) -> style.Picture:
    """Along the first column or, if that has levels, at each of them."""
    name = table.columns[0]
    if table.dtypes[0] == pl.String or len(table) <= 2:
        return interval_plot(table, f"{target} by {name}", target, zero=False)
    figure, (axes,) = style.new_figure()
    _band(axes, table, name)
    style.label(axes, f"{target} by {name}", name, target)
    return figure


def quantile_plot(table: pl.DataFrame) -> style.Picture:
    """A panel for each `term` against the `quantile`, beside its `least_squares` estimate."""
    terms = table.partition_by("term", maintain_order=True)[:_MOST_PANELS]
    figure, every = style.new_figure(len(terms), 2 if len(terms) < 5 else 4, (3.8, 2.9))
    for axes, own in zip(every, terms, strict=True):
        entries = {"quantile regression": _band(axes, own, "quantile")}
        entries["least squares"] = axes.axhline(own["least_squares"][0], **style.nth_look(1).line())
        style.label(axes, own["term"][0], "quantile", "coefficient")
    style.legend(figure, entries)
    return figure


def _band(axes: Axes, table: pl.DataFrame, across: str) -> object:
    x, estimate, lower, upper = (
        table[name].to_numpy() for name in (across, "estimate", "lower", "upper")
    )
    axes.fill_between(x, lower, upper, **style.nth_look(0).band())
    return axes.plot(x, estimate, **style.nth_look(0).line(markers=len(x) < 25))[0]
