"""Proposing products of two factors. There are too many to price them all.

A few *parents* are multiplied into the gradient, whose histograms then price each parent's product with every
simple factor. The parents are the strongest factors of the fit, and those of the pairs of columns that a coarse
screen of all pairs likes best, since a product can matter where neither column does alone.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from marginwise.learning import tuning
from marginwise.learning.terms.dictionary import Dictionary, first_of_each
from marginwise.learning.terms.prices import deviations
from marginwise.learning.terms.terms import Terms
from marginwise.support.arrays import Floats, Ints
from marginwise.support.compiling import compiled
from marginwise.support.importance import important_rows
from marginwise.support.sampling import LEAST_SAMPLED

#: The screen of all pairs takes at most this many columns, and this many multiplications.
_MOST_SCREENED, _SCREEN_WORK = 300, 3e8
#: How many parents come from the fit, and how many from that screen.
_N_PARENTS, _SCREENED_PARENTS = 20, 4
#: The gradient times the parents has at most this many entries at a time.
_ENTRIES_AT_ONCE = 1 << 22


class _Side(NamedTuple):
    """The parents, or the factors that they are paired with."""

    slopes: Floats  # (outputs, factors)
    means: Floats
    variances: Floats
    surcharges: Floats
    columns: Ints
    monotone: Ints


@compiled
def _best_products(
    children: _Side, parents: _Side, slopes: Floats, floor: float, room: Floats, merits: Floats, picks: Ints
) -> None:
    """For each column and parent, write the best product's merit, and ``4 * child + flips``.

    ``slopes`` (outputs, parents, children) are those of the products. Either factor may be flipped, which
    needs no further sums, since the gradient sums to 0. ``room`` is (2, children).
    """
    child_slopes, means, variances, surcharges, columns, monotone = children
    for parent in range(slopes.shape[1]):
        for flips in range(4):
            child_flip, parent_flip = flips >> 1, flips & 1
            # With one factor flipped, `slope` is minus the product's. Its coefficient goes against its slope.
            child_sign = 2.0 * parent_flip - 1.0
            parent_sign = (2.0 * child_flip - 1.0) * parents.monotone[parent]
            parent_mean = 1.0 - parents.means[parent] if parent_flip else parents.means[parent]
            parent_square = parents.variances[parent] + parent_mean * parent_mean
            parent_surcharge = parents.surcharges[parent]
            for child in range(means.size):
                # As if the factors were independent. The terms that are proposed get their true variance.
                mean = 1.0 - means[child] if child_flip else means[child]
                variance = (variances[child] + mean * mean) * parent_square - mean * mean * parent_mean * parent_mean
                surcharge = surcharges[child] + parent_surcharge
                room[0, child], room[1, child] = 0.0, (variance + floor) * surcharge * surcharge
            for output in range(len(slopes)):
                parent_slope = child_flip * parents.slopes[output, parent]
                for child in range(means.size):
                    slope = slopes[output, parent, child] - parent_flip * child_slopes[output, child] - parent_slope
                    is_allowed = (slope * child_sign * monotone[child] >= 0) & (slope * parent_sign >= 0)
                    room[0, child] += slope * slope if is_allowed else 0.0
            for child in range(means.size):
                size, cost, column = room[0, child], room[1, child], np.uint64(columns[child])
                if size > merits[column, parent] * cost:
                    merits[column, parent], picks[column, parent] = size / cost, 4 * child + flips


def _independent(gradient: Floats) -> Floats:
    """The outputs turned so that any which the others imply drop out. That leaves every slope's length as it is."""
    if len(gradient) == 1:
        return gradient
    sizes, axes = np.linalg.eigh(gradient @ gradient.T)
    return np.asarray(axes[:, sizes >= 1e-9 * sizes.max()].T @ gradient)


