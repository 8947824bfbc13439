"""What the estimators that hold another estimator learn in ``fit``."""

from typing import TYPE_CHECKING, Generic, Protocol, Self, TypeVar

import pandas as pd

from marginwise.storage.decision_entries import CalibrationEntry, RuleEntry
from marginwise.storage.entries import (
    Classes,
    Count,
    Entry,
    Finite,
    require_places,
    require_size,
)
from marginwise.storage.result_entries import (
    CertificateEntry,
    NumberColumn,
    Results,
    build_results,
    check_results,
    results_of,
)

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

    from marginwise import RejectOptionClassifier
    from marginwise.selection import PenalizedSearch


class _HoldsEstimator(Protocol):
    def build_fitted(self, field: str) -> "BaseEstimator": ...


#: Always `EstimatorEntry`, which holds these states in turn, and so cannot be imported here.
Inner = TypeVar("Inner", bound=_HoldsEstimator)

_CANDIDATE_COLUMNS = ["risk", "penalty", "criterion"]


class RejectOptionState(Entry, Generic[Inner], tag="reject_option"):
    estimator: Inner
    classes: Classes
    calibration: CalibrationEntry
    rule: RuleEntry
    certificate: CertificateEntry | None

    @classmethod
    def of(cls, model: "RejectOptionClassifier", estimator: Inner) -> Self:
        certificate = None if model.certificate_ is None else CertificateEntry.of(model.certificate_)
        return cls(
            estimator,
            Classes.of(model.classes_),
            CalibrationEntry.of(model.calibration_),
            RuleEntry.of(model.rule_),
            certificate,
        )

    def __post_init__(self) -> None:
        require_size("calibration.biases", self.calibration.biases, len(self.classes))
        require_size("rule.costs.matrix", self.rule.costs.matrix, len(self.classes))

    def restore(self, model: "RejectOptionClassifier") -> None:
        model.estimator_ = self.estimator.build_fitted("estimator")
        model.classes_ = self.classes.build()
        n_slopes = 2 if hasattr(model.estimator_, "predict_proba") else 1
        require_size("calibration.slopes", self.calibration.slopes, n_slopes)
        model.calibration_ = self.calibration.build()
        model.rule_ = self.rule.build()
        model.certificate_ = None if self.certificate is None else self.certificate.build()


class SearchState(Entry, Generic[Inner], tag="search"):
    estimator: Inner
    best: Count
    scale: Finite
    is_nested: bool | None
    candidates: Results  # in the order of the parameter grid

    @classmethod
    def of(cls, model: "PenalizedSearch", estimator: Inner) -> Self:
        candidates = results_of(model.results_[_CANDIDATE_COLUMNS])
        return cls(estimator, model.best_index_, float(model.scale_), model.nested_, candidates)

    def __post_init__(self) -> None:
        check_results("candidates", self.candidates, dict.fromkeys(_CANDIDATE_COLUMNS, NumberColumn))
        require_places("best", [self.best], len(self.candidates[0].values))

    def restore(self, model: "PenalizedSearch") -> None:
        from sklearn.model_selection import ParameterGrid

        try:
            grid = ParameterGrid(model.param_grid)
        except (TypeError, ValueError) as error:
            raise ValueError(f"`param_grid` is wrong: {error}") from None
        require_size("param_grid", grid, len(self.candidates[0].values))
        params = list(grid)
        model.best_estimator_ = self.estimator.build_fitted("estimator")
        model.best_index_ = self.best
        model.best_params_ = params[self.best]
        model.scale_ = self.scale
        model.nested_ = self.is_nested
        model.results_ = pd.DataFrame(params).add_prefix("param_").join(build_results(self.candidates))
