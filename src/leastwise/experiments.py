"""Experiments that show why a model wins, and when it would fail.

Each takes one estimator, a list, or a dict of them by name, from leastwise or scikit-learn, and
returns an `Experiment` with a tidy `.table` and a `.plot()`. The estimators are copied, never
fitted. These options mean the same wherever they appear:

test : (X, y) or (X, y, sample_weight)
    The rows to measure held-out error on.
cv : int, "loo", splitter or list of splits
    Without a test set, the folds whose errors are pooled; five shuffled ones by default.
groups : array
    Labels of rows that stay together, in these folds and in our estimators' own tuning.
sample_weight : array
    Weights for the fits and for the errors. A row of weight zero affects nothing.
metric : "mse", "rmse" or "mae"
seed : int
    Decides the folds, subsets and noise, and any `random_state` that an estimator leaves open.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from html import escape
from importlib import import_module
from typing import TYPE_CHECKING, ParamSpec

from leastwise.text import printable
from leastwise.workflow.experiments.bias_variance import bias_variance as _bias_variance
from leastwise.workflow.experiments.complexity import complexity as _complexity
from leastwise.workflow.experiments.evidence_surface import evidence_surface as _evidence_surface
from leastwise.workflow.experiments.findings import Findings
from leastwise.workflow.experiments.learning_curve import learning_curve as _learning_curve
from leastwise.workflow.experiments.outlier_sensitivity import outlier_sensitivity as _outliers
from leastwise.workflow.experiments.regularised_mean import regularised_mean as _regularised_mean
from leastwise.workflow.experiments.tuning_curves import tuning_curves as _tuning_curves

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = [
    "Experiment",
    "bias_variance",
    "complexity",
    "evidence_surface",
    "learning_curve",
    "outlier_sensitivity",
    "regularised_mean",
    "tuning_curves",
]
Options = ParamSpec("Options")


@dataclass(frozen=True, repr=False, kw_only=True)
class Experiment(Findings):
    """The result of the experiment called `name`: `table`, any further tables, and `notes`."""

    name: str

    def plot(self) -> "Figure":
        """A new Matplotlib figure. Save it with `savefig`, or let a notebook show it."""
        return getattr(import_module("leastwise.report.experiment_figures"), self.name)(self)

    def __repr__(self) -> str:
        return "\n".join([repr(self.table), *(f"Note: {printable(note)}" for note in self.notes)])

    def _repr_html_(self) -> str:
        return self.table._repr_html_() + "".join(f"<p>{escape(n)}</p>" for n in self.notes)


def _with_plot(compute: Callable[Options, Findings]) -> Callable[Options, Experiment]:
    @wraps(compute)
    def run(*args: Options.args, **kwargs: Options.kwargs) -> Experiment:
        return Experiment(**vars(compute(*args, **kwargs)), name=compute.__name__)

    run.__module__ = __name__
    return run


learning_curve = _with_plot(_learning_curve)
outlier_sensitivity = _with_plot(_outliers)
complexity = _with_plot(_complexity)
tuning_curves = _with_plot(_tuning_curves)
evidence_surface = _with_plot(_evidence_surface)
bias_variance = _with_plot(_bias_variance)
regularised_mean = _with_plot(_regularised_mean)
