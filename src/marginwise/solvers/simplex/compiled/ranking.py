"""Picking the rows or the columns of least score."""

from typing import Self

import numpy as np

from marginwise.solvers.simplex.compiled.jit import inner
from marginwise.solvers.simplex.compiled.lanes import as_bits, from_bits
from marginwise.solvers.simplex.compiled.products import Indices, list_flags, new_flags
from marginwise.solvers.simplex.compiled.structs import Struct
from marginwise.support.arrays import Floats, Mask

#: In place of the score of a row or column that belongs in the working set.
PICKED = -1.0
#: The search for the cut may stop once all but one in this many picks are sure to be the least.
_PRECISION = 16
#: In the bits of a float, a quarter of a doubling. It is itself doubled before each trial.
_FIRST_STEP = 1 << 50


class Ranking(Struct):
    """An entry for each row, or for each column."""

    scores: Floats  # not negative, except for PICKED
    flags: Mask  # scratch
    picks: Indices
    n_pending: int = 0  # the leading picks that are yet to join the tableau

    @classmethod
    def allocate(cls, size: int) -> Self:
        return cls(np.empty(size), new_flags(size), np.empty(size, dtype=np.uint32))


@inner
def count_below(scores: Floats, limit: float) -> int:
    count = 0
    for i in range(scores.size):
        count += scores[i] < limit
    return count


@inner
def pick_least(ranking: Ranking, count: int, limit: float) -> int:
    """List up to ``count`` indices in order, whose scores are under ``limit`` and about the least.

    It searches for the cut outward from 1, among the scores' bits: counting vectorises, and a partial sort does
    not. Returns the number of picks.
    """
    scores = ranking.scores
    flags = ranking.flags
    picks = ranking.picks
    # n_low scores are under the float whose bits are `low`, and n_high under `high`.
    low = 0
    n_low = 0
    high = as_bits(limit)
    n_high = count_below(scores, limit)
    trial = min(as_bits(1.0), high - 1)
    step = _FIRST_STEP
    while n_high - n_low > count // _PRECISION and n_low < count < n_high and high - low > 1:
        n_below = count_below(scores, from_bits(trial))
        if n_below <= count:
            low = trial
            n_low = n_below
        else:
            high = trial
            n_high = n_below
        step = min(2 * step, (high - low) // 2)
        trial = low + step if n_below <= count else high - step

    # All under the floor are picked, and the first ones under the ceiling make up the number.
    floor = from_bits(low)
    ceiling = from_bits(low if n_low == count else high)
    for i in range(scores.size):
        flags[i] = scores[i] < ceiling
    size = 0
    n_spare = count - n_low
    for near in range(list_flags(flags, scores.size, picks)):
        is_sure = scores[picks[near]] < floor
        picks[size] = picks[near]
        n_spare -= not is_sure
        size += is_sure | (n_spare >= 0)
    return size
