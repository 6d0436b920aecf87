"""The careful route, for systems whose weights are too uneven for the normal equations.

In the basis B of `elimination`, equation j is divided by the weight aⱼ of its own pivot row:

    Σᵢ (aᵢ/aⱼ) Bᵢⱼ (rᵢ − Bᵢᵀc) = 0.

Only ratios of weights appear, so rows count even where every aᵢ would underflow. Each system starts
from its heaviest rows. The solution bounds what a lighter row could add, and the system is solved
again with more rows until that is below rounding.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from leastwise.linalg.arrays import EPS, Floats, Indices, Mask
from leastwise.linalg.threads import spans
from leastwise.solvers.local.basis import LocalColumns
from leastwise.solvers.local.data import LocalData
from leastwise.solvers.local.elimination import ABSENT, VANISHING, eliminate
from leastwise.solvers.local.neighbours import BOX_ROWS, Located, Neighbours

_LOG_LIMIT = 400.0  # Keeps weight ratios clear of denormals and overflow.
_FIRST_MARGIN = 16.0  # Further log weight taken at first, so that a second attempt is rare.
_BATCH = 2**17


@dataclass(frozen=True)
class _PerSystem:
    """Arrays with one line per system."""

    def __getitem__(self, systems: Indices) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[systems] for f in fields(self)})


@dataclass(frozen=True)
class StiffSystems(_PerSystem):
    """`places` are the lines of the result to fill, and `queries` those of the located queries."""

    places: Indices
    queries: Indices
    query_rows: Floats
    rates: Floats
    penalties: Floats


@dataclass(frozen=True)
class StiffFits:
    """`concentration` is Σ aᵢ²/wᵢ and `variance` is Σ lᵢ²/wᵢ; both are filled only on request."""

    values: Floats
    undetermined: Mask
    coefficients: Floats
    concentration: Floats
    variance: Floats


@dataclass(frozen=True)
class _Candidates(_PerSystem):
    """Rows by falling log weight `log_w − decay`, with log Σ a and the query's nearest row."""

    rows: Indices
    log_w: Floats
    decay: Floats
    log_mass: Floats
    nearest: Indices


def solve_stiff(
    data: LocalData, located: Located, systems: StiffSystems, spreads: bool = False
) -> StiffFits:
    count, neighbours = len(systems.places), data.neighbours
    values, concentration, variance = np.zeros((3, count))
    coefficients = np.zeros((count, data.basis.terms))
    fits = StiffFits(values, np.zeros(count, bool), coefficients, concentration, variance)

    bounds = neighbours.box_bounds(located, systems.queries, systems.rates)
    tops = neighbours.log_weights[located.nearest[systems.queries]]
    first_cut = tops - _depth(neighbours.rows) - _FIRST_MARGIN
    box_counts = (bounds >= first_cut[:, None]).sum(axis=1) + 1
    pending = np.arange(count)
    fewest_rows = max(BOX_ROWS, 4 * data.basis.terms)
    while len(pending):
        unfinished = []
        for batch, boxes in _batches(pending, box_counts, bounds.shape[1], BOX_ROWS):
            candidates, beyond = _candidates(
                data.neighbours, located, systems[batch], bounds[batch], boxes, fewest_rows
            )
            cuts = _solve_among(data, systems[batch], candidates, fits, spreads)
            box_counts[batch] = 4 * boxes
            unfinished.append(batch[(cuts <= beyond) & (beyond > -np.inf)])
        pending = np.concatenate(unfinished)
        fewest_rows *= 4
    return fits


def _depth(rows: int) -> float:
    """How far the log weight must fall for all the rows together to be below rounding."""
    return float(np.log(rows / EPS))


def _batches(
    systems: Indices, counts: Indices, most: int, entries_each: int
) -> Iterator[tuple[Indices, int]]:
    """Group systems that need much the same count of something, and give each group's largest."""
    needed = np.minimum(counts[systems], most)
    classes = np.ceil(np.log2(needed))
    for size_class in np.unique(classes):
        members = np.flatnonzero(classes == size_class)
        largest = int(needed[members].max())
        for part in spans(len(members), _BATCH // (largest * entries_each)):
            yield systems[members[part]], largest


def _candidates(
    neighbours: Neighbours,
    located: Located,
    systems: StiffSystems,
    bounds: Floats,
    boxes: int,
    fewest_rows: int,
) -> tuple[_Candidates, Floats]:
    """The heavy rows of each system's heaviest `boxes`, and a bound on any other's log weight."""
    points, anchors = located.points[systems.queries], located.anchors[systems.queries]
    each = np.arange(len(points))
    if boxes == bounds.shape[1]:
        excess = neighbours.excess_in(slice(0, neighbours.rows), points, anchors)
        rows = np.broadcast_to(np.arange(neighbours.rows), excess.shape)
        log_w = np.broadcast_to(neighbours.log_weights, excess.shape)
        beyond = np.full(len(points), -np.inf)
    else:
        ranked = np.argpartition(-bounds, boxes, axis=1)
        firsts = ranked[:, :boxes] * BOX_ROWS
        starts = np.minimum(firsts, neighbours.rows - BOX_ROWS)  # The last box may be short.
        excess = neighbours.excess(points, anchors, starts, BOX_ROWS)
        windows = starts[:, :, None] + np.arange(BOX_ROWS)
        excess[(windows < firsts[:, :, None]).reshape(excess.shape)] = np.inf
        rows = windows.reshape(excess.shape)
        log_w = neighbours.log_weights[rows]
        beyond = bounds[each, ranked[:, boxes]]

    # Far away, rounding can hide the nearest row from plain distances, but not from the excess.
    closest = excess.argmin(axis=1)
    least = excess[each, closest, None]
    beyond += least[:, 0] * systems.rates
    decay = np.multiply(np.subtract(excess, least, out=excess), systems.rates[:, None], out=excess)
    lightness = decay - log_w

    limit = lightness.min(axis=1, keepdims=True) + _depth(neighbours.rows) + 2 * _FIRST_MARGIN
    count = max(fewest_rows, *(int(np.count_nonzero(line)) for line in lightness <= limit))
    lines = each[:, None]
    if 2 * count < rows.shape[1]:
        ranked = np.argpartition(lightness, count, axis=1)
        beyond = np.maximum(beyond, -lightness[each, ranked[:, count]])
        order = ranked[lines, np.argsort(lightness[lines, ranked[:, :count]], axis=1)]
    else:
        order = np.argsort(lightness, axis=1)
    log_w, decay = log_w[lines, order], np.minimum(decay[lines, order], ABSENT)
    logs = log_w - decay
    relative = np.exp(np.maximum(logs - logs[:, :1], -_LOG_LIMIT))
    log_mass = logs[:, 0] + np.log(relative.sum(axis=1))
    return _Candidates(rows[lines, order], log_w, decay, log_mass, rows[each, closest]), beyond


def _solve_among(
    data: LocalData, systems: StiffSystems, candidates: _Candidates, fits: StiffFits, spreads: bool
) -> Floats:
    """Fill `fits` from the candidates, and return the log weights below which no row matters."""
    basis = data.basis
    logs = candidates.log_w - candidates.decay
    available = logs.shape[1]
    weakest_root = np.min(basis.roots, where=basis.roots > 0, initial=np.inf)
    log_penalty = np.log(systems.penalties) + candidates.log_mass + 2 * np.log(weakest_root)
    last_pivot = np.fmax(logs[:, min(basis.terms + 1, available - 1)], log_penalty)
    cuts = np.minimum(last_pivot, logs[:, 0]) - _depth(data.neighbours.rows) - _FIRST_MARGIN
    counts = (logs >= cuts[:, None]).sum(axis=1)
    pending = np.arange(len(logs))
    while len(pending):
        unfinished = []
        extra = basis.terms + 1
        for batch, height in _batches(pending, counts + extra, available + extra, extra):
            count = height - extra
            heaviest = replace(
                candidates,
                rows=candidates.rows[:, :count],
                log_w=candidates.log_w[:, :count],
                decay=candidates.decay[:, :count],
            )
            cuts[batch] = _solve_rows(data, systems[batch], heaviest[batch], fits, spreads)
            if count < available:
                short = batch[logs[batch, count] >= cuts[batch]]
                counts[short] = np.minimum(
                    (logs[short] >= cuts[short, None]).sum(axis=1), 4 * count
                )
                unfinished.append(short)
        pending = np.concatenate(unfinished) if unfinished else pending[:0]
    return cuts


def _with_penalty_rows(
    basis: LocalColumns, penalties: Floats, candidates: _Candidates
) -> tuple[Floats, Floats]:
    """`log_w` and `decay` of the data rows followed by the penalty rows."""
    positive, penalised = penalties[:, None] > 0, basis.roots > 0
    log_w = np.log(np.where(positive, penalties[:, None], 1.0)) + candidates.log_mass[:, None]
    log_w = log_w + 2 * np.log(np.where(penalised, basis.roots, 1.0))
    decay = np.where(penalised, np.where(positive, 0.0, VANISHING), ABSENT)
    return np.hstack([candidates.log_w, log_w]), np.hstack([candidates.decay, decay])


def _solve_rows(
    data: LocalData, systems: StiffSystems, candidates: _Candidates, fits: StiffFits, spreads: bool
) -> Floats:
    basis, count, places = data.basis, candidates.rows.shape[1], systems.places
    log_w, decay = _with_penalty_rows(basis, systems.penalties, candidates)
    origins = basis.origins(basis.columns.T[candidates.nearest])
    found = eliminate(basis, candidates.rows, origins, systems.query_rows, log_w, decay)
    table = found.table
    pivot_log_w = np.take_along_axis(log_w, found.pivots, axis=1)
    pivot_decay = np.take_along_axis(decay, found.pivots, axis=1)

    weighted = pivot_decay[:, :, None] - decay[:, None]
    weighted += log_w[:, None]
    weighted -= pivot_log_w[:, :, None]
    counted = weighted > -_LOG_LIMIT
    np.exp(weighted.clip(-_LOG_LIMIT, _LOG_LIMIT, out=weighted), out=weighted)
    weighted *= counted
    weighted *= table[:, :-1, :-1]
    equations = weighted @ table[:, :, :-1].swapaxes(1, 2)
    c = np.linalg.solve(equations[:, :, :-1], equations[:, :, -1:])
    fitted = (c.swapaxes(1, 2) @ table[:, :-1, count:])[:, 0] - table[:, -1, count:]

    query = table[:, :-1, -1]
    unseen = pivot_decay >= VANISHING
    fits.values[places] = fitted[:, -1]
    fits.coefficients[places] = fitted[:, :-1]
    fits.undetermined[places] = (unseen & (query != 0)).any(axis=1)
    if spreads:
        dual = np.linalg.solve(equations[:, :, :-1].swapaxes(1, 2), query[:, :, None])
        inverse_roots = np.exp(-0.5 * candidates.log_w)
        smoother = (dual.swapaxes(1, 2) @ weighted[:, :, :count])[:, 0] * inverse_roots
        shares = np.exp(candidates.log_w - candidates.decay - candidates.log_mass[:, None])
        fits.variance[places] = np.vecdot(smoother, smoother)
        fits.concentration[places] = np.vecdot(shares * inverse_roots, shares * inverse_roots)

    # No two rows differ by more than 1 in any term, which bounds Bᵢⱼ and rᵢ of the rows left out.
    reach = 1 + np.abs(table[:, :, 0]) + 2 * (np.abs(table[:, :, count:-1]) @ basis.varying)
    levels = pivot_log_w - pivot_decay - 2 * np.log(reach[:, :-1])
    if unseen.any():  # More rows cannot help with what all the rows together leave open.
        complete = (~unseen).sum(axis=1, keepdims=True) >= data.dependence.rank
        levels[unseen & complete] = np.inf
    top = log_w[:, 0] - decay[:, 0]
    cuts = np.minimum(levels.min(axis=1), top) - np.log(reach[:, -1])
    return cuts - _depth(data.neighbours.rows) - 4 * EPS * np.abs(cuts)
