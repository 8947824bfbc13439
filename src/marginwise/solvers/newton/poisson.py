"""The Poisson loss, whose score is the logarithm of a mean."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from marginwise.solvers.newton.losses import Expansion
from marginwise.support.arrays import Floats

#: A trial step may go so far that the mean would overflow. Its loss is then large enough to turn it down.
LARGEST_SCORE = 50.0


@dataclass(frozen=True)
class Poisson:
    """Half the deviance. The targets need only be at least 0, which makes it a quasi-likelihood."""

    targets: Floats
    weights: Floats

    def _entropy(self, means: Floats) -> float:
        return float(((means - xlogy(means, means)) * self.weights).sum())

    @cached_property
    def _least_value(self) -> float:
        return self._entropy(self.targets)

    @cached_property
    def _weighted_targets(self) -> Floats:
        return self.weights * self.targets

    def expand(self, scores: Floats) -> Expansion:
        scores = np.minimum(scores, LARGEST_SCORE)
        curvature = self.weights * np.exp(scores)
        value = curvature.sum() - np.vdot(self._weighted_targets, scores) - self._least_value
        return Expansion(float(value), curvature - self._weighted_targets, curvature)

    def best_constants(self) -> Floats:
        return np.log(np.maximum(self._weighted_targets.sum(axis=1) / self.weights.sum(), 1e-12))

    def dual_value(self, gradient: Floats) -> float:
        means = np.maximum(self.targets + gradient / np.where(self.weights > 0, self.weights, 1.0), 0.0)
        return self._entropy(means) - self._least_value
