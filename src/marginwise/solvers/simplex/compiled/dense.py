"""Scaled dense X, as distinct samples by features. `matrix` says what the three operations do."""

import numpy as np

from marginwise.solvers.simplex.compiled.jit import inner
from marginwise.solvers.simplex.compiled.lanes import CACHE_LINE, minus, prefetch
from marginwise.solvers.simplex.compiled.products import Indices, clear, stream_product
from marginwise.solvers.simplex.compiled.structs import Struct
from marginwise.support.arrays import Floats

#: How many rows ahead to prefetch: when reading whole rows, and when reading a few entries of each, which is quicker.
_AHEAD = 6
_AHEAD_FOR_ENTRIES = 24
#: After this many entries of a row, the processor reads ahead by itself.
_ROW_START = 128


class Dense(Struct):
    """The caller's array, read in place, and a copy by columns of the features that have had a coefficient."""

    X: Floats
    source: Indices  # the row of X for each sample
    shift: Floats
    factor: Floats
    intercept: float  # 1 or 0
    copies: Floats  # with room for all features, or on large data for half
    sample: Indices  # for each row of X, the sample that it is the source of, or a larger number; only in that case
    # Scratch space, by feature.
    picks: Indices
    all_coefs: Floats


@inner
def read_ahead(X: Floats, rows: Indices, at: int) -> None:
    """Ask for the start of a row that comes soon after ``rows[at]``. In their random order, nothing else would."""
    later = X[rows[min(at + _AHEAD, rows.size - 1)]]
    for j in range(0, min(later.size + CACHE_LINE - 1, _ROW_START), CACHE_LINE):
        prefetch(later, j)


def take(dense: Dense, samples: Indices, features: Indices, out: Floats) -> None:
    X = dense.X
    shift = dense.shift
    factor = dense.factor
    intercept = dense.intercept
    for i in range(samples.size):
        samples[i] = dense.source[samples[i]]
    for i in range(samples.size):
        if CACHE_LINE * features.size > X.shape[1]:  # Most cache lines of a row are needed.
            read_ahead(X, samples, i)
        row = X[samples[i]]
        for j in range(features.size):
            at = features[j]
            out[i, j] = (row[at] - shift[at]) * factor[at] if at < row.size else intercept


@inner
def _combine_by_rows(dense: Dense, features: Indices, coefs: Floats, n_samples: int, out: Floats) -> None:
    """With most features in use, X itself is as quick to read as a copy."""
    X = dense.X
    shift = dense.shift
    all_coefs = dense.all_coefs
    width = dense.X.shape[1]
    clear(all_coefs, 0, all_coefs.size)
    for slot in range(features.size):
        at = features[slot]
        all_coefs[at] = coefs[slot] * (dense.factor[at] if at < width else dense.intercept)
    for i in range(len(X)):
        if dense.sample[i] < n_samples:
            score = 0.0
            for j in range(width):
                score += minus(X[i, j], shift[j]) * all_coefs[j]
            out[dense.sample[i]] = score + all_coefs[width]


@inner
def _copy_features(dense: Dense, features: Indices, n_copied: int) -> None:
    """Extend the copy by columns from the first ``n_copied`` of these features to all."""
    X = dense.X
    shift = dense.shift
    factor = dense.factor
    intercept = dense.intercept
    source = dense.source
    for i in range(source.size):
        row = X[source[i]]
        later = X[source[min(i + _AHEAD_FOR_ENTRIES, source.size - 1)]]
        for slot in range(np.uint64(n_copied), np.uint64(features.size)):
            at = features[slot]
            prefetch(later, at)
            dense.copies[slot, i] = (row[at] - shift[at]) * factor[at] if at < row.size else intercept


def combine(dense: Dense, features: Indices, n_known: int, coefs: Floats, n_samples: int, out: Floats) -> None:
    if features.size > len(dense.copies):
        for line in range(len(coefs)):
            _combine_by_rows(dense, features, coefs[line], n_samples, out[line])
        return
    if n_known < features.size:
        _copy_features(dense, features, n_known)
    # Leave out the features whose coefficients are all 0 again.
    n_used = 0
    for slot in range(features.size):
        is_used = False
        for line in range(len(coefs)):
            coefs[line, n_used] = coefs[line, slot]
            is_used |= coefs[line, slot] != 0.0
        if is_used:
            dense.picks[n_used] = slot
            n_used += 1
    stream_product(out, coefs, dense.copies, dense.picks[:n_used], n_samples, None)


def correlate(dense: Dense, samples: Indices, weights: Floats, out: Floats) -> None:
    width = dense.X.shape[1]
    factor = dense.factor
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
