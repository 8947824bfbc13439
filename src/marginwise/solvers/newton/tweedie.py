"""The losses of a mean whose variance grows as a power of it: 1 is Poisson's law, 2 the gamma law."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from marginwise.solvers.newton.losses import Expansion, SmoothLoss
from marginwise.solvers.newton.poisson import LARGEST_SCORE, Poisson
from marginwise.support.arrays import Floats
from marginwise.support.deviances import unit_deviances


def excess_losses(pulls: Floats, limits: Floats | float, power: float) -> Floats:
    """What a loss sheds by going on straight beyond a limit on its pull, ``target * mean ** (1 - power)``."""
    ratios = np.maximum(pulls / limits, 1.0)
    return np.asarray(pulls * (ratios - 1 - np.log(ratios)) / (ratios * (power - 1)))


@dataclass(frozen=True)
class Tweedie:
    """Half the deviance, for a power above 1 and up to 2. The score is the logarithm of the mean.

    As under Huber's loss, no target pulls its score up by more than its limit.
    """

    targets: Floats
    weights: Floats
    power: float
    limits: Floats | float = np.inf

    @cached_property
    def _value_at_zero(self) -> float:
        is_used = np.broadcast_to(self.weights > 0, self.targets.shape)
        return float(np.vdot(self.weights, unit_deviances(np.where(is_used, self.targets, 1.0), 1.0, self.power))) / 2

    def expand(self, scores: Floats) -> Expansion:
        scores, falling, rising = scores.clip(-LARGEST_SCORE, LARGEST_SCORE), self.power - 1, 2 - self.power
        of_target, of_mean = np.expm1(-falling * scores), np.expm1(rising * scores)
        changes = self.targets * of_target / falling + (of_mean / rising if rising else scores)
        pulls, expected = self.targets * (1 + of_target), self.weights * (1 + of_mean)
        value = self._value_at_zero + float(np.vdot(self.weights, changes))
        is_wild, observed = pulls > self.limits, self.weights * np.minimum(pulls, self.limits)
        if is_wild.any():
            limits = np.broadcast_to(self.limits, pulls.shape)[is_wild]
            value -= float(self.weights[is_wild] @ excess_losses(pulls[is_wild], limits, self.power))
        # A straight part keeps the curvature that it starts with, so that Newton's steps stay short.
        return Expansion(value, expected - observed, falling * observed + rising * expected)

    def best_constants(self) -> Floats:
        return Poisson(self.targets, self.weights).best_constants()

    def dual_value(self, gradient: Floats) -> float:
        """It has no closed form."""
        return -np.inf


def deviance_loss(targets: Floats, weights: Floats, power: float, limits: Floats | float = np.inf) -> SmoothLoss:
    """For arrays (1, rows). Under Poisson's law a pull does not change with the score, and has no limit."""
    return Poisson(targets, weights) if power == 1 else Tweedie(targets, weights, power, limits)
