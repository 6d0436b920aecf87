"""Local predictions and diagnostics: blocks of queries, the fast route, then the careful one."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leastwise.linalg.arrays import Floats, Indices, Mask
from leastwise.linalg.threads import parallel_map, serial_blas, spans, thread_count
from leastwise.solvers.local.data import LocalData
from leastwise.solvers.local.moments import Systems, local_moments, local_spreads
from leastwise.solvers.local.neighbours import Located, spatial_order
from leastwise.solvers.local.normal import solve_normal
from leastwise.solvers.local.stiff import StiffSystems, solve_stiff

FAR_BANDWIDTHS = 5.0

_LEAST_PIVOT_FOR_SLOPES = 1e-8  # A value can be accurate where its slopes are not.
_BATCH_ENTRIES = 2**19  # Of the moments of one batch of systems.
_WORTH_A_THREAD = 2**23  # Multiplications.


class LocalFlag(IntEnum):
    """How far a value can be relied on."""

    FINE = 0
    FAR = 1
    """The value is right, but no row lies within `FAR_BANDWIDTHS` bandwidths of the query."""
    UNDETERMINED = 2
    """With no penalty, equally good fits disagree here. The value is the limit λ → 0⁺."""


@dataclass(frozen=True)
class LocalPrediction:
    """Values and `LocalFlag` codes, shaped (queries, bandwidths, penalties)."""

    values: Floats
    flags: NDArray[np.int8]


@dataclass(frozen=True)
class LocalDiagnostics:
    """One entry per query, whose value is Σ lᵢyᵢ.

    `effective_neighbours` is 1 / Σ (aᵢ²/wᵢ), and `variance_factor` is Σ lᵢ²/wᵢ. `slopes` has one
    column per column of the design, in the user's units.
    """

    values: Floats
    flags: NDArray[np.int8]
    effective_neighbours: Floats
    slopes: Floats
    variance_factor: Floats


@dataclass(frozen=True)
class _Block:
    """Located queries. `outside` ones left the row space; `suspect` ones may break a relation."""

    places: Indices
    located: Located
    rows: Floats
    outside: Mask
    suspect: Mask


# Overflow and the like in the fast route fail its own check, so NumPy need not report them.
@np.errstate(all="ignore")
def local_predict(
    data: LocalData,
    query_positions: Floats,
    query_design: Floats,
    bandwidths: ArrayLike,
    penalties: ArrayLike,
) -> LocalPrediction:
    """The local fit's value at each query, for each bandwidth τ > 0 and each penalty λ ≥ 0."""
    rates = data.neighbours.rates(np.array(bandwidths, float, ndmin=1))
    lambdas = np.array(penalties, float, ndmin=1)
    ridges = _ridges(data, lambdas)
    values = np.empty((len(query_positions), len(rates), len(lambdas)))
    flags = np.empty(values.shape, np.int8)

    def solve(block: _Block) -> None:
        count = len(block.places)
        queries = np.arange(count).repeat(len(rates))
        system_rates = np.tile(rates, count)
        found = np.empty((len(queries), len(lambdas)))
        trusted = np.empty(found.shape, bool)
        for part in spans(len(queries), _batch_systems(data)):
            systems = Systems(data.neighbours, block.located, queries[part], system_rates[part])
            moments = local_moments(data.basis, systems)
            fits = solve_normal(data.basis, moments, ridges, block.rows[queries[part]])
            found[part], trusted[part] = fits.values, fits.trusted

        undetermined = block.outside[queries, None] & (lambdas == 0)
        hard, penalty = (~trusted | (block.suspect[queries, None] & (lambdas == 0))).nonzero()
        if len(hard):
            stiff = _stiff_systems(block, queries[hard], system_rates[hard], lambdas[penalty])
            careful = solve_stiff(data, block.located, stiff)
            found[hard, penalty] = careful.values
            undetermined[hard, penalty] |= careful.undetermined
        shape = (count, len(rates), len(lambdas))
        values[block.places] = _user_values(data, found).reshape(shape)
        flags[block.places] = _flags(block, queries, system_rates, undetermined).reshape(shape)

    _for_blocks(solve, data, query_positions, query_design, len(rates), lambdas)
    return LocalPrediction(values, flags)


