"""Where values lie along an axis of the page's charts, and how its ticks read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from leastwise.columns.calendar import YEAR, years_of
from leastwise.linalg.arrays import Floats
from leastwise.plots.style import scientific

_MARGIN = 0.04
_SUFFIXES = ((1e9, "bn"), (1e6, "M"), (1e3, "k"))
_SECONDS = {"Y": YEAR * 86_400, "M": YEAR * 7200, "D": 86_400, "h": 3600, "m": 60, "s": 1}
_LETTERS_ACROSS = 36  # A narrow chart has room for half as many, and shows every other label.


@dataclass(frozen=True)
class Scale:
    """From `low` to `high`, which are logs if `log`. `ticks` pairs values with their labels."""

    low: float
    high: float
    ticks: tuple[tuple[float, str], ...] = ()
    log: bool = False
    named: bool = False

    def share(self, values: Any) -> Floats:
        """0 at `low` and 1 at `high`."""
        values = np.asarray(values, np.float64)
        return ((np.log10(values) if self.log else values) - self.low) / (self.high - self.low)

    @property
    def letters(self) -> int:
        """How many letters wide a level axis must be for its labels to stay apart."""
        gaps = np.diff(self.share([value for value, _ in self.ticks]))
        longest = max((len(label) for _, label in self.ticks), default=0)
        pushed = max(longest / 2 - 2, 0)  # A long last label moves in from the edge.
        return math.ceil((longest + 0.5 + pushed) / gaps.min(initial=np.inf))


def linear(*values: Any, floor: bool = False) -> Scale:
    """A scale that holds all the values. With `floor`, it starts exactly at the least."""
    low, high = _ends(values, floor)
    whole = all(np.all(np.nan_to_num(np.asarray(group, np.float64)) % 1 == 0) for group in values)
    for bins in (7, 6, 5, 4, 3, 2):
        # Matplotlib takes a very small range for an empty one, so it gets a range near 1.
        unit = 10.0 ** math.floor(math.log10(high - low))
        found = MaxNLocator(bins, steps=[1, 2, 5, 10]).tick_values(low / unit, high / unit)
        ticks = [tick for tick in np.asarray(found) * unit if low <= tick <= high]
        if whole and 1 <= high - low < 10:  # Such as years, or 0 and 1
            ticks = [
                round(tick) for tick in ticks if math.isclose(tick, round(tick), rel_tol=1e-14)
            ]
        labels = _labels(ticks)
        scale = Scale(low, high, tuple(zip(ticks, labels, strict=True)))
        if scale.letters <= _LETTERS_ACROSS:
            return scale
    return Scale(low, high, scale.ticks[:: max(len(scale.ticks) - 1, 1)])


def logarithmic(values: Any) -> Scale:
    low, high = _ends([np.log10(np.asarray(values))])
    powers = range(math.floor(low), math.ceil(high) + 1)
    steps = (1,) if high - low > 2.2 else (1, 2, 5) if high - low < 1.7 else (1, 3)
    inside = [(m, p) for p in powers for m in steps if low <= p + math.log10(m) <= high]
    ticks = [(m * 10.0**p, _power(m, p)) for m, p in inside[:: -(-len(inside) // 5) or 1]]
    return Scale(low, high, tuple(ticks), log=True)


def dated(years: Any) -> Scale:
    """For dates given in years. Its ticks are whole years, months, days, hours or less."""
    low, high = _ends([years])
    seconds = [(end - 1970) * _SECONDS["Y"] for end in (low, high)]
    unit = next((u for u, size in _SECONDS.items() if seconds[1] - seconds[0] > 2.2 * size), "s")
    if unit == "Y":
        ticks = MaxNLocator(4, steps=[1, 2, 5, 10], integer=True).tick_values(low, high)
        return Scale(low, high, tuple((t, f"{t:.0f}") for t in ticks if low <= t <= high))
    first, last = np.array(seconds).astype("datetime64[s]").astype(f"datetime64[{unit}]")
    count = int((last - first).astype(int))
    step = -(-count // (3 if unit == "M" else 2)) or 1
    moments = first + 1 + np.arange((step - 1) // 2, count, step)
    places = years_of(moments.astype("datetime64[s]").astype(np.float64) / 86_400)
    texts = np.datetime_as_string(moments.astype("datetime64[m]") if unit == "h" else moments)
    labels = [text[5:].replace("T", " ") if "T" in text else str(text) for text in texts]
    return Scale(low, high, tuple(zip(places.tolist(), labels, strict=True)))


def named(names: Sequence[str]) -> Scale:
    """Name k lies at k, from the top down."""
    return Scale(len(names) - 0.4, -0.6, tuple(enumerate(names)), named=True)


def _ends(groups: Sequence[Any], floor: bool = False) -> tuple[float, float]:
    values = np.concatenate([np.asarray(group, np.float64).ravel() for group in groups])
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    margin = _MARGIN * (high - low)
    if high - low <= 1e-12 * max(abs(low), abs(high)):  # Ticks this close could not be told apart.
        margin = 0.1 * abs(high) or 1.0
    return low - margin * (not floor), high + margin


def _labels(ticks: Sequence[float]) -> list[str]:
    """Just enough digits to tell the ticks apart."""
    largest = max(map(abs, ticks), default=0.0)
    if not largest:
        return ["0"] * len(ticks)
    step = ticks[1] - ticks[0] if len(ticks) > 1 else largest / 100
    digits = max(math.floor(math.log10(largest)) - math.floor(math.log10(step * 1.01)) + 1, 1)
    size, suffix = next(
        (pair for pair in _SUFFIXES if 1e4 <= largest < 1e12 and largest >= pair[0]), (1.0, "")
    )
    rounded = [
        0.0 if abs(tick) < step / 2 else float(f"{tick / size:.{digits}g}") for tick in ticks
    ]
    form = f".{max(digits, 4)}g"
    return [f"{tick:{form}}{suffix}".replace("-", "−") if tick else "0" for tick in rounded]


def _power(multiple: int, power: int) -> str:
    return f"{multiple * 10.0**power:g}" if -3 <= power < 4 else scientific(multiple, power)
