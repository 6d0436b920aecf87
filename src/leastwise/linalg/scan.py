"""One pass over an array's bits, for its range of magnitudes and a checksum."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastwise.linalg.arrays import Floats, frozen
from leastwise.linalg.jit import kernel
from leastwise.linalg.threads import parallel_map, spans

_CELLS = 1 << 20
_WORDS = {4: np.uint32, 8: np.uint64}


class Scan(NamedTuple):
    """`largest` is NaN if any value is. `smallest` leaves out zeros."""

    largest: float
    smallest: float
    checksum: int


def scan(array: Floats) -> Scan:
    word = _WORDS[array.itemsize]
    if array.flags.forc:
        bits = frozen(array.ravel(order="K").view(word))[None]
        parts = [bits] if bits.size <= _CELLS else [bits[:, s] for s in spans(bits.size, _CELLS)]
    else:
        bits = frozen(array.reshape(len(array), -1).view(word))
        parts = [bits[s] for s in spans(len(bits), _CELLS // bits.shape[1])]
    mask = (1 << (8 * array.itemsize - 1)) - 1
    found = parallel_map(lambda part: _scan(part, mask), parts)
    largest, smallest, checksums = zip(*found, strict=True)
    extremes = np.array([max(largest), min(smallest)], dtype=word).view(array.dtype).tolist()
    return Scan(extremes[0], extremes[1] if extremes[0] else np.inf, hash(checksums))


@kernel
def _scan(bits: NDArray, mask: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    # Without its sign, a float's bits sort as its magnitude does, with NaN on top.
    magnitude_bits, one = np.uint64(mask), np.uint64(1)
    largest, below_smallest, checksum = np.uint64(0), magnitude_bits - one, np.uint64(0)
    salt = np.uint64(0)
    for i in range(bits.shape[0]):
        for j in range(bits.shape[1]):
            word = np.uint64(bits[i, j])
            magnitude = word & magnitude_bits
            largest = max(largest, magnitude)
            below_smallest = min(below_smallest, magnitude - one)
            salt += np.uint64(0x9E3779B97F4A7C15)
            mixed = (word ^ (word >> np.uint64(32)) ^ salt) * np.uint64(0xD6E8FEB86659FD93)
            checksum += mixed ^ (mixed >> np.uint64(29))
    return largest, below_smallest + one, checksum
