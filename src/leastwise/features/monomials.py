"""Products of centred inputs, and their conversion to raw powers."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import msgspec
import numpy as np

from leastwise.errors import InputError
from leastwise.features.basis import Basis
from leastwise.inputs import LARGEST
from leastwise.linalg.arrays import Floats, Indices, frozen
from leastwise.linalg.compensated import eliminate, monomial_errors
from leastwise.linalg.jit import kernel
from leastwise.linalg.moments import column_moments
from leastwise.linalg.rows import Rows
from leastwise.linalg.threads import parallel_map, spans

Monomial = tuple[int, ...]
"""The inputs that are multiplied, in rising order and with repeats. The constant is ()."""


class Monomials(Basis, msgspec.Struct, frozen=True, dict=True, tag="monomials"):
    """Products of u = (x − centre) / unit. Each term comes after all the terms that divide it.

    The units are powers of two, so dividing by them is exact.
    """

    readable: ClassVar[bool] = True
    has_products: ClassVar[bool] = True

    terms: tuple[Monomial, ...]
    centre: Floats
    unit: Floats

    def __post_init__(self) -> None:
        if not all(0 <= j < len(self.centre) for term in self.terms for j in term):
            raise ValueError("a term refers to an input that does not exist")

    @classmethod
    def learn(cls, terms: Sequence[Monomial], rows: Rows, raw: bool) -> "Monomials":
        centre, unit = np.zeros(rows.width), np.ones(rows.width)
        if not raw:
            centre, spread = (moment[:-1] for moment in column_moments(rows))
            unit = np.ldexp(1.0, np.frexp(spread)[1])
        basis = cls(tuple(terms), centre, unit)
        farthest = np.maximum(rows.X.max(axis=0) - centre, centre - rows.X.min(axis=0))
        if not np.abs(basis.expand(centre + farthest[None])).max() <= LARGEST:
            raise InputError(
                f"The powers of the inputs exceed {LARGEST:g}. Rescale them or lower the degree."
            )
        return basis

    def expand(self, X: Floats) -> Floats:
        expanded = np.empty((len(X), len(self.terms)))

        def fill(part: slice) -> None:
            scaled = np.subtract(X[part], self.centre, order="C")
            scaled /= self.unit
            _multiply(scaled, *self._recipe, expanded[part])

        parallel_map(fill, spans(len(X), (1 << 17) // len(self.terms)))
        return expanded

    def names(self, inputs: Sequence[str]) -> list[str]:
        def name(term: Monomial) -> str:
            powers = Counter(term).items()
            return "*".join(inputs[j] + (f"^{k}" if k > 1 else "") for j, k in powers) or "1"

        return [name(term) for term in self.terms]

    def size(self, inputs: int) -> int:
        return len(self.terms)

    def fitted_terms(self, inputs: Sequence[str]) -> tuple[list[str], Floats]:
        pairs = zip(inputs, self.centre, strict=True)
        centred = [f"({x} {'-' if c > 0 else '+'} {abs(c):.10g})" if c else x for x, c in pairs]
        return self.names(centred), self._term_units()

    def raw(self) -> "Monomials":
        return Monomials(self.terms, np.zeros(len(self.centre)), np.ones(len(self.unit)))

    def _term_units(self) -> Floats:
        units = np.empty((1, len(self.terms)))
        _multiply(self.unit[None].copy(), *self._recipe, units)
        return units[0]

    def rounding_errors(self, X: Floats, expanded: Floats) -> Floats:
        return monomial_errors(X, self.centre, self.unit, *self._recipe, frozen(expanded))

    def to_raw(self, pair: Floats, intercept: bool) -> None:
        pair[:, 1:] /= self._term_units()[:, None]
        if self.centre.any():
            uncentre(self.terms, self.centre, pair, intercept)

    @property
    def far_from_zero(self) -> bool:
        return bool(np.any(np.abs(self.centre) > self.unit / 2))

    @cached_property
    def _recipe(self) -> tuple[Indices, Indices]:
        place = {term: k for k, term in enumerate(self.terms)} | {(): -1}
        parents = [place[term[:-1]] for term in self.terms]
        inputs = [term[-1] if term else -1 for term in self.terms]
        return np.array(parents, dtype=np.intp), np.array(inputs, dtype=np.intp)


def uncentre(terms: Sequence[Monomial], centre: Floats, pair: Floats, intercept: bool) -> None:
    """Undo the centring by Horner's shift of one input at a time, in double-double."""
    row = {term: k + 1 for k, term in enumerate(terms)} | ({(): 0} if intercept else {})
    steps = []
    for term in terms:
        for j, power in Counter(j for j in term if centre[j]).items():
            at = term.index(j)
            lower = row[term[:at] + term[at + 1 :]]
            steps += [(j, sweep, -power, lower, row[term]) for sweep in range(power)]
    inputs, _, _, targets, sources = np.array(sorted(steps), dtype=np.intp).reshape(-1, 5).T.copy()
    eliminate(pair, targets, sources, centre[inputs])


@kernel
def _multiply(scaled: Floats, parents: Indices, inputs: Indices, expanded: Floats) -> None:
    for i in range(len(scaled)):
        for k in range(len(parents)):
            factor = scaled[i, inputs[k]] if inputs[k] >= 0 else 1.0
            expanded[i, k] = expanded[i, parents[k]] * factor if parents[k] >= 0 else factor
