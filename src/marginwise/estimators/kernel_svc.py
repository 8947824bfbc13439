"""`KernelSVC`: support vector machines with a kernel, the multi-hinge among them."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from marginwise.decisions.schemes import MarginRule, Multiclass
from marginwise.dictionaries.kernels import Kernel, KernelFunction, KernelName
from marginwise.estimators.margin_classifier import MarginClassifier
from marginwise.support.arrays import ClassWeight, CostMatrix, Floats, Ints, RejectCost, Table
from marginwise.support.checks import require_choice, require_number, sample_weights
from marginwise.support.memory import require_memory
from marginwise.support.parallel import one_blas_thread, run_all
from marginwise.support.warning import warn_caller
from marginwise.svm.hinge_tasks import hinge_tasks
from marginwise.tables.alignment import require_aligned
from marginwise.tables.labels import class_weights, encode_labels
from marginwise.tables.matrices import dense_matrix

#: A relative gap above this is reported.
_LOOSE = 1e-3
_ENTRIES_AT_ONCE = 1 << 22


class KernelSVC(MarginClassifier):
    """A kernel support vector classifier: ``min |h|^2 / 2 + C sum_i w_i cost_i slack_i^q``.

    Binary problems go to scikit-learn's libsvm. The multi-hinge has its own solver, and sums the squared
    norms of its scores, so with two classes it is the binary machine at ``C / 2``.

    Parameters
    ----------
    kernel : str or callable, default="gaussian"
        With ``s = <x, z>`` and ``r = |x - z|``: "linear" ``s``, "polynomial" ``s^degree``, "inhomogeneous"
        ``(1 + s)^degree``, "gaussian" ``exp(-gamma r^2)``, "exponential" ``exp(-gamma r)``, "hybrid"
        ``(1 + s)^degree exp(-gamma r^power)``; "precomputed"; or a function of two matrices.
    C : float, default=1.0
    loss : {"hinge", "squared_hinge", "hard"}, default="hinge"
    multiclass : {"ovo", "ovr", "multi_hinge"}, default="ovo"
    cost_matrix, class_weight
        As in `SparseSVC`.
    reject_cost : float or one per class, optional
        Needs ``multiclass="multi_hinge"``.
    gamma : float, optional
        By default the bandwidth is the square root of the columns' total variance. Columns are not rescaled.
    degree : int, default=2
    power : float, default=2.0
    n_jobs : int, optional

    Attributes
    ----------
    support_ : ndarray of int
        The indices of the support vectors.
    support_vectors_ : ndarray of shape (n_support, n_features)
    dual_coef_ : ndarray of shape (n_scores, n_support)
    coef_ : ndarray of shape (n_scores, n_features)
        With the linear kernel only.
    intercept_ : ndarray of shape (n_scores,)
    objective_ : float, or ndarray with one entry per binary problem
    gap_ : float
        The largest duality gap. There is a warning if one exceeds a thousandth of its objective.
    gamma_ : float

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> KernelSVC(multiclass="multi_hinge", C=10).fit(X, y).score(X, y) > 0.95
    True
    """

    def __init__(
        self,
        kernel: KernelName | Literal["precomputed"] | KernelFunction = "gaussian",
        C: float = 1.0,
        loss: Literal["hinge", "squared_hinge", "hard"] = "hinge",
        multiclass: Multiclass = "ovo",
        cost_matrix: CostMatrix = None,
        reject_cost: RejectCost = None,
        class_weight: ClassWeight = None,
        gamma: float | None = None,
        degree: int = 2,
        power: float = 2.0,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.loss = loss
        self.multiclass = multiclass
        self.cost_matrix = cost_matrix
        self.reject_cost = reject_cost
        self.class_weight = class_weight
        self.gamma = gamma
        self.degree = degree
        self.power = power
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit on a dense array or a numeric frame, or on the square matrix of a precomputed kernel."""
        from marginwise.solvers.simplex.samples import as_dense, distinct_samples
        from marginwise.svm.kernel_fits import solve_task

        self._check_options()
        require_aligned(X, y=y, sample_weight=sample_weight)
        X = as_dense(dense_matrix(self, X, reset=True))
        labels, weights, scheme = self._read_target(y, sample_weight, len(X))
        weights = weights * class_weights(self.class_weight, self.classes_, labels, weights)[labels]
        samples = distinct_samples(X, labels, weights)
        weights = self.C * samples.totals
        with one_blas_thread:
            K = self._gram(X, samples.rows, weights)
            tasks = [(K, samples.labels, weights, task, self.loss) for task in hinge_tasks(scheme)]
            coefs, intercepts, objectives, gaps = zip(*run_all(solve_task, tasks, self.n_jobs), strict=True)
        is_support = np.vstack(coefs).any(axis=0)
        self.support_ = samples.rows[is_support]
        self.dual_coef_ = np.vstack(coefs)[:, is_support]
        self.support_vectors_ = X[self.support_] if self.kernel_ else np.empty((0, 0))
        self.intercept_ = np.concatenate(intercepts)
        self.gap_ = max(gaps)
        self.objective_: float | Floats = objectives[0] if len(objectives) == 1 else np.array(objectives)
        self.margin_rule_ = MarginRule(scheme, np.bincount(samples.labels, minlength=self.classes_.size) > 0)
        if any(gap > _LOOSE * objective + 1e-12 for gap, objective in zip(gaps, objectives, strict=True)):
            message = f"The solver stopped at a duality gap of {self.gap_:.3g}. Scale the columns, or lower C."
            warn_caller(message, ConvergenceWarning)
        return self

    def _check_options(self) -> None:
        require_number("C", self.C, positive=True)
        require_choice("loss", self.loss, ("hinge", "squared_hinge", "hard"))
        if self.loss == "hard" and self.multiclass == "multi_hinge":
            raise ValueError("loss='hard' is for binary problems. With multiclass='multi_hinge', use a large C.")
        if self.reject_cost is not None and self.multiclass != "multi_hinge":
            raise ValueError(
                "KernelSVC trains with reject_cost only if multiclass='multi_hinge'. For the other schemes, "
                "wrap it in RejectOptionClassifier."
            )

    def _gram(self, X: Floats, rows: Ints, weights: Floats) -> Floats:
        advice = "Fit on a sample, or put KernelSections on landmarks before SparseSVCCV."
        require_memory(20 * rows.size**2, f"The kernel matrix of {rows.size:,} rows and its working copies", advice)
        if self.kernel != "precomputed":
            self.kernel_: Kernel | None = Kernel.of(self, X[rows], weights)
            K = self.kernel_(X[rows], X[rows])
            if not callable(self.kernel):
                return K
        elif X.shape[0] != X.shape[1]:
            raise ValueError(
                f"A precomputed kernel must be a square matrix, with a row and a column for each training row; got "
                f"shape {X.shape}. If X holds features, name a kernel instead."
            )
        else:
            self.kernel_ = None
            K = X[np.ix_(rows, rows)]
        if np.abs(K - K.T).max() > 1e-5 * np.abs(K).max():
            raise ValueError("The kernel matrix is not symmetric. If it should be, pass (K + K.T) / 2.")
        return (K + K.T) / 2

    @property
    def gamma_(self) -> float:
        if self.kernel_ is None:
            raise AttributeError("A precomputed kernel has no gamma_.")
        return self.kernel_.gamma

    @property
    def coef_(self) -> Floats:
        if self.kernel != "linear":
            raise AttributeError("Only the linear kernel has a coef_.")
        return self.dual_coef_ @ self.support_vectors_

    def criterion(
        self, name: Literal["gacv", "vc"], X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """An in-sample criterion for model selection, as ``PenalizedSearch(penalty=name)`` uses it.

        "gacv" estimates the hinge loss on new rows, and "vc" is Vapnik's bound on the error, which is mostly far too
        high. With several binary problems it is their mean.
        """
        from marginwise.svm.kernel_criteria import CRITERIA, machines_of

        require_choice("name", name, tuple(CRITERIA))
        if self.multiclass == "multi_hinge" or (name == "gacv" and self.loss == "squared_hinge"):
            raise ValueError("GACV and the VC bound are for binary problems, and GACV needs the plain hinge.")
        margins, rule = self._margins(X)
        X = dense_matrix(self, X, reset=False)
        labels = encode_labels(y, len(X))[1]
        weights = sample_weights(sample_weight, len(X))
        weights = weights * class_weights(self.class_weight, self.classes_, labels, weights)[labels]
        is_too_short = self.support_.max(initial=0) >= len(X)
        if is_too_short or (self.kernel_ and not np.array_equal(X[self.support_], self.support_vectors_)):
            raise ValueError("These criteria need the rows that the model was fitted on, in the same order.")
        coefs = np.zeros(margins.shape)
        coefs[:, self.support_] = self.dual_coef_
        K = self.kernel_(X, X) if self.kernel_ else X
        machines = machines_of(K, coefs, margins, labels, weights, hinge_tasks(rule.scheme))
        return float(np.mean([CRITERIA[name](machine) for machine in machines]))

    def _margins(self, X: Table) -> tuple[Floats, MarginRule]:
        X = dense_matrix(self, X, reset=False)
        margins = np.zeros((self.intercept_.size, len(X)))
        size = 1 + _ENTRIES_AT_ONCE // max(self.support_.size, 1)
        for start in range(0, len(X) if self.support_.size else 0, size):
            part = X[start : start + size]
            sections = self.kernel_(part, self.support_vectors_) if self.kernel_ else part[:, self.support_]
            margins[:, start : start + size] = self.dual_coef_ @ sections.T
        return margins + self.intercept_[:, None], self.margin_rule_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags
