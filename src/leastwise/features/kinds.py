"""The bases that a saved model can hold."""

from leastwise.features.basis import Basis
from leastwise.features.bumps import Bumps
from leastwise.features.curves import SplineBasis
from leastwise.features.monomials import Monomials

AnyBasis = Basis | Monomials | SplineBasis | Bumps
