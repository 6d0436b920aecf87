"""Powers and products of the inputs."""

from math import comb

from leastwise.features.monomials import Monomials, Term
from leastwise.features.transformer import FeatureMap, check_size
from leastwise.inputs import whole_number
from leastwise.linalg.arrays import Floats, Mask
from leastwise.linalg.rows import Rows


class Polynomial(FeatureMap):
    """Powers of each input up to `degree`, in rising order. Powers of 0/1 columns are skipped.

    Parameters
    ----------
    degree : int
        The highest total power.
    interactions : bool
        Add every product of inputs up to that total power.
    constant : bool
        Begin with a column of ones, for models with `fit_intercept=False`.
    """

    def __init__(self, degree: int = 2, interactions: bool = False, constant: bool = False) -> None:
        self.degree = degree
        self.interactions = interactions
        self.constant = constant

    def learn(self, rows: Rows, *, raw: bool, has_target: bool = True) -> Monomials:
        degree = whole_number("degree", self.degree, 0 if self.constant else 1, 100)
        binary = binary_columns(rows.X)
        flags, numbers = int(binary.sum()), int((~binary).sum())
        count = flags * (degree > 0) + numbers * degree
        if self.interactions:
            sizes = range(min(flags, degree) + 1)
            count = sum(comb(flags, k) * comb(numbers + degree - k, numbers) for k in sizes) - 1
        check_size(self, len(rows), count + bool(self.constant))

        def factors(term: Term) -> range:
            if not term:
                return range(rows.width)
            last = term[-1]
            return range(last + int(binary[last]), rows.width if self.interactions else last + 1)

        layer: list[Term] = [()]
        terms = list(layer) if self.constant else []
        for _ in range(degree):
            layer = [(*term, j) for term in layer for j in factors(term)]
            terms += layer
        return Monomials.learn(terms, rows, raw or not degree)


def binary_columns(X: Floats) -> Mask:
    """The columns that hold only 0 and 1."""
    binary = ((X[:64] == 0) | (X[:64] == 1)).all(axis=0)
    suspects = X[:, binary]
    binary[binary] = ((suspects == 0) | (suspects == 1)).all(axis=0)
    return binary
