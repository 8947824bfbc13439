"""Shortening to a card: conditions only, each worth a whole number of points."""

from collections.abc import Sequence

import numpy as np

from marginwise.learning import tuning
from marginwise.learning.data.options import PointScale
from marginwise.learning.prepare import Problem
from marginwise.learning.shorten.bands import BandLimit
from marginwise.learning.shorten.points import Conditions, are_allowed, points_at_any_unit, points_at_unit
from marginwise.learning.shorten.pool import Limits, Pool
from marginwise.learning.shorten.projection import Reference
from marginwise.learning.shorten.search import Effort, Shortening, ShortFit
from marginwise.learning.terms.dictionary import Dictionary
from marginwise.learning.terms.terms import Terms
from marginwise.solvers.newton.elastic_net import Iterate
from marginwise.solvers.newton.hessians import gram
from marginwise.solvers.newton.ridge import minimise_with_ridge
from marginwise.solvers.newton.signs import Signs
from marginwise.support.arrays import Floats, Ints, trial_count
from marginwise.support.parallel import checkpoint

#: The quadratic model proposes this many roundings or exchanges to the loss itself.
_N_TRIED = 4
#: On a sample, a band exceeds the least share by this many standard errors.
_SAMPLING_ERRORS = 4


def scale_for(problem: Problem) -> PointScale:
    """A tall table's bands are counted on a sample, so there they need a margin to keep their share of all rows."""
    scale, training = problem.options.scale, problem.training
    assert scale is not None
    if training.examples.origin is None:
        return scale
    share = scale.min_band_share
    error = np.sqrt(share * (1 - share) / trial_count(training.rows.weights))
    return scale._replace(min_band_share=share + _SAMPLING_ERRORS * float(error))


def _points(short: ShortFit) -> Floats:
    return (short.fit.coefs[:, 0] / short.fit.unit).round()


def _on_bins(dictionary: Dictionary, columns: Ints) -> Dictionary:
    """With a row for each bin of any of these columns."""
    last_bins = np.diff(dictionary.table.starts) - 1
    n_bins = 1 + last_bins[columns].max(initial=0)
    return dictionary.on(np.minimum(np.arange(n_bins), last_bins[:, None]).astype(np.uint16))


def conditions_of(dictionary: Dictionary, terms: Terms, scale: PointScale) -> Conditions:
    columns = dictionary.sources[terms.first]
    return Conditions(
        columns=columns,
        by_bin=_on_bins(dictionary, columns).values(terms).astype(np.float64),
        signs=dictionary.signs_of(terms) or Signs.free(len(terms)),
        max_points=float(scale.max_points or np.inf),
    )


