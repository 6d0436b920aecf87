"""A figure for each experiment, under its name, drawn from its result."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from leastwise.plots import style
from leastwise.plots.style import Look, label, legend, log_scale, looks, new_figure, plain
from leastwise.text import number

_PANEL = 3.4, 3.5
_NAMED_PATHS = 6
_MOST_PATHS = 200
_AXIS_NAMES = {
    "penalty": "Penalty λ",
    "bandwidth": "Bandwidth τ",
    "prior_variance": "Prior variance α",
    "noise_variance": "Noise variance σ²",
}
_PARTS = {
    "squared_bias": ("squared bias", style.nth_look(3)),
    "variance": ("variance", Look(style.BLUE, "s", (5, 2))),
}


def learning_curve(found: Any) -> Figure:
    figure, (mean, typical, training) = new_figure(3, size=_PANEL, sharex=True)
    lines = _lines(mean, found.table, "size", "test_error")
    _medians(typical, found.table, "size")
    _lines(training, found.table, "size", "train_error")
    titles = "Held out: mean", "Held out: median, 10–90%", "Training: mean"
    sizes = found.table["size"].unique().to_list()
    for axes, title in zip(figure.axes, titles, strict=True):
        label(axes, title, "Training rows", found.metric.upper())
        if max(sizes) > 10 * min(sizes):
            log_scale(axes, "x")
        else:
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if _error_scale(typical, found.table["test_median"]):  # A wild band would flatten the lines.
        highest = found.table["test_median"].drop_nulls().to_numpy().max()
        typical.set_ylim(top=min(typical.get_ylim()[1], 5 * highest))
    _error_scale(mean, found.table["test_error"])
    training.set_ylim(bottom=0)
    legend(figure, lines)
    return figure


def outlier_sensitivity(found: Any) -> Figure:
    figure, (error, damage) = new_figure(2, size=(4.6, 3.6), sharex=True)
    lines = _medians(error, found.table, "share")
    _lines(damage, found.table, "share", "damage")
    spoilt = "Share of training targets spoilt"
    label(error, "Held out: median, 10–90%", spoilt, found.metric.upper())
    label(damage, "Damage", spoilt, f"Mean {found.metric.upper()} ÷ its clean value")
    _error_scale(error, found.table["test_median"])
    _error_scale(damage, found.table["damage"])
    error.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    legend(figure, lines)
    return figure


def complexity(found: Any) -> Figure:
    table, metric = found.table, found.metric.upper()
    panels = [("train_error", "Training", metric), ("test_error", "Held out", metric)]
    if found.coefficients is not None:
        panels.append(("coefficient_norm", "Size of the coefficients", "‖θ‖"))
    figure, axes = new_figure(len(panels), size=_PANEL, sharex=True)
    for panel, (column, title, unit) in zip(axes, panels, strict=True):
        lines = _lines(panel, table, "degree", column)
        label(panel, title, "Degree", unit)
        _error_scale(panel, table[column])
    best = table.filter("best")
    lines["least held-out error"] = _ring(axes[1], best["degree"], best["test_error"])
    axes[0].xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(figure, lines)
    return figure


def tuning_curves(found: Any) -> Figure:
    """A row for each method: its errors, and beside them its coefficient paths."""
    methods = list(_by_method(found.table))
    tuned = [method for method in methods if method[1]["parameter"][0] is not None]
    columns = 1 if found.coefficients is None else 2
    size = (6.4, 3.6) if columns == 1 else (5.0, 3.0 if len(tuned) > 1 else 3.6)
    figure, axes = new_figure(columns * len(tuned), columns, size)
    entries: dict[str, Any] = {}
    for place, (name, rows, look) in enumerate(tuned):
        panel, best = axes[columns * place], rows.filter("best")
        x, error, margin = (rows[c].to_numpy() for c in ("value", "test_error", "test_std_error"))
        panel.plot(x, error, color=look.colour, linewidth=2.2)
        panel.fill_between(x, error - margin, error + margin, **look.band())
        (entries["held out"],) = panel.plot([], [], color=style.INK, linewidth=2.2)
        (entries["training"],) = panel.plot(x, rows["train_error"], color=style.POINTS, lw=1)
        entries["least held-out error"] = _ring(panel, best["value"], best["test_error"])
        for other, flat, its_look in methods:
            if flat["parameter"][0] is None:
                line = panel.axhline(flat["test_error"][0], **its_look.line() | {"linewidth": 1})
                entries[f"{other}, held out"] = line
        parameter = _AXIS_NAMES.get(rows["parameter"][0], rows["parameter"][0])
        title = f"{name}: best at {number(best['value'][0], 3)}"
        label(panel, title, parameter, found.metric.upper())
        _parameter_scale(panel, x)
        if _error_scale(panel, rows["test_error"]):  # Training error may fall to rounding.
            lowest = max(rows["train_error"].to_numpy().min(), error.min() / 30)
            panel.set_ylim(bottom=0.8 * min(lowest, error.min()))
        if found.coefficients is not None:
            beside = axes[columns * place + 1]
            paths = found.coefficients.filter(pl.col("method") == name)
            beside.set_visible(not paths.is_empty())
            if not paths.is_empty():
                _paths(beside, paths, best["value"][0])
                label(beside, "Coefficient paths", parameter, "Coefficient × sd of term")
                _parameter_scale(beside, x)
    legend(figure, entries)
    return figure


def evidence_surface(found: Any) -> Figure:
    methods = list(_by_method(found.table))
    figure, axes = new_figure(len(methods), 2, (5.6, 4.0))
    for panel, (name, rows, look) in zip(axes, methods, strict=True):
        best, grid = rows.filter("best").row(0, named=True), ("prior_variance", "noise_variance")
        priors, noises = (rows[column].unique().sort().to_numpy() for column in grid)
        fall = best["log_evidence"] - rows["log_evidence"].to_numpy()
        title = f"{name}: peak at α = {best[grid[0]]:.3g}, σ² = {best[grid[1]]:.3g}"
        if min(len(priors), len(noises)) == 1:
            varied = grid[len(priors) == 1]
            panel.plot(rows[varied], rows["log_evidence"], **look.line(markers=True))
            _ring(panel, [best[varied]], [best["log_evidence"]])
            label(panel, title, _AXIS_NAMES[varied], "Log evidence")
            log_scale(panel, "x")
            continue
        filled = panel.contourf(
            priors,
            noises,
            fall.reshape(len(priors), -1).T,
            [0, 1, 2, 3, 5, 10, 15, 20, 30],
            cmap=f"{style.COLOUR_MAP}_r",
            extend="max",
        )
        _ring(panel, [best[grid[0]]], [best[grid[1]]])
        label(panel, title, *(_AXIS_NAMES[column] for column in grid))
        log_scale(panel, "xy")
        bar = figure.colorbar(filled, ax=panel)
        bar.ax.tick_params(labelsize=style.SMALL_SIZE, labelcolor=style.MUTED)
        label(bar.ax, y="Log evidence below the peak")
    return figure


def bias_variance(found: Any) -> Figure:
    table = found.table
    figure, (axes,) = new_figure(size=(7.0, 1.3 + 0.36 * len(table)))
    places, left = np.arange(len(table)), np.zeros(len(table))
    bars = {}
    colours = {name: look.colour for name, look in _PARTS.values()}
    for name, colour in {"noise": style.RULE, **colours}.items():
        width = table[name.replace(" ", "_")].to_numpy().clip(0)
        hatch = "////" if name == "squared bias" else None
        bars[name] = axes.barh(places, width, 0.66, left, color=colour, hatch=hatch, ec="white")
        left = left + width
    totals = [number(total, 3) for total in table["expected_error"]]
    axes.bar_label(bars["variance"], totals, padding=4, size=style.SMALL_SIZE, color=style.INK)
    axes.set_yticks(places, [plain(name, 32) for name in table["method"]])
    axes.set_xlim(0, 1.1 * left.max() or 1)
    axes.invert_yaxis()
    axes.grid(False, axis="y")
    label(axes, "Where the error comes from", "Expected squared error on a new target")
    legend(figure, bars)
    return figure


def regularised_mean(found: Any) -> Figure:
    table, best = found.table, found.table.filter("best")
    figure, (axes,) = new_figure(size=(6.8, 4.2))
    sparse = table.gather_every(max(len(table) // 15, 1))
    entries: dict[str, Any] = {}
    total = "expected error", Look(style.INK, "o", ())
    for column, (name, look) in {"expected_error": total, **_PARTS}.items():
        (entries[name],) = axes.plot(table["penalty"], table[column], **look.line())
        axes.plot(sparse["penalty"], sparse[f"simulated_{column}"], "o", color=look.colour, ms=4)
    (entries["simulated"],) = axes.plot([], [], "o", color=style.INK, ms=4)
    optimum = f"least at λ = {number(best['penalty'][0], 3)}"
    entries[optimum] = _ring(axes, best["penalty"], best["expected_error"])
    label(axes, "The regularised mean", _AXIS_NAMES["penalty"], "Squared error in estimating μ")
    legend(figure, entries)
    return figure


def _by_method(table: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame, Look]]:
    for name, look in looks(table["method"]).items():
        yield name, table.filter(pl.col("method") == name), look


def _lines(axes: Axes, table: pl.DataFrame, x: str, y: str) -> dict[str, Any]:
    return {
        name: axes.plot(rows[x], rows[y].to_numpy(), **look.line(markers=True))[0]
        for name, rows, look in _by_method(table)
    }


def _medians(axes: Axes, table: pl.DataFrame, x: str) -> dict[str, Any]:
    for _, rows, look in _by_method(table):
        low, high = rows["test_p10"].to_numpy(), rows["test_p90"].to_numpy()
        axes.fill_between(rows[x], low, high, **look.band()).set_alpha(0.1)
    return _lines(axes, table, x, "test_median")


def _ring(axes: Axes, x: Any, y: Any) -> Any:
    return axes.plot(x, y, "o", markersize=10, color=style.INK, fillstyle="none", zorder=3)[0]


def _error_scale(axes: Axes, errors: pl.Series) -> bool:
    """Go logarithmic where the errors span more than a decade, and say whether they do."""
    values = errors.drop_nulls().to_numpy()
    wide = bool(len(values) and 0 < 10 * values.min() < values.max())
    if wide:
        log_scale(axes, "y")
    return wide


def _parameter_scale(axes: Axes, values: Any) -> None:
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if len(sizes) and sizes.max() > 20 * sizes.min():
        if values.min() > 0:
            log_scale(axes, "x")
        else:
            axes.set_xscale("symlog", linthresh=sizes.min())


def _paths(axes: Axes, paths: pl.DataFrame, best: float) -> None:
    """Name the terms that matter most at the best value, and draw the others in grey."""
    values, rows = np.unique(paths["value"], return_inverse=True)
    terms, columns = np.unique(paths["term"].to_numpy(), return_inverse=True)
    effects = np.zeros((len(values), len(terms)))  # A parameter such as the degree adds terms.
    effects[rows, columns] = paths["effect"]
    ranked = np.lexsort([-np.abs(effects).max(axis=0), -np.abs(effects[values == best][0])])
    if len(others := ranked[_NAMED_PATHS:_MOST_PATHS]):
        axes.plot(values, effects[:, others], color=style.RULE, linewidth=0.8)
    named = {
        terms[term]: axes.plot(values, effects[:, term], **style.nth_look(n).line())[0]
        for n, term in enumerate(ranked[:_NAMED_PATHS])
    }
    axes.axvline(best, color=style.INK, linewidth=0.7)
    legend(axes, named, loc="center left", bbox_to_anchor=(1, 0.5))
