"""The first working set, and the memory in which later ones are chosen."""

import numpy as np

from marginwise.solvers.simplex.compiled import columns
from marginwise.solvers.simplex.compiled.columns import ColumnChoice
from marginwise.solvers.simplex.compiled.rows import FIRST_SHARE, SPARE_ROWS, RowChoice, rows_are_few
from marginwise.solvers.simplex.compiled.shortlist import Shortlist
from marginwise.solvers.simplex.pooled import pooled_null
from marginwise.solvers.simplex.tableau import Tableau
from marginwise.support.arrays import sum_by

#: From this many samples on, a solution for part of them may choose `_DOUBT * sqrt(rows)` rows.
_VERY_TALL, _DOUBT = 50_000, 25


def first_rows(tableau: Tableau) -> RowChoice:
    problem, jitter, n_rows = tableau.problem, tableau.walker.jitter, tableau.problem.n_rows
    if rows_are_few(n_rows, 0, 0):
        centre, rows = problem.offset.copy(), np.arange(n_rows)
    else:
        # Fold the rows as the best intercept would, so that few of them need pivoting to reach it.
        centre, shares = pooled_null(problem)
        tableau.state.sides[jitter >= 0.5 + 0.5 * shares] = -1
        distances, count = np.abs(centre) + 1e-3 * np.modf(1e3 * jitter)[0], SPARE_ROWS + int(FIRST_SHARE * n_rows)
        rows = np.sort(distances.argpartition(count)[:count])
    tableau.add_rows(rows)
    # The lengths take two passes over the data, which are wasted where rows are hardly ever left out.
    are_needed = n_rows > 3 * SPARE_ROWS and not rows_are_few(n_rows, problem.penalty.size, 0)
    return RowChoice(
        Shortlist.among(n_rows),
        lengths=problem.lengths if are_needed else np.ones(n_rows),
        jitter=jitter,
        certified=centre.copy(),
        guess=np.zeros(n_rows),
        centre=centre,
        crowd=int(_DOUBT * n_rows**0.5) if problem.samples.rows.size >= _VERY_TALL else n_rows + 1,
        n_chosen=rows.size,
    )


def first_columns(tableau: Tableau) -> ColumnChoice:
    """Pick those whose class means differ most. They join at the first pass."""
    problem, labels = tableau.problem, tableau.problem.samples.labels
    choice = ColumnChoice(
        Shortlist.among(problem.penalty.size), problem.penalty, problem.unpenalized.size, problem.entries
    )
    shares = sum_by(labels, problem.samples.weights)[labels]
    contrasts = problem.correlations(problem.cost / shares[problem.sample])
    columns.choose(tableau.state, choice, contrasts[None], np.ones(1), True)
    return choice
