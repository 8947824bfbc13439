"""What `AdaptiveClassifier` and `ScorecardClassifier` share: the fit, and all that can be asked of its formula."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from marginwise.decisions.costs import Costs
from marginwise.decisions.policy import Policy
from marginwise.decisions.rules import Decision
from marginwise.estimators import new_rows
from marginwise.estimators.arguments import Arguments
from marginwise.estimators.formula_estimator import Task
from marginwise.estimators.given import Given
from marginwise.estimators.outputs import outputs_of
from marginwise.estimators.revisable_classifier import RevisableClassifier
from marginwise.formula import spreads
from marginwise.learning.data.constraints import positive_class
from marginwise.metrics.estimates import Estimate
from marginwise.metrics.measuring import Measurer
from marginwise.metrics.performance import Performance
from marginwise.metrics.predictions import Predictions
from marginwise.selection.plans import warn_of_lone_classes
from marginwise.support.arrays import CostMatrix, Floats, Labels, RejectCost, Table
from marginwise.support.warning import warn_caller
from marginwise.tables.counts import WeightKind
from marginwise.tables.dask_frames import lazy_on_dask
from marginwise.tables.headers import Header
from marginwise.tables.labels import class_order, encode_labels
from marginwise.tables.subgroups import By, Values

if TYPE_CHECKING:
    from marginwise.learning.assess.classes import ClassFindings
    from marginwise.learning.assess.results import Result
    from marginwise.learning.data.options import Options
    from marginwise.learning.targets.base import Target


class FormulaClassifier(ClassifierMixin, RevisableClassifier):
    """A subclass has these parameters too, and adds its own to the options of the fit."""

    pos_label: object
    min_sensitivity: float | None
    min_specificity: float | None
    cost_matrix: CostMatrix
    reject_cost: RejectCost
    max_reject_rate: float | None
    max_error: float | None
    confidence: float

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        time: Values | None = None,
        by: By | None = None,
        yardstick: bool = False,
        weight_kind: WeightKind = "auto",
    ) -> Self:
        """Fit on a data frame or an array, which may have text, dates and missing values.

        Parameters
        ----------
        X, y, sample_weight
        groups : array, optional
            Group labels. Rows of the same group are always in the same fold.
        time : str or array, optional
            Dates or numbers, for temporal validation: each fit is evaluated on later rows only. A column that is named
            here is not used as an input.
        by : str, list of str, array or DataFrame, optional
            ``performance_.subgroups`` gets the metrics of each subgroup. A column that is named here stays an input.
        yardstick : bool, default=False
            Also fit baseline models on the same folds: logistic regression and gradient boosting. See ``yardstick_``.
        weight_kind : {"auto", "frequency", "sampling"}, default="auto"
            A row with a frequency weight of k counts as k observations, and a row with a sampling weight as one. "auto"
            treats integer weights as frequencies if the rows are the cells of a contingency table, and warns of its
            choice.
        """
        findings = self._fit(Arguments(X, y, sample_weight, groups, time, by), weight_kind, has_yardstick=yardstick)
        self._adopt_findings(findings)
        return self

    def _task(self, arguments: Arguments, weight_kind: WeightKind) -> Task:
        from marginwise.learning.assess.classes import ClassAssessor

        header, frame = Header.of(arguments.X)
        classes, labels = encode_labels(arguments.y, len(frame))
        self._check_classes(classes)
        given = Given.of(frame, labels, arguments, weight_kind)
        policy = Policy.of(self, classes, given.rows.weights, arguments.groups)
        if arguments.time is not None and self.max_error is not None:
            raise ValueError(
                "max_error cannot be combined with time: the guarantee needs identically distributed rows."
            )
        positive = positive_class(self.pos_label, classes)
        target = self._target(classes, policy.costs, positive, class_order(arguments.y, classes))
        options = self._class_options(given, target, policy, positive)
        warn_of_lone_classes(classes, *given.rows)
        assessor = ClassAssessor(policy, positive, self.pos_label is not None, has_yardstick=False)

        def read_targets(block: Arguments) -> Labels:
            codes, values = pd.DataFrame(block.y).iloc[:, 0].factorize(use_na_sentinel=False)
            return np.asarray(encode_labels(np.asarray(values), len(values), classes)[1][codes])

        return Task(given, given.examples(header), target, options, assessor, read_targets)

    def _needs_all_rows(self) -> str | None:
        if self.max_error is not None:
            return "max_error, since the certificate must find all duplicates of the rows that it sets aside"
        return super()._needs_all_rows()

    def _adopt(self, given: Given, result: "Result[object]") -> None:
        super()._adopt(given, result)
        self.multiclass_, self.route_ = result.variant["multiclass"], result.variant["route"]

    def _adopt_findings(self, findings: "ClassFindings") -> None:
        self.classes_, self.class_shares_ = self.formula_.classes, findings.class_shares
        self.certificate_, self.yardstick_ = findings.certificate, findings.yardstick
        self._observe(findings)
        self.performance_ = findings.performance
        self._warn_of_common_positive()

    def _check_classes(self, classes: Labels) -> None:
        """Refuse a target that this kind of model cannot serve."""

    def _observe(self, findings: "ClassFindings") -> None:
        """Keep what this kind of model shows of its training rows."""

    def _target(self, classes: Labels, costs: Costs, positive: int, order: tuple[int, ...] | None = None) -> "Target":
        """``order`` is that of an ordered category."""
        from marginwise.learning.targets.classes import ClassTarget, plain_scheme

        return ClassTarget(classes, plain_scheme(classes.size), costs, positive)

    def _class_options(self, given: Given, target: "Target", policy: Policy, positive: int) -> "Options":
        options = self._options(given)
        if options.constraints.monotone and target.n_scores > 1:
            raise ValueError(
                "A monotonic constraint needs two classes, or ordered classes with multiclass='ordinal'. The "
                f"target has {target.n_scores + 1}."
            )
        # The fit's score is the log-odds of the second class.
        constraints = options.constraints if positive else options.constraints.reversed()
        return replace(options, constraints=constraints, policy=policy)

    def _warn_of_common_positive(self) -> None:
        point = "min_sensitivity" if self.min_sensitivity else "min_specificity" if self.min_specificity else None
        if point and self.pos_label is None and self.formula_.adverse == 0:
            rare, common = self.classes_.tolist()
            warn_caller(
                f"{point} uses the majority class, {common!r}, as the positive class. If you meant {rare!r}, set "
                "pos_label (--positive)."
            )

    def _measurer(self) -> Measurer:
        return new_rows.measurer_of(self.formula_)

    @property
    def error_(self) -> Estimate:
        return self.performance_.error

    @property
    def cost_(self) -> Estimate:
        return self.performance_.cost

    @property
    def certified_(self) -> bool:
        return self.certificate_ is not None and self.certificate_.certified

    def decide(self, X: Table) -> Decision:
        """For each row: the ``label``, whether it is ``rejected``, and the label's ``expected_cost``."""
        return self._fitted_formula().decide(X)

    def predict(self, X: Table) -> Labels:
        """The class of least expected cost. It never abstains."""
        return self._fitted_formula().predict(X)

    def predict_proba(self, X: Table) -> Floats:
        """Calibrated class probabilities, (n_samples, n_classes)."""
        return self._fitted_formula().predict_proba(X)

    def predict_log_proba(self, X: Table) -> Floats:
        """The logarithms of `predict_proba`, which stay finite where a probability underflows."""
        return self._fitted_formula().predict_log_proba(X)

    @lazy_on_dask
    def decision_function(self, X: Table) -> Floats:
        """The log-odds of the second class, whatever ``pos_label`` is; with more classes, log probabilities."""
        log_proba = self.predict_log_proba(X)
        return log_proba[:, 1] - log_proba[:, 0] if self.classes_.size == 2 else log_proba

    def scores(self, X: Table) -> pd.DataFrame:
        """See `Formula.scores`."""
        return self._fitted_formula().scores(X)

    def odds_ratios(self) -> pd.DataFrame:
        """For each selected column, the ``odds_ratio`` ``at`` the value of highest odds ``against`` the lowest.

        The other columns are held at their typical values. ``least`` and ``most`` give the range across the folds'
        formulas. That is not a confidence interval: classical intervals are invalid after variable selection. See
        `contrasts` for intervals.
        """
        return spreads.odds_ratios(self._fitted_formula(), self.spreads_)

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
    ) -> Performance:
        """Evaluate the model on labelled rows. A class that training never saw counts as an error.

        ``groups`` give cluster-robust intervals, and ``time`` and ``by`` give the metrics by period and by subgroup.
        They are as in `fit`.
        """
        formula = self._fitted_formula()

        def outcome_of(table: Floats) -> Floats:
            proba, decision = formula.outcome_of(table)
            assert proba is not None
            return np.column_stack([proba, decision.rejected])

        outcome, arguments = outputs_of(formula, Arguments(X, y, sample_weight, groups, time, by), outcome_of)
        truth = new_rows.class_places(arguments.y, self.classes_, len(outcome))
        rows = Predictions.under(formula.rule, truth, outcome[:, :-1], np.ones(truth.size), rejected=outcome[:, -1] > 0)
        return new_rows.measure(self._measurer(), rows, arguments, weight_kind)

    def monitor(
        self,
        X: Table,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        weight_kind: WeightKind = "auto",
    ) -> pd.DataFrame:
        """Check new rows for drift from the training data.

        Returns
        -------
        DataFrame
            A row for each selected column, and ``"(score)"``. ``psi`` is the population stability index, and
            ``psi_by_chance`` its 99th percentile when there is no drift. ``gaps`` (missing values), ``unusual`` and
            ``reject_rate`` are fractions of the rows, each beside its ``_expected`` value. With ``y``, the row of the
            score also has each metric and its ``_expected`` value.
        """
        drift = new_rows.drift_of(self._fitted_formula(), self.baseline_, Arguments(X, y, sample_weight), weight_kind)
        if y is None:
            return drift
        with warnings.catch_warnings(action="ignore"):  # They have just been given.
            found = self.evaluate(X, y, sample_weight, weight_kind=weight_kind)
        return new_rows.with_measures(drift, found, self.performance_)
