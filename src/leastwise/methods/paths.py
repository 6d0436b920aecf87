"""One penalised objective: its fits along a path, the penalties worth trying, and their errors."""

from dataclasses import dataclass

import numpy as np

from leastwise.linalg.arrays import Floats
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import Rows
from leastwise.linalg.spectrum import spectrum_of
from leastwise.linalg.threads import parallel_map
from leastwise.solvers.lines import Lines
from leastwise.solvers.penalised import MOST_WIDE_GRAM, Purpose, by_columns, solve_penalised
from leastwise.solvers.penalty import L1, L2, Penalty
from leastwise.solvers.ridge import leave_one_out
from leastwise.training import Training
from leastwise.tuning.held_out import Fold, Validation
from leastwise.tuning.search import FoldErrors, Grid


@dataclass(frozen=True)
class Paths:
    """Σ wᵢ rᵢ² + λ Σ vⱼ (l1 |θⱼ| + l2 θⱼ²), with v the `weights`, within any `bounds`."""

    l1: float
    l2: float
    weights: Floats | None = None
    bounds: tuple[Floats, Floats] | None = None

    @property
    def is_plain(self) -> bool:
        return self.weights is None and self.bounds is None

    def penalty(self, width: int) -> Penalty:
        return Penalty.of(width, self.l1, self.l2, self.weights, self.bounds)

    def solve(self, problem: Problem, penalties: Floats, purpose: Purpose) -> Lines:
        order = np.argsort(-penalties, kind="stable")
        return self._falling(problem, penalties[order], purpose).take(np.argsort(order))

    def is_screened(self, rows: Rows) -> bool:
        """Whether each penalty is solved on a working set of columns, and so is costly."""
        mixed = self.l1 > 0 and (self.l2 > 0 or not self.is_plain)
        return by_columns(rows) or (mixed and rows.width > max(len(rows), MOST_WIDE_GRAM))

    def validation(self, training: Training, relearn: bool = True) -> Validation:
        return training.validation(relearn, lazy=self.is_screened(training.prepared.rows))

    def by_fold(self, folds: Validation, penalties: Floats) -> list[FoldErrors]:
        return folds.by_fold(lambda fold: self._errors(fold, penalties))

    def held_out(self, training: Training, folds: Validation, penalties: Floats) -> FoldErrors:
        """For a plain ridge, leaving out one row at a time has a shortcut."""
        whole, rescaled = folds.whole, training.prepared.standardize
        plain = self.is_plain and not self.l1 and not whole.sparse
        if not plain or not folds.leaves_one_out or (whole.wide and rescaled):
            return FoldErrors.pooled(self.by_fold(folds, penalties))
        spectrum, positions = spectrum_of(whole, penalties.min()), whole.rows.positions()

        def score(block: Rows) -> FoldErrors:
            residuals = leave_one_out(whole, spectrum, block, penalties, rescaled)
            easy = ~np.isnan(residuals[:, 0])
            parts = [FoldErrors.of(block.row_weights()[easy], residuals[easy] ** 2)]
            for number in np.searchsorted(positions, block.positions()[~easy]):
                parts.append(self._errors(folds.fold(number), penalties))
            return FoldErrors.pooled(parts)

        return FoldErrors.pooled(parallel_map(score, whole.rows.blocks()))

    def grid(self, problem: Problem) -> Grid:
        """For a ridge, eight penalties a decade around the columns' own sums of squares.

        With an l1 part there are 100, falling from the largest useful one by three decades, or by
        two on wide data. The part that shrinks the more decides what is useful.
        """
        penalty = self.penalty(problem.rows.width)
        shrunk = problem.varying & penalty.penalised
        squares = (
            problem.diagonal[shrunk] * self._curvature(problem) if shrunk.any() else np.ones(1)
        )
        if not self.l1:
            squares = squares / penalty.table[L2, shrunk] if shrunk.any() else squares
            top, bottom = 10 * squares.sum(), max(1e-6 * squares.min(), 1e-30 * squares.max())
            count = min(round(8 * np.log10(top / bottom)) + 1, 200)
            return Grid(np.geomspace(top, bottom, count), (1e-12 * bottom, 1e6 * top), 10**0.25, 16)
        entries = penalty.scaled(problem.scale).entry_levels(self._first_pulls(problem, penalty))
        top = useful = highest = 2 * float(entries.max(initial=0.0, where=shrunk)) or 1.0
        if self.l2 and shrunk.any():
            halving = float(np.max(squares / penalty.table[L2, shrunk]))
            top, useful = min(top, 1e3 * halving), min(top, 10 * halving)
        # A column in small units, or with a heavy weight, enters only at a penalty as small.
        lengths = np.sqrt(squares) / penalty.table[L1, shrunk] if shrunk.any() else squares
        bottom = (
            useful * (1e-2 if problem.wide else 1e-3) * max(lengths.min() / lengths.max(), 1e-20)
        )
        steps = 10 if problem.wide else 30
        return Grid(np.geomspace(top, bottom, 100), (1e-12 * bottom, 4 * highest), 10**0.1, steps)

    def _falling(self, problem: Problem, penalties: Floats, purpose: Purpose) -> Lines:
        return solve_penalised(problem, self.penalty(problem.rows.width), penalties, purpose)

    def _errors(self, fold: Fold, penalties: Floats) -> FoldErrors:
        return fold.errors(self.solve(fold.problem, penalties, "fold"))

    def _curvature(self, problem: Problem) -> float:
        """That of a row's loss, beside a square's."""
        return 1.0

    def _first_pulls(self, problem: Problem, penalty: Penalty) -> Floats:
        """The correlations once the unpenalised columns alone are fitted."""
        if penalty.penalised.all() and not penalty.rest.any():
            return problem.cross
        alone = solve_penalised(problem, penalty.holding(penalty.penalised), np.ones(1), "fold")
        return problem.correlations(alone.line(0).coef * problem.scale)
