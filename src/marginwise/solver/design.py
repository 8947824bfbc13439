"""The solver's copy of X: distinct samples by well-scaled columns, with a last column for the intercept.

The copy is ``(X - shift) * factor`` with no rounding at all. A factor is a power of two, and a column is
shifted only when its values lie within a factor of two of each other, where subtraction is exact
(Sterbenz's lemma). A certificate computed on the copy therefore holds for the caller's data.
"""

from abc import ABC, abstractmethod
from copy import copy

import numpy as np
from scipy import sparse

from marginwise.arrays import Floats, Ints, Matrix, sum_by
from marginwise.solver import scans
from marginwise.solver.jit import aligned
from marginwise.solver.samples import Samples

#: A column whose values agree to this relative precision varies only by rounding, and counts as constant.
_CONSTANT = 1e-13
#: No entry of the copy is larger.
LARGEST_ENTRY = 2.0**15


def _exact_shift(low: Floats, high: Floats, intercept: bool) -> Floats:
    nearest = np.clip(0.0, low, high)
    return np.where(intercept & (high - low <= np.abs(nearest)), nearest, 0.0)


def _few(samples: Samples) -> int:
    """How many of the leading samples, a random choice, tell the typical size of an entry."""
    return 16 + samples.rows.size // 16


def _exact_factor(low: Floats, high: Floats, shift: Floats, exponents: Ints, counts: Ints) -> Floats:
    """A power of two for each column, or 0 for a constant one.

    It puts 1 midway between the column's largest and its typical entry, so that next to an outlier such
    as 999999999 the ordinary entries still stand clear of the simplex's tolerances.
    """
    largest = np.maximum(high - shift, shift - low)
    exponent = np.frexp(largest)[1]
    spread = (exponent * counts - exponents) / np.maximum(counts, 1)
    exponent -= np.clip(spread / 2, 0, np.log2(LARGEST_ENTRY)).astype(exponent.dtype)
    return np.where(largest > _CONSTANT * np.abs(shift), np.ldexp(1.0, np.clip(-exponent, -1000, 1000)), 0.0)


class Design(ABC):
    """Products with the copy, the same for dense and sparse storage."""

    shift: Floats
    factor: Floats
    matrix: Matrix
    entries: int

    @abstractmethod
    def head(self, count: int) -> "Design":
        """The first samples, scaled as they are here."""

    @abstractmethod
    def deviations(self, weights: Floats) -> Floats:
        """The weighted standard deviation of each column of the copy, the intercept aside."""

    @abstractmethod
    def block(self, samples: Ints, features: Ints) -> Floats:
        """A dense (samples, features) part of the copy."""

    @abstractmethod
    def combine(self, features: Ints, coefs: Floats) -> Floats:
        """Scores (k, samples) for coefficients (k, features); the features are distinct."""

    @abstractmethod
    def correlate(self, weights: Floats) -> Floats:
        """Column sums (k, all features) for sample weights (k, samples)."""

    @abstractmethod
    def lengths(self) -> Floats:
        """The length of each row, with every column scaled to length 1."""


class DenseDesign(Design):
    def __init__(self, X: Floats, samples: Samples, intercept: bool) -> None:
        width = X.shape[1]
        low, high = np.full(width, np.inf), np.full(width, -np.inf)
        exponents, counts = np.zeros((2, width), dtype=np.int64)
        scans.measure_columns(X, samples.rows, low, high)
        self.shift = _exact_shift(low, high, intercept)
        scans.count_exponents(X, samples.rows[: _few(samples)], self.shift, exponents, counts)
        self.factor = _exact_factor(low, high, self.shift, exponents, counts)
        allocate = aligned if width > 200 else lambda *shape: np.empty(shape)
        self._storage = allocate(samples.rows.size, width + 1)
        self.matrix = self._storage[:, : width + 1]
        scans.copy_scaled(X, samples.rows, self.shift, self.factor, self._storage)
        self.matrix[:, width] = intercept
        self.entries = self.matrix.size

    def head(self, count: int) -> Design:
        part = copy(self)
        part._storage, part.matrix = self._storage[:count], self.matrix[:count]
        part.entries = part.matrix.size
        return part

    def deviations(self, weights: Floats) -> Floats:
        variance = np.zeros(self.shift.size)
        scans.vary_columns(self._storage, weights, (weights @ self.matrix)[:-1], variance)
        return np.sqrt(variance)

    def block(self, samples: Ints, features: Ints) -> Floats:
        out = np.empty((samples.size, features.size))
        scans.take_block(self._storage, samples, features, out)
        return out

    def combine(self, features: Ints, coefs: Floats) -> Floats:
        height, width = self.matrix.shape
        if 32 * features.size < width:
            return coefs @ self.block(np.arange(height), features).T
        padded = np.zeros((len(coefs), width))
        padded[:, features] = coefs
        return np.asarray(padded @ self.matrix.T)

    def correlate(self, weights: Floats) -> Floats:
        count, height = weights.shape
        spots = (weights != 0).ravel().nonzero()[0]
        if spots.size > 8 * height:
            return np.asarray(weights @ self.matrix)
        # BLAS would repack the whole matrix for a few vectors, and cannot skip the rows whose dual is 0.
        out = np.zeros((count, self.matrix.shape[1]))
        starts = spots.searchsorted(np.arange(count + 1) * height)
        scans.sum_rows(self._storage, spots if count == 1 else spots % height, weights.ravel()[spots], starts, out)
        return out

    def lengths(self) -> Floats:
        squares, lengths = np.einsum("ij,ij->j", self.matrix, self.matrix), np.empty(len(self.matrix))
        scans.row_lengths(self._storage, 1.0 / np.maximum(squares, 1e-300), lengths)
        return lengths


