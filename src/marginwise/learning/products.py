"""Proposing products of two factors. There are too many to price them all.

A few *parents* are multiplied into the gradient, whose histograms then price each parent's product with every
simple factor. The parents are the strongest factors of the fit, and those of the pairs of columns that a coarse
screen of all pairs likes best, since a product can matter where neither column does alone.
"""

from collections.abc import Callable

import numpy as np

from marginwise.learning import defaults
from marginwise.learning.dictionary import NONE, Dictionary, single_terms
from marginwise.learning.penalties import deviations
from marginwise.support.arrays import Floats, Ints

#: The screen of all pairs takes at most this many columns, and this many multiplications.
_MOST_SCREENED, _SCREEN_WORK = 300, 3e8
#: How many parents come from the fit, and how many from that screen.
_N_PARENTS, _SCREENED_PARENTS = 20, 4
#: The gradient times the parents has at most this many entries at a time.
_ENTRIES_AT_ONCE = 1 << 22


def _first_of_each(groups: Ints, order: Ints) -> Ints:
    """Of the places in ``order``, the first in each group, still in that order."""
    return order[np.sort(np.unique(groups[order], return_index=True)[1])]


class ProductSearch:
    """Proposes products of some ``factors``, which are sorted."""

    def __init__(
        self, dictionary: Dictionary, factors: Ints, n_rows: float, pressure: Callable[[Floats], Floats]
    ) -> None:
        self._dictionary, self._n_rows, self._pressure = dictionary, n_rows, pressure
        self._may_be_parent = np.zeros(len(dictionary), dtype=np.bool_)
        self._may_be_parent[factors] = ~dictionary.is_code[factors]
        self._children = factors[dictionary.is_simple[factors]]
        # Each column is screened by the factor that varies the most.
        order = np.argsort(-dictionary.variances[self._children], kind="stable")
        self._coarse = self._children[_first_of_each(dictionary.sources[self._children], order)]
        self._times_used = np.zeros(len(dictionary))

    def _screened_parents(self, gradient: Floats, columns_in_use: Ints) -> Ints:
        dictionary = self._dictionary
        count = min(_MOST_SCREENED, int((_SCREEN_WORK / gradient.size) ** 0.5))
        is_idle = ~np.isin(dictionary.sources[self._coarse], columns_in_use)
        factors = self._coarse[np.argsort(is_idle, kind="stable")[:count]]
        values = dictionary.values(single_terms(factors)) - dictionary.means[factors, None].astype(np.float32)
        values = values / deviations(dictionary.variances[factors], self._n_rows)[:, None].astype(np.float32)
        strengths = np.zeros((factors.size, factors.size))
        for own in gradient.astype(np.float32):
            strengths += ((values * own) @ values.T) ** 2
        np.fill_diagonal(strengths, 0.0)
        best = strengths.max(axis=1, initial=0.0) / (1 + self._times_used[factors])
        return factors[np.argsort(-best, kind="stable")[:_SCREENED_PARENTS]]

    def _parents(self, terms: Ints, strengths: Floats, gradient: Floats) -> Ints:
        dictionary = self._dictionary
        is_factor = terms != NONE
        factors, owner = terms[is_factor] >> 1, np.nonzero(is_factor)[0]
        by_factor = np.bincount(factors, strengths[owner], len(dictionary))
        by_factor[~self._may_be_parent] = 0.0
        # A factor that has had its turn makes room for others.
        by_factor = by_factor / (1 + self._times_used)
        strongest = np.flatnonzero(by_factor)
        strongest = strongest[np.argsort(-by_factor[strongest], kind="stable")[:_N_PARENTS]]
        parents = np.union1d(strongest, self._screened_parents(gradient, dictionary.sources[factors]))
        self._times_used[parents] += 1
        return parents

    def _slopes(self, parents: Ints, gradient: Floats) -> Floats:
        """(children, parents, outputs): the gradient summed against each product."""
        parts = []
        for some in np.array_split(parents, min(1 + parents.size * gradient.size // _ENTRIES_AT_ONCE, parents.size)):
            vectors = self._dictionary.values(single_terms(some)).T[:, :, None] * gradient.T[:, None]
            sums = self._dictionary.sums(self._children, vectors.reshape(len(vectors), -1).T)
            parts.append(sums.reshape(self._children.size, some.size, -1))
        return np.concatenate(parts, axis=1)

    def propose(self, terms: Ints, strengths: Floats, gradient: Floats, count: int) -> Ints:
        """Up to ``count`` promising products. ``terms`` are those in use."""
        dictionary, children = self._dictionary, self._children
        parents = self._parents(terms, strengths, gradient)
        if not parents.size:
            return np.empty((0, 2), dtype=np.int64)
        both = self._slopes(parents, gradient)
        of_child, of_parent = dictionary.sums(children, gradient)[:, None], dictionary.sums(parents, gradient)
        # Either factor may be turned round. The gradient sums to 0, since the intercept is free.
        corners = [[both, of_child - both], [of_parent - both, both - of_child - of_parent]]
        best, turns = np.zeros(both.shape[:2]), np.zeros(both.shape[:2], dtype=np.int64)
        for turn_child, turn_parent in np.ndindex(2, 2):
            child_mean = np.abs(turn_child - dictionary.means[children, None])
            parent_mean = np.abs(turn_parent - dictionary.means[parents])
            # As if the factors were independent. The terms that are proposed get their true variance.
            square = (dictionary.variances[children, None] + child_mean**2) * (
                dictionary.variances[parents] + parent_mean**2
            )
            spread = deviations(square - (child_mean * parent_mean) ** 2, self._n_rows)
            merit = self._pressure(corners[turn_child][turn_parent]) / spread
            turns[merit > best] = 2 * turn_child + turn_parent
            best = np.maximum(best, merit)
        log_ways = dictionary.log_ways[children, None] + dictionary.log_ways[parents]
        best /= 1 + defaults.PRODUCT_SURCHARGE + defaults.PER_LOG_CHOICE * log_ways
        best[dictionary.sources[children, None] == dictionary.sources[parents]] = 0.0

        shortlist = np.argpartition(-best.ravel(), min(40 * count, best.size - 1))[: 40 * count]
        shortlist = shortlist[best.flat[shortlist] > 0]
        child, parent = np.unravel_index(shortlist, best.shape)
        pair = dictionary.sources[children[child]] * parents.size + parent
        chosen = _first_of_each(pair, np.argsort(-best[child, parent], kind="stable"))[:count]
        child, parent = child[chosen], parent[chosen]
        turn_child, turn_parent = np.divmod(turns[child, parent], 2)
        products = np.column_stack([2 * children[child] + turn_child, 2 * parents[parent] + turn_parent])
        return np.unique(np.sort(products, axis=1), axis=0)
