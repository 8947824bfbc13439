"""An active-set Newton method for the rows and columns of a hinge `Problem`, with each hinge squared:

    minimise  sum_r cost_r (offset_r - z_r . t)_+^2  +  alpha sum_j penalty_j |t_j|

While the same rows fall short of their offset and the coefficients keep their signs, this is a quadratic. Each
step minimises that quadratic. The loss has no kink, so the path is continuous and columns enter one by one.

The dual is ``u = 2 cost (offset - Z t)_+``. If ``|Z'u| <= alpha * penalty``, no objective is below
``offset . u - sum_r u_r^2 / (4 cost_r)``.
"""

from collections import Counter

import numpy as np
from scipy.linalg import LinAlgError, cholesky, solve_triangular
from scipy.optimize import brentq

from marginwise.solvers.simplex.certificate import NewtonPoint
from marginwise.solvers.simplex.problem import Problem
from marginwise.support.arrays import Floats, Ints, Mask
from marginwise.support.parallel import checkpoint

#: A slope below this share of the dual's largest possible sum is rounding error.
_TOLERANCE = 1e-13
#: A few steps are the rule. After this many the point is returned as it is, for its gap to be judged.
_MOST_STEPS = 500
#: A step admits this many columns, and a quarter as many as are active. More would mostly be dropped again.
_ENTERING = 8
#: The Hessian's diagonal is raised by this share. Dependent columns then give a long step, which drops one.
_DAMPING = 1e-9
#: Columns whose slopes agree to this relative precision are taken for copies.
_TIE = 1e-10
#: Subtracting rows from the Hessian loses digits. It is summed afresh if its diagonal falls to this share.
_CANCELLATION = 1e-3
_ENTRIES_AT_ONCE = 1 << 18