def _compressed(matrix: Matrix) -> scans.Compressed:
    return scans.Compressed(matrix.data, matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64))


class SparseDesign(Design):
    def __init__(self, X: Matrix, samples: Samples, intercept: bool) -> None:
        part = X[samples.rows].tocsc()
        height, width = part.shape
        low, high = part.min(axis=0).toarray(), part.max(axis=0).toarray()
        column = np.repeat(np.arange(width), np.diff(part.indptr))
        # A shifted column has no zero, so all its entries are stored.
        self.shift = _exact_shift(low, high, intercept)
        part.data -= self.shift[column]
        seen = (part.indices < _few(samples)) & (part.data != 0)
        exponents = sum_by(column[seen], np.frexp(part.data[seen])[1], width).astype(np.int64)
        self.factor = _exact_factor(low, high, self.shift, exponents, np.bincount(column[seen], minlength=width))
        part.data *= self.factor[column]
        ones = sparse.csc_array(np.full((height, 1), float(intercept)))
        self._store(sparse.hstack([part, ones], format="csc"))

    def _store(self, matrix: Matrix) -> None:
        self.matrix, self.entries = matrix, matrix.nnz + matrix.shape[1]
        self._by_column, self._by_row = _compressed(matrix), _compressed(matrix.tocsr())
        self._targets = np.full(matrix.shape[1], -1)

    def head(self, count: int) -> Design:
        part = copy(self)
        part._store(self.matrix[:count])
        return part

    def deviations(self, weights: Floats) -> Floats:
        height, width = self.matrix.shape
        counts = np.diff(self.matrix.indptr)
        column, weight = np.repeat(np.arange(width), counts), weights[self.matrix.indices]
        mean = weights @ self.matrix
        stored = sum_by(column, weight * (self.matrix.data - mean[column]) ** 2, width)
        unstored = np.where(counts == height, 0.0, np.maximum(1.0 - sum_by(column, weight, width), 0.0))
        return np.asarray(np.sqrt(stored + unstored * mean**2)[:-1])

    def block(self, samples: Ints, features: Ints) -> Floats:
        distinct, position = np.unique(features, return_inverse=True)
        is_distinct = distinct.size == features.size
        distinct = features if is_distinct else distinct
        out = np.zeros((samples.size, distinct.size))
        self._targets[distinct] = np.arange(distinct.size)
        scans.take_lines(self._by_row, samples, self._targets, out)
        self._targets[distinct] = -1
        return out if is_distinct else out[:, position]

    def combine(self, features: Ints, coefs: Floats) -> Floats:
        out = np.zeros((len(coefs), self.matrix.shape[0]))
        scans.sum_lines(self._by_column, features, np.ascontiguousarray(coefs), out)
        return out

    def correlate(self, weights: Floats) -> Floats:
        out = np.zeros((len(weights), self.matrix.shape[1]))
        scans.sum_lines(self._by_row, np.arange(weights.shape[1]), weights, out)
        return out

    def lengths(self) -> Floats:
        squares = self.matrix.power(2)
        return np.asarray(np.sqrt(squares @ (1.0 / np.maximum(squares.sum(axis=0), 1e-300))))


def make_design(X: Matrix, samples: Samples, intercept: bool) -> Design:
    kind = SparseDesign if sparse.issparse(X) else DenseDesign
    return kind(X, samples, intercept)
