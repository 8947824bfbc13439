"""What a formula keeps of each input's training values."""

from typing import NamedTuple

import numpy as np

from marginwise.support.arrays import Floats, Ints, sum_by
from marginwise.tables.columns import UNKNOWN, Column
from marginwise.tables.disclosure import round_quantiles, round_range, unweighted_levels

#: Of the quantiles `typical`, `low` and `high`.
PROFILE_LEVELS = np.array([0.5, 0.01, 0.99])
#: The distribution of a number is kept at one value for so many rows, and at so many values at most.
_ROWS_A_VALUE, _MOST_VALUES = 20, 40
_SHARE_DECIMALS = 4


class Marginal(NamedTuple):
    """A column's distribution in training: encoded ``values``, and the ``shares`` of the rows that each stands for."""

    values: tuple[float, ...]
    shares: tuple[float, ...]


class Profile(NamedTuple):
    """Summary statistics of one input in training. A level is encoded as its index, and a date in days.

    A number that fewer than five rows share is replaced by a round one near it.

    Attributes
    ----------
    typical : float
        The median, or the most common level.
    low, high : float
        The 1st and 99th percentiles.
    least, most : float
        The minimum and the maximum.
    importance : float
        The standard deviation of the column's contribution to the scores.
    marginal : Marginal or None
        Its distribution, over which the effects of other columns are averaged. A file of format 1 or 2 has none.
    """

    typical: float
    low: float
    high: float
    least: float
    most: float
    importance: float
    marginal: Marginal | None = None


class _Sorted(NamedTuple):
    """A number's known values."""

    values: Floats
    weights: Floats
    is_date: bool

    @classmethod
    def of(cls, column: Column, x: Floats, weights: Floats) -> "_Sorted":
        order = np.argsort(x)[: np.count_nonzero(~np.isnan(x))]
        return cls(x[order], weights[order], column.kind == "date")

    def quantiles(self, levels: Floats) -> Floats:
        return round_quantiles(self.values, unweighted_levels(levels, self.weights), is_date=self.is_date)


def typical_value(column: Column, x: Floats, weights: Floats) -> float:
    """The median, or the most common level."""
    is_known = x >= 0 if column.kind == "category" else ~np.isnan(x)
    if not is_known.any():
        return np.nan
    if column.kind == "category":
        return float(sum_by(x[is_known].astype(np.int64), weights[is_known]).argmax())
    return _Sorted.of(column, x, weights).quantiles(np.array([0.5])).item()


def _marginal(values: Floats, places: Ints, weights: Floats) -> Marginal:
    """Each row counts for the value at its place."""
    shares = (sum_by(places, weights, values.size) / weights.sum()).round(_SHARE_DECIMALS)
    return Marginal(tuple(values[shares > 0].tolist()), tuple(shares[shares > 0].tolist()))


def _marginal_of_levels(column: Column, x: Floats, weights: Floats) -> Marginal:
    n_levels = len(column.levels)
    places = np.select([np.isnan(x), x == UNKNOWN], [n_levels, n_levels + 1], x).astype(np.int64)
    return _marginal(np.append(np.arange(n_levels), [np.nan, UNKNOWN]), places, weights)


def _marginal_of_numbers(ordered: _Sorted, x: Floats, weights: Floats) -> Marginal:
    """Each row counts for the nearest of some round quantiles, which are denser in the tails."""
    n_values = min(max(ordered.values.size // _ROWS_A_VALUE, 2), _MOST_VALUES)
    levels = (1 - np.cos(np.pi * (np.arange(n_values) + 0.5) / n_values)) / 2
    values = np.unique(ordered.quantiles(levels))
    nearest = ((values[:-1] + values[1:]) / 2).searchsorted(x)
    return _marginal(np.append(values, np.nan), np.where(np.isnan(x), values.size, nearest), weights)


def profile_of(column: Column, x: Floats, weights: Floats, importance: float) -> Profile:
    """From the column's encoded values in the training rows of positive weight."""
    if column.kind == "category":
        marginal = _marginal_of_levels(column, x, weights)
        return Profile(typical_value(column, x, weights), 0.0, 0.0, 0.0, 0.0, importance, marginal)
    ordered = _Sorted.of(column, x, weights)
    if not ordered.values.size:
        return Profile(np.nan, 0.0, 0.0, np.nan, np.nan, importance)
    typical, low, high = ordered.quantiles(PROFILE_LEVELS).tolist()
    least, most = round_range(ordered.values, is_date=ordered.is_date).tolist()
    return Profile(typical, low, high, least, most, importance, _marginal_of_numbers(ordered, x, weights))
