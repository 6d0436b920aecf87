"""What an experiment returns, and the tally that keeps its many warnings to a few notes."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from html import escape
from typing import Any, ParamSpec

import numpy as np
import polars as pl

from leastwise.errors import BoundaryWarning, FallbackWarning, RankWarning, SamplingWarning
from leastwise.text import counted, printable

Options = ParamSpec("Options")
_EXPECTED = BoundaryWarning, FallbackWarning, RankWarning, SamplingWarning


@dataclass(frozen=True, repr=False)
class Experiment:
    """The tables of the experiment called `name`. Those that it does not make are None.

    Attributes
    ----------
    table : one row for each method and setting.
    trials : the errors of every random trial.
    coefficients : one row for each method, setting and term.
    points : the bias and variance at each row.
    metric : the measure of error in the tables.
    notes : what the refits warned of, and which of them failed.
    """

    table: pl.DataFrame
    trials: pl.DataFrame | None = None
    coefficients: pl.DataFrame | None = None
    points: pl.DataFrame | None = None
    metric: str = "mse"
    notes: tuple[str, ...] = ()
    name: str = ""

    def plot(self) -> Any:
        """A new Matplotlib figure. Save it with `savefig`, or let a notebook show it."""
        from leastwise.experiments import figures

        return getattr(figures, self.name)(self)

    def __repr__(self) -> str:
        return "\n".join([repr(self.table), *(f"Note: {printable(note)}" for note in self.notes)])

    def _repr_html_(self) -> str:
        return self.table._repr_html_() + "".join(f"<p>{escape(n)}</p>" for n in self.notes)


def experiment(compute: Callable[Options, Experiment]) -> Callable[Options, Experiment]:
    """Name the result, and give each kind of warning one note. Unexpected kinds also warn, once."""

    @wraps(compute)
    def run(*args: Options.args, **kwargs: Options.kwargs) -> Experiment:
        counts: Counter[type[Warning]] = Counter()
        first: dict[type[Warning], str] = {}

        def tally(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
            counts[category] += 1
            first.setdefault(category, str(message))

        with warnings.catch_warnings():
            warnings.simplefilter("always")
            warnings.showwarning = tally
            found = compute(*args, **kwargs)
        notes = list(found.notes)
        for kind, count in counts.items():
            notes.append(f"The refits gave {counted(count, kind.__name__)}, first: {first[kind]}")
            if not issubclass(kind, _EXPECTED):
                warnings.warn(notes[-1], kind, stacklevel=2)
        return replace(found, notes=tuple(notes), name=compute.__name__)

    return run


def frame(rows: Sequence[dict[str, Any]]) -> pl.DataFrame:
    """Records as a frame in which NaN is null."""
    return pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)


def over_trials(trials: pl.DataFrame, *settings: str) -> pl.DataFrame:
    """Each method's mean errors at each setting, with the spread of the held-out one."""
    error = pl.col("test_error")
    return trials.group_by("method", *settings, maintain_order=True).agg(
        pl.col("train_error").mean(),
        error.mean(),
        test_std=error.std(),
        test_p10=error.quantile(0.1, "linear"),
        test_median=error.median(),
        test_p90=error.quantile(0.9, "linear"),
        trials=error.count().cast(pl.Int64),
    )


def least(values: Sequence[float]) -> list[bool]:
    """True at the first smallest value alone."""
    return (np.arange(len(values)) == np.argmin(values)).tolist()
