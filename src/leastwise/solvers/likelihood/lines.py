"""A generalised linear model, by whichever solver suits the penalty and the shape of the data."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import add

import numpy as np

from leastwise.families import Family
from leastwise.linalg.arrays import Floats
from leastwise.linalg.line import Line
from leastwise.linalg.problem import Problem
from leastwise.linalg.rows import Rows
from leastwise.solvers.likelihood.frames import Independent, own_scale, sample_of
from leastwise.solvers.likelihood.generalised import (
    SETTLED,
    Deviance,
    Fits,
    first_level,
    solve_deviance,
    unconstrained,
)
from leastwise.solvers.likelihood.losses import Loss
from leastwise.solvers.likelihood.newton import EXACT, ROUGH, with_level
from leastwise.solvers.likelihood.screened import deviance_path
from leastwise.solvers.likelihood.separation import Saturation, find_separation
from leastwise.solvers.likelihood.sums import Frame, sums_of
from leastwise.solvers.lines import Lines
from leastwise.solvers.penalised import Purpose, by_columns, solve_penalised, tolerance_for
from leastwise.solvers.penalty import L2, Penalty

# A fold's last step is this short, and is then taken, which keeps seven digits of its error.
_TOLERANCES = {"model": EXACT, "fold": 1e-5, "search": ROUGH}
_MOST_UNSCREENED = 300  # Columns. With an l1 penalty, more are mostly zeros.


def solve_generalised(
    problem: Problem,
    family: Family,
    penalty: Penalty,
    penalties: Floats,
    purpose: Purpose,
    start: Fits | None = None,
    sample: Rows | None = None,
) -> tuple[Lines, Fits | None]:
    """At each of the falling penalties, and what can start the fits of other rows.

    The bounds are in the columns' own units.
    """
    rows, scaled = problem.rows, penalty.scaled(problem.scale)
    free = np.flatnonzero(unconstrained(penalty, float(penalties[-1])))
    found = None
    if _is_screened(problem, penalty):
        path = deviance_path(
            problem, family, scaled, penalties / 2, tolerance_for(problem, purpose)
        )
        found = Lines.of_points(problem, penalty, len(penalties), path)
        if not penalties.any() and not penalty.is_bounded:
            found = _least_norm(problem, found)
    elif _is_rotated(problem, penalty):
        found = _in_row_space(problem, family, penalty, penalties, purpose)
    if found:
        line, frame = found.line(len(penalties) - 1), Frame(problem.centre, np.ones(rows.width))
        test = Saturation.of(rows, frame, family, np.r_[line.coef, line.level])
        suspect = purpose == "model" and test(rows).any()
        separation = find_separation(rows, problem.intercept, free, test if suspect else None)
        return replace(found, separation=separation), None
    frame = own_scale(problem)
    units = np.where(problem.varying, problem.spread / problem.scale, 1.0)
    whole = with_level(scaled.in_units(units), problem.intercept, ~problem.varying)
    deviance = Deviance(rows, frame, family, whole)
    fits = solve_deviance(deviance, penalties, _TOLERANCES[purpose], start, sample)
    coefs = penalty.snapped(frame.coefs(fits.thetas))
    separation = find_separation(rows, problem.intercept, free, fits.saturation)
    violation = (
        _violations(deviance, penalties, fits) if purpose == "model" else np.zeros(len(coefs))
    )
    return Lines(problem.centre, fits.thetas[:, -1], coefs, violation, separation), fits


def solve_unpenalised(
    columns: Independent, rows: Rows, family: Family, purpose: Purpose, sample: Rows | None
) -> Lines:
    """The line of least norm, where the columns are dependent."""
    frame, intercept, nothing = columns.frame, columns.problem.intercept, np.zeros(1)
    whole = with_level(Penalty.of(frame.width, 0.0, 0.0), intercept, columns.held)
    deviance = Deviance(rows, frame, family, whole)
    fits = solve_deviance(deviance, nothing, _TOLERANCES[purpose], sample=sample)
    every, line = np.arange(rows.width), columns.line(fits.thetas[0])
    separation = find_separation(rows, intercept, every, fits.saturation)
    # Only separation excuses steps that do not end, and not if it could be taken for a small count.
    excused = bool(separation and fits.saturation and fits.saturation.sees_one_event(family))
    doubt = fits.steps * (purpose == "model" and fits.steps[0] > SETTLED and not excused)
    return Lines(line.centre, np.array([line.level]), line.coef[None], doubt, separation)


def independent_columns(
    rows: Rows, intercept: bool, whole: Callable[[], Problem]
) -> tuple[Independent, Rows | None]:
    """By a sample if it proves them independent, which saves a pass; and that sample."""
    if (sample := sample_of(rows)) and (
        found := Independent.of(Problem(sample, intercept, True))
    ).is_plain:
        return found, sample
    return Independent.of(whole()), sample


def is_screened(rows: Rows, selects: bool) -> bool:
    """Whether a fit runs on working sets. A penalty that `selects` leaves most columns at rest."""
    many = isinstance(rows, Rows) and rows.width > min(_MOST_UNSCREENED, 3 * len(rows))
    return by_columns(rows) or (many and selects)


def has_hessians(problem: Problem, penalty: Penalty) -> bool:
    """Whether its columns are few enough to be fitted as they are."""
    return not _is_screened(problem, penalty) and not _is_rotated(problem, penalty)


def gradient_at(problem: Problem, family: Family, line: Line | None) -> Floats:
    """The correlations of the scaled columns at a line; by default, that of the intercept alone."""
    line = line or level_alone(problem.rows, family, problem.intercept)
    frame, theta = (
        Frame(problem.centre, problem.inverse_scale),
        np.r_[line.coef * problem.scale, line.level],
    )
    job = partial(sums_of, frame, Loss.of(family), theta[None], np.arange(0))
    return problem.rows.total(job, add).gradients[0, :-1]


def level_alone(rows: Rows, family: Family, intercept: bool) -> Line:
    """The fit of the intercept, if there is one, beside any offsets."""
    zeros, nothing = np.zeros(rows.width), with_level(Penalty.of(0, 0.0, 0.0), intercept)
    problem = Deviance(rows, Frame(zeros, zeros, np.empty((len(zeros), 0))), family, nothing)
    start = Fits(np.array([[first_level(rows, family)]]), np.zeros(1))
    return Line(
        zeros, float(solve_deviance(problem, np.zeros(1), EXACT, start).thetas[0, 0]), zeros
    )


def _least_norm(problem: Problem, lines: Lines) -> Lines:
    """The same fit, by least squares on its own values."""
    rows, y = problem.rows, np.zeros(len(problem.rows.y))
    y[rows.positions()] = lines.levels[0] + rows.along(lines.centre, lines.line(0).coef[None])[0]
    own = Problem(replace(rows, y=y), problem.intercept, problem.scale)
    found = solve_penalised(
        own, Penalty.of(rows.width, 0.0, 1.0), np.zeros(len(lines.levels)), "model"
    )
    return replace(found, violation=lines.violation)


def _is_screened(problem: Problem, penalty: Penalty) -> bool:
    return is_screened(problem.rows, penalty.has_l1 or (problem.wide and penalty.is_bounded))


def _is_rotated(problem: Problem, penalty: Penalty) -> bool:
    return problem.wide and penalty.is_smooth and penalty.penalised.sum() > len(problem.rows)


def _violations(problem: Deviance, penalties: Floats, fits: Fits) -> Floats:
    """Steps that end prove the conditions. Where the objective is flat, a pass checks them."""
    found, flat = np.zeros(len(penalties)), np.flatnonzero(fits.steps > SETTLED)
    if len(flat):
        job = partial(
            sums_of, problem.frame, Loss.of(problem.family), fits.thetas[flat], np.arange(0)
        )
        gradients = problem.rows.total(job, add).gradients
        breaches = problem.penalty.breaches(gradients, fits.thetas[flat], penalties[flat] / 2)
        found[flat] = breaches.max(axis=1) / fits.curvature
    return found


def _in_row_space(
    problem: Problem, family: Family, penalty: Penalty, penalties: Floats, purpose: Purpose
) -> Lines:
    """A ridge's coefficients lie in the span of the rows, which has fewer dimensions."""
    rows, shrunk = problem.rows, penalty.penalised
    Z, stretch = (
        (rows.dense().X - problem.centre) * problem.inverse_scale,
        penalty.table[L2, shrunk] ** -0.5,
    )
    span, triangle = np.linalg.qr((Z[:, shrunk] * stretch).T)
    triangle[np.abs(triangle) < 1e-13 * np.abs(triangle).max()] = 0.0
    inner = Problem(
        rows.with_columns(np.hstack([triangle.T, Z[:, ~shrunk]])),
        problem.intercept,
        False,
        lazy=True,
    )
    weights = np.r_[np.ones(len(rows)), np.zeros((~shrunk).sum())]
    found = solve_generalised(
        inner, family, Penalty.of(len(weights), 0.0, 1.0, weights), penalties, purpose
    )[0]
    coefs = np.zeros((len(penalties), rows.width))
    coefs[:, shrunk] = (found.coefs[:, : len(rows)] @ span.T) * stretch
    coefs[:, ~shrunk] = found.coefs[:, len(rows) :]
    levels = found.levels - found.coefs @ inner.centre
    return Lines(problem.centre, levels, coefs * problem.inverse_scale, found.violation)
