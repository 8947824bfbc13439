"""How the single factors of a column stand to one another: which are near, and which may not be in one formula."""

import numpy as np

from marginwise.learning.terms.dictionary import Dictionary
from marginwise.learning.terms.terms import Terms
from marginwise.support.arrays import Floats, Ints, Mask

#: A factor's neighbours are these among its column's factors, counted from the nearest.
_RANKS = np.array([1, 2, 4, 7, 12, 20])


class Neighbourhood:
    """Of some sorted ``factors``. A search asks about the same few again and again, so the answers are kept."""

    def __init__(self, dictionary: Dictionary, factors: Ints) -> None:
        self._dictionary, self._factors = dictionary, factors
        self._column = dictionary.shapes.column[factors]
        self._neighbours: dict[int, Ints] = {}
        self._clashing: dict[int, Ints] = {}
        self._sets: dict[int, tuple[Ints, Floats, float]] = {}

    def _column_of(self, factor: int) -> Ints:
        column = self._dictionary.shapes.column[factor]
        return self._factors[self._column.searchsorted(column) : self._column.searchsorted(column, side="right")]

    def neighbours(self, factor: int) -> Ints:
        """The factors that are this one with its knots moved, and may be part of a product."""
        if factor not in self._neighbours:
            shapes, own = self._dictionary.shapes, self._column_of(factor)
            distances = np.abs(shapes.start[own] - shapes.start[factor]) + np.abs(shapes.top[own] - shapes.top[factor])
            near = own[distances.argsort(kind="stable")]
            near = near[self._dictionary.may_multiply[near]]
            self._neighbours[factor] = near[_RANKS[: _RANKS.searchsorted(near.size)]]
        return self._neighbours[factor]

    def _clashing_ramps(self, factor: int) -> Ints:
        """Two ramps of a column may overlap only if they share a knot and a scale, and no step may lie inside a ramp.

        A column's terms can then be written as that many pieces side by side, so that none cancels another.
        """
        dictionary, shapes, own = self._dictionary, self._dictionary.shapes, self._column_of(factor)
        starts, tops, start, top = shapes.start[own], shapes.top[own], shapes.start[factor], shapes.top[factor]
        overlaps = (starts < top) & (start < tops) & ~dictionary.is_code[own]
        may_overlap = ((starts == start) | (tops == top)) & (shapes.scale[own] == shapes.scale[factor])
        inner_starts, inner_tops = dictionary.inner_bins
        is_same_but_for_bounds = (inner_starts[own] == inner_starts[factor]) & (inner_tops[own] == inner_tops[factor])
        return own[overlaps & (~may_overlap | is_same_but_for_bounds)]

    def _clashing_sets(self, factor: int) -> Ints:
        """Of two sets of levels, one must hold all or none of the other, so that they make disjoint groups."""
        dictionary, column = self._dictionary, self._dictionary.sources[factor]
        if column not in self._sets:
            own = self._factors[dictionary.sources[self._factors] == column]
            counts = dictionary.table.counts[dictionary.table.bins_of(column)][:-1]
            members = dictionary.on_bins(column).values(Terms.singles(own))[:, :-1].astype(np.float64)
            self._sets[column] = own, members @ (members * counts).T, counts.sum()
        own, shared, total = self._sets[column]
        at, sizes = own.searchsorted(factor), shared.diagonal()
        both = shared[at]
        cells = np.array([both, sizes - both, sizes[at] - both, total - sizes - sizes[at] + both])
        is_filled = cells > 1e-6
        is_thin = is_filled & (cells < dictionary.least_rows - 1e-6)
        return own[is_filled.all(axis=0) | is_thin.any(axis=0)]

    def clashes(self, factor: int, others: Ints) -> Mask:
        """Which of these factors may not be a term beside this one."""
        dictionary = self._dictionary
        if factor not in self._clashing:
            if dictionary.table.is_category[dictionary.sources[factor]]:
                self._clashing[factor] = self._clashing_sets(factor)
            else:
                self._clashing[factor] = others[:0] if dictionary.is_code[factor] else self._clashing_ramps(factor)
        is_clashing = np.zeros(len(dictionary), dtype=np.bool_)
        is_clashing[self._clashing[factor]] = True
        return is_clashing[others]
