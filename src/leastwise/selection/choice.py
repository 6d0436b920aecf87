"""Which candidate wins, which are tied with it, and what error the whole search can promise.

The best of many held-out scores is too good. So we resample the independent units, repeat the
whole choice on each resample, and score the winner on the units that the resample left out
(Tsamardinos, Greasidou and Borboudakis call this bootstrap bias-corrected cross-validation).
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from leastwise.linalg.arrays import Floats, Indices, Mask
from leastwise.selection.candidates import BLENDED
from leastwise.selection.cross_validation import CrossValidation
from leastwise.tuning.losses import TIE_MARGIN, WIDEST_MARGIN, Losses, Margins

# What an accurate choice gives up for less complexity. A line gets the benefit of the doubt that
# few rows leave: on linear data, the best of the others leads it by luck.
FOR_A_LINE, FOR_AN_EQUATION = Margins(0.005, 0.25, 3.0), Margins(0.005, 0.02, 0.6)
FOR_A_PENALTY = 0.1  # Where rows drift, new ones lie further out than any fold shows.
_FOR_NO_BLEND = Margins(0.002, 0.002)
_RESAMPLES = 300
# A forecast that is further behind the best has the wrong trend, whatever its steps.
_FORECAST_MARGIN = {"rmse": 1.3**2, "mae": 1.3, "deviance": 1.3**2}
# The share of the mean's loss that a fit leaves, if it all but passes through the points.
_ALL_BUT = {"rmse": 0.07**2, "mae": 0.07, "deviance": 0.07**2}
_SURE_ERRORS, _SURE_RATIO = 3.0, 12.0
# The most that one unit's luck may add to the promise: a share of the whole, or so many units' due.
_ONE_UNIT_SHARE, _ONE_UNIT_DUES = 0.02, 3


@dataclass(frozen=True)
class Choice:
    """Each specification's `best` column, whether it is `tied`, and the number of the `chosen`."""

    best: Indices
    tied: Mask
    chosen: int

    @property
    def column(self) -> int:
        return int(self.best[self.chosen])


