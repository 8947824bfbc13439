"""`AdaptiveClassifier`, the front door: from a raw table to a short formula."""

import warnings
from collections.abc import Collection
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Literal, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from marginwise.decisions.policy import CERTIFICATION_SHARE, Policy
from marginwise.decisions.rules import Decision
from marginwise.decisions.schemes import MULTICLASS, Multiclass
from marginwise.formula import Formula
from marginwise.learning import defaults
from marginwise.metrics.estimates import Estimate
from marginwise.metrics.performance import Performance, measure_performance
from marginwise.selection.plans import Method, make_plan, warn_of_lone_classes
from marginwise.support.arrays import CostMatrix, Floats, Folds, Labels, RejectCost, Seed, Table
from marginwise.support.checks import require_choice, require_columns, require_count, sample_weights
from marginwise.support.parallel import one_blas_thread
from marginwise.tables.alignment import require_aligned
from marginwise.tables.frames import encode
from marginwise.tables.headers import Header, record_header
from marginwise.tables.labels import encode_labels, label_array
from marginwise.tables.screening import Screened, say_left_out, without_rare_levels

if TYPE_CHECKING:
    from marginwise.learning.learner import Learned
    from marginwise.learning.search import Options

_HOW_TO_ALLOW = "To learn from such a column all the same, name it in `allow` (--allow)."


