"""The columns of a `Problem` with one score, and the working set of those that may have a coefficient."""

import numpy as np

from marginwise.solvers.newton.hessians import HessianCache
from marginwise.solvers.newton.quadratics import MOST_FACTORIZED, Hessian, ImplicitHessian, StoredHessian
from marginwise.solvers.simplex.problem import Problem
from marginwise.support.arrays import Floats, Ints, Matrix

#: Sparse X whose entries fill this share of it is quicker to treat as dense.
_DENSE_ENOUGH = 0.15


class WorkingColumns:
    """The set begins with the intercept. Dense columns are centred, which leaves it nearly independent of them."""

    def __init__(self, problem: Problem) -> None:
        shares, signs = problem.cost / problem.total_cost, problem.z.sign.astype(np.float64)
        table = problem.design.columns(problem.sample.astype(np.int64))
        if not isinstance(table, np.ndarray) and table.nnz > _DENSE_ENOUGH * table.shape[0] * table.shape[1]:
            table = table.toarray()
        self._means = np.zeros(problem.n_features)
        if isinstance(table, np.ndarray):
            self._means[:-1] = table[:-1] @ shares
            table -= self._means[:, None]
            table *= signs
            self._squares = np.einsum("cr,cr,r->c", table, table, shares)
        else:
            table.data *= signs[table.indices]
            self._squares = (table * table) @ shares
        #: (columns, rows). If it is dense, the working set is kept at its top, and ``_order`` names its columns.
        self._table: Matrix = table
        self._order = np.arange(problem.n_features)
        self._cache = HessianCache(np.inf)
        self._choose(problem.unpenalized)

    def _choose(self, columns: Ints) -> None:
        self.columns, self.means, self.squares = columns, self._means[columns], self._squares[columns]
        if not isinstance(self._table, np.ndarray):
            self.values: Matrix = self._table[columns]
            return
        places = np.empty_like(self._order)
        places[self._order] = np.arange(places.size)
        wanted = places[columns]
        is_displaced = np.ones(columns.size, dtype=np.bool_)
        is_displaced[wanted[wanted < columns.size]] = False
        moved = np.flatnonzero(wanted != np.arange(columns.size))
        sources = np.append(wanted[moved], np.flatnonzero(is_displaced))
        targets = np.append(moved, wanted[wanted >= columns.size])
        self._table[targets], self._order[targets] = self._table[sources], self._order[sources]
        self.values = self._table[: columns.size]

    def add(self, new: Ints) -> None:
        self._choose(np.append(self.columns, new))

    def keep(self, kept: Ints) -> None:
        """Only these places of the set stay."""
        self._cache = HessianCache(np.inf)
        self._choose(self.columns[kept])

    def other_sums(self, vector: Floats) -> Floats:
        """Every column of the problem summed against a vector. Those of the working set are left at 0."""
        if not isinstance(self._table, np.ndarray):
            sums: Floats = self._table @ vector
            sums[self.columns] = 0.0
            return sums
        others = slice(self.columns.size, None)
        sums = np.zeros(self._order.size)
        sums[self._order[others]] = self._table[others] @ vector
        return sums

    def hessian(self, curvature: Floats, ridge: Floats, *, may_be_rough: bool) -> tuple[Hessian, Floats]:
        """Of a loss with this curvature in each row, plus a ridge, and the curvature that it does have.

        A rough one is in single precision, and may be from some steps ago.
        """
        values, n_curved = self.values, int(np.count_nonzero(curvature))
        is_stored = self.columns.size <= min(MOST_FACTORIZED, 2 * n_curved + 50)
        if may_be_rough and isinstance(values, np.ndarray) and is_stored and n_curved == curvature.size:
            return StoredHessian(self._cache.of_one_output(values, curvature), ridge), self._cache.curvature
        rows = np.flatnonzero(curvature)
        if isinstance(values, np.ndarray):
            roots: Matrix = values.take(rows, axis=1) * np.sqrt(curvature[rows])
        else:
            roots = values[:, rows]
            roots.data *= np.sqrt(curvature[rows])[roots.indices]
        return StoredHessian.of(roots, ridge) if is_stored else ImplicitHessian(roots, ridge), curvature
