"""How much each input should count in the distance between rows."""

import numpy as np

from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.moments import column_moments
from leastwise.linalg.rows import Rows
from leastwise.solvers.gaussian_process.coordinates import learn_coordinates
from leastwise.solvers.gaussian_process.evidence import tune
from leastwise.solvers.gaussian_process.observations import Observations, draw_rows
from leastwise.solvers.gaussian_process.priors import Prior

_FEWEST_TUNING_ROWS, _MOST_TUNING_ROWS = 250, 600  # Between them, a quarter of the rows.
_DRAWN_ROWS = 5000  # Enough to hold that many distinct ones.


def learn_relevance(rows: Rows, units: Floats, groups: Indices | None) -> Floats:
    """A factor of at most 1 for each column, when that is measured in its `units`.

    They are the inverse length scales of a Gaussian process with a linear and a smooth part. An
    input that acts along a straight line gets a small one, since each local fit has a slope for it.
    """
    drawn = draw_rows(len(rows), _DRAWN_ROWS)
    rows, relevance = rows.take(drawn).dense(), np.ones(rows.width)
    spreads = column_moments(rows)[1][:-1]
    spreads = np.where(spreads > 0, spreads, 1.0)
    standard = Rows((rows.X - rows.X.min(axis=0)) / spreads, rows.y, rows.weights)
    observed = Observations.of(standard, None if groups is None else groups[drawn], True)
    coordinates = learn_coordinates(observed.X, (), centred=True, standardize=False)
    if len(coordinates) < 2:
        return relevance
    prior = Prior.of(coordinates, True, len(observed), smooth_only=True)
    count = int(np.clip(len(observed) // 4, _FEWEST_TUNING_ROWS, _MOST_TUNING_ROWS))
    scales = tune(prior, observed, count)[0].coordinates.numbers
    found = np.array([scale.warped[-1] / np.ptp(scale.knots) for scale in scales])
    columns = [scale.column for scale in scales]
    found *= (units / spreads)[columns]
    relevance[columns] = found / found.max()
    return relevance
