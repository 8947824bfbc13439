"""`SparseSVC`: a linear classifier with the l1 penalty or the elastic net, at one penalty, budget or size."""

import warnings
from typing import Self, get_args

from numpy.typing import ArrayLike

from marginwise.decisions.schemes import Multiclass
from marginwise.estimators.linear_classifier import LinearClassifier
from marginwise.solvers.options import MarginLoss, require_l1_ratio
from marginwise.support.arrays import ClassWeight, CostMatrix, RejectCost, Table
from marginwise.support.checks import require_choice, require_count, require_number
from marginwise.support.parallel import one_blas_thread
from marginwise.tables.alignment import require_aligned
from marginwise.tables.matrices import numeric_matrix


class SparseSVC(LinearClassifier):
    """A linear support vector classifier with the l1 penalty or the elastic net, solved to a certified optimum.

    It minimises the weighted mean loss plus ``alpha * (l1_ratio * |b|_1 + (1 - l1_ratio) * |b|^2 / 2)``, where
    ``b_j = omega_j * coef_j``. The intercept is not penalized. If that optimum selects no column, as is common for the
    hinge loss with imbalanced classes, a warning says why.

    Parameters
    ----------
    alpha : float, default=0.01
        The regularization strength. Not used if ``budget`` or ``max_features`` is given.
    budget : float, optional
        Minimise the loss subject to ``sum_j omega_j |coef_j| <= budget``, in each binary problem. It needs
        ``l1_ratio=1``.
    max_features : int, optional
        Select this many columns, counted across all classes, or fewer if no more enter the path. It takes the first
        to enter, or the strongest of any that enter together, and refits on them alone at as little as a tenth of
        the penalty. The hinge cannot do that: its path jumps, and with imbalanced classes it may stay empty. So the
        *squared* hinge takes its place, as in ``LinearSVC``. With two classes and no rejection, that loss's
        intercept is then moved if that clearly lowers the training cost.
    standardize : bool, default=True
        ``omega_j`` is the weighted standard deviation of column j, so units do not matter. Otherwise it is
        1. Either way X is not changed and ``coef_`` is in its units.
    multiclass : {"ovo", "ovr", "multi_hinge"}, default="ovo"
    class_weight : dict or "balanced", optional
    cost_matrix : array or DataFrame of shape (n_classes, n_classes), optional
        ``cost_matrix[true, predicted]``, in the order of ``classes_`` or labelled.
    reject_cost : float, or one per class, optional
        Train with a reject option, which rejects a row where that costs less than the expected cost of an error. See
        ``decide``. With more than two classes it is one-vs-rest, unless ``multiclass="multi_hinge"``.
    n_jobs : int, optional
        How many binary problems are solved at once.
    loss : {"hinge", "huberized", "logistic", "squared_hinge"}, default="hinge"
        Of a margin t, these are ``(1 - t)_+``; ``(1 - t)_+^2 / 4`` down to -1 and ``-t`` below;
        ``log(1 + exp(-t))``; and ``(1 - t)_+^2``. With ``reject_cost``, a smooth loss is weighted and scaled so
        that its best score is -1/2 and +1/2 where rejection starts to pay.
    l1_ratio : float, default=1.0
        From 0 to 1. Below 1, correlated columns enter together and there can be more of them than rows.
    score_bound : float, optional
        Constrain each binary problem's scores on its training rows to at most this in absolute value, as in
        `hinge_path`. It needs the hinge with ``l1_ratio=1``. New rows may score beyond it.

    Attributes
    ----------
    formula_ : Formula
        The whole model, over the selected columns.
    coef_ : ndarray of shape (n_scores, n_features)
        One row for two classes. Otherwise one for each pair ``(0, 1), (0, 2), ...`` with the later class
        positive, or one for each class. The multi-hinge has one for each class and one for rejection.
    intercept_ : ndarray of shape (n_scores,)
    objective_ : float, or ndarray with one entry per binary problem
        With ``budget`` it is the loss alone. With ``max_features`` it is that of the refit, before the
        intercept is moved. The squared hinge takes costs in units of the mean cost of an error.
    gap_ : float
        The largest duality gap, at most 1e-8 for the hinge with the l1 penalty and else 1e-6, times the rows'
        mean cost if that is above 1. With ``max_features`` it certifies the refit, and not the choice of columns.
    alpha_ : float
        The regularization strength of the fit, also when ``budget`` was given. With ``max_features`` it is the refit's,
        so ``SparseSVC(alpha=alpha_)`` is another model.
    classes_, selected_features_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> len(SparseSVC(max_features=3).fit(X, y).selected_features_)
    3
    """

    def __init__(
        self,
        alpha: float = 0.01,
        budget: float | None = None,
        max_features: int | None = None,
        standardize: bool = True,
        multiclass: Multiclass = "ovo",
        class_weight: ClassWeight = None,
        cost_matrix: CostMatrix = None,
        reject_cost: RejectCost = None,
        n_jobs: int | None = None,
        loss: MarginLoss = "hinge",
        l1_ratio: float = 1.0,
        score_bound: float | None = None,
    ) -> None:
        self.alpha = alpha
        self.budget = budget
        self.max_features = max_features
        self.standardize = standardize
        self.multiclass = multiclass
        self.class_weight = class_weight
        self.cost_matrix = cost_matrix
        self.reject_cost = reject_cost
        self.n_jobs = n_jobs
        self.loss = loss
        self.l1_ratio = l1_ratio
        self.score_bound = score_bound

    def fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit on an array, a sparse matrix or a numeric data frame."""
        from marginwise.solvers.simplex.samples import as_matrix
        from marginwise.svm.feature_limit import fit_limited
        from marginwise.svm.hinge_failures import why_empty
        from marginwise.svm.linear_candidates import fit_point

        require_number("alpha", self.alpha, optional=self.budget is not None or self.max_features is not None)
        require_number("budget", self.budget, optional=True)
        require_count("max_features", self.max_features, optional=True)
        require_choice("loss", self.loss, get_args(MarginLoss))
        require_l1_ratio(self.l1_ratio, has_budget=self.budget is not None)
        if self.budget is not None and self.max_features is not None:
            raise ValueError("Give budget or max_features, not both: each picks a point of the path.")
        require_aligned(X, y=y, sample_weight=sample_weight)
        X = as_matrix(numeric_matrix(self, X, reset=True))
        labels, weights, scheme = self._read_target(y, sample_weight, X.shape[0])
        training = self._training(X, labels, weights, scheme, self.loss, self.score_bound)
        candidate = 0
        with one_blas_thread:
            if self.max_features is not None:
                fits, candidate = fit_limited(training, self.max_features, self.n_jobs)
            elif self.budget is not None:
                fits = fit_point(training, self.budget, "budgets", self.n_jobs)
            else:
                fits = fit_point(training, self.alpha, "alphas", self.n_jobs)
        self._adopt(training, weights, fits, candidate)
        # A budget of 0 asks for the empty model.
        if self.max_features is None and self.budget != 0 and not self.selected_features_:
            setting = f"alpha={self.alpha:g}" if self.budget is None else f"budget={self.budget:g}"
            warnings.warn(why_empty(training, setting, self.alpha_), stacklevel=2)
        return self
