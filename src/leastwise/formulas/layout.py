"""A formula's columns as plain data: each is a product of numbers, in the rows of some levels."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from leastwise.features.basis import Basis
from leastwise.features.monomials import Monomial, Monomials, uncentre
from leastwise.formulas.expressions import Node
from leastwise.formulas.levels import coded
from leastwise.formulas.splines import Spline
from leastwise.io.column_types import as_text
from leastwise.linalg.arrays import Floats, Indices, frozen
from leastwise.linalg.jit import step_kernel
from leastwise.linalg.threads import spans


class Category(msgspec.Struct, frozen=True):
    """The `levels` of an expression, in order."""

    source: Node
    levels: pl.Series

    def codes(self, frame: pl.DataFrame) -> Indices:
        """Each row's place among the levels; −1 if it is missing, or has another."""
        codes, distinct = coded(self.source.keys(frame))
        texts = as_text(distinct).cast(pl.Enum(self.levels), strict=False)
        return texts.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()[codes]


class Coefficient(msgspec.Struct, frozen=True):
    """One column: the product of some `values`, where each of some categories has one level.

    The values are the layout's numbers and then its splines' columns. `term` is as it was written.
    """

    name: str
    term: str
    values: Monomial
    levels: tuple[tuple[int, int], ...]


class Layout(Basis, msgspec.Struct, frozen=True, dict=True, tag="formula"):
    """The way from a table to [numbers, codes of categories], and from those to the `columns`.

    A number is taken about its `centre` where its lower powers are columns too.
    """

    readable: ClassVar[bool] = True

    numbers: tuple[Node, ...]
    categories: tuple[Category, ...]
    splines: tuple[Spline, ...]
    columns: tuple[Coefficient, ...]
    centre: Floats

    def __post_init__(self) -> None:
        values = len(self.numbers) + sum(spline.mixing.shape[1] for spline in self.splines)
        sizes = [len(category.levels) for category in self.categories]
        for column in self.columns:
            known = all(0 <= k < len(sizes) and 0 <= code < sizes[k] for k, code in column.levels)
            if not known or not all(0 <= j < values for j in column.values):
                raise ValueError("a column refers to an input that does not exist")

    def inputs(self, frame: pl.DataFrame) -> Floats:
        columns: list[np.ndarray] = [node.numbers(frame) for node in self.numbers]
        columns += [category.codes(frame) for category in self.categories]
        X = np.empty((frame.height, len(columns)))
        for part in spans(len(X), 8192):  # A block stays in the cache while its columns are filled.
            for j, column in enumerate(columns):
                X[part, j] = column[part]
        return X

    def expand(self, X: Floats) -> Floats:
        values = self._values(X)
        return self._placed(self._products.expand(values) if self.has_products else values, X)

    def names(self, inputs: Sequence[str] = ()) -> list[str]:
        return [column.name for column in self.columns]

    def size(self, inputs: int) -> int:
        return len(self.columns)

    def raw(self) -> "Layout":
        return replace(self, centre=0 * self.centre) if self.centre.any() else self

    def centred(self, means: Floats, intercept: bool) -> "Layout":
        """About these means, for each number that has a power and all the columns below it."""
        keys, centre = (
            {(c.values, c.levels) for c in self.columns} | ({((), ())} if intercept else set()),
            0 * means,
        )
        for j in {
            j for column in self.columns for j, power in Counter(column.values).items() if power > 1
        }:
            lowered = ((_without(c.values, j), c.levels) for c in self.columns if j in c.values)
            if j < len(means) and all(key in keys for key in lowered):
                centre[j] = means[j]
        return replace(self, centre=centre)

    @cached_property
    def has_products(self) -> bool:  # type: ignore[override]
        return any(len(column.values) > 1 for column in self.columns)

    @property
    def far_from_zero(self) -> bool:
        return bool(self.centre.any())

    def rounding_errors(self, X: Floats, expanded: Floats) -> Floats:
        values = self._values(X)
        return self._placed(
            self._products.rounding_errors(values, self._products.expand(values)), X, 0.0
        )

    def to_raw(self, pair: Floats, intercept: bool) -> None:
        if self.centre.any():
            start, marks = (
                len(self._products.centre),
                {c.levels: None for c in self.columns if c.levels},
            )
            places = {levels: (start + k,) for k, levels in enumerate(marks)} | {(): ()}
            terms = [column.values + places[column.levels] for column in self.columns]
            uncentre(terms, np.r_[self._products.centre, np.zeros(len(marks))], pair, intercept)

    def _values(self, X: Floats) -> Floats:
        numbers = X[:, : len(self.numbers)]
        return (
            np.hstack([numbers, *(s.at(X[:, s.input]) for s in self.splines)])
            if self.splines
            else numbers
        )

    @cached_property
    def _products(self) -> Monomials:
        """Those that the columns need, with every product on the way to them."""
        count = len(self.numbers) + sum(spline.mixing.shape[1] for spline in self.splines)
        terms = {c.values[:k] for c in self.columns for k in range(1, len(c.values) + 1)}
        centre = np.r_[self.centre, np.zeros(count - len(self.centre))]
        return Monomials(
            tuple(sorted(terms, key=lambda term: (len(term), term))), centre, np.ones(count)
        )

    @cached_property
    def _slots(self) -> tuple[Indices, Indices]:
        """A row has one column of each slot, whose columns differ only in their levels.

        A slot is its value, where its table of columns starts, its count of categories, and then
        each one's input and number of levels.
        """
        slots: dict[tuple[Monomial, tuple[int, ...]], dict[tuple[int, ...], int]] = {}
        for place, column in enumerate(self.columns):
            categories, codes = (tuple(pair[side] for pair in column.levels) for side in (0, 1))
            slots.setdefault((column.values, categories), {})[codes] = place
        value_of = (
            {term: k for k, term in enumerate(self._products.terms)} if self.has_products else {}
        )
        most = max((len(categories) for _, categories in slots), default=0)
        rows, tables = np.zeros((len(slots), 3 + 2 * most), np.intp), [np.zeros(0, np.intp)]
        for row, ((values, categories), places) in zip(rows, slots.items(), strict=True):
            sizes = [len(self.categories[k].levels) for k in categories]
            table = np.full(sizes, -1, np.intp)
            for codes, place in places.items():
                table[codes] = place
            row[:3] = (
                value_of.get(values, values[0] if values else -1),
                sum(map(len, tables)),
                len(sizes),
            )
            row[3 : 3 + 2 * len(sizes)] = [
                n
                for k, size in zip(categories, sizes, strict=True)
                for n in (len(self.numbers) + k, size)
            ]
            tables.append(table.ravel())
        return rows, np.concatenate(tables)

    def _placed(self, values: Floats, X: Floats, one: float = 1.0) -> Floats:
        expanded = np.zeros((len(X), len(self.columns)))
        _place(
            frozen(np.ascontiguousarray(values)),
            frozen(np.ascontiguousarray(X)),
            *self._slots,
            one,
            expanded,
        )
        return expanded


def _without(values: Monomial, j: int) -> Monomial:
    return values[: values.index(j)] + values[values.index(j) + 1 :]


@step_kernel
def _place(
    values: Floats, X: Floats, slots: Indices, tables: Indices, one: float, expanded: Floats
) -> None:
    for s in range(len(slots)):
        source, start, count = slots[s, 0], slots[s, 1], slots[s, 2]
        if not count:
            for i in range(len(X)):
                expanded[i, np.uintp(tables[start])] = values[i, np.uintp(source)]
        for i in range(len(X) if count else 0):
            cell, known = 0, True
            for k in range(count):
                code, size = X[i, slots[s, 3 + 2 * k]], slots[s, 4 + 2 * k]
                known = known and 0 <= code < size
                cell = cell * size + (int(code) if known else 0)
            if known and tables[start + cell] >= 0:
                expanded[i, tables[start + cell]] = values[i, source] if source >= 0 else one
