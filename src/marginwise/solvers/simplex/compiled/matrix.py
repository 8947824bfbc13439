"""Blocks of the matrix Z and products with it. `Problem` says what its rows and columns are."""

import numpy as np
from numpy.typing import NDArray

from marginwise.solvers.simplex.compiled import dense, sparse
from marginwise.solvers.simplex.compiled.dense import Dense
from marginwise.solvers.simplex.compiled.jit import by_class, entry_point, inner
from marginwise.solvers.simplex.compiled.products import Indices, clear
from marginwise.solvers.simplex.compiled.sparse import Sparse
from marginwise.solvers.simplex.compiled.state import Compressed
from marginwise.solvers.simplex.compiled.structs import Struct
from marginwise.support.arrays import Floats, Ints

# These may overwrite the indices that they are given. The last feature of X is the intercept.
#: ``(X, samples, features, out)`` writes that block.
_take = by_class({Dense: dense.take, Sparse: sparse.take})
#: ``(X, features, n_known, coefs, n_samples, out)`` writes ``coefs @ X[:n_samples, features].T``. The features
#: start with the ``n_known`` of the last call.
_combine = by_class({Dense: dense.combine, Sparse: sparse.combine})
#: ``(X, samples, weights, out)`` writes ``weights @ X[samples]``.
_correlate = by_class({Dense: dense.correlate, Sparse: sparse.correlate})


class Z(Struct):
    """``Z[r, c] = sign[r] * X[sample[r], feature[c]] * directions[direction[c], output[r]]``."""

    X: Dense | Sparse
    n_features: int
    is_plain: bool  # each sample has one row, and there is one output
    directions: Floats
    direction: Indices
    feature: Indices
    sample: Indices
    output: NDArray[np.uint8]
    sign: NDArray[np.int8]
    cost: Floats
    offset: Floats
    penalty: Floats
    known: Indices  # the features that have had a coefficient, in the order of their coming
    slots: Ints  # for each feature, its position there or -1
    n_known: Ints  # one number, in an array because a subsample's Z shares all three
    # Scratch space for as many vectors at once as `Problem.reserve` was asked for.
    picked: Indices
    weights: Floats
    scores: Floats
    sums: Floats


@inner
def take(z: Z, rows: Indices, columns: Indices, out: Floats) -> None:
    """Write ``Z[rows, columns]``."""
    samples = z.picked[: rows.size]
    features = z.picked[rows.size : rows.size + columns.size]
    for i in range(rows.size):
        samples[i] = z.sample[rows[i]]
    for j in range(columns.size):
        features[j] = z.feature[columns[j]]
    _take(z.X, samples, features, out)
    for i in range(rows.size):
        sign = float(z.sign[rows[i]])
        for j in range(columns.size):
            out[i, j] *= sign
    if z.directions.size > 1:
        for j in range(columns.size):
            direction = z.directions[z.direction[columns[j]]]
            for i in range(rows.size):
                out[i, j] *= direction[z.output[rows[i]]]


@entry_point
def block(z: Z, rows: Indices, columns: Indices, out: Floats) -> None:
    """`take`, for Python to call."""
    take(z, rows, columns, out)


@entry_point
def residuals(z: Z, coefs: Compressed, count: int, out: Floats) -> None:
    """``out[:count] = offset - coefs @ Z.T``."""
    n_outputs = z.directions.shape[1]
    n_rows = z.cost.size
    slots = z.slots
    n_known_before = z.n_known[0]
    n_known = n_known_before
    for at in range(coefs.starts[count]):
        feature = z.feature[coefs.indices[at]]
        if slots[feature] < 0:
            slots[feature] = n_known
            z.known[n_known] = feature
            n_known += 1
    z.n_known[0] = n_known
    for line in range(count * n_outputs):
        point, output = divmod(line, n_outputs)
        for slot in range(n_known):
            z.weights[slot, line] = 0.0
        for at in range(coefs.starts[point], coefs.starts[point + 1]):
            direction = z.direction[coefs.indices[at]]
            feature = z.feature[coefs.indices[at]]
            z.weights[slots[feature], line] += coefs.values[at] * z.directions[direction, output]
    weights = z.weights[:n_known, : count * n_outputs].T
    n_samples = np.int64(z.sample[n_rows - 1]) + 1
    _combine(z.X, z.known[:n_known], n_known_before, weights, n_samples, z.scores)
    for point in range(count):
        scores = z.scores[point * n_outputs :]
        if z.is_plain:
            for r in range(n_rows):
                out[point, r] = z.offset[r] - z.sign[r] * scores[0, r]
        else:
            for r in range(n_rows):
                out[point, r] = z.offset[r] - z.sign[r] * scores[z.output[r], z.sample[r]]


@entry_point
def correlations(z: Z, rows: Indices, duals: Floats, count: int, out: Floats) -> None:
    """``out[:count] = duals[:count] @ Z[rows]``."""
    n_outputs = z.directions.shape[1]
    width = z.n_features
    for output in range(n_outputs):
        size = 0
        for at in range(rows.size):
            r = rows[at]
            if z.output[r] == output:
                z.picked[size] = z.sample[r]
                for i in range(count):
                    z.weights[size, i] = duals[i, at] * z.sign[r]
                size += 1
        _correlate(z.X, z.picked[:size], z.weights[:size, :count].T, z.sums if n_outputs > 1 else out)
        if n_outputs == 1:
            return
        for i in range(count):
            for direction in range(len(z.directions)):
                part = out[i, direction * width :]
                weight = z.directions[direction, output]
                if output == 0:
                    clear(part, 0, width)
                if weight:
                    for j in range(width):
                        part[j] += weight * z.sums[i, j]
