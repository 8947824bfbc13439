"""The multi-hinge with a kernel, the thesis's (2.15), solved in the dual.

    minimise  1/2 sum_k |h_k|^2 + sum_ik costs[k, i] (f_k(x_i) + 1/(m-1))_+^q,   f_k = h_k + b_k,  sum_k f_k = 0

The dual has a variable ``0 <= a[k, i] <= costs[k, i]`` for each score and row, with ``h_k = -K (a_k - mean a)``.
For q = 2 the upper bound gives way to a ridge. The intercepts are the multipliers of its one constraint,
that all ``a_k`` have the same sum.

Splitting solves most problems, and comes near on the rest. Active-set rounds finish those.
Each round takes the variables that are free or most out of line, improves them by greedy coordinate steps
on an augmented Lagrangian, and then tries Newton steps on those that are still free. The coordinate steps
find out which bounds hold, and Newton's cope with the kernel's poor conditioning.
"""

from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from marginwise.solvers.kernel_splitting import splitting_steps
from marginwise.support.arrays import Floats, Ints
from marginwise.support.compiling import compiled
from marginwise.support.parallel import checkpoint

#: The duality gap to reach, relative to the objective.
TARGET = 1e-7
_MAX_ROUNDS = 300
#: Splitting reports at most this often. It gives up once the gap is small and two reports have not halved it.
_MOST_REPORTS, _SMALL_GAP = 30, 0.1
#: A round's Hessian is dense. These bound its memory, and the time to factorize it for Newton steps.
_MAX_VARIABLES = 6000
_MAX_NEWTON_VARIABLES = 4000
#: A round's Newton steps end once this many variables have met a bound.
_MAX_PINNED = 60
#: Above this relative gap the bounds are still unsettled, and Newton steps are wasted.
_NEWTON_GAP = 0.02
#: From this round on they are tried whatever the gap, since coordinate steps alone are evidently slow.
_NEWTON_ROUND = 10
#: In each round, runs of coordinate steps alternate with this many updates of the multipliers.
_SWEEPS = 10
#: A round takes this multiple of the number of free variables, and this many more.
_GROWTH = 1.2
_NEWCOMERS = 400
#: While the free variables fill less than this share of a round, all of them take part.
_FREE_SHARE = 0.8
# Relative to the kernel's scale:
#: The weight of the augmented Lagrangian's quadratic term.
_AUGMENTATION = 0.1
#: Less curvature than this is rounding error.
_LEAST_CURVATURE = 1e-12
#: Added to the diagonal, so that a singular kernel matrix has a Cholesky factor.
_NEWTON_RIDGE = 1e-9
#: A coordinate step that gains less than this share of the objective is not worth taking.
_LEAST_GAIN = 1e-20
#: Keeps a divisor from being 0.
_TINY = 1e-300
#: The low bits of a step's gain, which give way to its variable's number. They must hold `_MAX_VARIABLES`.
_INDEX_BITS = 0xFFFF


class KernelSolution(NamedTuple):
    coefs: Floats  # (scores, rows)
    intercepts: Floats
    objective: float
    gap: float


@compiled
def _descend(
    hessian: Floats, gradient: Floats, a: Floats, upper: Floats, step_sizes: Floats, n_steps: int, least_gain: float
) -> None:
    """Greedy coordinate descent in a box, until no step would gain ``least_gain``."""
    moved = 0
    change = 0.0
    for _ in range(n_steps):
        # One pass both applies the last step to the gradient and finds the best next one.
        best = np.int64(0)
        for v in range(a.size):
            gradient[v] += change * hessian[moved, v]
            step = -gradient[v] * step_sizes[v]
            step = step if step < upper[v] - a[v] else upper[v] - a[v]
            step = step if step > -a[v] else -a[v]
            # The bits of a positive float order as it does, and a maximum of integers vectorises.
            gain_bits = np.float64(-step * gradient[v]).view(np.int64)
            best = max(best, (gain_bits & ~_INDEX_BITS) | v)
        moved = int(best & _INDEX_BITS)
        if np.int64(best).view(np.float64) <= least_gain:
            return
        target = min(max(a[moved] - gradient[moved] * step_sizes[moved], 0.0), upper[moved])
        change = target - a[moved]
        a[moved] = target
    for v in range(a.size):
        gradient[v] += change * hessian[moved, v]


