"""Samples of rows. Each is a seeded draw and never a stride, since tables are often sorted or periodic."""

import numpy as np

from marginwise.support.arrays import Floats, Ints

#: On fewer rows than this, sampling saves too little.
LEAST_SAMPLED = 2000
#: With a seed that people use, a simulated column could be the very numbers that draw the sample.
_SEED = 0x5A3F_91C7_E2D8_4B60


def seeded() -> np.random.Generator:
    return np.random.default_rng(_SEED)


def drawn_rows(chances: Floats) -> Ints:
    """Each row with its own chance."""
    return np.flatnonzero(seeded().random(chances.size) < chances)


def lots(places: Ints) -> Floats:
    """For each row of a table, a number from 0 to 1 that depends on its place alone: Steele, Lea and Flood's SplitMix.

    A row is drawn if its lot is below its chance, so any partition can draw its own part of one and the same sample.
    """
    bits = places.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(_SEED)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return np.asarray((bits >> np.uint64(11)) / 2.0**53)


def at_most(rows: Ints, size: int) -> Ints:
    """All these rows, or a sample of about ``size`` of them, in the same order."""
    return rows if rows.size <= size else rows[drawn_rows(np.full(rows.size, size / rows.size))]
