"""Proportional odds: a row is above the k-th of some ordered levels with log-odds ``score - thresholds[k]``.

Minus the logarithm of a level's probability is the logistic loss of being above the threshold below it, plus that of
not being above its own, plus a part that depends on the distance between the two alone.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space
from scipy.special import logit

from marginwise.solvers.newton.losses import Expansion, Logistic
from marginwise.support.arrays import Floats, Ints, sum_by
from marginwise.support.newton import Quadratic, newton

#: Each level has this share of the weight more, at a score of 0, so that one with no rows keeps finite thresholds.
_PRIOR = 1e-8
#: The last step promises less than this, which is so far below the prior that it cannot make two thresholds cross.
_LAST_GAIN = 1e-10


@dataclass(frozen=True)
class Cumulative:
    """The loss at fixed thresholds. Each row has a few logistic parts, which differ in their ``offsets``."""

    parts: Logistic  # its targets and weights have the shape (parts, rows)
    offsets: Floats
    constant: float = 0.0

    @classmethod
    def of_ranks(cls, ranks: Ints, shares: Floats, thresholds: Floats) -> "Cumulative":
        """For each row's level, counted from 0."""
        sides = np.array([ranks - 1, ranks])
        exists = (sides >= 0) & (sides < thresholds.size)
        offsets = thresholds[sides.clip(0, thresholds.size - 1)]
        between = sum_by(ranks, shares, thresholds.size + 1)[1:-1] @ _distance_losses(np.diff(thresholds))
        return cls(Logistic(np.array([[1.0], [0.0]]), shares * exists), offsets, float(between))

    @classmethod
    def of_probabilities(cls, proba: Floats, weights: Floats, thresholds: Floats) -> "Cumulative":
        """Its expectation under these probabilities (levels, rows), up to a constant."""
        beside = proba[:-1] + proba[1:]
        return cls(Logistic(proba[1:] / np.maximum(beside, 1e-300), weights * beside), thresholds[:, None])

    def by_part(self, scores: Floats) -> Expansion:
        return self.parts.expand(scores - self.offsets)

    def expand(self, scores: Floats) -> Expansion:
        value, gradient, curvature, _ = self.by_part(scores)
        return Expansion(value + self.constant, gradient.sum(axis=0)[None], curvature.sum(axis=0)[None])

    def best_constants(self) -> Floats:
        def expand(constant: Floats) -> Quadratic:
            value, gradient, curvature, _ = self.expand(np.full((1, self.parts.weights.shape[1]), constant))
            return Quadratic.of(value, gradient.sum(axis=1), curvature.sum(axis=1, keepdims=True) + 1e-12)

        return newton(expand, np.zeros(1), 1e-9)

    def dual_value(self, gradient: Floats) -> float:
        """It has no closed form."""
        return -np.inf


def _distance_losses(distances: Floats) -> Floats:
    return np.asarray(-np.log(-np.expm1(-distances)))


def marginal_thresholds(ranks: Ints, shares: Floats, n_levels: int) -> Floats:
    """The best for a score of 0."""
    totals = sum_by(ranks, shares, n_levels) + _PRIOR
    return np.asarray(logit(totals.cumsum()[:-1] / totals.sum()))


def best_thresholds(scores: Floats, ranks: Ints, shares: Floats, start: Floats, moves: Floats | None = None) -> Floats:
    """For these scores (1, rows). They may leave the ``start`` only along the columns of ``moves``, if given."""
    n_levels, basis = start.size + 1, np.eye(start.size) if moves is None else moves
    scores = np.append(scores, np.zeros(n_levels))
    ranks, shares = np.append(ranks, np.arange(n_levels)), np.append(shares, np.full(n_levels, _PRIOR))
    inner, sides = sum_by(ranks, shares)[1:-1], np.array([ranks - 1, ranks]).clip(0, n_levels - 2).ravel()
    differences = np.diff(np.eye(start.size), axis=0)

    def expand(steps: Floats) -> Quadratic:
        thresholds = start + basis @ steps
        if (np.diff(thresholds) <= 0).any():
            return Quadratic.of(np.inf, steps, np.eye(steps.size))
        loss = Cumulative.of_ranks(ranks, shares, thresholds)
        parts, odds = loss.by_part(scores), 1 / np.expm1(np.minimum(np.diff(thresholds), 700.0))
        gradient = -sum_by(sides, parts.gradient.ravel()) - (inner * odds) @ differences
        hessian = np.diag(sum_by(sides, parts.curvature.ravel()) + 1e-14)
        hessian += (differences.T * (inner * odds * (1 + odds))) @ differences
        return Quadratic.of(parts.value + loss.constant, gradient @ basis, basis.T @ hessian @ basis)

    return start + basis @ newton(expand, np.zeros(basis.shape[1]), _LAST_GAIN)


class ProportionalOdds:
    """The loss at the thresholds that are best for the scores. It remembers the last ones, to start from.

    The scores' level is left to the intercept: the thresholds keep the weighted mean that they start with. The
    curvature is that at fixed thresholds, which is an upper bound.
    """

    def __init__(self, ranks: Ints, shares: Floats, start: Floats) -> None:
        self._ranks, self._shares, self._thresholds = ranks, shares, start
        self._moves = null_space(1 / (1 + np.cosh(start))[None])  # Each weighs as the logistic density there.

    def expand(self, scores: Floats) -> Expansion:
        self._thresholds = best_thresholds(scores, self._ranks, self._shares, self._thresholds, self._moves)
        return Cumulative.of_ranks(self._ranks, self._shares, self._thresholds).expand(scores)

    def best_constants(self) -> Floats:
        return np.zeros(1)

    def dual_value(self, gradient: Floats) -> float:
        """It has no closed form."""
        return -np.inf
