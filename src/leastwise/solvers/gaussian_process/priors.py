"""The hyperparameters of the covariance and the noise, and their weak prior.

The log of each is a usual value plus a few independent normal deviations: one that all of its kind
share, one for its input, and so on. So inputs look alike until the rows show that they differ.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace
from scipy.sparse import csr_array, eye_array

from leastwise.linalg.arrays import Floats
from leastwise.solvers.gaussian_process.coordinates import Coordinates
from leastwise.solvers.gaussian_process.covariance import Covariance
from leastwise.solvers.gaussian_process.observations import Noise

LEAST_NOISE = 1e-9  # Of the target's variance. With less, rounding decides the evidence.
_LARGEST_LOG = 25.0
# Free warps fit the noise of a small table, and find the steps of a large one.
_WARP_AT_500_ROWS, _MOST_WARP = 0.1, 0.35
# The curvature that a row gives the evidence, along all the log hyperparameters of a kind at once.
_INFORMATION, _USUAL_INFORMATION = {"noise": 0.05, "distances": 0.15, "variances": 0.05}, 0.01


@dataclass(frozen=True)
class Prior:
    """Log hyperparameters are `usual` + `loadings` @ deviations, which are standard normal.

    `kinds` says where those of each name lie.
    """

    coordinates: Coordinates
    constant: float
    kinds: dict[str, slice]
    usual: Floats
    loadings: Any

    @classmethod
    def of(
        cls, coordinates: Coordinates, centred: bool, rows: int, smooth_only: bool = False
    ) -> "Prior":
        """If `smooth_only`, all that is not linear is left to the Matérn kernel."""
        count, numbers = max(len(coordinates), 1), len(coordinates.numbers)
        inputs, widths = (
            np.arange(len(coordinates)),
            [np.diff(s.warped) for s in coordinates.numbers],
        )
        owners = np.r_[np.repeat(inputs[:numbers], list(map(len, widths))), inputs[numbers:]]
        distances = np.concatenate([*widths, np.full(len(inputs) - numbers, 2**0.5)])
        warp = 0.0 if smooth_only else min(_WARP_AT_500_ROWS * (rows / 500) ** (1 / 3), _MOST_WARP)
        rough, each = 1e-12 if smooth_only else 1.0, np.ones(len(inputs))
        # Each kind's usual values, and its deviations: their names, who shares one, and their size.
        kinds: dict[str, tuple[Floats, list[tuple[str, Any, float]]]] = {
            "noise": (np.array([0.12, 0.03]), [("noise", 0, 3.0), ("parts", [0, 1], 2.0)]),
            "linear": (
                0.3 / count * each[:numbers],
                _by_input("linear", inputs[:numbers], 2.0, 1.5),
            ),
            "additive": (0.3 * rough / count * each, _by_input("additive", inputs, 2.0, 1.5)),
            "rates": (2 / count * each, _by_input("rates", inputs, 1.5, 1.5)),
            "distances": (
                0.6 / count**0.5 * distances,
                [*_by_input("distances", owners, 1.0, 1.5), ("warp", np.arange(len(owners)), warp)],
            ),
            "variances": (
                np.array([0.1 * rough, 0.03, 0.15, 0.15]),
                [("variances", range(4), 2.0)],
            ),
        }
        starts = np.cumsum([0, *(len(usual) for usual, _ in kinds.values())]).tolist()
        deviations: dict[tuple[str, int], int] = {}
        entries = [
            (size, start + k, deviations.setdefault((name, int(label)), len(deviations)))
            for start, (usual, layers) in zip(starts, kinds.values(), strict=False)
            for name, labels, size in layers
            for k, label in enumerate(np.broadcast_to(labels, len(usual)) if size else ())
        ]
        sizes, *places = zip(*entries, strict=True)
        return cls(
            coordinates,
            float(centred),
            dict(zip(kinds, map(slice, starts, starts[1:]), strict=False)),
            np.log(np.concatenate([usual for usual, _ in kinds.values()])),
            csr_array((sizes, places)),
        )

    def curvature(self, rows: int) -> Any:
        """A rough guess at that of the log posterior, in the deviations."""
        shares = np.empty(len(self.usual))
        for name, part in self.kinds.items():
            shares[part] = (
                rows * _INFORMATION.get(name, _USUAL_INFORMATION) / max(part.stop - part.start, 1)
            )
        evidence = self.loadings.T @ (self.loadings * shares[:, None])
        return (evidence + eye_array(evidence.shape[0])).tocsc()

    def values(self, deviations: Floats) -> Floats:
        return np.exp(self.usual + np.clip(self.loadings @ deviations, -_LARGEST_LOG, _LARGEST_LOG))

    def model(self, values: Floats) -> tuple[Covariance, Noise]:
        noise, linear, additive, rates, distances, variances = map(
            values.__getitem__, self.kinds.values()
        )
        numbers = self.coordinates.numbers
        *widths, apart = np.split(
            distances, np.cumsum([len(s.knots) - 1 for s in numbers], dtype=int)
        )
        warped = (
            replace(scale, warped=np.append(0.0, own.cumsum()))
            for scale, own in zip(numbers, widths, strict=True)
        )
        coordinates, steps = replace(self.coordinates, numbers=tuple(warped)), float(variances[0])
        parts = self.constant, linear, additive, steps, rates, variances[1:], apart
        return Covariance(coordinates, *parts), Noise(
            float(noise[0]), float(noise[1]) + LEAST_NOISE
        )


def _by_input(kind: str, inputs: Any, together: float, each: float) -> list[tuple[str, Any, float]]:
    return [(f"all {kind}", 0, together), (kind, inputs, each)]
