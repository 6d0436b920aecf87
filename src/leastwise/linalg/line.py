"""A fitted linear function, evaluated about its centre so that huge offsets cost no digits."""

import msgspec
import numpy as np

from leastwise.linalg.arrays import Floats, frozen
from leastwise.linalg.jit import vector_kernel
from leastwise.linalg.sparse import SparseMatrix
from leastwise.linalg.threads import parallel_map, spans


class Line(msgspec.Struct, frozen=True, tag="line"):
    """level + (x − centre)ᵀ coef."""

    centre: Floats
    level: float
    coef: Floats

    def predict(self, X: Floats) -> Floats:
        if not X.shape[1:] == self.centre.shape == self.coef.shape:
            raise ValueError("The line and the rows have different numbers of columns.")
        if isinstance(X, SparseMatrix):
            return self.level + X.along(self.centre, self.coef[None])[0]
        values = np.empty(len(X))
        X, centre, coef = frozen(X), frozen(self.centre), frozen(np.ascontiguousarray(self.coef))
        parallel_map(
            lambda part: _evaluate(X, part.start, centre, self.level, coef, values[part]),
            spans(len(X), (1 << 19) // max(len(coef), 1)),
        )
        return values


@vector_kernel
def _evaluate(
    X: Floats, start: int, centre: Floats, level: float, coef: Floats, values: Floats
) -> None:
    for i in range(len(values)):
        total = 0.0
        for j in range(len(coef)):
            total += (X[start + i, j] - centre[j]) * coef[j]
        values[i] = level + total
