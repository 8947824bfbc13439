"""What can be done with a fitted formula estimator with no new search: revisions, recalibration and contrasts."""

from collections.abc import Collection, Mapping
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from marginwise.estimators.arguments import Arguments
from marginwise.formula import Formula
from marginwise.formula.contrasts import AdjustedEffect, contrast, contrast_table
from marginwise.formula.revisions import Revision
from marginwise.learning.data.constraints import Name
from marginwise.metrics.estimates import Estimate
from marginwise.support.arrays import Floats, Table
from marginwise.tables.counts import WeightKind
from marginwise.tables.subgroups import By, Values


def _column_name(formula: Formula, name: object) -> Any:
    """An array's columns may be named by their numbers."""
    is_number = isinstance(name, int | np.integer) and not isinstance(name, bool)
    return f"x{name}" if is_number and f"x{name}" in formula.header.names else name


def _by_column(formula: Formula, parameter: str, given: object, example: str) -> dict[object, object]:
    if not (given is None or isinstance(given, Mapping)):
        raise ValueError(f"{parameter} must be a dict, such as {example}; got {given!r}.")
    return {_column_name(formula, name): own for name, own in (given or {}).items()}


def checked_rate(rate: object, low: float, high: float, wanted: str) -> float:
    if not isinstance(rate, Real) or isinstance(rate, bool) or not low < float(rate) < high:
        raise ValueError(f"rate must be {wanted}; got {rate!r}.")
    return float(rate)


