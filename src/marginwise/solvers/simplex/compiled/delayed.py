"""Rank-one updates of the tableau, held back and applied several at a time.

One update alone is bound by the speed of memory. A pivot needs only one row and a few columns of the
tableau, and those are cheap to bring up to date.
"""

from marginwise.solvers.simplex.compiled.bundle import Bundle
from marginwise.solvers.simplex.compiled.jit import inner
from marginwise.solvers.simplex.compiled.products import DEPTH, PANEL, Places, add_panel, clear, copy, four
from marginwise.support.arrays import Floats

MOST_DELAYED = DEPTH


class Delayed(Bundle):
    """With ``count`` updates held back, the tableau is ``moves + columns[:count].T @ rows[:count]``."""

    moves: Floats
    columns: Floats
    rows: Floats


@inner
def how_many(n_edges: int) -> int:
    """More updates at once save time on a tall tableau, but blur the lengths that choose the pivots."""
    return 4 if n_edges < 40 else 7 if n_edges < 300 else MOST_DELAYED


@inner
def read_row(tableau: Delayed, count: int, edge: int, n_free: int, squares: Floats) -> None:
    """Put a row of the tableau in ``rows[count]``. If an update bears on it, renew its entry of ``squares``."""
    moves, columns, rows = tableau.moves, tableau.columns, tableau.rows
    copy(moves[edge, :n_free], rows[count])
    add_panel(rows[count:], columns[:count, edge : edge + 1].T, rows, 0, n_free, squares[edge:])


@inner
def sum_columns(tableau: Delayed, count: int, places: Places, weights: Floats, out: Floats) -> None:
    """Add a weighted sum of the tableau's columns to ``out``."""
    moves, columns, rows = tableau.moves, tableau.columns, tableau.rows
    last, n_edges = places.size - 1, out.size
    for at in range(0, places.size, 4):
        a, b, c, d = places[at], places[min(at + 1, last)], places[min(at + 2, last)], places[min(at + 3, last)]
        wa, wb, wc, wd = four(weights, at, last)
        for e in range(n_edges):
            out[e] += wa * moves[e, a] + wb * moves[e, b] + wc * moves[e, c] + wd * moves[e, d]
    for update in range(count):
        weight = 0.0
        for at in range(places.size):
            weight += weights[at] * rows[update, places[at]]
        for e in range(n_edges):
            out[e] += weight * columns[update, e]


@inner
def take_column(tableau: Delayed, count: int, place: int, n_edges: int) -> None:
    """Move a column of the tableau to ``columns[count]``, and leave zeros."""
    moves, columns, rows = tableau.moves, tableau.columns, tableau.rows
    for e in range(n_edges):
        columns[count, e], moves[e, place] = moves[e, place], 0.0
    add_panel(columns[count:], rows[:count, place : place + 1].T, columns, 0, n_edges, rows[0, :0])
    for update in range(count):
        rows[update, place] = 0.0


@inner
def clear_row(tableau: Delayed, count: int, edge: int, n_free: int) -> None:
    clear(tableau.moves[edge], 0, n_free)
    for update in range(count):
        tableau.columns[update, edge] = 0.0


@inner
def apply(tableau: Delayed, count: int, n_free: int, squares: Floats) -> None:
    """Apply the updates, and renew the sum of squares of each row that they change."""
    moves, columns, rows = tableau.moves, tableau.columns, tableau.rows
    for start in range(0, n_free, PANEL):
        add_panel(moves, columns[:count, : squares.size].T, rows, start, min(start + PANEL, n_free), squares)
