"""The terms from which a short formula is chosen, and the rules that keep it readable."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from marginwise.learning import tuning
from marginwise.learning.shorten.bands import BandLimit
from marginwise.learning.terms.dictionary import Dictionary
from marginwise.learning.terms.prices import pairs_of, term_costs
from marginwise.learning.terms.terms import Terms
from marginwise.solvers.newton.hessians import correlate
from marginwise.solvers.newton.signs import Signs
from marginwise.support.arrays import Floats, Ints, Mask, Singles

#: A factor's variants are these among its column's factors, counted from the nearest.
_NEIGHBOURS = np.array([1, 2, 4, 7, 12, 20])
#: A factor is promising if it would gain this share of what its column's best would.
_PROMISING = 0.4
#: The columns share about this many places for those.
_MOST_PROMISING = 2000
#: Of more products than this, only that share is promising. Most are variants of one another.
_FEW_PRODUCTS, _PROMISING_PRODUCTS = 60, 0.4


class Limits(NamedTuple):
    price: float  # of a mention of a column, in the units of the loss
    max_terms: float = np.inf
    max_size: float = np.inf
    max_columns: int | None = None
    bands: BandLimit | None = None  # of a card

    def allow(self, n_terms: int, size: int) -> bool:
        return n_terms <= self.max_terms and size <= self.max_size


@dataclass(frozen=True)
class Pool:
    """Some single ``factors``, which are sorted, and then some products of those."""

    dictionary: Dictionary
    factors: Ints
    terms: Terms
    costs: Floats
    product_values: Singles
    _known_neighbours: dict[int, Ints] = field(default_factory=dict, init=False)
    _known_sets: dict[int, tuple[Ints, Floats, float]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, dictionary: Dictionary, factors: Ints) -> "Pool":
        terms = Terms.singles(factors)
        return cls(dictionary, factors, terms, term_costs(dictionary, terms), dictionary.values(terms[:0]))

    def __len__(self) -> int:
        return len(self.terms)

    @property
    def n_single(self) -> int:
        return self.factors.size

    @cached_property
    def columns(self) -> Ints:
        return self.dictionary.columns_of(self.terms)

    @cached_property
    def mentions(self) -> Ints:
        return self.dictionary.mentions_of(self.terms)

    @cached_property
    def pairs(self) -> Ints:
        return pairs_of(self.dictionary, self.terms)

    @cached_property
    def signs(self) -> Signs | None:
        return self.dictionary.signs_of(self.terms)

    @cached_property
    def parts(self) -> Ints:
        """For each product, the places of its two factors."""
        return self.factors.searchsorted(self.terms[self.n_single :].factors)

    @cached_property
    def _column(self) -> Ints:
        return self.dictionary.shapes.column[self.factors]

    def with_products(self, products: Terms, chosen: Terms, counts: Floats) -> "Pool":
        """For a pool that has none. Unless a product is ``chosen``, it must rest on enough of the rows' ``counts``."""
        products = products.unique()[0]
        values, counts = self.dictionary.values(products), counts.astype(np.float32)
        squares = np.square(values) @ counts
        supports = np.minimum(squares, counts.sum() - 2 * values @ counts + squares)
        is_kept = (supports >= self.dictionary.least_rows) | products.are_among(chosen)
        products, values = products[is_kept], values[is_kept]
        terms = Terms.concat([self.terms, products])
        costs = np.concatenate([self.costs, term_costs(self.dictionary, products)])
        return Pool(self.dictionary, self.factors, terms, costs, values)

    def _promising_singles(self, gains: Floats) -> Ints:
        firsts = np.flatnonzero(np.diff(self._column, prepend=-1))
        best_of_column = np.repeat(np.maximum.reduceat(gains, firsts), np.diff(firsts, append=gains.size))
        good = np.flatnonzero(gains >= _PROMISING * best_of_column)
        columns = self._column[good]
        order = np.lexsort((-gains[good], columns))
        ranks = np.arange(good.size) - columns.searchsorted(columns)
        return good[order[ranks <= _MOST_PROMISING // firsts.size]]

    def promising(self, gains: Floats, chosen: Ints) -> tuple["Pool", Ints]:
        """A smaller pool, and its places in this one: the chosen terms, the best products, and each column's best."""
        n_products = max(_FEW_PRODUCTS, int(_PROMISING_PRODUCTS * len(self.product_values)))
        is_kept = np.zeros(len(self), dtype=np.bool_)
        is_kept_single, is_kept_product = is_kept[: self.n_single], is_kept[self.n_single :]
        is_kept[chosen] = True
        is_kept_product[np.argsort(-gains[self.n_single :], kind="stable")[:n_products]] = True
        is_kept_single[self._promising_singles(gains[: self.n_single])] = True
        is_kept_single[self.parts[is_kept_product]] = True
        kept = np.flatnonzero(is_kept)
        values = self.product_values if is_kept_product.all() else self.product_values[is_kept_product]
        terms = self.terms[kept]
        return Pool(self.dictionary, self.factors[is_kept_single], terms, self.costs[kept], values), kept

    def places(self, terms: Terms) -> Ints:
        """Where these terms are in the pool."""
        among_products = self.n_single + self.terms[self.n_single :].keys.searchsorted(terms.keys)
        return np.where(terms.is_product, among_products, self.factors.searchsorted(terms.first))

    def sums(self, vectors: Floats, power: int = 1) -> Floats:
        """(vectors, terms): each vector summed against each term, or against its square."""
        of_singles = self.dictionary.sums(self.factors, vectors, power).T
        if self.n_single == len(self):
            return of_singles
        values = self.product_values if power == 1 else np.square(self.product_values)
        sums = np.empty((len(vectors), len(self)))
        sums[:, : self.n_single], sums[:, self.n_single :] = of_singles, correlate(values, vectors).T
        return sums

    def _column_of(self, place: int) -> tuple[slice, Ints, Ints]:
        """The places of the single terms in this one's column, and the bins where they start and reach the top."""
        column = self._column[place]
        own = slice(self._column.searchsorted(column), self._column.searchsorted(column, side="right"))
        factors, shapes = self.factors[own], self.dictionary.shapes
        return own, shapes.start[factors], shapes.top[factors]

    def _neighbours(self, factor: int) -> Ints:
        """The factors that are this one with its knots moved."""
        if factor not in self._known_neighbours:
            shapes = self.dictionary.shapes
            own, starts, tops = self._column_of(int(self.factors.searchsorted(factor)))
            distances = np.abs(starts - shapes.start[factor]) + np.abs(tops - shapes.top[factor])
            near = self.factors[own][distances.argsort(kind="stable")]
            near = near[self.dictionary.may_multiply[near]]
            self._known_neighbours[factor] = near[_NEIGHBOURS[: _NEIGHBOURS.searchsorted(near.size)]]
        return self._known_neighbours[factor]

    def variants(self, products: Terms) -> Terms:
        """These products as they are, with a factor flipped, and with a factor's knots moved."""
        if not len(products):
            return products
        factors = np.vstack([products.factors, products.factors[:, ::-1]])
        is_flipped = np.vstack([products.is_flipped, products.is_flipped[:, ::-1]])
        neighbours = [self._neighbours(factor) for factor in factors[:, 0].tolist()]
        counts = [own.size for own in neighbours]
        moved = np.column_stack([np.concatenate(neighbours), factors[:, 1].repeat(counts)])
        return Terms.concat([products.with_all_flips(), Terms.products(moved, is_flipped.repeat(counts, axis=0))])

    def against_limits(self, chosen: Ints, stays: Mask, limits: Limits) -> Mask:
        """(ways, terms): which terms may not join the ``chosen`` ones that each row of ``stays`` marks.

        They would make it too long, read too many columns, make a thin band, or leave a kept column without a term.
        """
        is_barred = np.zeros((len(stays), len(self)), dtype=np.bool_)
        room = limits.max_size - stays @ self.mentions[chosen]
        if room.min() < 2:
            is_barred |= self.mentions > room[:, None]
        if limits.max_columns is not None:
            is_read = np.zeros((len(stays), self.columns.max() + 1), dtype=np.bool_)
            way, term = np.nonzero(stays)
            is_read[way[:, None], self.columns[chosen[term]]] = True
            first, second = self.columns.T
            n_new = (~is_read[:, first]).astype(np.int64) + (~is_read[:, second] & (first != second))
            is_barred |= n_new + is_read.sum(axis=1, keepdims=True) > limits.max_columns
        if limits.bands is not None:
            is_barred |= limits.bands.barred(self.factors, self.factors[chosen], stays)
        for column in self.dictionary.constraints.kept:
            is_anchor = self.anchors_of(column)
            is_barred[~(stays & is_anchor[chosen]).any(axis=1)] |= ~is_anchor
        return is_barred

    def are_needed(self, chosen: Ints) -> Mask:
        """Which of these are the only term that keeps a kept column."""
        is_needed = np.zeros(chosen.size, dtype=np.bool_)
        for column in self.dictionary.constraints.kept:
            is_anchor = self.anchors_of(column)[chosen]
            is_needed |= is_anchor & (np.count_nonzero(is_anchor) == 1)
        return is_needed

    def anchors_of(self, column: int) -> Mask:
        """The terms of which a formula needs one, if it must keep this column."""
        is_anchor = ~self.terms.is_product & self.dictionary.is_anchor[self.terms.first]
        return np.asarray(is_anchor & (self.columns[:, 0] == column))

    def _ramp_clashes(self, place: int) -> tuple[slice, Mask]:
        """Two ramps of a column may overlap only if they share a knot and a scale, and no step may lie inside a ramp.

        A column's terms can then be written as that many pieces side by side, so that none cancels another.
        """
        dictionary, (own, starts, tops) = self.dictionary, self._column_of(place)
        factors, at = self.factors[own], place - own.start
        overlaps = (starts < tops[at]) & (starts[at] < tops) & ~dictionary.is_code[factors]
        scales, (inner_starts, inner_tops) = (
            dictionary.shapes.scale[factors],
            (ends[factors] for ends in dictionary.inner_bins),
        )
        may_overlap = ((starts == starts[at]) | (tops == tops[at])) & (scales == scales[at])
        is_same_but_for_bounds = (inner_starts == inner_starts[at]) & (inner_tops == inner_tops[at])
        return own, overlaps & (~may_overlap | is_same_but_for_bounds)

    def _set_clashes(self, place: int) -> tuple[Ints, Mask]:
        """Of two sets of levels, one must hold all or none of the other, so that they make disjoint groups."""
        column = self.columns[place, 0]
        if column not in self._known_sets:
            own, table = np.flatnonzero(self.columns[: self.n_single, 0] == column), self.dictionary.table
            counts = table.counts[table.bins_of(column)][:-1]
            members = self.dictionary.on_bins(column).values(self.terms[own])[:, :-1].astype(np.float64)
            self._known_sets[column] = own, members @ (members * counts).T, counts.sum()
        own, shared, total = self._known_sets[column]
        at, sizes = own.searchsorted(place), shared.diagonal()
        both = shared[at]
        cells = np.array([both, sizes - both, sizes[at] - both, total - sizes - sizes[at] + both])
        is_filled = cells > 1e-6
        is_thin = is_filled & (cells < self.dictionary.least_rows - 1e-6)
        return own, np.asarray(is_filled.all(axis=0) | is_thin.any(axis=0))

    def clashes(self, places: Ints, correlations: Floats) -> Mask:
        """(places, terms): which terms may not stand beside each of these, given their ``correlations`` with it.

        A product may not all but repeat a term that it shares a column with, since the two would cancel.
        """
        first, second = self.columns.T
        clashes = np.zeros((places.size, len(self)), dtype=np.bool_)
        for row, place, own_correlations in zip(clashes, places.tolist(), correlations, strict=True):
            near = np.flatnonzero(np.abs(own_correlations) > tuning.MOST_CORRELATION)
            one, other = self.columns[place].tolist()
            shares_column = (
                (first[near] == one) | (first[near] == other) | (second[near] == one) | (second[near] == other)
            )
            row[near] = shares_column & ((near >= self.n_single) | (place >= self.n_single))
            if place < self.n_single and self.dictionary.table.is_category[one]:
                sets, with_sets = self._set_clashes(place)
                row[sets] = with_sets
            elif place < self.n_single and not self.dictionary.is_code[self.factors[place]]:
                ramps, with_ramps = self._ramp_clashes(place)
                row[ramps] = with_ramps
        return clashes
