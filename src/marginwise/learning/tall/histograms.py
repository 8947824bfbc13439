"""Sums over the rows in each bin of each column, and in each cell of some pairs of columns."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from marginwise.support.arrays import Codes, Floats, Ints
from marginwise.support.compiling import compiled
from marginwise.tables.binning import BinnedTable

#: In a pair, a column has at most so many groups of bins.
_MOST_GROUPS = 32
#: Rows are counted so many at a time, whose vectors stay in the processor's cache.
_ROWS_AT_ONCE = 1 << 13


@compiled
def _bin_numbers(x: Floats, cuts: Floats, codes: Codes) -> None:
    """As `searchsorted`, with a missing value last. The number of ``cuts`` is a power of two, so no step branches."""
    n_known = np.uint64(np.argmax(cuts == np.inf) + 1)
    for row in range(x.size):
        code, step = np.uint64(0), np.uint64(cuts.size // 2)
        while step:
            # The difference's sign, spread over all bits. A comparison would be compiled to a branch.
            is_above = np.float64(cuts[code + step - np.uint64(1)] - x[row]).view(np.int64) >> 63
            code += step & np.uint64(is_above)
            step >>= np.uint64(1)
        codes[row] = n_known if np.isnan(x[row]) else code


@compiled
def _add_rows(histogram: Floats, first: Codes, n_second: int, second: Codes, vectors: Floats) -> None:
    """Add each row's ``vectors`` (rows, kinds) to its cell of the ``histogram`` (cells, kinds)."""
    if vectors.shape[1] == 4:  # With one output. A loop of a known length is twice as fast.
        for row in range(first.size):
            cell = np.uint64(first[row] * n_second + second[row])
            for kind in range(4):
                histogram[cell, kind] += vectors[row, kind]
        return
    for row in range(first.size):
        cell = np.uint64(first[row] * n_second + second[row])
        for kind in range(vectors.shape[1]):
            histogram[cell, kind] += vectors[row, kind]


@compiled
def _add_pairs(histogram: Floats, starts: Ints, sizes: Ints, groups: Codes, vectors: Floats) -> None:
    pair = 0
    for first in range(len(groups)):
        for second in range(first + 1, len(groups)):
            own = histogram[starts[pair] : starts[pair + 1]]
            _add_rows(own, groups[first], sizes[second], groups[second], vectors)
            pair += 1


def _groups_of(table: BinnedTable, column: int) -> Codes:
    """For each bin, its group: the bins between two knots, or a common level, or the rest. The last stays apart."""
    counts, is_knot = table.counts[table.bins_of(column)][:-1], table.is_knot[table.bins_of(column)][:-1]
    if table.is_category[column]:
        groups = np.argsort(np.argsort(-counts, kind="stable"))
    else:
        is_last = counts > 0 if np.count_nonzero(counts) < _MOST_GROUPS else is_knot
        groups = np.minimum(is_last.cumsum() - is_last, np.count_nonzero(is_last))
    groups = np.minimum(groups, _MOST_GROUPS - 2)
    return np.append(groups, groups.max() + 1).astype(np.uint16)


class Histograms(NamedTuple):
    of_bins: Floats  # (the table's bins, kinds)
    of_pairs: Floats  # (cells, kinds)


@dataclass(frozen=True)
class Grid:
    """The bins of a table, with none of its rows."""

    starts: Ints
    cuts: list[Floats | None]  # of each number, padded
    missing_codes: list[int]  # of each category
    paired: list[int]
    groups: list[Codes]  # for each of those

    @classmethod
    def of(cls, table: BinnedTable, paired: list[int]) -> "Grid":
        cuts: list[Floats | None] = []
        missing_codes = []
        for at in range(len(table.own_codes)):
            own, counts = table.cuts[table.bins_of(at)][:-1], table.counts[table.bins_of(at)]
            padded = np.append(own + 0.0, np.full(2 ** own.size.bit_length() - own.size, np.inf))
            cuts.append(None if table.is_category[at] else padded)
            missing_codes.append(counts.size - (2 if counts[-2] else 1))
        return cls(table.starts, cuts, missing_codes, paired, [_groups_of(table, at) for at in paired])

    @property
    def sizes(self) -> Ints:
        return np.array([own[-1] + 1 for own in self.groups], dtype=np.int64)

    @property
    def pair_starts(self) -> Ints:
        return np.cumsum([0, *(first * second for first, second in combinations(self.sizes.tolist(), 2))])

    def _codes(self, x: Floats, at: int) -> Codes:
        if (cuts := self.cuts[at]) is None:
            unknown = self.starts[at + 1] - self.starts[at] - 1
            return np.where(np.isnan(x), self.missing_codes[at], np.where(x < 0, unknown, x)).astype(np.uint16)
        codes = np.empty(x.size, dtype=np.uint16)
        _bin_numbers(np.require(x, requirements=["C", "W"]), cuts, codes)
        return codes

    def count(self, table: Floats, vectors: Floats) -> Histograms:
        """For an encoded table of all the columns, and ``vectors`` (rows, kinds)."""
        sizes, pair_starts = self.sizes, self.pair_starts
        of_bins, of_pairs = (np.zeros((n, vectors.shape[1])) for n in (self.starts[len(self.cuts)], pair_starts[-1]))
        groups = np.empty((len(self.paired), len(table)), dtype=np.uint16)
        for at, x in enumerate(table.T):
            codes = self._codes(x, at)
            _add_rows(of_bins[self.starts[at] : self.starts[at + 1]], codes, 0, codes, vectors)
            if at in self.paired:
                place = self.paired.index(at)
                self.groups[place].take(codes, out=groups[place])
        for start in range(0, len(table), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            _add_pairs(of_pairs, pair_starts, sizes, np.ascontiguousarray(groups[:, rows]), vectors[rows])
        return Histograms(of_bins, of_pairs)
