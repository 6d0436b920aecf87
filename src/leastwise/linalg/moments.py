"""Mergeable weighted moments of [X y], which serve every fold and penalty; and the median."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.jit import kernel
from leastwise.linalg.rows import Mean, Rows, centre_on_mean
from leastwise.linalg.sparse import SparseRows
from leastwise.linalg.threads import parallel_map, spans

_REGION_CELLS = 1 << 19


@dataclass(frozen=True)
class Moments:
    """The mean m of the rows zᵢ = [xᵢ yᵢ], and their scatter Σ wᵢ (zᵢ − m)(zᵢ − m)ᵀ."""

    mean: Mean
    scatter: Floats

    def __add__(self, other: "Moments") -> "Moments":
        return merge([self, other])

    def about(self, point: Mean) -> Floats:
        """Σ wᵢ (zᵢ − point)(zᵢ − point)ᵀ."""
        gap = self.mean.minus(point)
        return self.scatter + self.mean.weight * np.outer(gap, gap)


def merge(parts: Sequence[Moments]) -> Moments:
    """The moments of all the parts' rows. Only sums of squares are added, so nothing cancels."""
    if len(parts) == 1:
        return parts[0]
    within = parts[0].scatter + parts[1].scatter
    for part in parts[2:]:
        within += part.scatter
    return _pool([part.mean for part in parts], within)


