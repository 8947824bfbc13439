"""The entries for measures, their curves and their breakdowns."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Self

import msgspec
import pandas as pd

from marginwise.storage.entries import Count, Entry, Finite, Number, Plain, Share, floats, number, require_shape
from marginwise.storage.result_entries import (
    CountColumn,
    EstimateEntry,
    NumberColumn,
    Results,
    TextColumn,
    build_results,
    check_results,
    results_of,
)
from marginwise.support.measure_names import CLASS_MEASURES, DECISION_MEASURES, FURTHER_MEASURES, N_THRESHOLDS

if TYPE_CHECKING:  # They are imported where they are built, since predicting needs none of them.
    from marginwise.metrics.curves import Curves
    from marginwise.metrics.performance import Performance


def measure_columns(names: Iterable[str]) -> dict[str, type[Entry]]:
    return {f"{name}{end}": NumberColumn for name in names for end in ("", "_low", "_high")}


def breakdown_columns(names: Iterable[str]) -> dict[str, type[Entry]]:
    return {"column": TextColumn, "subgroup": TextColumn, "n_rows": CountColumn, **measure_columns(names)}


_CLASS_COLUMNS: dict[str, type[Entry]] = {"class": TextColumn, "n_rows": CountColumn, **measure_columns(CLASS_MEASURES)}
_BREAKDOWN_COLUMNS = breakdown_columns(DECISION_MEASURES + FURTHER_MEASURES) | dict.fromkeys(
    ["stated", "observed"], NumberColumn
)


def optional_results(table: pd.DataFrame | None) -> Results | None:
    return None if table is None else results_of(table)


def optional_table(results: Results | None) -> pd.DataFrame | None:
    return None if results is None else build_results(results)


class MeasureEntry(Plain):
    name: str
    value: Number
    low: Number
    high: Number


class CurvesEntry(Plain):
    place: Count
    share: Share
    roc: Annotated[list[tuple[Share, Share]], msgspec.Meta(min_length=2)]
    net_benefit: list[Finite]
    reliability: list[tuple[Finite, Finite, Finite, Finite]]

    @classmethod
    def of(cls, curves: "Curves") -> Self:
        arrays = curves.roc.tolist(), curves.net_benefit.tolist(), curves.reliability.tolist()
        return cls(curves.place, curves.share, *arrays)

    def __post_init__(self) -> None:
        if len(self.net_benefit) not in (0, N_THRESHOLDS):
            raise ValueError(f"`net_benefit` must have {N_THRESHOLDS} entries or none")

    def build(self) -> "Curves":
        from marginwise.metrics.curves import Curves

        reliability = floats(self.reliability, len(self.reliability), 4)
        return Curves(self.place, self.share, floats(self.roc), floats(self.net_benefit), reliability)


class PerformanceEntry(Plain):
    n_rows: Count
    error: EstimateEntry
    baseline_error: Finite
    cost: EstimateEntry
    reject_rate: EstimateEntry
    accepted_error: EstimateEntry
    confusion: list[list[Finite]]
    calibration: Annotated[list[list[Finite]], msgspec.Meta(min_length=1)]
    risk_coverage: Annotated[list[list[Finite]], msgspec.Meta(min_length=1)]
    baseline_cost: Finite | None
    measures: list[MeasureEntry]
    curves: list[CurvesEntry]
    per_class: Results | None
    subgroups: Results | None
    periods: Results | None

    @classmethod
    def of(cls, performance: "Performance") -> Self:
        measures = [
            MeasureEntry(name, number(estimate.value), number(estimate.low), number(estimate.high))
            for name, estimate in performance.estimates().items()
            if name in FURTHER_MEASURES
        ]
        return cls(
            n_rows=performance.n_rows,
            error=EstimateEntry.of(performance.error),
            baseline_error=performance.baseline_error,
            cost=EstimateEntry.of(performance.cost),
            reject_rate=EstimateEntry.of(performance.reject_rate),
            accepted_error=EstimateEntry.of(performance.accepted_error),
            confusion=performance.confusion.tolist(),
            calibration=performance.calibration.tolist(),
            risk_coverage=performance.risk_coverage.tolist(),
            baseline_cost=performance.baseline_cost,
            measures=measures,
            curves=[CurvesEntry.of(curves) for curves in performance.curves],
            per_class=optional_results(performance.per_class),
            subgroups=optional_results(performance.subgroups),
            periods=optional_results(performance.periods),
        )

    def __post_init__(self) -> None:
        require_shape("confusion", self.confusion, None, len(self.confusion))
        require_shape("calibration", self.calibration, None, 4)
        require_shape("risk_coverage", self.risk_coverage, None, 2)
        if sorted(measure.name for measure in self.measures) not in ([], sorted(FURTHER_MEASURES)):
            raise ValueError(f"`measures` must be empty, or have each `name` of {', '.join(FURTHER_MEASURES)} once")
        for field, needed in (
            ("per_class", _CLASS_COLUMNS),
            ("subgroups", _BREAKDOWN_COLUMNS),
            ("periods", _BREAKDOWN_COLUMNS),
        ):
            if getattr(self, field) is not None:
                check_results(field, getattr(self, field), needed)

    def build(self) -> "Performance":
        from marginwise.metrics.performance import Performance

        measures = {one.name: EstimateEntry(one.value, one.low, one.high).build() for one in self.measures}
        return Performance(
            n_rows=self.n_rows,
            error=self.error.build(),
            baseline_error=self.baseline_error,
            cost=self.cost.build(),
            reject_rate=self.reject_rate.build(),
            accepted_error=self.accepted_error.build(),
            confusion=floats(self.confusion),
            calibration=floats(self.calibration),
            risk_coverage=floats(self.risk_coverage),
            baseline_cost=self.baseline_cost,
            curves=tuple(curves.build() for curves in self.curves),
            per_class=optional_table(self.per_class),
            subgroups=optional_table(self.subgroups),
            periods=optional_table(self.periods),
            **measures,
        )