class ProductSearch:
    """Proposes products of some ``factors``, which are sorted."""

    def __init__(self, dictionary: Dictionary, factors: Ints, n_rows: float) -> None:
        self._dictionary, self._n_rows = dictionary, n_rows
        self._may_be_parent = np.zeros(len(dictionary), dtype=np.bool_)
        self._may_be_parent[factors] = dictionary.may_multiply[factors]
        self._children = factors[dictionary.is_simple[factors]]
        # Each column is screened by the factor that varies the most.
        order = np.argsort(-dictionary.variances[self._children], kind="stable")
        self._coarse = self._children[first_of_each(dictionary.sources[self._children], order)]
        self._times_used = np.zeros(len(dictionary))

    def _pair_strengths(self, dictionary: Dictionary, gradient: Floats, factors: Ints) -> Floats:
        """For each of these factors, the squared slope of its best product with another of them."""
        values = dictionary.values(Terms.singles(factors))
        values -= dictionary.means[factors, None].astype(np.float32)
        spreads = deviations(dictionary.means[factors], dictionary.variances[factors], self._n_rows)
        strengths = np.zeros((factors.size, factors.size))
        for own in gradient.astype(np.float32):
            strengths += ((values * own) @ values.T / spreads / spreads[:, None]) ** 2
        np.fill_diagonal(strengths, 0.0)
        return np.asarray(strengths.max(axis=1))

    def _screened_parents(self, dictionary: Dictionary, gradient: Floats, in_use: Ints) -> Ints:
        """Of too many columns, only the first screen takes all. Later ones take its best, and those in use."""
        count = min(_MOST_SCREENED, int((_SCREEN_WORK / gradient.size) ** 0.5))
        factors = self._coarse
        if factors.size > count:
            if not self._times_used.any():
                strengths = self._pair_strengths(dictionary, gradient, factors)
                self._coarse = factors = factors[np.argsort(-strengths, kind="stable")]
            is_idle = ~np.isin(dictionary.sources[factors], dictionary.sources[in_use])
            is_idle[: count // 2] = False
            factors = factors[np.argsort(is_idle, kind="stable")[:count]]
        if factors.size <= _SCREENED_PARENTS:
            return factors
        best = self._pair_strengths(dictionary, gradient, factors) / (1 + self._times_used[factors])
        return factors[np.argsort(-best, kind="stable")[:_SCREENED_PARENTS]]

    def _parents(self, dictionary: Dictionary, terms: Terms, strengths: Floats, gradient: Floats) -> Ints:
        factors, places = np.unique(terms.factors.ravel(), return_inverse=True)
        by_side = np.column_stack([strengths, strengths * terms.is_product])
        # A factor that has had its turn makes room for others.
        merits = np.bincount(places, by_side.ravel(), factors.size) / (1 + self._times_used[factors])
        strongest = factors[np.argsort(-merits, kind="stable")]
        strongest = strongest[self._may_be_parent[strongest]][:_N_PARENTS]
        parents = np.union1d(strongest, self._screened_parents(dictionary, gradient, factors))
        self._times_used[parents] += 1
        return parents

    def _side(self, factors: Ints, slopes: Floats) -> _Side:
        dictionary = self._dictionary
        surcharges = 0.5 + tuning.PER_NAT * (tuning.SECOND_COLUMN_NATS / 2 + dictionary.log_ways[factors])
        means, variances = dictionary.means[factors], dictionary.variances[factors]
        return _Side(slopes, means, variances, surcharges, dictionary.sources[factors], dictionary.monotone[factors])

    def _merits(self, dictionary: Dictionary, children: _Side, parents: Ints, gradient: Floats) -> tuple[Floats, Ints]:
        """(columns, parents) twice, as `_best_products` writes them."""
        values = dictionary.values(Terms.singles(parents))
        # In the order that the histograms read them.
        vectors = np.multiply(values[:, None], gradient, order="F").reshape(-1, gradient.shape[1], order="F")
        slopes = dictionary.sums(self._children, vectors).T.reshape(len(gradient), parents.size, self._children.size)
        of_parents = self._side(parents, gradient @ values.T)
        merits = np.zeros((len(dictionary.table.columns), parents.size))
        picks = np.zeros(merits.shape, dtype=np.int64)
        floor, room = dictionary.least_rows / self._n_rows, np.empty((2, self._children.size))
        _best_products(children, of_parents, slopes, floor, room, merits, picks)
        merits[of_parents.columns, np.arange(parents.size)] = 0.0
        return merits, picks

    def propose(self, terms: Terms, strengths: Floats, gradient: Floats, count: int) -> Terms:
        """Up to ``count`` promising products, the best first. ``terms`` are those in use."""
        dictionary, children = self._dictionary, self._children
        if dictionary.n_rows >= LEAST_SAMPLED:  # Rows that are fitted well add little to any product's slope.
            sizes = np.abs(gradient).sum(axis=0)
            rows, factors = important_rows(sizes, sizes.mean())
            dictionary = replace(dictionary, codes=dictionary.codes.take(rows, axis=1))
            gradient = gradient[:, rows] * factors
            gradient -= gradient.mean(axis=1, keepdims=True)
        gradient = _independent(gradient)
        parents = self._parents(dictionary, terms, strengths, gradient)
        if not parents.size:
            return Terms.none()
        of_children = self._side(children, dictionary.sums(children, gradient).T)
        at_once = 1 + _ENTRIES_AT_ONCE // gradient.size
        parts = [
            self._merits(dictionary, of_children, parents[first : first + at_once], gradient)
            for first in range(0, parents.size, at_once)
        ]
        merits, picks = (np.hstack(own) for own in zip(*parts, strict=True))
        best = np.argsort(-merits, axis=None, kind="stable")[: min(count, np.count_nonzero(merits))]
        child, flips = np.divmod(picks.flat[best], 4)
        factors = np.column_stack([children[child], parents[best % parents.size]])
        products = Terms.products(np.asarray(factors, dtype=np.int64), np.column_stack(np.divmod(flips, 2)) == 1)
        return products[first_of_each(products.keys, np.arange(len(products)))]
