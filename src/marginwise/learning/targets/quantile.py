"""A quantile of a number, under the pinball loss. The absolute loss is that of the median."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from marginwise.learning import tuning
from marginwise.learning.data.options import Options
from marginwise.learning.data.rows import Rows
from marginwise.learning.targets.base import Target
from marginwise.learning.targets.huber import LEAST_CURVATURE, median_and_deviation
from marginwise.learning.targets.numbers import NumericTarget
from marginwise.learning.targets.objectives import Objective
from marginwise.solvers.newton.losses import Huber, SmoothLoss
from marginwise.support.arrays import Floats, weighted_quantile


@dataclass(frozen=True, kw_only=True)
class QuantileTarget(NumericTarget):
    quantile: float | None = None  # None for the median
    noise: float = 1.0  # about the size of the residuals
    is_shortened: bool = False  # The l1 fit then only guides the search, and its kink stays rounded off.

    def fitted_to(self, rows: Rows, options: Options) -> Target:
        return NumericTarget.fitted_to(replace(self, is_shortened=options.is_shortened), rows, options)

    @property
    def _level(self) -> float:
        return 0.5 if self.quantile is None else self.quantile

    @property
    def statistic(self) -> str:
        return "median" if self.quantile is None else f"{100 * self.quantile:g}% quantile"

    @property
    def needs_simplex(self) -> bool:
        return not self.is_shortened

    @property
    def has_stand_in(self) -> bool:
        return True

    def location_and_scale(self, rows: Rows) -> tuple[float, float]:
        return median_and_deviation(rows)

    def smooth_loss(self, rows: Rows) -> SmoothLoss:
        shares = rows.shares[None]
        low, high = (self._level - 1) * shares, self._level * shares
        return Huber(
            self.standardized(rows.y)[None], shares / (tuning.KINK_WIDTH * self.noise), low, high, LEAST_CURVATURE
        )

    def near(self, scores: Floats, rows: Rows) -> "QuantileTarget":
        sizes = np.abs(self.residuals(rows.y, scores[0]))
        return replace(self, noise=max(weighted_quantile(sizes, rows.weights, 0.75), tuning.LEAST_NOISE))

    def objective(self, rows: Rows, ridge: float, *, is_exact: bool) -> Objective:
        if not (is_exact and self.needs_simplex):
            return super().objective(rows, ridge, is_exact=is_exact)
        from marginwise.learning.targets.quantile_objective import QuantileObjective  # It compiles the simplex.

        return QuantileObjective(self._level, self.standardized(rows.y), rows.shares)

    def best_intercepts(self, scores: Floats, rows: Rows) -> Floats:
        return np.array([weighted_quantile(self.standardized(rows.y) - scores[0], rows.weights, self._level)])

    def excess(self, scores: Floats, rows: Rows) -> float:
        return float(rows.weights @ ((self.standardized(rows.y) <= scores[0]) - self._level))

    def residual_losses(self, residuals: Floats) -> Floats:
        residuals = residuals.clip(-tuning.MOST_ROW_LOSS, tuning.MOST_ROW_LOSS)
        return self.pulls(residuals) * residuals

    def pulls(self, residuals: Floats) -> Floats:
        return np.asarray(self._level * (residuals > 0) - (1 - self._level) * (residuals < 0))

    def noise_variance(self, mean_loss: float) -> float:
        return float(2 * np.pi * (mean_loss * np.exp(ndtri(self._level) ** 2 / 2)) ** 2)
