"""The entries for what a model keeps about each of its inputs: counts to monitor by, and the spread of its effect."""

from typing import Annotated, Self

import msgspec
import numpy as np

from marginwise.formula.drift import Baseline, Histogram
from marginwise.formula.spreads import Spread
from marginwise.storage.entries import (
    Count,
    Finite,
    Number,
    Plain,
    Positive,
    Share,
    floats,
    numbers,
    require_places,
    require_shape,
    require_size,
)
from marginwise.storage.formula_entry import FormulaEntry, IdentityEntry, LogitEntry, PointsEntry


class HistogramEntry(Plain):
    cuts: list[Finite]
    shares: list[Share]

    @classmethod
    def of(cls, histogram: Histogram) -> Self:
        return cls(histogram.cuts.tolist(), histogram.shares.tolist())

    def __post_init__(self) -> None:
        if self.cuts != sorted(self.cuts):
            raise ValueError("`cuts` must rise")

    def build(self) -> Histogram:
        return Histogram(floats(self.cuts), floats(self.shares))


class BaselineEntry(Plain):
    n_rows: Positive
    inputs: list[HistogramEntry]
    scores: list[HistogramEntry]
    unusual: list[Share]
    with_gaps: Share
    reject_rate: Share

    @classmethod
    def of(cls, baseline: Baseline) -> Self:
        return cls(
            n_rows=baseline.n_rows,
            inputs=[HistogramEntry.of(histogram) for histogram in baseline.inputs],
            scores=[HistogramEntry.of(histogram) for histogram in baseline.scores],
            unusual=baseline.unusual.tolist(),
            with_gaps=baseline.with_gaps,
            reject_rate=baseline.reject_rate,
        )

    def check(self, formula: FormulaEntry) -> None:
        has_one_score = isinstance(formula.link, IdentityEntry | LogitEntry | PointsEntry)
        require_size("baseline.inputs", self.inputs, len(formula.inputs))
        require_size("baseline.unusual", self.unusual, len(formula.inputs) + 1)
        require_size("baseline.scores", self.scores, 1 if has_one_score else formula.n_classes)
        for at, (column, histogram) in enumerate(zip(formula.inputs, self.inputs, strict=True)):
            divisions = column.levels if column.kind == "category" else histogram.cuts
            require_size(f"baseline.inputs[{at}].shares", histogram.shares, len(divisions) + 2)
        for at, histogram in enumerate(self.scores):
            require_size(f"baseline.scores[{at}].shares", histogram.shares, len(histogram.cuts) + 2)

    def build(self) -> Baseline:
        return Baseline(
            n_rows=self.n_rows,
            inputs=tuple(histogram.build() for histogram in self.inputs),
            scores=tuple(histogram.build() for histogram in self.scores),
            unusual=floats(self.unusual),
            with_gaps=self.with_gaps,
            reject_rate=self.reject_rate,
        )


class SpreadEntry(Plain):
    input: Count
    values: Annotated[list[Number], msgspec.Meta(min_length=1)]
    deviations: Annotated[list[list[list[Finite]]], msgspec.Meta(min_length=1)]

    @classmethod
    def of(cls, at: int, spread: Spread) -> Self:
        return cls(at, numbers(spread.values), spread.deviations.tolist())

    def check(self, field: str, formula: FormulaEntry) -> None:
        require_places(f"{field}.input", [self.input], len(formula.inputs))
        for at, fit in enumerate(self.deviations):
            require_shape(f"{field}.deviations[{at}]", fit, len(formula.intercepts), len(self.values))
        column, values = formula.inputs[self.input], floats(self.values)
        if column.kind == "category" and not np.isin(values[~np.isnan(values)], range(len(column.levels))).all():
            raise ValueError(f"`{field}.values` has an index that is out of range")

    def build(self) -> Spread:
        return Spread(floats(self.values), floats(self.deviations))
