"""A stated model with absorbed effects. Its degrees of freedom follow fixest."""

from dataclasses import replace
from typing import Any

import numpy as np
from msgspec.structs import replace as amend
from scipy.special import gammaln

from leastwise.errors import AccuracyWarning, InputError, SeparationWarning
from leastwise.features.design import Design
from leastwise.features.prepared import raw_coefficients
from leastwise.formulas.layout import Category, Layout
from leastwise.formulas.levels import coded
from leastwise.io.column_types import as_text
from leastwise.linalg.arrays import Floats, Indices
from leastwise.linalg.line import Line
from leastwise.linalg.rows import Rows
from leastwise.methods.base import Fit
from leastwise.methods.curve import Linear
from leastwise.model.stated import Absorbed
from leastwise.notes import Note
from leastwise.solvers.absorbed import Absorber
from leastwise.solvers.within import Within, solve_within
from leastwise.specified.choices import Choices
from leastwise.specified.fitted import Fitted
from leastwise.specified.fitting import without
from leastwise.specified.rows import Complete, solver_rows
from leastwise.specified.sampling import Sampling, cluster_codes, two_way
from leastwise.specified.statement import Statement
from leastwise.training import Training
from leastwise.uncertainty.bootstrap import bootstrap
from leastwise.uncertainty.covariance import Covariance, ErrorOptions
from leastwise.uncertainty.least_squares import Inference, normal_likelihood

_IDLE = (
    "Dropped {count:count row} that the effects fit exactly, and that say nothing of the "
    "coefficients: each is alone in its level{zeros:if , or in one whose counts are all zero}."
)
_APART = (
    "The levels form {count:,} groups that no row links, so effects can be compared only within a "
    "group. The degrees of freedom count them as linked, which is cautious."
)
_SEPARATED = (
    "Dropped {count:count row} with no count, which some terms or levels fit perfectly "
    "(separation). "
    "The estimates of such terms do not exist, and the others are not changed by this."
)
_DOUBT = Note(
    "The absorbed effects did not settle: their levels are too weakly linked. Absorb fewer."
)


