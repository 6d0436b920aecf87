"""Each library's way of doing each task, with the same objective and its default accuracy.

Run as a script, it times one of them in a process of its own. It needs only NumPy and that library,
so it runs in a peer's environment too.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np

RIDGE_PENALTY = 10.0
RIDGE_PENALTIES = np.geomspace(1e5, 1e-3, 100)
BOSTON_BANDWIDTHS = np.geomspace(10, 1000, 200)
KERNEL_QUERIES = 200
L1_RATIO = 0.5
HUBER_THRESHOLD = 1.345
_FAMILIES = {"poisson": "poisson", "logistic": "binomial"}


def bandwidth(X):
    return 1.0 if X.shape[1] > 2 else 0.1


def fold_count(task, X):
    return 5 if "logistic" in task or hasattr(X, "nnz") else 10


def peer_mix(task):
    """A peer's `l1_ratio` for ours, and what it multiplies the LASSO's `alpha` by."""
    a = L1_RATIO if "elastic" in task else 1.0
    return a / (2 - a), 2 - a


def linear(model, penalty=None):
    return {"intercept": model.intercept_, "coef": model.coef_, "penalty": penalty}


def leastwise(
    task, X, y, weights=None, penalties=None, queries=None, quantile=0.5, degree=1, folds=None
):
    import leastwise as lw

    if task == "local":
        model = lw.LocalRegression(bandwidth(X), 0, standardize=False).fit(X, y)
        return {"values": model.predict(queries)[:KERNEL_QUERIES]}
    if task == "tuned local":
        from sklearn.model_selection import PredefinedSplit

        folds = PredefinedSplit(np.arange(len(y)) % 5)
        model = lw.LocalRegression(
            BOSTON_BANDWIDTHS, 1e-5, cv=folds, fit_intercept=False, standardize=False
        )
        return {"values": model.fit(X, y).cv_error_}
    leaves_one_out = folds is not None and folds >= len(y)
    features = lw.Polynomial(degree, interactions=True) if degree > 1 else None
    tuned = {"cv": fold_count(task, X), "standardize": False}
    model = {
        "least squares": lambda: lw.LeastSquares(features=features),
        "ridge": lambda: lw.Ridge(RIDGE_PENALTY, standardize=False),
        "tuned ridge": lambda: lw.Ridge(
            RIDGE_PENALTIES, standardize=False, cv="loo" if leaves_one_out else folds
        ),
        "lasso": lambda: lw.Lasso(penalties[-1], standardize=False),
        "tuned lasso": lambda: lw.Lasso(penalties, **tuned),
        "tuned elastic net": lambda: lw.ElasticNet(penalties, L1_RATIO, **tuned),
        "tuned logistic lasso": lambda: lw.GeneralizedLinear("binomial", penalties, 1, **tuned),
        "poisson": lambda: lw.GeneralizedLinear("poisson"),
        "logistic": lambda: lw.GeneralizedLinear("binomial"),
        "huber": lambda: lw.HuberRegression(HUBER_THRESHOLD),
        "quantile": lambda: lw.QuantileRegression(quantile),
        "bayesian": lambda: lw.BayesianRegression(standardize=False),
    }[task]().fit(X, y, weights)
    variances = [model.prior_variance_, model.noise_variance_] if task == "bayesian" else None
    return linear(model, getattr(model, "penalty_", None)) | {"variances": variances}


def scikit_learn(task, X, y, weights=None, penalties=None, degree=1, folds=None, models=None):
    from sklearn import linear_model, preprocessing

    models = models or linear_model
    if degree > 1:
        X = preprocessing.PolynomialFeatures(degree, include_bias=False).fit_transform(X)
    if task == "least squares":
        return linear(models.LinearRegression().fit(X, y, weights))
    if task == "ridge":
        return linear(models.Ridge(RIDGE_PENALTY).fit(X, y, weights), RIDGE_PENALTY)
    if task == "tuned ridge":
        model = models.RidgeCV(RIDGE_PENALTIES, cv=folds if folds and folds < len(y) else None).fit(
            X, y, weights
        )
        return linear(model, model.alpha_)
    if task == "lasso":
        return linear(models.Lasso(penalties[-1] / (2 * len(y))).fit(X, y, weights), penalties[-1])
    if task in ("tuned lasso", "tuned elastic net"):
        ratio, times = peer_mix(task)
        alphas, count = penalties * times / (2 * len(y)), fold_count(task, X)
        model = models.ElasticNetCV(l1_ratio=ratio, alphas=alphas, cv=count, n_jobs=2)
        return linear(model.fit(X, y, weights), 2 * len(y) * model.alpha_ / times)
    if task in ("poisson", "logistic"):
        return _quickest(
            (
                models.PoissonRegressor(alpha=0, solver=solver)
                if task == "poisson"
                else models.LogisticRegression(C=np.inf, solver=solver)
                for solver in ("lbfgs", "newton-cholesky")
            ),
            X,
            y,
        )
    if task == "huber":
        model = models.HuberRegressor(epsilon=HUBER_THRESHOLD, alpha=0).fit(X, y)
        return linear(model) | {"scale": model.scale_}
    model = models.BayesianRidge().fit(X, y, weights)
    return linear(model) | {"variances": [1 / model.lambda_, 1 / model.alpha_]}


def _quickest(models, X, y):
    """Of a library's solvers, with its own time."""
    found = []
    for model in models:
        start = time.perf_counter()
        found.append(linear(model.fit(X, y)) | {"own_seconds": time.perf_counter() - start})
    return min(found, key=lambda result: result["own_seconds"])


def glum(task, X, y):
    from glum import GeneralizedLinearRegressor

    return linear(GeneralizedLinearRegressor(family=_FAMILIES[task], alpha=0).fit(X, y))


