"""Large symmetric matrices and their Cholesky factors, in place, as C-ordered lower triangles.

SciPy's wrappers of these routines hold the interpreter's lock, so folds could not share the cores.
We call the same routines by address. Work is cut into panels of a fixed size, so that no result
depends on the number of threads.
"""

import ctypes
from functools import partial
from typing import Any

import numpy as np

from leastwise.linalg.routines import routine
from leastwise.linalg.threads import parallel_map, spans

_PANEL = 512
_ONE_PIECE = 1500  # A smaller matrix is factored faster than its panels are handed out.


def add_products(matrix: np.ndarray, rows: np.ndarray, sign: float = 1.0) -> None:
    """Add `sign` × rows rowsᵀ to the lower triangle."""

    def update(part: slice) -> None:
        own, above, size = rows[part], rows[: part.start], part.stop - part.start
        _call("syrk", "U", "T", size, rows.shape[1], sign, own, 1.0, matrix[part, part])
        if part.start:
            shape, left = (part.start, size, rows.shape[1]), matrix[part, : part.start]
            _call("gemm", "T", "N", *shape, sign, above, own, 1.0, left)

    parallel_map(update, spans(len(rows), _PANEL)[::-1])


def factor(matrix: np.ndarray) -> bool:
    """Overwrite it with L, where L Lᵀ is the matrix. False if it is not positive definite."""
    for part in spans(len(matrix), _PANEL if len(matrix) > _ONE_PIECE else _ONE_PIECE):
        corner, below = matrix[part, part], matrix[part.stop :, part]
        if _call("potrf", "U", len(corner), corner, reports=True):
            return False
        parallel_map(partial(whiten, corner), [below[s] for s in spans(len(below), _PANEL)])
        add_products(matrix[part.stop :, part.stop :], below, -1.0)
    return bool(np.isfinite(matrix.diagonal()).all())


def whiten(root: np.ndarray, rows: np.ndarray) -> None:
    """Overwrite each row b with L⁻¹b."""
    _call("trsm", "L", "U", "T", "N", len(root), len(rows), 1.0, root, rows)


def solve(root: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """(L Lᵀ)⁻¹ vector."""
    solved = np.array(vector, root.dtype, ndmin=2)
    _call("potrs", "U", len(root), 1, root, solved, reports=True)
    return solved[0].astype(np.float64)


def invert(root: np.ndarray) -> None:
    """Overwrite L with (L Lᵀ)⁻¹."""
    _call("potri", "U", len(root), root, reports=True)


def _call(name: str, *arguments: Any, reports: bool = False) -> int:
    """A matrix is passed with its stride. LAPACK `reports` a status, and BLAS does not."""
    single = next(a for a in arguments if isinstance(a, np.ndarray)).dtype == np.float32
    real, status = ctypes.c_float if single else ctypes.c_double, ctypes.c_int(0)
    passed: list[Any] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            stride = max(argument.strides[0] // argument.itemsize, argument.shape[1])
            passed += [argument.ctypes.data, ctypes.byref(ctypes.c_int(stride))]
        elif isinstance(argument, str):
            passed.append(argument.encode())
        else:
            kind = real if isinstance(argument, float) else ctypes.c_int
            passed.append(ctypes.byref(kind(argument)))
    passed += [ctypes.byref(status)] * reports
    routine("lapack" if reports else "blas", "ds"[single] + name, len(passed))(*passed)
    return status.value
