"""Which columns the tableau holds: those nearest entering. The choice affects only speed, never the answer."""

import math

import numpy as np

from marginwise.solvers.simplex.compiled.edits import drop_columns
from marginwise.solvers.simplex.compiled.jit import entry_point
from marginwise.solvers.simplex.compiled.ranking import PICKED, Ranking, count_below, pick_least
from marginwise.solvers.simplex.compiled.rows import FIRST_SHARE
from marginwise.solvers.simplex.compiled.state import State
from marginwise.solvers.simplex.compiled.structs import Struct
from marginwise.support.arrays import Floats

#: The least quota of inactive columns to hold.
_SPARE_COLUMNS = 12
#: A pivot's fixed cost, counted in rows.
_PIVOT_OVERHEAD = 16
#: After a failed check, so many columns join for each that exceeds its bound, and so many more.
_PER_VIOLATION = 3
_BEYOND_VIOLATIONS = 8
#: Columns are dropped once this share of them is surplus, and added once this share of the quota is missing.
_SURPLUS = 1 / 15
_MISSING = 1 / 5
#: These keep the scores finite, and in order, where alpha or a correlation is 0.
_LEAST_ALPHA = 1e-50
_LEAST_CORRELATION = 1e-200


class ColumnChoice(Struct):
    ranking: Ranking
    penalty: Floats
    n_unpenalized: int
    entries: int  # what a pass over the data reads


@entry_point
def choose(state: State, columns: ColumnChoice, correlations: Floats, alphas: Floats, afresh: bool) -> None:
    """Pick columns by how near any of these correlations comes to the bound at its alpha.

    A choice ``afresh`` may drop others. Otherwise it adds at least one, and more if many exceed the bound.
    """
    scores = columns.ranking.scores  # the bound over the correlation: under 1 where it is exceeded
    picks = columns.ranking.picks
    penalty = columns.penalty
    has_column = state.has_column
    for line in range(alphas.size):
        alpha = max(alphas[line], _LEAST_ALPHA)
        for j in range(scores.size):
            ratio = alpha * penalty[j] / (abs(correlations[line, j]) + _LEAST_CORRELATION)
            scores[j] = ratio if line == 0 or ratio < scores[j] else scores[j]

    # More inactive columns are held where a pass over the data is dear beside a pivot.
    pivots_per_pass = columns.entries / (state.n_free + FIRST_SHARE * state.sides.size + _PIVOT_OVERHEAD)
    quota = int(_SPARE_COLUMNS + 2 * math.sqrt(state.n_active) + math.sqrt(pivots_per_pass))
    if afresh:
        count = quota + state.n_active + columns.n_unpenalized
    else:
        for j in range(scores.size):
            scores[j] = np.inf if has_column[j] else scores[j]
        count = min(quota, _PER_VIOLATION * count_below(scores, 1.0) + _BEYOND_VIOLATIONS)

    n_picked = pick_least(columns.ranking, count, np.inf)
    n_missing = 0
    for i in range(n_picked):
        column = picks[i]
        scores[column] = PICKED
        if not has_column[column]:
            picks[n_missing] = column
            n_missing += 1
    has_enough = afresh and n_missing <= _MISSING * quota and state.n_edges > 0
    columns.ranking.n_pending = 0 if has_enough else n_missing
    if afresh and state.n_edges + n_missing - n_picked > _SURPLUS * state.n_edges:
        drop_columns(state, scores)