class AdaptiveClassifier(ClassifierMixin, BaseEstimator):
    """A short formula learned from a raw table, with everything chosen from the data.

    It fits an l1-penalized reference over ramps, steps, levels and products, tuned on held-out log loss, and
    then searches for the few terms that come nearest that reference.

    Parameters
    ----------
    dictionary : {"auto", "linear", "additive", "pairwise"}, default="auto"
        "linear" has one ramp for each number. "additive" adds ramps and steps at knots, and "pairwise"
        products of two factors. "auto" tries all three, but keeps very wide data linear.
    selection : {"cv", "holdout", "vfold", "efron", "rademacher", "subsample"}, default="cv"
    cv : int, splitter or iterable of splits, default=5
    max_features : int, optional
        The model reads at most this many input columns, across all classes and terms.
    multiclass : {"auto", "ovo", "ovr", "multi_hinge"}, default="auto"
        How the reference treats several classes. "auto" is multinomial, or with the hinge the better of
        "ovr" and "ovo". "multi_hinge" implies ``loss="hinge"``.
    cost_matrix : array or DataFrame of shape (n_classes, n_classes), optional
        ``cost_matrix[true, predicted]``, in the order of ``classes_`` or labelled.
    reject_cost : float, or one per true class, optional
        What it costs to leave a row undecided.
    max_reject_rate : float, optional
        Leave at most this share of the rows undecided.
    max_error : float, optional
        Certify that the error among accepted rows is at most this. The test takes 35% of the rows, and the
        model is not refitted on them.
    confidence : float, default=0.95
        Of that certificate.
    n_jobs : int, default=-1
    random_state : int, RandomState or None, default=0
    max_terms : int, "auto" or None, default="auto"
        "auto" keeps the terms that are worth their place, and a number caps them. None gives the l1 fit as it
        is, with no shortening.
    loss : {"logistic", "hinge"}, default="logistic"
        Of the reference. "hinge" is the thesis's estimator, and can be trained to reject.
    allow : list of str, optional
        Columns to learn from even if they look like identifiers, subjects' codes or free text.

    Attributes
    ----------
    formula_ : Formula
        The whole model.
    terms_ : DataFrame
        One row per term, the most important first.
    selected_features_ : list of str
        The input columns that the model reads. Prediction needs no others.
    stability_ : Series
        For each of them, strongest first, the share of the folds in which it was also chosen.
    error_, cost_ : Estimate
        What to expect on new rows, corrected for the tuning, with 95% intervals.
    performance_ : Performance
        These and more, from held-out rows.
    frontier_ : DataFrame or None
        For each size: ``n_terms``, ``n_features``, the held-out ``log_loss`` with its ``standard_error``, the
        ``error``, any ``auc`` and ``cost``, and whether it was ``chosen``. A model file of format 1 has none.
    dictionary_, multiclass_, route_, alpha_
        What was chosen for the reference. ``route_`` is "calibrated", or "trained" for a reject hinge.
    cv_results_, coef_path_ : DataFrame
        Every candidate for the reference, and its strongest terms along the penalty.
    left_out_ : dict
        The columns that were not used as inputs, with the reason.
    notes_ : list of str
        What to know before trusting ``error_``: copied rows, a column that gives the target away, calendar dates.
    certified_ : bool
    certificate_ : Certificate or None
    gap_ : float
        The duality gap of the l1 fit on all rows at ``alpha_``.
    classes_, class_shares_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = AdaptiveClassifier(max_features=3).fit(X, y)
    >>> model.predict(X[model.selected_features_][:2])
    array([0, 0])
    """

    def __init__(
        self,
        dictionary: Literal["auto", "linear", "additive", "pairwise"] = "auto",
        selection: Method = "cv",
        cv: Folds = 5,
        max_features: int | None = None,
        multiclass: Literal["auto", Multiclass] = "auto",
        cost_matrix: CostMatrix = None,
        reject_cost: RejectCost = None,
        max_reject_rate: float | None = None,
        max_error: float | None = None,
        confidence: float = 0.95,
        n_jobs: int | None = -1,
        random_state: Seed = 0,
        max_terms: int | Literal["auto"] | None = "auto",
        loss: Literal["logistic", "hinge"] = "logistic",
        allow: Collection[str] | None = None,
    ) -> None:
        self.dictionary = dictionary
        self.selection = selection
        self.cv = cv
        self.max_features = max_features
        self.multiclass = multiclass
        self.cost_matrix = cost_matrix
        self.reject_cost = reject_cost
        self.max_reject_rate = max_reject_rate
        self.max_error = max_error
        self.confidence = confidence
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.max_terms = max_terms
        self.loss = loss
        self.allow = allow

    def fit(
        self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Fit on a data frame or an array, which may have text, dates and gaps."""
        from marginwise.learning.learner import learn

        self._check_options()
        require_aligned(X, y=y, sample_weight=sample_weight, groups=groups)
        header, frame = Header.of(X)
        classes, labels = encode_labels(y, len(frame))
        weights = sample_weights(sample_weight, len(frame))
        policy = Policy.of(self, classes, weights, groups)
        screened = Screened.of(frame, require_columns("allow", self.allow, frame.columns))
        screened.find_units(labels, has_groups=groups is not None)
        if screened.left_out:
            warnings.warn(f"{say_left_out(screened.left_out)} {_HOW_TO_ALLOW}", stacklevel=2)
        learning, aside = policy.set_aside(len(frame), CERTIFICATION_SHARE, self.random_state, screened.units)
        known, table = (frame.iloc[learning], screened.table[learning]) if aside.size else (frame, screened.table)
        weights, units = weights[learning], None if screened.units is None else screened.units[learning]
        warn_of_lone_classes(classes, labels[learning], weights)
        plan = make_plan(
            self.selection, self.cv, known, labels[learning], weights, groups, self.random_state, copies=units
        )
        table, columns = without_rare_levels(
            table, screened.columns, weights, defaults.LEAST_ROWS, defaults.MOST_LEVELS
        )
        with one_blas_thread:
            learned = learn(table, columns, header, classes, labels[learning], plan, self._options(policy))
            formula, held_out = learned.formula, learned.held_out
            certificate = None
            if aside.size:
                proba = formula.proba_of(encode(frame.iloc[aside], formula.inputs))
                rule, certificate = policy.certified_rule(held_out.proba, proba, labels[aside])
            else:
                # The folds show how doubtful new rows are, and the final model shows where its own scores tie.
                samples = [(held_out.proba, held_out.weights)]
                if self.max_reject_rate is not None:
                    samples.append((formula.proba_of(encode(known, formula.inputs)), weights))
                rule = policy.rule(*samples)
        record_header(self, header)
        self.classes_, self.left_out_, self.certificate_ = classes, screened.left_out, certificate
        self.notes_ = screened.notes + learned.notes
        for note in self.notes_:
            warnings.warn(note, stacklevel=2)
        self.formula_ = replace(formula, rule=rule)
        self._adopt(learned)
        return self

    def _check_options(self) -> None:
        require_choice("dictionary", self.dictionary, ("auto", "linear", "additive", "pairwise"))
        require_choice("multiclass", self.multiclass, ("auto", *MULTICLASS))
        require_choice("loss", self.loss, ("logistic", "hinge"))
        require_count("max_features", self.max_features, optional=True)
        size = self.max_terms
        is_count = isinstance(size, Integral) and not isinstance(size, bool) and int(size) > 0
        if not (is_count or size is None or (isinstance(size, str) and size == "auto")):
            raise ValueError(f"max_terms must be a positive whole number, 'auto' or None; got {size!r}.")

    def _options(self, policy: Policy) -> "Options":
        from marginwise.learning.search import Options

        return Options(
            dictionary=self.dictionary,
            multiclass=self.multiclass,
            loss="hinge" if self.multiclass == "multi_hinge" else self.loss,
            costs=policy.costs.in_unit_scale(),
            cost_scale=policy.costs.scale,
            may_train_rejection=self.max_reject_rate is None,
            max_terms=int(self.max_terms) if isinstance(self.max_terms, Integral) else self.max_terms,
            max_features=self.max_features,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
        )

    def _adopt(self, learned: "Learned") -> None:
        self.dictionary_, self.multiclass_, self.route_ = learned.dictionary, learned.multiclass, learned.route
        self.alpha_, self.gap_, self.class_shares_ = learned.alpha, learned.gap, learned.class_shares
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
        """The log-odds of the second class, which is the formula's score; with more classes, log probabilities."""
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