class _Dual:
    """The variables ``a`` (scores, rows), and the multipliers ``b``. Flat variable numbers run score by score."""

    def __init__(self, K: Floats, costs: Floats, squared: bool) -> None:
        self.m, self.n = costs.shape
        self.K = K
        self.costs = costs
        self.squared = squared
        if squared:
            self.upper = np.where(costs > 0, np.inf, 0.0)
            self.ridge = 0.5 / np.where(costs > 0, costs, 1.0)
        else:
            self.upper = costs
            self.ridge = np.zeros(costs.shape)
        self.a = np.zeros(costs.shape)
        self.b = np.zeros(self.m)
        # The constraint makes a constant in the kernel irrelevant. Coordinate steps do best with it removed.
        self.means = K.mean(axis=1)
        self.means -= self.means.mean() / 2
        centred_diagonal = float(np.mean(np.diag(K) - 2 * self.means))
        self.scale = max(centred_diagonal, _LEAST_CURVATURE * float(np.abs(np.diag(K)).max()), _TINY)
        self.augmentation = _AUGMENTATION * self.scale

    def centred_scores(self, coefs: Floats) -> Floats:
        """``coefs @ (K - means - means')``."""
        return coefs @ self.K - np.outer(coefs.sum(axis=1), self.means) - (coefs @ self.means)[:, None]

    def certify(self) -> tuple[KernelSolution, Floats]:
        """The primal point of the current variables with its gap, and the gradient of the Lagrangian."""
        offset = 1.0 / (self.m - 1)
        sums = self.a.sum(axis=1)
        # Scaling each score's variables down to the least sum makes them feasible.
        feasible = self.a * (sums.min() / np.where(sums > 0, sums, 1.0))[:, None]
        # Stacked, both sets of coefficients take one pass over K.
        both = np.vstack([a.mean(axis=0) - a for a in (self.a, feasible)])
        current_scores, scores = np.split(self.centred_scores(both), 2)
        coefs = both[self.m :]
        slack = np.maximum(scores + self.b[:, None] + offset, 0.0)
        half_norm = 0.5 * np.vdot(coefs, scores)
        objective = half_norm + np.vdot(self.costs, slack**2 if self.squared else slack)
        bound = offset * feasible.sum() - half_norm - 0.5 * np.vdot(self.ridge, feasible**2)
        intercepts = self.b - coefs @ self.means
        solution = KernelSolution(coefs, intercepts, float(objective), float(max(objective - bound, 0.0)))
        return solution, self.ridge * self.a - current_scores - self.b[:, None] - offset

    def hessian(self, chosen: Ints) -> Floats:
        """Of the augmented Lagrangian, on some variables, which are sorted."""
        scores, rows = np.divmod(chosen, self.n)
        hessian = self.K.take(rows, axis=0).take(rows, axis=1)
        hessian -= self.means[rows] - self.augmentation
        hessian -= self.means[rows, None]
        # The factor is -1 / m between two scores, and 1 - 1 / m within one.
        hessian *= -1.0 / self.m
        borders = np.searchsorted(scores, np.arange(self.m + 1))
        for start, stop in pairwise(borders):
            hessian[start:stop, start:stop] *= 1.0 - self.m
        hessian[np.diag_indices(chosen.size)] += self.ridge.flat[chosen]
        return hessian

    def imbalance(self) -> Floats:
        """By how much each score misses the constraint."""
        sums = self.a.sum(axis=1)
        return sums - sums.mean()

    def _working_set(self, gradient: Floats) -> Ints:
        """The variables for one round, sorted: the free ones, and those that most violate optimality."""
        a = self.a.ravel()
        upper = self.upper.ravel()
        is_free = (a > 0) & (a < upper)
        violation = np.where(is_free, np.abs(gradient), np.where(a > 0, gradient, -gradient))
        violation[upper == 0] = -np.inf
        size = min(int(_GROWTH * is_free.sum()) + _NEWCOMERS, int(np.count_nonzero(upper)), _MAX_VARIABLES)
        if is_free.sum() < _FREE_SHARE * size:
            violation[is_free] = np.inf
        return np.sort(np.argsort(-violation + _tie_breakers(a.size), kind="stable")[:size])

    def improve(self, gradient: Floats, least_gain: float, try_newton: bool) -> None:
        """One round, given the gradient of the Lagrangian."""
        a = self.a.ravel()  # a view
        gradient = (gradient + self.augmentation * self.imbalance()[:, None]).ravel()
        chosen = self._working_set(gradient)
        hessian = self.hessian(chosen)
        gradient = gradient[chosen]
        upper = self.upper.ravel()[chosen]
        scores = chosen // self.n
        step_sizes = 1.0 / np.maximum(hessian.diagonal(), _LEAST_CURVATURE * self.scale)
        for _ in range(_SWEEPS):
            checkpoint()
            values = a[chosen]
            _descend(hessian, gradient, values, upper, step_sizes, 2 * chosen.size, least_gain)
            a[chosen] = values
            shift = self.augmentation * self.imbalance()
            self.b -= shift
            gradient += shift[scores]
        if try_newton:
            self._newton(chosen, hessian, gradient)

    def _newton(self, chosen: Ints, hessian: Floats, gradient: Floats) -> None:
        """Move towards the optimum on the free variables, pinning those that meet a bound on the way."""
        a = self.a.ravel()  # a view
        upper = self.upper.ravel()
        free = np.flatnonzero((a[chosen] > 0) & (a[chosen] < upper[chosen]))
        if not 0 < free.size <= _MAX_NEWTON_VARIABLES:
            return
        variables = chosen[free]
        hessian = hessian.take(free, axis=0).take(free, axis=1)
        hessian[np.diag_indices(free.size)] += _NEWTON_RIDGE * self.scale
        try:
            factor = cho_factor(hessian.T, lower=True, overwrite_a=True, check_finite=False)
        except LinAlgError:
            return
        # Each constraint is a column: first the equal sums, and then each variable that is pinned at a bound.
        normals = np.eye(self.m)[variables // self.n] - 1.0 / self.m
        targets = -self.imbalance()
        responses = cho_solve(factor, normals, check_finite=False)
        unconstrained = -cho_solve(factor, gradient[free], check_finite=False)
        start = a[variables]
        moved = np.zeros(free.size)
        is_pinned = np.zeros(free.size, dtype=np.bool_)
        for _ in range(_MAX_PINNED):
            # The equal sums are m constraints of rank m - 1, hence least squares.
            multipliers = np.linalg.lstsq(normals.T @ responses, normals.T @ unconstrained - targets, rcond=1e-13)[0]
            step = np.where(is_pinned, 0.0, unconstrained - responses @ multipliers - moved)
            to_bound = np.where(step > 0, upper[variables] - start - moved, start + moved)
            ratios = np.maximum(to_bound, 0.0) / np.maximum(np.abs(step), _TINY)
            ratios[step == 0] = np.inf
            blocking = int(ratios.argmin())
            moved += min(ratios[blocking], 1.0) * step
            if ratios[blocking] >= 1.0:
                self.b -= multipliers[: self.m] - multipliers[: self.m].mean()
                break
            is_pinned[blocking] = True
            normal = np.zeros(free.size)
            normal[blocking] = 1.0
            normals = np.column_stack([normals, normal])
            responses = np.column_stack([responses, cho_solve(factor, normal, check_finite=False)])
            targets = np.append(targets, moved[blocking])
        a[variables] = np.clip(start + moved, 0.0, upper[variables])


def _tie_breakers(count: int) -> Floats:
    """Small fixed numbers that break ties evenly across the scores: multiples of the golden ratio, modulo 1."""
    return 1e-9 * (np.arange(count, dtype=np.float64) * 0.6180339887498949 % 1.0)


def _split(dual: _Dual) -> None:
    """Move the variables to where splitting ends."""
    centred_kernel = dual.K - dual.means
    centred_kernel -= dual.means[:, None]
    gaps = [np.inf, np.inf]
    for a, b in islice(splitting_steps(centred_kernel, dual.scale, dual.upper, dual.ridge), _MOST_REPORTS):
        dual.a, dual.b = a, b
        solution = dual.certify()[0]
        gaps.append(solution.gap / max(solution.objective, _TINY))
        if gaps[-1] <= TARGET or gaps[-3] / 2 < gaps[-1] < _SMALL_GAP:
            return


def solve_multi_hinge(K: Floats, costs: Floats, squared: bool) -> KernelSolution:
    """``costs`` is (scores, rows). Returns the point of least gap, which the caller must look at."""
    dual = _Dual(K, np.ascontiguousarray(costs), squared)
    _split(dual)
    best, gradient = dual.certify()
    for n_rounds in range(_MAX_ROUNDS):
        if best.gap <= TARGET * best.objective:
            break
        try_newton = best.gap < _NEWTON_GAP * best.objective or n_rounds >= _NEWTON_ROUND
        dual.improve(gradient, _LEAST_GAIN * best.objective, try_newton)
        solution, gradient = dual.certify()
        if solution.gap < best.gap:
            best = solution
    return best
