"""Which rows the tableau holds: those nearest their kink. The choice affects only speed, never the answer.

The constants were timed on fifteen varied problems. Halving or doubling one moved the mean by a few per cent.
"""

import numpy as np

from marginwise.solvers.simplex.compiled.bundle import Bundle
from marginwise.solvers.simplex.compiled.edits import Bench, fold_rows
from marginwise.solvers.simplex.compiled.jit import inner, kernel
from marginwise.solvers.simplex.compiled.products import copy, list_flags
from marginwise.solvers.simplex.compiled.shortlist import Shortlist, pick_least
from marginwise.solvers.simplex.compiled.state import ON_KINK, State
from marginwise.support.arrays import Floats

#: Up to this many tableau entries, pivoting on all rows costs less than choosing among them.
_SMALL_TABLEAU = 80_000
#: A row costs the line search as much as this many of its entries cost the update.
_ROW_OVERHEAD = 16
#: The rows to hold: so many beyond the active columns, and so many for each row that just crossed its kink.
SPARE_ROWS, _PER_CROSSING = 120, 3
#: The share of all rows that is held at first, and at least. A pass over the rest costs more than pivoting on these.
FIRST_SHARE, _LEAST_SHARE = 1 / 32, 1 / 128
#: The share of the rows that stays from one alpha to the next, and that share after they had to grow by `_SPURT`.
_STAY, _STAY_AFTER_SPURT, _SPURT = 0.7, 0.85, 1.3
#: One pass adds at most this share to the rows.
_GROWTH = 0.6


class RowChoice(Bundle):
    shortlist: Shortlist
    lengths: Floats  # a row with rare or large entries moves further than the others
    jitter: Floats
    # Residuals:
    certified: Floats  # at the last certified point
    guess: Floats  # extrapolated from the last two
    centre: Floats  # around which the rows were chosen
    crowd: int  # no more are chosen at once
    n_chosen: int
    has_guess: bool = False
    is_off_centre: bool = False  # the centre is an estimate, and not the certified point
    holds_losses: bool = False


@inner
def rows_are_few(n_rows: int, n_columns: int, n_active: int) -> bool:
    return n_rows * (n_columns + _ROW_OVERHEAD) <= _SMALL_TABLEAU or n_rows <= 1.5 * (SPARE_ROWS + n_active)


@inner
def _score(rows: RowChoice, residuals: Floats, before: Floats) -> int:
    """Score each row by its distance from its kink, in units of its likely next move. Returns how many just crossed."""
    scores, lengths, jitter, travel, crossings = rows.shortlist.scores, rows.lengths, rows.jitter, 0.0, 0
    for r in range(scores.size):
        travel += abs(residuals[r] - before[r])
        crossings += residuals[r] * before[r] < -ON_KINK * ON_KINK
    typical = travel / scores.size + 1e-9
    for r in range(scores.size):
        move = residuals[r] - before[r]
        scores[r] = (abs(residuals[r] + 0.5 * move) + 1e-9 * jitter[r]) / (abs(move) + typical * lengths[r])
    return crossings


@inner
def _move_centre(rows: RowChoice, residuals: Floats, stride: float, quota: int) -> int:
    """Score the rows around where the next solution will be, and return how many are likely to cross."""
    certified, guess, crossings, misses = rows.certified, rows.guess, _score(rows, residuals, rows.certified), 0
    had_guess, rows.has_guess = rows.has_guess, crossings > quota
    for r in range(residuals.size if rows.has_guess else 0):
        error, misses = residuals[r] - guess[r], misses + (residuals[r] * guess[r] < 0.0)
        guess[r] = residuals[r] + stride * (residuals[r] - certified[r])
        certified[r] = guess[r] - error
    # On tall data the path is nearly smooth. If extrapolation would have done well last time, hold
    # the rows near their kink at the extrapolated point, and fold the many others as they lie there.
    rows.is_off_centre = had_guess and rows.has_guess and 2 * misses < crossings
    if rows.is_off_centre:
        crossings = 2 * _score(rows, guess, certified)
    copy(guess if rows.is_off_centre else residuals, rows.centre)
    copy(residuals, certified)
    return crossings


@kernel
def choose(state: State, bench: Bench, rows: RowChoice, residuals: Floats, stride: float, is_estimate: bool) -> None:
    """Choose the rows afresh, around a certified point or an estimate of the next. Fold the others.

    ``stride`` is the next change of alpha as a multiple of the last.
    """
    scores, picks, quota = rows.shortlist.scores, rows.shortlist.picks, SPARE_ROWS + state.n_active
    if is_estimate:
        copy(residuals, rows.centre)
        _score(rows, residuals, residuals)
        rows.is_off_centre, count = True, rows.crowd
    else:
        moving = quota + min(_PER_CROSSING * _move_centre(rows, residuals, stride, quota), state.n_free)
        stay = _STAY if state.n_free < _SPURT * rows.n_chosen else _STAY_AFTER_SPURT
        count = min(max(moving, int(max(stay * state.n_free, _LEAST_SHARE * scores.size))), rows.crowd)
    if rows_are_few(scores.size, state.n_edges, state.n_active):
        count = scores.size
    elif rows.holds_losses:
        n_losing = 0
        for r in range(scores.size):
            n_losing += residuals[r] > ON_KINK
        if n_losing <= 4 * quota:
            count = max(count, quota + n_losing)
            for r in range(scores.size):
                scores[r] = 0.0 if residuals[r] > ON_KINK else scores[r]
    n_missing = 0
    for at in range(pick_least(rows.shortlist, count, np.inf)):
        row = picks[n_missing] = picks[at]
        scores[row] = -1.0
        n_missing += state.sides[row] != 0
    fold_rows(state, bench, scores)
    rows.shortlist.n_waiting, rows.n_chosen = n_missing, state.n_free + n_missing


@kernel
def want_crossing(state: State, rows: RowChoice, start: Floats, end: Floats, reach: float) -> None:
    """Pick the folded rows that reach their kink first on a move from the centre by ``reach * (end - start)``."""
    times, sides, centre, jitter = rows.shortlist.scores, state.sides, rows.centre, rows.jitter
    for r in range(times.size):
        speed, distance = sides[r] * (start[r] - end[r]), sides[r] * centre[r]
        time = ((distance if distance > 0.0 else 0.0) + 1e-12 * jitter[r]) / speed
        times[r] = time if speed > 0.1 * ON_KINK else np.inf
    count = int(_GROWTH * max(state.n_free, SPARE_ROWS + state.n_active))
    rows.shortlist.n_waiting = pick_least(rows.shortlist, count, reach)


@kernel
def want_losses(state: State, rows: RowChoice) -> None:
    """Pick the folded rows that have a loss, if they are few. With them all, the objective is bounded below."""
    flags, sides = rows.shortlist.flags, state.sides
    for r in range(sides.size):
        flags[r] = sides[r] > 0
    count = list_flags(flags, sides.size, rows.shortlist.picks)
    if 0 < count <= min(state.n_free, 10 * (SPARE_ROWS + state.n_active)):
        rows.shortlist.n_waiting, rows.holds_losses = count, True


@kernel
def refold(state: State, rows: RowChoice, cost: Floats, changes: Floats) -> None:
    """Put each folded row on its side at the centre, and write how its dual changes.

    Either side gives a lower bound on the objective.
    """
    sides, centre = state.sides, rows.centre
    for r in range(sides.size):
        flips = centre[r] * sides[r] < -ON_KINK
        sides[r] = -sides[r] if flips else sides[r]
        changes[r] = cost[r] * sides[r] * flips
