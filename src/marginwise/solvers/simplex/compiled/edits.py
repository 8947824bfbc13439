"""Rows and columns join and leave the tableau.

None of this needs a refactorization, because the moves of the active coefficients are the inverse of the basis.
"""

import numpy as np

from marginwise.solvers.simplex.compiled.jit import entry_point, inner
from marginwise.solvers.simplex.compiled.matrix import Z, take
from marginwise.solvers.simplex.compiled.products import Indices, add_product, clear, pad
from marginwise.solvers.simplex.compiled.ranking import PICKED
from marginwise.solvers.simplex.compiled.state import ON_KINK, State
from marginwise.solvers.simplex.compiled.structs import Struct
from marginwise.support.arrays import Floats, Ints

#: Rows of Z gathered at a time.
CHUNK = 32
#: In place of an active column's position, once its line of the inverse has been copied.
_FETCHED = -1


class Workspace(Struct):
    """Scratch space."""

    numbers: Indices  # of some rows or columns of Z
    positions: Ints  # of the same, among the free terms or the edges
    block: Floats  # (CHUNK, edges)
    joining: Floats  # (CHUNK, edges + 1)
    inverse: Floats  # (edges, edges + 1)


@inner
def _list_terms(terms: Ints, are_rows: bool, workspace: Workspace, size: int) -> int:
    """List the rows or the columns among ``terms`` in the workspace, after its first ``size``. Returns the new size."""
    for position in range(terms.size):
        term = terms[position]
        # The entry is overwritten unless the term is of the wanted kind.
        workspace.numbers[size] = term if term >= 0 else ~term
        workspace.positions[size] = position
        size += (term >= 0) == are_rows
    return size


@inner
def _is_used(block: Floats, height: int, column: int) -> bool:
    for i in range(height):  # noqa: SIM110
        if block[i, column] != 0.0:
            return True
    return False


@entry_point
def add_rows(z: Z, state: State, workspace: Workspace, rows: Indices) -> None:
    """Let fixed rows join as free terms. One that has crossed its kink since it was fixed changes side."""
    moves = state.moves
    free = state.free
    edges = state.edges
    n_edges = state.n_edges
    n_free = state.n_free
    positions = workspace.positions
    block = workspace.block
    joining = workspace.joining
    inverse = workspace.inverse
    # The working set's columns: first the active ones, and then those that are edges.
    n_active = _list_terms(free.term[:n_free], False, workspace, 0)
    _list_terms(edges.term[:n_edges], False, workspace, n_active)
    for first in range(0, rows.size, CHUNK):
        chunk = rows[first : first + CHUNK]
        take(z, chunk, workspace.numbers[:n_edges], block)
        # Sparse rows need few lines of the inverse, so each is fetched when first needed. With its coefficient
        # as one more entry, a single product gives both the new rows' moves and their residuals.
        for active in range(n_active):
            if positions[active] != _FETCHED and _is_used(block, chunk.size, active):
                position = np.uint64(positions[active])
                for e in range(n_edges):
                    inverse[active, e] = -moves[e, position]
                inverse[active, n_edges] = -free.value[position]
                pad(inverse[active], n_edges + 1)
                positions[active] = _FETCHED
        for i in range(chunk.size):
            clear(joining[i], 0, n_edges)
            for inactive in range(np.uint64(n_active), np.uint64(n_edges)):
                joining[i, np.uint64(positions[inactive])] = -block[i, inactive]
            joining[i, n_edges] = z.offset[chunk[i]]
            pad(joining[i], n_edges + 1)
        add_product(joining, block[: chunk.size, :n_active], inverse, n_edges + 1)

        for i in range(chunk.size):
            row = chunk[i]
            residual = joining[i, n_edges]
            side = float(state.sides[row])
            if side * residual < -ON_KINK:
                side = -side
                change = side * z.cost[row]
                for e in range(n_edges):
                    edges.slope[e] += change * joining[i, e]
            f = n_free + first + i
            free.term[f] = row
            free.weight[f] = z.cost[row]
            free.side[f] = side
            free.value[f] = residual
            state.sides[row] = 0
        for e in range(n_edges):
            tail = moves[e, n_free + first :]
            for i in range(chunk.size):
                tail[i] = joining[i, e]
    state.n_free += rows.size


