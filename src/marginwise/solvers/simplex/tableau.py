"""The simplex tableau on a working set of rows and columns.

`compiled.state` says what it holds. This class owns the memory, and compiled code does the work.
"""

from dataclasses import fields

import numpy as np

from marginwise.solvers.simplex.compiled import edits, simplex
from marginwise.solvers.simplex.compiled.delayed import MAX_DELAYED, Delayed
from marginwise.solvers.simplex.compiled.lanes import padded_rows
from marginwise.solvers.simplex.compiled.line_search import Kinks
from marginwise.solvers.simplex.compiled.products import new_flags
from marginwise.solvers.simplex.compiled.state import ON_KINK, Edges, Free, State
from marginwise.solvers.simplex.problem import Problem
from marginwise.support.arrays import Floats, Ints

#: How far terms are moved off a tie: well above `ON_KINK`, and too little to change which vertex is optimal, as a rule.
PERTURBATION = 1e-8
#: Of the simplex, relative to the total cost.
TOLERANCE = 1e-13
#: The first capacity, which spares most problems a reallocation.
_FIRST_EDGES = 192
_FIRST_FREE = 2048


class Stalled(ArithmeticError):
    """Rounding error keeps the simplex from finishing."""


def _rows_among(terms: Ints) -> tuple[Ints, Ints]:
    """The positions of the rows among some terms, and their numbers."""
    positions = np.flatnonzero(terms >= 0)
    return positions, terms[positions]


def _columns_among(terms: Ints) -> tuple[Ints, Ints]:
    """The same for the columns."""
    return _rows_among(~terms)


def _grow(terms: Free | Edges, capacity: int) -> None:
    for field in fields(terms):
        array = getattr(terms, field.name)
        setattr(terms, field.name, np.concatenate([array, np.empty(capacity - array.size, array.dtype)]))


class Tableau:
    """Starts at ``t = 0`` with every row fixed and no column."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        height = min(_FIRST_EDGES, problem.penalty.size)
        width = min(_FIRST_FREE, problem.n_rows)
        self.state = State(
            padded_rows(height, width),
            Free(np.empty(width, dtype=np.int64), *np.empty((3, width))),
            Edges(np.empty(height, dtype=np.int64), *np.empty((3, height))),
            np.ones(problem.n_rows, dtype=np.int8),
            np.zeros(problem.penalty.size, dtype=np.bool_),
        )
        tie_breakers = np.random.default_rng(0).uniform(0.5, 1.0, problem.n_rows)
        self.pivoting = simplex.Pivoting(
            *self._scratch(), problem.cost, tie_breakers, PERTURBATION, TOLERANCE * problem.total_cost
        )

    def _scratch(self) -> tuple[Floats, Kinks, Delayed]:
        """Renew the workspace, and return the scratch space of `Pivoting`."""
        height = self.state.edges.term.size
        width = self.state.free.term.size
        numbers = np.empty(height + width + 1, dtype=np.uint32)
        positions = np.empty(height + width + 1, dtype=np.int64)
        lines = padded_rows(2 * edits.CHUNK + height, height + 1)
        self.workspace = edits.Workspace(numbers, positions, *np.split(lines, [edits.CHUNK, 2 * edits.CHUNK]))
        perturbed, times, jumps = padded_rows(3, width)
        kinks = Kinks(perturbed, times, jumps, new_flags(width), np.empty(width + 1, dtype=np.uint32))
        delayed = Delayed(self.state.moves, padded_rows(MAX_DELAYED, height), padded_rows(MAX_DELAYED, width))
        return np.empty(height), kinks, delayed

    def reserve(self, more_columns: int, more_rows: int) -> None:
        """Make room for these to join. Storage grows with room to spare."""
        state = self.state
        pivoting = self.pivoting
        height = state.edges.term.size
        width = state.free.term.size
        if state.n_edges + more_columns <= height and state.n_free + more_rows <= width:
            return
        height = min(max(2 * (state.n_edges + more_columns), height), self.problem.penalty.size)
        width = min(max(2 * (state.n_free + more_rows), width), self.problem.n_rows)
        moves = padded_rows(height, width)
        moves[: state.n_edges, : state.n_free] = state.moves[: state.n_edges, : state.n_free]
        state.moves = moves
        _grow(state.free, width)
        _grow(state.edges, height)
        pivoting.squares, pivoting.kinks, pivoting.tableau = self._scratch()

    def _duals(self) -> Floats:
        duals = np.empty(self.problem.n_rows)
        simplex.vertex_duals(self.state, self.problem.cost, duals)
        return duals

    def add_rows(self, rows: Ints) -> None:
        self.reserve(0, rows.size)
        edits.add_rows(self.problem.z, self.state, self.workspace, rows.astype(np.uint32))

    def add_columns(self, columns: Ints) -> None:
        self.reserve(columns.size, 0)
        correlations = self.problem.correlations(self._duals())
        edits.add_columns(self.problem.z, self.state, self.workspace, columns.astype(np.uint32), correlations)

    def refactorize(self) -> None:
        """Rebuild every number from the data, keeping only the vertex and the working set."""
        problem = self.problem
        state = self.state
        moves = state.moves
        free = state.free
        edges = state.edges
        active_positions, active = _columns_among(free.term[: state.n_free])
        row_positions, free_rows = _rows_among(free.term[: state.n_free])
        _, inactive = _columns_among(edges.term[: state.n_edges])
        _, at_kink = _rows_among(edges.term[: state.n_edges])
        basis = problem.block(at_kink, active)
        duals = self._duals()
        duals[at_kink] = 0.0
        correlations = problem.correlations(duals)[active]
        try:
            inverse = np.linalg.inv(basis)
            value = np.linalg.solve(basis, problem.offset[at_kink])
            side = np.where(np.abs(value) > ON_KINK, np.sign(value), free.side[active_positions])
            signed_penalty = side * problem.penalty[active]
            slope = np.linalg.solve(basis.T, correlations - state.alpha * signed_penalty)
        except np.linalg.LinAlgError as error:
            raise Stalled from error

        # Start from the tableau of the basis alone, and let the other terms join it.
        k = active.size
        state.sides[free_rows] = free.side[row_positions]
        state.n_edges = k
        state.n_free = k
        moves[:k, :k] = -inverse.T
        free.term[:k] = ~active
        free.weight[:k] = problem.penalty[active]
        free.side[:k] = side
        free.value[:k] = value
        edges.term[:k] = at_kink
        edges.weight[:k] = problem.cost[at_kink]
        edges.slope[:k] = slope
        edges.rate[:k] = moves[:k, :k] @ signed_penalty
        self.add_rows(free_rows)
        self.add_columns(inactive)
