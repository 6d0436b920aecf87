"""Array types and the unit of rounding."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

EPS = float(np.finfo(np.float64).eps)


def frozen(array: NDArray) -> NDArray:
    """A read-only view, so that kernels compile once for writable and read-only input."""
    view = array.view()
    view.setflags(write=False)
    return view