@entry_point
def add_columns(z: Z, state: State, workspace: Workspace, columns: Indices, correlations: Floats) -> None:
    """Let columns join as edges, given their correlations with the vertex's dual."""
    moves = state.moves
    edges = state.edges
    n_edges = state.n_edges
    n_free = state.n_free
    block = workspace.block
    on_edges = workspace.inverse  # each new column's entries in the rows that are edges
    for j in range(columns.size):
        e = n_edges + j
        column = np.int64(columns[j])
        edges.term[e] = ~column
        edges.weight[e] = z.penalty[column]
        edges.slope[e] = -correlations[column]
        edges.rate[e] = 0.0
        state.has_column[column] = True
        clear(moves[e], 0, n_free)
        pad(moves[e], n_free)
        clear(on_edges[j], 0, n_edges)
    # The working set's rows: first those at their kink, and then the free ones.
    n_at_kink = _list_terms(edges.term[:n_edges], True, workspace, 0)
    n_rows = _list_terms(state.free.term[:n_free], True, workspace, n_at_kink)
    for first in range(0, n_rows, CHUNK):
        count = min(CHUNK, n_rows - first)
        take(z, workspace.numbers[first : first + count], columns, block)
        first_free = min(max(n_at_kink - first, 0), count)
        positions = workspace.positions[first:]
        for j in range(columns.size):
            for i in range(first_free):
                on_edges[j, positions[i]] = block[i, j]
                edges.rate[n_edges + j] += block[i, j] * edges.rate[positions[i]]
            for i in range(first_free, count):
                moves[n_edges + j, np.uint64(positions[i])] = -block[i, j]
    # Moving a new coefficient shifts the rows at their kink, and their edges bring them back.
    add_product(moves[n_edges:], on_edges[: columns.size, :n_edges], moves, n_free)
    state.n_edges += columns.size


@inner
def drop_rows(state: State, workspace: Workspace, scores: Floats) -> None:
    """Fix the free rows that are not picked on their current side. The last free terms move into the holes."""
    moves = state.moves
    free = state.free
    holes = workspace.numbers
    sources = workspace.positions
    n_holes = 0
    for f in range(state.n_free):
        if free.term[f] >= 0 and scores[free.term[f]] > PICKED:
            state.sides[free.term[f]] = free.side[f]
            holes[n_holes] = f
            n_holes += 1
    n_kept = state.n_free - n_holes
    n_moved = 0
    for f in range(n_kept, state.n_free):
        if free.term[f] < 0 or state.sides[free.term[f]] == 0:
            hole = holes[n_moved]
            free.term[hole] = free.term[f]
            free.weight[hole] = free.weight[f]
            free.side[hole] = free.side[f]
            free.value[hole] = free.value[f]
            sources[n_moved] = f
            n_moved += 1
    for e in range(state.n_edges):
        for i in range(n_moved):
            moves[e, holes[i]] = moves[e, np.uint64(sources[i])]
    state.n_free = n_kept


@inner
def drop_columns(state: State, scores: Floats) -> None:
    """Drop the inactive columns that are not picked. The last edge moves into each hole."""
    moves = state.moves
    edges = state.edges
    for e in range(state.n_edges - 1, -1, -1):
        if edges.term[e] < 0 and scores[~edges.term[e]] > PICKED:
            state.has_column[~edges.term[e]] = False
            state.n_edges -= 1
            last = state.n_edges
            edges.term[e] = edges.term[last]
            edges.weight[e] = edges.weight[last]
            edges.slope[e] = edges.slope[last]
            edges.rate[e] = edges.rate[last]
            for f in range(state.n_free):
                moves[e, f] = moves[last, f]


@entry_point
def update_slopes(state: State, workspace: Workspace, correlation_changes: Floats) -> None:
    """Update the slopes after the duals of fixed rows changed, given what that did to each column's correlation."""
    edges = state.edges
    columns = workspace.numbers
    positions = workspace.positions
    n_active = _list_terms(state.free.term[: state.n_free], False, workspace, 0)
    for e in range(state.n_edges):
        change = correlation_changes[~edges.term[e]] if edges.term[e] < 0 else 0.0
        for active in range(n_active):
            change += state.moves[e, np.uint64(positions[active])] * correlation_changes[columns[active]]
        edges.slope[e] -= change
