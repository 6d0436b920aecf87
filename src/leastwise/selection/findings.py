"""What to say of a comparison: its verdict, its warnings and its notes."""

import numpy as np
import polars as pl

from leastwise.notes import Note
from leastwise.selection.candidates import MEAN
from leastwise.selection.outcome import Outcome
from leastwise.selection.ranking import LAST_VALUE, label_of

_FEW_ROWS, _FEW_GROUPS = 30, 10

_NOTHING = (
    "Nothing beats the mean: no method predicts {target!r} clearly better than its average does. "
    "Expect an {metric} of about {promised:number 3} on new rows."
)
_EXPECT = (
    "Expect an {metric} of about {promised:number 3} on new rows, {share:.0%}{more:if  or more} "
    "{side} the {baseline:number 3} of predicting the mean."
)
_TIED = "It is tied with {methods:listed}, and is the simplest and steadiest of them."
_TESTED = (
    "On {count:count test row} its {metric} is {score:number 3}, and its {percent:g}% intervals "
    "cover {coverage:.0%}."
)
_NEIGHBOURS = (
    "Neighbouring rows have similar errors (rank correlation {correlation:.2f}), so contiguous "
    "folds were used: shuffled ones would promise too much. If a column holds the time or the "
    "group, name it with --time or --group."
)
_LAST_VALUE = (
    "Repeating the last known value ({metric} {score:number 3}) beats every model. Add earlier "
    "values of the target as inputs, or predict its change."
)
_FEW = "With {count} {units}, the ranking and the promise are rough. Add {units}."
_TEST_IS_WORSE = (
    "The test error is far above the promise. Check whether the test rows differ from the training "
    "rows, and whether --time or --group applies."
)
_SAMPLED = (
    "The search, the feature map, the intervals and the plots used a random sample of {sample:,} "
    "of {total:,} rows, for their cost. The winner was then fitted on "
)


def verdict(outcome: Outcome) -> list[Note]:
    metric, target, test = outcome.options.metric, outcome.sample.plan.target, outcome.test
    expected = {"metric": metric.upper(), "promised": outcome.selection.promised[metric]}
    found = [Note(_NOTHING, target=target, **expected)]
    if outcome.beats_the_mean:
        baseline = outcome.selection.score_of(MEAN.method.name)
        share = 1 - outcome.selection.promised[metric] / baseline
        gain = {"share": min(abs(share), 0.99), "more": abs(share) > 0.99, "baseline": baseline}
        best = outcome.winner.specification
        found = [
            Note("The best model of {target!r} is {model}.", target=target, model=best),
            Note(_EXPECT, side="below" if share >= 0 else "above", **expected, **gain),
        ]
        if len(tied := outcome.ranking.filter(pl.col("tied") & ~pl.col("chosen"))["method"]):
            found.append(Note(_TIED, methods=tuple(map(label_of, tied))))
    if test:
        figures = {"score": test[metric], "coverage": test["coverage"], "count": int(test["n"])}
        found.append(Note(_TESTED, percent=100 * test["level"], metric=metric.upper(), **figures))
    return found


def warnings(outcome: Outcome) -> list[Note]:
    """What may make the result misleading, each with its remedy."""
    found, selection, metric = list(outcome.warnings), outcome.selection, outcome.options.metric
    scheme, test = selection.scheme, outcome.test
    if selection.dependence.found:
        found.append(Note(_NEIGHBOURS, correlation=selection.dependence.correlation))
    if (
        scheme.rule.forward
        and (last := selection.score_of(LAST_VALUE)) < outcome.ranking[metric][0]
    ):
        found.append(Note(_LAST_VALUE, metric=metric.upper(), score=last))
    if outcome.table.rows < _FEW_ROWS:
        found.append(Note(_FEW, count=outcome.table.rows, units="rows"))
    elif scheme.name == "grouped" and (groups := len(np.unique(scheme.units))) < _FEW_GROUPS:
        found.append(Note(_FEW, count=groups, units="groups"))
    if test and test["n"] >= _FEW_ROWS and test[metric] > 1.5 * selection.promised[metric]:
        found.append(Note(_TEST_IS_WORSE))
    return found


def notes(outcome: Outcome) -> list[Note]:
    """What was skipped, assumed or sampled, and what the model shows of the rows."""
    found, winner, rows = list(outcome.notes), outcome.winner, outcome.table.rows
    if len(outcome.sample) < rows:
        fitted = "all rows" if len(winner.training) == rows else "a sample again"
        tuned = ", with its penalty tuned on {folds} folds of them" * bool(winner.folds)
        sizes = {"sample": len(outcome.sample), "total": rows, "folds": winner.folds}
        found.append(Note(f"{_SAMPLED}{fitted}{tuned}.", **sizes))
    if what := winner.fit.curve.reveals or winner.fit.curve.basis.reveals:
        found.append(Note("The model holds {what}.", what=what))
    return found
