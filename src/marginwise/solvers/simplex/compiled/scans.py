"""The passes over X that set a problem up: hashes of its rows, and the scales of its columns."""

import numpy as np
from numpy.typing import NDArray

from marginwise.solvers.simplex.compiled.dense import Dense, read_ahead
from marginwise.solvers.simplex.compiled.jit import inner, kernel
from marginwise.solvers.simplex.compiled.lanes import as_bits, minus
from marginwise.support.arrays import Floats, Ints, Mask

Hashes = NDArray[np.uint64]


@inner
def _hash_entry(value: float, column: int) -> np.uint64:
    """Zero hashes to zero, so a row has the same hash whether it is stored densely or sparsely."""
    bits = np.float64(value + 0.0).view(np.uint64)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    key = np.uint64(column + 1) * np.uint64(0xD6E8FEB86659FD93)
    key = (key ^ (key >> np.uint64(31))) | np.uint64(1)
    return (bits ^ (bits >> np.uint64(29))) * key


@kernel
def hash_dense(X: Floats, rows: Ints, hashes: Hashes) -> None:
    for i in range(rows.size):
        row = np.uint64(rows[i])
        total = np.uint64(0)
        for j in range(X.shape[1]):
            total += _hash_entry(X[row, j], j)
        hashes[i] = total


@kernel
def hash_sparse(values: Floats, columns: Ints, starts: Ints, hashes: Hashes) -> None:
    for i in range(hashes.size):
        total = np.uint64(0)
        for at in range(starts[i], starts[i + 1]):
            total += _hash_entry(values[at], columns[at])
        hashes[i] = total


@kernel
def compare_rows(X: Floats, first: Ints, second: Ints, equal: Mask) -> None:
    for i in range(first.size):
        differences = 0
        for j in range(X.shape[1]):
            differences += X[first[i], j] != X[second[i], j]
        equal[i] = differences == 0


@kernel
def measure_columns(X: Floats, rows: Ints, low: Floats, high: Floats) -> None:
    for i in range(rows.size):
        row = np.uint64(rows[i])
        for j in range(X.shape[1]):
            value = X[row, j]
            low[j] = value if value < low[j] else low[j]
            high[j] = value if value > high[j] else high[j]


@kernel
def count_exponents(X: Floats, rows: Ints, shift: Floats, total: Ints, count: Ints) -> None:
    """Accumulate the binary exponents of the nonzero entries of ``X - shift``, and their number."""
    for i in range(rows.size):
        row = np.uint64(rows[i])
        for j in range(X.shape[1]):
            biased = (as_bits(X[row, j] - shift[j]) >> 52) & 0x7FF
            total[j] += biased - 1022 if biased else 0
            count[j] += biased != 0


@kernel
def sum_moments(dense: Dense, weights: Floats, centre: Floats, moments: Floats) -> None:
    """Accumulate the first two moments of the scaled columns about ``centre``."""
    shift, factor = dense.shift, dense.factor
    for i in range(weights.size):
        read_ahead(dense.X, dense.source, i)
        row, weight = dense.X[dense.source[i]], weights[i]
        for j in range(row.size):
            deviation = minus(row[j], shift[j]) * factor[j] - centre[j]
            moments[0, j] += weight * deviation
            moments[1, j] += weight * deviation * deviation


@kernel
def row_squares(dense: Dense, per_square: Floats, out: Floats) -> None:
    shift, factor = dense.shift, dense.factor
    for i in range(out.size):
        read_ahead(dense.X, dense.source, i)
        row, total = dense.X[dense.source[i]], 0.0
        for j in range(row.size):
            total += (minus(row[j], shift[j]) * factor[j]) ** 2 * per_square[j]
        out[i] = total