class SquaredHingeSolver:
    """Solves one problem at any alphas, each time starting from the last solution."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.work: Counter[str] = Counter()
        self._tolerance = _TOLERANCE * float(problem.cost @ problem.offset)
        self._means = _feature_means(problem)
        # The active columns, which begin with the intercepts.
        self._columns: Ints = problem.unpenalized
        self._coefs = np.zeros(self._columns.size)
        self._price()
        # The Hessian in the active columns, summed over the rows that fall short.
        self._is_short: Mask = self._residuals > 0
        self._hessian = self._gram(np.flatnonzero(self._is_short))
        for _ in range(_MOST_STEPS):
            if np.abs(self._correlations[self._columns]).max() <= self._tolerance:
                break
            self._step(0.0)
        #: The least alpha at which only the intercepts are nonzero.
        self.top_alpha = float(self._entry_alphas().max())

    def solve(self, alpha: float) -> NewtonPoint:
        """The optimum at ``alpha``. Decreasing order is fastest."""
        for _ in range(_MOST_STEPS):
            checkpoint()
            entering = self._entering(alpha)
            if not entering.size and self._is_stationary(alpha):
                break
            self._admit(entering)
            self._step(alpha)
        return self._point(alpha)

    def _price(self) -> None:
        """One pass over the data: the residuals, the dual, and how hard it pulls on each column."""
        self._residuals = self.problem.residuals(self._columns, self._coefs)
        self.dual = 2 * self.problem.cost * np.maximum(self._residuals, 0.0)
        self._correlations = self.problem.correlations(self.dual)
        # The same for centred features. A yes-or-no column and its opposite then tie even while the intercept is off.
        by_direction = self._correlations.reshape(-1, self._means.size)
        self._pulls = (by_direction - by_direction[:, -1:] * self._means).ravel()
        self.work["passes"] += 1

    def _entry_alphas(self) -> Floats:
        """For each penalized column, the least alpha at which the dual meets its constraint."""
        penalty = self.problem.penalty
        pulls = np.maximum(np.abs(self._pulls) - self._tolerance, 0.0)
        return np.asarray(np.divide(pulls, penalty, out=np.zeros(penalty.size), where=penalty > 0))

    def _is_stationary(self, alpha: float) -> bool:
        held = alpha * self.problem.penalty[self._columns] * np.sign(self._coefs)
        return bool(np.abs(self._correlations[self._columns] - held).max() <= self._tolerance)

    def _entering(self, alpha: float) -> Ints:
        """The inactive columns that break their constraints most. Of copies, only one is ever active."""
        penalty = self.problem.penalty
        is_active = np.zeros(penalty.size, dtype=np.bool_)
        is_active[self._columns] = True
        columns = np.flatnonzero((self._entry_alphas() > alpha) | (is_active & (penalty > 0)))
        pulls = np.abs(self._pulls[columns]) / penalty[columns]
        order = np.argsort(-pulls, kind="stable")
        columns, pulls = columns[order], pulls[order]
        # Pulls are only known to rounding, which is far below the tolerance.
        precision = _TIE * pulls + 0.1 * self._tolerance / penalty[columns]
        tie = np.cumsum(-np.diff(pulls, prepend=np.inf) > precision)
        # Each tie is led by an active column if it has one, and else by its first.
        order = np.lexsort((columns, ~is_active[columns], tie))
        leaders = columns[order[np.unique(tie[order], return_index=True)[1]]]
        return leaders[~is_active[leaders]][: _ENTERING + self._columns.size // 4]

    def _admit(self, entering: Ints) -> None:
        if not entering.size:
            return
        n_active = self._columns.size
        self._columns = np.append(self._columns, entering)
        self._coefs = np.append(self._coefs, np.zeros(entering.size))
        rows = np.flatnonzero(self._is_short)
        # On sparse data a pass for each new column reads less than a dense block of the active ones.
        if entering.size * self.problem.entries < rows.size * self._columns.size:
            products = np.array([self._products(column) for column in entering])
        else:
            products = self._gram(rows, n_active)
        self._hessian = np.pad(self._hessian, (0, entering.size))
        self._hessian[n_active:] = products
        self._hessian[:, n_active:] = products.T

    def _products(self, column: int) -> Floats:
        """One column's row of the Hessian."""
        problem = self.problem
        return problem.correlations(2 * problem.cost * self._is_short * _values(problem, column))[self._columns]

    def _gram(self, rows: Ints, first: int = 0) -> Floats:
        """What these rows add to the Hessian, from its ``first`` row on."""
        gram = np.zeros((self._columns.size - first, self._columns.size))
        size = 1 + _ENTRIES_AT_ONCE // self._columns.size
        for start in range(0, rows.size, size):
            part = rows[start : start + size]
            block = self.problem.block(part, self._columns) * np.sqrt(2 * self.problem.cost[part, None])
            gram += block[:, first:].T @ block
        return gram

    def _update_hessian(self) -> None:
        """Add and subtract the rows that have crossed their offset."""
        is_short = self._residuals > 0
        joining = np.flatnonzero(is_short & ~self._is_short)
        leaving = np.flatnonzero(self._is_short & ~is_short)
        self._is_short = is_short
        if joining.size:
            self._hessian += self._gram(joining)
        if leaving.size:
            before = self._hessian.diagonal().copy()
            self._hessian -= self._gram(leaving)
            if (self._hessian.diagonal() < _CANCELLATION * before).any():
                self._sum_hessian_afresh()

    def _sum_hessian_afresh(self) -> None:
        self._hessian = self._gram(np.flatnonzero(self._is_short))
        self.work["refactorizations"] += 1

    def _damped_factor(self) -> Floats:
        """The lower Cholesky factor. The tolerance serves a column that is 0 on all rows that fall short."""
        damped = self._hessian.copy()
        np.fill_diagonal(damped, (1 + _DAMPING) * damped.diagonal() + _DAMPING * self._tolerance)
        return np.asarray(cholesky(damped.T, lower=True, overwrite_a=True, check_finite=False))

    def _step(self, alpha: float) -> None:
        """Move towards the optimum of the present quadratic, and drop the columns that reach 0."""
        self._update_hessian()
        penalty = self.problem.penalty[self._columns]
        correlations = self._correlations[self._columns]
        # A column that has just entered moves the way it is pulled. An intercept has no sign to keep.
        signs = np.sign(np.where(self._coefs != 0, self._coefs, self._pulls[self._columns])) * (penalty > 0)
        held = alpha * penalty * signs
        try:
            factor = self._damped_factor()
        except LinAlgError:  # The rounding of many updates has outgrown the damping.
            self._sum_hessian_afresh()
            factor = self._damped_factor()
        step = _step_within_signs(factor, correlations - held, self._coefs, signs)
        self._coefs = self._coefs + self._step_length(step, float(held @ step)) * step
        kept = np.flatnonzero((self._coefs != 0) | (penalty == 0))
        if kept.size < self._columns.size:
            self._columns = self._columns[kept]
            self._coefs = self._coefs[kept]
            self._hessian = self._hessian.take(kept, axis=0).take(kept, axis=1)
        self._price()

    def _step_length(self, step: Floats, penalty_change: float) -> float:
        """The whole step if that lowers the objective, and else the best part of it."""
        cost = self.problem.cost
        before = self._residuals
        after = self.problem.residuals(self._columns, self._coefs + step)
        if cost @ (np.maximum(after, 0.0) ** 2 - np.maximum(before, 0.0) ** 2) + penalty_change < 0:
            return 1.0
        moves = after - before

        def slope(length: float) -> float:
            return float(2 * (cost * moves) @ np.maximum(before + length * moves, 0.0) + penalty_change)

        # Close to the optimum these sums are all rounding error, and the quadratic is exact.
        if np.array_equal(after > 0, before > 0) or slope(0.0) >= 0 or slope(1.0) <= 0:
            return 1.0
        return float(brentq(slope, 0.0, 1.0, xtol=1e-300, rtol=1e-10, disp=False))

    def _point(self, alpha: float) -> NewtonPoint:
        problem = self.problem
        # Shrinking the dual makes it feasible, if the steps ran out before it was.
        least_alpha = self._entry_alphas().max()
        dual = self.dual if least_alpha <= alpha else self.dual * alpha / least_alpha
        return NewtonPoint(
            alpha=alpha,
            columns=self._columns,
            coefs=self._coefs,
            loss=float(problem.cost @ np.maximum(self._residuals, 0.0) ** 2),
            budget=float(problem.penalty[self._columns] @ np.abs(self._coefs)),
            bound=float(problem.offset @ dual - dual @ (dual / problem.cost) / 4),
        )


