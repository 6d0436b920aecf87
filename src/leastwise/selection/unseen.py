"""How much more a prediction is in doubt for a level that the training rows did not have."""

import numpy as np

from leastwise.columns.labelled import Labelled
from leastwise.model.predictor import Predictor
from leastwise.model.random_effects import LevelEffects

_BUDGET, _FEWEST_ROWS, _MOST_ROWS = 2e8, 30, 1000
_FEWEST_LEVELS = 10  # A category of fewer has most likely shown them all.
_WORTH_SAYING = 1.15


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


def growth_for_new_levels(predictor: Predictor, usual: float) -> dict[str, float]:
    """How many times larger the error is at a new level, for the categories where that matters.

    `usual` is the mean leverage of the held-out rows.
    """
    growth = {
        levels.column: (1 + spread) ** 0.5
        for levels, spread in zip(predictor.encoder.categories, predictor.unseen, strict=True)
        if len(levels.neutral) >= _FEWEST_LEVELS
    }
    many = [c.column for c in predictor.encoder.categories if c.many or c.column in growth]
    for part in predictor.effects.parts:
        if isinstance(part, LevelEffects) and part.column in many:
            extra = (
                part.unseen - part.variances[part.variances > 0].mean()
            ) / predictor.effects.usual
            growth[part.column] = (1 + extra / (1 + usual)) ** 0.5
    return {name: float(times) for name, times in growth.items() if times > _WORTH_SAYING}
