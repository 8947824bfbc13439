"""Rank-one updates of the tableau, delayed and applied several at a time.

One update alone is bound by the speed of memory. A pivot needs only one row and a few columns of the
tableau, and those are cheap to bring up to date.
"""

from marginwise.solvers.simplex.compiled.jit import inner
from marginwise.solvers.simplex.compiled.products import DEPTH, PANEL, Indices, add_panel, clear, copy, four_weights
from marginwise.solvers.simplex.compiled.structs import Struct
from marginwise.support.arrays import Floats

MAX_DELAYED = DEPTH
#: Tableaus with fewer edges than these delay that many updates, and larger ones the most.
_FEW_EDGES = 40
_DELAYED_WITH_FEW = 4
_SOME_EDGES = 300
_DELAYED_WITH_SOME = 7


class Delayed(Struct):
    """With ``count`` updates delayed, the tableau is ``moves + columns[:count].T @ rows[:count]``."""

    moves: Floats
    columns: Floats
    rows: Floats


@inner
def updates_at_once(n_edges: int) -> int:
    """More updates at once save time on a tall tableau, but blur the lengths that choose the pivots."""
    if n_edges < _FEW_EDGES:
        return _DELAYED_WITH_FEW
    return _DELAYED_WITH_SOME if n_edges < _SOME_EDGES else MAX_DELAYED


@inner
def read_row(tableau: Delayed, count: int, edge: int, n_free: int, squares: Floats) -> None:
    """Put a row of the tableau in ``rows[count]``. If an update bears on it, renew its entry of ``squares``."""
    moves = tableau.moves
    columns = tableau.columns
    rows = tableau.rows
    copy(moves[edge, :n_free], rows[count])
    add_panel(rows[count:], columns[:count, edge : edge + 1].T, rows, 0, n_free, squares[edge:])


@inner
def sum_columns(tableau: Delayed, count: int, positions: Indices, weights: Floats, out: Floats) -> None:
    """Add a weighted sum of the tableau's columns to ``out``."""
    moves = tableau.moves
    columns = tableau.columns
    rows = tableau.rows
    last = positions.size - 1
    n_edges = out.size
    for at in range(0, positions.size, 4):  # Four at a time, for a quarter of the passes over the tableau's rows.
        a = positions[at]
        b = positions[min(at + 1, last)]
        c = positions[min(at + 2, last)]
        d = positions[min(at + 3, last)]
        wa, wb, wc, wd = four_weights(weights, at, last)
        for e in range(n_edges):
            out[e] += wa * moves[e, a] + wb * moves[e, b] + wc * moves[e, c] + wd * moves[e, d]
    for update in range(count):
        weight = 0.0
        for at in range(positions.size):
            weight += weights[at] * rows[update, positions[at]]
        for e in range(n_edges):
            out[e] += weight * columns[update, e]


@inner
def take_column(tableau: Delayed, count: int, position: int, n_edges: int) -> None:
    """Move a column of the tableau to ``columns[count]``, and leave zeros."""
    moves = tableau.moves
    columns = tableau.columns
    rows = tableau.rows
    for e in range(n_edges):
        columns[count, e] = moves[e, position]
        moves[e, position] = 0.0
    no_squares = rows[0, :0]
    add_panel(columns[count:], rows[:count, position : position + 1].T, columns, 0, n_edges, no_squares)
    for update in range(count):
        rows[update, position] = 0.0


@inner
def clear_row(tableau: Delayed, count: int, edge: int, n_free: int) -> None:
    clear(tableau.moves[edge], 0, n_free)
    for update in range(count):
        tableau.columns[update, edge] = 0.0


@inner
def apply(tableau: Delayed, count: int, n_free: int, squares: Floats) -> None:
    """Apply the updates, and renew the sum of squares of each row that they change."""
    moves = tableau.moves
    columns = tableau.columns
    rows = tableau.rows
    for start in range(0, n_free, PANEL):
        add_panel(moves, columns[:count, : squares.size].T, rows, start, min(start + PANEL, n_free), squares)
