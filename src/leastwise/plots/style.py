"""The look that every figure shares. Nothing here touches pyplot or Matplotlib's global settings.

Pass any text that came from a user through `plain`; `label` and `legend` do so themselves.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from io import BytesIO
from itertools import count
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from leastwise.methods import METHODS
from leastwise.text import printable

INK, MUTED, RULE, GRID = "#1f2933", "#5f6b76", "#b8c0c8", "#eaedf0"
POINTS = "#8d99a4"
# Okabe and Ito's palette without its yellow, then three of Paul Tol's muted colours.
BLUE, ORANGE, GREEN, VERMILION = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PURPLE, SKY, INDIGO, WINE, OLIVE = "#cc79a7", "#56b4e9", "#332288", "#882255", "#999933"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, INDIGO, WINE, OLIVE)
COLOUR_MAP = "cividis"
TEXT_SIZE, SMALL_SIZE, TITLE_SIZE = 9.5, 8.5, 10.5

_MARKERS = "osD^vPX<>h"
_DASHES = ((), (5, 2), (5, 1.5, 1, 1.5), (1, 1.3), (2.5, 1.5), (7, 1.5, 1, 1.5, 1, 1.5), (9, 3))
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Look:
    """A series differs from the others in colour, marker and dash, so it survives grey print."""

    colour: str
    marker: str
    dashes: tuple[float, ...]

    def line(self, markers: bool = False) -> dict[str, Any]:
        """Keywords for `Axes.plot`."""
        style = (0, self.dashes) if self.dashes else "-"
        line = {"color": self.colour, "linestyle": style, "linewidth": 1.7}
        return line | ({"marker": self.marker, "markersize": 4.2} if markers else {})

    def points(self) -> dict[str, Any]:
        """Keywords for `Axes.plot` or `Axes.errorbar`, with no line between the points."""
        return {"color": self.colour, "marker": self.marker, "markersize": 5, "linestyle": "none"}

    def band(self) -> dict[str, Any]:
        """Keywords for `Axes.fill_between`."""
        return {"color": self.colour, "alpha": 0.15, "linewidth": 0}


def nth_look(n: int) -> Look:
    return Look(PALETTE[n % len(PALETTE)], _MARKERS[n % len(_MARKERS)], _DASHES[n % len(_DASHES)])


METHOD_LOOKS = {name: nth_look(n) for n, name in enumerate(METHODS)}
METHOD_LOOKS["mean"] = Look(MUTED, "x", (1, 2.5))


def looks(names: Iterable[str]) -> dict[str, Look]:
    """A different look for each name. The methods and the mean always have their own."""
    unique = list(dict.fromkeys(names))
    taken = {METHOD_LOOKS[name] for name in unique if name in METHOD_LOOKS}
    spare = (look for look in map(nth_look, count()) if look not in taken)
    return {name: METHOD_LOOKS.get(name) or next(spare) for name in unique}


class Picture(Figure):
    """A figure that shows itself in a notebook, although pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png", dpi=self.dpi)
        return image.getvalue()


def new_figure(
    panels: int = 1,
    columns: int | None = None,
    size: tuple[float, float] = (6.4, 3.8),
    *,
    sharex: bool = False,
    sharey: bool = False,
) -> tuple[Picture, list[Axes]]:
    """A figure and its styled panels, in reading order. `size` is that of one panel, in inches."""
    columns = min(columns or panels, panels)
    rows = math.ceil(panels / columns)
    figure = Picture((size[0] * columns, size[1] * rows), 110, facecolor="white")
    figure.set_layout_engine("constrained")
    axes: list[Axes] = []
    for place in range(panels):
        first = axes[0] if axes else None
        shared = {"sharex": first if sharex else None, "sharey": first if sharey else None}
        axes.append(style_axes(figure.add_subplot(rows, columns, place + 1, **shared)))
        if sharey and place % columns:
            axes[-1].tick_params(labelleft=False)
    return figure, axes


def style_axes(axes: Axes) -> Axes:
    axes.set_facecolor("white")
    axes.set_prop_cycle(color=PALETTE)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(RULE)
    axes.tick_params(which="both", color=RULE, labelcolor=MUTED, labelsize=SMALL_SIZE, length=3)
    for axis in (axes.xaxis, axes.yaxis):
        axis.get_offset_text().set(color=MUTED, size=SMALL_SIZE)
    axes.grid(color=GRID, linewidth=0.8)
    axes.set_axisbelow(True)
    return axes


def plain(text: object, longest: int | None = None) -> str:
    """Text that Matplotlib draws as written, cut to `longest` characters."""
    shown = printable(str(text))
    if longest is not None and len(shown) > longest:
        half = (longest - 1) // 2  # Related names often differ only at their ends.
        shown = f"{shown[: longest - 1 - half]}…{shown[len(shown) - half :]}"
    return shown.replace("$", r"\$")


def label(axes: Axes, title: str = "", x: str = "", y: str = "") -> None:
    """Set whichever of the title and the two axis labels are given."""
    if title:
        axes.set_title(plain(title), loc="left", color=INK, size=TITLE_SIZE, weight="bold")
    if x:
        axes.set_xlabel(plain(x), color=INK, size=TEXT_SIZE)
    if y:
        axes.set_ylabel(plain(y), color=INK, size=TEXT_SIZE)


def legend(owner: Axes | Figure, entries: Mapping[str, Any], **options: Any) -> Legend:
    """A legend of artists by name. A figure's goes below its panels, in rows that fit."""
    names = [plain(name, 40) for name in entries]
    if isinstance(owner, Figure):
        inches = 0.65 + 0.068 * max(map(len, names), default=0)
        rows = math.ceil(len(names) / max(int(owner.get_figwidth() / inches), 1)) or 1
        options = {"loc": "outside lower center", "ncols": math.ceil(len(names) / rows), **options}
    options = {"frameon": False, "fontsize": SMALL_SIZE, "handlelength": 2.8, **options}
    # Matplotlib drops labels that start with an underscore, so the names go in afterwards.
    made = owner.legend(list(entries.values()), ["-"] * len(names), labelcolor=INK, **options)
    for text, name in zip(made.get_texts(), names, strict=True):
        text.set_text(name)
    return made


def log_scale(axes: Axes, which: str) -> None:
    """Make "x", "y" or "xy" logarithmic, with plain tick labels, which draw far faster."""
    for name in which:
        axes.set(**{f"{name}scale": "log"})
        axis: Axis = getattr(axes, f"{name}axis")
        axis.set_major_locator(_RoundNumbers())
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(FuncFormatter(_power_label))


def scientific(multiple: float, power: int) -> str:
    """Such as "2×10⁻⁵", or "10⁴" for a multiple of 1."""
    factor = "" if multiple == 1 else f"{multiple:g}×"
    return f"{factor}10{str(power).translate(_SUPERSCRIPTS)}"


class _RoundNumbers(LogLocator):
    """Powers of ten, with round multiples between them where the axis spans few."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        low, high = sorted((vmin, vmax))
        decades = math.log10(high / low) if low > 0 else math.inf
        if decades > 2.5:
            return LogLocator(numticks=7).tick_values(vmin, vmax)
        steps = (1, 2, 5) if decades > 1 else (1, 1.5, 2, 3, 4, 5, 7)
        return LogLocator(subs=steps, numticks=20).tick_values(vmin, vmax)


def _power_label(value: float, _position: object = None) -> str:
    if 1e-3 <= value < 1e4:
        return f"{value:,.6g}"
    digits, exponent = f"{value:.2e}".split("e")
    return scientific(float(digits), int(exponent))
