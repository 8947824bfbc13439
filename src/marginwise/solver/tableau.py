"""The simplex tableau on a working set of rows and columns.

A row outside the set is *folded*: it is assumed to stay on one side of its kink, so it adds only a fixed
slope. A column outside the set stays 0. Rows and columns join and leave without a refactorization,
because the tableau's entries for the nonzero coefficients are the inverse of the basis.
"""

from typing import NamedTuple

import numpy as np

from marginwise.arrays import Floats, Ints, Mask
from marginwise.runtime import checkpoint
from marginwise.solver import simplex
from marginwise.solver.problem import Problem
from marginwise.solver.simplex import Cursor, Edges, Free, Records

#: Entries of Z gathered at a time, which bounds the temporary memory.
_BLOCK = 1 << 20


class Stalled(ArithmeticError):
    """Rounding error keeps the simplex from finishing."""


class Walk(NamedTuple):
    records: Records
    ray: Floats | None  # a direction of endless descent on the working set, if the walk ended in one


def _aligned(height: int, width: int) -> Floats:
    """An array whose rows start on cache lines, an odd number of lines apart so that they share few sets."""
    stride = 8 * (-(-width // 8) | 1)
    memory = np.empty(height * stride + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + height * stride].reshape(height, stride)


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
        self.has_row = np.zeros(problem.n_rows, dtype=np.bool_)
        #: The dual of each folded row: its cost or 0.
        self.folded = problem.cost.copy()
        #: A fixed number in [1/2, 1) for each row, to break ties with.
        self.jitter = 0.5 + 0.5 * np.random.default_rng(0).random(max(problem.n_rows, 1))
        self.nudge = 1e-8
        self.tolerance = 1e-13 * problem.cost.sum()
        self.pivots = 0
        self._alpha = np.zeros(1)
        self._moves = _aligned(0, 0)
        self._free = np.empty((len(Free._fields), 0))
        self._edges = np.empty((len(Edges._fields), 0))
        self._resize(0, 0)

    def _resize(self, n_edges: int, n_free: int) -> None:
        """Change the counts, keeping the leading entries. Storage grows with room to spare."""
        height, width = self._moves.shape
        if n_edges > height or n_free > width:
            moves = _aligned(n_edges + n_edges // 4 + 16, n_free + n_free // 4 + 16)
            free = np.empty((len(Free._fields), moves.shape[1]))
            edges = np.empty((len(Edges._fields), moves.shape[0]))
            height, width = self.moves.shape
            moves[:height, :width] = self.moves
            free[:, :width], edges[:, :height] = self._free[:, :width], self._edges[:, :height]
            self._moves, self._free, self._edges = moves, free, edges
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

    def coefs(self) -> Floats:
        """The vertex, on the working columns."""
        places, active = self._active()
        coefs = np.zeros(self.columns.size)
        coefs[active] = self.free.value[places]
        return coefs

    def duals(self) -> Floats:
        """The duals of all rows at the vertex, whether or not they are within their bounds."""
        duals = self.folded.copy()
        places, rows = self._free_rows()
        duals[rows] = self.free.weight[places] * (self.free.side[places] > 0)
        places, rows = self._elbow()
        duals[rows] = -self.edges.slope[places]
        return duals

    def add_rows(self, rows: Ints) -> None:
        """Unfold rows. One that has crossed its kink since it was folded changes side."""
        size = max(_BLOCK // max(self.columns.size, 1), 1)
        start = self.n_rows
        self._resize(self.columns.size, start + rows.size)
        self.free.term[start:] = rows
        self.has_row[rows] = True
        places, active = self._active()
        idle_places, idle = self._idle()
        columns = self.columns[np.concatenate([active, idle])]
        inverse = -self.moves[:, places]
        for first in range(0, rows.size, size):
            part = rows[first : first + size]
            new = slice(start + first, start + first + part.size)
            block = self.problem.block(part, columns)
            on_active = block[:, : active.size]
            moves = inverse @ on_active.T
            moves[idle_places] -= block[:, active.size :].T
            value = self.problem.offset[part] - on_active @ self.free.value[places]
            cost, folded = self.problem.cost[part], self.folded[part]
            is_above = np.where(np.abs(value) > simplex.ON_KINK, value > 0, folded > 0)
            self.edges.slope[:] += moves @ (cost * is_above - folded)
            self.moves[:, new] = moves
            self.free.weight[new], self.free.side[new], self.free.value[new] = cost, 2.0 * is_above - 1, value

    def keep_rows(self, wanted: Mask) -> None:
        """Fold the rows that are not wanted, unless they hold the vertex in place."""
        places, rows = self._free_rows()
        unwanted = ~wanted[rows]
        places, rows = places[unwanted], rows[unwanted]
        self.folded[rows] = self.free.weight[places] * (self.free.side[places] > 0)
        self.has_row[rows] = False
        keep = np.ones(self.n_rows, dtype=np.bool_)
        keep[places] = False
        holes, fillers = _compaction(keep)
        self.moves[:, holes] = self.moves[:, fillers]
        self._free[:, holes] = self._free[:, fillers]
        self._resize(self.columns.size, self.n_rows - rows.size)

    def add_columns(self, columns: Ints) -> None:
        """Let more columns enter."""
        problem, start = self.problem, self.columns.size
        elbow_places, elbow = self._elbow()
        places, rows = self._free_rows()
        # Moving a new coefficient shifts the elbow rows, and their edges bring them back.
        on_elbow = problem.block(elbow, columns).T
        moves = on_elbow @ self.moves[elbow_places]
        moves[:, places] -= problem.block(rows, columns).T
        duals = self.duals()
        support = duals.nonzero()[0]
        slope = np.zeros(columns.size)
        size = max(_BLOCK // max(columns.size, 1), 1)
        for first in range(0, support.size, size):
            part = support[first : first + size]
            slope -= duals[part] @ problem.block(part, columns)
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
        renumbered = -np.cumsum(stays)
        for terms in (self.free.term, self.edges.term):
            is_column = terms < 0
            terms[is_column] = renumbered[~terms[is_column].astype(np.int64)]

    def refactorize(self) -> None:
        """Rebuild every number from the data, keeping only the vertex and the working set."""
        problem = self.problem
        self.folded = self.duals()
        places, active = self._active()
        side = self.free.side[places]
        columns, idle = self.columns[active], self.columns[self._idle()[1]]
        elbow, rows = self._elbow()[1], self._free_rows()[1]
        basis = problem.block(elbow, columns)
        self.folded[elbow] = 0.0
        pull = problem.correlations(self.folded[None])[0, columns]
        try:
            inverse = np.linalg.inv(basis)
            value = np.linalg.solve(basis, problem.offset[elbow])
            side = np.where(np.abs(value) > simplex.ON_KINK, np.sign(value), side)
            signed_penalty = side * problem.penalty[columns]
            slope = np.linalg.solve(basis.T, pull - self._alpha[0] * signed_penalty)
        except np.linalg.LinAlgError as error:
            raise Stalled from error

        self.columns = columns
        self._resize(columns.size, columns.size)
        self.moves[:] = -inverse.T
        self.free.term[:], self.free.weight[:] = ~np.arange(columns.size), problem.penalty[columns]
        self.free.side[:], self.free.value[:] = side, value
        self.edges.term[:], self.edges.weight[:] = elbow, problem.cost[elbow]
        self.edges.slope[:], self.edges.rate[:] = slope, self.moves @ signed_penalty
        self.add_rows(rows)
        self.add_columns(idle)

    def walk(self, alphas: Floats, count: int, floor: float) -> Walk:
        """Record up to ``count`` vertices; see `simplex.walk` for ``alphas`` and ``floor``."""
        free, edges = self.free, self.edges
        # Pushing each term a little further to its own side breaks ties and keeps an optimum optimal.
        free.nudged[:] = free.value + self.nudge * free.side * self.jitter[: self.n_rows]
        edges.norm[:] = 1.0 + np.einsum("ef,ef->e", self.moves, self.moves)
        counts = np.zeros(4, dtype=np.int64)
        cursor = Cursor(self._alpha, counts, np.empty(self.n_rows, dtype=np.int64), *np.empty((2, self.n_rows)))
        duals = np.empty((count, self.folded.size))
        duals[:] = self.folded
        records = Records(np.empty(count), np.zeros((count, self.columns.size)), duals)
        alphas = alphas.copy()

        status = simplex.PAUSED
        while status == simplex.PAUSED:
            checkpoint()
            if counts[simplex.PIVOTS] > 50 * (self.n_rows + self.columns.size + count):
                raise Stalled
            status = simplex.walk(self._moves, free, edges, cursor, records, alphas, floor, self.tolerance)
        self.pivots += int(counts[simplex.PIVOTS])
        found = Records(*(array[: counts[simplex.RECORDED]] for array in records))
        if status == simplex.FINISHED:
            return Walk(found, None)
        return Walk(found, counts[simplex.RAY_DIRECTION] * self._edge_direction(counts[simplex.RAY_EDGE]))

    def _edge_direction(self, edge: int) -> Floats:
        places, active = self._active()
        direction = np.zeros(self.columns.size)
        direction[active] = self.moves[edge, places]
        if self.edges.term[edge] < 0:
            direction[~int(self.edges.term[edge])] = 1.0
        return direction
