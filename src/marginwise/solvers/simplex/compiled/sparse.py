"""Scaled sparse X, as distinct samples by features. `matrix` says what the three operations do."""

import numpy as np

from marginwise.solvers.simplex.compiled.bundle import Bundle
from marginwise.solvers.simplex.compiled.jit import inner
from marginwise.solvers.simplex.compiled.products import Places, clear
from marginwise.solvers.simplex.compiled.state import Compressed
from marginwise.support.arrays import Floats


class Sparse(Bundle):
    """A scaled copy, by rows and by columns."""

    by_row: Compressed
    by_column: Compressed
    zeros: Floats  # one for each feature


def take(sparse: Sparse, samples: Places, features: Places, out: Floats) -> None:
    values, places, starts = sparse.by_row.values, sparse.by_row.places, sparse.by_row.starts
    for i in range(samples.size):
        entries = range(np.uint64(starts[samples[i]]), np.uint64(starts[samples[i] + 1]))
        for at in entries:
            sparse.zeros[places[at]] = values[at]
        for j in range(features.size):
            out[i, j] = sparse.zeros[features[j]]
        for at in entries:
            sparse.zeros[places[at]] = 0.0


def combine(sparse: Sparse, features: Places, n_known: int, coefs: Floats, n_samples: int, out: Floats) -> None:
    _multiply(out, coefs, features, sparse.by_column)


def correlate(sparse: Sparse, samples: Places, weights: Floats, out: Floats) -> None:
    _multiply(out, weights, samples, sparse.by_row)


@inner
def _multiply(out: Floats, weights: Floats, lines: Places, matrix: Compressed) -> None:
    """``out = weights @ matrix[lines]``."""
    for k in range(len(weights)):
        clear(out[k], 0, out.shape[1])
        for i in range(lines.size):
            weight = weights[k, i]
            if weight:
                for at in range(np.uint64(matrix.starts[lines[i]]), np.uint64(matrix.starts[lines[i] + 1])):
                    out[k, matrix.places[at]] += weight * matrix.values[at]
