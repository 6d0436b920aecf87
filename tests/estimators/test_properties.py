"""Drawn hard problems. `pytest --hypothesis-profile long` draws 10,000 of each."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import leastwise as lw
from tests.support import exact_fit, with_ones


@dataclass
class Drawn:
    """`X` and `y` are moderate. `shown` is what the estimator gets: exactly X in other units."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    units: np.ndarray
    offsets: np.ndarray
    y_unit: float

    @property
    def shown(self):
        X = (self.X + self.offsets) * self.units
        X.setflags(write=False)
        return X

    def fitted(self, model):
        model.fit(self.shown, self.y * self.y_unit, self.weights)
        return model.predict(self.shown) / self.y_unit

    @property
    def standardised(self):
        """The columns that vary, centred and scaled."""
        varying = self.X[:, np.ptp(self.X, axis=0) > 0]
        centred = varying - np.average(varying, axis=0, weights=self.weights)
        return centred / np.sqrt(np.average(centred**2, axis=0, weights=self.weights))

    @property
    def size(self):
        return np.abs(self.y).max() or 1.0


@st.composite
def problems(draw, extreme_weights=True):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, p = draw(st.sampled_from([1, 2, 3, 5, 9, 20, 41])), draw(st.sampled_from([1, 2, 4, 7, 12]))
    steps = draw(st.sampled_from([1, 2, 4096]))  # Few steps make ties.
    X = np.round(random.normal(size=(n, p)) * steps) / steps
    for fault in draw(
        st.lists(st.sampled_from(["copy", "sum", "constant", "rare", "row"]), max_size=3)
    ):
        a, b, c = random.integers(p, size=3)
        if fault == "row":
            X[random.integers(n)] = X[0]
        else:
            X[:, a] = {
                "copy": -X[:, b],
                "sum": X[:, b] + X[:, c],
                "constant": 3,
                "rare": np.arange(n) == 0,
            }[fault]
    signal = X @ random.integers(-2, 3, p)
    y = {
        "noisy": signal + random.standard_t(2, n),
        "tied": np.round(signal + random.normal(size=n)),
        "perfect": signal + 1,
        "constant": np.full(n, 0.1),
    }[draw(st.sampled_from(["noisy", "tied", "perfect", "constant"]))]
    weights = {
        "even": np.ones(n),
        "whole": random.integers(1, 5, n).astype(float),
        "extreme": 10 ** random.uniform(0, 8, n),
    }[draw(st.sampled_from(["even", "whole", "extreme"][: 2 + extreme_weights]))]
    units = 2.0 ** random.choice([-30, 0, 30], p)
    offsets = random.choice([0, 1.7e9], p) * draw(st.booleans())
    return Drawn(X, y, weights, units, offsets, draw(st.sampled_from([1, 2.0**30, 2.0**-30])))


def exact_ridge(drawn, penalty):
    design = with_ones(drawn.standardised)
    ridge = [0] + [penalty] * (design.shape[1] - 1)
    return design @ exact_fit(design, drawn.y, drawn.weights, ridge)[0]


@given(problems())
def test_least_squares_projects(drawn):
    design = with_ones(drawn.X)
    expected = design @ exact_fit(design, drawn.y, drawn.weights, [1e-60] * design.shape[1])[0]
    model = lw.LeastSquares()
    assert_allclose(drawn.fitted(model), expected, rtol=0, atol=1e-8 * drawn.size)
    assert model.rank_ == np.linalg.matrix_rank(design)


@given(problems(), st.sampled_from([1e-8, 1e-2, 10]))
def test_ridge_matches_exact_arithmetic(drawn, share):
    penalty = share * drawn.weights.sum()
    for model in lw.Ridge(penalty), lw.Ridge([penalty, penalty]), lw.BayesianRegression(1, penalty):
        assert_allclose(
            drawn.fitted(model), exact_ridge(drawn, penalty), rtol=0, atol=1e-7 * drawn.size
        )


@given(problems(), st.sampled_from([1e-5, 1e-2, 0.5]))
def test_lasso_is_optimal(drawn, share):
    Z, varying = drawn.standardised, np.ptp(drawn.X, axis=0) > 0
    reference = 2 * drawn.weights.sum() * drawn.size
    model = lw.Lasso(share * reference * drawn.y_unit)
    pull = 2 * (drawn.weights * (drawn.y - drawn.fitted(model))) @ Z / reference
    signs = np.sign(model.coef_[varying])
    assert np.all(np.where(signs == 0, np.abs(pull) - share, np.abs(pull - share * signs)) <= 1e-9)
    assert not model.coef_[~varying].any()


