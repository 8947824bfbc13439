"""`RejectOptionClassifier`: costs, rejection and a certified error for any scikit-learn classifier."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from marginwise.decisions.calibration import Calibration, calibrate, unless_needless
from marginwise.decisions.policy import CERTIFICATION_SHARE, Policy
from marginwise.decisions.rules import Decision
from marginwise.selection.copied_rows import copies_in
from marginwise.selection.plans import Draw, make_plan, warn_of_lone_classes
from marginwise.selection.refitting import fit_on, take
from marginwise.support.arrays import CostMatrix, Floats, Folds, Ints, Labels, RejectCost, Seed, Table, count_rows
from marginwise.support.checks import sample_weights
from marginwise.support.parallel import run_all
from marginwise.tables.alignment import require_aligned
from marginwise.tables.labels import encode_labels

#: Under ``max_error``, a frozen estimator keeps about this many rows for its calibration.
_CALIBRATION_ROWS = 200
#: Keeps a logarithm finite.
_LEAST_PROBABILITY = 1e-12
#: Added to a probability, so that a vote of 0 counts as unlikely and not as impossible.
_SOFTENING = 0.02


def _evidence(estimator: BaseEstimator, X: Table, classes: Labels) -> Floats:
    """What the estimator says for each class, (kinds, classes, rows). A class that it lacks gets the least."""
    estimator = estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator
    own = np.asarray(estimator.classes_)
    if hasattr(estimator, "predict_proba"):
        proba = estimator.predict_proba(X).T
        # The plain logarithm keeps a well-calibrated model as it is. The softened one copes with votes of 0.
        evidence = np.stack([np.log(np.maximum(proba, _LEAST_PROBABILITY)), np.log(proba + _SOFTENING)])
    elif hasattr(estimator, "decision_function"):
        scores = estimator.decision_function(X).T
        evidence = (np.stack([0.0 * scores, scores]) if scores.ndim == 1 else scores)[None]
        # Three classes have three pairs, so the shape alone is ambiguous.
        settings = [value for name, value in estimator.get_params().items() if name.endswith("decision_function_shape")]
        if len(evidence[0]) != own.size or (own.size > 2 and "ovo" in settings):
            raise ValueError("The estimator must give one score per class: use decision_function_shape='ovr'.")
    else:
        evidence = (own[:, None] == estimator.predict(X)).astype(np.float64)[None]
    spread = np.repeat(evidence.min(axis=1, keepdims=True), classes.size, axis=1)
    spread[:, np.searchsorted(classes, own)] = evidence
    return spread


def _held_out_evidence(
    estimator: BaseEstimator, X: Table, y: Labels, weights: Floats | None, draw: Draw, classes: Labels
) -> Floats | None:
    if np.unique(y[draw.train]).size < 2:
        return None
    return _evidence(fit_on(clone(estimator), X, y, weights, draw.train), take(X, draw.test), classes)


class RejectOptionClassifier(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Calibrates any classifier on held-out rows, and decides by expected cost.

    Probabilities are left unchanged unless the held-out rows show that they are miscalibrated.

    Parameters
    ----------
    estimator : classifier
        With or without ``predict_proba``. It is cloned and fitted, unless it is wrapped in scikit-learn's
        ``FrozenEstimator``. Then ``fit`` only calibrates, and must be given rows that it has not seen.
    cost_matrix, reject_cost, max_reject_rate, max_error, confidence
        As in `AdaptiveClassifier`. ``max_error`` sets aside 35% of the rows, or up to 90% if frozen.
    cv : int, splitter or iterable of splits, default=5
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional

    Attributes
    ----------
    estimator_ : classifier
    feature_importances_ : ndarray of shape (n_features,)
        Those of the estimator, if it has any.
    certified_ : bool
    certificate_ : Certificate or None
    classes_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> decision = RejectOptionClassifier(GaussianNB(), max_reject_rate=0.1).fit(X, y).decide(X)
    >>> bool(0 < decision.rejected.mean() <= 0.1)
    True
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        cost_matrix: CostMatrix = None,
        reject_cost: RejectCost = None,
        max_reject_rate: float | None = None,
        max_error: float | None = None,
        confidence: float = 0.95,
        cv: Folds = 5,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.cost_matrix = cost_matrix
        self.reject_cost = reject_cost
        self.max_reject_rate = max_reject_rate
        self.max_error = max_error
        self.confidence = confidence
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Fit, calibrate, and set the threshold for rejection."""
        require_aligned(X, y=y, sample_weight=sample_weight, groups=groups)
        (X,) = indexable(X)
        is_frozen = isinstance(self.estimator, FrozenEstimator)
        self.classes_, labels = encode_labels(y, count_rows(X), self.estimator.classes_ if is_frozen else None)
        weights = sample_weights(sample_weight, labels.size)
        policy = Policy.of(self, self.classes_, weights, groups)
        share = float(np.clip(1 - _CALIBRATION_ROWS / labels.size, 0.7, 0.9)) if is_frozen else CERTIFICATION_SHARE
        copies = None if self.max_error is None else copies_in(X, labels)
        learning, aside = policy.set_aside(labels.size, share, self.random_state, copies)
        known, weights = take(X, learning) if aside.size else X, weights[learning]
        if is_frozen:
            self.estimator_, rows = self.estimator, np.arange(learning.size)
            evidence = _evidence(self.estimator_, known, self.classes_)
        else:
            given = None if sample_weight is None else weights
            self.estimator_ = fit_on(clone(self.estimator), known, self.classes_[labels[learning]], given)
            rows, evidence = self._cross_validate(known, labels[learning], given, groups)
        held_out = evidence, labels[learning][rows], weights[rows]
        self.calibration_ = calibrate(*held_out)
        if hasattr(self.estimator_, "predict_proba"):
            as_given = Calibration(np.array([1.0, 0.0]), np.zeros(self.classes_.size))
            self.calibration_ = unless_needless(self.calibration_, as_given, *held_out)

        proba = self.calibration_.proba(evidence)
        self.certificate_ = None
        if aside.size:
            self.rule_, self.certificate_ = policy.certified_rule(proba, self._proba(take(X, aside)), labels[aside])
        else:
            own = [] if self.max_reject_rate is None else [(self._proba(X), weights)]
            self.rule_ = policy.rule((proba, weights[rows]), *own)
        return self

    def _cross_validate(
        self, X: Table, labels: Ints, given: Floats | None, groups: ArrayLike | None
    ) -> tuple[Ints, Floats]:
        weights = sample_weights(given, labels.size)
        warn_of_lone_classes(self.classes_, labels, weights)
        copies = copies_in(X, labels)
        draws = make_plan("cv", self.cv, X, labels, weights, groups, self.random_state, copies=copies).draws
        tasks = [(self.estimator, X, self.classes_[labels], given, draw, self.classes_) for draw in draws]
        results = zip(draws, run_all(_held_out_evidence, tasks, self.n_jobs), strict=True)
        usable = [(draw.test, evidence) for draw, evidence in results if evidence is not None]
        if not usable:
            raise ValueError("No fold has two classes to learn from. There are too few rows to calibrate.")
        return np.concatenate([rows for rows, _ in usable]), np.concatenate([part for _, part in usable], axis=2)

    def _proba(self, X: Table) -> Floats:
        return self.calibration_.proba(_evidence(self.estimator_, X, self.classes_))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "rule_")

    @property
    def certified_(self) -> bool:
        return self.certificate_ is not None and self.certificate_.certified

    @property
    def n_features_in_(self) -> int:
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Labels:
        return np.asarray(self.estimator_.feature_names_in_)

    @property
    def feature_importances_(self) -> Floats:
        return np.asarray(self.estimator_.feature_importances_)

    def predict_proba(self, X: Table) -> Floats:
        """Calibrated class probabilities, (n_samples, n_classes)."""
        check_is_fitted(self)
        return self._proba(X)

    def predict_log_proba(self, X: Table) -> Floats:
        """The logarithms of `predict_proba`."""
        check_is_fitted(self)
        return self.calibration_.log_proba(_evidence(self.estimator_, X, self.classes_)).T

    def decide(self, X: Table) -> Decision:
        """For each row: the ``label``, whether it is ``rejected``, and the label's ``expected_cost``."""
        proba = self.predict_proba(X)
        return self.rule_.decide(proba, self.classes_)

    def predict(self, X: Table) -> Labels:
        """The class of least expected cost. It never abstains."""
        return self.decide(X).label

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags
