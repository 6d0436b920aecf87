"""What every experiment shares: inputs, seeds, weights, warnings, errors and figures."""

import warnings
from functools import partial
from io import BytesIO

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import GroupKFold, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import leastwise as lw
from leastwise import experiments
from leastwise.plots import style
from tests.support import linear_data

X, y = linear_data(30, 2)
LEVELS = np.resize(["a", "b", "b"], 30)
RUNS = {
    "learning_curve": partial(experiments.learning_curve, sizes=[0.5, 1.0], trials=2),
    "outlier_sensitivity": partial(experiments.outlier_sensitivity, shares=0.1, trials=2),
    "complexity": partial(experiments.complexity, degrees=[1, 2]),
    "tuning_curves": partial(experiments.tuning_curves, values=[0.1, 10]),
    "evidence_surface": partial(experiments.evidence_surface, noise_variances=[1, 2]),
    "bias_variance": partial(experiments.bias_variance, noise_variance=1, trials=3),
}
every_experiment = pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)


class Encode(TransformerMixin, BaseEstimator):
    def fit(self, frame, y=None):
        self.fitted_ = True
        return self

    def transform(self, frame):
        return frame.with_columns(pl.col("level") == "a")


@every_experiment
def test_a_pipeline_may_encode_a_raw_frame(run):
    raw = pl.DataFrame({"x0": X[:, 0], "x1": X[:, 1], "level": LEVELS})
    weights, model = np.linspace(0, 2, 30), lw.BayesianRegression()
    piped = run(make_pipeline(Encode(), model), raw, pl.Series(y), sample_weight=weights)
    direct = run(model, np.column_stack([X, LEVELS == "a"]), y, sample_weight=weights)
    assert_frame_equal(piped.table, direct.table)
    assert piped.coefficients is None or "level" in piped.coefficients["term"]
    assert not hasattr(model, "coef_")


@every_experiment
def test_rows_of_weight_zero_affect_nothing(run):
    pandas = pytest.importorskip("pandas")
    more = pandas.DataFrame(np.vstack([X[:4] + 100, X]), index=np.arange(34)[::-1])
    weights = np.r_[np.zeros(4), np.ones(30)]
    padded = run(lw.BayesianRegression(), more, np.r_[np.full(4, 1e6), y], sample_weight=weights)
    assert_frame_equal(padded.table, run(lw.BayesianRegression(), X.tolist(), list(y)).table)


@every_experiment
def test_figures_draw_names_as_written_and_leave_no_state(run):
    name, settings = r"_costs $\frac{ in $", dict(matplotlib.rcParams.copy())
    frame = pl.DataFrame(X, schema=[r"_a$\oops$", "b"])
    figure = run({name: lw.BayesianRegression()}, frame, y).plot()
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert any(style.plain(name) in text.get_text() for text in figure.findobj(Text))
    assert figure.canvas.manager is None
    assert dict(matplotlib.rcParams.copy()) == settings


def test_figures_survive_awkward_results():
    line = X @ [1.0, 2.0]
    for found in (
        experiments.learning_curve([KNeighborsRegressor(5), lw.LeastSquares()], X, line, trials=1),
        experiments.tuning_curves(lw.Ridge(), X, line, values=[0, 1e-3, 10], test=(X, line)),
        experiments.tuning_curves(lw.LocalRegression(penalty=0), X, y, values=[1, np.inf]),
        experiments.evidence_surface(lw.BayesianRegression(), X, y, noise_variances=1),
        experiments.regularised_mean(0, 0, 1, trials=2),
    ):
        image = BytesIO()
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            found.plot().savefig(image, format="svg")
        assert b"<svg" in image.getvalue()


def test_methods_keep_their_looks_and_others_differ():
    looks = style.looks(["mine", "ridge", "least-squares", "yours"])
    assert looks["ridge"] == style.looks(["ridge"])["ridge"]
    assert len({look.colour for look in looks.values()}) == 4


def test_the_seed_decides_everything():
    def errors(seed):
        found = RUNS["learning_curve"](ExtraTreesRegressor(2), X, y, cv=2, seed=seed)
        return found.trials["test_error"].to_list()

    assert errors(1) == errors(1) != errors(2)


def test_groups_stay_together_in_the_folds_and_in_tuning():
    groups = np.arange(30) // 3
    found = experiments.complexity(lw.Ridge(), X, y, degrees=1, cv=GroupKFold(3), groups=groups)
    predicted = np.empty(30)
    for train, test in GroupKFold(3).split(X, y, groups):
        model = lw.Ridge().fit(X[train], y[train], groups=groups[train])
        predicted[test] = model.predict(X[test])
    assert_allclose(found.table["test_error"], lw.metrics.mse(y, predicted))

    twice = np.tile(X, (2, 1)), np.tile(y, 2)
    nearest = partial(experiments.complexity, KNeighborsRegressor(1), *twice, degrees=1, cv=30)
    apart = nearest(groups=np.tile(np.arange(30), 2)).table["test_error"].item()
    assert nearest().table["test_error"].item() < 0.2 * apart


