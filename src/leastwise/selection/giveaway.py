"""The few inputs from which a near-perfect model gets its answer."""

import numpy as np

from leastwise.columns.labelled import Labelled
from leastwise.notes import Note
from leastwise.selection.search import SearchResult

_NEAR_PERFECT = 0.005  # The held-out RMSE, as a share of the target's standard deviation.
_MOST_INPUTS, _MOST_TRIED, _ROWS = 6, 300, 300
_GIVEN_AWAY = (
    "The fit is all but perfect, and it comes from {inputs:quoted}: the target {target:quoted} may "
    "be computed from them. Unless they are known before the target is, pass them to --ignore."
)


def given_away(search: SearchResult, sample: Labelled, leaks: list[Note]) -> list[Note]:
    """A warning, unless one on a single column says it all. A lone input is a calibration."""
    predictor, spread, inputs = search.model.predictor, sample.y.std(), sample.plan.inputs
    rmse = search.selection.ranking["rmse"][0]
    if not rmse < _NEAR_PERFECT * spread or not 1 < len(inputs) <= _MOST_TRIED:
        return []
    X = predictor.encode(sample.thinned(_ROWS, 0).frame)
    predictions, donors = predictor.predict(X), np.random.default_rng(0).permutation(X)

    def matters(name: str) -> bool:
        scrambled = np.where(np.array(predictor.sources) == name, donors, X)
        return bool(
            np.std(predictor.predict(scrambled) - predictions) > max(3 * rmse, 1e-6 * spread)
        )

    needed = tuple(filter(matters, inputs))
    if not 0 < len(needed) <= _MOST_INPUTS or set(needed) <= {note.column for note in leaks}:
        return []
    return [Note(_GIVEN_AWAY, inputs=needed, target=sample.plan.target)]
