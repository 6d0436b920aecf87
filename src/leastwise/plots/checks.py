"""The usual plots of residuals."""

import numpy as np
import polars as pl
from scipy.special import ndtri

from leastwise.plots import style

_MOST_POINTS, _BINS, _NAMED = 4000, 12, 3


def residual_plots(rows: pl.DataFrame) -> style.Picture:
    """From each row's `row`, `fitted`, `residual`, `standardized_residual` and any `leverage`."""
    rows = rows.filter(pl.col("standardized_residual").is_finite()).sort("standardized_residual")
    rows = rows.with_columns(normal=ndtri((np.arange(len(rows)) + 0.5) / max(len(rows), 1)))
    rows = rows.with_columns(size=pl.col("standardized_residual").abs().sqrt())
    place, step = pl.int_range(pl.len()), len(rows) // _MOST_POINTS + 1
    shown = rows.filter((place % step == 0) | (place < 50) | (place >= len(rows) - 50))
    across = "leverage" if "leverage" in rows.columns else "row"
    panels = (
        ("Is anything left to explain?", "fitted", "residual", "fitted value", "residual"),
        (
            "Is the noise normal?",
            "normal",
            "standardized_residual",
            "normal quantile",
            "standardized residual",
        ),
        ("Is the noise even?", "fitted", "size", "fitted value", "√|standardized residual|"),
        ("Which rows stand out?", across, "standardized_residual", across, "standardized residual"),
    )
    figure, every = style.new_figure(4, 2, (4.4, 3.2))
    for axes, (title, x, y, *labels) in zip(every, panels, strict=True):
        axes.plot(shown[x], shown[y], ".", color=style.POINTS, markersize=4, alpha=0.6)
        style.label(axes, title, *labels)
        if x == "fitted":
            bins = rows.sort(x).group_by(
                place * min(_BINS, len(rows) // 8 + 1) // max(len(rows), 1), maintain_order=True
            )
            trend = bins.agg(pl.col(x, y).mean())
            axes.plot(trend[x], trend[y], color=style.BLUE, linewidth=1.7)
    every[1].axline((0, 0), slope=1, color=style.BLUE, linewidth=1.2)
    pull = pl.col("standardized_residual") ** 2 * (
        pl.col(across) / (1 - pl.col(across)) if across == "leverage" else 1
    )
    for row in rows.top_k(_NAMED, by=pull).iter_rows(named=True):
        at = row[across], row["standardized_residual"]
        every[3].annotate(
            str(row["row"]), at, (3, 3), textcoords="offset points", size=style.SMALL_SIZE
        )
    for axes in every[0], every[3]:
        axes.axhline(0, color=style.RULE, linewidth=1)
    return figure
