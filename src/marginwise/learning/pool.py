"""The terms from which a short formula is chosen, and the rules that keep it readable."""

import numpy as np

from marginwise.learning import defaults
from marginwise.learning.dictionary import NONE, Dictionary, single_terms, term_keys, terms_of_keys
from marginwise.solvers.newton.hessians import correlate
from marginwise.support.arrays import Floats, Ints, Mask, Singles

#: A factor's variants are these among its column's factors, counted from the nearest.
_NEIGHBOURS = np.array([1, 2, 4, 7, 12, 20])
#: A factor is promising if it would gain this share of what its column's best would.
_PROMISING = 0.4
#: The columns share about this many places for those.
_MOST_PROMISING = 2000
#: The ways to turn round either factor of a product, or both.
_TURNS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


def term_costs(dictionary: Dictionary, terms: Ints) -> Floats:
    """What each term costs, as a multiple of the price of the plainest."""
    is_product = terms[:, 1] != NONE
    costs = 1 + defaults.CHOICE_COST * dictionary.log_ways_of(terms) + defaults.PRODUCT_COST * is_product
    return np.where(dictionary.are_unpenalized(terms), 0.0, costs)


def turned(products: Ints) -> Ints:
    """Each product with its factors either way round."""
    return (products[:, None] ^ _TURNS).reshape(-1, 2)


class Pool:
    """Some single ``factors``, which are sorted, and then some ``products`` of those."""

    def __init__(self, dictionary: Dictionary, factors: Ints, products: Ints, values: Singles | None = None) -> None:
        self.dictionary, self.factors, self.n_single = dictionary, factors, factors.size
        self._products = products
        self._product_values = dictionary.values(products) if values is None else values
        self.terms = np.concatenate([single_terms(factors), products])
        self.columns = dictionary.columns_of(self.terms)
        self.costs = term_costs(dictionary, self.terms)
        self.signs = dictionary.signs_of(self.terms)
        #: For each product, the places of its two factors.
        self.parts = factors.searchsorted(products >> 1)
        shapes = dictionary.shapes
        self._column, self._start, self._top = shapes.column[factors], shapes.start[factors], shapes.top[factors]

    def __len__(self) -> int:
        return len(self.terms)

    def with_products(self, products: Ints) -> "Pool":
        return Pool(self.dictionary, self.factors, terms_of_keys(np.unique(term_keys(products))))

    def promising(self, gains: Floats, chosen: Ints) -> tuple["Pool", Ints]:
        """A smaller pool, and its places in this one: the chosen terms, all products, and each column's best."""
        single = gains[: self.n_single]
        firsts = np.flatnonzero(np.diff(self._column, prepend=-1))
        first = np.repeat(firsts, np.diff(firsts, append=single.size))
        order = np.lexsort((-single, self._column))
        is_good = single[order] >= _PROMISING * single[order[first]]
        is_good &= np.arange(single.size) - first <= _MOST_PROMISING // firsts.size
        is_kept = np.arange(len(self)) >= self.n_single
        is_kept[order[is_good]] = True
        is_kept[chosen] = is_kept[self.parts] = True
        factors = self.factors[is_kept[: self.n_single]]
        return Pool(self.dictionary, factors, self._products, self._product_values), np.flatnonzero(is_kept)

    def places(self, terms: Ints) -> Ints:
        """Where these terms are in the pool."""
        among_products = self.n_single + term_keys(self._products).searchsorted(term_keys(terms))
        return np.where(terms[:, 1] == NONE, self.factors.searchsorted(terms[:, 0] >> 1), among_products)

    def sums(self, vectors: Floats, power: int = 1) -> Floats:
        """(vectors, terms): each vector summed against each term, or against its square."""
        values = self._product_values if power == 1 else self._product_values**2
        return np.concatenate([self.dictionary.sums(self.factors, vectors, power), correlate(values, vectors)]).T

    def _same_column(self, place: int) -> slice:
        return slice(*self._column.searchsorted([self._column[place], self._column[place] + 1]))

    def variants(self, products: Ints) -> Ints:
        """These products as they are, with a factor turned round, and with a factor's knots moved."""
        variants = [turned(products)]
        for moved, fixed in np.concatenate([products, products[:, ::-1]]).tolist():
            place = int(self.factors.searchsorted(moved >> 1))
            own = self._same_column(place)
            distances = np.abs(self._start[own] - self._start[place]) + np.abs(self._top[own] - self._top[place])
            near = self.factors[own][distances.argsort(kind="stable")]
            near = near[~self.dictionary.is_code[near]]
            near = near[_NEIGHBOURS[: _NEIGHBOURS.searchsorted(near.size)]]
            variants.append(np.column_stack([2 * near + (moved & 1), np.full(near.size, fixed)]))
        return np.sort(np.concatenate(variants), axis=1)

    def against_limits(self, chosen: Ints, stays: Mask, max_columns: int | None) -> Mask:
        """(ways, terms): which terms may not join the ``chosen`` ones that each row of ``stays`` marks.

        They would read too many columns, or leave a kept column without a term.
        """
        is_barred = np.zeros((len(stays), len(self)), dtype=np.bool_)
        if max_columns is not None:
            is_read = np.zeros((len(stays), self.columns.max() + 1), dtype=np.bool_)
            way, term = np.nonzero(stays)
            is_read[way[:, None], self.columns[chosen[term]]] = True
            first, second = self.columns.T
            n_new = (~is_read[:, first]).astype(np.int64) + (~is_read[:, second] & (first != second))
            is_barred |= n_new + is_read.sum(axis=1, keepdims=True) > max_columns
        for column in self.dictionary.constraints.kept:
            is_anchor = self.anchors_of(column)
            is_barred[~(stays & is_anchor[chosen]).any(axis=1)] |= ~is_anchor
        return is_barred

    def anchors_of(self, column: int) -> Mask:
        """The terms of which a formula needs one, if it must keep this column."""
        is_single = self.terms[:, 1] == NONE
        return np.asarray(is_single & self.dictionary.is_anchor[self.terms[:, 0] >> 1] & (self.columns[:, 0] == column))

    def clashes(self, places: Ints) -> Mask:
        """(places, terms): which terms may not stand beside each of these.

        Two ramps of a column may overlap only if they share a knot, and no step may lie inside a ramp. A column's
        terms can then be written as that many pieces side by side, so that none cancels another.
        """
        clashes = np.zeros((places.size, len(self)), dtype=np.bool_)
        is_single = places < self.n_single
        column, start, top = (field[places[is_single], None] for field in (self._column, self._start, self._top))
        overlaps = (self._column == column) & (self._start < top) & (start < self._top)
        is_code = self.dictionary.is_code[self.factors]
        overlaps &= ~is_code & ~is_code[places[is_single], None]
        clashes[is_single, : self.n_single] = overlaps & (self._start != start) & (self._top != top)
        return clashes