class Revisable:
    """A part of `FormulaEstimator`. The work is imported late, since predicting needs none of it."""

    revisions_: list[Revision]
    adjusted_effects_: dict[str, AdjustedEffect]

    if TYPE_CHECKING:

        def _fitted_formula(self) -> Formula: ...

    def revise(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        drop: Collection[Name] | None = None,
        knots: Mapping[Name, Collection[object]] | None = None,
        merge: Mapping[Name, Collection[Collection[object]]] | None = None,
        fix: Mapping[Any, ArrayLike] | None = None,
        refit: bool = False,
        time: Values | None = None,
        by: By | None = None,
        exposure: ArrayLike | str | None = None,
        weight_kind: WeightKind = "auto",
    ) -> Self:
        """Return a new fitted model with only these changes. This model is not modified.

        New terms are fitted to the rows. All others keep their coefficients, and the mean prediction is preserved.

        Parameters
        ----------
        X, y, sample_weight, groups, time, by, exposure, weight_kind
            The training rows or new ones, as in ``fit``. X needs only the columns that the formula uses.
        drop : list of str, optional
            The columns, ratios or terms to remove. Terms are named as in ``terms_``.
        knots : dict, optional
            By column name, the new knots (cut points), as numbers or dates.
        merge : dict, optional
            By column name, lists of levels to merge into one effect.
        fix : dict, optional
            By term, the value at which to fix its coefficient. On a scorecard, a key ``(column, band)`` sets the points
            that ``table_`` shows.
        refit : bool, default=False
            Also refit the intercept and all coefficients that are not fixed, with no penalty.
        """
        from marginwise.estimators.revising import changed_model
        from marginwise.learning.revise.changes import Edits, edited

        formula = self._fitted_formula()
        if isinstance(drop, str) or not (drop is None or isinstance(drop, Collection)):
            raise ValueError(f"drop must be a list of columns or terms; got {drop!r}.")
        edits = Edits(
            drop=[_column_name(formula, name) for name in (() if drop is None else drop)],
            knots=_by_column(formula, "knots", knots, "{'income': [40, 75]}"),
            merge=_by_column(formula, "merge", merge, "{'home': [['owner', 'parents']]}"),
            fix=_by_column(formula, "fix", fix, "{'records = yes': 1.2}"),
            refit=bool(refit),
        )
        arguments = Arguments(X, y, sample_weight, groups, time, by, exposure)
        return changed_model(cast(Any, self), arguments, weight_kind, "revise", partial(edited, edits=edits))

    def recalibrate(
        self,
        X: Table,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        rate: float | Mapping[Any, float] | None = None,
        slope: bool = False,
        time: Values | None = None,
        by: By | None = None,
        exposure: ArrayLike | str | None = None,
        weight_kind: WeightKind = "auto",
    ) -> Self:
        """Return a new model with its intercept, thresholds or baseline hazard refitted to these rows or to a rate.

        Parameters
        ----------
        X, y, sample_weight, groups, time, by, exposure, weight_kind
            As in `revise`.
        rate : float or dict, optional
            In place of ``y``, the desired mean prediction on X: the probability of the positive class, the numeric
            target, the rate per unit of exposure, or the risk at the horizon. A dict gives each class's proportion.
        slope : bool, default=False
            Also fit a calibration slope to ``y``, and multiply all the coefficients by it.
        """
        from marginwise.estimators.revising import changed_model, recalibrated_to_rate
        from marginwise.learning.revise.changes import recalibrated

        self._fitted_formula()
        if (y is None) == (rate is None):
            raise ValueError("recalibrate needs either y, the targets of the rows, or a rate, and not both.")
        arguments = Arguments(X, y, sample_weight, groups, time, by, exposure)
        if rate is None:
            change = partial(recalibrated, with_slope=bool(slope))
            return changed_model(cast(Any, self), arguments, weight_kind, "recalibrate", change)
        if slope:
            raise ValueError("A rate does not determine the slope. For slope=True (--slope), give the targets instead.")
        return recalibrated_to_rate(cast(Any, self), arguments, weight_kind, rate)

    def with_intervals(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        exposure: ArrayLike | str | None = None,
        weight_kind: WeightKind = "auto",
    ) -> Self:
        """Return the same model with confidence intervals for all selected columns, widened to allow for selection.

        X must have all the columns of training, since any of them may be a confounder.
        """
        from marginwise.estimators.revising import model_with_intervals

        arguments = Arguments(X, y, sample_weight, groups, exposure=exposure)
        return model_with_intervals(cast(Any, self), arguments, weight_kind)

    def contrast(
        self, column: Name, value: object, against: object, *, classes: tuple[object, object] | None = None
    ) -> Estimate:
        """The odds ratio, rate ratio, hazard ratio or difference between two values of a column.

        For a column in ``keep`` this is an unpenalized estimate, adjusted for confounders, with a 95% confidence
        interval, so it differs from the formula's own value. For any other column it is the formula's own value with
        NaN bounds, unless the model comes from `with_intervals`. For a multinomial model, ``classes`` names the two
        classes whose odds are compared.
        """
        formula = self._fitted_formula()
        return contrast(formula, self.adjusted_effects_, _column_name(formula, column), (value, against), classes)

    def contrasts(self) -> pd.DataFrame:
        """The default `contrast` of each input: each level against the most common, or upper against lower quartile.

        ``formula`` is the formula's own value. ``estimate``, ``low`` and ``high`` are NaN where there is no interval.
        """
        return contrast_table(self._fitted_formula(), self.adjusted_effects_)

    def _pin(self, arguments: Arguments) -> Arguments:
        """Set its parameters to what its fit chose, and give the arguments that a fit like that one would have."""
        if arguments.exposure is not None:
            self._fitted_formula().check_request(exposure=arguments.exposure)
        return arguments

    def _exposures(self, arguments: Arguments, n_rows: int) -> Floats:
        """By which rows count in a given rate."""
        self._fitted_formula().check_request(exposure=arguments.exposure)
        return np.ones(n_rows)

    def _at_rate(self, table: Floats, weights: Floats, rate: object) -> tuple[Formula, str]:
        """The formula whose mean prediction on these rows is that rate, and a sentence that says so."""
        raise NotImplementedError

    def _without_promise(self) -> Self:
        """A copy that has no certificate, or itself if it has none."""
        return self

    def _after_revision(self, old: Self, *, are_rows_seen: bool) -> list[str]:
        """Settle whatever else a revised copy has, and say what became of it."""
        return []
