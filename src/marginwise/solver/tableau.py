"""The simplex tableau on a working set of rows and columns.

A row outside the set is *folded*: it is assumed to stay on one side of its kink, so it adds only a fixed
slope. A column outside the set stays 0. This class owns the memory; the kernels do the work.
"""

from dataclasses import fields, replace
from typing import NamedTuple, TypeVar

import numpy as np

from marginwise.arrays import Floats, Ints
from marginwise.runtime import checkpoint
from marginwise.solver.kernels import edits, simplex
from marginwise.solver.kernels.delayed import MOST_DELAYED, Delayed
from marginwise.solver.kernels.lanes import padded_rows
from marginwise.solver.kernels.line_search import Kinks
from marginwise.solver.kernels.products import Places, new_flags
from marginwise.solver.kernels.state import N_ACTIVE, N_EDGES, N_FREE, ON_KINK, Compressed, Edges, Free, Records, State
from marginwise.solver.problem import Problem


class Stalled(ArithmeticError):
    """Rounding error keeps the simplex from finishing."""


class Walk(NamedTuple):
    records: Records  # overwritten by the next walk
    found: int  # how many of them are filled in
    ray: tuple[Ints, Floats] | None  # columns and a direction of endless descent, if the walk ended in one
    pivots: int


Terms = TypeVar("Terms", Free, Edges)
_NO_FREE = Free(np.empty(0, dtype=np.int64), *np.empty((3, 0)))
_NO_EDGES = Edges(np.empty(0, dtype=np.int64), *np.empty((3, 0)))


def _grown(terms: Terms, room: int) -> Terms:
    arrays = (getattr(terms, field.name) for field in fields(terms))
    return type(terms)(*(np.concatenate([array, np.empty(room - array.size, array.dtype)]) for array in arrays))


def _delay(n_edges: int) -> int:
    """How many updates to hold back. More save time on a large tableau, but blur the choice of pivots."""
    return 4 if n_edges < 40 else 7 if n_edges < 300 else MOST_DELAYED


