"""Intervals without resampling, from each row's influence on a measure.

To first order a measure's error is the sum of its rows' influences. Summing them within each independent unit, and
then their squares, gives the sandwich variance. For the AUC that is DeLong's.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from marginwise.metrics.estimates import TAILS, UNDEFINED, Estimate, bounded_mean, proportion, unseen_share
from marginwise.support.arrays import Floats, Ints, Mask, sum_by, trial_count

_NORMAL = 1.959963984540054  # the standard normal quantile at the upper tail
#: A standard error below this is rounding noise.
_NO_ERROR = 1e-12


def _n_units(units: Ints) -> int:
    return int(np.count_nonzero(np.bincount(units)))


def _error_between(units: Ints, influence: Floats) -> float:
    """The standard error, if only these two or more units are independent."""
    n_units, sums = _n_units(units), sum_by(units, influence)
    return float(np.sqrt(sums @ sums * n_units / (n_units - 1)))


class Statistic(NamedTuple):
    value: float  # NaN where it is not defined
    influence: Floats  # for each row, its weight times the value's derivative in that weight
    trials: float  # how many equally weighted rows it rests on
    folds: Ints | None = None  # rows that share a number were predicted by the same fit

    def standard_error(self, units: Ints | None) -> float:
        """The rows do not show how much fits differ. So it is never less than the error between the folds."""
        error = self._sampling_error(units)
        if self.folds is not None and _n_units(self.folds) > 1:
            return max(error, _error_between(self.folds, self.influence))
        return error

    def _sampling_error(self, units: Ints | None) -> float:
        """With few units it is enlarged, so that a normal interval is Student's."""
        from scipy.special import stdtrit  # It is slow to import, and reading a model file does not need it.

        if units is None:
            return float(np.sqrt(self.influence @ self.influence))
        n_units = _n_units(units)
        if n_units < 2:
            return np.inf
        return float(_error_between(units, self.influence) * stdtrit(n_units - 1, TAILS[1]) / _NORMAL)


NOT_DEFINED = Statistic(np.nan, np.zeros(0), 0.0)


def mean_of(values: Floats | Mask, weights: Floats) -> Statistic:
    total = weights.sum()
    if not total:
        return NOT_DEFINED
    mean = float(weights @ values / total)
    return Statistic(mean, weights * (values - mean) / total, trial_count(weights))


def macro_average(statistics: Sequence[Statistic]) -> Statistic:
    """The plain mean of those that are defined."""
    defined = [one for one in statistics if not np.isnan(one.value)]
    if not defined:
        return NOT_DEFINED
    value = float(np.mean([one.value for one in defined]))
    influence = np.mean([one.influence for one in defined], axis=0)
    return Statistic(value, influence, len(defined) ** 2 / sum(1 / one.trials for one in defined))


def _exact_interval(value: float, trials: float) -> Estimate:
    exact = proportion(value * trials, trials)
    return Estimate(value, exact.low, exact.high)


def as_share(statistic: Statistic, units: Ints | None) -> Estimate:
    """Clopper and Pearson's interval, on as few trials as the variance shows (Korn and Graubard's)."""
    if np.isnan(statistic.value):
        return UNDEFINED
    value, trials = min(statistic.value, 1.0), statistic.trials
    if units is not None:
        error = statistic.standard_error(units)
        # If no row differs from the others, the variance shows nothing, and each unit may be all alike.
        shown = value * (1 - value) / error**2 if error > _NO_ERROR else _n_units(units)
        trials = min(trials, shown)
    return _exact_interval(value, trials)


def as_ratio(observed: Statistic, expected: Statistic, units: Ints) -> Estimate:
    """An observed share over its prediction. The interval is a share's, so it holds for few events too."""
    if not expected.value > 0:
        return UNDEFINED
    influence = observed.influence - observed.value / expected.value * expected.influence
    return as_share(observed._replace(influence=influence), units).scaled(1 / expected.value)


def as_area(statistic: Statistic, units: Ints | None) -> Estimate:
    """For an area under a curve: the interval of the share that has the same value and variance.

    Near 1 that variance rests on a few rows, so the interval also allows for a misranked row that they happen to lack.
    """
    if np.isnan(statistic.value):
        return UNDEFINED
    value, error = min(statistic.value, 1.0), statistic.standard_error(units)
    if min(value, 1 - value) < _NO_ERROR:
        return as_share(statistic, units)
    if error < _NO_ERROR:  # All scores tie.
        return Estimate(value, value, value)
    estimate = _exact_interval(value, value * (1 - value) / error**2)
    return replace(estimate, low=min(estimate.low, value * (1 - unseen_share(statistic.trials))))


def as_mean(statistic: Statistic, units: Ints | None, least: float, most: float) -> Estimate:
    if np.isnan(statistic.value):
        return UNDEFINED
    most = max(most, statistic.value)
    return bounded_mean(statistic.value, statistic.trials, least, most, statistic.standard_error(units))


def as_normal(statistic: Statistic, units: Ints | None) -> Estimate:
    if np.isnan(statistic.value):
        return UNDEFINED
    reach = _NORMAL * statistic.standard_error(units)
    return Estimate(statistic.value, statistic.value - reach, statistic.value + reach)
