"""Compiled passes over the data: a dense C-ordered matrix, or a compressed sparse one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from marginwise.arrays import Floats, Ints, Mask
from marginwise.solver.jit import kernel

Hashes = NDArray[np.uint64]


@kernel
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
            biased = (np.float64(X[row, j] - shift[j]).view(np.int64) >> 52) & 0x7FF
            total[j] += biased - 1022 if biased else 0
            count[j] += biased != 0


@kernel
def copy_scaled(X: Floats, rows: Ints, shift: Floats, factor: Floats, out: Floats) -> None:
    for i in range(rows.size):
        row = np.uint64(rows[i])
        for j in range(X.shape[1]):
            out[i, j] = (X[row, j] - shift[j]) * factor[j]


@kernel
def vary_columns(X: Floats, weights: Floats, mean: Floats, variance: Floats) -> None:
    for i in range(weights.size):
        weight = weights[i]
        for j in range(mean.size):
            variance[j] += weight * (X[i, j] - mean[j]) ** 2


@kernel
def take_block(X: Floats, rows: Ints, columns: Ints, out: Floats) -> None:
    for i in range(rows.size):
        row = np.uint64(rows[i])
        for j in range(columns.size):
            out[i, j] = X[row, np.uint64(columns[j])]


@kernel
def sum_rows(X: Floats, rows: Ints, weights: Floats, starts: Ints, out: Floats) -> None:
    """``out += W @ X`` for a W in compressed rows. Four rows at a time, on tiles that stay in cache."""
    for first in range(0, out.shape[1], 512):
        tile, width = np.uint64(first), np.uint64(min(512, out.shape[1] - first))
        for k in range(out.shape[0]):
            last = starts[k + 1] - 1
            for at in range(starts[k], last + 1, 4):
                a, b = np.uint64(rows[at]), np.uint64(rows[min(at + 1, last)])
                c, d = np.uint64(rows[min(at + 2, last)]), np.uint64(rows[min(at + 3, last)])
                wa, wb = weights[at], weights[at + 1] if at + 1 <= last else 0.0
                wc, wd = weights[at + 2] if at + 2 <= last else 0.0, weights[at + 3] if at + 3 <= last else 0.0
                for j in range(tile, tile + width):
                    out[k, j] += wa * X[a, j] + wb * X[b, j] + wc * X[c, j] + wd * X[d, j]


@kernel
def row_lengths(X: Floats, per_square: Floats, out: Floats) -> None:
    for i in range(X.shape[0]):
        total = 0.0
        for j in range(per_square.size):
            total += X[i, j] * X[i, j] * per_square[j]
        out[i] = np.sqrt(total)


class Compressed(NamedTuple):
    """A sparse matrix by rows or by columns: line ``i`` has the entries from ``starts[i]`` on."""

    values: Floats
    places: Ints
    starts: Ints


@kernel
def sum_lines(matrix: Compressed, lines: Ints, weights: Floats, out: Floats) -> None:
    """``out += weights @ matrix[lines]``."""
    for k in range(out.shape[0]):
        for i in range(lines.size):
            weight = weights[k, i]
            if weight != 0.0:
                for at in range(matrix.starts[lines[i]], matrix.starts[lines[i] + 1]):
                    out[k, np.uint64(matrix.places[np.uint64(at)])] += weight * matrix.values[np.uint64(at)]


@kernel
def take_lines(matrix: Compressed, lines: Ints, targets: Ints, out: Floats) -> None:
    """Write the entries of some lines into ``out``, each at the target of its place unless that is -1."""
    for i in range(lines.size):
        for at in range(matrix.starts[lines[i]], matrix.starts[lines[i] + 1]):
            target = targets[matrix.places[at]]
            if target >= 0:
                out[i, target] = matrix.values[at]
