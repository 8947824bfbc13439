"""Telling rows that were copied, as oversampling does, from rows that are alike by chance."""

import numpy as np
from scipy import sparse

from marginwise.support.arrays import Floats, Ints, Matrix, sum_by

#: How likely a chance repeat is, is judged on at most this many columns and about this many distinct rows.
_MOST_COLUMNS, _MOST_ROWS = 100, 100_000
#: Copies share their label. If more than this share of the suspected sets do not, they are repeats by chance.
_MOST_MIXED = 0.1
_CELLS_AT_ONCE = 1 << 18


def _hashes(X: Matrix) -> Ints:
    """Of each row's bits. Two of a million different rows share one with a chance of about 1e-7."""
    keys = np.random.default_rng(0).integers(0, 2**63, X.shape[1], dtype=np.uint64) * np.uint64(2) + np.uint64(1)

    def scrambled(values: Floats) -> np.ndarray:
        bits = (values + 0.0).view(np.uint64)
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        return np.asarray(bits ^ (bits >> np.uint64(29)))

    if sparse.issparse(X):
        running = np.append(np.uint64(0), np.cumsum(scrambled(X.data) * keys[X.indices]))
        return np.diff(running[X.indptr]).view(np.int64)
    size = 1 + _CELLS_AT_ONCE // X.shape[1]
    parts = [(scrambled(X[start : start + size]) * keys).sum(axis=1) for start in range(0, len(X), size)]
    return np.concatenate(parts).view(np.int64)


def _chances_of_a_repeat(X: Matrix, rows: Ints) -> Floats:
    """For each of these distinct rows, the chance that another would equal it if the columns were independent."""
    if sparse.issparse(X):  # A row's rare entries say enough.
        part = X[rows]
        shares = np.bincount(part.indices, minlength=X.shape[1]) / rows.size
        log_chances = sum_by(
            np.repeat(np.arange(rows.size), np.diff(part.indptr)), np.log(shares[part.indices]), rows.size
        )
    else:
        log_chances, sample = np.zeros(rows.size), rows[:: 1 + rows.size // _MOST_ROWS]
        for at in range(0, X.shape[1], 1 + X.shape[1] // _MOST_COLUMNS):
            seen, values = np.sort(X[sample, at]), X[rows, at]
            counts = seen.searchsorted(values, side="right") - seen.searchsorted(values)
            log_chances += np.log(np.maximum(counts, 1) / sample.size)
    return np.asarray(-np.expm1(-X.shape[0] * np.exp(log_chances)))


def copy_units(X: Matrix, labels: Ints) -> Ints | None:
    """A number for each row, which copies share, in the order of their first rows. None if there are no copies."""
    hashes = _hashes(X)
    if np.diff(np.sort(hashes)).all():
        return None
    _, firsts, pattern, counts = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    chances = _chances_of_a_repeat(X, firsts)
    # A repeated row is taken for a copy where copying is the likelier cause.
    share_copied = np.mean(counts > 1) - chances.mean()
    is_copied = (counts > 1) & (share_copied > chances)
    is_mixed = sum_by(pattern, labels != labels[firsts][pattern]) > 0
    if not is_copied.any() or is_mixed[is_copied].mean() > _MOST_MIXED:
        return None
    leaders = np.where(is_copied[pattern], firsts[pattern], np.arange(pattern.size))
    return np.unique(leaders, return_inverse=True)[1]