def test_given_splits_number_the_rows_as_given():
    weights = np.r_[0, np.ones(29)]
    splits = list(KFold(3).split(X))
    found = experiments.complexity(lw.Ridge(1), X, y, degrees=1, cv=splits, sample_weight=weights)
    own = lw.Ridge([1], cv=splits).fit(X, y, weights)
    assert_allclose(found.table["test_error"], own.cv_error_)


def test_names():
    models = [lw.Ridge(1), lw.Ridge(2), lw.QuantileRegression(0.9), KNeighborsRegressor()]
    found = experiments.complexity(models, X, y, degrees=1)
    assert list(found.table["method"]) == [
        "ridge",
        "ridge 2",
        "quantile 0.9",
        "KNeighborsRegressor",
    ]


def test_expected_warnings_become_one_note_and_others_warn_once():
    class Noisy(lw.LeastSquares):
        def fit(self, X, y):
            warnings.warn("Look at this.", lw.AccuracyWarning, stacklevel=2)
            return super().fit(X, y)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = experiments.learning_curve(Noisy(), X[:, [0, 0]], y, sizes=10, trials=2)
    assert [(warning.category, warning.filename) for warning in caught] == [
        (lw.AccuracyWarning, __file__)
    ]
    assert "10 AccuracyWarnings" in found.notes[0]
    assert "10 RankWarnings" in repr(found)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("learning_curve", {"estimators": []}, "no estimators"),
        ("learning_curve", {"estimators": lw.Ridge}, "not an estimator"),
        ("learning_curve", {"estimators": "ridge"}, "not an estimator"),
        ("learning_curve", {"X": X[:, 0]}, "X has shape"),
        ("learning_curve", {"y": y[1:]}, "y has shape"),
        ("learning_curve", {"sizes": [25]}, "24 training rows"),
        ("learning_curve", {"sizes": [1.5]}, "sizes cannot hold 1.5"),
        ("learning_curve", {"sizes": []}, "sizes cannot hold"),
        ("learning_curve", {"trials": 0}, "trials=0"),
        ("learning_curve", {"seed": -1}, "seed=-1"),
        ("learning_curve", {"metric": "r2"}, "metric='r2'"),
        ("learning_curve", {"cv": 1}, "cv=1"),
        ("learning_curve", {"cv": 3, "test": (X, y)}, "one of them"),
        ("learning_curve", {"test": X}, "not a test set"),
        ("learning_curve", {"estimators": lw.QuantileRegression([0.1, 0.9])}, "one finite number"),
        ("learning_curve", {"estimators": KNeighborsRegressor(), "sample_weight": 2}, "takes no"),
        ("outlier_sensitivity", {"shares": [10]}, "shares cannot hold 10"),
        ("outlier_sensitivity", {"magnitude": np.nan}, "magnitude=nan"),
        ("outlier_sensitivity", {"direction": "left"}, "direction='left'"),
        ("outlier_sensitivity", {"y": np.ones(30)}, "constant"),
        ("complexity", {"degrees": [2.5]}, "degrees cannot hold 2.5"),
        ("complexity", {"estimators": lw.Ridge(features=lw.Splines())}, "no degree"),
        ("tuning_curves", {"parameter": "depth"}, "no parameter depth"),
        ("tuning_curves", {"estimators": lw.LeastSquares()}, "no parameter"),
        ("tuning_curves", {"values": {"lasso": [1]}}, "The methods are ridge"),
        ("tuning_curves", {"values": "wide"}, "values cannot hold 'wide'"),
        ("evidence_surface", {}, "no marginal likelihood"),
        ("evidence_surface", {"prior_variances": [0]}, "prior_variances cannot hold 0"),
        ("bias_variance", {"noise_variance": -1}, "noise_variance=-1"),
        ("bias_variance", {"X": np.ones((5001, 1)), "y": np.ones(5001), "exact": True}, "at most"),
    ],
)
def test_bad_options_name_the_remedy(name, options, message):
    options = {"estimators": lw.Ridge(), "X": X, "y": y} | options
    arguments = [options.pop(key) for key in ("estimators", "X", "y")]
    with pytest.raises(lw.InputError, match=message):
        RUNS[name](*arguments, **options)
