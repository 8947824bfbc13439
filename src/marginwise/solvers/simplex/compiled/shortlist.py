"""Picking the rows or the columns of least score."""

import numpy as np

from marginwise.solvers.simplex.compiled.bundle import Bundle
from marginwise.solvers.simplex.compiled.jit import inner
from marginwise.solvers.simplex.compiled.lanes import as_bits, from_bits
from marginwise.solvers.simplex.compiled.products import Places, list_flags, new_flags
from marginwise.support.arrays import Floats, Mask


class Shortlist(Bundle):
    scores: Floats  # not negative, except that -1 marks a pick
    flags: Mask
    picks: Places
    n_waiting: int = 0  # the leading picks that are yet to join the tableau

    @classmethod
    def among(cls, size: int) -> "Shortlist":
        return cls(np.empty(size), new_flags(size), np.empty(size, dtype=np.uint32))


@inner
def count_below(scores: Floats, limit: float) -> int:
    count = 0
    for at in range(scores.size):
        count += scores[at] < limit
    return count


@inner
def pick_least(shortlist: Shortlist, count: int, limit: float) -> int:
    """List up to ``count`` places in order, whose scores are under ``limit`` and about the least.

    It searches for the cut outward from 1, among the scores' bits. Returns the number of picks.
    """
    scores, flags, picks = shortlist.scores, shortlist.flags, shortlist.picks
    low, high, n_low, n_high = 0, as_bits(limit), 0, count_below(scores, limit)
    trial, step = min(as_bits(1.0), high - 1), 1 << 50
    while n_high - n_low > count // 16 and n_low < count < n_high and high - low > 1:
        found = count_below(scores, from_bits(trial))
        if found <= count:
            low, n_low = trial, found
        else:
            high, n_high = trial, found
        step = min(2 * step, (high - low) // 2)
        trial = low + step if found <= count else high - step
    floor, ceiling = from_bits(low), from_bits(low if n_low == count else high)
    size, spare = 0, count - n_low
    for at in range(scores.size):
        flags[at] = scores[at] < ceiling
    for near in range(list_flags(flags, scores.size, picks)):
        picks[size], is_sure = picks[near], scores[picks[near]] < floor
        spare -= not is_sure
        size += is_sure | (spare >= 0)
    return size
