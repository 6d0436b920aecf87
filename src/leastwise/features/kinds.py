"""The bases that a saved model can hold."""

from leastwise.features.basis import Basis
from leastwise.features.polynomial import Monomials
from leastwise.features.radial import Bumps
from leastwise.features.splines import SplineBasis

AnyBasis = Basis | Monomials | SplineBasis | Bumps
