"""The distinct samples of a data set, in an order that depends on their content alone.

Everything downstream sees only this form. So shuffling the rows changes no bit of a solution, and a
weight of 2 is the same as a repeated row, even where the optimum is not unique.
"""

from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from marginwise.solvers.simplex.compiled import scans
from marginwise.support.arrays import Floats, Ints, Mask, Matrix, sum_by


class Samples(NamedTuple):
    rows: Ints  # a row of X for each distinct sample
    labels: Ints
    totals: Floats  # the summed weight of each sample
    weights: Floats  # the same, scaled to sum to 1
    owner: Ints  # for each row of X, its sample; arbitrary where the weight is 0
    share: Floats  # for each row of X, its part of that sample's weight


def as_dense(X: ArrayLike) -> Floats:
    """X in the one dense form that the solver is compiled for. X is never changed."""
    view = np.ascontiguousarray(X, dtype=np.float64).view()
    view.flags.writeable = False
    return view


def as_matrix(X: Matrix) -> Matrix:
    """`as_dense`, or the one sparse form."""
    if isinstance(X, np.ndarray):
        return as_dense(X)
    X = sparse.csr_array(X).astype(np.float64, copy=False)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def hash_rows(X: Matrix, rows: Ints) -> scans.Hashes:
    hashes = np.empty(rows.size, dtype=np.uint64)
    if not isinstance(X, np.ndarray):
        part = X[rows]
        scans.hash_sparse(part.data, part.indices.astype(np.int64), part.indptr.astype(np.int64), hashes)
    else:
        scans.hash_dense(X, rows, hashes)
    return hashes


def _equal_rows(X: Matrix, first: Ints, second: Ints) -> Mask:
    if not isinstance(X, np.ndarray):
        differences = cast(sparse.csr_array, X[first] != X[second])
        return np.asarray(np.diff(differences.indptr) == 0)
    equal = np.empty(first.size, dtype=np.bool_)
    scans.compare_rows(X, first, second, equal)
    return equal


def distinct_samples(X: Matrix, labels: Ints, weights: Floats) -> Samples:
    """Drop the rows of weight 0, sort the rest by a hash of content and label, and merge the repeats."""
    rows = np.flatnonzero(weights > 0)
    keys = hash_rows(X, rows) + labels[rows].astype(np.uint64)
    order = np.argsort(keys)
    tied = np.flatnonzero(np.diff(keys[order]) == 0)
    is_new = np.ones(rows.size, dtype=np.bool_)
    if tied.size:
        # Repeats are summed in the order of their weights, so that the rounding is always the same.
        spots = np.union1d(tied, tied + 1)
        order[spots] = order[spots][np.lexsort((weights[rows[order[spots]]], keys[order[spots]]))]
        first = rows[order[tied]]
        second = rows[order[tied + 1]]
        is_new[tied + 1] = ~_equal_rows(X, first, second) | (labels[first] != labels[second])
    rows = rows[order]
    sample = np.cumsum(is_new) - 1
    merged = sum_by(sample, weights[rows])

    owner = np.zeros(weights.size, dtype=np.int64)
    owner[rows] = sample
    kept = rows[is_new]
    return Samples(kept, labels[kept], merged, merged / merged.sum(), owner, weights / merged[owner])
