"""The simplex tableau for ``min sum_r c_r (b_r - z_r . t)_+ + alpha sum_j omega_j |t_j|``.

The objective is a sum of *terms*, each with one kink: a row, whose value is its residual, or a column,
whose value is its coefficient. At a vertex as many terms sit at their kink as there are columns. Moving
one of them off its kink, while the others stay, is an *edge*. The remaining terms are *free*, and
``moves[e, f]`` is how fast free term ``f`` changes along edge ``e``.

Terms are numbered ``r`` for row ``r`` and ``~j`` (negative) for column ``j``. Arrays have room to spare.
"""

import numpy as np
from numpy.typing import NDArray

from marginwise.solvers.simplex.compiled.bundle import Bundle
from marginwise.solvers.simplex.compiled.products import Places
from marginwise.support.arrays import Floats, Ints, Mask

#: A term this close to its kink is on it.
ON_KINK = 1e-11

Sides = NDArray[np.int8]


class Free(Bundle):
    """The terms that are off their kink, or on it only by a tie."""

    term: Ints
    weight: Floats  # c_r or omega_j
    side: Floats  # +1 or -1: the side of the kink whose slope applies
    value: Floats


class Edges(Bundle):
    """The terms that are held at their kink."""

    term: Ints
    weight: Floats
    slope: Floats  # of all other terms along the edge; for a row, minus its dual
    rate: Floats  # d slope / d alpha


class State(Bundle):
    moves: Floats
    free: Free
    edges: Edges
    sides: Sides  # for each folded row the side of its kink, and 0 for a working row
    has_column: Mask
    n_edges: int = 0
    n_free: int = 0
    n_active: int = 0  # the columns among the free terms
    alpha: float = 0.0  # the penalty that `Edges.slope` refers to


class Compressed(Bundle):
    """A sparse matrix by rows or by columns: line ``i`` has the entries from ``starts[i]`` on."""

    values: Floats
    places: Places
    starts: Ints

    @classmethod
    def room(cls, n_lines: int, width: int) -> "Compressed":
        size = n_lines * width
        return cls(np.empty(size), np.empty(size, dtype=np.uint32), np.zeros(n_lines + 1, dtype=np.int64))

    @classmethod
    def line(cls, places: Ints | Places, values: Floats) -> "Compressed":
        """One line, without its zeros."""
        used = values.nonzero()[0]
        return cls(values[used], places[used].astype(np.uint32), np.array([0, used.size]))


class Records(Bundle):
    """Candidate solutions, one per first index."""

    alphas: Floats
    coefs: Compressed
    duals: Floats

    @classmethod
    def room(cls, count: int, n_rows: int, n_columns: int) -> "Records":
        return cls(np.empty(count), Compressed.room(count, n_columns), np.empty((count, n_rows)))
