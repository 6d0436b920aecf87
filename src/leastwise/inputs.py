"""Arrays, frames and options from the user, checked.

scikit-learn is imported only for unusual input, so that a saved model predicts without it.
"""

import inspect
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from leastwise.errors import InputError
from leastwise.linalg.arrays import Floats
from leastwise.linalg.rows import Rows
from leastwise.linalg.scan import scan
from leastwise.linalg.sparse import SparseMatrix, SparseRows

# Fourth powers of the data, times a weight, must stay within float64.
LARGEST, SMALLEST = 1e60, 1e-60
LARGEST_OFFSET = 100.0  # More is surely an exposure whose log was not taken.
_WEIGHT_RANGE = 1e-30, 1e30


@dataclass(frozen=True)
class Sample:
    """Training rows, with checksums that show whether the user's arrays have changed since."""

    rows: Rows
    checksums: tuple[int, ...]

    def unchanged(self) -> bool:
        rows = self.rows
        arrays = _values(rows.X), rows.y, rows.weights, rows.offsets
        return self.checksums == tuple(scan(a).checksum for a in arrays if a is not None)


def read_sample(owner: Any, X: Any, y: Any, sample_weight: Any, offset: Any = None) -> Sample:
    """Check what `fit` was given, and record the inputs' count and names on `owner`."""
    if y is None:
        raise InputError(
            f"{type(owner).__name__} requires y to be passed, but the target y is None."
        )
    matrix, names = _as_matrix(owner, X, least_rows=1)
    target = _as_vector(y, "y", matrix.shape[0])
    checksums = [_check(matrix, "X", names, fitting=True), _check(target, "y", None, fitting=True)]
    weights = index = None
    if sample_weight is not None:
        weights = read_weights(sample_weight, len(target))
        checksums.append(scan(weights).checksum)
        index = None if weights.all() else weights.nonzero()[0]
    offsets = read_offsets(offset, len(target))
    checksums += [] if offsets is None else [scan(offsets).checksum]
    owner.n_features_in_ = matrix.shape[1]
    if names:
        owner.feature_names_in_ = np.array(names, dtype=object)
    else:
        vars(owner).pop("feature_names_in_", None)
    if issparse(matrix):
        rows: Rows = SparseRows(
            SparseMatrix.of(matrix, weights), target, weights, index, offsets=offsets
        )
    else:
        rows = Rows(matrix, target, weights, index, offsets=offsets)
    return Sample(rows, tuple(checksums))


def as_table(X: Any) -> Any:
    """Any other kind of table as an array, or a pandas or Polars frame with names of one type."""
    if type(X) is np.ndarray:
        return X
    if isinstance(X, np.matrix):
        return np.asarray(X)
    if hasattr(X, "column_names") and hasattr(X, "__arrow_c_stream__"):
        import polars as pl

        return pl.DataFrame(X)
    if hasattr(X, "collect_schema") and hasattr(X, "collect"):
        return X.collect()
    if hasattr(X, "to_frame") and not hasattr(X, "columns"):
        X = X.to_frame()
    mixed = hasattr(X, "iloc") and len({isinstance(name, str) for name in X.columns}) > 1
    return X.rename(columns=str) if mixed else X


def check_aligned(**arguments: Any) -> None:
    """Refuse pandas objects whose indexes say that their rows are not in the same order.

    A plain count from 0 says nothing against labels of another kind: wrapping an array gives one.
    """
    indexed = [(name, value.index) for name, value in arguments.items() if hasattr(value, "iloc")]
    for (first, own), (second, other) in combinations(indexed, 2):
        if len(own) != len(other) or own.equals(other):
            continue
        counting = any(np.array_equal(index, np.arange(len(index))) for index in (own, other))
        if not counting or own.isin(other).all():
            row = next(k for k, (a, b) in enumerate(zip(own, other, strict=True)) if a != b)
            raise InputError(
                f"{first} and {second} have different pandas indexes: row {row} is labelled "
                f"{own[row]} in one and {other[row]} in the other. Align them, as with "
                f"{second}.loc[{first}.index], or pass {second}.to_numpy() to pair by position."
            )


