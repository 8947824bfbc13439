"""Which rows the tableau holds: those nearest their kink. The choice affects only speed, never the answer.

The constants were timed on fifteen varied problems. Halving or doubling one moved the mean by a few per cent.
"""

import numpy as np

from marginwise.solvers.simplex.compiled.edits import Workspace, drop_rows
from marginwise.solvers.simplex.compiled.jit import entry_point, inner
from marginwise.solvers.simplex.compiled.products import copy, list_flags
from marginwise.solvers.simplex.compiled.ranking import PICKED, Ranking, pick_least
from marginwise.solvers.simplex.compiled.state import ON_KINK, State
from marginwise.solvers.simplex.compiled.structs import Struct
from marginwise.support.arrays import Floats

#: Up to this many tableau entries, pivoting on all rows costs less than choosing among them.
_SMALL_TABLEAU = 80_000
#: A row costs the line search as much as this many of its entries cost the update.
_ROW_OVERHEAD = 16
#: The *quota* of rows to hold is this many beyond the number of active columns.
SPARE_ROWS = 120
#: With no more rows than this many quotas, leaving some out gains nothing.
_FEW_QUOTAS = 1.5
#: Beyond the quota, this many are held for each row that just crossed its kink.
_PER_CROSSING = 3
#: The share of all rows that is held at first, and at least. A pass over the rest costs more than pivoting on these.
FIRST_SHARE = 1 / 32
_LEAST_SHARE = 1 / 128
#: From one alpha to the next the rows shrink to this share at most; less far if they had to grow by `_FAST_GROWTH`.
_KEPT = 0.7
_KEPT_AFTER_GROWTH = 0.85
_FAST_GROWTH = 1.3
#: One pass adds at most this share to the rows.
_MAX_GROWTH = 0.6
#: All rows with a loss join to block a ray if they are at most this many quotas, and stay if at most that many.
_LOSS_QUOTAS_TO_JOIN = 10
_LOSS_QUOTAS_TO_STAY = 4
#: Distances too small to matter, which order the rows that sit on their kink, and keep a divisor from being 0.
_SCORE_TIE = 1e-9
_CROSSING_TIE = 1e-12
#: A row that moves towards its kink more slowly than this does so by rounding error.
_LEAST_SPEED = 0.1 * ON_KINK


class RowChoice(Struct):
    ranking: Ranking
    lengths: Floats  # a row with rare or large entries moves further than the others
    tie_breakers: Floats
    # Residuals:
    previous: Floats  # at the last certified point
    extrapolated: Floats  # from the last two to the next
    centre: Floats  # around which the rows were chosen
    max_chosen: int  # at once
    n_chosen: int
    has_extrapolation: bool = False
    centre_is_estimate: bool = False  # of the next point, and not the last certified one
    keeps_rows_with_loss: bool = False  # since they were once needed to block a ray


@inner
def rows_are_few(n_rows: int, n_columns: int, n_active: int) -> bool:
    """Whether the tableau may as well hold them all."""
    return n_rows * (n_columns + _ROW_OVERHEAD) <= _SMALL_TABLEAU or n_rows <= _FEW_QUOTAS * (SPARE_ROWS + n_active)


@inner
def _score(rows: RowChoice, residuals: Floats, before: Floats) -> int:
    """Score each row by its distance from its kink, in units of its likely next move. Returns how many just crossed."""
    scores = rows.ranking.scores
    lengths = rows.lengths
    tie_breakers = rows.tie_breakers
    total_move = 0.0
    n_crossed = 0
    for r in range(scores.size):
        total_move += abs(residuals[r] - before[r])
        n_crossed += residuals[r] * before[r] < -ON_KINK * ON_KINK
    typical_move = total_move / scores.size + _SCORE_TIE
    for r in range(scores.size):
        move = residuals[r] - before[r]
        distance = abs(residuals[r] + 0.5 * move) + _SCORE_TIE * tie_breakers[r]  # halfway through another such move
        scores[r] = distance / (abs(move) + typical_move * lengths[r])
    return n_crossed


