"""The errors of the candidates that the search has already scored. Nothing is fitted here."""

import numpy as np
import polars as pl

from leastwise.maps import MAPS
from leastwise.selection.outcome import Outcome

_TUNING = {"method": pl.String, "features": pl.String, "log_target": pl.Boolean}
_TUNING |= {"setting": pl.String, "value": pl.Float64, "score": pl.Float64}
_TUNING |= {"std_error": pl.Float64, "chosen": pl.Boolean}


def tuning_curves(outcome: Outcome) -> pl.DataFrame:
    """Each method's held-out `score` along each `setting`, with its other settings as chosen."""
    selection, metric, rows = outcome.selection, outcome.options.metric, []
    found, losses = selection.scores, selection.selector.losses
    scores, errors = np.array([losses.scores(metric), losses.standard_errors(metric)]) * found.unit
    for number in selection.selector.each_methods_best(selection.choice):
        spec, chosen = found.candidate(selection.choice.best[number])
        for name in (name for name in chosen if len(spec.axes[name]) > 1):
            where = spec.method.name, spec.map.name, spec.log, name
            rows += [
                (*where, settings[name], scores[column], errors[column], settings == chosen)
                for column, settings in enumerate(spec.grid, found.starts[number])
                if settings == chosen | {name: settings[name]}
            ]
    return pl.DataFrame(rows, _TUNING, orient="row")


def map_scores(outcome: Outcome) -> pl.DataFrame:
    """The held-out `score` of each method on each feature map and scale of the target."""
    found, choice = outcome.selection.scores, outcome.selection.choice
    scores = outcome.selection.selector.losses.scores(outcome.options.metric) * found.unit
    rows = [
        (spec.method.name, spec.map.name, spec.log, scores[choice.best[k]], k == choice.chosen)
        for k, spec in enumerate(found.specifications)
        if spec.map.name in MAPS
    ]
    table = pl.DataFrame(
        rows, ["method", "features", "log_target", "score", "chosen"], orient="row"
    )
    # Of a method's variants, the chosen one stands for it, or else the best.
    standing = pl.struct(~pl.col("chosen"), "score").rank("ordinal").over(table.columns[:3])
    return table.filter(standing == 1)
