"""The losses of a mean whose variance grows as a power of it: 1 is Poisson's law, 2 the gamma law."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from marginwise.solvers.newton.losses import Expansion, SmoothLoss
from marginwise.solvers.newton.poisson import LARGEST_SCORE, Poisson
from marginwise.support.arrays import Floats
from marginwise.support.deviances import unit_deviances


@dataclass(frozen=True)
class Tweedie:
    """Half the deviance, for a power above 1 and up to 2. The score is the logarithm of the mean."""

    targets: Floats
    weights: Floats
    power: float

    @cached_property
    def _value_at_zero(self) -> float:
        is_used = np.broadcast_to(self.weights > 0, self.targets.shape)
        return float(np.vdot(self.weights, unit_deviances(np.where(is_used, self.targets, 1.0), 1.0, self.power))) / 2

    def expand(self, scores: Floats) -> Expansion:
        scores, falling, rising = scores.clip(-LARGEST_SCORE, LARGEST_SCORE), self.power - 1, 2 - self.power
        of_target, of_mean = np.expm1(-falling * scores), np.expm1(rising * scores)
        changes = self.targets * of_target / falling + (of_mean / rising if rising else scores)
        observed, expected = self.weights * self.targets * (1 + of_target), self.weights * (1 + of_mean)
        value = self._value_at_zero + float(np.vdot(self.weights, changes))
        return Expansion(value, expected - observed, falling * observed + rising * expected)

    def best_constants(self) -> Floats:
        return Poisson(self.targets, self.weights).best_constants()

    def dual_value(self, gradient: Floats) -> float:
        """It has no closed form."""
        return -np.inf


def deviance_loss(targets: Floats, weights: Floats, power: float) -> SmoothLoss:
    """Both arrays have the shape (1, rows)."""
    return Poisson(targets, weights) if power == 1 else Tweedie(targets, weights, power)
