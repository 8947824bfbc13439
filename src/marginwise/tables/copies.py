"""Distinguishing rows that were copied, as oversampling does, from rows that are alike by chance."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from marginwise.support.arrays import Floats, Ints, Labels, Matrix, sum_by
from marginwise.support.sampling import at_most

#: How likely a chance repeat is, is judged on about this many columns and this many distinct rows.
_MOST_COLUMNS, _MOST_ROWS = 100, 100_000
#: Copies share their label. If more than this share of the suspected sets do not, they are repeats by chance.
_MOST_MIXED = 0.1
#: How common copying is, is judged by the repeats that have less than this chance.
_UNLIKELY = 0.01
_CELLS_AT_ONCE = 1 << 18

Bits: TypeAlias = NDArray[np.uint64]


def _keys(n_columns: int) -> Bits:
    return np.random.default_rng(0).integers(0, 2**63, n_columns, dtype=np.uint64) * np.uint64(2) + np.uint64(1)


def _scrambled(values: Floats) -> Bits:
    bits = (values + 0.0).view(np.uint64)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(bits ^ (bits >> np.uint64(29)))


def _hashes(X: Matrix) -> Bits:
    """A sum over each row's cells. Two of a million different rows share one with a chance of about 1e-7."""
    keys = _keys(X.shape[1])
    if not isinstance(X, np.ndarray):
        running = np.append(np.uint64(0), np.cumsum(_scrambled(X.data) * keys[X.indices]))
        return np.diff(running[X.indptr])
    size = 1 + _CELLS_AT_ONCE // X.shape[1]
    hashes = np.empty(len(X), dtype=np.uint64)
    for start in range(0, len(X), size):
        hashes[start : start + size] = (_scrambled(X[start : start + size]) * keys).sum(axis=1)
    return hashes


def _times_seen(values: Floats | Bits, among: Floats | Bits) -> Ints:
    seen = np.sort(among)
    return seen.searchsorted(values, side="right") - seen.searchsorted(values)


def _sparse_repeats(X: sparse.csr_array, rows: Ints) -> Floats:
    """As `_repeats_by_chance`, for all the distinct rows. A row's stored entries say enough."""
    part = X[rows]
    entries = (_scrambled(part.data) + np.uint64(1)) * _keys(X.shape[1])[part.indices]
    shares = _times_seen(entries, entries) / rows.size
    owners = np.repeat(np.arange(rows.size), np.diff(part.indptr))
    return np.asarray(X.shape[0] * np.exp(sum_by(owners, np.log(shares), rows.size)))


def _repeats_by_chance(X: Floats, hashes: Bits, rows: Ints, distinct: Ints) -> Floats:
    """How many other rows to expect that equal each of these ``rows``, which are among the ``distinct`` ones.

    Independent columns give one estimate. Where columns go together, more rows lie in a small part of the table,
    and the rows that differ in just one cell show that.
    """
    log_shares, from_neighbours = np.zeros((2, rows.size))
    sample, keys = at_most(distinct, _MOST_ROWS), _keys(X.shape[1])
    for at in at_most(np.arange(X.shape[1]), _MOST_COLUMNS):
        shares = np.maximum(_times_seen(X[rows, at], X[sample, at]), 1) / sample.size
        log_shares += np.log(shares)
        own, others = (hashes[some] - _scrambled(X[some, at]) * keys[at] for some in (rows, distinct))
        from_neighbours = np.maximum(from_neighbours, shares * (_times_seen(own, others) - 1))
    return np.asarray(np.maximum(len(X) * np.exp(log_shares), from_neighbours))


def _are_distinct(hashes: Bits) -> bool:
    in_order = np.sort(hashes)
    return bool((in_order[1:] != in_order[:-1]).all())


def _differ_in_a_few_columns(X: Floats) -> bool:
    """A shortcut for tall tables: the columns with the most values often tell all the rows apart."""
    if len(X) < _MOST_ROWS:
        return False
    sample = X[np.random.default_rng(0).choice(len(X), 2000, replace=False), :_MOST_COLUMNS]
    n_values = np.array([np.unique(values).size for values in sample.T])
    order = np.argsort(-n_values, kind="stable")
    # A column with no repeat in the sample may have any number of values.
    log_values = np.log(n_values) * np.where(n_values == len(sample), 4, 1)
    n_needed = log_values[order].cumsum().searchsorted(2 * np.log(len(X))) + 1
    if n_needed >= X.shape[1]:
        return False
    hashes = np.zeros(len(X), dtype=np.uint64)
    for at, key in zip(order[:n_needed], _keys(int(n_needed)), strict=True):
        hashes += _scrambled(X[:, at]) * key
    return _are_distinct(hashes)


def copy_units(X: Matrix, labels: Labels) -> Ints | None:
    """A number for each row, which copies share, in the order of their first rows. None if there are no copies."""
    if isinstance(X, np.ndarray) and _differ_in_a_few_columns(X):
        return None
    hashes = _hashes(X)
    if _are_distinct(hashes):
        return None
    _, firsts, pattern, counts = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    is_copied = counts > 1
    if isinstance(X, np.ndarray):
        expected = _repeats_by_chance(X, hashes, firsts[is_copied], firsts)
    else:
        expected = _sparse_repeats(X, firsts)[is_copied]
    # A repeated row is taken for a copy where copying is the likelier cause.
    chances = -np.expm1(-expected)
    share_copied = np.count_nonzero(chances < _UNLIKELY) / counts.size
    is_copied[is_copied] = chances < share_copied
    is_mixed = sum_by(pattern, labels != labels[firsts][pattern]) > 0
    if not is_copied.any() or is_mixed[is_copied].mean() > _MOST_MIXED:
        return None
    leaders = np.where(is_copied[pattern], firsts[pattern], np.arange(pattern.size))
    return np.unique(leaders, return_inverse=True)[1]


def joined_units(first: Ints, second: Ints) -> Ints:
    """A number for each row, which it shares with those that are linked to it through either of these numberings."""
    n_first = first.max() + 1
    size = n_first + second.max() + 1
    links = sparse.coo_array((np.ones(first.size), (first, n_first + second)), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1][first], dtype=np.int64)