def rustystats(task, X, y):
    import rustystats as rs

    terms = {name: {"type": "linear"} for name in X.columns}
    found = rs.glm_dict("y", terms, X.with_columns(y=y), family=_FAMILIES[task]).fit().params
    return {"intercept": found[0], "coef": found[1:], "penalty": None}


def skglm(task, X, y):
    from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers

    fit = datafits.Poisson() if task == "poisson" else datafits.Logistic()
    return linear(
        GeneralizedLinearEstimator(fit, penalties.L1(0.0), solvers.ProxNewton()).fit(X, y)
    )


def intelex(task, X, y, **data):
    from sklearnex import linear_model

    return scikit_learn(task, X, y, **data, models=linear_model)


def statsmodels(task, X, y, queries=None, quantile=0.5):
    import statsmodels.api as sm

    if task == "quantile":
        found = sm.QuantReg(y, sm.add_constant(X)).fit(quantile).params
        return {"intercept": found[0], "coef": found[1:]}
    if task == "huber":
        found = sm.RLM(y, sm.add_constant(X)).fit().params
        return {"intercept": found[0], "coef": found[1:]}
    p = X.shape[1]
    model = sm.nonparametric.KernelReg(y, X, "c" * p, "ll", bw=[bandwidth(X)] * p)
    # Its cost is the same for every query, so it answers a tenth of them.
    return {
        "values": model.fit(queries[:KERNEL_QUERIES])[0],
        "share": KERNEL_QUERIES / len(queries),
    }


def adelie(task, X, y, penalties, weights=None):
    import adelie as ad

    glm = (ad.glm.binomial if "logistic" in task else ad.glm.gaussian)(y, weights=weights)
    (ratio, times), count = peer_mix(task), fold_count(task, X)
    quiet = {"progress_bar": False, "alpha": ratio}
    X = ad.matrix.sparse(X, n_threads=2) if hasattr(X, "nnz") else X
    found = ad.cv_grpnet(
        X, glm, n_threads=2, n_folds=count, min_ratio=penalties[-1] / penalties[0], seed=0, **quiet
    )
    state = ad.grpnet(
        X, glm, n_threads=2, lmda_path=found.lmdas[: found.best_idx + 1], early_exit=False, **quiet
    )
    coef, penalty = state.betas[-1].toarray().ravel(), 2 * len(y) * state.lmdas[-1] / times
    return {"intercept": state.intercepts[-1], "coef": coef, "penalty": penalty}


def numpy_loop(task, X, y):
    errors, ridge = np.zeros(len(BOSTON_BANDWIDTHS)), 1e-5 * np.eye(X.shape[1])
    for row, x in enumerate(X):
        train = np.arange(len(y)) % 5 != row % 5
        inputs, targets = X[train], y[train]
        distances = ((inputs - x) ** 2).sum(axis=1)
        for k, tau in enumerate(BOSTON_BANDWIDTHS):
            weights = np.exp((distances.min() - distances) / (2 * tau**2))
            weighted = inputs.T * (weights / weights.sum())
            errors[k] += (
                x @ np.linalg.solve(weighted @ inputs + ridge, weighted @ targets) - y[row]
            ) ** 2
    return {"values": errors / len(y)}


def in_form(X, form, contender):
    if hasattr(X, "nnz"):
        return X
    if form == "Fortran order" or contender == "adelie":  # The order that adelie asks for.
        return np.asfortranarray(X)
    names = [f"x{j}" for j in range(X.shape[1])]
    if form == "pandas":
        import pandas as pd

        return pd.DataFrame(X, columns=names)
    if form == "Polars" or contender == "rustystats":
        import polars as pl

        return pl.DataFrame(X, names, orient="row")
    return X.astype(np.float32) if form == "float32" else X


def resident(field):
    """Bytes, from Linux's account of this process."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024


def measure(contender, folder):
    """The best time of up to 200 runs in two seconds, and the first run's growth in memory."""
    spec = json.loads((folder / "spec.json").read_text())
    data = {path.stem: np.fromfile(path) for path in folder.glob("*.bin")}
    for name in data.keys() & {"X", "queries"}:
        data[name] = data[name].reshape(-1, spec["columns"])
    for path in folder.glob("X.csc"):
        from scipy.sparse import csc_matrix

        stored = np.fromfile(path)
        values, rows, starts = np.split(stored, np.array([1, 2]) * int(stored[-1]))
        data["X"] = csc_matrix(
            (values, rows.astype(np.int32), starts.astype(np.int32)),
            (spec["rows"], spec["columns"]),
        )
    function, task = globals()[contender.replace("-", "_")], spec["task"]
    small = {name: values[: np.clip(spec["rows"] // 4, 30, 600)] for name, values in data.items()}
    for arrays in small, data:
        arrays["X"] = in_form(arrays["X"], spec["form"], contender)
    function(task, **small, **spec["keywords"])  # Imports and compiled code load here.
    linux, times, memory = sys.platform == "linux", [], None
    if linux:
        Path("/proc/self/clear_refs").write_text("5")
        before = resident("VmRSS")
    while len(times) < 2 or (sum(times) < 2 and len(times) < 200):
        start = time.perf_counter()
        found = function(task, **data, **spec["keywords"])
        times.append(found.get("own_seconds") or time.perf_counter() - start)
        if linux and memory is None:
            memory = resident("VmHWM") - before
    return found | {"seconds": min(times) / found.get("share", 1), "memory": memory}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    try:
        result = measure(sys.argv[1], Path(sys.argv[2]))
    except ModuleNotFoundError:
        result = None
    print(json.dumps(result, default=lambda value: value.tolist()))
