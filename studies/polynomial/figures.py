"""Fitted curves, drawn over the samples."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leastwise.plots import style
from studies.page import num
from studies.polynomial.samples import SHARES, Samples


def fits_figure(samples: Samples, models: dict[str, Any], marked: Any = ()) -> Figure:
    """A panel for each fit, and a last one for their differences from the truth."""
    figure, (*panels, gaps) = style.new_figure(len(models) + 1, 3, (3.3, 2.7), sharex=True)
    x, lines = samples.grid[:, 0], {}
    for panel, (name, model) in zip(panels, models.items(), strict=True):
        look, entries = style.METHOD_LOOKS[name], backdrop(panel, samples, samples)
        fit = model.predict(samples.grid)
        panel.plot(x, fit, color=look.colour, linewidth=2)
        (lines[name],) = gaps.plot(x, fit - samples.curve, **look.line())
        if len(marked):
            where = samples.X[marked, 0], samples.y[marked]
            (entries["outliers"],) = panel.plot(*where, "x", color=style.INK)
        if name == "bayesian":
            band = model.predict(samples.grid, return_std=True, noise=False)[1]
            shade: dict[str, Any] = look.band() | {"alpha": 0.35}
            entries["Bayesian band"] = panel.fill_between(x, fit - band, fit + band, **shade)
            gaps.fill_between(x, fit - band - samples.curve, fit + band - samples.curve, **shade)
        style.label(panel, f"{name}: MSE {num(samples.error(model))}", "x", "y")
    gaps.axhline(0, color=style.INK, linewidth=0.8)
    style.label(gaps, "Fit minus truth", "x", "difference")
    style.legend(figure, entries | lines)
    return figure


def subsets_figure(samples: Samples, sizes: list[int], seed: int) -> Figure:
    figure, panels = style.new_figure(5 * len(sizes), 5, (2.05, 1.9), sharex=True, sharey=True)
    random = np.random.default_rng(seed)
    orders = [random.permutation(len(samples.y)) for _ in range(12)]
    for row, size in enumerate(sizes):
        subsets = [samples.subset(np.sort(order[:size])) for order in orders]
        fits = [subset.fit() for subset in subsets]
        for panel, name in zip(panels[5 * row :], fits[0], strict=False):
            first, *others = (models[name].predict(samples.grid) for models in fits)
            colour = style.METHOD_LOOKS[name].colour
            panel.plot(samples.grid, np.transpose(others), color=colour, alpha=0.25, linewidth=0.7)
            entries = backdrop(panel, subsets[0], samples)
            panel.plot(samples.grid, first, color=colour, linewidth=2)
            style.label(panel, "" if row else name, "x" if size == sizes[-1] else "")
        style.label(panels[5 * row], y=f"{size} samples ({SHARES[row]:.0%})")
    style.legend(figure, entries)
    return figure


def backdrop(panel: Axes, shown: Samples, whole: Samples) -> dict[str, Any]:
    (points,) = panel.plot(shown.X, shown.y, "o", color=style.POINTS, markersize=3)
    (curve,) = panel.plot(whole.grid, whole.curve, color=style.INK, linewidth=0.8)
    values = np.r_[whole.y, whole.curve]
    panel.set_ylim(values.min() - 0.1 * np.ptp(values), values.max() + 0.1 * np.ptp(values))
    return {"samples": points, "true curve": curve}
