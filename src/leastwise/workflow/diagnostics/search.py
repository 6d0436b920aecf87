"""The errors of the candidates that the search has already scored. Nothing is fitted here."""

import numpy as np
import polars as pl

from leastwise.workflow.outcome import Outcome
from leastwise.workflow.ranking import best_families

_TUNING = {"method": pl.String, "features": pl.String, "log_target": pl.Boolean}
_TUNING |= {"setting": pl.String, "value": pl.Float64, "score": pl.Float64}
_TUNING |= {"std_error": pl.Float64, "chosen": pl.Boolean}


def tuning_curves(outcome: Outcome) -> pl.DataFrame:
    """Each method's held-out `score` along each `setting`, with its other settings as chosen."""
    contest, losses, metric = outcome.contest, outcome.judge.losses, outcome.options.metric
    scores, errors = (
        np.array([losses.scores(metric), losses.standard_errors(metric)]) * contest.unit
    )
    rows = []
    for number in best_families(outcome.judge, outcome.pick).values():
        family, chosen = contest.candidate(outcome.pick.best[number])
        for name in (name for name in chosen if len(family.values(name)) > 1):
            where = family.method, family.features, family.log, name
            rows += [
                (*where, settings[name], scores[column], errors[column], settings == chosen)
                for column, settings in enumerate(family.grid, contest.starts[number])
                if settings == chosen | {name: settings[name]}
            ]
    return pl.DataFrame(rows, _TUNING, orient="row")


def family_scores(outcome: Outcome) -> pl.DataFrame:
    """The held-out `score` of each method on each feature map and scale of the target."""
    pick, families = outcome.pick, outcome.contest.families
    scores = outcome.judge.losses.scores(outcome.options.metric) * outcome.contest.unit
    rows = [
        (family.method, family.features, family.log, scores[pick.best[k]], k == pick.chosen)
        for k, family in enumerate(families)
    ]
    return pl.DataFrame(rows, ["method", "features", "log_target", "score", "chosen"], orient="row")
