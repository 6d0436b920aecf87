"""How far each contender's answer is from the best, worked out with NumPy alone."""

from itertools import combinations_with_replacement

import numpy as np
from scipy.special import expit

from benchmarks.cases import Case
from benchmarks.contenders import HUBER_THRESHOLD, L1_RATIO, bandwidth


def shortfalls(case: Case, data: dict, results: dict[str, dict]) -> dict[str, float]:
    """Relative figures, in which 0 is exact.

    Most tasks: the worst breach of the optimality conditions at the contender's own penalty or
    scale, over the largest useful penalty. Quantile and Bayesian: the objective
    above the least that anyone reached. Local: the largest difference from direct solves.
    """
    if "local" in case.task:
        reference = results.get("numpy-loop", {}).get("values") or _local_values(data)
        return {name: _gap(found["values"], reference) for name, found in results.items()}
    X, y = data["X"], data["y"]
    if case.form == "cross terms":
        pairs = combinations_with_replacement(range(X.shape[1]), 2)
        X = np.column_stack([X, *(X[:, a] * X[:, b] for a, b in pairs)])
    weights = data.get("weights", np.ones(len(y)))
    if case.task not in ("quantile", "bayesian"):
        return {name: _breach(case, X, y, weights, found) for name, found in results.items()}
    if case.task == "bayesian":
        losses = {
            name: _minus_log_evidence(X, y, *found["variances"]) for name, found in results.items()
        }
    else:
        q, losses = case.options.get("quantile", 0.5), {}
        for name, found in results.items():
            residuals = y - found["intercept"] - X @ found["coef"]
            losses[name] = weights @ (residuals * (q - (residuals < 0)))
    return {name: float((loss - min(losses.values())) / abs(loss)) for name, loss in losses.items()}


def _breach(case: Case, X: np.ndarray, y: np.ndarray, weights: np.ndarray, found: dict) -> float:
    coef, penalty = np.ravel(found["coef"]), found.get("penalty") or 0.0
    fitted = np.ravel(found["intercept"]) + X @ coef
    means = (
        expit(fitted)
        if "logistic" in case.task
        else np.exp(fitted)
        if case.task == "poisson"
        else fitted
    )
    residuals = y - means
    if case.task == "huber":
        turn = HUBER_THRESHOLD * found.get("scale", np.median(np.abs(residuals)) / 0.6745)
        residuals = residuals.clip(-turn, turn)
    a = 1.0 if "lasso" in case.task else L1_RATIO if "elastic" in case.task else 0.0
    pull, kink = 2 * (weights * residuals) @ X - 2 * penalty * (1 - a) * coef, a * penalty
    breach = np.where(coef == 0, np.abs(pull) - kink, np.abs(pull - kink * np.sign(coef)))
    largest = 2 * np.abs(weights * (y - np.average(y, weights=weights)) @ X).max()
    return float(max(breach.max(), 0) / largest)


def _minus_log_evidence(X: np.ndarray, y: np.ndarray, prior: float, noise: float) -> float:
    X, y = X - X.mean(axis=0), y - y.mean()
    left, singular, _ = np.linalg.svd(X, full_matrices=False)
    along, variances = y @ left, noise + prior * singular**2
    misfit = np.sum((y - left @ along) ** 2) / noise + np.sum(along**2 / variances)
    return (misfit + np.log(variances / noise).sum() + (len(y) - 1) * np.log(2 * np.pi * noise)) / 2


def _local_values(data: dict) -> list[float]:
    X, values = data["X"], []
    for query in data["queries"][:20]:
        roots = np.exp(-((X - query) ** 2).sum(axis=1) / (4 * bandwidth(X) ** 2))
        design = np.c_[np.ones(len(X)), X - query] * roots[:, None]
        values.append(np.linalg.lstsq(design, data["y"] * roots)[0][0])
    return values


def _gap(values: list[float], reference: list[float]) -> float:
    return float(
        np.abs(np.subtract(values[: len(reference)], reference)).max() / np.abs(reference).max()
    )
