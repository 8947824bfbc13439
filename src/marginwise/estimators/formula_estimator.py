"""What every estimator that learns a short formula from a raw table shares, whatever its target."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from marginwise.estimators.given import Given
from marginwise.estimators.importances import formula_importances
from marginwise.formula import Formula
from marginwise.formula.drift import Baseline
from marginwise.learning.data.constraints import Name, NamedConstraints
from marginwise.selection.periods import ForwardSplits
from marginwise.selection.plans import Method
from marginwise.support.arrays import Floats, Folds, Seed, Table
from marginwise.support.checks import require_columns, require_count
from marginwise.tables.headers import record_header

if TYPE_CHECKING:
    from marginwise.learning.assess.results import Result
    from marginwise.learning.data.options import Options
    from marginwise.metrics.performance import Performance
    from marginwise.metrics.regression import RegressionPerformance
    from marginwise.metrics.survival import SurvivalPerformance


class FormulaEstimator(BaseEstimator, ABC):
    """A subclass has these parameters."""

    max_terms: int | Literal["auto"] | None
    max_features: int | None
    monotone: Mapping[Name, int] | None
    keep: Collection[Name] | None
    knots: Mapping[Name, Collection[object]] | None
    allow: Collection[str] | None
    selection: Method
    cv: Folds
    n_jobs: int | None
    random_state: Seed

    #: For a model with this penalty, ``SelectFromModel`` keeps by default every column that it reads.
    penalty = "l1"

    formula_: Formula
    performance_: "Performance | RegressionPerformance | SurvivalPerformance"
    baseline_: Baseline | None

    def _check_options(self) -> None:
        require_count("max_features", self.max_features, optional=True)
        size = self.max_terms
        is_count = isinstance(size, Integral) and not isinstance(size, bool) and int(size) > 0
        if not (is_count or size is None or (isinstance(size, str) and size == "auto")):
            raise ValueError(f"max_terms must be a positive whole number, 'auto' or None; got {size!r}.")

    def _options(self, given: Given) -> "Options":
        """Those that every kind of formula has."""
        from marginwise.learning.data.options import Options

        frame = given.frame
        cv = given.observations.splits(self.cv)
        constraints = NamedConstraints.of(frame, self.monotone, self.keep, self.knots)
        constraints.require_room(self.max_terms)
        return Options(
            max_terms=int(self.max_terms) if isinstance(self.max_terms, Integral) else self.max_terms,
            max_features=self.max_features,
            constraints=constraints,
            allow=require_columns("allow", self.allow, frame.columns),
            selection=self.selection,
            cv=cv if given.time is None else ForwardSplits.n_periods(self.selection, cv),
            n_jobs=self.n_jobs,
            random_state=self.random_state,
        )

    def _adopt(self, given: Given, result: "Result[object]") -> None:
        record_header(self, result.formula.header)
        self.formula_, self.baseline_, self.spreads_ = result.formula, result.baseline, result.spreads
        self.left_out_, self.notes_ = result.left_out, given.observations.notes + result.notes
        for note in self.notes_:
            warnings.warn(note, stacklevel=3)
        self.dictionary_, self.alpha_, self.gap_ = result.dictionary, result.alpha, result.gap
        self.frontier_: pd.DataFrame | None = result.frontier
        self.cv_results_, self.coef_path_, self.stability_ = result.candidates, result.path, result.stability

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "performance_")

    def _fitted_formula(self) -> Formula:
        check_is_fitted(self)
        return self.formula_

    @property
    def selected_features_(self) -> list[str]:
        return self.formula_.input_names

    @property
    def feature_importances_(self) -> Floats:
        """For each column, the standard deviation of its share of the scores, scaled to sum to 1."""
        return formula_importances(self._fitted_formula())

    @property
    def terms_(self) -> pd.DataFrame:
        table = self.formula_.term_table()
        shares = [min(self.stability_[name] for name in names) for names in table["columns"]]
        return table.assign(fold_share=np.array(shares, dtype=np.float64))

    @abstractmethod
    def evaluate(self, X: Table, y: ArrayLike) -> "Performance | RegressionPerformance | SurvivalPerformance":
        """Measure the model on labelled rows."""

    def explain(self, X: Table, *, centered: bool = False) -> pd.DataFrame:
        """Each selected column's share of each row's score. See `Formula.explain`."""
        return self._fitted_formula().explain(X, centered=centered)

    def effects(self, column: str) -> pd.DataFrame:
        """A selected column's average effect on each score, over its values. See `Formula.effects`."""
        return self._fitted_formula().effects(column)

    def formula(self, digits: int = 6) -> str:
        """The whole model as text. 17 digits are exact."""
        return self._fitted_formula().text(digits)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
