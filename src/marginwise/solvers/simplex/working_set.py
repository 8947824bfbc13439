"""The first working set, and the memory in which later ones are chosen."""

import numpy as np

from marginwise.solvers.simplex.compiled import columns
from marginwise.solvers.simplex.compiled.columns import ColumnChoice
from marginwise.solvers.simplex.compiled.ranking import Ranking
from marginwise.solvers.simplex.compiled.rows import FIRST_SHARE, SPARE_ROWS, RowChoice, rows_are_few
from marginwise.solvers.simplex.pooled import pooled_null
from marginwise.solvers.simplex.tableau import Tableau
from marginwise.support.arrays import sum_by

#: From this many samples on, the optimum for a subsample may choose the rows.
_VERY_TALL = 50_000
#: Its error falls as 1 / sqrt(rows), so it leaves about this many times sqrt(rows) in doubt about their side.
_IN_DOUBT = 25
#: Rows of one class tie at the best intercept. They are told apart by random distances up to this.
_TIE = 1e-3


def first_rows(tableau: Tableau) -> RowChoice:
    problem = tableau.problem
    tie_breakers = tableau.pivoting.tie_breakers
    n_rows = tableau.problem.n_rows
    if rows_are_few(n_rows, 0, 0):
        centre = problem.offset.copy()
        rows = np.arange(n_rows)
    else:
        # Fix the rows as the best intercept would, so that few of them need pivoting to reach it.
        centre, shares = pooled_null(problem)
        tableau.state.sides[tie_breakers >= 0.5 + 0.5 * shares] = -1
        # The leading digits of the random numbers chose the sides, so the later ones break the ties.
        distances = np.abs(centre) + _TIE * np.modf(1e3 * tie_breakers)[0]
        count = SPARE_ROWS + int(FIRST_SHARE * n_rows)
        rows = np.sort(distances.argpartition(count)[:count])
    tableau.add_rows(rows)
    # The lengths take two passes over the data, which are wasted where rows are hardly ever left out.
    are_needed = n_rows > 3 * SPARE_ROWS and not rows_are_few(n_rows, problem.penalty.size, 0)
    return RowChoice(
        Ranking.allocate(n_rows),
        lengths=problem.lengths if are_needed else np.ones(n_rows),
        tie_breakers=tie_breakers,
        previous=centre.copy(),
        extrapolated=np.zeros(n_rows),
        centre=centre,
        max_chosen=int(_IN_DOUBT * n_rows**0.5) if problem.samples.rows.size >= _VERY_TALL else n_rows + 1,
        n_chosen=rows.size,
    )


def first_columns(tableau: Tableau) -> ColumnChoice:
    """Pick those whose class means differ most. They join at the first pass."""
    problem = tableau.problem
    labels = tableau.problem.samples.labels
    choice = ColumnChoice(
        Ranking.allocate(problem.penalty.size), problem.penalty, problem.unpenalized.size, problem.entries
    )
    shares = sum_by(labels, problem.samples.weights)[labels]
    contrasts = problem.correlations(problem.cost / shares[problem.sample])
    columns.choose(tableau.state, choice, contrasts[None], np.ones(1), True)
    return choice
