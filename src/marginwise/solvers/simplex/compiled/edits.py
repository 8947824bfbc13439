"""Rows and columns join and leave the tableau.

None of this needs a refactorization, because the moves of the active coefficients are the inverse of the basis.
"""

import numpy as np

from marginwise.solvers.simplex.compiled.bundle import Bundle
from marginwise.solvers.simplex.compiled.jit import inner, kernel
from marginwise.solvers.simplex.compiled.matrix import Z, take
from marginwise.solvers.simplex.compiled.products import Places, add_product, clear, pad
from marginwise.solvers.simplex.compiled.state import ON_KINK, State
from marginwise.support.arrays import Floats, Ints

#: Rows of Z gathered at a time.
CHUNK = 32


class Bench(Bundle):
    """Scratch space."""

    terms: Places
    places: Ints
    block: Floats  # (CHUNK, edges)
    joining: Floats  # (CHUNK, edges + 1)
    inverse: Floats  # (edges, edges + 1)


@inner
def _list_terms(terms: Ints, are_rows: bool, bench: Bench, size: int) -> int:
    """Append the rows or the columns among ``terms`` to the bench, with their places."""
    for at in range(terms.size):
        bench.terms[size], bench.places[size] = terms[at] if are_rows else ~terms[at], at
        size += (terms[at] >= 0) == are_rows
    return size


@inner
def _is_used(block: Floats, height: int, column: int) -> bool:
    for i in range(height):  # noqa: SIM110
        if block[i, column] != 0.0:
            return True
    return False


@kernel
def add_rows(z: Z, state: State, bench: Bench, rows: Places) -> None:
    """Unfold rows. One that has crossed its kink since it was folded changes side."""
    moves, free, edges, n_edges, n_free = state.moves, state.free, state.edges, state.n_edges, state.n_free
    terms, places, block, joining, inverse = bench.terms, bench.places, bench.block, bench.joining, bench.inverse
    n_active = _list_terms(free.term[:n_free], False, bench, 0)
    _list_terms(edges.term[:n_edges], False, bench, n_active)
    for first in range(0, rows.size, CHUNK):
        chunk = rows[first : first + CHUNK]
        take(z, chunk, terms[:n_edges], block)
        for a in range(n_active):
            # A line of the inverse is fetched when first needed. Its coefficient rides at the end.
            if places[a] >= 0 and _is_used(block, chunk.size, a):
                for e in range(n_edges):
                    inverse[a, e] = -moves[e, np.uint64(places[a])]
                inverse[a, n_edges], places[a] = -free.value[places[a]], -1
                pad(inverse[a], n_edges + 1)
        for i in range(chunk.size):
            clear(joining[i], 0, n_edges)
            for idle in range(np.uint64(n_active), np.uint64(n_edges)):
                joining[i, np.uint64(places[idle])] = -block[i, idle]
            joining[i, n_edges] = z.offset[chunk[i]]
            pad(joining[i], n_edges + 1)
        add_product(joining, block[: chunk.size, :n_active], inverse, n_edges + 1)
        for i in range(chunk.size):
            row, f, line = chunk[i], n_free + first + i, joining[i]
            side = float(state.sides[row])
            if side * line[n_edges] < -ON_KINK:
                side = -side
                change = side * z.cost[row]
                for e in range(n_edges):
                    edges.slope[e] += change * line[e]
            free.term[f], free.weight[f], free.side[f], free.value[f] = row, z.cost[row], side, line[n_edges]
            state.sides[row] = 0
        for e in range(n_edges):
            tail = moves[e, n_free + first :]
            for i in range(chunk.size):
                tail[i] = joining[i, e]
    state.n_free += rows.size


@kernel
def add_columns(z: Z, state: State, bench: Bench, columns: Places, correlations: Floats) -> None:
    """Let more columns enter, given their correlations with the vertex's dual."""
    moves, edges, n_edges, n_free = state.moves, state.edges, state.n_edges, state.n_free
    terms, places, block = bench.terms, bench.places, bench.block
    for j in range(columns.size):
        e, column = n_edges + j, np.int64(columns[j])
        edges.term[e], edges.weight[e], edges.slope[e] = ~column, z.penalty[column], -correlations[column]
        edges.rate[e], state.has_column[column] = 0.0, True
        clear(moves[e], 0, n_free)
        pad(moves[e], n_free)
    # Moving a new coefficient shifts the elbow rows, and their edges bring them back.
    n_elbow, on_edges = _list_terms(edges.term[:n_edges], True, bench, 0), bench.inverse
    for j in range(columns.size):
        clear(on_edges[j], 0, n_edges)
    n_rows = _list_terms(state.free.term[:n_free], True, bench, n_elbow)
    for first in range(0, n_rows, CHUNK):
        count = min(CHUNK, n_rows - first)
        take(z, terms[first : first + count], columns, block)
        n_held, spots = min(max(n_elbow - first, 0), count), places[first:]
        for j in range(columns.size):
            for i in range(n_held):
                on_edges[j, spots[i]] = block[i, j]
                edges.rate[n_edges + j] += block[i, j] * edges.rate[spots[i]]
            for i in range(n_held, count):
                moves[n_edges + j, np.uint64(spots[i])] = -block[i, j]
    add_product(moves[n_edges:], on_edges[: columns.size, :n_edges], moves, n_free)
    state.n_edges += columns.size


@inner
def fold_rows(state: State, bench: Bench, scores: Floats) -> None:
    """Fold the free rows whose score is not negative."""
    moves, free, count = state.moves, state.free, state.n_free
    holes, fillers, n_holes, n_moved = bench.terms, bench.places, 0, 0
    for f in range(count):
        if free.term[f] >= 0 and scores[free.term[f]] >= 0.0:
            state.sides[free.term[f]], holes[n_holes] = free.side[f], f
            n_holes += 1
    count -= n_holes
    for f in range(count, count + n_holes):
        if free.term[f] < 0 or state.sides[free.term[f]] == 0:
            hole, fillers[n_moved] = holes[n_moved], f
            free.term[hole], free.weight[hole] = free.term[f], free.weight[f]
            free.side[hole], free.value[hole] = free.side[f], free.value[f]
            n_moved += 1
    for e in range(state.n_edges):
        for at in range(n_moved):
            moves[e, holes[at]] = moves[e, np.uint64(fillers[at])]
    state.n_free = count


@inner
def drop_columns(state: State, scores: Floats) -> None:
    """Drop the idle columns whose score is not negative."""
    moves, edges = state.moves, state.edges
    for e in range(state.n_edges - 1, -1, -1):
        if edges.term[e] < 0 and scores[~edges.term[e]] >= 0.0:
            state.has_column[~edges.term[e]] = False
            state.n_edges = last = state.n_edges - 1
            edges.term[e], edges.weight[e] = edges.term[last], edges.weight[last]
            edges.slope[e], edges.rate[e] = edges.slope[last], edges.rate[last]
            for f in range(state.n_free):
                moves[e, f] = moves[last, f]


@kernel
def pull_slopes(state: State, bench: Bench, pull: Floats) -> None:
    """Update the slopes after the duals of folded rows changed their correlations by ``pull``."""
    edges, terms, places = state.edges, bench.terms, bench.places
    n_active = _list_terms(state.free.term[: state.n_free], False, bench, 0)
    for e in range(state.n_edges):
        change = pull[~edges.term[e]] if edges.term[e] < 0 else 0.0
        for a in range(n_active):
            change += state.moves[e, np.uint64(places[a])] * pull[terms[a]]
        edges.slope[e] -= change
