"""Scaled sparse X, as distinct samples by features. `matrix` says what the three operations do."""

import numpy as np

from marginwise.solvers.simplex.compiled.jit import inner
from marginwise.solvers.simplex.compiled.products import Indices, clear
from marginwise.solvers.simplex.compiled.state import Compressed
from marginwise.solvers.simplex.compiled.structs import Struct
from marginwise.support.arrays import Floats


class Sparse(Struct):
    """A scaled copy, by rows and by columns."""

    by_row: Compressed
    by_column: Compressed
    zeros: Floats  # one for each feature: a row is scattered into them, and then wiped


def take(sparse: Sparse, samples: Indices, features: Indices, out: Floats) -> None:
    values = sparse.by_row.values
    indices = sparse.by_row.indices
    starts = sparse.by_row.starts
    for i in range(samples.size):
        entries = range(np.uint64(starts[samples[i]]), np.uint64(starts[samples[i] + 1]))
        for at in entries:
            sparse.zeros[indices[at]] = values[at]
        for j in range(features.size):
            out[i, j] = sparse.zeros[features[j]]
        for at in entries:
            sparse.zeros[indices[at]] = 0.0


def combine(sparse: Sparse, features: Indices, n_known: int, coefs: Floats, n_samples: int, out: Floats) -> None:
    _multiply(out, coefs, features, sparse.by_column)


def correlate(sparse: Sparse, samples: Indices, weights: Floats, out: Floats) -> None:
    _multiply(out, weights, samples, sparse.by_row)


@inner
def _multiply(out: Floats, weights: Floats, lines: Indices, matrix: Compressed) -> None:
    """``out = weights @ matrix[lines]``."""
    for k in range(len(weights)):
        clear(out[k], 0, out.shape[1])
        for i in range(lines.size):
            weight = weights[k, i]
            if weight:
                for at in range(np.uint64(matrix.starts[lines[i]]), np.uint64(matrix.starts[lines[i] + 1])):
                    out[k, matrix.indices[at]] += weight * matrix.values[at]
