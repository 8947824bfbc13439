"""The entries for what a fit reports: estimates, measures with their curves and breakdowns, and certificates."""

from typing import Annotated, Any, Self, TypeAlias

import msgspec

from marginwise.metrics.curves import Curves
from marginwise.metrics.estimates import Estimate
from marginwise.metrics.performance import Performance
from marginwise.metrics.rates import RatePerformance
from marginwise.metrics.regression import RegressionPerformance
from marginwise.metrics.survival import SURVIVAL_MEASURES, SurvivalPerformance
from marginwise.storage.entries import Count, Finite, Matrix, Number, Positive, Share, require_shape, require_size
from marginwise.storage.records import Record, derived
from marginwise.storage.table_entries import (
    CountColumn,
    Needed,
    Results,
    TextColumn,
    check_results,
    measure_columns,
    number_columns,
)
from marginwise.support.measure_names import (
    CLASS_MEASURES,
    DECISION_MEASURES,
    FURTHER_MEASURES,
    N_THRESHOLDS,
    RATE_MEASURES,
    REGRESSION_MEASURES,
)

_Band: TypeAlias = tuple[Finite, Finite, Finite, Finite]


def _check_breakdowns(performance: Record, measures: Needed) -> None:
    needed: Needed = {"column": TextColumn, "subgroup": TextColumn, "n_rows": CountColumn, **measures}
    check_results("subgroups", performance.subgroups, needed)
    check_results("periods", performance.periods, needed)


@derived(Estimate)
class EstimateEntry(Record):
    pass


class MeasureEntry(Record):
    name: str
    value: Number
    low: Number
    high: Number

    @classmethod
    def of(cls, source: tuple[str, Estimate]) -> Self:
        return cls.mirroring(source[1], name=source[0])

    def build(self) -> tuple[str, Estimate]:
        return self.name, Estimate(**self.attributes("name"))


@derived(Curves)
class CurvesEntry(Record):
    share: Share
    roc: Annotated[list[tuple[Share, Share]], msgspec.Meta(min_length=2)]
    net_benefit: list[Finite]
    reliability: list[_Band]

    def __post_init__(self) -> None:
        if len(self.net_benefit) not in (0, N_THRESHOLDS):
            raise ValueError(f"`net_benefit` must have {N_THRESHOLDS} entries or none")


@derived(Performance, without=FURTHER_MEASURES)
class PerformanceEntry(Record):
    baseline_error: Finite
    baseline_cost: Finite | None
    confusion: Matrix
    calibration: Annotated[Matrix, msgspec.Meta(min_length=1)]
    risk_coverage: Annotated[Matrix, msgspec.Meta(min_length=1)]
    measures: list[MeasureEntry]

    @classmethod
    def of(cls, source: Performance) -> Self:
        return cls.mirroring(source, measures=[own for own in source.estimates().items() if own[0] in FURTHER_MEASURES])

    def __post_init__(self) -> None:
        require_shape("confusion", self.confusion, None, len(self.confusion))
        require_shape("calibration", self.calibration, None, 4)
        require_shape("risk_coverage", self.risk_coverage, None, 2)
        if sorted(measure.name for measure in self.measures) not in ([], sorted(FURTHER_MEASURES)):
            raise ValueError(f"`measures` must be empty, or have each `name` of {', '.join(FURTHER_MEASURES)} once")
        of_classes: Needed = {"class": TextColumn, "n_rows": CountColumn, **measure_columns(CLASS_MEASURES)}
        check_results("per_class", self.per_class, of_classes)
        _check_breakdowns(
            self, measure_columns(DECISION_MEASURES + FURTHER_MEASURES) | number_columns("stated", "observed")
        )

    def build(self) -> Performance:
        fields = self.attributes()
        fields.update(fields.pop("measures"))
        return Performance(**fields)


class RatesEntry(Record):
    """What a `RatePerformance` adds."""

    deviance: EstimateEntry
    deviance_explained: EstimateEntry
    gini: EstimateEntry
    observed_over_expected: EstimateEntry
    lorenz: Annotated[list[tuple[Share, Share]], msgspec.Meta(min_length=2)]
    bands: Results

    def __post_init__(self) -> None:
        numbers = number_columns("exposure_share", "expected", "observed", "low", "high")
        check_results("bands", self.bands, {"n_rows": CountColumn, **numbers})

    def build(self) -> dict[str, Any]:
        return self.attributes()


@derived(RegressionPerformance, without=REGRESSION_MEASURES)
class RegressionPerformanceEntry(Record):
    measures: list[EstimateEntry]  # in the order of their names
    calibration: Annotated[list[_Band], msgspec.Meta(min_length=1)]
    rates: RatesEntry | None

    @classmethod
    def of(cls, source: RegressionPerformance) -> Self:
        measures = [getattr(source, name) for name in REGRESSION_MEASURES]
        return cls.mirroring(source, measures=measures, rates=source if isinstance(source, RatePerformance) else None)

    def __post_init__(self) -> None:
        require_size("measures", self.measures, len(REGRESSION_MEASURES))
        _check_breakdowns(self, measure_columns(REGRESSION_MEASURES + (RATE_MEASURES if self.rates else ())))

    def build(self) -> RegressionPerformance:
        estimates = {name: entry.build() for name, entry in zip(REGRESSION_MEASURES, self.measures, strict=True)}
        fields = self.attributes("measures", "rates") | estimates
        return RatePerformance(**fields, **self.rates.build()) if self.rates else RegressionPerformance(**fields)


@derived(SurvivalPerformance)
class SurvivalPerformanceEntry(Record):
    horizon: Positive
    calibration: list[tuple[Number, Number, Number, Number]]
    slopes_over_time: list[tuple[Number, Number, Number, Number]]

    def __post_init__(self) -> None:
        of_curves = number_columns("time", "survival", "survival_low", "survival_high")
        check_results("curves", self.curves, {"group": CountColumn, "n_at_risk": CountColumn, **of_curves})
        of_trends = number_columns("trend", "trend_low", "trend_high", "p_value")
        check_results("proportional_hazards", self.proportional_hazards, {"column": TextColumn, **of_trends})
        _check_breakdowns(self, measure_columns(SURVIVAL_MEASURES) | number_columns("predicted", "observed"))


class CertificateEntry(Record):
    certified: bool
    max_error: Share
    confidence: Share
    threshold: Number
    n_rows: Count
    n_accepted: Count
    n_errors: Count
    message: str

    def build(self) -> Any:
        from marginwise.decisions.certification import Certificate  # It loads SciPy, which predicting does not need.

        return Certificate(**self.attributes())
