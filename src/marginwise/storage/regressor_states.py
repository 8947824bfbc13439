"""What `AdaptiveRegressor` learns in ``fit``."""

from typing import TYPE_CHECKING, Annotated, Self

import msgspec

from marginwise.storage.entries import Count, Finite, Plain, floats, require_size
from marginwise.storage.fit_entries import FitState
from marginwise.storage.formula_entry import IdentityEntry
from marginwise.storage.measure_entries import breakdown_columns, optional_results, optional_table
from marginwise.storage.result_entries import EstimateEntry, Results, check_results
from marginwise.support.measure_names import REGRESSION_MEASURES

if TYPE_CHECKING:
    from marginwise import AdaptiveRegressor, RegressionPerformance

_MEASURES = ("loss", "rmse", "mae")


class RegressionPerformanceEntry(Plain):
    n_rows: Count
    measures: list[EstimateEntry]  # in the order of their names
    calibration: Annotated[list[tuple[Finite, Finite, Finite, Finite]], msgspec.Meta(min_length=1)]
    subgroups: Results | None
    periods: Results | None

    @classmethod
    def of(cls, performance: "RegressionPerformance") -> Self:
        return cls(
            n_rows=performance.n_rows,
            measures=[EstimateEntry.of(estimate) for estimate in performance.estimates().values()],
            calibration=performance.calibration.tolist(),
            subgroups=optional_results(performance.subgroups),
            periods=optional_results(performance.periods),
        )

    def __post_init__(self) -> None:
        require_size("measures", self.measures, len(REGRESSION_MEASURES))
        for field, table in (("subgroups", self.subgroups), ("periods", self.periods)):
            if table is not None:
                check_results(field, table, breakdown_columns(REGRESSION_MEASURES))

    def build(self) -> "RegressionPerformance":
        from marginwise.metrics.regression import RegressionPerformance

        return RegressionPerformance(
            n_rows=self.n_rows,
            calibration=floats(self.calibration),
            subgroups=optional_table(self.subgroups),
            periods=optional_table(self.periods),
            **{name: entry.build() for name, entry in zip(REGRESSION_MEASURES, self.measures, strict=True)},
        )


class RegressorState(FitState, tag="regressor"):
    performance: RegressionPerformanceEntry

    @classmethod
    def of(cls, model: "AdaptiveRegressor") -> Self:
        return cls(**cls.fields_of(model), performance=RegressionPerformanceEntry.of(model.performance_))

    def __post_init__(self) -> None:
        if not isinstance(self.formula.link, IdentityEntry):
            raise ValueError("`formula.link` must be of the `type` identity")
        self.check([f"held_out_{name}" for name in _MEASURES], _MEASURES)

    def restore(self, model: "AdaptiveRegressor") -> None:
        self.restore_fit(model)
        model.performance_ = self.performance.build()
