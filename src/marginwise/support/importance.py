"""Importance sampling of rows, for sums that need only be about right."""

from functools import lru_cache

import numpy as np

from marginwise.support.arrays import Floats, Ints
from marginwise.support.compiling import compiled
from marginwise.support.sampling import seeded


@lru_cache(maxsize=4)
def _offsets(size: int) -> Floats:
    """Where in each unit its row is drawn."""
    return seeded().random(size)


@compiled
def _draw(sizes: Floats, threshold: float, offsets: Floats, rows: Ints, factors: Floats) -> int:
    """Returns how many of the last two it has written."""
    n_drawn, unit, total, mark = 0, 0, 0.0, offsets[0]
    for row in range(sizes.size):
        chance, factor = sizes[row] / threshold, 1.0
        if chance < 1:
            total, factor = total + chance, 0.0
            while mark < total:
                unit, factor = unit + 1, factor + 1 / chance
                mark = unit + offsets[unit]
        rows[n_drawn], factors[n_drawn] = row, factor
        n_drawn += factor > 0
    return n_drawn


def important_rows(sizes: Floats, threshold: float) -> tuple[Ints, Floats]:
    """Rows, and the factor on each that keeps sums unbiased.

    A row whose size reaches the threshold is always taken. Of the others, one is drawn from each unit of their running
    total, which varies less than independent draws would.
    """
    rows, factors = np.empty(sizes.size, dtype=np.int64), np.empty(sizes.size)
    offsets = _offsets(1 << sizes.size.bit_length())
    n_drawn = _draw(np.ascontiguousarray(sizes, dtype=np.float64), max(threshold, 1e-300), offsets, rows, factors)
    return rows[:n_drawn], factors[:n_drawn]