class CardShortening(Shortening):
    """Each size is found with real coefficients, and then rounded. The chosen one's conditions then move again."""

    def __init__(
        self,
        dictionary: Dictionary,
        reference: Reference,
        limits: Limits,
        effort: Effort,
        offered: Dictionary,
        scale: PointScale,
    ) -> None:
        super().__init__(dictionary, reference, limits, effort, offered)
        self._scale = scale
        if scale.min_band_share:
            bands = BandLimit(self.dictionary, self._pool.factors, scale.min_band_share)
            self._limits = limits._replace(bands=bands)
            self._pool = Pool.of(self.dictionary, bands.usable(self._pool.factors))

    def _card(self, terms: Terms, points: Floats, unit: float, mean_score: float, shares: Floats) -> ShortFit:
        """A clinical score also gets its best unit. ``mean_score`` is the log-odds to start from, under ``shares``."""
        totals = points @ self.dictionary.values(terms)
        values = np.vstack([np.ones(totals.size), totals])
        iterate = Iterate.at(np.array([[mean_score - unit * totals @ shares], [unit]]), values, self.loss)
        if self._scale.max_points is not None:
            ridge = np.array([0.0, tuning.SHORT_RIDGE / self._n_rows * max(float(points @ points), 1.0)])
            refitted = minimise_with_ridge(self.loss, values, ridge, iterate, self._limits.price / 10)
            iterate = refitted if refitted.coefs[1, 0] > 0 else iterate
        intercept, unit = iterate.coefs[:, 0]
        coefs = np.append(intercept, unit * points)[:, None]
        short = self._short_fit(terms, coefs, iterate.expansion.value - self._ideal.value)
        return short._replace(fit=short.fit._replace(unit=unit))

    def _rounded(self, short: ShortFit, n_tried: int) -> ShortFit:
        terms, coefs = short.fit.terms, short.fit.coefs[:, 0].copy()
        if not len(terms):
            return short
        values = self._values(terms)
        iterate = Iterate.at(short.stacked_coefs, values, self.loss)
        curvature = (iterate.expansion.curvature[0] + self._ideal.curvature[0]) / 2
        shares = curvature / curvature.sum()
        hessian = gram(values[1:] - (values[1:] @ shares)[:, None], shares)
        conditions, unit = conditions_of(self.dictionary, terms, self._scale), self._scale.unit
        if self._scale.max_points is None:
            roundings = [(points_at_unit(hessian, coefs, conditions, unit), unit)]
        else:
            roundings = points_at_any_unit(hessian, coefs, conditions)[:n_tried] or [(np.zeros(coefs.size), 1.0)]
        cards = [self._card(terms, points, unit, iterate.scores[0] @ shares, shares) for points, unit in roundings]
        return min(cards, key=lambda card: card.criterion)

    def _exchange_changes(self, card: ShortFit, iterate: Iterate, chosen: Ints) -> tuple[Floats, Floats]:
        """(conditions, pool) twice: the change in the loss if a factor takes a condition's place, and its points."""
        pool, unit = self._pool, card.fit.unit
        gradient, curvature = iterate.expansion.gradient[0], iterate.expansion.curvature[0]
        sums = pool.sums(np.vstack([gradient, curvature, self.dictionary.values(card.fit.terms) * curvature]))
        # The intercept is free to follow, so all is measured from the means.
        means = sums[1] / curvature.sum()
        slopes = sums[0] - means * gradient.sum()
        variances = np.maximum(pool.sums(curvature[None], power=2)[0] - means * sums[1], 1e-12)
        covariances = sums[2:] - np.outer(means[chosen], sums[1])

        old = card.fit.coefs
        leaving = -old * slopes[chosen, None] + old**2 * variances[chosen, None] / 2
        slopes_without = slopes - old * covariances
        most = self._scale.max_points or np.inf
        points = (-slopes_without / (unit * variances)).round().clip(-most, most)
        points = points if pool.signs is None else points.clip(*pool.signs)
        new = unit * points
        return leaving + new * slopes_without + new**2 * variances / 2, points

    def _exchanged_whole(self, card: ShortFit) -> ShortFit:
        """With one condition moved or replaced, and the others' points as they are, if that helps."""
        pool, terms = self._pool, card.fit.terms
        chosen, iterate = pool.places(terms), Iterate.at(card.stacked_coefs, self._values(terms), self.loss)
        changes, new_points = self._exchange_changes(card, iterate, chosen)
        changes += self._limits.price * (pool.costs - pool.costs[chosen, None])
        changes[:, chosen] = np.inf
        changes[pool.against_limits(chosen, ~np.eye(chosen.size, dtype=np.bool_), self._limits)] = np.inf
        shares = iterate.expansion.curvature[0] / iterate.expansion.curvature.sum()
        for at in changes.min(axis=1).argsort(kind="stable")[:_N_TRIED]:
            place = changes[at].argmin()
            places, points = chosen.copy(), _points(card)
            places[at], points[at] = place, new_points[at, place]
            new_terms = pool.terms[places]
            if changes[at, place] < 0 and are_allowed(conditions_of(self.dictionary, new_terms, self._scale), points):
                trial = self._card(new_terms, points, card.fit.unit, iterate.scores[0] @ shares, shares)
                if trial.criterion < card.criterion - 1e-3 * self._limits.price:
                    return trial
        return card

    def frontier(self, stops: Sequence[int] = ()) -> list[ShortFit]:
        return [self._rounded(short, 1) for short in super().frontier(stops)]

    def polish(self, short: ShortFit) -> ShortFit:
        if not len(short.fit.terms):
            return short
        card = min(short, self._rounded(super().polish(short), _N_TRIED), key=lambda one: one.criterion)
        for _ in range(self._effort.most_exchanges if self._scale.max_points else 0):
            checkpoint()
            last, card = card, self._exchanged_whole(card)
            if card is last:  # The conditions have settled, but other points may suit them now.
                unrounded, _ = self._refitted(card)
                card = min(card, self._rounded(unrounded, _N_TRIED), key=lambda one: round(one.criterion, 9))
            if card is last:
                break
        return card
