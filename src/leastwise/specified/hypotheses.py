"""Tests and contrasts of coefficients, from text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import polars as pl
from scipy.special import chdtrc, fdtrc

from leastwise.errors import InputError
from leastwise.formulas.grammar import parse_expression
from leastwise.linalg.arrays import Floats
from leastwise.specified.fitted import Fitted
from leastwise.text import number, printable, quote, quote_all, suggestion
from leastwise.uncertainty.summary import INTERCEPT, tidy

_MOST_REORDERED = 4  # The parts of an interaction may be written in any order.


@dataclass(frozen=True, repr=False)
class Test:
    """Wald's test of `df` restrictions: F, or χ² where `df_residual` is infinite."""

    __test__ = False

    hypothesis: str
    statistic: float
    df: int
    df_residual: float
    p_value: float

    def __repr__(self) -> str:
        kind = (
            f"χ²({self.df})"
            if self.df_residual == np.inf
            else f"F({self.df}, {number(self.df_residual)})"
        )
        return (
            f"{printable(self.hypothesis)}: {kind} = {number(self.statistic)}, p = "
            f"{number(self.p_value, 3)}"
        )


def joint_test(fitted: Fitted, text: str | Sequence[str]) -> Test:
    _check_errors(fitted, tests=True)
    text = text if isinstance(text, str) else ", ".join(text)
    return _wald(fitted, text, *_forms(fitted, text)[1:])


def term_tests(fitted: Fitted) -> pl.DataFrame:
    """For each term, whether all of its coefficients are zero, given all the other terms."""
    _check_errors(fitted, tests=True)
    terms, every = np.array(fitted.terms), np.eye(len(fitted.terms))
    names = [term for term in dict.fromkeys(fitted.terms) if term != INTERCEPT]
    tests = [
        _wald(fitted, term, every[terms == term], np.zeros(np.sum(terms == term))) for term in names
    ]
    return tidy(
        term=names,
        **{
            name: [getattr(test, name) for test in tests] for name in ("df", "statistic", "p_value")
        },
    )


def contrasts(fitted: Fitted, text: str | Sequence[str], level: float) -> pl.DataFrame:
    labels, weights, constants = _forms(fitted, text if isinstance(text, str) else ", ".join(text))
    estimates, root, freedom = _combined(fitted, weights, constants)
    rows = fitted.sampling.rows(estimates, np.linalg.norm(root, axis=1), level, freedom)
    return rows.insert_column(0, pl.Series("term", labels))


def _check_errors(fitted: Fitted, tests: bool) -> None:
    if not fitted.sampling.has_errors or (tests and not fitted.sampling.tests):
        raise InputError(
            f"A fit by {fitted.choices.name} has no tests, as its estimates are shrunk. Use a "
            "method without a penalty."
        )


def _combined(fitted: Fitted, weights: Floats, constants: Floats) -> tuple[Floats, Floats, Floats]:
    """Each form's value, the root of their covariance, and the least freedom of what each uses."""
    estimates, used, own = fitted.estimates[fitted.shown], weights != 0, fitted.sampling.freedoms
    freedoms = (
        np.full(len(estimates), fitted.sampling.freedom) if own is None else own[fitted.shown]
    )
    values = np.where(used, weights * estimates, 0.0).sum(axis=1) + constants
    root = weights[:, used.any(axis=0)] @ fitted.root[used.any(axis=0)]
    return values, root, np.where(used, freedoms, np.inf).min(axis=1)


def _wald(fitted: Fitted, text: str, weights: Floats, constants: Floats) -> Test:
    values, root, freedoms = _combined(fitted, weights, constants)
    sizes = np.abs(weights).max(axis=1, keepdims=True)
    count, freedom = int(np.linalg.matrix_rank(weights / sizes)), float(freedoms.min())
    if np.linalg.matrix_rank(np.column_stack([weights, constants]) / sizes, 1e-9) > count:
        raise InputError(f"The restrictions {quote(text)} contradict each other.")
    errors, statistic = np.linalg.norm(root, axis=1), np.nan
    if np.isfinite(values).all() and np.all(errors > 0) and not np.isnan(freedom):
        # Few clusters give a covariance of low rank, which cannot test so many restrictions.
        most = (
            min(count, fitted.sampling.freedom)
            if fitted.statement.clusters and fitted.sampling.freedoms is None
            else count
        )
        scaled, _, rank, _ = np.linalg.lstsq(
            root / errors[:, None],
            values / errors,
            rcond=1e-7 if fitted.statement.clusters else 1e-13,
        )
        statistic = float(scaled @ scaled) if rank == count == most else np.nan
    if freedom == np.inf:
        return Test(text, statistic, count, freedom, float(chdtrc(count, statistic)))
    return Test(
        text, statistic / count, count, freedom, float(fdtrc(count, freedom, statistic / count))
    )


