"""Learning, outlier, complexity and tuning curves, against direct calculation."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import leastwise as lw
from leastwise import experiments
from tests.support import TEXTBOOK, linear_data

X, y = linear_data(60, 3)
TEST = linear_data(40, 3, seed=1)


def recorder(log):
    class Recorder(BaseEstimator):
        def fit(self, X, y):
            log.append((X.copy(), y.copy()))
            return self

        def predict(self, X):
            return np.zeros(len(X))

    return Recorder()


def test_learning_curve_of_the_mean_follows_sampling_theory():
    found = experiments.learning_curve(
        DummyRegressor(), X, y, sizes=[2, 10, 1.0], trials=400, test=(X, y)
    ).table
    sizes = found["size"].to_numpy()
    expected = y.var() + y.var(ddof=1) * (1 / sizes - 1 / len(y))
    margin = 4 * found["test_std"].to_numpy() / 20 + 1e-12 * expected
    assert sizes.tolist() == [2, 10, 60]
    assert (np.abs(found["test_error"].to_numpy() - expected) <= margin).all()


def test_learning_curve_pools_folds_like_scikit_learn():
    folds = KFold(5, shuffle=True, random_state=3)
    predicted = cross_val_predict(linear_model.LinearRegression(), X, y, cv=folds)
    for metric in ("mse", "rmse", "mae"):
        found = experiments.learning_curve(
            lw.LeastSquares(), X, y, sizes=1.0, trials=1, metric=metric, seed=3
        )
        assert_allclose(found.table["test_error"], getattr(lw.metrics, metric)(y, predicted))


def test_subsets_are_shared_nested_and_in_order():
    first, second, rows = [], [], np.arange(60.0)[:, None]
    models = {"a": recorder(first), "b": recorder(second)}
    experiments.learning_curve(models, rows, y, sizes=[1, 0.25], trials=1, test=(rows, y))
    large, small = (seen[:, 0] for seen, _ in first)
    assert (len(large), len(small)) == (15, 1)
    assert small[0] in large
    assert (np.diff(large) > 0).all()
    assert_allclose(second[0][0], first[0][0])


def test_learning_curve_copes_with_fewer_rows_than_parameters():
    wide, target = linear_data(30, 8)
    models = [lw.LeastSquares(), lw.Ridge(), lw.Lasso(), lw.QuantileRegression()]
    models += [lw.BayesianRegression(), lw.LocalRegression()]
    table = experiments.learning_curve(models, wide, target, sizes=[1, 2, 5], trials=1, cv=2).table
    assert table["test_error"].is_finite().sum() == 18
    assert table.filter(method="least-squares")["train_error"].max() < 1e-20 * target.var()


def test_a_refused_small_subset_is_null_and_noted():
    found = experiments.learning_curve(KNeighborsRegressor(5), X, y, sizes=[3, 20], trials=2)
    assert found.table["trials"].to_list() == [0, 2]
    assert found.table["test_error"].is_null().to_list() == [True, False]
    assert "failed in 2 trials" in found.notes[0]
    with pytest.raises(ValueError, match="n_neighbors"):
        experiments.learning_curve(KNeighborsRegressor(30), X, y, sizes=[3, 20])


def test_outliers_move_the_mean_by_share_times_size():
    options = {"shares": [0.1, 0.5], "magnitude": 3, "direction": "down", "trials": 2}
    table = experiments.outlier_sensitivity(DummyRegressor(), X, y, test=(X, y), **options).table
    assert table["share"].to_list() == [0, 0.1, 0.5]
    assert_allclose(table["damage"], 1 + (3 * table["share"].to_numpy()) ** 2)


def test_outliers_have_both_signs_and_a_small_share_spoils_one_row():
    log = []
    experiments.outlier_sensitivity(recorder(log), X, y, shares=[1e-4, 0.5], trials=1, test=TEST)
    shifts = [(seen - y) / y.std() for _, seen in log]
    assert [np.count_nonzero(shift) for shift in shifts] == [0, 1, 30]
    assert set(shifts[2].round(9)) == {-5, 0, 5}


def test_robust_regression_suffers_least():
    models = [lw.LeastSquares(), lw.QuantileRegression()]
    table = experiments.outlier_sensitivity(models, X, y, shares=0.1, test=TEST).table
    damage = dict(table.filter(share=0.1).select("method", "damage").iter_rows())
    assert damage["robust"] < 1.3 < 2 < damage["least-squares"]


@pytest.mark.parametrize(
    "model",
    [
        lw.LeastSquares(),
        linear_model.LinearRegression(),
        make_pipeline("passthrough", linear_model.LinearRegression()),
        make_pipeline(PolynomialFeatures(include_bias=False), linear_model.LinearRegression()),
    ],
)
def test_complexity_matches_polyfit(model):
    x, query = X[:, :1], TEST[0][:, :1]
    found = experiments.complexity(model, x, y, degrees=[4, 1, 2], test=(query, TEST[1]))
    for row in found.table.iter_rows(named=True):
        coefs = np.polyfit(x[:, 0], y, row["degree"])
        assert_allclose(row["train_error"], np.mean((np.polyval(coefs, x[:, 0]) - y) ** 2))
        assert_allclose(row["test_error"], np.mean((np.polyval(coefs, query[:, 0]) - TEST[1]) ** 2))
        assert_allclose(row["coefficient_norm"], np.linalg.norm(coefs[:-1]))
    terms = found.coefficients.filter(degree=4)
    assert terms["term"].to_list() == ["x0", "x0^2", "x0^3", "x0^4"]
    assert_allclose(terms["effect"], coefs[-2::-1] * (x ** np.arange(1, 5)).std(axis=0))
    assert found.table.filter("best")["test_error"].item() == found.table["test_error"].min()


def test_complexity_keeps_the_options_of_a_polynomial():
    model = lw.Ridge(1.0, features=lw.Polynomial(7, interactions=True, constant=True), **TEXTBOOK)
    terms = experiments.complexity(model, X, y, degrees=[0, 2]).coefficients
    assert terms["degree"].value_counts(sort=True)["count"].to_list() == [10, 1]


@pytest.mark.parametrize("kind", [lw.Ridge, lw.Lasso])
def test_tuning_curves_agree_with_the_estimators_own_search(kind):
    weights = np.random.default_rng(0).uniform(0.5, 2, 60)
    own = kind([0.1, 3.0, 40.0]).fit(X, y, weights)
    found = experiments.tuning_curves(kind([0.1, 3.0, 40.0]), X, y, sample_weight=weights)
    assert_allclose(found.table["test_error"], own.cv_error_)
    assert_allclose(found.table["test_std_error"], own.cv_std_error_)
    assert_allclose(found.coefficients["coefficient"], own.coef_path_.ravel())


def test_tuning_curves_choose_a_parameter_and_values_for_each_method():
    models = [lw.Ridge(), lw.LocalRegression(penalty=0.1), lw.BayesianRegression()]
    models += [make_pipeline(StandardScaler(), linear_model.Ridge()), lw.LeastSquares()]
    table = experiments.tuning_curves(models, X, y).table
    best = table.filter("best")
    assert best["parameter"].to_list() == ["penalty", "bandwidth", "prior_variance", "alpha", None]
    assert best["value"][0] == lw.Ridge().fit(X, y).penalty_
    assert best["value"][1] == lw.LocalRegression(penalty=0.1).fit(X, y).bandwidth_


def test_any_numeric_parameter_can_vary():
    found = experiments.tuning_curves(
        {"near": KNeighborsRegressor(), "curve": lw.LeastSquares(features=lw.Polynomial())},
        X,
        y,
        parameter={"near": "n_neighbors", "curve": "features__degree"},
        values=np.array([1, 3]),
    )
    assert found.table.filter(method="near", value=1)["train_error"].item() == 0
    assert len(found.coefficients.filter(pl.col("value") == 3)) == 9
    assert len(found.plot().axes) == 4
