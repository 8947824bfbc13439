"""The entries for what a model keeps about each of its inputs: counts to monitor by, and the spread of its effect."""

from typing import Annotated, Self

import msgspec
import numpy as np

from marginwise.formula.drift import Baseline, Histogram
from marginwise.formula.spreads import Spread
from marginwise.storage.entries import (
    Count,
    Finite,
    Matrix,
    Number,
    Positive,
    Share,
    floats,
    require_places,
    require_shape,
    require_size,
)
from marginwise.storage.formula_entry import FormulaEntry
from marginwise.storage.link_entries import LogitEntry, PointsEntry
from marginwise.storage.records import Record, derived


@derived(Histogram)
class HistogramEntry(Record):
    cuts: list[Finite]
    shares: list[Share]

    def __post_init__(self) -> None:
        if self.cuts != sorted(self.cuts):
            raise ValueError("`cuts` must rise")


@derived(Baseline)
class BaselineEntry(Record):
    n_rows: Positive
    unusual: list[Share]
    with_gaps: Share
    reject_rate: Share
    score_origin: Finite

    def check(self, formula: FormulaEntry) -> None:
        has_one_score = not formula.n_classes or isinstance(formula.link, LogitEntry | PointsEntry)
        require_size("baseline.inputs", self.inputs, len(formula.inputs))
        require_size("baseline.unusual", self.unusual, len(formula.inputs) + 1)
        require_size("baseline.scores", self.scores, 1 if has_one_score else formula.n_classes)
        for at, (column, histogram) in enumerate(zip(formula.inputs, self.inputs, strict=True)):
            divisions = column.levels if column.kind == "category" else histogram.cuts
            require_size(f"baseline.inputs[{at}].shares", histogram.shares, len(divisions) + 2)
        for at, histogram in enumerate(self.scores):
            require_size(f"baseline.scores[{at}].shares", histogram.shares, len(histogram.cuts) + 2)


class SpreadEntry(Record):
    input: Count
    values: Annotated[list[Number], msgspec.Meta(min_length=1)]
    deviations: Annotated[list[Matrix], msgspec.Meta(min_length=1)]

    @classmethod
    def of(cls, source: tuple[int, Spread]) -> Self:
        return cls.mirroring(source[1], input=source[0])

    def check(self, field: str, formula: FormulaEntry) -> None:
        require_places(f"{field}.input", [self.input], len(formula.inputs))
        for at, fit in enumerate(self.deviations):
            require_shape(f"{field}.deviations[{at}]", fit, len(formula.intercepts), len(self.values))
        column, values = formula.inputs[self.input], floats(self.values)
        if column.kind == "category" and not np.isin(values[~np.isnan(values)], range(len(column.levels))).all():
            raise ValueError(f"`{field}.values` has an index that is out of range")

    def build(self) -> Spread:
        return Spread(**self.attributes("input"))
