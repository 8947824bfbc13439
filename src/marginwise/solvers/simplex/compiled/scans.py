"""The passes over X that set a problem up: hashes of its rows, and the scales of its columns."""

import numpy as np
from numpy.typing import NDArray

from marginwise.solvers.simplex.compiled.dense import Dense, read_ahead
from marginwise.solvers.simplex.compiled.jit import entry_point, inner
from marginwise.solvers.simplex.compiled.lanes import as_bits, minus
from marginwise.support.arrays import Floats, Ints, Mask

Hashes = NDArray[np.uint64]

# A float's exponent is the 11 bits above its 52 of mantissa. Less this bias, it is what `np.frexp` gives.
_MANTISSA_BITS = 52
_EXPONENT_MASK = 0x7FF
_EXPONENT_BIAS = 1022


@inner
def _hash_entry(value: float, column: int) -> np.uint64:
    """Zero hashes to zero, so a row has the same hash whether it is stored densely or sparsely.

    The shifts and odd multipliers only mix the bits. Changing one changes the order of the samples.
    """
    bits = np.float64(value + 0.0).view(np.uint64)  # Adding 0 turns -0 into 0.
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    key = np.uint64(column + 1) * np.uint64(0xD6E8FEB86659FD93)
    key = (key ^ (key >> np.uint64(31))) | np.uint64(1)
    return (bits ^ (bits >> np.uint64(29))) * key


@entry_point
def hash_dense(X: Floats, rows: Ints, hashes: Hashes) -> None:
    for i in range(rows.size):
        row = np.uint64(rows[i])
        total = np.uint64(0)
        for j in range(X.shape[1]):
            total += _hash_entry(X[row, j], j)
        hashes[i] = total


@entry_point
def hash_sparse(values: Floats, columns: Ints, starts: Ints, hashes: Hashes) -> None:
    for i in range(hashes.size):
        total = np.uint64(0)
        for at in range(starts[i], starts[i + 1]):
            total += _hash_entry(values[at], columns[at])
        hashes[i] = total


@entry_point
def compare_rows(X: Floats, first: Ints, second: Ints, equal: Mask) -> None:
    for i in range(first.size):
        differences = 0
        for j in range(X.shape[1]):
            differences += X[first[i], j] != X[second[i], j]
        equal[i] = differences == 0


@entry_point
def measure_columns(X: Floats, rows: Ints, low: Floats, high: Floats) -> None:
    for i in range(rows.size):
        row = np.uint64(rows[i])
        for j in range(X.shape[1]):
            value = X[row, j]
            low[j] = value if value < low[j] else low[j]
            high[j] = value if value > high[j] else high[j]


@entry_point
def count_exponents(X: Floats, rows: Ints, shift: Floats, total: Ints, count: Ints) -> None:
    """Accumulate the binary exponents of the nonzero entries of ``X - shift``, and their number."""
    for i in range(rows.size):
        row = np.uint64(rows[i])
        for j in range(X.shape[1]):
            biased = (as_bits(X[row, j] - shift[j]) >> _MANTISSA_BITS) & _EXPONENT_MASK
            total[j] += biased - _EXPONENT_BIAS if biased else 0
            count[j] += biased != 0


@entry_point
def sum_moments(dense: Dense, weights: Floats, centre: Floats, moments: Floats) -> None:
    """Accumulate the first two moments of the scaled columns about ``centre``."""
    shift = dense.shift
    factor = dense.factor
    for i in range(weights.size):
        read_ahead(dense.X, dense.source, i)
        row = dense.X[dense.source[i]]
        weight = weights[i]
        for j in range(row.size):
            deviation = minus(row[j], shift[j]) * factor[j] - centre[j]
            moments[0, j] += weight * deviation
            moments[1, j] += weight * deviation * deviation


@entry_point
def row_squares(dense: Dense, per_square: Floats, out: Floats) -> None:
    """Write the weighted sum of squares of each scaled row."""
    shift = dense.shift
    factor = dense.factor
    for i in range(out.size):
        read_ahead(dense.X, dense.source, i)
        row = dense.X[dense.source[i]]
        total = 0.0
        for j in range(row.size):
            total += (minus(row[j], shift[j]) * factor[j]) ** 2 * per_square[j]
        out[i] = total
