"""What `AdaptiveClassifier` and `ScorecardClassifier` share: the fit, and all that can be asked of its formula."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Literal, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from marginwise.decisions.certification import Certificate
from marginwise.decisions.policy import Policy
from marginwise.decisions.rules import Decision, Rule, adverse_class
from marginwise.formula import Formula
from marginwise.learning.constraints import Knowledge, Name, positive_class
from marginwise.metrics.estimates import Estimate
from marginwise.metrics.performance import Performance, measure_performance
from marginwise.selection.plans import Method
from marginwise.support.arrays import CostMatrix, Floats, Folds, Labels, RejectCost, Seed, Table, sum_by
from marginwise.support.checks import require_columns, require_count, sample_weights
from marginwise.support.parallel import one_blas_thread
from marginwise.tables.alignment import require_aligned
from marginwise.tables.frames import encode
from marginwise.tables.headers import Header, record_header
from marginwise.tables.labels import encode_labels, label_array

if TYPE_CHECKING:
    from marginwise.learning.learner import Learned
    from marginwise.learning.search import Options
    from marginwise.learning.training import Examples, Training


class FormulaClassifier(ClassifierMixin, BaseEstimator):
    """A subclass has these parameters, and adds its own to the options of the fit."""

    max_terms: int | Literal["auto"] | None
    max_features: int | None
    monotone: Mapping[Name, int] | None
    keep: Collection[Name] | None
    knots: Mapping[Name, Collection[object]] | None
    pos_label: object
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
        self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Fit on a data frame or an array, which may have text, dates and gaps."""
        from marginwise.learning.training import Examples, Training

        self._check_options()
        require_aligned(X, y=y, sample_weight=sample_weight, groups=groups)
        header, frame = Header.of(X)
        classes, labels = encode_labels(y, len(frame))
        self._check_classes(classes)
        weights = sample_weights(sample_weight, len(frame))
        policy = Policy.of(self, classes, weights, groups)
        positive = positive_class(self.pos_label, classes)
        knowledge = Knowledge.of(frame, self.monotone, self.keep, self.knots)
        knowledge.require_possible(classes.size, self.max_terms)
        training = Training(
            Examples(frame, header, classes, labels, weights),
            groups,
            knowledge,
            policy,
            allow=require_columns("allow", self.allow, frame.columns),
            selection=self.selection,
            cv=self.cv,
            random_state=self.random_state,
        )
        with one_blas_thread:
            learned = training.learn(self._with_own(self._shared_options(training, knowledge, policy, positive)))
            rule, certificate = self._rule(learned, training, policy)
        record_header(self, header)
        self.classes_, self.left_out_, self.certificate_ = classes, training.left_out, certificate
        self.notes_ = training.notes + learned.notes
        for note in self.notes_:
            warnings.warn(note, stacklevel=2)
        known = training.examples
        self.class_shares_ = sum_by(known.labels, known.weights, classes.size) / known.weights.sum()
        adverse = adverse_class(self.class_shares_) if self.pos_label is None else positive
        self.formula_ = replace(learned.formula, rule=rule, adverse=adverse)
        self._observe(known)
        self._adopt(learned)
        return self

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

    def _observe(self, examples: "Examples") -> None:
        """Keep what this kind of model shows of its training rows."""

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

    def _rule(self, learned: "Learned", training: "Training", policy: Policy) -> tuple[Rule, Certificate | None]:
        formula, held_out = learned.formula, learned.held_out
        if aside := training.aside:
            proba = formula.proba_of(encode(aside.frame, formula.inputs))
            return policy.certified_rule(held_out.proba, proba, aside.labels)
        # The folds show how doubtful new rows are, and the final model shows where its own scores tie.
        samples = [(held_out.proba, held_out.weights)]
        if self.max_reject_rate is not None:
            known = training.examples
            samples.append((formula.proba_of(encode(known.frame, formula.inputs)), known.weights))
        return policy.rule(*samples), None

    def _adopt(self, learned: "Learned") -> None:
        self.dictionary_, self.multiclass_, self.route_ = learned.dictionary, learned.multiclass, learned.route
        self.alpha_, self.gap_ = learned.alpha, learned.gap
        self.frontier_: pd.DataFrame | None = learned.frontier
        self.cv_results_, self.coef_path_, self.stability_ = learned.candidates, learned.path, learned.stability

        rule, held_out = self.formula_.rule, learned.held_out
        rejected = held_out.rejected
        if rejected is None:
            rejected = rule.decide(held_out.proba, self.classes_).rejected
        majority = int(self.class_shares_.argmax())
        seen = measure_performance(held_out.labels, held_out.proba, rejected, rule, majority, held_out.weights)
        # The corrected cost is that of the Bayes rule, from which a limit on rejections departs.
        has_bayes_rule = self.max_reject_rate is None or rule.costs.reject is None
        self.performance_: Performance = replace(
            seen,
            error=learned.error,
            cost=learned.cost if has_bayes_rule else seen.cost,
            accepted_error=seen.accepted_error if rejected.any() else learned.error,
        )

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

    def evaluate(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Performance:
        """Measure the model on labelled rows. A class that training never saw counts as an error."""
        formula = self._fitted_formula()
        require_aligned(X, y=y, sample_weight=sample_weight)
        table = formula.read(X)
        truth = pd.Index(self.classes_).get_indexer(cast(pd.Index, label_array(y))) % (self.classes_.size + 1)
        if truth.shape != (len(table),) or (truth == self.classes_.size).all():
            raise ValueError(f"y must have a label for each row, from the classes {self.classes_.tolist()}.")
        proba, decision = formula.outcome_of(table)
        assert proba is not None
        weights, majority = sample_weights(sample_weight, truth.size), int(self.class_shares_.argmax())
        return measure_performance(truth, proba, decision.rejected, formula.rule, majority, weights)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
