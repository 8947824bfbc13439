"""The losses for a numeric target. The fit sees it standardized, so that the same defaults serve any unit."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np
from scipy.special import ndtri

from marginwise.decisions.calibration import Calibration
from marginwise.metrics.regression import NumericLoss
from marginwise.solvers.newton.elastic_net import Iterate
from marginwise.solvers.newton.losses import Huber, SmoothLoss, Squared
from marginwise.solvers.newton.ridge import minimise_with_ridge
from marginwise.support.arrays import Floats, weighted_quantile

#: It leaves a score as it is.
UNCALIBRATED = Calibration(np.ones(1), np.zeros(1))
#: In the target's scale: Huber's threshold, which is about one deviation of the noise under a good fit,
HUBER_THRESHOLD = 0.5
#: ... the width over which the kink of a quantile loss is rounded off for Newton's method,
_KINK_WIDTH = 0.15
#: ... and the most that a residual counts for when robust fits are judged, so that no wild row decides a choice.
_MOST_RESIDUAL = 10.0
#: Where a robust loss is straight, Newton's steps take it to be this share as curved as the parabola through there.
_LEAST_CURVATURE = 0.2
#: Of a normal law, the standard deviation over the median absolute deviation.
_PER_MEDIAN_DEVIATION = 1.4826


@dataclass(frozen=True)
class NumericScheme:
    """One score that predicts ``(target - centre) / scale``."""

    loss: NumericLoss
    quantile: float  # a half for the absolute loss
    centre: float
    scale: float

    kind: ClassVar[Literal["numeric"]] = "numeric"
    rejects: ClassVar[bool] = False

    @classmethod
    def of(cls, loss: NumericLoss, quantile: float, y: Floats, weights: Floats) -> Self:
        """A robust loss takes the median and its absolute deviation, which wild values cannot move."""
        if loss == "squared":
            centre = float(np.average(y, weights=weights))
            largest = np.abs(y - centre).max()  # The squares themselves could overflow.
            return cls(
                loss, 0.5, centre, float(largest * np.average(((y - centre) / largest) ** 2, weights=weights) ** 0.5)
            )
        centre = weighted_quantile(y, weights, 0.5)
        differs = y != centre  # Most of the rows may share one value, such as 0.
        scale = _PER_MEDIAN_DEVIATION * weighted_quantile(np.abs(y - centre)[differs], weights[differs], 0.5)
        return cls(loss, quantile if loss == "quantile" else 0.5, centre, scale)

    @property
    def has_kink(self) -> bool:
        return self.loss in ("absolute", "quantile")

    @property
    def statistic(self) -> str:
        """What is predicted."""
        names = {"squared": "mean", "huber": "robust mean", "absolute": "median"}
        return names.get(self.loss, f"{100 * self.quantile:g}% quantile")

    def standardized(self, y: Floats) -> Floats:
        return (y - self.centre) / self.scale

    def evidence(self, scores: Floats) -> Floats:
        """As for classes: (kinds, outputs, rows, ...)."""
        return scores[None]

    def smooth_loss(self, targets: Floats, shares: Floats) -> SmoothLoss:
        targets, shares = targets[None], shares[None]
        if self.loss == "squared":
            return Squared(targets, shares)
        if self.loss == "huber":
            return Huber(targets, shares, -HUBER_THRESHOLD * shares, HUBER_THRESHOLD * shares, _LEAST_CURVATURE)
        low, high = (self.quantile - 1) * shares, self.quantile * shares
        return Huber(targets, shares / _KINK_WIDTH, low, high, _LEAST_CURVATURE)

    def row_losses(self, residuals: Floats) -> Floats:
        """By which fits are judged."""
        if self.loss == "squared":
            return residuals**2 / 2
        residuals = residuals.clip(-_MOST_RESIDUAL, _MOST_RESIDUAL)
        pulls = self.pulls(residuals)
        return np.asarray(pulls * (residuals if self.has_kink else residuals - pulls / 2))

    def pulls(self, residuals: Floats) -> Floats:
        """The loss's slopes in the residuals."""
        if self.has_kink:
            return np.asarray(self.quantile - (residuals < 0))
        return residuals.clip(-HUBER_THRESHOLD, HUBER_THRESHOLD) if self.loss == "huber" else residuals

    def noise_variance(self, mean_loss: float) -> float:
        """About that of normal residuals with this mean loss."""
        if self.has_kink:
            return float(2 * np.pi * (mean_loss * np.exp(ndtri(self.quantile) ** 2 / 2)) ** 2)
        return 2 * mean_loss

    def best_constant(self, targets: Floats, weights: Floats) -> float:
        if self.has_kink:
            return weighted_quantile(targets, weights, self.quantile)
        return float(self._best_line(np.empty((0, targets.size)), targets, weights)[0])

    def calibrate(self, scores: Floats, targets: Floats, weights: Floats) -> Calibration:
        """The scale, which is at least 0, and the shift with which held-out scores do best."""
        mean = np.average(scores, weights=weights)
        deviation = np.average((scores - mean) ** 2, weights=weights) ** 0.5
        slope = 0.0
        if deviation > 1e-9:
            slope = max(self._best_line((scores - mean)[None] / deviation, targets, weights)[1], 0.0) / deviation
        return Calibration(np.array([slope]), np.array([self.best_constant(targets - slope * scores, weights)]))

    def _best_line(self, features: Floats, targets: Floats, weights: Floats) -> Floats:
        """The intercept, and then the slopes."""
        is_used = weights > 0
        loss = self.smooth_loss(targets[is_used], weights[is_used] / weights.sum())
        values = np.vstack([np.ones(targets.size), features])[:, is_used]
        start = np.append(loss.best_constants(), np.zeros(len(features)))[:, None]
        return minimise_with_ridge(loss, values, np.zeros(len(values)), Iterate.at(start, values, loss), 1e-9).coefs[
            :, 0
        ]
