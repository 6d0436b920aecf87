"""A Markdown page with figures, and the phrases that turn results into sentences."""

from collections.abc import Iterable, Mapping, Sequence
from inspect import cleandoc
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

DOTS_PER_INCH = 120


class Page:
    def __init__(self, title: str) -> None:
        self._blocks: list[str | tuple[str, str, Figure]] = [f"# {title}"]

    def section(self, title: str) -> None:
        self._blocks.append(f"## {title}")

    def say(self, text: str) -> None:
        """Paragraphs, each put on one line so that no number can start a Markdown list."""
        self._blocks += [" ".join(part.split()) for part in cleandoc(text).split("\n\n")]

    def formula(self, tex: str) -> None:
        self._blocks.append(f"$$\n{' '.join(tex.split())}\n$$")

    def points(self, *items: str) -> None:
        self._blocks.append("\n".join(f"- {' '.join(item.split())}" for item in items))

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Any]], labels: int = 1) -> None:
        """The first `labels` columns are aligned left, and the others right."""
        rule = ["---"] * labels + ["---:"] * (len(header) - labels)
        cells = [[cell if isinstance(cell, str) else num(cell) for cell in row] for row in rows]
        self._blocks.append("\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *cells]))

    def figure(self, name: str, figure: Figure, description: str) -> None:
        self._blocks.append((name, description, figure))

    def save(self, folder: Path, study: str) -> Path:
        (folder / "figures").mkdir(parents=True, exist_ok=True)
        parts = []
        for block in self._blocks:
            if not isinstance(block, str):
                name, description, figure = block
                place = f"figures/{study}-{name}.png"
                _save_small(figure, folder / place)
                block = f"![{description}]({place})"
            parts.append(block)
        path = folder / f"{study}.md"
        path.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
        return path


def num(value: Any, digits: int = 3) -> str:
    """Significant digits, with a real minus sign."""
    if isinstance(value, int | np.integer) or value == 0 or 10 ** (digits - 1) <= abs(value) < 1e7:
        text = f"{value + 0:,.0f}"
    elif 1e-4 <= abs(value) < 1e7:
        text = f"{value:#.{digits}g}".rstrip(".")
    else:
        text = f"{value:.1e}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")
    return text.replace("-", "−")


def listed(items: Iterable[str], nothing: str = "none") -> str:
    """ "a, b and c"."""
    *rest, last = list(items) or [nothing]
    return f"{', '.join(rest)} and {last}" if rest else last


def with_values(values: Mapping[str, Any], unit: str = "", nothing: str = "none") -> str:
    """ "a (1.2) and b (3.4)"."""
    return listed((f"{name} ({num(value)}{unit})" for name, value in values.items()), nothing)


def rising(values: Mapping[str, Any]) -> list[str]:
    return sorted(values, key=values.__getitem__)


def command(study: str, data: Path | None, seed: int) -> str:
    options = (" --data DIR" if data else "") + (f" --seed {seed}" if seed else "")
    return f"Every number and figure here comes from `uv run python -m studies {study}{options}`."


def _save_small(figure: Figure, path: Path) -> None:
    """A palette makes the file a third of the size."""
    full = BytesIO()
    figure.savefig(full, format="png", dpi=DOTS_PER_INCH, pil_kwargs={"compress_level": 0})
    image = Image.open(full).convert("RGB")
    image.quantize(256, Image.Quantize.MEDIANCUT).save(path, optimize=True)
