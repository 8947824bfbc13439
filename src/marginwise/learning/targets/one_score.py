"""What the targets share whose one score is calibrated by a slope and a shift."""

import numpy as np

from marginwise.decisions.calibration import Calibration
from marginwise.learning import tuning
from marginwise.learning.data.rows import Rows
from marginwise.learning.targets.base import Scores, Target
from marginwise.solvers.newton.losses import Expansion
from marginwise.support.arrays import Codes, Floats, sum_by
from marginwise.support.newton import Quadratic, newton

#: It leaves a score as it is.
_UNCALIBRATED = Calibration(np.ones(1), np.zeros(1))


def calibrated(scores: Scores) -> Floats:
    return scores.calibration.slopes * scores.values + scores.calibration.biases


def each_calibrated(scores: Floats, calibrations: list[Calibration]) -> Floats:
    """(biases, rows, models): each model's scores times its slope, plus each of its biases."""
    slopes = np.array([one.slopes[0] for one in calibrations])
    biases = np.array([one.biases for one in calibrations])
    return np.asarray(slopes * scores + biases.T[:, None, :])


def is_explained(bins: Codes, values: Floats, counts: Floats) -> bool:
    """Whether the bins' means leave next to none of the variance of these values."""
    centred, sizes = values - np.average(values, weights=counts), sum_by(bins, counts)
    residuals = centred - (sum_by(bins, counts * centred) / np.maximum(sizes, 1e-300))[bins]
    free_rows = counts.sum() - np.count_nonzero(sizes)
    return bool(counts @ residuals**2 < tuning.LEAK_VARIANCE * free_rows * np.average(centred**2, weights=counts))


def sandwich_dispersion(expansion: Expansion, rows: Rows) -> float:
    """For a loss that is no likelihood, or only a quasi-likelihood."""
    return float((expansion.gradient**2 / rows.shares).sum() / expansion.curvature.sum())


class OneScoreTarget(Target):
    def responses(self, rows: Rows) -> Floats:
        """Minus the loss's slopes under the empty model."""
        at_empty = np.tile(self.empty(rows)[2][:, None], rows.y.size)
        gradient = self.smooth_loss(rows).expand(at_empty).gradient
        return -gradient / np.where(rows.weights > 0, rows.shares, 1.0)

    def slope_deviation(self, rows: Rows) -> float:
        return float(np.sqrt(self.responses(rows)[0] ** 2 @ rows.shares))

    def _best_line(self, features: Floats, offsets: Floats, rows: Rows, start: Floats) -> Floats:
        """The coefficients of a smooth fit whose scores start from the ``offsets``."""
        used = np.flatnonzero(rows.weights > 0)
        loss, features, offsets = self.smooth_loss(rows.take(used)), features[:, used], offsets[:, used]

        def expand(coefs: Floats) -> Quadratic:
            value, (gradient,), (curvature,), _ = loss.expand(offsets + coefs @ features)
            return Quadratic.of(
                value, features @ gradient, (features * curvature) @ features.T + 1e-12 * np.eye(coefs.size)
            )

        return newton(expand, start, 1e-9)

    def _best_slope(self, scores: Floats, rows: Rows) -> float:
        """It is at least 0, since on noise held-out scores are often wrong more often than chance."""
        centred = scores - scores @ rows.shares
        deviation = np.sqrt(centred[0] ** 2 @ rows.shares)
        if deviation <= 1e-9:
            return 0.0
        features = np.vstack([np.ones(scores.shape), centred / deviation])
        return float(max(1 + self._best_line(features, scores, rows, np.zeros(2))[1] / deviation, 0.0))

    def _best_biases(self, scores: Floats, rows: Rows) -> Floats:
        """Those of the calibration, for scores that have their slope."""
        return self.best_intercepts(scores, rows)

    def calibrate(self, scores: Floats, rows: Rows, start: Calibration | None = None) -> Calibration:
        slope = self._best_slope(scores, rows)
        return Calibration(np.array([slope]), self._best_biases(slope * scores, rows))

    def recentred(self, scores: Scores, rows: Rows) -> Calibration:
        slopes = scores.calibration.slopes
        return Calibration(slopes, self._best_biases(slopes * scores.values, rows))

    def projected(self, calibration: Calibration) -> tuple[Target, Calibration]:
        return self, _UNCALIBRATED

    def empty(self, rows: Rows) -> tuple[Target, Calibration, Floats]:
        return self, _UNCALIBRATED, self._best_biases(np.zeros((1, rows.y.size)), rows)
