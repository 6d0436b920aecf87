"""Models side by side, as a table for a paper."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from io import BytesIO

from leastwise.errors import InputError
from leastwise.io.paths import local_path
from leastwise.io.writing import write_atomically
from leastwise.report.regression import FIGURES
from leastwise.specified.fitted import Fitted
from leastwise.text import listing, number, printable

_STARS = (0.05, 0.01, 0.001)
_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {sign: f"{{{sign}}}" for sign in "[]*"}
_LATEX |= {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "|": r"\textbar{}",
}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "²": "$^2$", "–": "--", "−": "$-$"}


@dataclass(frozen=True, repr=False)
class ModelTable:
    """A `header`, the rows of `estimates` and of `figures`, and a `note`. Every cell is text."""

    header: list[str]
    estimates: list[list[str]]
    figures: list[list[str]]
    note: str

    @classmethod
    def of(cls, models: Mapping[str, Fitted], digits: int, stars: bool) -> "ModelTable":
        fits, estimates = list(models.values()), []
        tables = [{row["term"]: row for row in fit.table().iter_rows(named=True)} for fit in fits]
        for term in dict.fromkeys(term for table in tables for term in table):
            cells = [_cells(table.get(term), digits, stars) for table in tables]
            estimates += [[term, *(cell[0] for cell in cells)], ["", *(cell[1] for cell in cells)]]
        absorbed = [list(map(str, fit.statement.absorbed)) for fit in fits]
        figures = [["response", *(str(fit.statement.response) for fit in fits)]]
        figures += [
            [f"effects of {name}", *("yes" if name in own else "no" for own in absorbed)]
            for name in dict.fromkeys(n for own in absorbed for n in own)
        ]
        for key, label in FIGURES.items():
            figures.append(
                [
                    label,
                    *(
                        (number if key == "n" else _figure)(fit.statistics[key], digits)
                        if key in fit.statistics
                        else ""
                        for fit in fits
                    ),
                ]
            )
        kinds: dict[str, list[str]] = {}
        for name, fit in models.items():
            kinds.setdefault(
                "absent" if not fit.sampling.has_errors else fit.sampling.description, []
            ).append(name)
        told = "; ".join(
            kind if len(kinds) == 1 else f"{kind} in {listing(names)}"
            for kind, names in kinds.items()
        )
        legend = " " + ", ".join(f"{'*' * k} p < {p}" for k, p in enumerate(_STARS, 1)) + "."
        estimates, figures = (
            [list(map(printable, row)) for row in rows if any(row[1:])]
            for rows in (estimates, figures)
        )
        return cls(
            ["", *map(printable, models)],
            estimates,
            figures,
            printable(f"Standard errors, in brackets, are {told}.") + legend * stars,
        )

    def __repr__(self) -> str:
        return f"{self._drawn('simple')}\n{self.note}"

    def _repr_html_(self) -> str:
        return self.to_html()

    def to_html(self) -> str:
        look = "border-collapse:collapse;border-block:2px solid"
        table = self._drawn("html").replace("<table>", f'<table cellpadding="4" style="{look}">')
        table = table.replace("<thead>", '<thead style="border-bottom:1px solid">')
        return f"{table}\n<p><small>{escape(self.note)}</small></p>\n"

    def to_markdown(self) -> str:
        def inert(text: str) -> str:
            return re.sub(r"[\\`*_\[\]<>|&$~^!#@]", r"\\\g<0>", text)

        return f"{self._drawn('pipe', inert)}\n\n{inert(self.note)}\n"

    def to_latex(self) -> str:
        """A `tabular` that needs no package, and its note."""

        def inert(text: str) -> str:
            return re.sub(r"^-(?=\d)", "−", text).translate(str.maketrans(_LATEX))

        lines = self._drawn("latex_raw", inert).splitlines()
        lines.insert(len(lines) - 2 - len(self.figures), r"\hline")
        return "\n".join([*lines, "", rf"{{\footnotesize {inert(self.note)}}}", ""])

    def save(self, path: str | os.PathLike[str]) -> None:
        """As LaTeX, Markdown, HTML or Word, by the name's ending: .tex, .md, .html or .docx."""
        page = '<!doctype html>\n<meta charset="utf-8">\n<title>Regression table</title>\n'
        writers: dict[str, Callable[[], str | bytes]] = {
            ".tex": self.to_latex,
            ".md": self.to_markdown,
            ".html": lambda: page + self.to_html(),
            ".docx": self._word,
        }
        if (suffix := local_path(path).suffix.lower()) not in writers:
            raise InputError(
                f"Cannot tell the format of {os.fspath(path)}. End its name in one of "
                f"{listing(list(writers))}."
            )
        write_atomically(path, writers[suffix]())

    def _drawn(self, form: str, inert: Callable[[str], str] = str) -> str:
        from tabulate import tabulate

        header, *rows = (
            [inert(cell) for cell in row] for row in (self.header, *self.estimates, *self.figures)
        )
        return str(
            tabulate(
                rows,
                header,
                form,
                disable_numparse=True,
                colalign=["left", *["center"] * (len(header) - 1)],
            )
        )

    def _word(self) -> bytes:
        from docx import Document
        from docx.enum.text import WD_ALIGN_PARAGRAPH
        from docx.oxml.ns import qn
        from docx.shared import Pt

        document, file = Document(), BytesIO()
        table = document.add_table(0, len(self.header), "Light Shading")
        (look,) = table._tbl.tblPr.xpath("w:tblLook")
        look.attrib.clear()
        look.set(qn("w:val"), "0620")  # A bold header, and no stripes.
        for row in self.header, *self.estimates, *self.figures:
            for place, (cell, text) in enumerate(zip(table.add_row().cells, row, strict=True)):
                cell.text = text
                cell.paragraphs[0].alignment = (
                    WD_ALIGN_PARAGRAPH.CENTER if place else WD_ALIGN_PARAGRAPH.LEFT
                )
        document.add_paragraph().add_run(self.note).font.size = Pt(9)
        document.save(file)
        return file.getvalue()


def _cells(row: Mapping[str, float] | None, digits: int, stars: bool) -> Sequence[str]:
    if row is None:
        return "", ""
    marks = (
        "*" * sum(row["p_value"] < p for p in _STARS)
        if stars and row["p_value"] is not None
        else ""
    )
    error = "" if row["std_error"] is None else f"({_figure(row['std_error'], digits)})"
    return _figure(row["estimate"], digits) + marks, error


def _figure(value: float | None, digits: int) -> str:
    """With its trailing zeros, which show that they are digits."""
    return (
        f"{value:#.{digits}g}"
        if value and abs(value) < 10 ** (digits - 1)
        else number(value, digits)
    )
