"""Blocks of the matrix Z and products with it. `Problem` says what its rows and columns are."""

import numpy as np
from numpy.typing import NDArray

from marginwise.solvers.simplex.compiled import dense, sparse
from marginwise.solvers.simplex.compiled.bundle import Bundle
from marginwise.solvers.simplex.compiled.dense import Dense
from marginwise.solvers.simplex.compiled.jit import by_class, inner, kernel
from marginwise.solvers.simplex.compiled.products import Places, clear
from marginwise.solvers.simplex.compiled.sparse import Sparse
from marginwise.solvers.simplex.compiled.state import Compressed
from marginwise.support.arrays import Floats, Ints

# These may overwrite the places that they are given. The last feature of X is the intercept.
#: ``(X, samples, features, out)`` writes that block.
_take = by_class({Dense: dense.take, Sparse: sparse.take})
#: ``(X, features, n_known, coefs, n_samples, out)`` writes ``coefs @ X[:n_samples, features].T``. The features
#: start with the ``n_known`` of the last call.
_combine = by_class({Dense: dense.combine, Sparse: sparse.combine})
#: ``(X, samples, weights, out)`` writes ``weights @ X[samples]``.
_correlate = by_class({Dense: dense.correlate, Sparse: sparse.correlate})


class Z(Bundle):
    """``Z[r, c] = sign[r] * X[sample[r], feature[c]] * directions[direction[c], output[r]]``."""

    X: Dense | Sparse
    n_features: int
    is_plain: bool  # each sample has one row, and there is one output
    directions: Floats
    direction: Places
    feature: Places
    sample: Places
    output: NDArray[np.uint8]
    sign: NDArray[np.int8]
    cost: Floats
    offset: Floats
    penalty: Floats
    #: The features that have had a coefficient, in the order of their coming; and for each feature its place there
    #: or -1, followed by their number.
    known: Places
    slots: Ints
    # Scratch space for as many vectors at once as `Problem.reserve` was asked for.
    picked: Places
    weights: Floats
    scores: Floats
    sums: Floats


@inner
def take(z: Z, rows: Places, columns: Places, out: Floats) -> None:
    """Write ``Z[rows, columns]``."""
    samples, features = z.picked[: rows.size], z.picked[rows.size : rows.size + columns.size]
    for i in range(rows.size):
        samples[i] = z.sample[rows[i]]
    for j in range(columns.size):
        features[j] = z.feature[columns[j]]
    _take(z.X, samples, features, out)
    for i in range(rows.size):
        sign = float(z.sign[rows[i]])
        for j in range(columns.size):
            out[i, j] *= sign
    for j in range(columns.size if z.directions.size > 1 else 0):
        direction = z.directions[z.direction[columns[j]]]
        for i in range(rows.size):
            out[i, j] *= direction[z.output[rows[i]]]


@kernel
def block(z: Z, rows: Places, columns: Places, out: Floats) -> None:
    take(z, rows, columns, out)


@kernel
def residuals(z: Z, coefs: Compressed, count: int, out: Floats) -> None:
    """``out[:count] = offset - coefs @ Z.T``."""
    n_outputs, n_rows, slots, n_known = z.directions.shape[1], z.cost.size, z.slots, z.slots[-1]
    for at in range(coefs.starts[count]):
        feature = z.feature[coefs.places[at]]
        if slots[feature] < 0:
            slots[feature], z.known[slots[-1]] = slots[-1], feature
            slots[-1] += 1
    for line in range(count * n_outputs):
        point, output = divmod(line, n_outputs)
        for slot in range(slots[-1]):
            z.weights[slot, line] = 0.0
        for at in range(coefs.starts[point], coefs.starts[point + 1]):
            direction, feature = z.direction[coefs.places[at]], z.feature[coefs.places[at]]
            z.weights[slots[feature], line] += coefs.values[at] * z.directions[direction, output]
    weights, n_samples = z.weights[: slots[-1], : count * n_outputs].T, np.int64(z.sample[n_rows - 1]) + 1
    _combine(z.X, z.known[: slots[-1]], n_known, weights, n_samples, z.scores)
    for point in range(count):
        scores = z.scores[point * n_outputs :]
        if z.is_plain:
            for r in range(n_rows):
                out[point, r] = z.offset[r] - z.sign[r] * scores[0, r]
        else:
            for r in range(n_rows):
                out[point, r] = z.offset[r] - z.sign[r] * scores[z.output[r], z.sample[r]]


@kernel
def correlations(z: Z, rows: Places, duals: Floats, count: int, out: Floats) -> None:
    """``out[:count] = duals[:count] @ Z[rows]``."""
    n_outputs, width = z.directions.shape[1], z.n_features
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
        for i in range(count if n_outputs > 1 else 0):
            for direction in range(len(z.directions)):
                part, weight = out[i, direction * width :], z.directions[direction, output]
                clear(part, 0, 0 if output else width)
                for j in range(width if weight else 0):
                    part[j] += weight * z.sums[i, j]