def fit_absorbed(
    statement: Statement, choices: Choices, options: ErrorOptions, data: Complete, layout: Layout
) -> Fitted:
    family, notes, sample = choices.family, [], data.sample
    codes, levels = map(
        list, zip(*(coded(node.keys(sample.frame)) for node in statement.absorbed), strict=True)
    )
    absorber, kept, present = _informative(codes, sample.y if family else None)
    if idle := len(sample) - len(absorber.codes[0]):
        sample, levels = (
            sample.take(kept),
            [own.filter(mask) for own, mask in zip(levels, present, strict=True)],
        )
        data = replace(data, rows=len(sample), sample=sample, dropped=data.dropped + idle)
        notes.append(Note(_IDLE, count=idle, zeros=bool(family)))
    inputs, dropped, some = (
        layout.inputs(sample.frame),
        list[str](),
        slice(None, None, len(sample) // 2000 + 1),
    )
    while True:
        layout = layout.centred(inputs[some, : len(layout.numbers)].mean(axis=0), True)
        X = layout.expand(inputs)
        X -= (centre := X[some].mean(axis=0))
        found = solve_within(absorber, rows := solver_rows(statement, sample, X), family)
        if not len(found.lost):
            break
        dropped, layout = (
            dropped + [layout.columns[j].name for j in found.lost],
            without(layout, found.lost),
        )

    if len(found.separated):
        rest = sample.without(sample.places[found.separated])
        data = replace(
            data, rows=len(rest), sample=rest, dropped=data.dropped + len(found.separated)
        )
        again = fit_absorbed(statement, choices, options, data, layout)
        again.fit.cautions[SeparationWarning] = Note(_SEPARATED, count=len(sample) - len(rest))
        again.statistics["singletons"] += idle
        return replace(again, dropped=(*dropped, *again.dropped), notes=notes + again.notes)

    groups, design = cluster_codes(statement.clusters, sample.frame), Design(None, False)
    training = Training(design, design.prepare(found.swept), next(iter(groups), None))
    parameters = len(layout.columns) + sum(absorber.sizes) - len(absorber.sizes) + 1
    if len(sample) <= parameters:
        raise InputError(
            f"{len(sample):,} rows leave nothing to estimate {parameters:,} coefficients and "
            "effects with. Absorb fewer."
        )
    inference = Inference(training, found.solved, options, rows=False)
    covariance = inference.covariance
    if len(groups) > 1:
        covariance = two_way(
            covariance,
            training,
            groups[1],
            lambda own: Inference(own, found.solved, options, rows=False).covariance,
        )
    covariance = _counted(covariance, inference, absorber, groups, parameters, bool(family))
    spread, unit = (
        amend(covariance.basis.spread(root), centre=centre)
        for root in (covariance.root, np.eye(inference.rank))
    )
    freedom, text = covariance.freedom, covariance.description
    if options.errors == "bootstrap":
        spread, freedom, text = bootstrap(
            lambda own: _refit(absorber, rows, own, choices, centre),
            centre,
            len(rows),
            training.groups,
        )
    sampling = Sampling(
        spread, raw_coefficients(layout, True, centre, spread.loadings), freedom, text
    )

    effects, level, components = _effects(statement, absorber, found, levels)
    line, cautions = (
        Line(centre, level, found.coef),
        {} if found.converged else {AccuracyWarning: _DOUBT},
    )
    estimates = raw_coefficients(layout, True, centre, np.r_[level, found.coef][:, None])[:, 0]
    figures: dict[str, float] = {
        "n": len(sample),
        "rank": parameters,
        "df_residual": len(sample) - parameters,
    }
    figures |= (
        _poisson_figures(rows, found, choices, parameters)
        if family
        else _figures(rows, inference, parameters)
    )
    notes += [Note(_APART, count=components)] * (components > 1)
    fit = Fit(curve=Linear(layout, line), cautions=cautions, family=family)  # type: ignore[arg-type]
    figures |= {"singletons": idle, "components": components}
    return Fitted(
        statement,
        choices,
        options,
        data,
        layout,
        training,
        fit,
        estimates,
        sampling,
        figures,
        tuple(dropped),
        unit,
        effects,
        notes,
    )


def _informative(codes: list[Any], counts: Floats | None) -> tuple[Absorber, Any, list[Any]]:
    """The absorber of the rows that effects do not fit exactly, those rows and their levels."""
    sizes = [np.bincount(own) for own in codes]
    kept, own_codes = None, codes
    while True:
        idle = [size == 1 for size in sizes]
        if counts is not None:
            idle = [
                lone | ((np.bincount(own, counts, len(size)) == 0) & (size > 0))
                for lone, own, size in zip(idle, own_codes, sizes, strict=True)
            ]
        if not any(mask.any() for mask in idle):
            break
        stay = np.flatnonzero(
            ~np.any(
                [mask[own] for mask, own in zip(idle, own_codes, strict=True) if mask.any()], axis=0
            )
        )
        if not len(stay):
            raise InputError(
                "The absorbed effects fit every row exactly, as each is alone in a level. Absorb "
                "fewer."
            )
        kept, own_codes = stay if kept is None else kept[stay], [own[stay] for own in own_codes]
        sizes = [
            np.bincount(own, minlength=len(size))
            for own, size in zip(own_codes, sizes, strict=True)
        ]
        counts = None if counts is None else counts[stay]
    present = [size > 0 for size in sizes]
    own_codes = [
        own if mask.all() else (mask.cumsum(dtype=np.uint32) - np.uint32(1))[own]
        for own, mask in zip(own_codes, present, strict=True)
    ]
    return (
        Absorber(own_codes, [int(mask.sum()) for mask in present]),
        slice(None) if kept is None else kept,
        present,
    )


def _refit(
    absorber: Absorber, rows: Rows, chosen: Indices, choices: Choices, centre: Floats
) -> Line | None:
    own, kept, _ = _informative(
        [codes[chosen] for codes in absorber.codes], rows.y[chosen] if choices.family else None
    )
    found = solve_within(own, rows.take(chosen[kept]).dense(), choices.family)
    return None if len(found.lost) or not found.converged else Line(centre, 0.0, found.coef)


def _counted(
    found: Covariance,
    inference: Inference,
    absorber: Absorber,
    groups: list[Indices],
    parameters: int,
    counts: bool,
) -> Covariance:
    """With the effects among the parameters, other than those that are nested in a cluster."""
    rows, kind = inference.count, inference.options.errors
    for codes, size in zip(absorber.codes, absorber.sizes, strict=True):
        for own in groups:
            homes = np.empty(size, own.dtype)
            homes[codes] = own
            if np.array_equal(homes[codes[:1000]], own[:1000]) and np.array_equal(
                homes[codes], own
            ):
                parameters -= size - 1
                break
    scale = 1.0 if kind == "HC0" else inference.freedom / (rows - parameters)
    if counts and kind == "classical":
        scale = (rows - 1) / (rows - parameters) / inference.variance
    freedom = np.inf if counts else found.freedom if groups else rows - parameters
    return replace(found, root=found.root * scale**0.5, freedom=freedom)


def _effects(
    statement: Statement, absorber: Absorber, found: Within, levels: list[Any]
) -> tuple[tuple[Absorbed, ...], float, int]:
    """Each about its mean, the total of those means, and the count of unlinked groups."""
    parts, level = [], 0.0
    components = absorber.components() if len(levels) > 1 else np.zeros(absorber.sizes[0], np.intp)
    count = int(components.max()) + 1
    for k, node in enumerate(statement.absorbed):
        own = slice(*absorber.starts[k : k + 2])
        weights = np.bincount(absorber.codes[k], found.swept.weights).astype(np.float64)
        level += (mean := float(weights @ found.effects[own] / weights.sum()))
        groups = components[own].astype(np.float64) if count > 1 else None
        parts.append(
            Absorbed(
                Category(node, as_text(levels[k])), found.effects[own] - mean, 1 / weights, groups
            )
        )
    return tuple(parts), level, count


def _figures(rows: Rows, inference: Inference, parameters: int) -> dict[str, float]:
    count, squares = len(rows), float(inference.sums["squares"])
    gaps = rows.y - np.average(rows.y, weights=rows.weights)
    total = float(gaps @ (gaps if rows.weights is None else gaps * rows.weights)) or np.nan
    return {
        "residual_sd": (squares / (count - parameters)) ** 0.5,
        "r2": 1 - squares / total,
        "adjusted_r2": 1 - squares / total * (count - 1) / (count - parameters),
        "within_r2": 1 - squares / (inference.training.problem.total or np.nan),
    } | normal_likelihood(squares, count, parameters, inference.sums["log_weights"])


def _poisson_figures(
    rows: Rows, found: Within, choices: Choices, parameters: int
) -> dict[str, float]:
    assert choices.family
    assert found.predictors is not None
    y, weights, means = rows.y, rows.row_weights(), choices.family.mean(found.predictors)
    likelihood = float(weights @ (y * found.predictors - means - gammaln(y + 1)))
    return {
        "deviance": float(weights @ choices.family.deviance(y, means)),
        "pearson_dispersion": float(weights @ ((y - means) ** 2 / means)) / (len(y) - parameters),
        "log_likelihood": likelihood,
        "aic": 2 * (parameters - likelihood),
        "bic": float(np.log(len(y))) * parameters - 2 * likelihood,
    }
