"""Poisson, logistic, gamma and Tweedie regression."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from scipy.special import expit
from scipy.stats import gamma, poisson
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

import leastwise as lw
from leastwise.families import Family
from tests.penalties import FAMILIES, breach, draw_columns, draw_limits, draw_target
from tests.support import coefficients, with_ones

every_family = pytest.mark.parametrize("family", FAMILIES)
PEERS = {
    "poisson": sm.families.Poisson(),
    "binomial": sm.families.Binomial(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
    "tweedie": sm.families.Tweedie(var_power=1.5),
}


def data(family, n=200, p=4, seed=0, level=0.3):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, p))
    return X, draw_target(random, level + X[:, :2] @ [0.7, -0.4], family)


@parametrize_with_checks([lw.GeneralizedLinear(), lw.GeneralizedLinear("gamma", 1.0, 0.5)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@every_family
@pytest.mark.parametrize("rows", [60, 30_000])
def test_it_is_statsmodels_fit_with_weights_and_offsets(family, rows):
    X, y = data(family, rows)
    weights, offset = np.random.default_rng(1).uniform(0.5, 2, (2, rows))
    peer = sm.GLM(y, with_ones(X), PEERS[family], offset, var_weights=weights)
    peer = peer.fit(tol=1e-13, tol_criterion="params", maxiter=500)
    model = lw.GeneralizedLinear(family).fit(X, y, weights, offset=offset)
    assert_allclose(coefficients(model), peer.params, rtol=1e-9, atol=1e-10)
    assert_allclose(model.predict(X, offset), peer.fittedvalues, rtol=1e-9)
    assert_allclose(model.summary("classical").table["std_error"], peer.bse, rtol=1e-8)
    band = model.predict_interval(X[:9], 0.95, of="mean", method="classical", offset=offset[:9])
    if family in ("poisson", "binomial"):
        assert_allclose(band, peer.get_prediction(with_ones(X[:9]), offset=offset[:9]).conf_int())


@every_family
@pytest.mark.parametrize("shape", [(12, 3), (150, 25), (25, 40), (30, 130), (7000, 5)], ids=str)
def test_drawn_penalised_problems_meet_their_conditions(family, shape):
    for seed in range(6):
        random = np.random.default_rng(seed)
        X = draw_columns(random, *shape)
        offset = random.normal(size=len(X)) / 2 * (seed % 2)
        y = draw_target(
            random,
            offset + X[:, 0].clip(-X[:, 0].std(), X[:, 0].std()) / (X[:, 0].std() or 1),
            family,
        )
        weights = random.uniform(0.1, 3, len(y)) if seed % 3 else None
        penalty, options = len(y) * 10 ** random.uniform(-4, -0.5), draw_limits(random, X)
        model = lw.GeneralizedLinear(
            family, penalty, [0, 0.5, 1][seed // 2 % 3], fit_intercept=seed % 5 > 0, **options
        )
        assert breach(model.fit(X, y, weights, offset=offset), X, y, weights, offset) < 1e-9, seed


@every_family
@pytest.mark.parametrize(
    ("shape", "ratio"), [((90, 5), 1), ((90, 5), 0), ((30, 120), 0.5), ((30, 50), 0)]
)
def test_tuning_takes_the_least_held_out_deviance(family, shape, ratio):
    X, y = data(family, *shape)
    fold = np.arange(len(y)) % 3
    model = lw.GeneralizedLinear(family, None, ratio, cv=PredefinedSplit(fold)).fit(X, y)
    assert breach(model, X, y) < 1e-9
    assert model.cv_error_[model.candidates_ == model.penalty_] == pytest.approx(
        model.cv_error_.min(), 1e-9
    )
    for k in model.cv_error_.argmin(), len(model.candidates_) // 2:
        alone, means = lw.GeneralizedLinear(family, model.candidates_[k], ratio), np.empty(len(y))
        for own in range(3):
            means[fold == own] = alone.fit(X[fold != own], y[fold != own]).predict(X[fold == own])
        assert model.cv_error_[k] == pytest.approx(PEERS[family].deviance(y, means) / len(y), 1e-6)
        assert_allclose(model.coef_path_[k], alone.fit(X, y).coef_, atol=1e-7)
    assert model.summary().statistics["cv_deviance"] == pytest.approx(model.cv_error_.min())


@every_family
@pytest.mark.parametrize("penalty", [0, None])
def test_units_offsets_and_copies_of_rows_change_nothing(family, penalty):
    X, y = data(family)
    X = X + 1.7e9 - 1.7e9
    fold, weights = np.arange(len(y)) % 3, np.random.default_rng(0).integers(0, 3, len(y))
    model = lw.GeneralizedLinear(family, penalty, 1, cv=PredefinedSplit(fold))
    expected = model.fit(X, y, weights).predict(X)
    moved = X * [1e9, 1e-9, 1, 1] + [0, 0, 1.7e9, 0]
    assert_allclose(model.fit(moved, y, weights).predict(moved), expected, rtol=1e-8)
    for factor in [1e9, 1e-9] * (family != "binomial"):
        assert_allclose(model.fit(X, y * factor, weights).predict(X) / factor, expected, rtol=1e-8)
    model.set_params(cv=PredefinedSplit(fold.repeat(weights)))
    assert_allclose(
        model.fit(X.repeat(weights, 0), y.repeat(weights)).predict(X), expected, rtol=1e-8
    )


@every_family
def test_high_powers_and_dependent_columns_are_fitted(family):
    random = np.random.default_rng(0)
    x = random.uniform(1, 2, (400, 1))
    y = draw_target(random, np.sin(6 * x[:, 0]), family)
    expected = lw.GeneralizedLinear(family, features=lw.Polynomial(7)).fit(x, y).predict(x)
    powers = x ** np.arange(1, 8)
    assert_allclose(
        lw.GeneralizedLinear(family).fit(powers, y).predict(powers), expected, rtol=1e-7
    )
    X, y = data(family)
    with pytest.warns(lw.RankWarning, match="'x1' and 'x4'"):
        model = lw.GeneralizedLinear(family).fit(X[:, [0, 1, 2, 3, 1]], y)
    plain = lw.GeneralizedLinear(family).fit(X, y)
    assert_allclose(model.coef_, plain.coef_[[0, 1, 2, 3, 1]] / [1, 2, 1, 1, 2], rtol=1e-9)
    assert model.summary().statistics == pytest.approx(plain.summary().statistics)


def test_means_over_many_decades_are_reached():
    x = np.linspace(0, 1, 50)[:, None]
    for family in "poisson", "gamma", "tweedie":
        model = lw.GeneralizedLinear(family).fit(x, np.exp(2 + 20 * x[:, 0]))
        assert_allclose(coefficients(model), [2, 20], rtol=1e-9)


@pytest.mark.parametrize("family", ["poisson", "binomial", "tweedie"])
@pytest.mark.parametrize("rows", [90, 20_000])
def test_a_level_with_only_zeros_has_no_estimate(family, rows):
    X, y = data(family, rows, 2)
    level = np.minimum(np.arange(rows) % (rows // 6), 2)
    y[level == 1] = 0
    frame = pd.DataFrame({"a": X[:, 0], "rare": level == 1, "other": level == 2})
    with pytest.warns(lw.SeparationWarning, match="of 'rare' do not exist.* [67] rows"):
        model = lw.GeneralizedLinear(family).fit(frame, y)
    rest = lw.GeneralizedLinear(family).fit(frame[level != 1].drop(columns="rare"), y[level != 1])
    assert model.separated_terms_ == ["rare"]
    assert_allclose(coefficients(model), np.insert(coefficients(rest), 2, np.nan), rtol=1e-8)
    assert model.predict(frame[level == 1]).max() < 1e-8
    table = model.summary().table
    assert set(table.row(2)) == {"rare", None}
    assert_allclose(table["std_error"][[0, 1, 3]], rest.summary().table["std_error"], rtol=1e-7)
    assert "'rare' do not exist" in model.summary().notes[0]
    for ratio in 0, 1:
        with pytest.warns(lw.SeparationWarning, match="of 'rare' do not"):
            lw.GeneralizedLinear(family, 2.0, ratio, penalty_weights={"rare": 0}).fit(frame, y)
        assert not lw.GeneralizedLinear(family, 2.0, ratio).fit(frame, y).separated_terms_


def test_the_terms_named_are_those_that_a_linear_programme_can_move():
    separated = 0
    for seed in range(60):
        random = np.random.default_rng(seed)
        n, p = random.choice([8, 15, 40]), random.integers(1, 5)
        X = np.where(
            random.random(p) < 0.5, random.random((n, p)) < 0.25, random.normal(size=(n, p))
        )
        y, A = 1.0 * (random.random(n) < expit(2 * X[:, 0])), with_ones(X)
        if np.linalg.matrix_rank(A) <= p:
            continue
        cone = {"A_ub": -A * (2 * y - 1)[:, None], "b_ub": np.zeros(n), "bounds": (-1, 1)}
        moves = [min(linprog(way * axis, **cone).fun for way in (1, -1)) for axis in np.eye(p + 1)]
        found = np.isnan(coefficients(lw.GeneralizedLinear("binomial").fit(X, y)))
        assert_array_equal(found, np.array(moves) < -1e-7, str(seed))
        separated += found.any()
    assert 15 < separated < 50


def test_a_target_of_only_zeros_is_predicted():
    X = data("poisson")[0]
    with pytest.warns(lw.SeparationWarning, match="intercept"):
        model = lw.GeneralizedLinear().fit(X, np.zeros(len(X)))
    assert model.predict(X).max() < 1e-8
    assert model.summary().table["estimate"].is_null().all()


@pytest.mark.parametrize(
    ("family", "value", "message"),
    [
        ("poisson", -1, "y is -1 in row 7, but Poisson regression needs a target of 0 or more"),
        ("binomial", 3, "y is 3 in row 7.* share of the trials"),
        ("gamma", 0, "y is 0 in row 7.* use the tweedie family"),
        ("tweedie", -0.5, "y is -0.5 in row 7"),
    ],
)
def test_a_target_outside_the_range_is_named(family, value, message):
    X, y = data(family)
    y[7] = value
    with pytest.raises(lw.InputError, match=message):
        lw.GeneralizedLinear(family).fit(X, y)


def test_other_mistakes_are_named():
    X, y = data("poisson")
    for model, message in [
        (lw.GeneralizedLinear("poison"), "Did you mean 'poisson'"),
        (lw.GeneralizedLinear("gaussian"), "use LeastSquares"),
        (lw.GeneralizedLinear("tweedie", power=3), "from 1 .Poisson. to 2"),
    ]:
        with pytest.raises(lw.InputError, match=message):
            model.fit(X, y)
    with pytest.raises(lw.InputError, match=r"offset is -inf in row 0.*log of an exposure"):
        lw.GeneralizedLinear().fit(X, y, offset=np.r_[-np.inf, y[1:]])
    with pytest.warns(lw.NoteWarning, match="fitted with an offset"):
        lw.GeneralizedLinear().fit(X, y, offset=X[:, 0]).predict(X)
    with pytest.raises(lw.InputError, match="without a penalty"):
        lw.GeneralizedLinear(penalty=1).fit(X, y).predict_interval(X, of="mean")


@every_family
@pytest.mark.parametrize("level", [-1.5, 2.0])
def test_intervals_cover_and_stay_within_the_range(family, level):
    X, y = data(family, 8000, level=level)
    model = lw.GeneralizedLinear(family).fit(X[:2000], y[:2000])
    means, (lower, upper) = model.predict(X), model.predict_interval(X).T
    covered, high = (lower <= y) & (y <= upper), means > np.median(means)
    for half in high, ~high:
        assert 0.85 < covered[half].mean() <= (1 if family == "binomial" else 0.95)
    far = np.r_[X, 50 * X]
    for ends in model.predict_interval(far, 0.99), model.predict_interval(far, of="mean"):
        assert Family.named(family).allows(ends).all()
        assert np.all((ends[:, 0] <= model.predict(far)) & (model.predict(far) <= ends[:, 1]))


def test_robust_errors_cover_where_counts_are_overdispersed():
    hits = np.zeros(2)
    for seed in range(150):
        random = np.random.default_rng(seed)
        x = random.normal(size=(200, 1))
        model = lw.GeneralizedLinear().fit(
            x, random.poisson(np.exp(1 + x[:, 0] / 2) * random.gamma(1, 1, 200))
        )
        rows = [model.summary(errors).table.row(1, named=True) for errors in (None, "classical")]
        hits += [row["lower"] < 0.5 < row["upper"] for row in rows]
    assert hits[0] > 0.9 * 150 > 0.7 * 150 > hits[1]
    assert "classical errors are too small" in model.summary("classical").notes[0]


def test_a_tweedie_likelihood_is_that_of_a_poisson_sum_of_gammas():
    X, y = data("tweedie", 40)
    model = lw.GeneralizedLinear("tweedie", power=1.3).fit(X, y)
    found, means = model.summary().statistics, model.predict(X)
    dispersion, counts = found["deviance"] / len(y), np.arange(1, 200)[:, None]
    rates, scales = means**0.7 / (0.7 * dispersion), 0.3 * dispersion * means**0.3
    densities = np.sum(
        poisson.pmf(counts, rates) * gamma.pdf(y, counts * 0.7 / 0.3, scale=scales), 0
    )
    assert found["log_likelihood"] == pytest.approx(
        np.log(np.where(y, densities, np.exp(-rates))).sum()
    )


@pytest.mark.parametrize("penalty", [0, None])
def test_a_pickle_keeps_its_intervals_and_summary_and_no_rows(penalty):
    X, y = data("gamma", 2000)
    model = lw.GeneralizedLinear("gamma", penalty).fit(X, y, groups=np.arange(2000) // 20)
    with warnings.catch_warnings(action="error"):
        saved = pickle.dumps(model)
    twin = pickle.loads(saved)
    assert_array_equal(twin.predict_interval(X[:9]), model.predict_interval(X[:9]))
    assert twin.summary().table.equals(model.summary().table)
    assert ("clustered in 100 groups" in twin.summary().title) == (penalty == 0)
    assert not any(value.tobytes() in saved for value in y[:50])
    assert clone(model).get_params()["family"] == "gamma"


@every_family
@pytest.mark.parametrize("far", [-999, 999])
def test_a_far_row_that_the_starting_sample_lacks(family, far):
    random = np.random.default_rng(0)
    X = random.normal(size=(20_000, 2))
    y = draw_target(random, X[:, 0] / 2, family)
    X[7, 0], y[7] = far, float(far < 0 or family != "binomial")
    model = lw.GeneralizedLinear(family).fit(X, y)
    residuals, weights = Family.named(family).working(y, with_ones(X) @ coefficients(model))
    assert_allclose(with_ones(X).T @ (residuals * weights) / len(y), 0, atol=1e-8)


@pytest.mark.filterwarnings("ignore::leastwise.errors.LeastwiseWarning")
@pytest.mark.parametrize(("family", "value"), [("poisson", 0.0), ("gamma", 3.0), ("binomial", 1.0)])
def test_a_constant_target_has_intervals_and_pickles(family, value):
    X = np.random.default_rng(0).normal(size=(300, 2))
    model = pickle.loads(pickle.dumps(lw.GeneralizedLinear(family).fit(X, np.full(300, value))))
    assert_allclose(model.predict_interval(X), value, atol=1e-6)


@pytest.mark.parametrize("method", ["robust", "classical"])
def test_a_mean_that_rests_on_no_estimate_may_be_anything(method):
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=400), np.arange(400) < 90])
    with pytest.warns(lw.errors.SeparationWarning):
        model = lw.GeneralizedLinear().fit(X, random.poisson(2, 400) * (1 - X[:, 1]))
    ends = model.predict_interval(X, of="mean", method=method)
    assert_array_equal(ends[:90], [[0, np.inf]] * 90)
    assert np.all((ends[90:] > 1.3) & (ends[90:] < 3))


def test_separation_does_not_excuse_a_count_lost_among_huge_ones():
    X, y = np.zeros((20_000, 2)), np.random.default_rng(0).poisson(1e10, 20_000)
    X[:5, 0], X[5:10, 1], y[:10] = 1, 1, np.arange(10) == 2
    with pytest.warns(lw.errors.SeparationWarning), pytest.warns(lw.errors.AccuracyWarning):
        lw.GeneralizedLinear().fit(X, y)


def test_intervals_hold_at_an_exposure_far_above_those_seen():
    random, covered = np.random.default_rng(0), []
    for _ in range(25):
        X, years = random.normal(size=(500, 1)), random.uniform(1, 20, 500)
        means = years * np.exp(X[:, 0] / 2 - 1)
        model = lw.GeneralizedLinear().fit(X, random.poisson(means), offset=np.log(years))
        lower, upper = model.predict_interval(X, offset=np.log(1000 * years)).T
        later = random.poisson(1000 * means)
        covered.append(np.mean((lower <= later) & (later <= upper)))
    assert 0.85 < np.mean(covered) < 0.99


@pytest.mark.parametrize("power", [1.005, 1.01, 1.03, 1.5])
@pytest.mark.parametrize("dispersion", [0.01, 1.0, 30.0])
def test_the_tweedie_likelihood_is_a_poisson_mix_of_gammas(power, dispersion):
    y, counts, shape = (
        np.array([40.0, 95.0, 310.0]),
        np.arange(1, 60_000)[:, None],
        (2 - power) / (power - 1),
    )
    rate, scale = (
        y ** (2 - power) / (dispersion * (2 - power)),
        dispersion * (power - 1) * y ** (power - 1),
    )
    terms = poisson.logpmf(counts, rate) + gamma.logpdf(y, counts * shape, scale=scale)
    found = Family.named("tweedie", power).perfect_log_likelihood(y, np.ones(3), dispersion)
    assert_allclose(found, np.logaddexp.reduce(terms).sum(), rtol=1e-7)


def test_an_infinite_weight_leaves_a_term_out_without_a_penalty_too():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 2))
    y = random.poisson(np.exp(X.sum(axis=1) / 2))
    model = lw.GeneralizedLinear(penalty_weights=[np.inf, 1]).fit(X, y)
    assert_allclose(model.coef_, [0, lw.GeneralizedLinear().fit(X[:, 1:], y).coef_[0]], rtol=1e-8)
    assert "left out" in str(model.summary())


def test_a_list_of_pairs_is_not_taken_for_two_sides():
    with pytest.raises(lw.InputError, match="lower, upper"):
        lw.GeneralizedLinear(bounds=[(0, 1), (2, 3)]).fit(np.eye(3)[:, :2], [1, 2, 3])
