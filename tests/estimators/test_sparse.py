"""Sparse input gives what dense input does, and is never filled out."""

import pickle
import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from scipy import sparse

import leastwise as lw
from tests.penalties import breach, draw_limits, draw_target
from tests.support import coefficients

MODELS = {
    "least squares": lw.LeastSquares,
    "ridge": lw.Ridge,
    "lasso": lw.Lasso,
    "elastic net": lw.ElasticNet,
    "poisson": partial(lw.GeneralizedLinear, "poisson"),
    "ridge logit": partial(lw.GeneralizedLinear, "binomial", 3.0),
    "tuned logit": partial(lw.GeneralizedLinear, "binomial", np.geomspace(60, 3, 9), 1),
}


def data(n, p, density, family=None, seed=0):
    """With a column of dates, a constant one and an empty one."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, p)) * (random.random((n, p)) < density)
    y = draw_target(random, X[:, 3:13].sum(axis=1) / 2, family)
    X[:, 0], X[:, 1], X[:, 2] = 1.7e9 + random.integers(100, size=n), 7, 0
    return X, y


@pytest.mark.parametrize("shape", [(300, 25, 0.3), (90, 510, 0.04), (900, 520, 0.01)], ids=str)
@pytest.mark.parametrize("name", MODELS)
def test_the_fit_is_the_dense_one(name, shape):
    if name == "poisson" and shape[1] > 25:
        shape = 2500, 40, 0.05  # More columns would separate the rows.
    model, dense = MODELS[name](cv=3), MODELS[name](cv=3)
    X, y = data(*shape, getattr(model, "family", None))
    weights = np.random.default_rng(0).integers(0, 8, len(y)) / 3
    model.fit(sparse.csc_array(X), y, weights), dense.fit(X, y, weights)
    assert_allclose(model.coef_, dense.coef_, atol=1e-7)
    for queries in sparse.csr_matrix(X), X, sparse.coo_array(X[:1]):
        expected = dense.predict(X[: queries.shape[0]])
        assert_allclose(model.predict(queries), expected, atol=1e-7)
    if getattr(dense, "cv_error_", None) is not None:
        assert_allclose(model.cv_error_, dense.cv_error_, rtol=1e-6)
        path = model.coef_path_
        assert_allclose(
            path.todense() if sparse.issparse(path) else path, dense.coef_path_, atol=1e-5
        )
    if shape[1] < 50:
        assert_frame_equal(model.summary().table, dense.summary().table, rel_tol=1e-6)
        ends = dense.predict_interval(X)
        assert_allclose(model.predict_interval(sparse.csr_array(X)), ends, atol=1e-6)
    elif shape[0] < 500:
        twin = pickle.loads(pickle.dumps(model))
        assert_array_equal(twin.predict_interval(X), model.predict_interval(X))
        assert len(twin.summary().table) == shape[1] + 1


@pytest.mark.parametrize("family", [None, "poisson", "binomial"])
@pytest.mark.parametrize("shape", [(150, 600, 0.03), (700, 1500, 0.01)], ids=str)
def test_drawn_problems_meet_their_conditions(family, shape):
    for seed in range(6):
        random = np.random.default_rng(seed)
        X, y = data(*shape, family, seed)
        X = X[:, 3:] != 0 if seed % 2 else X[:, 3:]
        penalty, ratio = len(y) * 10 ** random.uniform(-2.2, -1), [1, 0.5, 0][seed % 3]
        options = draw_limits(random, X) | {"fit_intercept": seed != 4}
        model = (
            lw.GeneralizedLinear(family, penalty, ratio, **options)
            if family
            else lw.ElasticNet(penalty, ratio, **options)
        )
        assert breach(model.fit(sparse.csr_array(X), y), X, y) < 1e-9, seed


def test_bands_and_clustered_errors_are_the_dense_ones():
    X, y = data(400, 20, 0.2)
    X, groups = X[:, 3:], np.arange(400) % 25
    model, dense = (
        lw.LeastSquares().fit(own, y, groups=groups) for own in (sparse.csr_array(X), X)
    )
    assert_frame_equal(model.summary().table, dense.summary().table, rel_tol=1e-9)
    band = model.predict_interval(sparse.csr_array(X), of="mean")
    assert_allclose(band, dense.predict_interval(X, of="mean"))
    assert_allclose(coefficients(model), coefficients(dense), rtol=1e-12)


def test_a_level_with_only_zeros_is_named_among_very_many():
    random = np.random.default_rng(0)
    levels = np.arange(32_000) % 3200
    X = sparse.csr_array((np.ones(len(levels)), (np.arange(len(levels)), levels)))
    y = (1 + random.poisson(2, len(levels))) * (levels != 7)
    with pytest.warns(lw.SeparationWarning, match="of 'x7' do not exist"):
        model = lw.GeneralizedLinear().fit(X, y)
    assert_allclose(model.predict(X), (np.bincount(levels, y) / 10)[levels], atol=1e-7)


@pytest.mark.parametrize("name", ["least squares", "lasso", "ridge logit"])
def test_memory_follows_the_values(name):
    random = np.random.default_rng(0)
    X = sparse.random_array((3000, 30_000), density=5e-4, format="csr", random_state=random)
    y = 1.0 * (X[:, :3000].sum(axis=1) > 0.7)
    model = lw.Lasso([200.0, 100.0], cv=2) if name == "lasso" else MODELS[name](cv=2)
    model.fit(X[:200], y[:200]).predict_interval(X[:9])  # Compiles.
    tracemalloc.start()
    model.fit(X, y).predict_interval(X), model.summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 3000 * 30_000 / 15


def test_unsorted_and_repeated_entries_are_summed_and_left_alone():
    X = sparse.csr_array(([1.0, 2, 3, 4, 5], [1, 0, 1, 0, 1], [0, 3, 4, 5, 5]), (4, 2))
    y, before = np.arange(4.0), X.indices.copy()
    assert_allclose(lw.Ridge(1).fit(X, y).coef_, lw.Ridge(1).fit(X.copy().toarray(), y).coef_)
    assert_array_equal(X.indices, before)


def test_what_cannot_take_it_says_so():
    X, y = data(30, 14, 0.3)
    with pytest.raises(lw.InputError, match="HuberRegression does not take sparse"):
        lw.HuberRegression().fit(sparse.csr_array(X), y)
    with pytest.raises(lw.InputError, match="A feature map does not take sparse"):
        lw.Ridge(features=lw.Splines()).fit(sparse.csr_array(X), y)
    X[11, 5] = np.nan
    with pytest.raises(lw.InputError, match="NaN in row 11, column 5"):
        lw.Lasso().fit(sparse.csc_array(X), y)