@inner
def _move_centre(rows: RowChoice, residuals: Floats, step_ratio: float, quota: int) -> int:
    """Score the rows around where the next solution will be, and return how many are likely to cross."""
    previous = rows.previous
    extrapolated = rows.extrapolated
    n_crossing = _score(rows, residuals, previous)
    had_extrapolation = rows.has_extrapolation
    rows.has_extrapolation = n_crossing > quota
    n_mispredicted = 0
    if rows.has_extrapolation:
        for r in range(residuals.size):
            error = residuals[r] - extrapolated[r]
            n_mispredicted += residuals[r] * extrapolated[r] < 0.0
            extrapolated[r] = residuals[r] + step_ratio * (residuals[r] - previous[r])
            previous[r] = extrapolated[r] - error  # For `_score` below, the likely move is the last error.
    # On tall data the path is nearly smooth. If extrapolation would have done well last time, hold
    # the rows near their kink at the extrapolated point, and fix the many others as they lie there.
    rows.centre_is_estimate = had_extrapolation and rows.has_extrapolation and 2 * n_mispredicted < n_crossing
    if rows.centre_is_estimate:
        n_crossing = 2 * _score(rows, extrapolated, previous)
    copy(extrapolated if rows.centre_is_estimate else residuals, rows.centre)
    copy(residuals, previous)
    return n_crossing


@entry_point
def choose(
    state: State, workspace: Workspace, rows: RowChoice, residuals: Floats, step_ratio: float, is_estimate: bool
) -> None:
    """Choose the rows afresh, around a certified point or an estimate of the next. Fix the others.

    ``step_ratio`` is the next change of alpha as a multiple of the last.
    """
    scores = rows.ranking.scores
    picks = rows.ranking.picks
    n_rows = scores.size
    quota = SPARE_ROWS + state.n_active
    if is_estimate:
        copy(residuals, rows.centre)
        _score(rows, residuals, residuals)
        rows.centre_is_estimate = True
        count = rows.max_chosen
    else:
        n_crossing = _move_centre(rows, residuals, step_ratio, quota)
        wanted = quota + min(_PER_CROSSING * n_crossing, state.n_free)
        kept = _KEPT if state.n_free < _FAST_GROWTH * rows.n_chosen else _KEPT_AFTER_GROWTH
        fewest = int(max(kept * state.n_free, _LEAST_SHARE * n_rows))
        count = min(max(wanted, fewest), rows.max_chosen)

    if rows_are_few(n_rows, state.n_edges, state.n_active):
        count = n_rows
    elif rows.keeps_rows_with_loss:
        n_with_loss = 0
        for r in range(n_rows):
            n_with_loss += residuals[r] > ON_KINK
        if n_with_loss <= _LOSS_QUOTAS_TO_STAY * quota:
            count = max(count, quota + n_with_loss)
            for r in range(n_rows):
                scores[r] = 0.0 if residuals[r] > ON_KINK else scores[r]

    n_missing = 0
    for i in range(pick_least(rows.ranking, count, np.inf)):
        row = picks[i]
        scores[row] = PICKED
        picks[n_missing] = row  # It is overwritten unless the row is a fixed one.
        n_missing += state.sides[row] != 0
    drop_rows(state, workspace, scores)
    rows.ranking.n_pending = n_missing
    rows.n_chosen = state.n_free + n_missing


@entry_point
def pick_crossing(state: State, rows: RowChoice, start: Floats, end: Floats, reach: float) -> None:
    """Pick the fixed rows that reach their kink first on a move from the centre by ``reach * (end - start)``."""
    times = rows.ranking.scores
    sides = state.sides
    centre = rows.centre
    tie_breakers = rows.tie_breakers
    for r in range(times.size):
        speed = sides[r] * (start[r] - end[r])
        distance = sides[r] * centre[r]
        time = ((distance if distance > 0.0 else 0.0) + _CROSSING_TIE * tie_breakers[r]) / speed
        times[r] = time if speed > _LEAST_SPEED else np.inf
    count = int(_MAX_GROWTH * max(state.n_free, SPARE_ROWS + state.n_active))
    rows.ranking.n_pending = pick_least(rows.ranking, count, reach)


@entry_point
def pick_rows_with_loss(state: State, rows: RowChoice) -> None:
    """Pick the fixed rows that have a loss, if they are few. With them all, the objective is bounded below."""
    flags = rows.ranking.flags
    sides = state.sides
    for r in range(sides.size):
        flags[r] = sides[r] > 0
    count = list_flags(flags, sides.size, rows.ranking.picks)
    if 0 < count <= min(state.n_free, _LOSS_QUOTAS_TO_JOIN * (SPARE_ROWS + state.n_active)):
        rows.ranking.n_pending = count
        rows.keeps_rows_with_loss = True


@entry_point
def take_sides_from_centre(state: State, rows: RowChoice, cost: Floats, dual_changes: Floats) -> None:
    """Put each fixed row on its side at the centre, and write how its dual changes.

    Either side gives a lower bound on the objective.
    """
    sides = state.sides
    centre = rows.centre
    for r in range(sides.size):
        flips = centre[r] * sides[r] < -ON_KINK
        sides[r] = -sides[r] if flips else sides[r]
        change = cost[r] * sides[r]
        dual_changes[r] = change if flips else 0.0