def _values(problem: Problem, column: int) -> Floats:
    """``Z[:, column]``."""
    return problem.offset - problem.residuals(np.array([column]), np.ones(1))


def _feature_means(problem: Problem) -> Floats:
    """Over the rows that the first direction moves. The last feature is the intercept."""
    width = problem.n_features
    sums = problem.correlations(problem.cost * _values(problem, width - 1))[:width]
    return sums / sums[-1] if sums[-1] > 0 else np.zeros(width)


def _step_within_signs(factor: Floats, pull: Floats, coefs: Floats, signs: Floats) -> Floats:
    """Head for the least ``|factor' step|^2 / 2 - pull . step``. A coefficient that reaches 0 stays there.

    In the coordinates ``factor' step`` the quadratic is round. Holding a coefficient still is a projection there,
    which saves factorizing again.
    """
    step = np.zeros(coefs.size)
    is_held = np.zeros(coefs.size, dtype=np.bool_)
    remaining = solve_triangular(factor, pull, lower=True, check_finite=False)
    barred = np.empty((coefs.size, 0))  # an orthonormal basis of the moves that would change a held coefficient
    while True:
        direction = solve_triangular(factor, remaining, lower=True, trans="T", check_finite=False)
        direction[is_held] = 0.0
        shrinking = np.flatnonzero(direction * signs < 0)
        lengths = np.maximum(-(coefs + step)[shrinking] / direction[shrinking], 0.0)
        if not shrinking.size or lengths.min() > 1:
            return np.asarray(step + direction)
        length = lengths.min()
        stopped = shrinking[lengths == length]
        step += length * direction
        step[stopped] = -coefs[stopped]
        is_held[stopped] = True

        units = np.zeros((coefs.size, stopped.size))
        units[stopped, np.arange(stopped.size)] = 1.0
        normals = solve_triangular(factor, units, lower=True, check_finite=False)
        for _ in range(2):  # The second round removes the rounding error of the first.
            normals -= barred @ (barred.T @ normals)
        normals = np.linalg.qr(normals)[0]
        barred = np.hstack([barred, normals])
        remaining = (1 - length) * (remaining - normals @ (normals.T @ remaining))
