"""A change of basis that makes a stiffly weighted least-squares problem well conditioned.

Gauss-Jordan elimination with complete pivoting on √aᵢ xᵢⱼ picks one row for each term, and writes
every row as a combination Bᵢ of those. Then √(aᵢ/aⱼ) Bᵢⱼ is of order one whatever the weights, as
in Peters and Wilkinson's method. Weights only choose the pivots, and are compared as logarithms.

A heavy row that depends on the pivots so far must become exactly zero, or its rounding would
outweigh the light rows that determine the remaining terms. So each entry is compared with a bound
on its own rounding, and cleared if it is no larger.

The penalty enters as one row per term, with weight λ. A penalty of zero is a weight below every
other, which gives the limit λ → 0⁺.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.jit import kernel
from leastwise.solvers.local.basis import ARITHMETIC_NOISE, LocalColumns

# Decays beyond those of all data rows: of a zero penalty, and of a row that is not there.
VANISHING = 1e300
ABSENT = 1e305

# A positive float's bits, read as an integer, are linear in its logarithm to within 6%.
_LOG_SQUARE_PER_BIT = 2 * np.log(2) / 2**52


@dataclass(frozen=True)
class Eliminated:
    """`table[system, j]` is Bᵢⱼ over the data rows, the penalty rows and last the query.

    Its last line is y less the fit through the pivot rows. `pivots[system, j]` is term j's row.
    """

    table: Floats
    pivots: Indices


@kernel
def _eliminate(
    columns: Floats,
    rows: Indices,
    origins: Floats,
    grain: Floats,
    relative_noise: Floats,
    log_w: Floats,
    decay: Floats,
    tables: Floats,
    pivots: Indices,
    size: Floats,
    size_bits: Indices,
    noise: Floats,
    noise_factors: Floats,
) -> None:
    """Pivot row j's rounding in term l is at most row_noise[j] · term_noise[l].

    An entry of a remaining column k then carries Σⱼ |Bᵢⱼ| row_noise[j] · Σₗ |Tₗₖ| term_noise[l],
    where T, the change of basis so far, is what the penalty rows have become.
    """
    terms, count, height = pivots.shape[1], rows.shape[1], len(size)
    for system in range(len(rows)):
        table, chosen = tables[system], pivots[system]
        row_noise, term_noise = noise_factors[system, 0], noise_factors[system, 1]
        for k in range(terms + 1):
            origin = origins[system, k]
            for i in range(count):
                table[k, i] = columns[k, rows[system, i]] - origin
        for i in range(height):
            size[i] = 0.0
        for k in range(terms):
            for i in range(height):
                size[i] = max(size[i], abs(table[k, i]))

        for _ in range(terms):
            best, best_log, best_decay = 0, 0.0, np.inf
            for i in range(height - 1):
                log_size = log_w[system, i] + size_bits[i] * _LOG_SQUARE_PER_BIT
                if size[i] > 0.0 and log_size - best_log > decay[system, i] - best_decay:
                    best, best_log, best_decay = i, log_size, decay[system, i]
            j, pivot = 0, 0.0
            for k in range(terms):
                if chosen[k] < 0 and abs(table[k, best]) >= abs(pivot):
                    j, pivot = k, table[k, best]
            chosen[j] = best

            if best < count:  # Penalty rows are exact.
                for k in range(terms):
                    entry = abs(columns[k, rows[system, best]] - origins[system, k])
                    noise[k] = grain[system, k] + relative_noise[k] * entry
                    row_noise[j] = max(row_noise[j], noise[k])
                for k in range(terms):
                    if noise[k] > term_noise[k] * row_noise[j]:
                        term_noise[k] = noise[k] / row_noise[j]

            carried = row_noise[j]
            for i in range(height):
                table[j, i] /= pivot
                noise[i] = abs(table[j, i]) * carried
                size[i] = 0.0
            for k in range(terms + 1):
                if k != j and (k == terms or chosen[k] >= 0):
                    factor, carried = table[k, best], row_noise[k]
                    for i in range(height):
                        entry = table[k, i] - factor * table[j, i]
                        table[k, i] = entry
                        noise[i] += abs(entry) * carried
            for k in range(terms):
                if chosen[k] < 0:
                    factor, carried = table[k, best], 0.0
                    for i in range(count, count + terms):
                        carried += abs(table[k, i] - factor * table[j, i]) * term_noise[i - count]
                    for i in range(height):
                        entry = table[k, i] - factor * table[j, i]
                        entry = entry if abs(entry) > noise[i] * carried else 0.0
                        table[k, i] = entry
                        size[i] = max(size[i], abs(entry))


def eliminate(
    basis: LocalColumns,
    rows: Indices,
    origins: Floats,
    query_rows: Floats,
    log_w: Floats,
    decay: Floats,
) -> Eliminated:
    """Each system's `rows`, then its penalty rows, have the log weights `log_w − decay`.

    The two parts stay apart so that a huge decay shared by two rows does not round their w away.
    """
    (systems, count), terms = rows.shape, basis.terms
    table = np.empty((systems, terms + 1, count + terms + 1))
    unit_rows = basis.shift(np.eye(terms, terms + 1), origins[:, None])
    table[:, :, count:-1] = unit_rows.swapaxes(-1, -2)
    table[:, :, -1] = basis.shift(query_rows, origins)
    pivots = np.full((systems, terms), -1)
    size, noise = np.empty((2, table.shape[2]))
    _eliminate(
        basis.columns,
        np.ascontiguousarray(rows),
        np.ascontiguousarray(origins),
        np.ascontiguousarray(basis.grain(origins)),
        np.where(basis.varying, ARITHMETIC_NOISE, 0.0),
        log_w,
        decay,
        table,
        pivots,
        size,
        size.view(np.int64),
        noise,
        np.zeros((systems, 2, terms + 1)),
    )
    return Eliminated(table, pivots)
