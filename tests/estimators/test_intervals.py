import numpy as np
import pytest

import leastwise as lw
from tests.support import ESTIMATORS, columns, linear_data, read_csv


def coverage(predictions, intervals, y):
    """Overall, then in each third of the rows, in order of prediction."""
    inside = (intervals[:, 0] <= y) & (y <= intervals[:, 1])
    return [
        inside.mean(),
        *(part.mean() for part in np.array_split(inside[np.argsort(predictions)], 3)),
    ]


def simulate(noise, n, random):
    X = random.uniform(-1, 1, (n, 3))
    mean = X @ [3.0, 1.0, -0.5]
    if noise == "t3":
        return X, mean + random.standard_t(3, n)
    return X, mean + random.normal(size=n) * (3 + mean / 2.25 if noise == "growing" else 1)


@pytest.mark.parametrize("method", ESTIMATORS)
@pytest.mark.parametrize("noise", ["normal", "t3", "growing"])
def test_coverage_holds_overall_and_in_each_third(method, noise):
    model = lw.LocalRegression(1.5, 1e-3) if method is lw.LocalRegression else method()
    found = []
    for seed in range({lw.LocalRegression: 4, lw.GaussianProcess: 3}.get(method, 20)):
        random = np.random.default_rng(seed)
        model.fit(*simulate(noise, 1000 if method is lw.GaussianProcess else 2000, random))
        X, y = simulate(noise, 5000, random)
        found.append(coverage(model.predict(X), model.predict_interval(X), y))
    overall, *thirds = np.mean(found, axis=0)
    assert 0.88 <= overall <= 0.93
    assert all(0.84 <= third <= 0.96 for third in thirds)


@pytest.mark.parametrize("n", [8, 25, 60])
def test_coverage_on_few_rows(n):
    found = []
    for seed in range(100):
        X, y = linear_data(n + 200, 2, seed)
        model = lw.LeastSquares().fit(X[:n], y[:n])
        found.append(coverage(model.predict(X[n:]), model.predict_interval(X[n:]), y[n:])[0])
    assert 0.87 <= np.mean(found) <= 0.96


@pytest.mark.parametrize("method", ESTIMATORS)
def test_whole_chicks_held_out(reference_data, method):
    data = read_csv(reference_data / "tables/chickweight.csv")
    X = np.c_[columns(data, "Time"), data["Diet"][:, None] == [2, 3, 4]]
    found = []
    for seed in range(8 if method is lw.GaussianProcess else 20):
        held = np.isin(data["Chick"], np.random.default_rng(seed).permutation(50)[:10] + 1)
        model = method().fit(X[~held], data["weight"][~held], groups=data["Chick"][~held])
        found.append(
            coverage(model.predict(X[held]), model.predict_interval(X[held]), data["weight"][held])
        )
    assert all(0.80 <= third <= 0.97 for third in np.mean(found, axis=0)[1:])


@pytest.mark.parametrize("method", ESTIMATORS)
def test_intervals_widen_away_from_the_data_and_with_the_level(method):
    X, y = linear_data(200)
    model = method().fit(X, y)
    queries = np.outer([0, 20, 200], [0, 0, 1, 0])
    near, far, farther = np.diff(model.predict_interval(queries))[:, 0]
    assert near < far < farther
    assert farther > 3 * near
    widths = [
        np.diff(model.predict_interval(X[:1], level)).item() for level in (0.5, 0.9, 0.999, 0.9999)
    ]
    assert np.all(np.diff(widths) > 0)


def test_intervals_follow_noise_that_depends_on_an_input():
    random = np.random.default_rng(0)
    X = random.uniform(0, 1, (1500, 20))
    y = 9 * X[:, 0] + (0.2 + X[:, 7]) * random.normal(size=1500)
    queries = np.full((2, 20), 0.5)
    queries[:, 7] = 0.1, 0.9
    quiet, noisy = np.diff(lw.Ridge().fit(X, y).predict_interval(queries))[:, 0]
    assert noisy / quiet == pytest.approx(1.1 / 0.3, rel=0.25)


@pytest.mark.parametrize(
    "options", [{"level": 90}, {"method": "posterior"}, {"of": "mean"}, {"of": "x"}], ids=str
)
def test_bad_requests_are_refused(options):
    X, y = linear_data()
    with pytest.raises(lw.InputError):
        lw.Ridge().fit(X, y).predict_interval(X, **options)


@pytest.mark.parametrize(
    "censor", [lambda y: np.maximum(y - 1, 0), lambda y: 1.0 * (y > 2)], ids=["zeros", "two-valued"]
)
def test_coverage_of_a_target_that_is_mostly_zero(censor):
    """There the bias is nearly the whole residual, so it must be put back just as it was taken."""
    found = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        X = random.normal(size=(2000, 3))
        y = censor(X[:, 0] + np.sin(2 * X[:, 1]) + random.normal(size=2000) / 3)
        model = lw.Ridge(features=lw.Splines()).fit(X[:400], y[:400])
        found.append(coverage(model.predict(X[400:]), model.predict_interval(X[400:]), y[400:])[0])
    assert min(found) >= 0.87
