"""Shortening: for each size, the formula nearest a reference that a stepwise search can find.

The target is the reference's predictions and not the labels. They hold no noise of their own, so a greedy search
does not overfit them (projection, as in Piironen and Vehtari's work).
"""

from typing import NamedTuple

import numpy as np

from marginwise.learning import defaults
from marginwise.learning.dictionary import NONE, Dictionary, Fit
from marginwise.learning.level_sets import groupings_of_codes
from marginwise.learning.pool import Pool, term_costs, turned
from marginwise.learning.products import ProductSearch
from marginwise.learning.reference import Model, level_groupings, with_mixed_rows
from marginwise.learning.subsets import Limits, Subset
from marginwise.solvers.newton.elastic_net import Iterate, Penalty, minimise
from marginwise.solvers.newton.hessians import HessianCache
from marginwise.solvers.newton.ridge import minimise_with_ridge
from marginwise.solvers.newton.signs import usable_slopes, within
from marginwise.support.arrays import Floats, Ints, Singles
from marginwise.support.checks import effective_count
from marginwise.support.parallel import checkpoint
from marginwise.support.sampling import LEAST_SAMPLED, important_rows

#: Each quadratic model of the loss is used for this many exchanges, and two more for each new term.
_EXCHANGES = 5
#: When rows are sampled, even the surest have this share of an average row's chance.
_LEAST_CHANCE = 0.2
#: ... and at most this many are taken. The target has no noise, so more would hardly change the formula.
_MOST_SAMPLED = 10_000
#: Of more factors than this, those with two free knots are offered only if the reference has them.
_MOST_FACTORS = 10_000
#: The new products that each of those models is offered.
_N_PROPOSED = 30
#: The best few of them are also offered with their factors turned round.
_N_TURNED = 8


class Effort(NamedTuple):
    """How thorough a shortening is."""

    growth: float  # the share by which the size grows between two quadratic models of the loss
    most_exchanges: int  # under each of those
    least_gain: float  # of an exchange, as a share of a term's price
    polishing_rounds: int
    samples_rows: bool  # whether only some of the rows that the reference is sure of are used


THOROUGH, QUICK = Effort(0.25, 40, 0.02, 3, False), Effort(0.7, 14, 0.2, 0, True)


class ShortFit(NamedTuple):
    fit: Fit
    distance: float
    criterion: float  # the distance plus the price of its terms, which is Arlot and Bartlett's (11)


def _length(slopes: Floats) -> Floats:
    return np.sqrt(np.einsum("...o,...o->...", slopes, slopes))


def _padded(coefs: Floats, n_terms: int) -> Floats:
    """With zeros for the terms that have joined."""
    return np.vstack([coefs, np.zeros((1 + n_terms - len(coefs), coefs.shape[1]))])


def _stops_to(last: int, growth: float) -> list[int]:
    """Sizes that grow by about this share, from one or two terms to the last."""
    stops = [last] if last else []
    while stops and stops[0] > 2:
        stops.insert(0, round(stops[0] / (1 + growth)))
    return stops


