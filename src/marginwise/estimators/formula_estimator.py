"""What every estimator that learns a short formula from a raw table shares, whatever its target."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from marginwise.estimators.arguments import Arguments
from marginwise.estimators.given import Given
from marginwise.estimators.importances import formula_importances
from marginwise.estimators.partitioned import FirstLook, in_partitions, is_partitioned, naming_rows_by
from marginwise.estimators.revisable import Revisable
from marginwise.formula import Formula
from marginwise.formula.drift import Baseline
from marginwise.learning.data.constraints import Name, NamedConstraints
from marginwise.learning.data.rows import Examples
from marginwise.selection.periods import ForwardSplits
from marginwise.selection.plans import Method
from marginwise.support.arrays import Floats, Folds, Labels, Seed, Table
from marginwise.support.checks import require_columns, require_count
from marginwise.support.warning import warn_caller
from marginwise.tables.backends import is_dask
from marginwise.tables.counts import WeightKind
from marginwise.tables.headers import Header, record_header

if TYPE_CHECKING:
    from marginwise.learning.assess.results import Assessor, Result
    from marginwise.learning.data.options import Options
    from marginwise.learning.data.tall import TallTable
    from marginwise.learning.targets.base import Target
    from marginwise.metrics.performance import Performance
    from marginwise.metrics.regression import RegressionPerformance
    from marginwise.metrics.survival import SurvivalPerformance


class Task(NamedTuple):
    """What an estimator makes of its arguments and its parameters, for the fit."""

    given: Given
    examples: Examples
    target: "Target"
    options: "Options"
    assessor: "Assessor[Any]"
    #: From the arguments for other rows of the same table, their targets in the form that the ``examples`` have.
    read_targets: Callable[[Arguments], Labels]


class FormulaEstimator(Revisable, BaseEstimator, ABC):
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

    def _needs_all_rows(self) -> str | None:
        """A parameter that cannot work on partitions, and why."""
        if self.max_terms is None:
            return "max_terms=None, since the unpruned l1-penalized fit needs all rows at once"
        if not isinstance(self.cv, Integral):
            return "a cv other than a number of folds, since its splits list all rows"
        return None

    @abstractmethod
    def _task(self, arguments: Arguments, weight_kind: WeightKind) -> Task:
        """For arguments in memory. It refuses what cannot be learned from."""

    @abstractmethod
    def _adopt_findings(self, findings: Any) -> None:
        """Those of its task's assessor."""

    def _task_in_partitions(self, arguments: Arguments, weight_kind: WeightKind) -> tuple[Task, "Examples | TallTable"]:
        refuse_in_partitions(self, weight_kind)
        if arguments.time is not None:
            ForwardSplits.n_periods(self.selection, self.cv)
        if is_dask(arguments.X):  # A wrong name should not cost a pass.
            names = Header.of(cast(Any, arguments.X)._meta_nonempty)[1]
            NamedConstraints.of(names, self.monotone, self.keep, None)
            require_columns("allow", self.allow, names.columns)
        look = (
            arguments.X if isinstance(arguments.X, FirstLook) else FirstLook.at(in_partitions(arguments, self.n_jobs))
        )
        with naming_rows_by(look.places):
            task = self._task(look.arguments, weight_kind)
        return task, task.examples if look.table is None else look.table_like(task.examples, task.read_targets)

    def _fit(self, arguments: Arguments, weight_kind: WeightKind, **extras: bool) -> Any:
        """It adopts what all formula estimators have, and returns the assessor's findings. ``extras`` go to that."""
        from marginwise.learning.fit import fit

        self._check_options()
        if is_partitioned(arguments.X):
            task, data = self._task_in_partitions(arguments, weight_kind)
        else:
            arguments.require_aligned()
            task = self._task(arguments, weight_kind)
            data = task.examples
        result = fit(data, task.target, task.options, replace(cast(Any, task.assessor), **extras))
        self._adopt(task.given, result)
        return result.findings

    def _adopt(self, given: Given, result: "Result[object]") -> None:
        record_header(self, result.formula.header)
        self.n_samples_: int | None = result.n_rows
        self.formula_, self.baseline_, self.spreads_ = result.formula, result.baseline, result.spreads
        self.revisions_, self.adjusted_effects_ = [], result.adjusted_effects
        self.left_out_, self.notes_ = result.left_out, given.observations.notes + result.notes
        for note in self.notes_:
            warn_caller(note)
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
        """For each column, the standard deviation of its contribution to the scores, scaled to sum to 1."""
        return formula_importances(self._fitted_formula())

    @property
    def terms_(self) -> pd.DataFrame:
        table = self.formula_.term_table()
        shares = [min(self.stability_[name] for name in names) for names in table["columns"]]
        return table.assign(fold_share=np.array(shares, dtype=np.float64))

    @abstractmethod
    def evaluate(self, X: Table, y: ArrayLike) -> "Performance | RegressionPerformance | SurvivalPerformance":
        """Evaluate the model on labelled rows."""

    def explain(self, X: Table, *, centered: bool = False) -> pd.DataFrame:
        """Each selected column's contribution to each row's score. See `Formula.explain`."""
        return self._fitted_formula().explain(X, centered=centered)

    def effects(self, column: str) -> pd.DataFrame:
        """A selected column's partial dependence, for each score. See `Formula.effects`."""
        return self._fitted_formula().effects(column)

    def formula(self, digits: int = 6) -> str:
        """The whole model as text. With ``digits=17`` its numbers are exact."""
        return self._fitted_formula().text(digits)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def refuse_in_partitions(model: FormulaEstimator, weight_kind: WeightKind) -> None:
    """Refuse the options that need all rows at once."""
    reason = model._needs_all_rows()
    if weight_kind == "frequency":
        reason = "frequency weights, since those are expanded into rows"
    if reason:
        raise ValueError(
            f"A partitioned table cannot be fitted with {reason}. Pass it as one table in memory, or a sample."
        )
