"""Which columns the tableau holds: those nearest entering. The choice affects only speed, never the answer."""

import math

import numpy as np

from marginwise.solvers.simplex.compiled.bundle import Bundle
from marginwise.solvers.simplex.compiled.edits import drop_columns
from marginwise.solvers.simplex.compiled.jit import kernel
from marginwise.solvers.simplex.compiled.rows import FIRST_SHARE
from marginwise.solvers.simplex.compiled.shortlist import Shortlist, count_below, pick_least
from marginwise.solvers.simplex.compiled.state import State
from marginwise.support.arrays import Floats

_SPARE_COLUMNS = 12
#: Columns are dropped once this share of them is surplus, and added once this share of the quota is missing.
_SURPLUS, _MISSING = 1 / 15, 1 / 5


class ColumnChoice(Bundle):
    shortlist: Shortlist
    penalty: Floats
    n_unpenalized: int
    entries: int  # what a pass over the data reads


@kernel
def choose(state: State, columns: ColumnChoice, correlations: Floats, alphas: Floats, afresh: bool) -> None:
    """Pick columns by how near any of these correlations comes to the bound at its alpha.

    A choice ``afresh`` may drop others. Otherwise it adds at least one, and more if many exceed the bound.
    """
    slack, picks, penalty = columns.shortlist.scores, columns.shortlist.picks, columns.penalty
    for line in range(alphas.size):
        alpha = max(alphas[line], 1e-50)
        for j in range(slack.size):
            ratio = alpha * penalty[j] / (abs(correlations[line, j]) + 1e-200)
            slack[j] = ratio if line == 0 or ratio < slack[j] else slack[j]
    # More idle columns are held where a pass over the data is dear beside a pivot.
    pivots_per_pass = columns.entries / (state.n_free + FIRST_SHARE * state.sides.size + 16)
    quota = int(_SPARE_COLUMNS + 2 * math.sqrt(state.n_active) + math.sqrt(pivots_per_pass))
    count = quota + state.n_active + columns.n_unpenalized
    if not afresh:
        has_column = state.has_column
        for j in range(slack.size):
            slack[j] = np.inf if has_column[j] else slack[j]
        count = min(quota, 3 * count_below(slack, 1.0) + 8)
    n_wanted, n_missing = pick_least(columns.shortlist, count, np.inf), 0
    for at in range(n_wanted):
        column = picks[n_missing] = picks[at]
        slack[column] = -1.0
        n_missing += not state.has_column[column]
    is_enough = afresh and n_missing <= _MISSING * quota and state.n_edges > 0
    columns.shortlist.n_waiting = 0 if is_enough else n_missing
    if afresh and state.n_edges + n_missing - n_wanted > _SURPLUS * state.n_edges:
        drop_columns(state, slack)
