"""Keeping every band of a card to a least share of the rows.

A column's conditions divide its values into cells, and a band of the finished card is one cell or several. So it is
enough that no cell is thin. Missing values and unknown levels have a band whatever their number.
"""

import numpy as np

from marginwise.learning.terms.dictionary import Dictionary
from marginwise.learning.terms.terms import Terms
from marginwise.support.arrays import Floats, Ints, Mask

#: The values of conditions and the shares of bins are sums in floating point.
_ROUNDING = 1e-9


class _Column:
    def __init__(self, dictionary: Dictionary, column: int, factors: Ints, least_share: float) -> None:
        table = dictionary.table
        counts = table.counts[table.bins_of(column)]
        self.factors, self.least_share = factors, least_share
        # The last bin is for unknown values. In a category, the one before it is for missing ones.
        self._shares: Floats = counts[:-1] / counts.sum()
        self._is_value = np.arange(self._shares.size) < self._shares.size - table.is_category[column]
        self._holds = dictionary.on_bins(column).values(Terms.singles(factors))[:, :-1] > 0.5
        self._known: dict[bytes, Mask] = {}

    def _thin_in(self, cell: Mask) -> Mask:
        """Which conditions leave a thin part of this cell, on their own side or on the other."""
        sides = np.array([self._holds[:, cell], ~self._holds[:, cell]])
        is_thin = (sides @ self._shares[cell] < self.least_share - _ROUNDING) & (sides @ self._is_value[cell])
        return np.asarray(is_thin.any(axis=0))

    def thin_beside(self, others: Ints) -> Mask:
        """Which of its conditions make a thin cell together with these."""
        key = np.sort(others).tobytes()
        if key not in self._known:
            patterns = self._holds[self.factors.searchsorted(others)]
            cells = np.zeros(self._shares.size, dtype=np.int64)
            for holds in patterns:
                cells = np.unique(2 * cells + holds, return_inverse=True)[1]
            self._known[key] = np.any([self._thin_in(cells == cell) for cell in range(cells.max() + 1)], axis=0)
        return self._known[key]


class BandLimit:
    """For the conditions that a card may use, which are numbered as the dictionary's factors."""

    def __init__(self, dictionary: Dictionary, factors: Ints, least_share: float) -> None:
        self._sources, self._columns = dictionary.sources, {}
        self._is_thin = np.zeros(len(dictionary), dtype=np.bool_)
        constraints, none = dictionary.constraints, factors[:0]
        for at in np.unique(self._sources[factors]).tolist():
            column = _Column(dictionary, at, factors[self._sources[factors] == at], least_share)
            is_thin = column.thin_beside(none)
            # What the user asked for comes first: these knots, or a column that has no wider band.
            is_needed = constraints.is_kept[at] and is_thin[dictionary.is_anchor[column.factors]].all()
            if not (constraints.has_knots[at] or is_needed):
                self._columns[at], self._is_thin[column.factors] = column, is_thin

    def usable(self, factors: Ints) -> Ints:
        """Those that make no thin band by themselves."""
        return factors[~self._is_thin[factors]]

    def barred(self, factors: Ints, chosen: Ints, stays: Mask) -> Mask:
        """(ways, factors): which may not join the ``chosen`` ones that each row of ``stays`` marks."""
        is_barred = np.zeros((len(stays), self._is_thin.size), dtype=np.bool_)
        for at in self._columns.keys() & set(self._sources[chosen].tolist()):
            column, is_own = self._columns[at], self._sources[chosen] == at
            is_whole = stays[:, is_own].all(axis=1)
            is_barred[np.ix_(is_whole, column.factors)] = column.thin_beside(chosen[is_own])
            for way in np.flatnonzero(~is_whole):
                is_barred[way, column.factors] = column.thin_beside(chosen[is_own & stays[way]])
        return is_barred[:, factors]
