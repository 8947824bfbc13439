"""Proximal Newton steps for

    minimise  loss(coefs' values)  +  sum_jk  l1_j |coefs_jk| + ridge_j coefs_jk^2 / 2

``values`` is (features, rows), and ``coefs`` (features, outputs). An intercept is a feature with no penalty, and a
feature may be held to one sign. Each step minimises the loss's quadratic model, and a line search makes it safe.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from marginwise.solvers.newton.hessians import HessianCache, Values, combine, correlate
from marginwise.solvers.newton.losses import Expansion, SmoothLoss
from marginwise.solvers.newton.quadratics import minimise_stored
from marginwise.solvers.newton.signs import Signs, usable_slopes
from marginwise.support.arrays import Floats, Matrix
from marginwise.support.compiling import compiled
from marginwise.support.parallel import checkpoint

_MOST_STEPS = 100
#: The line search accepts a step that gains this share of what the slope promises.
_SUFFICIENT = 0.1
_SHORTEST_STEP = 1e-12


class Penalty(NamedTuple):
    l1: Floats
    ridge: Floats
    signs: Signs | None = None

    def of(self, coefs: Floats) -> float:
        return _penalty_of(self.l1, self.ridge, coefs)


@compiled
def _penalty_of(l1: Floats, ridge: Floats, coefs: Floats) -> float:
    total = 0.0
    for j in range(len(coefs)):
        for coef in coefs[j]:
            total += l1[j] * abs(coef) + ridge[j] * coef * coef / 2
    return total


class Iterate(NamedTuple):
    coefs: Floats
    scores: Floats
    expansion: Expansion

    @classmethod
    def at(cls, coefs: Floats, values: Values | Matrix, loss: SmoothLoss) -> "Iterate":
        scores = combine(coefs, values)
        return cls(coefs, scores, loss.expand(scores))


#: From an iterate to a step, and the objective's slope along it.
Direction = Callable[[Iterate], tuple[Floats, float]]


def _direction(values: Values, penalty: Penalty, cache: HessianCache, iterate: Iterate) -> tuple[Floats, float]:
    """The step to the optimum of the quadratic model, and the objective's slope along it."""
    slopes = correlate(values, iterate.expansion.gradient) + penalty.ridge[:, None] * iterate.coefs
    # With one output a variable costs too little to be worth leaving out.
    is_free = (iterate.coefs != 0) | (np.abs(slopes) >= penalty.l1[:, None]) | (slopes.shape[1] == 1)
    outputs, features = np.nonzero(is_free.T)
    old, slopes, l1 = iterate.coefs[features, outputs], slopes[features, outputs], penalty.l1[features]
    new = old.copy()
    for block, hessian in cache.blocks(values, iterate.expansion, outputs, features):
        own = features[block]
        signs = penalty.signs and Signs(penalty.signs.low[own], penalty.signs.high[own])
        ridge = penalty.ridge[own] + 1e-14
        new[block] = minimise_stored(
            hessian, ridge, slopes[block], old[block], l1[block], signs, is_rough=cache.is_rough
        )
    step = np.zeros(iterate.coefs.shape)
    step[features, outputs] = new - old
    return step, float(slopes @ (new - old) + l1 @ (np.abs(new) - np.abs(old)))


def line_search(
    loss: SmoothLoss, moves: Floats, penalty: Penalty, iterate: Iterate, step: Floats, slope: float
) -> Iterate:
    """Halve the step, which ``moves`` the scores, until it gains enough. A whole one can diverge."""
    objective = iterate.expansion.value + penalty.of(iterate.coefs)
    rounding = 1e-14 * abs(objective)
    length = 1.0
    while length > _SHORTEST_STEP:
        coefs, scores = iterate.coefs + length * step, iterate.scores + length * moves
        expansion = loss.expand(scores)
        if expansion.value + penalty.of(coefs) <= objective + _SUFFICIENT * length * slope + rounding:
            return Iterate(coefs, scores, expansion)
        length /= 2
    return iterate


def descend(
    loss: SmoothLoss, values: Values, penalty: Penalty, iterate: Iterate, tolerance: float, direction: Direction
) -> Iterate:
    """Take steps up to and including the first that promises a gain of less than ``tolerance``."""
    for _ in range(_MOST_STEPS):
        checkpoint()
        step, slope = direction(iterate)
        previous, iterate = iterate, line_search(loss, combine(step, values), penalty, iterate, step, slope)
        if -slope / 2 <= tolerance or iterate is previous:
            break
    return iterate


def minimise(
    loss: SmoothLoss, values: Values, penalty: Penalty, iterate: Iterate, tolerance: float, cache: HessianCache
) -> Iterate:
    return descend(loss, values, penalty, iterate, tolerance, partial(_direction, values, penalty, cache))


def duality_gap(loss: SmoothLoss, slopes: Floats, penalty: Penalty, iterate: Iterate, excess: float = 1.0) -> float:
    """By how much the objective may exceed its optimum, also over further features that are now 0.

    ``slopes`` are the loss's, in the coefficients. ``excess`` is the largest ratio, among the further features, of a
    slope to its l1 penalty. The dual point is the gradient, shrunk until it meets the constraints of all features
    that have an l1 penalty but no ridge.
    """
    slopes = np.abs(usable_slopes(penalty.signs, slopes))
    shrink, conjugate = _penalty_conjugate(slopes, penalty.l1, penalty.ridge, iterate.coefs, excess)
    value, gradient = iterate.expansion.value, iterate.expansion.gradient
    dual = loss.dual_value(gradient / shrink)
    if dual == -np.inf:  # The tangent gives the conjugate at the gradient, and convexity bounds it from there to 0.
        dual = (value - float(np.vdot(gradient, iterate.scores))) / shrink
    return max(value + penalty.of(iterate.coefs) - (dual - conjugate), 0.0)


@compiled
def _penalty_conjugate(slopes: Floats, l1: Floats, ridge: Floats, coefs: Floats, excess: float) -> tuple[float, float]:
    """By how much the absolute ``slopes`` must shrink for the conjugate to be finite, and its value there."""
    shrink, conjugate = max(1.0, excess), 0.0
    for j in range(len(slopes)):
        if ridge[j] == 0 and l1[j] > 0:
            for slope in slopes[j]:
                shrink = max(shrink, slope / l1[j])
    for j in range(len(slopes)):
        for k in range(slopes.shape[1]):
            if ridge[j] > 0:
                conjugate += max(slopes[j, k] / shrink - l1[j], 0.0) ** 2 / (2 * ridge[j])
            elif l1[j] == 0:  # Its slope is 0 only to rounding. This allows for an optimum twice as far out.
                conjugate += slopes[j, k] * (1 + 2 * abs(coefs[j, k]))
    return shrink, conjugate
