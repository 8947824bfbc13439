"""The terms from which a short formula is chosen, and the rules that keep it readable."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from marginwise.learning import tuning
from marginwise.learning.shorten.bands import BandLimit
from marginwise.learning.shorten.neighbours import Neighbourhood
from marginwise.learning.terms.dictionary import Dictionary
from marginwise.learning.terms.prices import pairs_of, term_costs
from marginwise.learning.terms.terms import Terms
from marginwise.solvers.newton.hessians import correlate
from marginwise.solvers.newton.signs import Signs
from marginwise.support.arrays import Floats, Ints, Mask, Singles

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


class _Facts(NamedTuple):
    """Of each of some terms."""

    costs: Floats
    columns: Ints
    mentions: Ints
    pairs: Ints

    @classmethod
    def of(cls, dictionary: Dictionary, terms: Terms) -> "_Facts":
        columns, mentions = dictionary.columns_of(terms), dictionary.mentions_of(terms)
        return cls(term_costs(dictionary, terms), columns, mentions, pairs_of(dictionary, terms))


class Pool:
    """Some single ``factors``, which are sorted, and then some products of those."""

    def __init__(
        self, dictionary: Dictionary, neighbourhood: Neighbourhood, terms: Terms, facts: _Facts, product_values: Singles
    ) -> None:
        self.dictionary, self.terms, self.product_values = dictionary, terms, product_values
        self.n_single = len(terms) - len(product_values)
        self.factors = terms.first[: self.n_single]
        self.costs, self.columns, self.mentions, self.pairs = facts
        self._neighbourhood, self._facts = neighbourhood, facts

    @classmethod
    def of(cls, dictionary: Dictionary, factors: Ints) -> "Pool":
        terms, neighbourhood = Terms.singles(factors), Neighbourhood(dictionary, factors)
        return cls(dictionary, neighbourhood, terms, _Facts.of(dictionary, terms), dictionary.values(terms[:0]))

    def __len__(self) -> int:
        return len(self.terms)

    @cached_property
    def signs(self) -> Signs | None:
        return self.dictionary.signs_of(self.terms)

    @cached_property
    def parts(self) -> Ints:
        """For each product, the places of its two factors."""
        return self.factors.searchsorted(self.terms[self.n_single :].factors)

    def with_products(self, products: Terms, chosen: Terms, counts: Floats) -> "Pool":
        """For a pool that has none. Unless a product is ``chosen``, it must rest on enough of the rows' ``counts``."""
        products = products.unique()[0]
        values, counts = self.dictionary.values(products), counts.astype(np.float32)
        squares = np.square(values) @ counts
        supports = np.minimum(squares, counts.sum() - 2 * values @ counts + squares)
        is_kept = (supports >= self.dictionary.least_rows) | products.are_among(chosen)
        products, values = products[is_kept], values[is_kept]
        facts = _Facts._make(map(np.concatenate, zip(self._facts, _Facts.of(self.dictionary, products), strict=True)))
        return Pool(self.dictionary, self._neighbourhood, Terms.concat([self.terms, products]), facts, values)

    def _promising_singles(self, gains: Floats) -> Ints:
        columns = self.dictionary.shapes.column[self.factors]
        firsts = np.flatnonzero(np.diff(columns, prepend=-1))
        best_of_column = np.repeat(np.maximum.reduceat(gains, firsts), np.diff(firsts, append=gains.size))
        good = np.flatnonzero(gains >= _PROMISING * best_of_column)
        columns = columns[good]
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
        facts = _Facts._make(own[kept] for own in self._facts)
        return Pool(self.dictionary, self._neighbourhood, self.terms[kept], facts, values), kept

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

    def variants(self, products: Terms) -> Terms:
        """These products as they are, with a factor flipped, and with a factor's knots moved."""
        if not len(products):
            return products
        factors = np.vstack([products.factors, products.factors[:, ::-1]])
        is_flipped = np.vstack([products.is_flipped, products.is_flipped[:, ::-1]])
        neighbours = [self._neighbourhood.neighbours(factor) for factor in factors[:, 0].tolist()]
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

    def clashes(self, places: Ints, correlations: Floats) -> Mask:
        """(places, terms): which terms may not stand beside each of these, given their ``correlations`` with it.

        A product may not all but repeat a term that it shares a column with, since the two would cancel.
        """
        clashes = np.abs(correlations) > tuning.MOST_CORRELATION
        at, near = np.nonzero(clashes)
        shares_column = (self.columns[places[at], :, None] == self.columns[near, None]).any(axis=(1, 2))
        clashes[at, near] = shares_column
        for row, place in zip(clashes, places.tolist(), strict=True):
            if place < self.n_single:
                row[: self.n_single] = self._neighbourhood.clashes(int(self.factors[place]), self.factors)
        return clashes
