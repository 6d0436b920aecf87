"""Changing one input of encoded rows, without encoding all the others again."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from leastwise.columns.encoding import Encoder
from leastwise.linalg.arrays import Floats, Indices
from leastwise.model.predictor import Predictor
from leastwise.model.random_effects import Drift, LevelEffects


@dataclass(frozen=True)
class Input:
    """One column of the table: the `encoder` of it alone, and where its terms lie among all.

    Columns that were missing together share an indicator. Each then has only a part in that term.
    """

    encoder: Encoder
    columns: Indices
    parts: Floats
    effects: list[LevelEffects | Drift]

    @classmethod
    def of(cls, predictor: Predictor, name: str) -> "Input":
        whole, effects = predictor.encoder, list[LevelEffects | Drift]()
        first_gap = len(whole.quantities)
        own = [j for j, quantity in enumerate(whole.quantities) if quantity.column == name]
        gaps = {first_gap + k: gap for k, gap in enumerate(whole.gaps) if own and own[0] in gap}
        start = first_gap + len(whole.gaps)
        rest = [j for j in range(start, len(whole.terms)) if whole.terms[j].source == name]
        columns = [*own, *gaps, *rest]
        encoder = Encoder(
            tuple(whole.terms[j] for j in columns),
            tuple(whole.quantities[j] for j in own),
            ((0,),) * len(gaps),
            tuple(cycle for cycle in whole.cycles if cycle.column == name),
            tuple(levels for levels in whole.categories if levels.column == name),
        )
        for j, part in enumerate(predictor.effect_parts, len(whole.terms)):
            if part.column == name:
                effects, columns = [*effects, part], [*columns, j]
        parts = [1 / len(gaps[j]) if j in gaps else 1.0 for j in columns]
        return cls(encoder, np.array(columns, np.intp), np.array(parts), effects)

    def terms(self, frame: pl.DataFrame) -> Floats:
        return np.column_stack(
            [self.encoder.transform(frame), *(e.at(frame)[0] for e in self.effects)]
        )

    def swapped(self, X: Floats, old: Floats, new: Floats) -> Floats:
        """A copy of X in which this input's terms have gone from `old` to `new`."""
        X = X.copy()
        X[:, self.columns] = (X[:, self.columns] - self.parts * old) + self.parts * new
        return X


def used_inputs(predictor: Predictor) -> set[str]:
    """The inputs that may move the prediction. The others certainly do not."""
    encoder, columns = predictor.encoder, set[int]()
    for member in predictor.members:
        kept = np.array(member.inputs.kept or range(len(encoder.terms)))
        columns.update(kept[member.curve.columns_used(len(kept))].tolist())
    used = {encoder.terms[j].source for j in columns}
    for k, gap in enumerate(encoder.gaps, len(encoder.quantities)):
        if k in columns:
            used |= {encoder.quantities[j].column for j in gap}
    return used | {part.column for part in predictor.effect_parts}