def moments_of(rows: Rows) -> Moments:
    if isinstance(rows, SparseRows):
        return Moments(*rows.scatter())
    # A few thousand rows of many columns are still worth two threads.
    half = max(-(-len(rows) // 2), 2 * rows.width, _REGION_CELLS // (rows.width + 1))
    regions = spans(len(rows), min(_region_size(rows.width, 1), half))
    if len(regions) == 1:
        return _accumulate(rows)
    return merge(parallel_map(lambda region: _accumulate(rows.take(region)), regions))


def target_moments(y: Floats, weights: Floats | None) -> Moments:
    """Those of y alone."""
    return moments_of(Rows(np.empty((len(y), 0)), y, weights))


def moments_of_groups(rows: Rows, groups: Sequence[Indices]) -> list[Moments]:
    """The moments of each group of rows. Each group's indices are sorted, and none is empty."""
    if isinstance(rows, SparseRows):
        return parallel_map(lambda group: moments_of(rows.take(group)), groups)
    # All groups of a region are read in turn, while that region is still in the cache.
    regions = spans(len(rows), _region_size(rows.width, len(groups)))
    edges = [0, *(region.stop for region in regions)]
    cuts = [np.searchsorted(group, edges) for group in groups]
    tasks = [
        (number, groups[number][cut[region] : cut[region + 1]])
        for region in range(len(regions))
        for number, cut in enumerate(cuts)
        if cut[region] < cut[region + 1]
    ]
    results = parallel_map(lambda task: _accumulate(rows.take(task[1])), tasks)
    parts: list[list[Moments]] = [[] for _ in groups]
    for (number, _), result in zip(tasks, results, strict=True):
        parts[number].append(result)
    return [merge(part) for part in parts]


def complements(parts: Sequence[Moments]) -> list[Moments]:
    """For each part, the moments of all the others. Subtracting would cancel around an outlier."""
    before, after = [parts[0]], [parts[-1]]
    for position in range(1, len(parts) - 1):
        before.append(merge([before[-1], parts[position]]))
        after.append(merge([parts[-1 - position], after[-1]]))
    after.reverse()
    middle = [merge(pair) for pair in zip(before[:-1], after[1:], strict=True)]
    return [after[0], *middle, before[-1]]


def column_moments(rows: Rows) -> tuple[Floats, Floats]:
    """The weighted mean and standard deviation of each column of [X y], without cross products."""
    mean, squares = column_squares(rows)
    return mean.point, np.sqrt(squares / mean.weight)


def column_squares(rows: Rows) -> tuple[Mean, Floats]:
    """The mean of [X y], and the diagonal of its scatter."""
    if isinstance(rows, SparseRows):
        return rows.column_squares()

    def summarise(part: Rows) -> tuple[Mean, Floats]:
        origin, offset, squares = np.zeros((3, rows.width + 1))
        weight = _add_squares(*part.kernel_arguments(), origin, offset, squares)
        return Mean(weight, origin, offset), squares

    means, squares = zip(*parallel_map(summarise, rows.blocks()), strict=True)
    mean, gaps = _pool_means(means)
    return mean, np.sum(squares, axis=0) + np.einsum("ij,ij->j", gaps, gaps)


@kernel
def _add_squares(
    X: Floats,
    y: Floats,
    weights: Floats,
    index: Indices,
    origin: Floats,
    offset: Floats,
    squares: Floats,
) -> float:
    """Welford's updates, about the heaviest row. Returns the total weight."""
    total, heaviest, p = 0.0, index[0], X.shape[1]
    for row in index[: len(index) * (len(weights) > 0)]:
        heaviest = row if weights[row] > weights[heaviest] else heaviest
    for j in range(p):
        origin[j] = X[heaviest, j]
    origin[p] = y[heaviest]
    for row in index:
        weight = weights[row] if len(weights) else 1.0
        share, gain = weight / (total + weight), weight * total / (total + weight)
        for j in range(p):
            gap = (X[row, j] - origin[j]) - offset[j]
            offset[j], squares[j] = offset[j] + share * gap, squares[j] + gain * gap * gap
        gap = (y[row] - origin[p]) - offset[p]
        offset[p], squares[p] = offset[p] + share * gap, squares[p] + gain * gap * gap
        total += weight
    return total


def _region_size(width: int, groups: int) -> int:
    # The second bound keeps the partial results to a small share of the input's size.
    return max(_REGION_CELLS // (width + 1), 12 * width * groups, 1024 * groups)


def _accumulate(rows: Rows) -> Moments:
    first, *others = rows.blocks()
    block, mean = centre_on_mean(first)
    means, within = [mean], block.T @ block
    for part in others:
        block, mean = centre_on_mean(part)
        means.append(mean)
        within += block.T @ block
    return _pool(means, within) if others else Moments(mean, within)


def _pool(means: Sequence[Mean], within: Floats) -> Moments:
    mean, gaps = _pool_means(means)
    within += gaps.T @ gaps
    return Moments(mean, within)


def _pool_means(means: Sequence[Mean]) -> tuple[Mean, Floats]:
    """The overall mean, and each part's distance from it, times the root of the part's weight."""
    weights = np.array([mean.weight for mean in means])
    origin = means[int(weights.argmax())].origin
    gaps = np.array([mean.origin for mean in means]) - origin
    gaps += np.array([mean.offset for mean in means])
    total = float(weights.sum())
    offset = weights @ gaps / total
    gaps -= offset
    gaps *= np.sqrt(weights)[:, None]
    return Mean(total, origin, offset), gaps


def weighted_median(values: Floats, weights: Floats | None, slack: float = 0.0) -> float:
    """The median, with a weight counting as that many copies of its value.

    Where the weight splits evenly, to within the share `slack`, it is the mean of the middle two.
    """
    if weights is None:
        middle = len(values) // 2
        parted = np.partition(values, middle)
        lower = parted[middle] if len(values) % 2 else parted[:middle].max()
        return float(lower / 2 + parted[middle] / 2)
    half, below = weights.sum() / 2, 0.0
    if len(values) > 20_000:
        # Sort only a band around a sample's median, if the band proves to hold the true one.
        low, high = np.quantile(values[:: len(values) // 5000], [0.45, 0.55])
        band = np.flatnonzero((values >= low) & (values <= high))
        under = float(weights @ (values < low))
        if under < half < under + weights[band].sum():
            values, weights, below = values[band], weights[band], under
    order = np.argsort(values)
    reached = below + np.cumsum(weights[order])
    lower = np.searchsorted(reached, half * (1 - slack), "left")
    upper = np.searchsorted(reached, half * (1 + slack), "right")
    return float(values[order[lower]] / 2 + values[order[min(upper, len(order) - 1)]] / 2)
