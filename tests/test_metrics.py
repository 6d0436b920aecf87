import numpy as np
import pytest
from sklearn import metrics

import leastwise as lw


@pytest.mark.parametrize("seed", range(6))
def test_weights_are_copies_and_values_match_scikit_learn(seed):
    random = np.random.default_rng(seed)
    actual, predicted, counts = (
        random.normal(size=15),
        random.normal(size=15),
        random.integers(0, 4, 15),
    )
    repeated = actual.repeat(counts), predicted.repeat(counts)
    expected = {
        "mse": metrics.mean_squared_error(*repeated),
        "rmse": metrics.root_mean_squared_error(*repeated),
        "mae": metrics.mean_absolute_error(*repeated),
        "median_absolute_error": metrics.median_absolute_error(*repeated),
        "r2": metrics.r2_score(*repeated),
    }
    assert lw.metrics.scores(*repeated) == pytest.approx(expected)
    assert lw.metrics.scores(actual, predicted, counts / 10) == pytest.approx(expected)


def test_a_constant_target_has_no_r2():
    assert np.isnan(lw.metrics.r2([0.1] * 7, range(7)))


def test_bad_input_is_named():
    with pytest.raises(lw.InputError, match="predicted contains NaN in row 1"):
        lw.metrics.mae([1, 2], [1, np.nan])
    with pytest.raises(lw.InputError, match="each of the 2 rows"):
        lw.metrics.mae([1, 2], [1])
