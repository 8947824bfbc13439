"""Scaled dense X, as distinct samples by features. `matrix` says what the three operations do."""

import numpy as np

from marginwise.solvers.simplex.compiled.bundle import Bundle
from marginwise.solvers.simplex.compiled.jit import inner
from marginwise.solvers.simplex.compiled.lanes import minus, prefetch
from marginwise.solvers.simplex.compiled.products import Places, clear, stream_product
from marginwise.support.arrays import Floats

_AHEAD = 6


class Dense(Bundle):
    """The caller's array, read in place, and a copy by columns of the features that have had a coefficient."""

    X: Floats
    source: Places  # the row of X for each sample
    shift: Floats
    factor: Floats
    intercept: float  # 1 or 0
    copies: Floats  # with room for all features, or on large data for half
    sample: Places  # for each row of X, the sample that it is the source of, or a larger number; only in that case
    # Scratch space, by feature.
    picks: Places
    spread: Floats


@inner
def read_ahead(X: Floats, rows: Places, at: int) -> None:
    """Ask for the start of a row that comes soon after ``rows[at]``. In their random order, nothing else would."""
    later = X[rows[min(at + _AHEAD, rows.size - 1)]]
    for j in range(0, min(later.size + 7, 128), 8):
        prefetch(later, j)


def take(dense: Dense, samples: Places, features: Places, out: Floats) -> None:
    X, shift, factor, intercept = dense.X, dense.shift, dense.factor, dense.intercept
    for i in range(samples.size):
        samples[i] = dense.source[samples[i]]
    for i in range(samples.size):
        if 8 * features.size > X.shape[1]:
            read_ahead(X, samples, i)
        row = X[samples[i]]
        for j in range(features.size):
            at = features[j]
            out[i, j] = (row[at] - shift[at]) * factor[at] if at < row.size else intercept


@inner
def _combine_by_rows(dense: Dense, features: Places, coefs: Floats, n_samples: int, out: Floats) -> None:
    """With most features in use, X itself is as quick to read as a copy."""
    X, shift, spread, width = dense.X, dense.shift, dense.spread, dense.X.shape[1]
    clear(spread, 0, spread.size)
    for slot in range(features.size):
        at = features[slot]
        spread[at] = coefs[slot] * (dense.factor[at] if at < width else dense.intercept)
    for i in range(len(X)):
        if dense.sample[i] < n_samples:
            score = 0.0
            for j in range(width):
                score += minus(X[i, j], shift[j]) * spread[j]
            out[dense.sample[i]] = score + spread[width]


def combine(dense: Dense, features: Places, n_known: int, coefs: Floats, n_samples: int, out: Floats) -> None:
    if features.size > len(dense.copies):
        for line in range(len(coefs)):
            _combine_by_rows(dense, features, coefs[line], n_samples, out[line])
        return
    X, shift, factor, intercept = dense.X, dense.shift, dense.factor, dense.intercept
    source, n_used = dense.source, 0
    for i in range(source.size if n_known < features.size else 0):
        row, later = X[source[i]], X[source[min(i + 4 * _AHEAD, source.size - 1)]]
        for slot in range(np.uint64(n_known), np.uint64(features.size)):
            at = features[slot]
            prefetch(later, at)
            dense.copies[slot, i] = (row[at] - shift[at]) * factor[at] if at < row.size else intercept
    for slot in range(features.size):
        dense.picks[n_used], is_used = slot, False
        for line in range(len(coefs)):
            coefs[line, n_used] = coefs[line, slot]
            is_used |= coefs[line, slot] != 0.0
        n_used += is_used
    stream_product(out, coefs, dense.copies, dense.picks[:n_used], n_samples, None)


def correlate(dense: Dense, samples: Places, weights: Floats, out: Floats) -> None:
    width, factor = dense.X.shape[1], dense.factor
    for i in range(samples.size):
        samples[i] = dense.source[samples[i]]
    stream_product(out, weights, dense.X, samples, width, dense.shift)
    for line in range(len(weights)):
        for j in range(width):
            out[line, j] *= factor[j]
        total = 0.0
        for i in range(samples.size):
            total += weights[line, i]
        out[line, width] = dense.intercept * total
