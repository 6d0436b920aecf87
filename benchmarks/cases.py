"""The work that is timed, and the data for it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.contenders import L1_RATIO

BOSTON = Path(__file__).parent.parent / "examples/boston.csv"


@dataclass(frozen=True)
class Case:
    """`form` is how the data differ from C-ordered float64 Gaussian columns."""

    task: str
    rows: int
    columns: int
    peers: tuple[str, ...]
    floor: float = 2.0
    form: str = ""
    correlation: float = 0.5
    options: dict[str, float] = field(default_factory=dict)

    @property
    def name(self) -> str:
        details = [self.form, *(f"{key} {value:g}" for key, value in self.options.items())]
        details += [f"correlation {self.correlation}"] * (self.correlation != 0.5)
        return ", ".join([f"{self.task} {self.rows:,}×{self.columns:,}", *filter(None, details)])


_LINEAR = ("scikit-learn", "intelex")
_LASSO = ("scikit-learn", "glmnet", "adelie")
_QUANTILE = ("quantreg-fn", "quantreg-pfn")
_SMALL_QUANTILE = (*_QUANTILE, "quantreg-br", "statsmodels")

HEADLINE = [
    Case("least squares", 200_000, 100, _LINEAR, 1.4),
    Case("ridge", 200_000, 100, _LINEAR, 1.4),
    Case("least squares", 506, 13, _LINEAR),
    Case("tuned ridge", 200_000, 100, ("scikit-learn",), 50),
    Case("tuned lasso", 50_000, 200, _LASSO, 15, options={"depth": 1e-3}),
    Case("tuned lasso", 2000, 500, _LASSO, 5, correlation=0.95, options={"depth": 1e-3}),
    Case("tuned lasso", 500, 10_000, _LASSO[1:], 3, options={"depth": 1e-2}),
    Case("quantile", 5000, 10, _SMALL_QUANTILE),
    Case("quantile", 100_000, 20, _QUANTILE, 5),
    Case("quantile", 1_000_000, 20, _QUANTILE[1:], 6),
    Case("quantile", 20_000, 100, _QUANTILE, 3),
    Case("bayesian", 200_000, 100, ("scikit-learn",), 15),
    Case("local", 20_000, 8, ("statsmodels",), 20),
    Case("tuned local", 506, 14, ("numpy-loop",), 10, form="Boston"),
]
COUNTERPARTS = [
    *(
        Case(task, 100_000, 50, ("scikit-learn",))
        for task in ("least squares", "ridge", "lasso", "bayesian")
    ),
    Case("quantile", 100_000, 50, ("statsmodels",)),
]
_FORMS = ("Fortran order", "float32", "pandas", "Polars", "weights", "one-hot")
OTHER_SHAPES = [
    *(Case("least squares", 150_000, 60, _LINEAR, 1, form) for form in _FORMS),
    Case("least squares", 2_000_000, 5, _LINEAR, 1),
    Case("least squares", 5000, 1000, _LINEAR, 1),
    Case("least squares", 300, 4000, _LINEAR, 1),
    Case("least squares", 100_000, 10, ("scikit-learn",), 1, "cross terms"),
    Case("ridge", 60, 4, _LINEAR, 1),
    Case("ridge", 400, 8000, _LINEAR, 1),
    Case("tuned ridge", 400, 12, ("scikit-learn",), 1),
    *(Case("tuned ridge", 300, 4000, ("scikit-learn",), 1, options={"folds": k}) for k in (5, 300)),
    Case("tuned ridge", 60_000, 40, ("scikit-learn",), 1, "Fortran order"),
    Case("lasso", 400, 12, ("scikit-learn",), 1),
    Case("lasso", 300, 4000, ("scikit-learn",), 1),
    Case("tuned lasso", 400, 12, _LASSO, 1, options={"depth": 1e-3}),
    *(
        Case("tuned lasso", 30_000, 80, _LASSO, 1, form, options={"depth": 1e-3})
        for form in ("weights", "one-hot")
    ),
    Case("quantile", 300, 4, _SMALL_QUANTILE, 1),
    Case("quantile", 200_000, 12, _QUANTILE, 1, options={"quantile": 0.99}),
    *(
        Case("quantile", 200_000, 12, _QUANTILE, 1, form)
        for form in ("sorted rows", "weights", "one-hot")
    ),
    Case("bayesian", 400, 12, ("scikit-learn",), 1),
    Case("bayesian", 300, 4000, ("scikit-learn",), 1),
    Case("local", 100_000, 1, ("statsmodels",), 1),
    Case("local", 400, 3, ("statsmodels",), 1),
]
_LIKELIHOOD = ("scikit-learn", "glum", "rustystats", "skglm")
_LOGISTIC_LASSO = ("glmnet", "adelie")
_HUBER = ("scikit-learn", "statsmodels", "MASS")
_PATH = {"depth": 1e-3}
FAMILIES = [
    *(Case(task, 500_000, 50, _LIKELIHOOD) for task in ("poisson", "logistic")),
    Case("tuned logistic lasso", 50_000, 50, _LOGISTIC_LASSO, 3, options=_PATH),
    *(
        replace(c, task="tuned elastic net", floor=0.8 * c.floor)
        for c in HEADLINE
        if "lasso" in c.task
    ),
    Case("huber", 200_000, 30, _HUBER, 5),
    *(
        Case("tuned lasso", 20_000, 50_000, ("glmnet",), form=form, options={"depth": 0.05})
        for form in ("sparse", "sparse with strong effects")
    ),
]
FAMILY_SHAPES = [
    *(
        Case(task, rows, columns, peers, 1, form, options=_PATH if "tuned" in task else {})
        for rows, columns, form in ((300, 5, ""), (50_000, 60, "one-hot"))
        for task, peers in (
            ("poisson", _LIKELIHOOD),
            ("logistic", _LIKELIHOOD),
            ("tuned logistic lasso", _LOGISTIC_LASSO),
            ("tuned elastic net", _LASSO),
            ("huber", _HUBER[: 2 if form else 3]),
        )
    ),
    Case("tuned logistic lasso", 200, 5000, _LOGISTIC_LASSO, 1, options={"depth": 1e-2}),
    Case(
        "tuned logistic lasso",
        10_000,
        20_000,
        ("glmnet",),
        1,
        "sparse with strong effects",
        options={"depth": 0.05},
    ),
]
SUITES = {
    "headline": HEADLINE,
    "families": FAMILIES,
    "family-shapes": FAMILY_SHAPES,
    "counterparts": COUNTERPARTS,
    "shapes": OTHER_SHAPES,
}


def make_data(case: Case) -> dict[str, np.ndarray]:
    """Gaussian columns, each correlated with its neighbour, and 20 true coefficients."""
    if case.form == "Boston":
        table = np.loadtxt(BOSTON, delimiter=",", skiprows=1)
        return {"X": np.c_[np.ones(len(table)), table[:, :-1]], "y": table[:, -1].copy()}
    random, n, p = np.random.default_rng(0), case.rows, case.columns
    if case.form.startswith("sparse"):
        X = sparse.random_array(
            (n, p), density=1e-3, format="csc", rng=random, data_sampler=random.standard_normal
        )
        count, size = (20, 1) if case.form == "sparse" else (500, 3)
        signal = X[:, random.choice(p, count, replace=False)] @ (size * random.normal(size=count))
        return _with_penalties(case, {"X": X, "y": _target(case, signal, random)})
    X = random.normal(size=(p, n))
    for j in range(1, p):
        X[j] = case.correlation * X[j - 1] + (1 - case.correlation**2) ** 0.5 * X[j]
    X = np.ascontiguousarray(X.T)
    if case.form == "one-hot":  # Where peers need full rank, there is a reference level.
        levels = p // 2
        X[:, :levels] = random.integers(
            levels + (case.task in ("quantile", "poisson", "logistic", "huber")), size=(n, 1)
        ) == np.arange(levels)
    if case.form == "float32":
        X = X.astype(np.float32).astype(np.float64)
    coef = np.zeros(p)
    coef[random.choice(p, min(p, 20), replace=False)] = random.normal(size=min(p, 20))
    y = _target(case, X @ coef, random)
    if case.form == "sorted rows":
        X, y = X[np.argsort(y)], np.sort(y)
    data = {"X": X, "y": y}
    if case.form == "weights":
        weights = random.uniform(0.5, 1.5, n)
        data["weights"] = weights / weights.mean()
    if case.task == "local":
        data["queries"] = X[random.integers(n, size=2000)] + 0.1 * random.normal(size=(2000, p))
    return _with_penalties(case, data)


def _target(case: Case, signal: np.ndarray, random: np.random.Generator) -> np.ndarray:
    n = len(signal)
    if case.task == "poisson":
        return 1.0 * random.poisson(np.exp(signal / (2 * signal.std())))
    if "logistic" in case.task:
        return 1.0 * (random.logistic(size=n) < 1.5 * signal / signal.std())
    heavy = case.task in ("quantile", "huber")
    return 1 + signal + (random.standard_t(2, n) if heavy else random.normal(size=n))


def _with_penalties(case: Case, data: dict) -> dict:
    """100, from the largest that is useful."""
    if "lasso" in case.task or "elastic" in case.task:
        y = data["y"]
        weights = data.get("weights", np.ones(len(y)))
        largest = 2 * np.abs(weights * (y - np.average(y, weights=weights)) @ data["X"]).max()
        largest /= L1_RATIO if "elastic" in case.task else 1
        data["penalties"] = largest * np.geomspace(1, case.options.get("depth", 0.01), 100)
    return data
