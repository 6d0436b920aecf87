"""Published values: NIST's certified fits, the course data and Boston."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import loadmat
from sklearn.model_selection import PredefinedSplit

import leastwise as lw
from tests.support import ROOT, TEXTBOOK, with_ones

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{k}" for k in range(1, 6)]


def correct_digits(found, certified):
    certified = np.array(certified, dtype=float)
    error = np.abs(found - certified) / np.where(certified == 0, 1, np.abs(certified))
    return -np.log10(max(error.max(), 1e-16))


@pytest.mark.parametrize("name", NIST)
def test_nist_certified_digits(reference_data, name):
    right = json.loads((reference_data / "nist/certified.json").read_text())[name]
    data = np.loadtxt(reference_data / f"nist/{name}.csv", delimiter=",", skiprows=1)
    features = lw.Polynomial(right["degree"]) if right["degree"] > 1 else None
    model = lw.LeastSquares(features=features, fit_intercept=right["intercept"])
    summary = model.fit(data[:, 1:], data[:, 0]).summary(errors="classical")
    assert correct_digits(summary.table["estimate"].to_numpy(), right["coef"]) >= 13
    assert correct_digits(summary.table["std_error"].to_numpy(), right["stderr"]) >= 12
    assert correct_digits(summary.statistics["residual_sd"], [right["residual_sd"]]) >= 12
    assert correct_digits(summary.statistics["r2"], [right["r2"]]) >= 12


@pytest.mark.parametrize(
    ("model", "quintic", "crowd"),
    [
        (lw.LeastSquares(**TEXTBOOK), 0.408644, 3.102838),
        (lw.Ridge(1, **TEXTBOOK), 0.408633, 2.618734),
        (lw.Lasso(1, **TEXTBOOK), 0.436859, 2.928053),
        (lw.QuantileRegression(**TEXTBOOK), 0.768046, 3.118998),
        (lw.BayesianRegression(1, 5, **TEXTBOOK), 0.459158, 3.146253),
    ],
    ids=lambda value: type(value).__name__,
)
def test_course_data(reference_data, model, quintic, crowd):
    poly, count = (
        loadmat(reference_data / f"course/{name}_data.mat") for name in ("poly", "count")
    )
    model.fit(count["trainx"].T, count["trainy"].ravel())
    assert lw.metrics.mse(count["testy"].ravel(), model.predict(count["testx"].T)) == pytest.approx(
        crowd, abs=1e-6
    )
    for features, expand in [
        (None, lambda x: np.vander(x.ravel(), 6, increasing=True)),
        (lw.Polynomial(5, constant=True), lambda x: x.reshape(-1, 1)),
    ]:
        model.set_params(features=features).fit(expand(poly["sampx"]), poly["sampy"].ravel())
        error = lw.metrics.mse(poly["polyy"].ravel(), model.predict(expand(poly["polyx"])))
        assert error == pytest.approx(quintic, abs=1e-6)


def test_local_bandwidths_on_boston():
    data = np.loadtxt(ROOT / "examples/boston.csv", delimiter=",", skiprows=1)
    folds = PredefinedSplit(np.arange(len(data)) % 5)
    model = lw.LocalRegression(np.geomspace(10, 1000, 200), 1e-5, cv=folds, **TEXTBOOK)
    errors = model.fit(with_ones(data[:, :-1]), data[:, -1]).cv_error_
    assert errors.shape == (200,)
    assert_allclose([errors[0], errors.min(), errors[-1]], [31.6053, 11.8759, 23.0695], atol=1e-4)
    assert model.bandwidth_ == pytest.approx(31.08, abs=0.005)
