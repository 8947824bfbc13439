"""The working set of a `Problem`: the columns that may have a coefficient, with their values."""

import numpy as np
from scipy import sparse

from marginwise.solvers.newton.hessians import HessianCache
from marginwise.solvers.newton.quadratics import MOST_FACTORIZED, Hessian, ImplicitHessian, StoredHessian
from marginwise.solvers.simplex.problem import Problem
from marginwise.support.arrays import Floats, Ints, Matrix


class WorkingColumns:
    """The set begins with the intercepts. Dense columns are centred, which leaves those nearly independent of them."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._cache = problem, HessianCache()
        #: For each column, the intercept that has its direction.
        self._intercept_of = problem.unpenalized.repeat(problem.n_features)
        self._intercepts = problem.columns(problem.unpenalized).copy()
        #: For each column, the size of a typical entry. Unlike a mean square, it is not swayed by an outlier.
        self.sizes = np.tile(np.append(problem.design.typical, 1.0), problem.unpenalized.size)
        constant = problem.block(np.arange(problem.n_rows), problem.unpenalized[:1])[:, 0]
        sums = problem.correlations(problem.cost * constant)
        means = sums[: problem.n_features - 1] / (sums[problem.n_features - 1] or np.inf)
        # A mean far beyond that would bury the ordinary entries.
        self._means = np.tile(np.append(means, 0.0), problem.unpenalized.size).clip(-4 * self.sizes, 4 * self.sizes)
        # Scores that sum to zero have one free intercept fewer than their number.
        self.columns = problem.unpenalized[: max(problem.n_outputs - 1, 1)]
        #: (columns, rows)
        self.values: Matrix = self._intercepts[: self.columns.size]
        self._room = np.empty((0, problem.n_rows))  # for dense values
        self._gram, self._gram_curvature = np.empty((0, 0)), np.zeros(problem.n_rows)

    def add(self, new: Ints) -> None:
        values = self._problem.columns(new)
        if isinstance(self.values, np.ndarray):
            size, end = self.columns.size, self.columns.size + new.size
            if end > len(self._room):
                self._room = np.empty((min(4 * end, self._means.size), values.shape[1]))
                self._room[:size] = self.values
            shifts = self._means[new, None] * self._intercepts[new // self._problem.n_features]
            np.subtract(np.asarray(values), shifts, out=self._room[size:end])
            self.values = self._room[:end]
        else:
            self.values = sparse.vstack([self.values, sparse.csr_array(values)], format="csr")
        self.columns = np.append(self.columns, new)

    def keep(self, kept: Ints) -> None:
        """Only these places of the set stay."""
        self._cache, self._gram, self._room = HessianCache(), np.empty((0, 0)), self._room[:0]
        self.columns, self.values = self.columns[kept], self.values[kept]

    def uncentred(self, coefs: Floats) -> tuple[Ints, Floats]:
        """The problem's own columns and coefficients that give the same scores. An intercept may be listed twice."""
        shifts = self._means[self.columns] * coefs * isinstance(self.values, np.ndarray)
        return np.append(self.columns, self._intercept_of[self.columns]), np.append(coefs, -shifts)

    def correlations(self, dual: Floats) -> Floats:
        """Of all the problem's columns, centred. A yes-or-no column then ties with its opposite."""
        sums = self._problem.correlations(dual)
        return sums - self._means * sums[self._intercept_of]

    def _updated_gram(self, values: Floats, curvature: Floats, changed: Ints) -> Floats:
        """For a loss made of parabolas, whose curvature changes only in the few rows that cross a joint."""
        n_known = len(self._gram)
        gram, crossing = np.empty((len(values), len(values))), values[:n_known].take(changed, axis=1)
        gram[:n_known, :n_known] = self._gram + crossing * (curvature - self._gram_curvature)[changed] @ crossing.T
        gram[n_known:] = values[n_known:] * curvature @ values.T
        gram[:n_known, n_known:] = gram[n_known:, :n_known].T
        self._gram, self._gram_curvature = gram, curvature
        return gram.copy()

    def hessian(self, curvature: Floats, ridge: Floats, *, may_be_rough: bool) -> tuple[Hessian, Floats]:
        """Of a loss with this curvature in each row, plus a ridge, and the curvature that it does have.

        A rough one is updated from an earlier one, or is in single precision and from some steps ago.
        """
        values, n_curved = self.values, int(np.count_nonzero(curvature))
        is_stored = self.columns.size <= min(MOST_FACTORIZED, 2 * n_curved + 50)
        if may_be_rough and isinstance(values, np.ndarray) and is_stored:
            if n_curved == curvature.size:
                return StoredHessian(self._cache.of_one_output(values, curvature), ridge), self._cache.curvature
            if (changed := np.flatnonzero(curvature != self._gram_curvature)).size < n_curved / 2:
                return StoredHessian(self._updated_gram(values, curvature, changed), ridge), curvature
            self._gram, self._gram_curvature = self._gram[:0, :0], curvature
        rows = np.flatnonzero(curvature)
        if isinstance(values, np.ndarray):
            roots: Matrix = values.take(rows, axis=1) * np.sqrt(curvature[rows])
        else:
            roots = values[:, rows]
            roots.data *= np.sqrt(curvature[rows])[roots.indices]
        return StoredHessian.of(roots, ridge) if is_stored else ImplicitHessian(roots, ridge), curvature