@given(problems(), st.sampled_from([0.5, 0.02, 0.8]))
def test_quantile_regression_is_optimal(drawn, q):
    model, shares = lw.QuantileRegression(q), drawn.weights / drawn.weights.max()
    residuals = drawn.y - drawn.fitted(model)
    design = with_ones(drawn.X)
    bounds = np.column_stack([(q - 1) * shares, q * shares])
    tight = {
        "primal_feasibility_tolerance": 1e-10,
        "dual_feasibility_tolerance": 1e-10,
        "presolve": False,
    }
    dual = linprog(
        -drawn.y, A_eq=design.T, b_eq=np.zeros(design.shape[1]), bounds=bounds, options=tight
    )
    assert shares @ (residuals * (q - (residuals < 0))) == pytest.approx(
        -dual.fun, abs=1e-8 * drawn.size
    )
    assert model.certified_


@given(problems(), st.sampled_from([0.3, 2.0]), st.sampled_from([1e-6, 0.1]))
def test_local_regression_matches_exact_arithmetic(drawn, bandwidth, penalty):
    Z = drawn.standardised
    kernel = drawn.weights * np.exp(-((Z - Z[-1]) ** 2).sum(axis=1) / (2 * bandwidth**2))
    ridge = [0] + [penalty] * Z.shape[1]
    expected = exact_fit(with_ones(Z - Z[-1]), drawn.y, kernel / kernel.sum(), ridge)[0][0]
    found = drawn.fitted(lw.LocalRegression(bandwidth, penalty))[-1]
    assert found == pytest.approx(expected, abs=1e-7 * drawn.size)


@pytest.mark.parametrize("method", [lw.Ridge, lw.Lasso, lw.BayesianRegression, lw.LocalRegression])
@given(drawn=problems())
def test_tuning_ignores_units_and_column_order(method, drawn):
    p = drawn.X.shape[1]
    # LASSO's optimum is not unique where a fold's columns repeat, and the first of them is taken.
    plain = Drawn(
        drawn.X if method is lw.Lasso else drawn.X[:, ::-1],
        drawn.y,
        drawn.weights,
        np.ones(p),
        np.zeros(p),
        1,
    )
    assert_allclose(drawn.fitted(method()), plain.fitted(method()), rtol=0, atol=1e-4 * drawn.size)


@pytest.mark.parametrize(
    "model",
    [
        lw.LeastSquares(),
        lw.Ridge(0.5),
        lw.Lasso(0.5),
        lw.BayesianRegression(),
        lw.LocalRegression(1, 0.01),
    ],
    ids=repr,
)
@given(drawn=problems(extreme_weights=False))
def test_whole_weights_are_repeated_rows_in_any_order(model, drawn):
    rows = np.random.default_rng(0).permutation(
        np.arange(len(drawn.y)).repeat(drawn.weights.astype(int))
    )
    weighted = model.fit(drawn.shown, drawn.y, drawn.weights).predict(drawn.shown)
    repeated = model.fit(drawn.shown[rows], drawn.y[rows]).predict(drawn.shown)
    assert_allclose(weighted, repeated, rtol=0, atol=1e-7 * drawn.size)


@pytest.mark.parametrize(
    "method",
    [
        lw.LeastSquares,
        lw.Ridge,
        lw.Lasso,
        lw.QuantileRegression,
        lw.BayesianRegression,
        lw.LocalRegression,
    ],
)
@given(
    drawn=problems(),
    features=st.sampled_from([None, None, lw.Polynomial(2), lw.Splines(4), lw.RadialBasis(3)]),
)
def test_summaries_and_intervals_exist(method, drawn, features):
    model = method(features=features)
    assert np.isfinite(drawn.fitted(model)).all()
    assert np.isfinite(model.summary().table["estimate"].to_numpy()).all()
    if len(drawn.y) > 1:
        lower, upper = model.predict_interval(drawn.shown).T
        assert np.all(np.isfinite(lower) & (lower <= upper) & np.isfinite(upper))
