"""Scoring rows by their distance from the kink and columns by their distance from entering, and picking the least."""

import numpy as np

from marginwise.arrays import Floats, Mask
from marginwise.solver.kernels.bundle import Bundle
from marginwise.solver.kernels.edits import Bench, drop_columns, fold_rows
from marginwise.solver.kernels.jit import inner, kernel
from marginwise.solver.kernels.lanes import as_bits, from_bits
from marginwise.solver.kernels.products import Places, list_flags
from marginwise.solver.kernels.state import N_EDGES, ON_KINK, Sides, State


class Shortlist(Bundle):
    """Room to choose among all rows, or among all columns."""

    scores: Floats
    flags: Mask
    picks: Places


@inner
def _count_below(scores: Floats, limit: float) -> int:
    count = 0
    for at in range(scores.size):
        count += scores[at] < limit
    return count


@inner
def _least(shortlist: Shortlist, count: int, limit: float) -> int:
    """List up to ``count`` places in order, whose scores are under ``limit`` and about the least.

    It searches for the cut outward from 1, among the scores' bits.
    """
    scores, flags, picks = shortlist.scores, shortlist.flags, shortlist.picks
    low, high, n_low, n_high = 0, as_bits(limit), 0, _count_below(scores, limit)
    trial, step = min(as_bits(1.0), high - 1), 1 << 50
    while n_high - n_low > count // 16 and n_low < count < n_high and high - low > 1:
        found = _count_below(scores, from_bits(trial))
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


@kernel
def kink_distances(residuals: Floats, before: Floats, lengths: Floats, jitter: Floats, out: Floats) -> int:
    """How far each row is from its kink, in units of its likely next move. Returns how many just crossed."""
    travel, crossings = 0.0, 0
    for r in range(out.size):
        travel += abs(residuals[r] - before[r])
        crossings += residuals[r] * before[r] < -ON_KINK * ON_KINK
    typical = travel / out.size + 1e-9
    for r in range(out.size):
        move = residuals[r] - before[r]
        out[r] = (abs(residuals[r] + 0.5 * move) + 1e-9 * jitter[r]) / (abs(move) + typical * lengths[r])
    return crossings


@kernel
def keep_rows(state: State, bench: Bench, shortlist: Shortlist, count: int) -> int:
    """Fold all rows but the ``count`` of least score. Returns how many of those are missing, and lists them."""
    scores, picks, n_missing = shortlist.scores, shortlist.picks, 0
    for at in range(_least(shortlist, count, np.inf)):
        row = picks[n_missing] = picks[at]
        scores[row] = -1.0
        n_missing += state.sides[row] != 0
    fold_rows(state, bench, scores)
    return n_missing


@kernel
def first_to_cross(
    residuals: Floats,
    start: Floats,
    end: Floats,
    sides: Sides,
    jitter: Floats,
    reach: float,
    count: int,
    shortlist: Shortlist,
) -> int:
    """List up to ``count`` folded rows that reach their kink first, within ``reach`` times ``end - start``."""
    times = shortlist.scores
    for r in range(times.size):
        speed, distance = sides[r] * (start[r] - end[r]), sides[r] * residuals[r]
        time = ((distance if distance > 0.0 else 0.0) + 1e-12 * jitter[r]) / speed
        times[r] = time if speed > 0.1 * ON_KINK else np.inf
    return _least(shortlist, count, reach)


@kernel
def pick_columns(
    state: State,
    penalty: Floats,
    correlations: Floats,
    alphas: Floats,
    count: int,
    renews: bool,
    shortlist: Shortlist,
) -> int:
    """List the columns to add, by how near any of these correlations comes to its alpha's bound.

    If this ``renews`` the set, they are those missing among the ``count`` nearest, and others may be dropped.
    Otherwise they are up to ``count`` from outside the set, and fewer if few exceed the bound.
    """
    slack, picks = shortlist.scores, shortlist.picks
    for line in range(alphas.size):
        alpha = max(alphas[line], 1e-50)
        for j in range(slack.size):
            ratio = alpha * penalty[j] / (abs(correlations[line, j]) + 1e-200)
            slack[j] = ratio if line == 0 or ratio < slack[j] else slack[j]
    if not renews:
        for j in range(slack.size):
            slack[j] = np.inf if state.has_column[j] else slack[j]
        count = min(count, 3 * _count_below(slack, 1.0) + 8)
    n_wanted, n_missing = _least(shortlist, count, np.inf), 0
    for at in range(n_wanted):
        column = picks[n_missing] = picks[at]
        slack[column] = -1.0
        n_missing += not state.has_column[column]
    if renews and 15 * (state.sizes[N_EDGES] + n_missing - n_wanted) > state.sizes[N_EDGES]:
        drop_columns(state, slack)
    return n_missing