class Tableau:
    """Starts at ``t = 0`` with every row folded and no column."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        #: A fixed number in [1/2, 1) for each row, to break ties with.
        self.jitter = 0.5 + 0.5 * np.random.default_rng(0).random(problem.n_rows)
        self.nudge = 1e-8
        self.tolerance = 1e-13 * problem.total_cost
        self._alpha = np.zeros(1)
        sides, has_column = np.ones(problem.n_rows, dtype=np.int8), np.zeros(problem.penalty.size, dtype=np.bool_)
        sizes = np.zeros(3, dtype=np.int64)
        self.state = State(sizes, np.empty((0, 0)), _NO_FREE, _NO_EDGES, sides, has_column)
        self._records: Records | None = None

    @property
    def n_rows(self) -> int:
        return self.state.sizes.item(N_FREE)

    @property
    def n_columns(self) -> int:
        return self.state.sizes.item(N_EDGES)

    @property
    def n_active(self) -> int:
        return self.state.sizes.item(N_ACTIVE)

    def _reserve(self, n_edges: int, n_free: int) -> None:
        """Make room for these counts. Storage grows with room to spare."""
        old = self.state
        if 0 < old.free.term.size >= n_free and old.edges.term.size >= n_edges:
            return
        height = min(max(2 * n_edges + 64, 160, old.edges.term.size), self.problem.penalty.size)
        width = min(max(2 * n_free + 256, old.free.term.size), self.problem.n_rows)
        moves, free, edges = padded_rows(height, width), _grown(old.free, width), _grown(old.edges, height)
        moves[: self.n_columns, : self.n_rows] = old.moves[: self.n_columns, : self.n_rows]
        self.state = replace(old, moves=moves, free=free, edges=edges)

        nudged, times, jumps = padded_rows(3, width)
        self._walker = simplex.Walker(
            self._alpha,
            np.empty(height),
            Kinks(nudged, times, jumps, new_flags(width), np.empty(width + 1, dtype=np.uint32)),
            Delayed(moves, padded_rows(MOST_DELAYED, height), padded_rows(MOST_DELAYED, width)),
            self.problem.cost,
            self.jitter,
        )
        terms, places = np.empty(height + width + 1, dtype=np.uint32), np.empty(height + width + 1, dtype=np.int64)
        block, joining, inverse = (padded_rows(count, height + 1) for count in (edits.CHUNK, edits.CHUNK, height))
        self.bench = edits.Bench(terms, places, block, joining, inverse)

    def _new_records(self, count: int) -> Records:
        size = count * self.state.edges.term.size
        coefs = Compressed(np.empty(size), np.empty(size, dtype=np.uint32), np.zeros(count + 1, dtype=np.int64))
        return Records(np.empty(count), coefs, np.empty((count, self.problem.n_rows)))

    def _free(self, are_rows: bool) -> tuple[Ints, Ints]:
        """The places among the free terms of the rows, or of the active columns, and their numbers."""
        return _select(self.state.free.term[: self.n_rows], are_rows)

    def _held(self, are_rows: bool) -> tuple[Ints, Ints]:
        """The edges of the elbow rows, or of the idle columns, and their numbers."""
        return _select(self.state.edges.term[: self.n_columns], are_rows)

    def duals(self) -> Floats:
        """The duals of all rows at the vertex, whether or not they are within their bounds."""
        state = self.state
        duals = self.problem.cost * (state.sides > 0)
        places, rows = self._free(True)
        duals[rows] = state.free.weight[places] * (state.free.side[places] > 0)
        places, rows = self._held(True)
        duals[rows] = -state.edges.slope[places]
        return duals

    def _ray(self, edge: int, direction: float) -> tuple[Ints, Floats]:
        """How the coefficients change along an edge."""
        (places, columns), own = self._free(False), self.state.edges.term[edge]
        coefs = direction * self.state.moves[edge, places]
        return (columns, coefs) if own >= 0 else (np.append(columns, ~own), np.append(coefs, direction))

    def add_rows(self, rows: Ints | Places) -> None:
        """Unfold rows. One that has crossed its kink since it was folded changes side."""
        if rows.size:
            self._reserve(self.n_columns, self.n_rows + rows.size)
            edits.add_rows(self.problem.z(), self.state, self.bench, rows.astype(np.uint32, copy=False))

    def flip_rows(self, rows: Ints) -> None:
        """Fold rows on the other side of their kink. Either side gives a lower bound on the objective."""
        state = self.state
        state.sides[rows] *= -1
        pull = self.problem.correlations(self.problem.cost[rows] * state.sides[rows], rows)
        (places, active), (idle_places, idle) = self._free(False), self._held(False)
        state.edges.slope[: self.n_columns] -= state.moves[: self.n_columns, places] @ pull[active]
        state.edges.slope[idle_places] -= pull[idle]

    def add_columns(self, columns: Ints | Places, correlations: Floats | None = None) -> None:
        """Let more columns enter. ``correlations`` are those of the vertex's dual, if already known."""
        if correlations is None:
            correlations = self.problem.correlations(self.duals())
        self._reserve(self.n_columns + columns.size, self.n_rows)
        edits.add_columns(self.problem.z(), self.state, self.bench, columns.astype(np.uint32, copy=False), correlations)

    def refactorize(self) -> None:
        """Rebuild every number from the data, keeping only the vertex and the working set."""
        problem, state = self.problem, self.state
        moves, free, edges = state.moves, state.free, state.edges
        (places, active), (row_places, rows) = self._free(False), self._free(True)
        elbow, idle, k = self._held(True)[1], self._held(False)[1], active.size
        basis = problem.block(elbow, active)
        duals = self.duals()
        duals[elbow] = 0.0
        pull = problem.correlations(duals)[active]
        try:
            inverse = np.linalg.inv(basis)
            value = np.linalg.solve(basis, problem.offset[elbow])
            side = np.where(np.abs(value) > ON_KINK, np.sign(value), free.side[places])
            signed_penalty = side * problem.penalty[active]
            slope = np.linalg.solve(basis.T, pull - self._alpha[0] * signed_penalty)
        except np.linalg.LinAlgError as error:
            raise Stalled from error

        state.sides[rows] = free.side[row_places]
        state.sizes[:], moves[:k, :k] = k, -inverse.T
        free.term[:k], free.weight[:k], free.side[:k], free.value[:k] = ~active, problem.penalty[active], side, value
        edges.term[:k], edges.weight[:k] = elbow, problem.cost[elbow]
        edges.slope[:k], edges.rate[:k] = slope, moves[:k, :k] @ signed_penalty
        self.add_rows(rows)
        self.add_columns(idle)

    def walk(self, alphas: Floats, floor: float = simplex.GRID) -> Walk:
        """Record up to one vertex for each of ``alphas``; see `simplex.walk` for their meaning."""
        n_rows, n_columns, count, records = self.n_rows, self.n_columns, alphas.size, self._records
        if records is None or count > records.alphas.size or count * n_columns > records.coefs.values.size:
            self._records = records = self._new_records(self.problem.room(count))
        arguments = self.state, self._walker, records, alphas.copy()
        found, pivots, edge, nudge, delay = 0, 0, simplex.PAUSED, self.nudge, _delay(n_columns)
        while edge == simplex.PAUSED:
            checkpoint()
            if pivots > 50 * (n_rows + n_columns + count):
                raise Stalled
            found, more, edge, direction = simplex.walk(*arguments, found, floor, self.tolerance, nudge, delay)
            pivots, nudge = pivots + more, 0.0
        return Walk(records, found, None if edge == simplex.FINISHED else self._ray(edge, direction), pivots)


def _select(terms: Ints, are_rows: bool) -> tuple[Ints, Ints]:
    places = (terms >= 0 if are_rows else terms < 0).nonzero()[0]
    return places, terms[places] if are_rows else ~terms[places]
