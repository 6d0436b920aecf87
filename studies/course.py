"""The course data, as a MATLAB file or as one text file for each array."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

import leastwise as lw

CREDIT = "published with Antoni Chan's course CS5487, City University of Hong Kong"


def read_arrays(
    folder: Path | None, matlab: str, prefix: str, names: list[str]
) -> list[np.ndarray]:
    """The named arrays, each with two dimensions. Inputs hold one sample per column."""
    texts = [f"{prefix}_{name}.txt" for name in names]
    try:
        if folder and (folder / matlab).is_file():
            content = loadmat(folder / matlab)
            return [np.asarray(content[name], dtype=float) for name in names]
        if folder and all((folder / text).is_file() for text in texts):
            return [np.loadtxt(folder / text, ndmin=2) for text in texts]
    except (KeyError, ValueError, MatReadError) as error:
        raise lw.InputError(
            f"{folder} does not hold the arrays {', '.join(names)} as numbers: {error}"
        ) from error
    raise lw.InputError(
        f"This study needs --data DIR, a folder with {matlab} or with {', '.join(texts)}. "
        f"They are {CREDIT}."
    )
