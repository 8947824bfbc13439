"""Measuring the predictions of a number."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from marginwise.metrics.breakdowns import breakdown
from marginwise.metrics.estimates import TAILS, Estimate, proportion
from marginwise.metrics.performance import as_cells
from marginwise.support.arrays import Floats, Ints, Mask, sum_by, trial_count
from marginwise.support.measure_names import REGRESSION_MEASURES
from marginwise.tables.disclosure import round_quantiles, unweighted_levels
from marginwise.tables.subgroups import Subgroups

NumericLoss = Literal["squared", "huber", "absolute", "quantile", "poisson", "gamma", "tweedie"]

#: The coverage of the intervals that are measured.
COVERAGE = 0.9
#: Intervals come from this many resamples of at most so many blocks of rows.
_RESAMPLES, _BLOCKS = 400, 500
#: A band of the calibration table has about this many rows at least, and there are at most so many.
_BAND_ROWS, _MOST_BANDS = 20, 10


@dataclass(frozen=True)
class RegressionPerformance:
    """Regression metrics. Each is an `Estimate`, with a 95% confidence interval.

    Attributes
    ----------
    n_rows : int
    rmse, mae : Estimate
        The root mean squared error, and the mean absolute error.
    r2 : Estimate
        The share of the target's variance that the predictions explain.
    pinball : Estimate
        The mean quantile loss at the model's quantile, or else at 0.5.
    below : Estimate
        The fraction of targets that are at most their prediction.
    coverage : Estimate
        The fraction of targets within their 90% prediction interval. The held-out rows set the intervals, so only new
        rows test it.
    calibration : ndarray of shape (n_bands, 4)
        For bins of the prediction: the mean prediction, and the target's mean, 5th and 95th percentiles.
    subgroups, periods : DataFrame or None
        The metrics for each value of ``by``, and for each period of ``time``. A group of fewer than five rows has only
        its count.
    """

    n_rows: int
    rmse: Estimate
    mae: Estimate
    r2: Estimate
    pinball: Estimate
    below: Estimate
    coverage: Estimate
    calibration: Floats
    subgroups: pd.DataFrame | None = None
    periods: pd.DataFrame | None = None

    def estimates(self) -> dict[str, Estimate]:
        """The metrics by name."""
        return {name: getattr(self, name) for name in REGRESSION_MEASURES}


class Predicted(NamedTuple):
    """Rows with their true and their predicted values."""

    targets: Floats
    predictions: Floats
    intervals: Floats  # (rows, 2)
    weights: Floats
    units: Ints  # rows that share a number are not independent

    def take(self, rows: Ints | Mask) -> "Predicted":
        return Predicted(*(field[rows] for field in self))  # type: ignore[arg-type]


def _resampled_means(values: Floats, weights: Floats, units: Ints) -> Floats:
    """(kinds, 1 + resamples): the means of values (kinds, rows) on all the rows, and on resamples of their units."""
    rng = np.random.default_rng(0)
    numbers = np.unique(units, return_inverse=True)[1]
    blocks = rng.permutation(numbers.max() + 1)[numbers] % _BLOCKS
    masses = sum_by(blocks, weights)
    sums = np.array([sum_by(blocks, weights * own) for own in values])
    counts = rng.multinomial(masses.size, np.full(masses.size, 1 / masses.size), _RESAMPLES).T
    counts = np.column_stack([np.ones(masses.size), counts])
    return np.asarray(sums @ counts / (masses @ counts))


def _estimate(values: Floats) -> Estimate:
    """From a value and its resamples."""
    low, high = np.quantile(values[1:], TAILS)
    return Estimate(float(values[0]), float(min(low, values[0])), float(max(high, values[0])))


def _share(values: Floats, n_rows: float) -> Estimate:
    """The bootstrap cannot show what never happened, so no interval is narrower than the exact one."""
    resampled, exact = _estimate(values), proportion(min(values[0], 1.0) * n_rows, n_rows)
    return Estimate(exact.value, min(resampled.low, exact.low), min(max(resampled.high, exact.high), 1.0))


def regression_estimates(rows: Predicted, quantile: float, optimism: float) -> dict[str, Estimate]:
    def losses(predictions: Floats | float) -> Floats:
        residuals = rows.targets - predictions
        return np.array([residuals**2, np.abs(residuals), residuals * (quantile - (residuals < 0))])

    mean = float(np.average(rows.targets, weights=rows.weights))
    own, of_constant = losses(rows.predictions), losses(mean)
    is_covered = (rows.intervals[:, 0] <= rows.targets) & (rows.targets <= rows.intervals[:, 1])
    kinds = np.vstack([own + optimism * (of_constant - own), of_constant[:1], rows.targets - mean])
    kinds = np.vstack([kinds, rows.targets <= rows.predictions, is_covered])
    squared, absolute, pinball, spread, shift, below, covered = _resampled_means(kinds, rows.weights, rows.units)
    with np.errstate(divide="ignore", invalid="ignore"):
        r2 = 1 - squared / (spread - shift**2)
    n_rows = trial_count(rows.weights)
    return {
        "rmse": _estimate(np.sqrt(squared)),
        "mae": _estimate(absolute),
        "r2": _estimate(r2[np.isfinite(r2)]) if np.ptp(rows.targets) else Estimate(np.nan, np.nan, np.nan),
        "pinball": _estimate(pinball),
        "below": _share(below, n_rows),
        "coverage": _share(covered, n_rows),
    }


def _calibration(rows: Predicted) -> Floats:
    order = np.argsort(rows.predictions, kind="stable")
    lines = []
    for band in map(rows.take, np.array_split(order, int(np.clip(order.size // _BAND_ROWS, 1, _MOST_BANDS)))):
        means = np.average([band.predictions, band.targets], axis=1, weights=band.weights)
        by_target = band.take(band.targets.argsort())
        levels = unweighted_levels(np.array([0.05, 0.95]), by_target.weights)
        lines.append([*means, *round_quantiles(by_target.targets, levels)])
    return np.array(lines)


def regression_performance(
    rows: Predicted, quantile: float, by: Sequence[Subgroups], periods: Subgroups | None, optimism: float = 0.0
) -> RegressionPerformance:
    """``optimism`` is the share of the gain over a constant that the predictions owe to having been chosen."""

    def of_subgroup(is_member: Mask) -> dict[str, float]:
        return as_cells(regression_estimates(rows.take(is_member), quantile, optimism))

    counted = rows.take(rows.weights > 0)
    return RegressionPerformance(
        n_rows=counted.targets.size,
        calibration=_calibration(counted),
        subgroups=breakdown(by, rows.weights, of_subgroup),
        periods=breakdown([periods] if periods else [], rows.weights, of_subgroup),
        **regression_estimates(counted, quantile, optimism),
    )
