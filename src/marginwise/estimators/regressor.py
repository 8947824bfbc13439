"""`AdaptiveRegressor`: from a raw table to a short formula for a number."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Literal, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from marginwise.estimators import new_rows
from marginwise.estimators.arguments import Arguments
from marginwise.estimators.formula_estimator import FormulaEstimator, Task
from marginwise.estimators.given import Given
from marginwise.estimators.outputs import outputs_of
from marginwise.estimators.revisable import checked_rate
from marginwise.formula import Formula, Log, NumericLink
from marginwise.learning.data.constraints import Name
from marginwise.learning.data.rows import Rows
from marginwise.metrics.rates import Rated, rate_performance
from marginwise.metrics.regression import (
    COVERAGE,
    NumericLoss,
    Predicted,
    RegressionPerformance,
    regression_performance,
)
from marginwise.selection.plans import Method, unit_numbers
from marginwise.support.arrays import Floats, Folds, Labels, Seed, Table
from marginwise.support.checks import require_choice, require_share
from marginwise.tables.alignment import require_aligned
from marginwise.tables.counts import WeightKind
from marginwise.tables.exposures import rate_target, read_exposures
from marginwise.tables.headers import Header
from marginwise.tables.labels import numeric_target, require_variation
from marginwise.tables.precision import as_doubles
from marginwise.tables.subgroups import By, Values

if TYPE_CHECKING:
    from marginwise.learning.assess.results import Assessor
    from marginwise.learning.targets.base import Target


class AdaptiveRegressor(RegressorMixin, FormulaEstimator):
    """A self-tuning regressor whose model is a short formula, fitted in the same way as `AdaptiveClassifier`.

    Every term lies between 0 and 1, so its coefficient is its whole effect, in the target's unit or on the log scale. A
    column's effect is constant beyond its outer knots.

    Parameters
    ----------
    loss : {"squared", "huber", "absolute", "quantile", "poisson", "gamma", "tweedie"}, default="squared"
        "squared" predicts the mean, "absolute" the median and "quantile" that quantile. "huber" is quadratic up to half
        of the target's robust standard deviation and linear beyond, so it is robust to outliers. "poisson" is for
        counts, "gamma" for positive amounts and "tweedie" for amounts that are often 0. These three predict the mean
        under the log link, and take an ``exposure``.
    max_terms : int, "auto" or None, default="auto"
        The maximum number of terms. "auto" keeps only the terms that lower the loss enough. None returns the
        l1-penalized fit, unpruned.
    quantile : float, default=0.5
        For ``loss="quantile"``.
    monotone : dict, optional
        Monotonic constraints by column name: +1 if the prediction is non-decreasing in the column, and -1 if it is
        non-increasing.
    link : {"auto", "identity", "log"}, default="auto"
        Under "log" each term multiplies the prediction by a factor. "auto" tries it for a non-negative target, and
        chooses it if its held-out loss is clearly lower.
    power : float, default=1.5
        The variance power for ``loss="tweedie"``, between 1 and 2.
    dictionary, max_features, keep, knots, allow, selection, cv, n_jobs, random_state
        As in `AdaptiveClassifier`.

    Attributes
    ----------
    formula_ : Formula
        The whole model.
    link_ : str
        "identity" or "log".
    performance_ : RegressionPerformance
        The ``rmse``, ``mae``, ``r2`` and other metrics, estimated for new rows and corrected for the optimism of
        tuning, with 95% confidence intervals. With the last three losses it is a `RatePerformance`, which adds the
        ``deviance`` and the ``gini``.
    frontier_ : DataFrame
        A row for each size of formula: ``n_terms``, ``size``, ``n_features``, the held-out ``loss`` relative to the
        null model's, with its ``standard_error``, the ``rmse`` and ``mae``, and whether it was ``chosen``.
    alpha_, gap_ : float
        The penalty and the duality gap of the l1-penalized fit, on the standardized target.
    terms_, selected_features_, stability_, dictionary_, cv_results_, coef_path_, left_out_, notes_
        As in `AdaptiveClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> model = AdaptiveRegressor(max_terms=2).fit(X, y)
    >>> model.selected_features_
    ['bmi', 's5']
    >>> model.predict_interval(X[:3], coverage=0.9).shape
    (3, 2)
    """

    def __init__(
        self,
        loss: NumericLoss = "squared",
        max_terms: int | Literal["auto"] | None = "auto",
        *,
        quantile: float = 0.5,
        dictionary: Literal["auto", "linear", "additive", "pairwise"] = "auto",
        max_features: int | None = None,
        monotone: Mapping[Name, int] | None = None,
        keep: Collection[Name] | None = None,
        knots: Mapping[Name, Collection[object]] | None = None,
        allow: Collection[str] | None = None,
        selection: Method = "cv",
        cv: Folds = 5,
        n_jobs: int | None = -1,
        random_state: Seed = 0,
        link: Literal["auto", "identity", "log"] = "auto",
        power: float = 1.5,
    ) -> None:
        self.loss = loss
        self.max_terms = max_terms
        self.quantile = quantile
        self.dictionary = dictionary
        self.max_features = max_features
        self.monotone = monotone
        self.keep = keep
        self.knots = knots
        self.allow = allow
        self.selection = selection
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.link = link
        self.power = power

    def _check_options(self) -> None:
        require_choice("loss", self.loss, get_args(NumericLoss))
        require_choice("link", self.link, ("auto", "identity", "log"))
        require_share("quantile", self.quantile)
        if self.quantile != 0.5 and self.loss != "quantile":
            raise ValueError(f"quantile={self.quantile!r} needs loss='quantile', and the loss is {self.loss!r}.")
        if not isinstance(self.power, Real) or not 1 < self.power < 2:
            raise ValueError(f"power must be above 1, which is 'poisson', and below 2, 'gamma'; got {self.power!r}.")
        if self.power != 1.5 and self.loss != "tweedie":
            raise ValueError(f"power={self.power!r} needs loss='tweedie', and the loss is {self.loss!r}.")
        if self.link == "identity" and self.variance_power:
            raise ValueError(f"The {self.loss} loss has the log link. For link='identity', use loss='squared'.")
        require_choice("dictionary", self.dictionary, ("auto", "linear", "additive", "pairwise"))
        super()._check_options()

    @property
    def variance_power(self) -> float | None:
        """The variance power: 1 for the Poisson loss, 2 for the gamma loss, ``power`` for Tweedie, and else None."""
        return {"poisson": 1.0, "gamma": 2.0, "tweedie": self.power}.get(self.loss)

    def _checked_y(self, X: Table, y: ArrayLike, exposure: ArrayLike | str | None, n_rows: int) -> Labels:
        """The numbers, or for a rate the totals with their exposures."""
        targets = numeric_target(y, n_rows)
        if power := self.variance_power:
            return rate_target(targets, read_exposures(exposure, X, n_rows), power)
        if exposure is not None:
            raise ValueError(f"exposure needs the loss 'poisson', 'gamma' or 'tweedie', and it is {self.loss!r}.")
        return targets

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        time: Values | None = None,
        by: By | None = None,
        weight_kind: WeightKind = "auto",
        exposure: ArrayLike | str | None = None,
    ) -> Self:
        """Fit on a data frame or an array, which may have text, dates and missing values. See `AdaptiveClassifier.fit`.

        With an ``exposure``, such as the years for which each policy ran, ``y`` is the total count or amount, and the
        formula gives the rate per unit of exposure. ``exposure`` may be the name of a column, which is then not used as
        an input.
        """
        self._adopt_findings(self._fit(Arguments(X, y, sample_weight, groups, time, by, exposure), weight_kind))
        return self

    def _task(self, arguments: Arguments, weight_kind: WeightKind) -> Task:
        (header, frame), y, exposure = Header.of(arguments.X), arguments.y, arguments.exposure
        targets = self._checked_y(frame, y, exposure, len(frame))
        if isinstance(exposure, str):
            frame = frame.drop(columns=exposure)
        given, name = Given.of(frame, targets, arguments, weight_kind), _name_of(y, "y")
        self._require_learnable(targets, given.rows, name)
        options = replace(self._options(given), dictionary=self.dictionary)
        target = self._target(name, None if exposure is None else _name_of(exposure, "exposure"))
        power = self.variance_power

        def read_targets(block: Arguments) -> Labels:
            numbers = np.ravel(as_doubles(np.asarray(block.y))).astype(np.float64)
            return (
                rate_target(numbers, read_exposures(block.exposure, block.X, numbers.size), power) if power else numbers
            )

        return Task(given, given.examples(header), target, options, self._assessor(), read_targets)

    def _adopt_findings(self, findings: RegressionPerformance) -> None:
        self.performance_: RegressionPerformance = findings

    def _require_learnable(self, targets: Labels, rows: Rows, name: str) -> None:
        used = rows.y[rows.weights > 0]
        if self.variance_power:
            if not used["total"].any():
                raise ValueError(f"The target {name!r} is 0 in every row: with no events, there is no rate to learn.")
            used = used[used["exposure"] > 0]
            require_variation(used["total"] / used["exposure"], name)
            return
        if self.link == "log" and targets.min() < 0:
            row = int((targets < 0).argmax())
            raise ValueError(f"link='log' needs a target that is never negative, but row {row} has {targets[row]:g}.")
        require_variation(used, name)

    def _target(self, name: str, exposure: str | None = None) -> "Target":
        from marginwise.learning.targets.huber import HuberTarget
        from marginwise.learning.targets.mean import MeanTarget
        from marginwise.learning.targets.quantile import QuantileTarget
        from marginwise.learning.targets.rates import RateTarget

        if power := self.variance_power:
            return RateTarget(name, power, exposure)
        if self.loss == "squared":
            return MeanTarget(name, self.link)
        if self.loss == "huber":
            return HuberTarget(name, self.link)
        return QuantileTarget(name, self.link, quantile=self.quantile if self.loss == "quantile" else None)

    def _assessor(self) -> "Assessor[RegressionPerformance]":
        from marginwise.learning.assess.numbers import NumberAssessor, RateAssessor

        if power := self.variance_power:
            return RateAssessor(power)
        return NumberAssessor(self.quantile)

    @property
    def link_(self) -> str:
        return "log" if isinstance(self.formula_.link, Log) else "identity"

    def predict(self, X: Table, *, exposure: ArrayLike | str | None = None) -> Floats:
        """The prediction for each row. A rate is per unit of exposure, unless an ``exposure`` is given."""
        require_aligned(X, exposure=exposure)
        return self._fitted_formula().predict(X, exposure=exposure)

    def predict_interval(self, X: Table, coverage: float = 0.9, *, exposure: ArrayLike | str | None = None) -> Floats:
        """The lower and upper bounds of each row's prediction interval. See `Formula.predict_interval`."""
        require_aligned(X, exposure=exposure)
        return self._fitted_formula().predict_interval(X, coverage, exposure=exposure)

    def _exposure_to_measure(self, X: Table, exposure: ArrayLike | str | None) -> ArrayLike | str | None:
        """Totals cannot be set against rates. So by default it is the column with the name that it had in training."""
        formula = self._fitted_formula()
        if exposure is not None:
            formula.check_request(exposure=exposure)
            return exposure
        if formula.exposure is not None and formula.exposure not in getattr(X, "columns", ()):
            raise ValueError(
                f"This model predicts a rate per unit of {formula.exposure!r}. Pass the exposure of each row."
            )
        return formula.exposure

    def evaluate(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        time: Values | None = None,
        by: By | None = None,
        weight_kind: WeightKind = "auto",
        exposure: ArrayLike | str | None = None,
    ) -> RegressionPerformance:
        """Evaluate on new rows. ``groups`` give cluster-robust intervals; ``time`` and ``by`` give subgroups."""
        formula, exposure = self._fitted_formula(), self._exposure_to_measure(X, exposure)
        arguments = Arguments(X, y, sample_weight, groups, time, by, exposure)
        outputs, arguments = outputs_of(
            formula, arguments, lambda table: formula.outcome_of(table).decision.label[:, None]
        )
        targets = self._checked_y(arguments.X, arguments.y, arguments.exposure, len(outputs))
        given = new_rows.given_rows(arguments, targets, weight_kind)
        predictions, (targets, weights) = given.observations.repeat(outputs[:, 0]), given.rows
        units, periods = unit_numbers(given.groups, targets.size), new_rows.periods_of(given)
        if power := self.variance_power:
            rated = Rated(targets["total"], targets["exposure"], predictions, weights, units)
            intervals = formula.intervals_around(rated.exposures * predictions, COVERAGE)
            return rate_performance(rated, intervals, power, given.subgroups, periods)
        rows = Predicted(targets, predictions, formula.intervals_around(predictions, COVERAGE), weights, units)
        return regression_performance(rows, self.quantile, given.subgroups, periods)

    def score(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | str | None = None,
    ) -> float:
        """R squared, or under the Poisson, gamma or Tweedie loss the fraction of deviance explained."""
        if not self.variance_power and exposure is None:
            return float(super().score(X, y, sample_weight))
        measured = self.evaluate(X, y, sample_weight, weight_kind="sampling", exposure=exposure)
        return measured.estimates()["deviance_explained"].value

    def monitor(
        self, X: Table, *, sample_weight: ArrayLike | None = None, weight_kind: WeightKind = "auto"
    ) -> pd.DataFrame:
        """Check new rows for drift, as `AdaptiveClassifier.monitor` does without labels."""
        return new_rows.drift_of(self._fitted_formula(), self.baseline_, Arguments(X, None, sample_weight), weight_kind)

    def _pin(self, arguments: Arguments) -> Arguments:
        self.set_params(link=self.link_)
        return arguments._replace(exposure=self._exposure_to_measure(arguments.X, arguments.exposure))

    def _exposures(self, arguments: Arguments, n_rows: int) -> Floats:
        exposure = self._exposure_to_measure(arguments.X, arguments.exposure)
        return np.ones(n_rows) if exposure is None else read_exposures(exposure, arguments.X, n_rows)

    def _at_rate(self, table: Floats, weights: Floats, rate: object) -> tuple[Formula, str]:
        from marginwise.learning.revise.levels import with_mean

        link = self.formula_.link
        assert isinstance(link, NumericLink)
        least, wanted = (0.0, "a number above 0") if link.is_never_negative else (-np.inf, "a finite number")
        mean = checked_rate(rate, least, np.inf, wanted)
        formula = with_mean(self.formula_, table, weights, mean, lambda own, scores: own.predictions(scores))
        per_unit = f" per unit of {formula.exposure}" if formula.exposure else ""
        return formula, f"Recalibrated to a mean prediction of {mean:g}{per_unit}."

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss in ("poisson", "gamma", "tweedie")
        return tags


def _name_of(values: object, default: str) -> str:
    name = values if isinstance(values, str) else getattr(values, "name", None)
    return default if name is None or name == "" else str(name)
