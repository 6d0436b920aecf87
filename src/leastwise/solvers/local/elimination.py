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
from leastwise.solvers.local.basis import ARITHMETIC_NOISE, Basis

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
    log_w: Floats,
    decay: Floats,
    table: Floats,
    pivots: Indices,
    by_row: Floats,
    size_bits: Indices,
    by_term: Floats,
) -> None:
    """Pivot row j's rounding in term l is at most row_noise[j] · term_noise[l].

    An entry of a remaining column k then carries Σⱼ |Bᵢⱼ| row_noise[j] · Σₗ |Tₗₖ| term_noise[l],
    where T, the change of basis so far, is what the penalty rows have become.
    """
    terms = pivots.shape[1]
    count = rows.shape[1]
    height = table.shape[2]
    size, noise = by_row[0], by_row[1]
    for system in range(len(rows)):
        row_noise, term_noise = by_term[system, 0], by_term[system, 1]
        for i in range(height):
            size[i] = 0.0
        for k in range(terms + 1):
            line = table[system, k]
            for i in range(count):
                line[i] = columns[k, rows[system, i]] - origins[system, k]
            for i in range(height if k < terms else 0):
                size[i] = abs(line[i]) if abs(line[i]) > size[i] else size[i]

        for _ in range(terms):
            best, best_log, best_decay = 0, 0.0, np.inf
            for i in range(height - 1):
                log_size = log_w[system, i] + size_bits[i] * _LOG_SQUARE_PER_BIT
                if size[i] > 0.0 and log_size - best_log > decay[system, i] - best_decay:
                    best, best_log, best_decay = i, log_size, decay[system, i]
            j, pivot = 0, 0.0
            for k in range(terms):
                if pivots[system, k] < 0 and abs(table[system, k, best]) >= abs(pivot):
                    j, pivot = k, table[system, k, best]
            pivots[system, j] = best

            for sweep in range(2 if best < count else 0):
                for k in range(terms):
                    entry = abs(columns[k, rows[system, best]] - origins[system, k])
                    rounding = grain[system, k] + ARITHMETIC_NOISE * entry * by_term[system, 2, k]
                    if sweep == 0 and rounding > row_noise[j]:
                        row_noise[j] = rounding
                    if sweep == 1 and rounding > term_noise[k] * row_noise[j]:
                        term_noise[k] = rounding / row_noise[j]

            lead = table[system, j]
            carried = row_noise[j]
            for i in range(height):
                lead[i] /= pivot
                noise[i] = abs(lead[i]) * carried
                size[i] = 0.0
            for k in range(terms + 1):
                if k != j and (k == terms or pivots[system, k] >= 0):
                    line = table[system, k]
                    factor, carried = line[best], row_noise[k]
                    for i in range(height):
                        line[i] -= factor * lead[i]
                        noise[i] += abs(line[i]) * carried
            for k in range(terms):
                if pivots[system, k] < 0:
                    line = table[system, k]
                    factor, carried = line[best], 0.0
                    for i in range(terms):
                        carried += abs(line[count + i] - factor * lead[count + i]) * term_noise[i]
                    for i in range(height):
                        entry = line[i] - factor * lead[i]
                        entry = entry if abs(entry) > noise[i] * carried else 0.0
                        line[i] = entry
                        size[i] = abs(entry) if abs(entry) > size[i] else size[i]


def eliminate(
    basis: Basis, rows: Indices, origins: Floats, query_rows: Floats, log_w: Floats, decay: Floats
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
    by_row = np.empty((2, table.shape[2]))
    by_term = np.zeros((systems, 3, terms + 1))
    by_term[:, 2] = np.arange(terms + 1) != basis.level  # The level is exact.
    _eliminate(
        basis.columns,
        np.ascontiguousarray(rows),
        np.ascontiguousarray(origins),
        np.ascontiguousarray(basis.grain(origins) * by_term[:, 2, :-1]),
        log_w,
        decay,
        table,
        pivots,
        by_row,
        by_row[0].view(np.int64),
        by_term,
    )
    return Eliminated(table, pivots)
