"""The multi-hinge with a kernel, the thesis's (2.15), solved in the dual.

    minimise  1/2 sum_k |h_k|^2 + sum_ik costs[k, i] (f_k(x_i) + 1/(m-1))_+^q,   f_k = h_k + b_k,  sum_k f_k = 0

The dual has a variable ``0 <= a[k, i] <= costs[k, i]`` for each score and row, with ``h_k = -K (a_k - mean a)``.
For q = 2 the upper bound gives way to a ridge. The intercepts are the multipliers of its one constraint,
that all ``a_k`` have the same sum.

Each round takes the variables that are free or most out of line, improves them by greedy coordinate steps
on an augmented Lagrangian, and then tries Newton steps on those that are still free. The coordinate steps
find out which bounds hold, and Newton's cope with the kernel's poor conditioning.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from marginwise.solvers.simplex.compiled.jit import kernel
from marginwise.support.arrays import Floats, Ints
from marginwise.support.parallel import checkpoint

#: The duality gap to reach, relative to the objective.
TARGET = 1e-7
_ROUNDS = 300
_MOST_VARIABLES = 6000
_MOST_NEWTON = 4000
_MOST_PINS = 60
#: Above this relative gap the bounds are still unsettled, and Newton steps are wasted.
_NEAR = 0.02
_SWEEPS, _NEWCOMERS = 10, 400


class KernelSolution(NamedTuple):
    coefs: Floats  # (scores, rows)
    intercepts: Floats
    objective: float
    gap: float


@kernel
def _descend(
    hessian: Floats, gradient: Floats, a: Floats, upper: Floats, curvature: Floats, steps: int, least: float
) -> None:
    """Greedy coordinate descent in a box, until no step would gain ``least``."""
    moved, change = 0, 0.0
    for _ in range(steps):
        best = np.int64(0)
        for v in range(a.size):
            gradient[v] += change * hessian[moved, v]
            step = -gradient[v] * curvature[v]
            step = step if step < upper[v] - a[v] else upper[v] - a[v]
            step = step if step > -a[v] else -a[v]
            # The bits of a positive float order as it does. Its last bits give way to the variable's number.
            best = max(best, (np.float64(-step * gradient[v]).view(np.int64) & ~0xFFFF) | v)
        moved = int(best & 0xFFFF)
        if np.int64(best).view(np.float64) <= least:
            return
        target = min(max(a[moved] - gradient[moved] * curvature[moved], 0.0), upper[moved])
        change, a[moved] = target - a[moved], target
    for v in range(a.size):
        gradient[v] += change * hessian[moved, v]


class _Dual:
    def __init__(self, K: Floats, costs: Floats, squared: bool) -> None:
        self.m, self.n = costs.shape
        self.K, self.costs, self.squared = K, costs, squared
        self.upper = np.where(costs > 0, np.inf, 0.0) if squared else costs
        self.ridge = squared * 0.5 / np.where(costs > 0, costs, 1.0)
        self.a, self.b = np.zeros(costs.shape), np.zeros(self.m)
        # The constraint makes a constant in the kernel irrelevant. Coordinate steps do best with it removed.
        self.means = K.mean(axis=1)
        self.means -= self.means.mean() / 2
        self.scale = max(float(np.mean(np.diag(K) - 2 * self.means)), 1e-12 * float(np.abs(np.diag(K)).max()), 1e-300)
        self.stiffness = 0.1 * self.scale

    def centred_scores(self, coefs: Floats) -> Floats:
        """``coefs @ (K - means - means')``."""
        return coefs @ self.K - np.outer(coefs.sum(axis=1), self.means) - (coefs @ self.means)[:, None]

    def certify(self) -> tuple[KernelSolution, Floats]:
        """The primal point of the current variables with its gap, and the gradient of the Lagrangian."""
        offset, sums = 1.0 / (self.m - 1), self.a.sum(axis=1)
        # Scaling each score's variables down to the least sum makes them feasible.
        feasible = self.a * (sums.min() / np.where(sums > 0, sums, 1.0))[:, None]
        coefs = np.vstack([a.mean(axis=0) - a for a in (self.a, feasible)])
        own, other = np.split(self.centred_scores(coefs), 2)
        slack = np.maximum(other + self.b[:, None] + offset, 0.0)
        half_norm = 0.5 * np.vdot(coefs[self.m :], other)
        objective = half_norm + np.vdot(self.costs, slack**2 if self.squared else slack)
        bound = offset * feasible.sum() - half_norm - 0.5 * np.vdot(self.ridge, feasible**2)
        intercepts = self.b - coefs[self.m :] @ self.means
        solution = KernelSolution(coefs[self.m :], intercepts, float(objective), float(max(objective - bound, 0.0)))
        return solution, self.ridge * self.a - own - self.b[:, None] - offset

    def hessian(self, chosen: Ints) -> Floats:
        """Of the augmented Lagrangian, on some variables, which are sorted."""
        scores, rows = np.divmod(chosen, self.n)
        hessian = self.K.take(rows, axis=0).take(rows, axis=1)
        hessian -= self.means[rows] - self.stiffness
        hessian -= self.means[rows, None]
        hessian *= -1.0 / self.m
        borders = np.searchsorted(scores, np.arange(self.m + 1))
        for start, stop in pairwise(borders):
            hessian[start:stop, start:stop] *= 1.0 - self.m
        hessian[np.diag_indices(chosen.size)] += self.ridge.flat[chosen]
        return hessian

    def imbalance(self) -> Floats:
        sums = self.a.sum(axis=1)
        return sums - sums.mean()

    def improve(self, gradient: Floats, least: float, is_near: bool) -> None:
        gradient = (gradient + self.stiffness * self.imbalance()[:, None]).ravel()
        a, upper = self.a.ravel(), self.upper.ravel()
        is_free = (a > 0) & (a < upper)
        urgency = np.where(is_free, np.abs(gradient), np.where(a > 0, gradient, -gradient))
        urgency[upper == 0] = -np.inf
        size = min(int(1.2 * is_free.sum()) + _NEWCOMERS, int(np.count_nonzero(upper)), _MOST_VARIABLES)
        if is_free.sum() < 0.8 * size:
            urgency[is_free] = np.inf
        chosen = np.sort(np.argsort(-urgency + 1e-9 * _scatter(a.size), kind="stable")[:size])
        hessian, gradient, scores = self.hessian(chosen), gradient[chosen], chosen // self.n
        curvature = 1.0 / np.maximum(hessian.diagonal(), 1e-12 * self.scale)
        for _ in range(_SWEEPS):
            checkpoint()
            part = a[chosen]
            _descend(hessian, gradient, part, upper[chosen], curvature, 2 * size, least)
            a[chosen] = part
            shift = self.stiffness * self.imbalance()
            self.b -= shift
            gradient += shift[scores]
        if is_near:
            self._newton(chosen, hessian, gradient)

    def _newton(self, chosen: Ints, hessian: Floats, gradient: Floats) -> None:
        """Move towards the optimum on the free variables, dropping those that meet a bound on the way."""
        a, upper = self.a.ravel(), self.upper.ravel()
        free = np.flatnonzero((a[chosen] > 0) & (a[chosen] < upper[chosen]))
        if not 0 < free.size <= _MOST_NEWTON:
            return
        variables, gradient, hessian = chosen[free], gradient[free], hessian.take(free, axis=0).take(free, axis=1)
        hessian[np.diag_indices(free.size)] += 1e-9 * self.scale
        try:
            factor = cho_factor(hessian.T, lower=True, overwrite_a=True, check_finite=False)
        except LinAlgError:
            return
        # Each constraint is a column: first the equal sums, and then each variable that is pinned at a bound.
        normals = np.eye(self.m)[variables // self.n] - 1.0 / self.m
        responses = cho_solve(factor, normals, check_finite=False)
        newton = -cho_solve(factor, gradient, check_finite=False)
        targets, start, moved = -self.imbalance(), a[variables], np.zeros(free.size)
        is_pinned = np.zeros(free.size, dtype=np.bool_)
        for _ in range(_MOST_PINS):
            multipliers = np.linalg.lstsq(normals.T @ responses, normals.T @ newton - targets, rcond=1e-13)[0]
            step = np.where(is_pinned, 0.0, newton - responses @ multipliers - moved)
            room = np.where(step > 0, upper[variables] - start - moved, start + moved)
            reach = np.maximum(room, 0.0) / np.maximum(np.abs(step), 1e-300) + 2.0 * (step == 0)
            blocking = int(reach.argmin())
            moved += min(reach[blocking], 1.0) * step
            if reach[blocking] >= 1.0:
                self.b -= multipliers[: self.m] - multipliers[: self.m].mean()
                break
            is_pinned[blocking] = True
            normal = (np.arange(free.size) == blocking).astype(np.float64)
            normals = np.column_stack([normals, normal])
            responses = np.column_stack([responses, cho_solve(factor, normal, check_finite=False)])
            targets = np.append(targets, moved[blocking])
        a[variables] = np.clip(start + moved, 0.0, upper[variables])


def _scatter(count: int) -> Floats:
    """Fixed numbers that break ties evenly across the scores."""
    return np.arange(count, dtype=np.float64) * 0.6180339887498949 % 1.0


def solve_multi_hinge(K: Floats, costs: Floats, squared: bool) -> KernelSolution:
    """``costs`` is (scores, rows). Returns the point of least gap, which the caller must look at."""
    dual = _Dual(K, np.ascontiguousarray(costs), squared)
    best, gradient = dual.certify()
    for attempt in range(_ROUNDS):
        if best.gap <= TARGET * best.objective:
            break
        dual.improve(gradient, 1e-20 * best.objective, best.gap < _NEAR * best.objective or attempt >= 10)
        solution, gradient = dual.certify()
        best = min(best, solution, key=lambda one: one.gap)
    return best
