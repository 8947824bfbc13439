"""The problems of a kernel SVM: binary ones by scikit-learn's libsvm, and the multi-hinge by its own solver."""

import warnings
from typing import Literal, TypeAlias

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from marginwise.solvers.kernel_multi_hinge import KernelSolution, solve_multi_hinge
from marginwise.support.arrays import Floats, Ints
from marginwise.svm.hinge_tasks import Task

KernelLoss: TypeAlias = Literal["hinge", "squared_hinge", "hard"]

#: A hard margin is a hinge whose costs are this large, relative to the kernel's scale.
_HARD_COST = 1e10
#: More slack than this under a hard margin means that the classes are not separated.
_HARD_SLACK = 1e-2


def _max_steps(n_rows: int, loss: KernelLoss) -> int:
    """libsvm's own limit. A hard margin on overlapping classes never converges, so it gives up much sooner."""
    if loss == "hard":
        return 30 * n_rows + 10**8 // (n_rows + 100)
    return max(10**7, 100 * n_rows)


def _solve_binary(K: Floats, signs: Floats, costs: Floats, loss: KernelLoss) -> KernelSolution:
    """``min |h|^2 / 2 + sum_i costs_i slack_i^q`` by libsvm. Rows of cost 0 take no part."""
    rows = np.flatnonzero(costs > 0)
    coefs = np.zeros((1, costs.size))
    signs = signs[rows]
    costs = costs[rows]
    if np.unique(signs).size < 2:
        return KernelSolution(coefs, np.array([signs[0] if signs.size else 0.0]), 0.0, 0.0)
    K = K[np.ix_(rows, rows)]
    # Centring changes only the intercept, and saves precision: libsvm keeps the kernel in single floats.
    means = K.mean(axis=1) - K.mean() / 2
    K -= means
    K -= means[:, None]
    # The squared hinge is the hard margin on a kernel with this added to its diagonal.
    ridge = 0.5 / costs if loss == "squared_hinge" else np.zeros(rows.size)
    K[np.diag_indices(rows.size)] += ridge
    limit = _HARD_COST / max(K.diagonal().mean(), 1e-100)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        machine = SVC(kernel="precomputed", C=1.0, tol=1e-8, max_iter=_max_steps(rows.size, loss))
        machine.fit(K, signs, sample_weight=costs if loss == "hinge" else np.full(rows.size, limit))
    own = np.zeros(rows.size)
    own[machine.support_] = machine.dual_coef_[0]
    scores = K @ own - ridge * own
    slack = np.maximum(1.0 - signs * (scores + machine.intercept_[0]), 0.0)
    half_norm = 0.5 * own @ scores
    if loss == "hard" and slack.max() > _HARD_SLACK:
        raise ValueError(
            "loss='hard' needs classes that this kernel separates, and these overlap or nearly touch. Use "
            "loss='hinge', with a large C if few errors are wanted."
        )
    if loss == "hard":
        objective = half_norm / (1.0 - slack.max()) ** 2
    else:
        objective = half_norm + costs @ (slack if loss == "hinge" else slack**2)
    bound = np.abs(own).sum() - half_norm - 0.5 * ridge @ own**2
    coefs[0, rows] = own
    return KernelSolution(coefs, machine.intercept_ - own @ means, float(objective), float(max(objective - bound, 0.0)))


def solve_task(K: Floats, labels: Ints, weights: Floats, task: Task, loss: KernelLoss) -> KernelSolution:
    sides = task.sides[labels]
    costs = task.loss.costs[sides].T * np.where(sides >= 0, weights, 0.0)
    if len(costs) > 1:
        return solve_multi_hinge(K, costs, loss == "squared_hinge")
    return _solve_binary(K, task.loss.signs[sides], costs[0], loss)