def owned_sample(owner: Any, X: Any, y: Any, sample_weight: Any, offset: None = None) -> Sample:
    """As `read_sample`, but a copy that later changes to the user's arrays do not reach."""
    rows = read_sample(owner, X, y, sample_weight).rows
    arrays = [
        np.array(a, np.float64, order="C") for a in (rows.X, rows.y, rows.weights) if a is not None
    ]
    weights = None if rows.weights is None else arrays[2]
    return Sample(
        Rows(arrays[0], arrays[1], weights, rows.index), tuple(scan(a).checksum for a in arrays)
    )


def read_queries(owner: Any, X: Any) -> Any:
    """Check rows to predict or transform against the inputs that `owner` was fitted on."""
    matrix, names = _as_matrix(owner, X := as_table(X), least_rows=0)
    fitted = getattr(owner, "feature_names_in_", None)
    if matrix.shape[1] != owner.n_features_in_ or names != (None if fitted is None else [*fitted]):
        from sklearn.utils.validation import validate_data

        try:
            validate_data(owner, X if names else matrix, reset=False, skip_check_array=True)
        except ValueError as error:
            raise InputError(str(error)) from error
    _check(matrix, "X", names, fitting=False)
    return SparseMatrix.of(matrix) if issparse(matrix) else matrix


def read_weights(sample_weight: Any, length: int) -> Floats:
    if np.isscalar(sample_weight):
        sample_weight = np.full(length, sample_weight)
    weights = _as_vector(sample_weight, "sample_weight", length)
    low, high = weights.min(), weights.max()
    if not (low >= 0 and high < np.inf):
        row = int(np.argmin((weights >= 0) & (weights < np.inf)))
        value = "NaN" if np.isnan(weights[row]) else f"{weights[row]:g}"
        raise InputError(
            f"sample_weight is {value} in row {row}. Weights must be finite and not negative; "
            "use 0 to leave a row out."
        )
    if high == 0:
        raise InputError("Every weight is zero. Give at least one row a positive sample_weight.")
    if not _WEIGHT_RANGE[0] <= high <= _WEIGHT_RANGE[1]:
        raise InputError(
            f"The largest sample_weight is {high:g}, in row {weights.argmax()}. "
            f"Rescale the weights to bring it within {_WEIGHT_RANGE[0]:g} to {_WEIGHT_RANGE[1]:g}."
        )
    return weights


def read_offsets(offset: Any, length: int) -> Floats | None:
    """A number, or one for each row."""
    if offset is None:
        return None
    offsets = _as_vector(
        np.full(length, offset) if np.isscalar(offset) else offset, "offset", length
    )
    if not (usable := np.abs(offsets) <= LARGEST_OFFSET).all():
        raise InputError(
            f"offset is {offsets[usable.argmin()]:g} in row {usable.argmin()}. It is added on the "
            f"link's scale, and must lie within ±{LARGEST_OFFSET:g}. Give the log of an exposure, "
            "and leave out rows that have none."
        )
    return offsets


def read_values(values: Any, what: str, length: int | None = None) -> Floats:
    """A finite vector."""
    vector = _as_vector(values, what, length)
    _check(vector, what, None, fitting=False)
    return vector


def read_groups(groups: Any, length: int) -> Any:
    """Group labels of any type, as whole numbers."""
    labels = np.asarray(groups)
    if labels.shape != (length,):
        raise InputError(
            f"groups has shape {labels.shape}. Give one label for each of {length} rows."
        )
    missing = np.ma.getmaskarray(groups) if np.ma.isMaskedArray(groups) else np.zeros(length, bool)
    if labels.dtype.kind in "OU":  # Among strings, NumPy turns NaN into "nan".
        missing = missing | [_is_missing(label) for label in np.asarray(groups, dtype=object)]
        labels = labels.astype(str)
    else:
        missing = missing | (labels != labels)
    if missing.any():
        raise InputError(
            f"groups has no label in row {missing.argmax()}. Give each such row its group's "
            "label, or one of its own."
        )
    return np.unique(labels, return_inverse=True)[1]


def _is_missing(label: Any) -> bool:
    """None, or a value such as NaN, NaT or pandas' NA, which is not plainly equal to itself."""
    same = label == label
    return label is None or not (isinstance(same, bool | np.bool_) and same)


def forget_fit(owner: Any) -> None:
    """Drop the fitted attributes, so that those of two fits never mix."""
    for name in [name for name in vars(owner) if name.endswith("_")]:
        delattr(owner, name)


def caller_level() -> int:
    """The `stacklevel` at which a warning points to the first line outside this package."""
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").startswith("leastwise."):
        frame, level = frame.f_back, level + 1
    return level


def input_names(owner: Any) -> list[str]:
    names = getattr(owner, "feature_names_in_", None)
    return [f"x{j}" for j in range(owner.n_features_in_)] if names is None else list(names)


def check_fittable(values: Floats, what: str, names: Sequence[str] | None = None) -> None:
    """Refuse what `fit` would."""
    _check(values, what, names, fitting=True)


def check_features(features: Floats) -> None:
    """Refuse the output of a feature map that is not finite, or is too large to square."""
    _check(features, "The output of the feature map", None, fitting=False)


def _as_matrix(owner: Any, X: Any, least_rows: int) -> tuple[Any, list[str] | None]:
    X, names = as_table(X), None
    if issparse(X):
        return _as_sparse(owner, X, least_rows), None
    if type(X) is not np.ndarray and hasattr(X, "columns") and hasattr(X, "dtypes"):
        names = list(X.columns) if all(isinstance(name, str) for name in X.columns) else None
        X = _frame_values(X)
    if not (
        type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in (np.float64, np.float32)
    ):
        from sklearn.utils.validation import check_array

        try:
            # As numbers, dates would be counts of whichever unit each array happens to use.
            if np.asarray(X).dtype.kind in "mM":
                raise ValueError("Dates and durations are not supported. Convert them to numbers.")
            options = {"ensure_all_finite": False, "ensure_min_samples": least_rows}
            X = check_array(_unmasked(X), dtype=np.float64, **options)
        except ValueError as error:
            raise InputError(f"X is not a table of numbers. {error}") from error
    return X, names


def _as_sparse(owner: Any, X: Any, least_rows: int) -> csr_array:
    if not getattr(owner, "takes_sparse", False):
        what = (
            "A feature map"
            if getattr(owner, "features", None) is not None
            else type(owner).__name__
        )
        raise InputError(
            f"{what} does not take sparse input. Pass X.toarray(), or use LeastSquares, Ridge, "
            "Lasso, ElasticNet or GeneralizedLinear on the columns as they are."
        )
    if X.ndim != 2 or X.shape[0] < least_rows or not X.shape[1] or X.dtype.kind not in "biuf":
        raise InputError(
            f"X is sparse with shape {X.shape} and type {X.dtype}. Give a table of real numbers."
        )
    matrix = csr_array(X, dtype=np.float64)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _values(X: Any) -> Floats:
    return X.given.data if isinstance(X, SparseMatrix) else X.data if issparse(X) else X


def _frame_values(frame: Any) -> Floats:
    pandas = hasattr(frame, "iloc")
    for name, dtype in zip(frame.columns, frame.dtypes, strict=True):
        numeric = (
            dtype.kind in "biuf" if pandas else dtype.is_numeric() or dtype.to_python() is bool
        )
        if not numeric and not (pandas and _holds_numbers(frame[name])):
            raise InputError(
                f"Column {name!r} of X holds {dtype} values, not numbers. Encode it, or give the "
                "table to leastwise.compare, which encodes categories and dates."
            )
    if pandas:
        plain = all(isinstance(dtype, np.dtype) and dtype.kind != "O" for dtype in frame.dtypes)
        return frame.to_numpy() if plain else frame.to_numpy(np.float64, na_value=np.nan)
    return (
        frame if all(dtype.is_float() for dtype in frame.dtypes) else frame.cast(float)
    ).to_numpy()


def _holds_numbers(column: Any) -> bool:
    return column.dtype == object and column.infer_objects().dtype.kind in "biuf"


def _unmasked(values: Any) -> Any:
    masked = isinstance(values, np.ma.MaskedArray)
    return np.ma.filled(values.astype(float), np.nan) if masked else values


def _as_vector(values: Any, what: str, length: int | None) -> Floats:
    if type(values) is not np.ndarray or values.dtype != np.float64:
        values = np.asarray(_unmasked(values))
        if values.dtype.kind in "cmM":
            kind = "Complex data" if values.dtype.kind == "c" else "Dates and durations are"
            raise InputError(f"{kind} not supported in {what}. Convert it to real numbers.")
        try:
            values = values.astype(np.float64, copy=False)
        except (TypeError, ValueError) as error:
            raise InputError(f"{what} must hold numbers only: {error}") from error
    if values.ndim == 2 and values.shape[1] == 1 and what != "sample_weight":
        from sklearn.exceptions import DataConversionWarning

        message = f"A column-vector {what} was passed when a 1d array was expected. Use ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=caller_level())
        values = values[:, 0]
    if values.ndim != 1 or (length is not None and len(values) != length):
        rows = "each row" if length is None else f"each of the {length} rows"
        raise InputError(f"{what} has shape {values.shape}. Give one value for {rows}.")
    return np.ascontiguousarray(values)


def _check(array: Any, what: str, names: Sequence[str] | None, fitting: bool) -> int:
    found = scan(_values(array))
    if found.largest <= LARGEST and (found.smallest >= SMALLEST or not fitting):
        return found.checksum
    sparse = issparse(array)
    magnitudes = abs(array) if sparse else np.abs(array.reshape(len(array), -1), dtype=np.float64)

    def column_named(column: int) -> str:
        return "" if array.ndim == 1 else f", column {names[column] if names else int(column)!r}"

    if not found.largest <= LARGEST:
        first = np.argmin(_values(magnitudes) <= LARGEST)
        row, column = (
            (own[first] for own in magnitudes.tocoo().coords)
            if sparse
            else np.unravel_index(first, magnitudes.shape)
        )
        value, place = magnitudes[row, column], f"row {row}{column_named(int(column))}"
        if np.isfinite(value):
            raise InputError(
                f"{what} reaches {value:g} in {place}. Rescale it to below {LARGEST:g}."
            )
        raise InputError(
            f"{what} contains {'NaN' if np.isnan(value) else 'infinity'} in {place}. "
            "Fill in or drop such rows, or give the table to leastwise.compare."
        )
    largest = magnitudes.max(axis=0).todense().ravel() if sparse else magnitudes.max(axis=0)
    for tiny in np.flatnonzero((largest > 0) & (largest < SMALLEST)).tolist():
        raise InputError(
            f"{what}{column_named(tiny)} never exceeds {largest[tiny]:g} in size. "
            f"Rescale it to above {SMALLEST:g}."
        )
    return found.checksum


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, int | np.integer)
        or not low <= value <= high
    ):
        raise InputError(
            f"{name}={value!r} is not allowed. Give a whole number from {low} to {high}."
        )
    return int(value)


def positive_number(name: str, value: Any) -> float:
    if not isinstance(value, int | float | np.number) or not SMALLEST <= value <= LARGEST:
        raise InputError(
            f"{name}={value!r} is not allowed. Give a number from {SMALLEST:g} to {LARGEST:g}."
        )
    return float(value)


def read_candidates(name: str, value: Any, *, zero: bool, infinite: bool = False) -> Floats | None:
    """A hyperparameter as an array: 0-d if it is fixed, 1-d if it lists candidates."""
    if value is None:
        return None
    try:
        values = np.array(value, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.empty(0)
    allowed = (values >= 0 if zero else values > 0) & ((values < np.inf) | infinite)
    if values.ndim > 1 or not values.size or not allowed.all() or isinstance(value, str | bool):
        least = "of 0 or more" if zero else "above 0"
        raise InputError(
            f"{name}={value!r} is not allowed. Give a number {least}, "
            "a sequence of such candidates, or None to take candidates from the data."
        )
    return values


def read_quantiles(given: Any) -> Floats:
    quantiles = np.array(given)
    numbers = quantiles.dtype.kind == "f" and quantiles.ndim <= 1 and quantiles.size
    if not numbers or not np.all((quantiles > 0) & (quantiles < 1)):
        raise InputError(
            f"quantile={given!r} is not allowed. Give one or more shares between 0 and 1."
        )
    return quantiles.astype(np.float64)
