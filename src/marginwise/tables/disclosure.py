"""Disclosure control: what a model says of its training rows must not be one person's value.

A value that fewer than five rows share is replaced by a round number near it.
"""

import numpy as np

from marginwise.support.arrays import Floats
from marginwise.tables.rounding import LARGEST, roundest

#: Whatever fewer rows determine is rounded or withheld.
LEAST_ROWS = 5
#: To become round, a quantile may move by this share of the rows,
_QUANTILE_PLAY = 0.005
#: ... and an extreme outwards by this share of its distance from the median.
_EXTREME_PLAY = 0.5


def _unless_shared(ordered: Floats, values: Floats, low: Floats, high: Floats, *, is_date: bool) -> Floats:
    """Each of the ``values`` if enough rows have it, and else the roundest number in its range."""
    n_sharing = np.count_nonzero(ordered[..., None, :] == values[..., None], axis=-1)
    return np.where(n_sharing >= LEAST_ROWS, values, roundest(low, high, (low + high) / 2, is_date=is_date))


def unweighted_levels(levels: Floats, weights: Floats) -> Floats:
    """The levels at which some sorted values have the quantiles that they have at these under their ``weights``."""
    if not np.ptp(weights):
        return levels
    return np.interp(levels, (weights.cumsum() - weights / 2) / weights.sum(), np.linspace(0, 1, weights.size))


def round_quantiles(ordered: Floats, levels: Floats, *, is_date: bool = False) -> Floats:
    """Of values that are sorted along the last axis, with none missing. Each lies somewhere among five rows or more.

    >>> round_quantiles(np.sqrt(np.arange(1000.0)), np.array([0.5, 0.99])).tolist()
    [22.4, 31.5]
    """
    ordered, last = ordered.clip(-LARGEST, LARGEST), ordered.shape[-1] - 1
    play = min(max(LEAST_ROWS // 2, int(_QUANTILE_PLAY * last)), last // 2)
    ranks = np.rint(levels * last).astype(np.int64).clip(play, last - play)
    values, low, high = (ordered[..., ranks + offset] for offset in (0, -play, play))
    return _unless_shared(ordered, values, low, high, is_date=is_date)


def round_range(ordered: Floats, *, is_date: bool = False) -> Floats:
    """Two ends between which all of these sorted values lie.

    >>> round_range(np.array([18_250.5, 31_000.0, 40_100.2, 52_345.0, 187_654.32])).tolist()
    [10000.0, 200000.0]
    """
    ordered = ordered.clip(-LARGEST, LARGEST)
    ends = ordered[..., [0, -1]]
    beyond = ends + _EXTREME_PLAY * (ends - ordered[..., [ordered.shape[-1] // 2]])
    beyond = np.where(ends[..., :1] >= 0, np.maximum(beyond, 0.0), beyond)  # Amounts stay amounts.
    return _unless_shared(ordered, ends, np.minimum(ends, beyond), np.maximum(ends, beyond), is_date=is_date)
