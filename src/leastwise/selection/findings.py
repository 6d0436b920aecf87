"""What to say of a comparison: its verdict, its warnings and its notes."""

import numpy as np
import polars as pl

from leastwise.columns.extremes import WILD
from leastwise.errors import SeparationWarning
from leastwise.families import Family
from leastwise.io.reading import CODES
from leastwise.model.predictor import Predictor
from leastwise.model.random_effects import Drift
from leastwise.notes import Note
from leastwise.selection.candidates import MEAN
from leastwise.selection.outcome import Outcome
from leastwise.selection.ranking import LAST_VALUE, label_of, metric_name

_FEW_ROWS, _FEW_GROUPS = 30, 10
_LARGE_GAP = 1.15
_NOTABLE_CHANCE = 0.04
_CHANGED_VALUES = CODES, WILD

_NOTHING = (
    "Nothing beats the mean: no method predicts {target!r} clearly better than its average does. "
    "Expect {metric:a} of about {promised:number 3} on {rows}."
)
_BEST = "The best model of {target!r} is {model}"
_EXPECT = (
    "Expect {metric:a} of about {promised:number 3} on {rows}, {share:.0%}{more:if  or more} "
    "{side} the {baseline:number 3} of predicting the mean."
)
_READABLE = (
    "The best model with an equation is {model}, with {metric:a} of about {promised:number 3}, "
    "{difference}; --prefer simple saves that one."
)
_HOLDS = "The model holds {what}. Share it as you would the data; --prefer simple holds no rows."
_TIED = "It is tied with {methods:listed}, and is the simplest and steadiest of them."
_GAP = (
    "It scored {score:number 3} on the held-out rows, but other rows would often have picked "
    "another winner that does worse, and the error to expect allows for that luck."
)
_NEW_LEVEL = "For a {column} that it has not seen, expect about {promised:number 3}."
_KNOWN = (
    "On more rows of the subjects that it has seen, expect about {promised:number 3}: for those "
    "it uses {model}."
)
_OVERRULE = " To treat the rows as independent, pass --validation shuffled."
_REPEATS = {
    "copies": "Some rows are copies of others, so the copies were kept in one fold.",
    "replicates": "Rows with the same inputs are replicates, and were kept in one fold.",
    "subjects": "The rows belong to about {count:,} subjects, as {columns:quoted} repeat together "
    "and so do the errors. Each subject was kept in one fold.",
    "key": "The rows belong to the subjects in {columns:quoted}, and a subject's rows err "
    "together. Each subject was kept in one fold.",
}
_INDISTINCT = Note(
    "A new subject could agree with a known one in those columns by chance, so every row is "
    "predicted as a new subject's. With a column that names them, known ones would do better."
)
_DRIFTS = (
    "The target drifts along {column}, so each fold was scored on later rows than it was trained "
    "on. The error to expect is for up to {share:.0%} of the series' length ahead."
)
_DRIFT_EFFECT = (
    "Forecasts start from the series' last level, and their intervals widen with the distance in "
    "{column}. The model holds its level at each time, which is close to the training targets."
)
_LEVEL_EFFECTS = (
    "Each of {count:count level} of {column} has an effect of its own, shrunk toward zero the more "
    "the fewer rows it has."
)
_NO_EFFECTS = "The many levels of {column} have no effects, as the rows of a level do not agree."
_BOUND = "The training targets pile up at {value:number 6}, so no prediction goes {side} that."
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
    "of {total:,} rows, for their cost. The winner was then fitted on all rows"
)


def verdict(outcome: Outcome) -> list[Note]:
    metric, target, test = outcome.options.metric, outcome.sample.plan.target, outcome.test
    promised, score = outcome.selection.promised[metric], outcome.ranking[metric][0]
    rows = "new subjects" if outcome.dependence.subjects else "new rows"
    expected = {"metric": metric_name(metric), "promised": promised, "rows": rows}
    found = [Note(_NOTHING, target=target, **expected)]
    if outcome.beats_the_mean:
        baseline = outcome.selection.score_of(MEAN.method.name)
        share = 1 - outcome.selection.promised[metric] / baseline
        gain = {"share": min(abs(share), 0.99), "more": abs(share) > 0.99, "baseline": baseline}
        best = str(outcome.selection)
        added = tuple(dict.fromkeys(part.column for part in outcome.best.predictor.effect_parts))
        found = [
            Note(
                _BEST + ", plus the effects of {added:quoted}" * bool(added) + ".",
                target=target,
                model=best,
                added=added,
            ),
            Note(_EXPECT, side="below" if share >= 0 else "above", **expected, **gain),
        ]
        tied = outcome.ranking.filter(pl.col("tied") & ~pl.col("chosen"))["method"]
        if len(tied) and not outcome.best.members:
            found.append(Note(_TIED, methods=tuple(map(label_of, tied))))
        if promised > _LARGE_GAP * score and promised > 1e-9 * baseline:
            found.append(Note(_GAP, score=score))
        growth = outcome.growth_for_new_levels
        for name in sorted(growth, key=growth.__getitem__, reverse=True)[:1]:
            found.append(Note(_NEW_LEVEL, name, promised=promised * growth[name]))
        found += filter(None, [readable(outcome)])
    if known := outcome.known:
        found.append(Note(_KNOWN, promised=known.promised[metric], model=str(known)))
    if test:
        figures = {
            "score": outcome.test_score,
            "coverage": test["coverage"],
            "count": int(test["n"]),
        }
        found.append(
            Note(_TESTED, percent=100 * test["level"], metric=metric_name(metric), **figures)
        )
    return found


