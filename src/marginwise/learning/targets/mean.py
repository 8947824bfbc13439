"""The mean of a number, under the squared loss or the log link."""

from dataclasses import dataclass

import numpy as np

from marginwise.learning import tuning
from marginwise.learning.data.rows import Rows
from marginwise.learning.targets.base import Scores
from marginwise.learning.targets.numbers import NumericTarget
from marginwise.solvers.newton.losses import SmoothLoss, Squared
from marginwise.solvers.newton.poisson import Poisson
from marginwise.support.arrays import Floats
from marginwise.support.text import counted


@dataclass(frozen=True)
class MeanTarget(NumericTarget):
    @property
    def statistic(self) -> str:
        return "mean"

    def location_and_scale(self, rows: Rows) -> tuple[float, float]:
        centre = float(rows.y @ rows.shares)
        largest = np.abs(rows.y - centre).max()  # The squares themselves could overflow.
        return centre, float(largest * np.sqrt(((rows.y - centre) / largest) ** 2 @ rows.shares))

    def smooth_loss(self, rows: Rows) -> SmoothLoss:
        return Squared(self.standardized(rows.y)[None], rows.shares[None])

    def residual_losses(self, residuals: Floats) -> Floats:
        return residuals**2 / 2

    def pulls(self, residuals: Floats) -> Floats:
        return residuals

    def best_intercepts(self, scores: Floats, rows: Rows) -> Floats:
        return np.asarray((self.standardized(rows.y) - scores) @ rows.shares)

    def with_log_link(self, rows: Rows) -> NumericTarget:
        """A fit to the logarithm would give the geometric mean, and could not take a 0."""
        centre = float(np.log(rows.y @ rows.shares))
        return LogMeanTarget(self.name, "log", centre, unit=self.unit, is_never_negative=True)

    def notes(self, rows: Rows) -> list[str]:
        squares = np.sort(rows.weights * ((rows.y - self.constant) / self.unit) ** 2)[::-1]
        n_wild = int(squares.cumsum().searchsorted(squares.sum() / 2)) + 1
        if rows.y.size < 50 or n_wild > max(1, tuning.FEW_ROWS * rows.y.size):
            return []
        return [
            f"Half of the target's variance comes from {counted(n_wild, 'row')}, which will dominate the squared loss. "
            "If these outliers are errors, correct them, or use the loss 'huber'."
        ]


@dataclass(frozen=True)
class LogMeanTarget(MeanTarget):
    """The score is the logarithm of the mean, over that of all rows. It is fitted as a Poisson quasi-likelihood."""

    def standardized(self, y: Floats) -> Floats:
        return np.asarray(y / np.exp(self.centre))

    def residuals(self, y: Floats, scores: Floats) -> Floats:
        return self.standardized(y) - np.exp(scores)

    def smooth_loss(self, rows: Rows) -> SmoothLoss:
        return Poisson(self.standardized(rows.y)[None], rows.shares[None])

    def best_intercepts(self, scores: Floats, rows: Rows) -> Floats:
        observed = max(float(self.standardized(rows.y) @ rows.shares), 1e-12)
        return np.log(observed / (np.exp(scores) @ rows.shares))

    def projection(self, scores: Scores, weights: Floats, temperature: float) -> tuple[SmoothLoss, Floats]:
        _, calibrated = super().projection(scores, weights, temperature)
        return Poisson(np.exp(calibrated), weights), calibrated
