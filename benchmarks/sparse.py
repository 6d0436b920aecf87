"""The time and the whole process's peak memory on a sparse matrix of 200,000×500,000."""

import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from scipy import sparse

import leastwise as lw

ROWS, COLUMNS, VALUES = 200_000, 500_000, 10_000_000
FITS = {
    "Least squares": lambda: lw.LeastSquares(),
    "Ridge": lambda: lw.Ridge(1e4),
    "LASSO": lambda: lw.Lasso(4e3),
    "LASSO, tuned": lambda: lw.Lasso(np.geomspace(3e4, 3e3, 30), cv=5),
    "Elastic net": lambda: lw.ElasticNet(8e3, 0.5),
    "Logistic LASSO": lambda: lw.GeneralizedLinear("binomial", 1.6e3, 1),
    "Logistic ridge": lambda: lw.GeneralizedLinear("binomial", 1e4),
}


def measure(name: str) -> str:
    random = np.random.default_rng(0)
    X = sparse.random_array(
        (ROWS, COLUMNS), density=VALUES / ROWS / COLUMNS, format="csr", rng=random
    )
    y = X[:, :2000] @ (4 * random.normal(size=2000)) + random.normal(size=ROWS)
    y = (y > 0) * 1.0 if name.startswith("Logistic") else y
    warnings.simplefilter("ignore", lw.RankWarning)
    start = time.perf_counter()
    model = FITS[name]().fit(X, y)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"| {name} | {np.count_nonzero(model.coef_):,} | {seconds:.1f} | {peak / 1024:,.0f} |"


def main() -> None:
    print("| Fit | Coefficients in use | Seconds | Peak MB |\n| --- | --- | --- | --- |")
    for name in FITS:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(pool.submit(measure, name).result(), flush=True)


if __name__ == "__main__":
    main()