def readable(outcome: Outcome) -> Note | None:
    """What the best model with an equation would cost, if the chosen one has none."""
    if not (plain := outcome.selection.readable):
        return None
    metric, cost = outcome.options.metric, outcome.selection.readable_cost
    model = MEAN.method.label if plain.specification.is_baseline else str(plain)
    figures = {"metric": metric_name(metric), "promised": plain.promised[metric]}
    return Note(_READABLE, model=model, difference=_difference(cost), **figures)


def _difference(cost: float) -> str:
    if cost >= 1:
        return f"{1 + cost:.1f} times as much"
    if -0.005 <= cost < 0.005:
        return "much the same"
    return f"{abs(cost):.0%} {'more' if cost > 0 else 'less'}"


def warnings(outcome: Outcome) -> list[Note]:
    """What may make the result misleading, each with its remedy."""
    found, selection, metric = list(outcome.warnings), outcome.selection, outcome.options.metric
    scheme, test = selection.scheme, outcome.test
    found += [note for note in outcome.notes if note.kind in _CHANGED_VALUES]
    found += [
        note
        for w in outcome.search.winners
        for kind, note in w.fit.cautions.items()
        if kind is SeparationWarning
    ]
    if outcome.dependence.neighbours:
        found.append(Note(_NEIGHBOURS, correlation=outcome.dependence.correlation))
    if (
        scheme.rule.forward
        and (last := selection.score_of(LAST_VALUE)) < outcome.ranking[metric][0]
    ):
        found.append(Note(_LAST_VALUE, metric=metric_name(metric), score=last))
    if outcome.table.rows < _FEW_ROWS:
        found.append(Note(_FEW, count=outcome.table.rows, units="rows"))
    elif scheme.name == "grouped" and (groups := len(np.unique(scheme.units))) < _FEW_GROUPS:
        found.append(Note(_FEW, count=groups, units="groups"))
    if test and test["n"] >= _FEW_ROWS and outcome.test_score > 1.5 * selection.promised[metric]:
        found.append(Note(_TEST_IS_WORSE))
    return found


def notes(outcome: Outcome) -> list[Note]:
    """What was skipped, assumed or sampled, and what the model shows of the rows."""
    found = [note for note in outcome.notes if note.kind not in _CHANGED_VALUES]
    winner, rows = outcome.winner, outcome.table.rows
    if repeats := outcome.dependence.repeats:
        found.append(Note(_REPEATS[repeats.kind] + _OVERRULE, **vars(repeats)))
        by_chance = repeats.mistaken > _NOTABLE_CHANCE and not outcome.known
        found += [_INDISTINCT] * (outcome.dependence.subjects and by_chance)
    if outcome.sample.plan.drifts:
        found.append(
            Note(
                _DRIFTS + _OVERRULE, outcome.sample.plan.time, share=0.5 / len(outcome.scheme.folds)
            )
        )
    found += (
        _model_notes(outcome.best.predictor, outcome.best.plan.family)
        if outcome.beats_the_mean
        else []
    )
    if len(outcome.sample) < rows:
        tuned = ", with its penalty tuned on {folds} folds of them" * bool(winner.folds)
        sizes = {"sample": len(outcome.sample), "total": rows, "folds": winner.folds}
        found.append(Note(f"{_SAMPLED}{tuned}.", **sizes))
    curves = [
        m.curve
        for part in (outcome.best, outcome.best.known)
        if part
        for m in part.predictor.members
    ]
    held = [c.reveals for c in curves] + [c.basis.reveals for c in curves]
    found += [Note(_HOLDS, what=what) for what in filter(None, held)][:1]
    return found


def _model_notes(predictor: Predictor, family: Family | None) -> list[Note]:
    found, target = [], predictor.target
    for part in predictor.effects.parts:
        kind = _DRIFT_EFFECT if isinstance(part, Drift) else _LEVEL_EFFECTS
        found.append(Note(kind, part.column, count=np.count_nonzero(part.values)))
    for levels in predictor.encoder.categories:
        if levels.many and levels.column not in predictor.sources[len(predictor.encoder.terms) :]:
            found.append(Note(_NO_EFFECTS, levels.column))
    if target.link or predictor.offset:
        return found
    plain = (None, 0, 1) if family and family.is_binomial else (None,)
    bounds = {"below": target.floor if target.firm else None, "above": target.cap}
    return found + [
        Note(_BOUND, value=v, side=side) for side, v in bounds.items() if v not in plain
    ]