@dataclass(frozen=True)
class Selector:
    """The rule: of those tied, the simplest map, then the least error plus standard error.

    Where `ordered` rows drift, new ones differ from the old more than held-out ones do, so the
    selector is cautious: it takes the strongest penalty that is still tied. Where the models follow
    the drift, their errors are mostly the luck of a few forecasts, so it judges by the `steps` of
    the errors from row to row. With `few` terms, it takes least squares for a line. Only the
    `eligible` specifications may win; by default, all.

    A `simple` choice is among readable models, and gives up a few per cent for a simpler one. Any
    other gives up next to nothing, unless for a line that the rows cannot tell from the best.
    """

    scores: CrossValidation
    losses: Losses
    metric: str
    ordered: bool
    few: bool
    steps: Losses | None = None
    simple: bool = False
    eligible: Indices | None = None
    crossed: Losses | None = None  # What the promise takes for the blend.

    @property
    def cautious(self) -> bool:
        return self.ordered and self.steps is None

    @property
    def contenders(self) -> Indices:
        specs = self.scores.specifications
        return 1 + np.flatnonzero([spec.is_readable or not self.simple for spec in specs[1:]])

    @cached_property
    def margins(self) -> Margins:
        """By how much each specification may trail the best."""
        specs = self.scores.specifications
        if self.cautious:
            wide = np.where([spec.method.shrinks for spec in specs], FOR_A_PENALTY, TIE_MARGIN)
            return Margins(wide, wide)
        grows = np.array([bool(s.family and not s.family.is_binomial) for s in specs], float)
        if self.simple or self.ordered:
            return self.usual_margins._replace(runs_away=grows)
        found = [
            FOR_A_LINE if s.complexity <= 0 else FOR_AN_EQUATION if s.is_readable else _FOR_NO_BLEND
            for s in specs
        ]
        return Margins(*np.array(found).T)._replace(runs_away=grows)

    @property
    def usual_margins(self) -> Margins:
        return Margins(TIE_MARGIN, TIE_MARGIN if self.ordered else WIDEST_MARGIN)

    def decide(
        self, seed: int, drifts: bool, linear_signal: bool, few_points: bool
    ) -> tuple["Selector", Choice, dict[str, float]]:
        """The widest search that has found a signal, and that promises more than the mean does.

        A drift shows by itself that the mean is wrong. A linear signal speaks only for lines.
        On a few points that a polynomial all but fits, a freer curve follows their own errors.
        """
        specs, totals = self.scores.specifications, self.sums.sum(axis=0)
        every = self.contenders if self.eligible is None else self.eligible
        stiff = np.array([k for k in every if not specs[k].bends_freely], np.intp)
        if few_points and len(stiff):
            best = min(totals[slice(*self.scores.starts[k : k + 2])].min() for k in stiff)
            every = stiff if best < _ALL_BUT[self.metric] * totals[0] else every
        lines = np.array(
            [k for k in every if not specs[k].complexity and not specs[k].log], np.intp
        )
        # A blend's weights would flatter it past the bar that is set for a single candidate.
        singles = [k for k in every if specs[k] is not BLENDED] or range(1, len(specs) - 1)
        columns = np.concatenate([np.arange(*self.scores.starts[k : k + 2]) for k in singles])
        clear = drifts or self._beats_the_mean(int(columns[totals[columns].argmin()]))
        for eligible in [every] * clear + [lines] * (linear_signal and len(lines) > 0):
            selector = replace(self, eligible=eligible)
            promised = selector.promise(seed)
            if promised[self.metric] < totals[0] / self.losses.weights.sum():
                return selector, selector.choose(), promised
        selector = replace(self, eligible=np.zeros(1, np.intp))
        return selector, selector.choose(), selector.promise(seed)

    @property
    def sums(self) -> Floats:
        return self.losses.sums(self.metric)

    def choose(self, counts: Floats | None = None) -> Choice:
        """The choice, if each unit had been seen `counts` times."""
        counts = np.ones(len(self.sums)) if counts is None else counts
        eligible = (
            np.arange(len(self.scores.specifications)) if self.eligible is None else self.eligible
        )
        judge, starts = self.steps or self.losses, self.scores.starts
        totals, whole = counts @ judge.sums(self.metric), counts @ self.sums
        if self.steps and eligible[0]:
            least = np.minimum.reduceat(whole, starts[:-1])[eligible].min()
            totals = np.where(whole > _FORECAST_MARGIN[self.metric] * least, np.inf, totals)
        edges = list(pairwise(starts.tolist()))
        best = np.array([start + totals[start:stop].argmin() for start, stop in edges])
        tied_with = partial(
            judge.tied,
            self.metric,
            counts=counts,
            margins=self.usual_margins,
        )
        leader = best[eligible[[totals[best[eligible]].argmin()]]]
        if self.cautious:
            every = np.arange(len(totals))
            near = tied_with(every, best.repeat(np.diff(starts))) & tied_with(every, leader)
            near[best] = True
            best = np.array([start + near[start:stop].argmax() for start, stop in edges])
        tied = tied_with(best, leader, margins=self.margins) & np.isfinite(totals[best])
        tied[0] = 0 in eligible
        upper = totals[best] + judge.noise(judge.sums(self.metric)[:, best], counts)

        specs = self.scores.specifications

        def preference(k: int) -> tuple[int, int, bool, float]:
            spec = specs[k]
            unshrunk = self.cautious and not spec.method.shrinks
            return spec.complexity, spec.oddness, unshrunk, upper[k]

        chosen = min(eligible[tied[eligible]].tolist(), key=preference)
        if self.few and not self.cautious and not specs[chosen].map.expand:
            alike = (
                k
                for k in eligible.tolist()
                if preference(k)[:2] == preference(chosen)[:2]
                and specs[k].family == specs[chosen].family
            )
            plain = next((k for k in alike if specs[k].method.plainest), chosen)
            margins = self.usual_margins._replace(runs_away=float(bool(specs[plain].family)))
            if tied[plain] or tied_with(best[[plain]], best[[chosen]], margins=margins)[0]:
                chosen, tied[plain] = plain, True
        return Choice(best, tied, chosen)

    def each_methods_best(self, choice: Choice) -> list[int]:
        """Each method's specification with the least error; the chosen one stands for its own."""
        best: dict[str, int] = {}
        totals = (self.steps or self.losses).sums(self.metric).sum(axis=0)
        for number in (
            choice.chosen,
            *np.argsort(totals[choice.best], kind="stable"),
        ):
            best.setdefault(self.scores.specifications[number].method.name, int(number))
        return list(best.values())

    def promise(self, seed: int) -> dict[str, float]:
        """For each metric, the mean loss to expect from the search's winner."""
        losses, units = self.losses, len(self.sums)
        random = np.random.default_rng(seed)
        seen, totals = np.zeros(units), np.zeros((len(self._metrics), units))
        for _ in range(_RESAMPLES):
            counts = np.bincount(random.integers(units, size=units), minlength=units)
            column, left_out = self.choose(counts.astype(np.float64)).column, counts == 0
            seen += left_out
            totals += left_out * self._honest(column)
        promised = []
        for sums, own in zip(totals, self._honest(self.choose().column), strict=True):
            # A far row is only ever left out of choices that were made without it, so it would
            # charge the winner for a blunder that the whole table rules out.
            most = max(_ONE_UNIT_SHARE, _ONE_UNIT_DUES / units) * own.sum()
            luck = np.clip(sums / np.maximum(seen, 1) - own, -most, most) * (seen > 0)
            promised.append(float((own + luck).sum() / losses.weights.sum()))
        return dict(zip(self._metrics, promised, strict=True))

    @property
    def _metrics(self) -> list[str]:
        return list(dict.fromkeys(["rmse", "mae", self.metric]))

    def _honest(self, column: int) -> Floats:
        """Each unit's loss by each metric, from a model that learned nothing from it."""
        losses = self.losses
        if self.crossed and column == self.sums.shape[1] - 1:
            losses, column = self.crossed, 0
        return np.array([losses.sums(metric)[:, column] for metric in self._metrics])

    def _beats_the_mean(self, column: int) -> bool:
        """The best of so many candidates must clear a high bar.

        A paired test fails on few rows however good the fit is, so a likelihood ratio may pass it
        instead, if it holds for both normal and Laplace noise: one outlier must not carry it.
        """
        counts = np.ones(len(self.sums))
        mean, leader = counts @ self.sums[:, [0, column]]
        (noise,) = self.losses.noise(self.sums[:, [0]] - self.sums[:, [column]], counts)
        squared, absolute = (
            counts @ sums[:, [0, column]] for sums in (self.losses.squared, self.losses.absolute)
        )
        ratio = counts.sum() * min(
            np.log(squared[0] / squared[1]), 2 * np.log(absolute[0] / absolute[1])
        )
        return bool(mean - leader > _SURE_ERRORS * noise + 1e-9 * mean or ratio > _SURE_RATIO)
