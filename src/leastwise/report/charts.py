"""The page's charts, as geometry for its template.

Marks are SVG paths in a square that stretches to fit, and every label is ordinary HTML. So a chart
reflows on a phone with its text at full size, in whatever script the reader's fonts can show.
"""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from leastwise.plots.style import BLUE, MUTED, POINTS
from leastwise.report.scales import Scale, linear

_SIDE = 1000
_LAYERS = 5  # One path cannot darken itself, so crowded points are dealt into several.


@dataclass(frozen=True)
class Mark:
    """`kind` is a class of the style sheet."""

    kind: str
    path: str
    colour: str
    name: str = ""


@dataclass
class Chart:
    """`alt` says in words what the chart shows. Marks with a name make up the legend."""

    title: str
    alt: str
    x: Scale
    y: Scale
    x_label: str = ""
    y_label: str = ""
    note: str = ""
    marks: list[Mark] = field(default_factory=list)

    def cloud(self, x: Any, y: Any, colour: str = POINTS) -> Self:
        places = self._places(x, y)
        kind = "cloud" if len(places) > 150 else "cloud sparse"
        for layer in range(min(_LAYERS, len(places))):
            self._add(kind, _dots(places[layer::_LAYERS]), colour)
        return self

    def dots(self, x: Any, y: Any, colour: str = BLUE, name: str = "") -> Self:
        return self._add("dots", _dots(self._places(x, y)), colour, name)

    def line(self, x: Any, y: Any, colour: str = BLUE, name: str = "", kind: str = "line") -> Self:
        places = self._places(x, y)
        return self._add(kind, f"M{' '.join(places)}" if len(places) > 1 else "", colour, name)

    def guide(self, x: Any, y: Any, name: str = "") -> Self:
        """A thin line to judge the others against."""
        return self.line(x, y, MUTED, name, "guide")

    def level(self, y: float, name: str = "") -> Self:
        """A guide right across."""
        height = _SIDE - _coordinates(self.y, [y])[0]
        return self._add("guide", f"M0 {height}H{_SIDE}", MUTED, name)

    def band(self, x: Any, lower: Any, upper: Any, colour: str = BLUE, name: str = "") -> Self:
        outline = self._places(x, upper) + self._places(x, lower)[::-1]
        return self._add("band", f"M{' '.join(outline)}Z", colour, name)

    def ranges(self, lower: Any, upper: Any, y: Any, colour: str = BLUE, name: str = "") -> Self:
        """A level bar from each lower end to its upper end."""
        ends = zip(self._places(lower, y), self._places(upper, y), strict=True)
        return self._add("range", "".join(f"M{a} {b}" for a, b in ends), colour, name)

    def columns(self, edges: Any, heights: Any, colour: str = BLUE) -> Self:
        """A histogram."""
        x, y = _coordinates(self.x, edges), _coordinates(self.y, heights)
        boxes = zip(x, x[1:], y, strict=False)
        path = "".join(f"M{a} {_SIDE}v-{height}H{b}V{_SIDE}Z" for a, b, height in boxes if height)
        return self._add("columns", path, colour)

    def rug(self, x: Any) -> Self:
        """A short stroke along the bottom at each value."""
        strokes = (f"M{place} {_SIDE}v-35" for place in sorted(set(_coordinates(self.x, x))))
        return self._add("rug", "".join(strokes), MUTED)

    def _add(self, kind: str, path: str, colour: str, name: str = "") -> Self:
        if path:
            self.marks.append(Mark(kind, path, colour, name))
        return self

    def _places(self, x: Any, y: Any) -> list[str]:
        pairs = zip(_coordinates(self.x, x), _coordinates(self.y, y), strict=True)
        return [f"{across} {_SIDE - up}" for across, up in pairs]


def histogram(title: str, values: Any, scale: Scale, x_label: str, alt: str) -> Chart:
    bins = int(np.clip(len(values) ** 0.5, 5, 30))
    shares = scale.share(values)
    counts, edges = np.histogram(shares, bins, None if np.ptp(shares) else (0.0, 1.0))
    chart = Chart(title, alt, scale, linear(0, 4, counts, floor=True), x_label, "rows")
    return chart.columns(scale.low + edges * (scale.high - scale.low), counts)


def _coordinates(scale: Scale, values: Any) -> list[int]:
    """What lies far outside is brought nearer, and the frame then cuts it off."""
    return np.rint(np.clip(scale.share(values), -20, 20) * _SIDE).astype(int).tolist()


def _dots(places: list[str]) -> str:
    """A stroke too short to see is drawn as its round ends, which no stretching distorts."""
    return "".join(f"M{place}h.1" for place in places)
