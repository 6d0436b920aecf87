"""How much a prediction is in doubt for its level: one that is known, and one that is not."""

import numpy as np

from leastwise.columns.labelled import Labelled
from leastwise.model.predictor import Predictor
from leastwise.model.random_effects import LevelEffects

_BUDGET, _FEWEST_ROWS, _MOST_ROWS = 2e8, 30, 1000
_FEWEST_LEVELS = 10  # A category of fewer has most likely shown them all.
_WORTH_SAYING = 1.15
_DRAWN = 0.7  # Counts drawn at random have at least this variance for their mean.


def level_spreads(predictor: Predictor, sample: Labelled, rmse: float) -> tuple[float, ...]:
    """For each category, the variance among its levels' predictions over the squared error."""
    categories, terms = predictor.encoder.categories, predictor.encoder.terms
    if not categories:
        return ()
    count = int(
        np.clip(predictor.affordable_rows(_BUDGET / len(categories)), _FEWEST_ROWS, _MOST_ROWS)
    )
    X = predictor.encode(sample.thinned(count, 0).frame)
    predictions, spreads = predictor.predict(X), []
    noise = max(rmse, 1e-9 * np.ptp(sample.y), 1e-150)
    for levels in categories:
        own = [j for j, term in enumerate(terms) if term.source == levels.column]
        if levels.many or not own or levels.column in predictor.sources[len(terms) :]:
            spreads.append(0.0)
            continue
        neutral, slots = X.copy(), len(levels.neutral)
        neutral[:, own] = levels.patterns()[-1]
        variance = np.mean(((predictor.predict(neutral) - predictions) / noise) ** 2)
        # The mean of a few levels is itself in doubt, and lies closer to them than to a new one.
        spreads.append(float(variance * (slots + 1) / max(slots - 1, 1)))
    return tuple(spreads)


def growth_for_new_levels(predictor: Predictor, sample: Labelled) -> dict[str, float]:
    """How many times larger the error is at a new level, for the categories where that matters."""
    categories, usual = predictor.encoder.categories, usual_variances(predictor, sample)
    growth = {
        levels.column: (1 + spread) ** 0.5
        for levels, spread in zip(categories, predictor.unseen, strict=True)
        if len(levels.neutral) >= _FEWEST_LEVELS
    }
    many = [c.column for c in categories if c.many or c.column in growth]
    for part in predictor.effects.parts:
        if isinstance(part, LevelEffects) and part.column in many:
            extra = (part.unseen - usual[part.column]) / predictor.effects.usual
            growth[part.column] = (1 + extra / (1 + sum(usual.values()))) ** 0.5
    return {name: float(times) for name, times in growth.items() if times > _WORTH_SAYING}


def usual_variances(predictor: Predictor, sample: Labelled) -> dict[str, float]:
    """For each category with effects, the mean variance of the effect at a new row.

    Where levels were drawn at random, a new row finds as many others of its level as a training row
    does. Where each level has the same count, it finds them all.
    """
    found = {}
    for part in predictor.effects.parts:
        if isinstance(part, LevelEffects):
            counts = 1 / part.variances[part.variances > 0] - 1 / part.unseen
            drawn = min(counts.var() / counts.mean() / _DRAWN, 1.0)
            variances = part.at(sample.frame)[1]
            left = np.maximum(1 - drawn * sample.row_weights() * variances, variances / part.unseen)
            found[part.column] = float(np.average(variances / left, weights=sample.weights))
    return found