@np.errstate(all="ignore")
def local_diagnostics(
    data: LocalData, query_positions: Floats, query_design: Floats, bandwidth: float, penalty: float
) -> LocalDiagnostics:
    """The local fit at each query, with what summaries and intervals need of it."""
    basis, count = data.basis, len(query_positions)
    rate, lambdas = data.neighbours.rates(np.array([bandwidth], float)), np.array([penalty], float)
    ridges = _ridges(data, lambdas)
    values, neighbours, variances = np.empty((3, count))
    flags, slopes = np.empty(count, np.int8), np.empty(query_design.shape)

    def solve(block: _Block) -> None:
        queries = np.arange(len(block.places))
        rates = rate.repeat(len(queries))
        systems = Systems(data.neighbours, block.located, queries, rates)
        moments = local_moments(basis, systems)
        fits = solve_normal(basis, moments, ridges, block.rows)
        found, theta, duals = fits.values[:, 0], fits.coefficients[..., 0], fits.duals[..., 0]
        theta = theta.T @ basis.coefficient_rows[:, :-1].T - basis.coefficient_rows[:, -1]
        concentration, variance = local_spreads(basis, systems, moments.mass, duals.T.copy())

        undetermined = block.outside & (penalty == 0)
        trusted = fits.trusted & (fits.least_pivot > _LEAST_PIVOT_FOR_SLOPES)
        hard = np.flatnonzero(~trusted[:, 0] | block.suspect)
        if len(hard):
            stiff = _stiff_systems(block, hard, rates[hard], lambdas.repeat(len(hard)))
            careful = solve_stiff(data, block.located, stiff, spreads=True)
            found[hard], theta[hard] = careful.values, careful.coefficients
            concentration[hard], variance[hard] = careful.concentration, careful.variance
            undetermined[hard] |= careful.undetermined
        values[block.places] = _user_values(data, found)
        flags[block.places] = _flags(block, queries, rates, undetermined[:, None])[:, 0]
        slopes[block.places] = basis.user_slopes(theta)
        neighbours[block.places], variances[block.places] = 1 / concentration, variance

    _for_blocks(solve, data, query_positions, query_design, 1, lambdas)
    return LocalDiagnostics(values, flags, neighbours, slopes, variances)


def _batch_systems(data: LocalData) -> int:
    entries = (data.basis.terms + 2) ** 2 // 2 + data.neighbours.box_low.size
    fewest = 128 if data.basis.narrow else 4
    return min(max(_BATCH_ENTRIES // entries, fewest), 4096)


def _for_blocks(
    solve: Callable[[_Block], None],
    data: LocalData,
    query_positions: Floats,
    query_design: Floats,
    bandwidths: int,
    penalties: Floats,
) -> None:
    basis, neighbours, count = data.basis, data.neighbours, len(query_positions)
    if not count * bandwidths * len(penalties):
        return
    points = neighbours.points(query_positions)
    most = min(max(_batch_systems(data) // bandwidths, 1), 256 if neighbours.rows > 256 else 2048)
    blocks = -(-count // most)
    if count * bandwidths * (neighbours.rows + 50) * (basis.terms + 4) ** 2 > 2 * _WORTH_A_THREAD:
        blocks += -blocks % thread_count()
    size = -(-count // blocks)
    order = np.arange(count)
    if isinstance(neighbours.order, np.ndarray) and count > size:  # Near queries share their boxes.
        order = spatial_order(points.T, neighbours.metric, size)

    @np.errstate(all="ignore")
    def solve_block(part: slice) -> None:
        places = order[part]
        rows, outside = basis.query_rows(query_design[places])
        suspect = np.zeros(len(places), bool)
        if not penalties.all():
            suspect = data.dependence.broken_by(basis, rows)
        solve(_Block(places, neighbours.locate(points[places]), rows, outside, suspect))

    with serial_blas:
        parallel_map(solve_block, spans(count, size))


def _ridges(data: LocalData, penalties: Floats) -> Floats:
    ridges = penalties[:, None, None] * data.basis.penalty_moments
    if not penalties.all():
        ridges[penalties == 0] = data.dependence.ridge
    return ridges


def _stiff_systems(
    block: _Block, queries: Indices, rates: Floats, penalties: Floats
) -> StiffSystems:
    return StiffSystems(np.arange(len(queries)), queries, block.rows[queries], rates, penalties)


def _user_values(data: LocalData, values: Floats) -> Floats:
    largest = np.finfo(float).max
    return np.clip(values * data.basis.units[-1], -largest, largest)


def _flags(block: _Block, queries: Indices, rates: Floats, undetermined: Mask) -> NDArray[np.int8]:
    far = 2 * rates * block.located.squared_distance[queries] > FAR_BANDWIDTHS**2
    reliable = np.where(far, LocalFlag.FAR.value, LocalFlag.FINE.value)
    return np.where(undetermined, LocalFlag.UNDETERMINED.value, reliable[:, None]).astype(np.int8)
