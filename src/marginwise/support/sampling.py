"""Estimating sums over many rows from the rows that matter most to them."""

import numpy as np

from marginwise.support.arrays import Floats, Ints

#: On fewer rows than this, sampling saves too little.
LEAST_SAMPLED = 2000


def important_rows(sizes: Floats, threshold: float) -> tuple[Ints, Floats]:
    """Rows, and the factor on each that keeps sums unbiased.

    A row whose size reaches the threshold is always taken. The others are taken at even steps through their
    running total, so the sample needs no random numbers.
    """
    chances = np.minimum(sizes / max(threshold, 1e-300), 1.0)
    totals = chances.cumsum() + 0.5
    rows = np.flatnonzero(np.floor(totals) > totals - chances)
    return rows, 1 / chances[rows]