def _aliases(fitted: Fitted) -> dict[str, list[int]]:
    """The coefficients that each spelling stands for. Their own names come before all others."""
    found: dict[str, list[int]] = {}
    for j, term in enumerate(fitted.terms):
        found.setdefault(term, []).append(j)
    for j, name in enumerate(fitted.names):
        found |= {re.sub(r"\[(.*?)\]", own, name): [j] for own in (r"\1", r"[T.\1]") if "[" in name}
    found |= {
        word: [0] for word in ("Intercept", "(Intercept)", "intercept") if INTERCEPT in fitted.names
    }
    found |= {name: [j] for j, name in enumerate(fitted.names)}
    swapped = {
        ":".join(order): own
        for name, own in found.items()
        if 0 < name.count(":") < _MOST_REORDERED
        for order in permutations(name.split(":"))
    }
    return swapped | found


def _forms(fitted: Fitted, text: str) -> tuple[list[str], Floats, Floats]:
    """Each restriction's label, and its left side less its right as weights and a constant."""
    aliases, found = _aliases(fitted), list[str]()
    spellings = sorted(aliases, key=len, reverse=True)
    loose = (r"[\s`]*".join(map(re.escape, own.replace(" ", ""))) for own in spellings)
    pattern = re.compile(
        r"(?<![\w.])`?(?:" + "|".join(f"({own})" for own in loose) + r")`?(?![\w\[])"
    )

    def held(match: re.Match[str]) -> str:
        found.append(spellings[int(match.lastindex or 1) - 1])
        return f"_{len(found) - 1}_"

    labels, forms = [], []
    for part in (pattern.sub(held, text) if aliases else text).split(","):
        label = re.sub(r"_(\d+)_", lambda match: found[int(match[1])], part).strip()
        if unknown := re.findall(r"(?<![\w.])(?!_\d+_)[^\W\d][\w.]*", part):
            raise InputError(
                f"In {quote(label)}, the model has no coefficient {quote(unknown[0])}."
                f"{suggestion(unknown[0], spellings)} It has {quote_all(fitted.names, 20)}."
            )
        *lefts, right = sides if len(sides := re.split("==?", part)) > 1 else [part, "0"]
        for left in lefts:
            node = parse_expression(f"({left}) - ({right})", f"In {quote(label)}, the expression")
            members = [aliases[found[int(name.strip("_"))]] for name in node.columns]
            if not members or (len(members) > 1 and max(map(len, members)) > 1):
                raise InputError(
                    f"{quote(label)} must name coefficients one at a time, or a single term. They "
                    f"are {quote_all(fitted.names, 20)}."
                )
            points = np.vstack(
                [
                    np.zeros(len(members)),
                    np.eye(len(members)),
                    np.sqrt(np.arange(len(members)) + 2.0),
                ]
            )
            constant, *values, trial = node.numbers(
                pl.DataFrame(points, node.columns, orient="row")
            )
            slopes = np.array(values) - constant
            if (
                not np.isclose(constant + slopes @ points[-1], trial, 1e-9, 1e-12)
                or not slopes.any()
            ):
                raise InputError(f"{quote(label)} is not a sum of coefficients times numbers.")
            for first in members[0]:
                forms.append(np.r_[np.zeros(len(fitted.names)), constant])
                np.add.at(forms[-1], [first, *(own[0] for own in members[1:])], slopes)
                labels.append(label if len(members[0]) == 1 else fitted.names[first])
    return labels, np.array(forms)[:, :-1], np.array(forms)[:, -1]
