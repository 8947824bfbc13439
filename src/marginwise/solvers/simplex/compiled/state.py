"""The simplex tableau for ``min sum_r c_r (b_r - z_r . t)_+ + alpha sum_j omega_j |t_j|``.

The objective is a sum of *terms*, each with one kink: a row, whose value is its residual, or a column,
whose value is its coefficient. At a vertex as many terms sit at their kink as there are columns: they are the
nonbasic variables. Moving one of them off its kink, while the others stay, is an *edge*. The remaining terms are
*free* (basic), and ``moves[e, f]`` is how fast free term ``f`` changes along edge ``e``. A free column is *active*.

The tableau holds only a *working set* of the terms. A row outside it is *fixed*: it is assumed to stay on one
side of its kink, so its dual is fixed at 0 or at its cost. A column outside it has the coefficient 0.

Terms are numbered ``r`` for row ``r`` and ``~j`` (negative) for column ``j``. Arrays have spare capacity.
"""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from marginwise.solvers.simplex.compiled.products import Indices
from marginwise.solvers.simplex.compiled.structs import Struct
from marginwise.support.arrays import Floats, Ints, Mask

#: A term this close to its kink is on it.
ON_KINK = 1e-11

Sides = NDArray[np.int8]


class Free(Struct):
    """The terms that are off their kink, or on it only by a tie."""

    term: Ints
    weight: Floats  # c_r or omega_j
    side: Floats  # +1 or -1: the side of the kink whose slope applies
    value: Floats


class Edges(Struct):
    """The terms that are held at their kink."""

    term: Ints
    weight: Floats
    slope: Floats  # of all other terms along the edge; for a row, minus its dual
    rate: Floats  # d slope / d alpha


class State(Struct):
    """A vertex, and the tableau at it."""

    moves: Floats
    free: Free
    edges: Edges
    sides: Sides  # for each fixed row the side of its kink, and 0 for a row of the working set
    has_column: Mask  # for each column, whether it is in the working set
    n_edges: int = 0  # which is also the number of columns in the working set
    n_free: int = 0  # which is also the number of rows in the working set
    n_active: int = 0
    alpha: float = 0.0  # the penalty that `Edges.slope` refers to


class Compressed(Struct):
    """A sparse matrix by rows or by columns: line ``i`` has the entries from ``starts[i]`` on."""

    values: Floats
    indices: Indices
    starts: Ints

    @classmethod
    def allocate(cls, n_lines: int, width: int) -> Self:
        size = n_lines * width
        return cls(np.empty(size), np.empty(size, dtype=np.uint32), np.zeros(n_lines + 1, dtype=np.int64))

    @classmethod
    def one_line(cls, indices: Ints | Indices, values: Floats) -> Self:
        """Zeros are left out."""
        used = values.nonzero()[0]
        return cls(values[used], indices[used].astype(np.uint32), np.array([0, used.size]))


class Candidates(Struct):
    """Optima on the working set, yet to be checked against all the data. The first index is the candidate."""

    alphas: Floats
    coefs: Compressed
    duals: Floats

    @classmethod
    def allocate(cls, count: int, n_rows: int, n_columns: int) -> Self:
        return cls(np.empty(count), Compressed.allocate(count, n_columns), np.empty((count, n_rows)))
