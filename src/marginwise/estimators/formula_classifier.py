"""What `AdaptiveClassifier` and `ScorecardClassifier` share: the fit, and all that can be asked of its formula."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from marginwise.decisions.policy import Policy
from marginwise.decisions.rules import Decision, adverse_class
from marginwise.estimators import new_rows
from marginwise.formula import Formula, spreads
from marginwise.formula.drift import Baseline, Monitor
from marginwise.learning.constraints import Knowledge, Name, positive_class
from marginwise.metrics.estimates import Estimate
from marginwise.metrics.measuring import Measurer
from marginwise.metrics.performance import Performance
from marginwise.selection.periods import ForwardSplits
from marginwise.selection.plans import Method
from marginwise.support.arrays import CostMatrix, Floats, Folds, Labels, RejectCost, Seed, Table, sum_by
from marginwise.support.checks import require_columns, require_count, sample_weights
from marginwise.support.parallel import one_blas_thread
from marginwise.tables.alignment import require_aligned
from marginwise.tables.headers import Header, record_header
from marginwise.tables.labels import encode_labels
from marginwise.tables.subgroups import By, Subgroups, Times, Values, read_subgroups

if TYPE_CHECKING:
    from marginwise.learning.learner import Learned
    from marginwise.learning.search import Options
    from marginwise.learning.training import Examples, Training


def _without_time(frame: pd.DataFrame, time: str, knowledge: Knowledge) -> pd.DataFrame:
    if time in knowledge.names:
        raise ValueError(f"The time column {time!r} is no input, so it cannot be kept, or have a direction or knots.")
    if frame.shape[1] == 1:
        raise ValueError(f"There is no column to learn from beside the time column {time!r}.")
    return frame.drop(columns=time)


class FormulaClassifier(ClassifierMixin, BaseEstimator):
    """A subclass has these parameters, and adds its own to the options of the fit."""

    max_terms: int | Literal["auto"] | None
    max_features: int | None
    monotone: Mapping[Name, int] | None
    keep: Collection[Name] | None
    knots: Mapping[Name, Collection[object]] | None
    pos_label: object
    min_sensitivity: float | None
    min_specificity: float | None
    allow: Collection[str] | None
    cost_matrix: CostMatrix
    reject_cost: RejectCost
    max_reject_rate: float | None
    max_error: float | None
    confidence: float
    selection: Method
    cv: Folds
    n_jobs: int | None
    random_state: Seed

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
    ) -> Self:
        """Fit on a data frame or an array, which may have text, dates and gaps.

        Parameters
        ----------
        X, y, sample_weight
        groups : array, optional
            Rows that share a value are held out together.
        time : str or array, optional
            Dates or numbers. Each fit is then judged on later rows only. A column that is named here is no input.
        by : str, list of str, array or DataFrame, optional
            ``performance_.subgroups`` gets the measures for each value. A column that is named here stays an input.
        yardstick : bool, default=False
            Also fit logistic regression and boosting on the same folds, for ``yardstick_``.
        """
        from marginwise.learning.training import Examples, Training

        self._check_options()
        require_aligned(X, y=y, sample_weight=sample_weight, groups=groups, time=time, by=by)
        header, frame = Header.of(X)
        classes, labels = encode_labels(y, len(frame))
        self._check_classes(classes)
        weights = sample_weights(sample_weight, len(frame))
        policy = Policy.of(self, classes, weights, groups)
        positive = positive_class(self.pos_label, classes)
        subgroups = read_subgroups(by, frame, weights)
        splits = None if time is None else self._forward_splits(Times.read(time, frame))
        knowledge = Knowledge.of(frame, self.monotone, self.keep, self.knots)
        left_out = {}
        if isinstance(time, str):
            frame = _without_time(frame, time, knowledge)
            left_out[time] = "it orders the rows in time"
        knowledge.require_possible(classes.size, self.max_terms)
        training = Training(
            Examples(frame, header, classes, labels, weights),
            groups,
            knowledge,
            policy,
            allow=require_columns("allow", self.allow, frame.columns),
            selection=self.selection,
            cv=splits or self.cv,
            random_state=self.random_state,
        )
        known = training.examples
        with one_blas_thread:
            learned, table = training.learn(self._with_own(self._shared_options(training, knowledge, policy, positive)))
            rule, certificate = training.rule(learned, table, positive)
        record_header(self, header)
        self.classes_, self.left_out_, self.certificate_ = classes, left_out | training.left_out, certificate
        self.notes_ = training.notes + learned.notes
        for note in self.notes_:
            warnings.warn(note, stacklevel=2)
        self.class_shares_ = sum_by(known.labels, known.weights, classes.size) / known.weights.sum()
        adverse = adverse_class(self.class_shares_) if self.pos_label is None else positive
        self.formula_ = replace(learned.formula, rule=rule, adverse=adverse)
        self._observe(table, known)
        self._adopt(learned)
        self._warn_of_common_positive(policy)
        with one_blas_thread:
            self._validate(learned, policy, subgroups, splits.periods if splits else None)
            reject_rate = self.performance_.reject_rate.value
            self.baseline_: Baseline | None = Baseline.of(self.formula_, table, known.weights, reject_rate)
        self.yardstick_: pd.DataFrame | None = self._yardstick(learned, training) if yardstick else None
        return self

    def _forward_splits(self, times: Times) -> ForwardSplits:
        if self.max_error is not None:
            raise ValueError("max_error cannot be combined with time: the promise needs rows that are all drawn alike.")
        return ForwardSplits.of(times, self.selection, self.cv)

    def _check_options(self) -> None:
        require_count("max_features", self.max_features, optional=True)
        size = self.max_terms
        is_count = isinstance(size, Integral) and not isinstance(size, bool) and int(size) > 0
        if not (is_count or size is None or (isinstance(size, str) and size == "auto")):
            raise ValueError(f"max_terms must be a positive whole number, 'auto' or None; got {size!r}.")

    def _check_classes(self, classes: Labels) -> None:
        """Refuse a target that this kind of model cannot serve."""

    def _with_own(self, options: "Options") -> "Options":
        raise NotImplementedError

    def _observe(self, table: Floats, examples: "Examples") -> None:
        """Keep what this kind of model shows of its training rows, whose inputs ``table`` holds."""

    def _shared_options(self, training: "Training", knowledge: Knowledge, policy: Policy, positive: int) -> "Options":
        from marginwise.learning.search import Options

        return Options(
            costs=policy.costs.in_unit_scale(),
            cost_scale=policy.costs.scale,
            may_train_rejection=self.max_reject_rate is None,
            max_terms=int(self.max_terms) if isinstance(self.max_terms, Integral) else self.max_terms,
            max_features=self.max_features,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
            constraints=knowledge.constraints(training.columns, training.orders, positive),
            positive=positive,
        )

    def _adopt(self, learned: "Learned") -> None:
        self.dictionary_, self.multiclass_, self.route_ = learned.dictionary, learned.multiclass, learned.route
        self.alpha_, self.gap_ = learned.alpha, learned.gap
        self.frontier_: pd.DataFrame | None = learned.frontier
        self.cv_results_, self.coef_path_, self.stability_ = learned.candidates, learned.path, learned.stability
        self.spreads_ = learned.spreads

    def _warn_of_common_positive(self, policy: Policy) -> None:
        point = policy.operating_point
        if point and self.pos_label is None and self.formula_.adverse == 0:
            rare, common = self.classes_.tolist()
            warnings.warn(
                f"min_{point.measure} takes {common!r}, the more common class, to be the positive one. If it is "
                f"{rare!r} that must be found, name it with pos_label (--positive).",
                stacklevel=3,
            )

    def _validate(self, learned: "Learned", policy: Policy, by: Sequence[Subgroups], periods: Subgroups | None) -> None:
        from marginwise.learning.validation import estimated_performance

        rule = self.formula_.rule
        self.performance_: Performance = estimated_performance(learned, rule, policy, self._measurer(), by, periods)

    def _yardstick(self, learned: "Learned", training: "Training") -> pd.DataFrame:
        from marginwise.learning.validation import yardstick_table

        peers = training.peers(learned.held_out, self.n_jobs)
        return yardstick_table(self.performance_, peers, learned.held_out, self.formula_.rule, self._measurer())

    def _measurer(self) -> Measurer:
        return new_rows.measurer_of(self.formula_, self.class_shares_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "performance_")

    def _fitted_formula(self) -> Formula:
        check_is_fitted(self)
        return self.formula_

    @property
    def error_(self) -> Estimate:
        return self.performance_.error

    @property
    def cost_(self) -> Estimate:
        return self.performance_.cost

    @property
    def certified_(self) -> bool:
        return self.certificate_ is not None and self.certificate_.certified

    @property
    def selected_features_(self) -> list[str]:
        return self.formula_.input_names

    @property
    def terms_(self) -> pd.DataFrame:
        table = self.formula_.term_table()
        shares = [min(self.stability_[name] for name in names) for names in table["columns"]]
        return table.assign(fold_share=np.array(shares, dtype=np.float64))

    def decide(self, X: Table) -> Decision:
        """For each row: the ``label``, whether it is ``rejected``, and the label's ``expected_cost``."""
        return self._fitted_formula().decide(X)

    def predict(self, X: Table) -> Labels:
        """The class of least expected cost. It never abstains."""
        return self._fitted_formula().predict(X)

    def predict_proba(self, X: Table) -> Floats:
        """Calibrated class probabilities, (n_samples, n_classes)."""
        return self._fitted_formula().predict_proba(X)

    def decision_function(self, X: Table) -> Floats:
        """The log-odds of the second class, whatever ``pos_label`` is; with more classes, log probabilities."""
        log_proba = self._fitted_formula().predict_log_proba(X)
        return log_proba[:, 1] - log_proba[:, 0] if self.classes_.size == 2 else log_proba

    def scores(self, X: Table) -> pd.DataFrame:
        """See `Formula.scores`."""
        return self._fitted_formula().scores(X)

    def explain(self, X: Table, *, centered: bool = False) -> pd.DataFrame:
        """Each selected column's share of each row's score. See `Formula.explain`."""
        return self._fitted_formula().explain(X, centered=centered)

    def effects(self, column: str) -> pd.DataFrame:
        """A selected column's share of each score, over its values. See `Formula.effects`."""
        return self._fitted_formula().effects(column)

    def formula(self, digits: int = 6) -> str:
        """The model as text: its terms, its probabilities and its decision rule. 17 digits are exact."""
        return self._fitted_formula().text(digits)

    def odds_ratios(self) -> pd.DataFrame:
        """For each selected column, the ``odds_ratio`` ``at`` the value of highest odds ``against`` the lowest.

        The other columns are at their typical values. ``least`` and ``most`` are the extremes among the folds' own
        formulas. They are no confidence interval: no classical one is valid for terms that the data have chosen.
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
    ) -> Performance:
        """Measure the model on labelled rows. A class that training never saw counts as an error.

        ``groups`` widen the intervals, and ``time`` and ``by`` break the measures down. They are as in `fit`.
        """
        formula = self._fitted_formula()
        require_aligned(X, y=y, sample_weight=sample_weight, groups=groups, time=time, by=by)
        table = formula.read(X)
        truth = new_rows.class_places(y, self.classes_, len(table))
        weights = sample_weights(sample_weight, truth.size)
        rows = new_rows.predictions_of(formula, formula.outcome_of(table), truth, weights)
        frame = pd.DataFrame(index=range(truth.size)) if time is None and by is None else Header.of(X)[1]
        return new_rows.measure(self._measurer(), rows, frame, groups, time, by)

    def monitor(self, X: Table, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> pd.DataFrame:
        """Compare new rows with the training rows.

        Returns
        -------
        DataFrame
            A row for each selected column, and ``"(score)"``. ``psi`` is the population stability index, which
            chance alone keeps below ``psi_by_chance`` 99 times in 100. ``gaps``, ``unusual`` and ``reject_rate`` are
            shares of the rows, each beside its ``_expected`` value. With ``y``, the row of the score has each
            measure and its ``_expected`` value too.
        """
        formula = self._fitted_formula()
        monitor = Monitor(formula, self.baseline_)
        require_aligned(X, y=y, sample_weight=sample_weight)
        table = formula.read(X)
        weights = sample_weights(sample_weight, len(table))
        outcome = monitor.add(table, weights)
        if y is None:
            return monitor.table()
        rows = new_rows.predictions_of(formula, outcome, new_rows.class_places(y, self.classes_, len(table)), weights)
        return new_rows.with_measures(monitor.table(), self._measurer().performance(rows), self.performance_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
