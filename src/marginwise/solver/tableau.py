"""The simplex tableau on a working set of rows and columns.

A row outside the set is *folded*: it is assumed to stay on one side of its kink, so it adds only a fixed
slope. A column outside the set stays 0. Rows and columns join and leave without a refactorization,
because the tableau's entries for the nonzero coefficients are the inverse of the basis.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from marginwise.arrays import Floats, Ints, Mask
from marginwise.runtime import checkpoint
from marginwise.solver import simplex
from marginwise.solver.jit import aligned
from marginwise.solver.problem import Problem
from marginwise.solver.simplex import Cursor, Edges, Free, Records

#: Entries of Z gathered at a time.
_BLOCK = 1 << 16


class Stalled(ArithmeticError):
    """Rounding error keeps the simplex from finishing."""


class Walk(NamedTuple):
    records: Records
    ray: Floats | None  # a direction of endless descent on the working set, if the walk ended in one
    pivots: int


def _compaction(keep: Mask) -> tuple[Ints, Ints]:
    """The holes among the first ``keep.sum()`` places, and the later places whose content fills them."""
    count = np.count_nonzero(keep)
    return (~keep[:count]).nonzero()[0], count + keep[count:].nonzero()[0]


class Tableau:
    """Starts at ``t = 0`` with every row folded and no column."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.columns = np.empty(0, dtype=np.int64)
        self.has_column = np.zeros(problem.penalty.size, dtype=np.bool_)
        #: For each folded row the side of its kink, +1 or -1, and 0 for a working row.
        self.sides = np.ones(problem.n_rows)
        #: A fixed number in [1/2, 1) for each row, to break ties with.
        self.jitter = 0.5 + 0.5 * np.random.default_rng(0).random(problem.n_rows)
        self.nudge = 1e-8
        self.tolerance = 1e-13 * problem.total_cost
        self._alpha = np.zeros(1)
        self.moves = self._moves = np.empty((0, 0))
        self._free = np.empty((len(Free._fields), 0))
        self._edges = np.empty((len(Edges._fields), 0))
        self._resize(0, 0)

    def _resize(self, n_edges: int, n_free: int) -> None:
        """Change the counts, keeping the leading entries. Storage grows with room to spare."""
        height, width = self._moves.shape
        if n_edges > height or n_free + simplex.LANES > width:
            most_edges, most_free = self.problem.penalty.size, self.problem.n_rows
            moves = aligned(min(2 * n_edges + 64, most_edges), min(2 * n_free + 256, most_free) + simplex.LANES)
            free = np.empty((len(Free._fields), moves.shape[1]))
            edges = np.empty((len(Edges._fields), moves.shape[0]))
            height, width = self.moves.shape
            moves[:height, :width] = self.moves
            free[:, :width], edges[:, :height] = self._free[:, :width], self._edges[:, :height]
            self._moves, self._free, self._edges = moves, free, edges
            self._scratch = aligned(2, moves.shape[1])
        self.moves = self._moves[:n_edges, :n_free]
        self.free = Free(*self._free[:, :n_free])
        self.edges = Edges(*self._edges[:, :n_edges])

    @property
    def n_rows(self) -> int:
        return self.free.term.size

    def _active(self) -> tuple[Ints, Ints]:
        """The places among the free terms that hold a coefficient, and their working columns."""
        places = (self.free.term < 0).nonzero()[0]
        return places, ~self.free.term[places].astype(np.int64)

    def _elbow(self) -> tuple[Ints, Ints]:
        """The edges that belong to a row, and those rows."""
        places = (self.edges.term >= 0).nonzero()[0]
        return places, self.edges.term[places].astype(np.int64)

    def _idle(self) -> tuple[Ints, Ints]:
        """The edges that belong to a column, and their working columns."""
        places = (self.edges.term < 0).nonzero()[0]
        return places, ~self.edges.term[places].astype(np.int64)

    def _free_rows(self) -> tuple[Ints, Ints]:
        places = (self.free.term >= 0).nonzero()[0]
        return places, self.free.term[places].astype(np.int64)

    @property
    def n_active(self) -> int:
        return int(np.count_nonzero(self.free.term < 0))

    def duals(self) -> Floats:
        """The duals of all rows at the vertex, whether or not they are within their bounds."""
        duals = self.problem.cost * (self.sides > 0)
        places, rows = self._free_rows()
        duals[rows] = self.free.weight[places] * (self.free.side[places] > 0)
        places, rows = self._elbow()
        duals[rows] = -self.edges.slope[places]
        return duals

    def _directions(self) -> Floats:
        """How the coefficients change along each edge, (edges, working columns)."""
        directions = np.zeros((self.columns.size, self.columns.size))
        places, active = self._active()
        directions[:, active] = self.moves[:, places]
        directions[self._idle()] = 1.0
        return directions

    def _blocks(self, rows: Ints, columns: Ints) -> Iterator[tuple[slice, Floats]]:
        """A part of Z, in pieces that fit in cache."""
        size = max(_BLOCK // max(columns.size, 1), 256)
        for first in range(0, rows.size, size):
            yield slice(first, first + size), self.problem.block(rows[first : first + size], columns)

    def add_rows(self, rows: Ints) -> None:
        """Unfold rows. One that has crossed its kink since it was folded changes side."""
        problem, start = self.problem, self.n_rows
        (places, active), (idle_places, idle) = self._active(), self._idle()
        inverse, coefs = -self._moves[: self.columns.size].take(places, axis=1), self.free.value[places]
        self._resize(self.columns.size, start + rows.size)
        free, moves = self.free, self.moves[:, start:]
        value = problem.offset[rows]
        for part, block in self._blocks(rows, self.columns[np.concatenate([active, idle])]):
            np.matmul(inverse, block[:, : active.size].T, out=moves[:, part])
            moves[idle_places, part] -= block[:, active.size :].T
            value[part] -= block[:, : active.size] @ coefs
        cost, side = problem.cost[rows], self.sides[rows]
        crossed = (side * value < -simplex.ON_KINK).nonzero()[0]
        if crossed.size:
            side[crossed] *= -1.0
            self.edges.slope[:] += moves[:, crossed] @ (cost * side)[crossed]
        free.term[start:], free.weight[start:], free.side[start:], free.value[start:] = rows, cost, side, value
        self.sides[rows] = 0.0

    def flip_rows(self, rows: Ints) -> None:
        """Fold rows on the other side of their kink. Either side gives a lower bound on the objective."""
        self.sides[rows] *= -1.0
        pull, change = np.zeros(self.columns.size), self.problem.cost[rows] * self.sides[rows]
        for part, block in self._blocks(rows, self.columns):
            pull += change[part] @ block
        self.edges.slope[:] -= self._directions() @ pull

    def keep_rows(self, wanted: Mask) -> None:
        """Fold the rows that are not wanted, unless they hold the vertex in place."""
        places, rows = self._free_rows()
        unwanted = ~wanted[rows]
        places, rows = places[unwanted], rows[unwanted]
        self.sides[rows] = self.free.side[places]
        keep = np.ones(self.n_rows, dtype=np.bool_)
        keep[places] = False
        holes, fillers = _compaction(keep)
        simplex.move_entries(self._moves, self.columns.size, holes, fillers)
        simplex.move_entries(self._free, len(self._free), holes, fillers)
        self._resize(self.columns.size, self.n_rows - rows.size)

    def add_columns(self, columns: Ints, correlations: Floats | None = None) -> None:
        """Let more columns enter. ``correlations`` are those of the vertex's dual, if already known."""
        problem, start = self.problem, self.columns.size
        elbow_places, elbow = self._elbow()
        places, rows = self._free_rows()
        # Moving a new coefficient shifts the elbow rows, and their edges bring them back.
        on_elbow = problem.block(elbow, columns).T
        moves = on_elbow @ self.moves[elbow_places]
        moves[:, places] -= problem.block(rows, columns).T
        if correlations is None:
            correlations = problem.correlations(self.duals()[None])[0]
        slope = -correlations[columns]
        rate = on_elbow @ self.edges.rate[elbow_places]

        self.columns = np.concatenate([self.columns, columns])
        self.has_column[columns] = True
        self._resize(self.columns.size, self.n_rows)
        self.moves[start:] = moves
        self.edges.term[start:] = ~np.arange(start, self.columns.size)
        self.edges.weight[start:] = problem.penalty[columns]
        self.edges.slope[start:], self.edges.rate[start:] = slope, rate

    def keep_columns(self, wanted: Mask) -> None:
        """Drop the columns that are not wanted, unless they are active."""
        places, idle = self._idle()
        unwanted = ~wanted[self.columns[idle]]
        places, idle = places[unwanted], idle[unwanted]
        self.has_column[self.columns[idle]] = False
        keep = np.ones(self.columns.size, dtype=np.bool_)
        keep[places] = False
        holes, fillers = _compaction(keep)
        self.moves[holes] = self.moves[fillers]
        self._edges[:, holes] = self._edges[:, fillers]

        stays = self.has_column[self.columns]
        self.columns = self.columns[stays]
        self._resize(self.columns.size, self.n_rows)
        renumbered = -np.cumsum(stays, dtype=np.int64)
        for terms in (self.free.term, self.edges.term):
            is_column = terms < 0
            terms[is_column] = renumbered[~terms[is_column].astype(np.int64)]

    def refactorize(self) -> None:
        """Rebuild every number from the data, keeping only the vertex and the working set."""
        problem = self.problem
        places, active = self._active()
        side = self.free.side[places]
        columns, idle = self.columns[active], self.columns[self._idle()[1]]
        elbow, (row_places, rows) = self._elbow()[1], self._free_rows()
        basis = problem.block(elbow, columns)
        duals = self.duals()
        duals[elbow] = 0.0
        pull = problem.correlations(duals[None])[0, columns]
        try:
            inverse = np.linalg.inv(basis)
            value = np.linalg.solve(basis, problem.offset[elbow])
            side = np.where(np.abs(value) > simplex.ON_KINK, np.sign(value), side)
            signed_penalty = side * problem.penalty[columns]
            slope = np.linalg.solve(basis.T, pull - self._alpha[0] * signed_penalty)
        except np.linalg.LinAlgError as error:
            raise Stalled from error

        self.columns = columns
        self.sides[rows] = self.free.side[row_places]
        self._resize(columns.size, columns.size)
        self.moves[:] = -inverse.T
        self.free.term[:], self.free.weight[:] = ~np.arange(columns.size), problem.penalty[columns]
        self.free.side[:], self.free.value[:] = side, value
        self.edges.term[:], self.edges.weight[:] = elbow, problem.cost[elbow]
        self.edges.slope[:], self.edges.rate[:] = slope, self.moves @ signed_penalty
        self.add_rows(rows)
        self.add_columns(idle)

    def walk(self, alphas: Floats, count: int, floor: float = simplex.GRID) -> Walk:
        """Record up to ``count`` vertices; see `simplex.walk` for ``alphas`` and ``floor``."""
        free, edges = self.free, self.edges
        counts = np.zeros(4, dtype=np.int64)
        padded = -(-self.n_rows // simplex.LANES) * simplex.LANES
        times, spare = self._scratch[:, :padded]
        cursor = Cursor(self._alpha, counts, np.empty(padded, np.int64), times, spare, np.empty(self.columns.size))
        simplex.prepare(self._moves, free, edges, spare, self.nudge, self.jitter)
        duals = np.multiply(self.problem.cost, self.sides > 0, out=np.empty((count, self.sides.size)))
        records = Records(np.empty(count), np.zeros((count, self.columns.size)), duals)
        alphas = alphas.copy()

        status = simplex.PAUSED
        while status == simplex.PAUSED:
            checkpoint()
            if counts[simplex.PIVOTS] > 50 * (self.n_rows + self.columns.size + count):
                raise Stalled
            status = simplex.walk(self._moves, free, edges, cursor, records, alphas, floor, self.tolerance)
        found = Records(*(array[: counts[simplex.RECORDED]] for array in records))
        ray = None
        if status == simplex.RAY:
            ray = counts[simplex.RAY_DIRECTION] * self._directions()[counts[simplex.RAY_EDGE]]
        return Walk(found, ray, int(counts[simplex.PIVOTS]))
