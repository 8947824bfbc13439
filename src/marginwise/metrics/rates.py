"""Measuring predicted rates: counts or amounts per unit of exposure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from marginwise.metrics.breakdowns import breakdown
from marginwise.metrics.estimates import UNDEFINED, Estimate
from marginwise.metrics.performance import as_cells
from marginwise.metrics.regression import Predicted, RegressionPerformance, regression_estimates, regression_performance
from marginwise.metrics.statistics import NOT_DEFINED, Statistic, as_normal, mean_of
from marginwise.support.arrays import Floats, Ints, Mask, sum_by, trial_count
from marginwise.support.deviances import deviances
from marginwise.support.measure_names import RATE_MEASURES
from marginwise.tables.subgroups import Subgroups

#: The Lorenz curve has at most so many steps, and the table of bands so many lines. Each has so many rows at least.
_LORENZ_STEPS, _MOST_BANDS, _BAND_ROWS = 100, 10, 20
#: Rates that agree to so many decimals of their logarithm tie.
_DECIMALS = 9


@dataclass(frozen=True, kw_only=True)
class RatePerformance(RegressionPerformance):
    """The metrics of a model with the Poisson, gamma or Tweedie loss.

    It has the metrics of `RegressionPerformance` too, which compare each row's total with its expected total.

    Attributes
    ----------
    deviance : Estimate
        The mean over the rows of the exposure times the unit deviance of the rate.
    deviance_explained : Estimate
        The fraction of the null deviance that the model explains.
    gini : Estimate
        Twice the area between the ordered Lorenz curve and the diagonal. It is 0 for a model that ranks by chance.
    observed_over_expected : Estimate
        The sum of the targets over that of the predictions.
    lorenz : ndarray of shape (n_points, 2)
        With the rows in the order of their predicted rates: the share of the exposure, and that of the target.
    bands : DataFrame
        For bands of the predicted rate with about equal exposure: ``n_rows``, the ``exposure_share``, the ``expected``
        and the ``observed`` rate, and the latter's interval from ``low`` to ``high``.
    """

    deviance: Estimate
    deviance_explained: Estimate
    gini: Estimate
    observed_over_expected: Estimate
    lorenz: Floats
    bands: pd.DataFrame

    def estimates(self) -> dict[str, Estimate]:
        """The metrics by name."""
        return {name: getattr(self, name) for name in RATE_MEASURES} | super().estimates()


class Rated(NamedTuple):
    """Rows with their totals, their exposures and their predicted rates."""

    totals: Floats
    exposures: Floats
    rates: Floats
    weights: Floats
    units: Ints  # rows that share a number are not independent

    def take(self, rows: Ints | Mask) -> "Rated":
        return Rated(*(field[rows] for field in self))  # type: ignore[arg-type]


def _ratio(above: Floats, below: Floats, weights: Floats) -> Statistic:
    total = float(weights @ below)
    if not total > 0:
        return NOT_DEFINED
    value = float(weights @ above / total)
    return Statistic(value, weights * (above - value * below) / total, trial_count(weights))


def _positive_ratio(above: Floats, below: Floats, rows: Rated) -> Estimate:
    """Its interval is symmetric in the logarithm, since sums of claims are skewed."""
    plain = as_normal(_ratio(above, below, rows.weights), rows.units)
    if not plain.value > 0:
        return replace(plain, high=np.inf) if plain.is_defined else plain
    with np.errstate(over="ignore"):
        factor = float(np.exp(plain.high / plain.value - 1))
    return Estimate(plain.value, plain.value / factor, plain.value * factor)


def _ranks(rows: Rated) -> Ints:
    """Of the predicted rates. Tied rows share one."""
    return np.unique(np.log(rows.rates).round(_DECIMALS), return_inverse=True)[1]


def _mid_shares(ranks: Ints, amounts: Floats) -> Floats:
    """For each row, the share of the amount that ranks lower, and half of that which ties."""
    sums = sum_by(ranks, amounts) / amounts.sum()
    return np.asarray(sums.cumsum() - sums / 2)[ranks]


def _gini(rows: Rated) -> Statistic:
    """From the chance that a unit of the target ranks above a unit of exposure."""
    totals, exposures = rows.weights * rows.totals, rows.weights * rows.exposures
    if not totals.any():
        return NOT_DEFINED
    ranks, totals, exposures = _ranks(rows), totals / totals.sum(), exposures / exposures.sum()
    exposure_below, total_above = _mid_shares(ranks, exposures), 1 - _mid_shares(ranks, totals)
    chance = float(totals @ exposure_below)
    influence = totals * (exposure_below - chance) + exposures * (total_above - chance)
    return Statistic(2 * chance - 1, 2 * influence, trial_count(rows.weights))


def _less_luck(estimate: Estimate, share: float) -> Estimate:
    """Without a share of its lead over 0. The correction is itself uncertain, so the interval only grows."""
    excess = share * max(estimate.value, 0.0)
    return replace(estimate, value=estimate.value - excess, low=estimate.low - excess)


def _estimates(rows: Rated, power: float, optimism: float) -> dict[str, Estimate]:
    totals, exposures, rates, weights, units = rows
    own, explained = deviances(totals, exposures, rates, power), UNDEFINED
    if totals.any():
        of_constant = deviances(totals, exposures, float(weights @ totals / (weights @ exposures)), power)
        if weights @ own < weights @ of_constant:
            own = own + optimism * (of_constant - own)
        explained = as_normal(_ratio(of_constant - own, of_constant, weights), units)
    deviance = as_normal(mean_of(own, weights), units)
    return {
        "deviance": replace(deviance, low=max(deviance.low, 0.0)),
        "deviance_explained": replace(explained, high=min(explained.high, 1.0)),
        "gini": _less_luck(as_normal(_gini(rows), units), 1 - float(np.sqrt(1 - optimism))),
        "observed_over_expected": _positive_ratio(totals, exposures * rates, rows),
    }


def _band_numbers(rows: Rated, most: int) -> Ints:
    """Each row's band, from 0 up. A band with too few rows to be shown joins a neighbour."""
    ranks, exposures = _ranks(rows), rows.weights * rows.exposures
    n_bands = int(np.clip(ranks.size // (2 * _BAND_ROWS), 1, most))
    first = np.minimum(_mid_shares(ranks, exposures) * n_bands, n_bands - 1).astype(np.int64)
    joined, number, n_in_band, n_left = np.zeros(n_bands, dtype=np.int64), 0, 0, ranks.size
    for band, size in enumerate(np.bincount(first, minlength=n_bands).tolist()):
        if min(n_in_band, n_left) >= _BAND_ROWS and size:
            number, n_in_band = number + 1, 0
        joined[band], n_in_band, n_left = number, n_in_band + size, n_left - size
    return joined[first]


def _lorenz(rows: Rated) -> Floats:
    bands = _band_numbers(rows, _LORENZ_STEPS)
    sums = np.array([sum_by(bands, rows.weights * own) for own in (rows.exposures, rows.totals)]).cumsum(axis=1)
    return np.vstack([np.zeros(2), (sums / np.maximum(sums[:, -1:], 1e-300)).T.round(4)])


def _bands(rows: Rated) -> pd.DataFrame:
    numbers, lines = _band_numbers(rows, _MOST_BANDS), []
    for number in range(numbers.max() + 1):
        band = rows.take(numbers == number)
        exposures, observed = band.weights * band.exposures, _positive_ratio(band.totals, band.exposures, band)
        share, expected = exposures.sum() / (rows.weights @ rows.exposures), np.average(band.rates, weights=exposures)
        lines.append((band.totals.size, share, expected, observed.value, observed.low, observed.high))
    return pd.DataFrame(lines, columns=["n_rows", "exposure_share", "expected", "observed", "low", "high"])


def rate_performance(
    rows: Rated,
    intervals: Floats,
    power: float,
    by: Sequence[Subgroups],
    periods: Subgroups | None,
    optimism: float = 0.0,
) -> RatePerformance:
    """``intervals`` (rows, 2) are for the totals. A row with no exposure says nothing, and is not counted."""
    rows = rows._replace(weights=rows.weights * (rows.exposures > 0))
    if not rows.weights.any():
        raise ValueError("No row has any exposure, so the model cannot be evaluated.")
    of_totals = Predicted(rows.totals, rows.exposures * rows.rates, intervals, rows.weights, rows.units)

    def of_subgroup(is_member: Mask) -> dict[str, float]:
        of_rates = _estimates(rows.take(is_member), power, optimism)
        return as_cells(of_rates | regression_estimates(of_totals.take(is_member), 0.5, optimism))

    counted = rows.take(rows.weights > 0)
    fields = dict(vars(regression_performance(of_totals, 0.5, [], None, optimism)))
    fields.update(_estimates(counted, power, optimism))
    fields["subgroups"] = breakdown(by, rows.weights, of_subgroup)
    fields["periods"] = breakdown([periods] if periods else [], rows.weights, of_subgroup)
    return RatePerformance(**fields, lorenz=_lorenz(counted), bands=_bands(counted))
