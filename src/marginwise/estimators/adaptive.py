"""`AdaptiveClassifier`, which composes the layers below."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from marginwise.decisions.policy import CERTIFICATION_SHARE, Policy
from marginwise.decisions.rules import Decision
from marginwise.learning import results
from marginwise.learning.rungs import RUNGS, Setup, alpha_grid
from marginwise.learning.schemes import MULTICLASS
from marginwise.learning.search import Search
from marginwise.learning.text import formula_text
from marginwise.metrics.estimates import Estimate
from marginwise.metrics.performance import Performance, measure_performance
from marginwise.selection.estimates import after_selection
from marginwise.selection.plans import make_plan, warn_of_lone_classes
from marginwise.support.arrays import Floats, Ints, Labels
from marginwise.support.checks import effective_count, require_choice, require_count, sample_weights
from marginwise.support.parallel import one_blas_thread, sharing
from marginwise.tables.frames import TableReader, encode
from marginwise.tables.labels import encode_labels


class AdaptiveClassifier(TableReader, ClassifierMixin, BaseEstimator):
    """A short formula learned from a raw table, with everything chosen from the data.

    It fits exact l1-penalized hinge paths over a ladder of dictionaries, calibrates the scores on held-out
    rows, and keeps the simplest candidate that no other clearly beats on held-out cost.

    Parameters
    ----------
    dictionary : {"auto", "linear", "additive", "pairwise"}, default="auto"
        "additive" adds ramps and steps, and "pairwise" products of two terms. "auto" tries all three, but
        keeps very wide data linear.
    selection : {"cv", "holdout", "vfold", "efron", "rademacher", "subsample"}, default="cv"
    cv : int, splitter or iterable of splits, default=5
    max_features : int, optional
        The model reads at most this many input columns, across all classes and terms.
    multiclass : {"auto", "ovo", "ovr", "multi_hinge"}, default="auto"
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

    Attributes
    ----------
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
    dictionary_, multiclass_, route_, alpha_
        What was chosen. ``route_`` is "calibrated", or "trained" for a reject hinge.
    cv_results_, coef_path_ : DataFrame
        Every candidate, and the strongest terms along the penalty.
    left_out_ : dict
        The columns that were not used as inputs, with the reason.
    certified_ : bool
    certificate_ : Certificate or None
    gap_ : float
        The largest duality gap on the chosen path.
    classes_, class_shares_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = AdaptiveClassifier(max_features=3).fit(X, y)
    >>> model.predict(X[model.selected_features_][:2])
    array([0, 0])
    """

    #: How the training file was read, if the command line did the fitting.
    file_schema_: Any

    def __init__(
        self,
        dictionary: str = "auto",
        selection: str = "cv",
        cv: Any = 5,
        max_features: int | None = None,
        multiclass: str = "auto",
        cost_matrix: Any = None,
        reject_cost: Any = None,
        max_reject_rate: float | None = None,
        max_error: float | None = None,
        confidence: float = 0.95,
        n_jobs: int | None = -1,
        random_state: Any = 0,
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit on a data frame or an array, which may have text, dates and gaps."""
        require_choice("dictionary", self.dictionary, ("auto", *RUNGS))
        require_choice("multiclass", self.multiclass, ("auto", *MULTICLASS))
        require_count("max_features", self.max_features, optional=True)
        self.__dict__.pop("file_schema_", None)
        frame = self._frame(X, reset=True)
        self.classes_, labels = encode_labels(y, len(frame))
        weights = sample_weights(sample_weight, len(frame))
        policy = Policy.of(self, self.classes_, weights, groups)
        learning, aside = policy.set_aside(len(frame), CERTIFICATION_SHARE, self.random_state)
        known = frame.iloc[learning] if aside.size else frame
        columns = self._usable_columns(known)
        warn_of_lone_classes(self.classes_, labels[learning], weights[learning])
        plan = make_plan(self.selection, self.cv, known, labels[learning], weights[learning], groups, self.random_state)
        alphas = alpha_grid(effective_count(plan.weights))
        setup = Setup(columns, labels[learning], policy.costs.in_unit_scale(), alphas, self.max_features)
        search = Search(encode(known, columns), setup, plan, self.n_jobs)
        with one_blas_thread, sharing(search.table):
            search.run(self.dictionary, self.multiclass, self.max_reject_rate is None)
            self._model, used = results.chosen_model(search)
            held_out = results.held_out_predictions(search)
            self.certificate_ = None
            if aside.size:
                proba = self._proba(encode(frame.iloc[aside], self._model.columns))
                self._rule, self.certificate_ = policy.certified_rule(held_out.proba, proba, labels[aside])
            else:
                # The folds show how doubtful new rows are, and the final model shows where its own scores tie.
                own = [] if self.max_reject_rate is None else [(self._proba(search.table[:, used]), weights)]
                self._rule = policy.rule((held_out.proba, weights[held_out.rows]), *own)
            self._summarise(search, used, held_out)
        return self

    def _summarise(self, search: Search, used: Ints, held_out: results.HeldOut) -> None:
        (family, candidate), (_, labels, costs, alphas, _), plan = search.best, search.setup, search.plan
        self.dictionary_, self.multiclass_, self.alpha_ = family.rung, family.scheme.kind, float(alphas[candidate])
        self.route_ = "trained" if family.scheme.rejects else "calibrated"
        self.gap_ = family.full.fits.gap
        self.class_shares_ = search.shares
        self._stability = results.fold_shares(search, used)
        self.cv_results_ = results.candidate_table(search)
        self.coef_path_ = results.path_table(search, self._model)

        rows, rule = held_out.rows, self._rule
        by_rule = rule.decide(held_out.proba, self.classes_).rejected
        rejected = np.where(held_out.by_margin, held_out.rejected_by_margin, by_rule)
        majority = int(self.class_shares_.argmax())
        seen = measure_performance(labels[rows], held_out.proba, rejected, rule, majority, plan.weights[rows])
        bounds = costs.actions.min(), costs.actions.max()
        corrected = after_selection(plan, search.ledger, search.choose_on, bounds, self.random_state)
        error, cost = corrected["error"], corrected.get("cost", corrected["error"]).scaled(rule.costs.scale)
        self.performance_ = replace(
            seen,
            error=error,
            cost=cost if self.max_reject_rate is None or costs.reject is None else seen.cost,
            accepted_error=seen.accepted_error if rejected.any() else error,
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "performance_")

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
        return [column.name for column in self._model.columns]

    @property
    def stability_(self) -> pd.Series:
        shares = pd.Series(self._stability, self.selected_features_, name="fold_share")
        return shares.iloc[np.argsort(-self._model.column_importances(), kind="stable")]

    @property
    def terms_(self) -> pd.DataFrame:
        return results.term_table(self._model, self.classes_, self._stability)

    def _table(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self._new_table(X, self._model.columns)

    def _proba(self, table: Floats) -> Floats:
        return np.exp(self._model.log_proba(self._model.margins(table)))

    def _outcome(self, table: Floats) -> tuple[Floats, Decision]:
        margins = self._model.margins(table)
        proba = np.exp(self._model.log_proba(margins))
        decision = self._rule.decide(proba, self.classes_)
        if self._model.scheme.rejects:
            decision = decision._replace(rejected=self._model.scheme.rejected(margins, self._model.present))
        return proba, decision

    def decide(self, X: Any) -> Decision:
        """For each row: the ``label``, whether it is ``rejected``, and the label's ``expected_cost``."""
        return self._outcome(self._table(X))[1]

    def predict(self, X: Any) -> Labels:
        """The class of least expected cost. It never abstains."""
        return self._outcome(self._table(X))[1].label

    def predict_proba(self, X: Any) -> Floats:
        """Calibrated class probabilities, (n_samples, n_classes)."""
        return self._proba(self._table(X))

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of the second class, which is the formula's score; with more classes, log probabilities."""
        table = self._table(X)
        log_proba = self._model.log_proba(self._model.margins(table))
        return log_proba[:, 1] - log_proba[:, 0] if self.classes_.size == 2 else log_proba

    def scores(self, X: Any) -> pd.DataFrame:
        """The formula's scores before any clipping, one column each."""
        table = self._table(X)
        scores = self._model.score_of(self._model.margins(table)).T
        return pd.DataFrame(scores, _row_index(X), self._model.scheme.score_names(self.classes_))

    def explain(self, X: Any, *, centered: bool = False) -> pd.DataFrame:
        """Each selected column's share of each row's score, and last the ``(intercept)``.

        They add up to `scores`; a product is split equally between its two columns. With several scores,
        the result's columns are (score, column). With ``centered``, shares are measured from the average
        training row, and the intercept is that row's score.
        """
        table = self._table(X)
        shares, intercepts = self._model.shares(table, centered)
        values = np.dstack([shares, np.broadcast_to(intercepts, shares.shape[:2])]).reshape(len(table), -1)
        scores, names = self._model.scheme.score_names(self.classes_), [*self.selected_features_, "(intercept)"]
        header = names if len(scores) == 1 else pd.MultiIndex.from_product([scores, names], names=["score", "column"])
        return pd.DataFrame(values, _row_index(X), header)

    def effects(self, column: str) -> pd.DataFrame:
        """A selected column's centered share of each score, with the other columns at their typical values.

        The rows are its levels, or values between which the share is a straight line.
        """
        check_is_fitted(self)
        if column not in self.selected_features_:
            raise ValueError(f"The model does not read the column {column!r}.")
        values, shares = self._model.effects(self.selected_features_.index(column))
        return pd.DataFrame(shares, pd.Index(values, name=column), self._model.scheme.score_names(self.classes_))

    def formula(self, digits: int = 6) -> str:
        """The model as text: the scores, their calibration and the decision rule. 17 digits are exact."""
        check_is_fitted(self)
        require_count("digits", digits, 3)
        return formula_text(self._model, self._rule, self.classes_, digits)

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> Performance:
        """Measure the model on labelled rows. A class that training never saw counts as an error."""
        proba, decision = self._outcome(self._table(X))
        truth = pd.Index(self.classes_).get_indexer(np.asarray(y)) % (self.classes_.size + 1)
        if truth.shape != decision.label.shape or (truth == self.classes_.size).all():
            raise ValueError(f"y must have a label for each row, from the classes {self.classes_.tolist()}.")
        weights, majority = sample_weights(sample_weight, truth.size), int(self.class_shares_.argmax())
        return measure_performance(truth, proba, decision.rejected, self._rule, majority, weights)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _row_index(X: Any) -> Any:
    return X.index if isinstance(X, pd.DataFrame) else None