class Shortening:
    """One reference on one weighting of the rows. The terms come from its dictionary, or else from ``offered``."""

    def __init__(
        self,
        dictionary: Dictionary,
        reference: Model,
        weights: Floats,
        limits: Limits,
        effort: Effort,
        offered: Dictionary | None = None,
    ) -> None:
        columns = np.union1d(reference.columns(dictionary), dictionary.constraints.kept)
        codes, self.weights = with_mixed_rows(dictionary, weights, columns, reference.n_free_scores)
        on_rows = dictionary.on(codes)
        self.loss, self._scores = reference.target(on_rows, self.weights)
        self._ideal = self.loss.expand(self._scores)
        if effort.samples_rows and self.weights.size >= LEAST_SAMPLED:
            doubts = self._ideal.own_curvature.sum(axis=0)
            sizes = np.maximum(doubts / doubts.mean(), _LEAST_CHANCE)
            rows, lifts = important_rows(sizes, max(sizes.sum() / _MOST_SAMPLED, 1.0))
            on_rows, self.weights = dictionary.on(codes.take(rows, axis=1)), self.weights[rows] * lifts
            self.loss, self._scores = reference.target(on_rows, self.weights)
            self._ideal = self.loss.expand(self._scores)
        groupings = level_groupings(dictionary, reference, columns)
        sets_of_codes = groupings_of_codes(dictionary, reference.fits)
        if offered is None:
            self.dictionary = on_rows.with_groupings(groupings + sets_of_codes)
        else:
            self.dictionary = offered.on(on_rows.codes).with_groupings(groupings)
        is_offered = np.isin(self.dictionary.sources, columns) & (self.dictionary.variances > 0)
        has_codes = np.isin(self.dictionary.sources, [grouping.column for grouping in sets_of_codes])
        is_offered &= has_codes | ~self.dictionary.is_code
        if np.count_nonzero(is_offered) > _MOST_FACTORS:
            in_reference = np.concatenate([fit.terms.ravel() for fit in reference.fits]) >> 1
            is_offered &= self.dictionary.is_simple | np.isin(np.arange(is_offered.size), in_reference)
        factors = np.flatnonzero(is_offered)
        self._pool = Pool.of(self.dictionary, factors)
        self._limits, self._effort, self._n_rows = limits, effort, effective_count(weights)
        self._products = ProductSearch(self.dictionary, factors, self._n_rows) if reference.has_products else None

    def _values(self, terms: Ints) -> Singles:
        values = np.empty((1 + len(terms), self.weights.size), dtype=np.float32)
        values[0] = 1.0
        self.dictionary.values(terms, out=values[1:])
        return values

    def _refit(self, terms: Ints, start: Floats) -> tuple[ShortFit, Iterate]:
        """These terms as near the reference as they come. ``start`` has the intercepts first."""
        values = self._values(terms)
        ridge = np.full(1 + len(terms), defaults.SHORT_RIDGE / self._n_rows)
        ridge[0] = 0.0
        if signs := self.dictionary.signs_of(terms):
            penalty = Penalty(np.zeros(ridge.size), ridge, signs.after_intercept())
            iterate = Iterate.at(within(penalty.signs, start), values, self.loss)
            iterate = minimise(self.loss, values, penalty, iterate, self._limits.price, HessianCache(np.inf))
        else:
            iterate = Iterate.at(start, values, self.loss)
            iterate = minimise_with_ridge(self.loss, values, ridge, iterate, self._limits.price)
        return self._short_fit(terms, iterate.coefs, iterate.expansion.value - self._ideal.value), iterate

    def _short_fit(self, terms: Ints, coefs: Floats, distance: float) -> ShortFit:
        fit = Fit(terms, within(self.dictionary.signs_of(terms), coefs[1:]), coefs[0], self.dictionary.groupings)
        return ShortFit(fit, distance, distance + self._limits.price * term_costs(self.dictionary, terms).sum())

    def _subset(self, terms: Ints, iterate: Iterate) -> Subset:
        """A fresh quadratic model around this fit, with fresh products to choose from."""
        pool, here = self._pool, iterate.expansion
        if self._products:
            strengths = _length(iterate.coefs[1:]) * np.sqrt(self.dictionary.variances[terms[:, 0] >> 1])
            proposed = self._products.propose(terms, strengths, here.gradient, _N_PROPOSED)
            pool = pool.with_products(
                np.concatenate([proposed, turned(proposed[:_N_TURNED]), pool.variants(terms[terms[:, 1] != NONE])])
            )
        # The curvature here would make too much of rows that the formula is sure of and the reference is not.
        if here.coupling is None:
            between = here._replace(curvature=(here.curvature + self._ideal.curvature) / 2)
        else:
            between = self.loss.expand((iterate.scores + self._scores) / 2)._replace(gradient=here.gradient)
        return Subset(pool, terms, iterate.scores, between, self._limits)

    def _exchange(self, subset: Subset, n_new: int) -> bool:
        """Make the exchanges that the quadratic model asks for. Returns whether there were any."""
        n_exchanges, most = 0, min(_EXCHANGES + 2 * n_new, self._effort.most_exchanges)
        while n_exchanges < most and subset.exchange(self._effort.least_gain):
            checkpoint()
            n_exchanges += 1
        return n_exchanges > 0

    def _exchanged(self, subset: Subset, short: ShortFit, iterate: Iterate, n_new: int) -> tuple[ShortFit, Iterate]:
        """The fit after those exchanges, unless the quadratic model has misled them."""
        if not self._exchange(subset, n_new):
            return short, iterate
        return min((short, iterate), self._refit(subset.terms, subset.coefs()), key=lambda pair: pair[0].criterion)

    def _shortest(self) -> tuple[ShortFit, Iterate]:
        """One term for each kept column, and no others."""
        pool, kept = self._pool, self.dictionary.constraints.kept
        short, iterate = self._refit(pool.terms[:0], self.loss.best_constants()[None])
        if not kept.size:
            return short, iterate
        slopes = usable_slopes(pool.signs, pool.sums(iterate.expansion.gradient).T)
        merits = _length(slopes) / np.sqrt(self.dictionary.variances[pool.factors])
        terms = pool.terms[[np.where(pool.anchors_of(column), merits, -1.0).argmax() for column in kept]]
        short, iterate = self._refit(terms, _padded(iterate.coefs, kept.size))
        return self._exchanged(self._subset(terms, iterate), short, iterate, kept.size)

    def _short_fits(self, nested: list[tuple[Ints, Floats]], distances: Floats) -> list[ShortFit]:
        return [self._short_fit(*own, distance) for own, distance in zip(nested, distances, strict=True)]

    def frontier(self) -> list[ShortFit]:
        """A formula of each size, from the shortest until more terms are not worth their price."""
        short, iterate = self._shortest()
        frontier, least_size = [short], len(short.fit.terms)
        while len(self._pool):
            size, best = len(short.fit.terms), best_size(frontier)
            goal = min(least_size + best + 3 + best // 10, self._limits.max_terms)
            if size >= goal:
                break
            subset, before = self._subset(short.fit.terms, iterate), short.distance
            gains = subset.grow(min(int(self._effort.growth * size) + 1, goal - size))
            if not gains.size:
                break
            short, iterate = self._refit(subset.terms, _padded(iterate.coefs, size + gains.size))
            on_the_way = subset.nested(iterate.coefs, gains.size - 1)
            short, iterate = self._exchanged(subset, short, iterate, gains.size)
            # The sizes on the way share out the true gain in the proportions that were promised.
            distances = before + (short.distance - before) * gains.cumsum() / gains.sum()
            frontier += [*self._short_fits(on_the_way, distances[:-1]), short]
        return frontier

    def frontier_through(self, chosen: int, last: int) -> list[ShortFit]:
        """The same for places on the frontier that are known in advance. It is quicker, and best at ``chosen``.

        Each quadratic model first exchanges the terms that the last one added, so one refit serves both.
        """
        short, iterate = self._shortest()
        frontier, n_new = [short], 0
        for stop in [*_stops_to(chosen, self._effort.growth), last] if len(self._pool) else []:
            subset = self._subset(short.fit.terms, iterate)
            if n_new:
                self._exchange(subset, n_new)
            gains = subset.grow(stop + 1 - len(frontier))
            short, iterate = self._refit(subset.terms, subset.coefs())
            n_new, still_to_gain = gains.size, gains[::-1].cumsum()[::-1]
            on_the_way = subset.nested(iterate.coefs, n_new)
            frontier[-1:] = [*self._short_fits(on_the_way, short.distance + still_to_gain), short]
        return frontier

    def polish(self, short: ShortFit) -> ShortFit:
        """The same size again, with its own coefficients and any further exchanges."""
        short, iterate = self._refit(short.fit.terms, np.vstack([short.fit.intercepts, short.fit.coefs]))
        for _ in range(self._effort.polishing_rounds if len(short.fit.terms) else 0):
            last = short
            short, iterate = self._exchanged(self._subset(short.fit.terms, iterate), short, iterate, 1)
            if short is last:
                break
        return short


def best_size(frontier: list[ShortFit]) -> int:
    """As the number of terms beyond the shortest formula's."""
    return int(np.argmin([short.criterion for short in frontier]))
