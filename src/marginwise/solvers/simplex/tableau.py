"""The simplex tableau on a working set of rows and columns.

A row outside the set is *folded*: it is assumed to stay on one side of its kink, so it adds only a fixed
slope. A column outside the set stays 0. This class owns the memory; the kernels do the work.
"""

from dataclasses import fields

import numpy as np

from marginwise.solvers.simplex.compiled import edits, simplex
from marginwise.solvers.simplex.compiled.delayed import MOST_DELAYED, Delayed
from marginwise.solvers.simplex.compiled.lanes import padded_rows
from marginwise.solvers.simplex.compiled.line_search import Kinks
from marginwise.solvers.simplex.compiled.products import new_flags
from marginwise.solvers.simplex.compiled.state import ON_KINK, Edges, Free, State
from marginwise.solvers.simplex.problem import Problem
from marginwise.support.arrays import Floats, Ints

NUDGE = 1e-8
#: Of the simplex, relative to the total cost.
TOLERANCE = 1e-13
#: The least room, which spares most problems a move.
_FIRST_EDGES, _FIRST_FREE = 192, 2048


class Stalled(ArithmeticError):
    """Rounding error keeps the simplex from finishing."""


def _select(terms: Ints, are_rows: bool) -> tuple[Ints, Ints]:
    """The places of the rows, or of the columns, among some terms, and their numbers."""
    places = (terms >= 0 if are_rows else terms < 0).nonzero()[0]
    return places, terms[places] if are_rows else ~terms[places]


def _grow(terms: Free | Edges, room: int) -> None:
    for field in fields(terms):
        array = getattr(terms, field.name)
        setattr(terms, field.name, np.concatenate([array, np.empty(room - array.size, array.dtype)]))


class Tableau:
    """Starts at ``t = 0`` with every row folded and no column."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        height, width = min(_FIRST_EDGES, problem.penalty.size), min(_FIRST_FREE, problem.n_rows)
        self.state = State(
            padded_rows(height, width),
            Free(np.empty(width, dtype=np.int64), *np.empty((3, width))),
            Edges(np.empty(height, dtype=np.int64), *np.empty((3, height))),
            np.ones(problem.n_rows, dtype=np.int8),
            np.zeros(problem.penalty.size, dtype=np.bool_),
        )
        jitter = np.random.default_rng(0).uniform(0.5, 1.0, problem.n_rows)
        self.walker = simplex.Walker(*self._scratch(), problem.cost, jitter, NUDGE, TOLERANCE * problem.total_cost)

    def _scratch(self) -> tuple[Floats, Kinks, Delayed]:
        """Renew the bench, and return the walker's scratch space."""
        height, width = self.state.edges.term.size, self.state.free.term.size
        terms, places = np.empty(height + width + 1, dtype=np.uint32), np.empty(height + width + 1, dtype=np.int64)
        lines = padded_rows(2 * edits.CHUNK + height, height + 1)
        self.bench = edits.Bench(terms, places, *np.split(lines, [edits.CHUNK, 2 * edits.CHUNK]))
        nudged, times, jumps = padded_rows(3, width)
        kinks = Kinks(nudged, times, jumps, new_flags(width), np.empty(width + 1, dtype=np.uint32))
        delayed = Delayed(self.state.moves, padded_rows(MOST_DELAYED, height), padded_rows(MOST_DELAYED, width))
        return np.empty(height), kinks, delayed

    def reserve(self, more_columns: int, more_rows: int) -> None:
        """Make room for these to join. Storage grows with room to spare."""
        state, walker = self.state, self.walker
        height, width = state.edges.term.size, state.free.term.size
        if state.n_edges + more_columns <= height and state.n_free + more_rows <= width:
            return
        height = min(max(2 * (state.n_edges + more_columns), height), self.problem.penalty.size)
        width = min(max(2 * (state.n_free + more_rows), width), self.problem.n_rows)
        moves = padded_rows(height, width)
        moves[: state.n_edges, : state.n_free] = state.moves[: state.n_edges, : state.n_free]
        state.moves = moves
        _grow(state.free, width)
        _grow(state.edges, height)
        walker.squares, walker.kinks, walker.tableau = self._scratch()

    def _duals(self) -> Floats:
        duals = np.empty(self.problem.n_rows)
        simplex.vertex_duals(self.state, self.problem.cost, duals)
        return duals

    def add_rows(self, rows: Ints) -> None:
        self.reserve(0, rows.size)
        edits.add_rows(self.problem.z, self.state, self.bench, rows.astype(np.uint32))

    def add_columns(self, columns: Ints) -> None:
        self.reserve(columns.size, 0)
        correlations = self.problem.correlations(self._duals())
        edits.add_columns(self.problem.z, self.state, self.bench, columns.astype(np.uint32), correlations)

    def refactorize(self) -> None:
        """Rebuild every number from the data, keeping only the vertex and the working set."""
        problem, state = self.problem, self.state
        moves, free, edges = state.moves, state.free, state.edges
        (places, active), (row_places, rows) = (_select(free.term[: state.n_free], kind) for kind in (False, True))
        idle, elbow = (_select(edges.term[: state.n_edges], kind)[1] for kind in (False, True))
        basis, duals, k = problem.block(elbow, active), self._duals(), active.size
        duals[elbow] = 0.0
        pull = problem.correlations(duals)[active]
        try:
            inverse = np.linalg.inv(basis)
            value = np.linalg.solve(basis, problem.offset[elbow])
            side = np.where(np.abs(value) > ON_KINK, np.sign(value), free.side[places])
            signed_penalty = side * problem.penalty[active]
            slope = np.linalg.solve(basis.T, pull - state.alpha * signed_penalty)
        except np.linalg.LinAlgError as error:
            raise Stalled from error

        state.sides[rows] = free.side[row_places]
        state.n_edges, state.n_free, moves[:k, :k] = k, k, -inverse.T
        free.term[:k], free.weight[:k], free.side[:k], free.value[:k] = ~active, problem.penalty[active], side, value
        edges.term[:k], edges.weight[:k] = elbow, problem.cost[elbow]
        edges.slope[:k], edges.rate[:k] = slope, moves[:k, :k] @ signed_penalty
        self.add_rows(rows)
        self.add_columns(idle)
