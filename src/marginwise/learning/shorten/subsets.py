"""Adding, dropping and exchanging terms under a quadratic model of the loss, which makes it least squares."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import dger

from marginwise.learning import tuning
from marginwise.learning.shorten.moves import Prices, Sweep, best_newcomers, give_up_term, take_term
from marginwise.learning.shorten.pool import Limits, Pool
from marginwise.learning.terms.terms import Terms
from marginwise.solvers.newton.losses import Expansion
from marginwise.support.arrays import Entry, Floats, Ints, Mask
from marginwise.support.parallel import checkpoint

#: A term with less than this share of its variance left, given the chosen ones, is all but one of them.
_DEPENDENT = 1e-4
#: The terms' values are in single precision.
_ROUNDING = 1e-6
#: A term has no more variance than this where the fit is sure of all its rows, and that much may be rounding.
_NO_VARIANCE = 1e-12
#: Beyond this many pairs of a chosen term and another, only the promising others are kept.
_MOST_ENTRIES = 15_000
#: A coefficient this small is 0 but for rounding.
_NO_SIGN = 1e-9


def common_curvature(expansion: Expansion) -> tuple[Floats, Floats, Floats]:
    """Row weights, and a square root and its inverse of one matrix, whose product is about each row's Hessian."""
    curvature, coupling = expansion.curvature, expansion.coupling
    weights, total = expansion.own_curvature.sum(axis=0), np.diag(curvature.sum(axis=1))
    if coupling is not None:
        total -= coupling @ coupling.T
    sizes, axes = np.linalg.eigh(total)
    is_kept = sizes > 1e-9 * sizes.max()
    axes, roots = axes[:, is_kept], np.sqrt(sizes[is_kept])
    return weights / max(weights.sum(), 1e-300), axes * roots, axes / roots


def _squares(covariances: Floats) -> Floats:
    return np.asarray(np.einsum("op,op->p", covariances, covariances))


def _subtract_outer(matrix: Floats, left: Floats, right: Floats) -> None:
    """In place, for a matrix whose rows lie one after another."""
    assert matrix.flags.c_contiguous
    if matrix.size:
        dger(-1.0, right, left, a=matrix.T, overwrite_a=True)


def _with_room(rows: NDArray[Entry], n_rows: int) -> NDArray[Entry]:
    storage = np.empty((n_rows, *rows.shape[1:]), dtype=rows.dtype)
    storage[: len(rows)] = rows
    return storage


class Subset:
    """The least-squares fit on some chosen terms, with what it takes to price every change of one term."""

    def __init__(self, pool: Pool, terms: Terms, scores: Floats, expansion: Expansion, limits: Limits) -> None:
        self._limits, chosen = limits, pool.places(terms)
        self._weights, self._root, self._inverse_root = common_curvature(expansion)
        self._mean_scores = scores @ self._weights
        target = self._root.T @ scores * self._weights - self._inverse_root.T @ expansion.gradient
        sums = pool.sums(np.vstack([self._weights, target, pool.dictionary.values(terms) * self._weights]))
        means, with_target, with_chosen = sums[0], sums[1 : 1 + len(target)], sums[1 + len(target) :]
        _subtract_outer(with_target, target.sum(axis=1), means)
        _subtract_outer(with_chosen, means[chosen], means)
        squares = pool.sums(self._weights[None], power=2)[0]
        least_variances = _DEPENDENT * (squares - means**2) + _ROUNDING * squares + _NO_VARIANCE

        inverse = np.linalg.inv(with_chosen[:, chosen] + np.diag(_ROUNDING * squares[chosen] + 1e-14))
        coefs, regressions = inverse @ with_target[:, chosen].T, inverse @ with_chosen
        variances = squares - means**2 - np.einsum("kp,kp->p", with_chosen, regressions)
        covariances = with_target - coefs.T @ with_chosen

        deviations = np.sqrt(np.maximum(squares - means**2, least_variances))
        clashes = pool.clashes(chosen, with_chosen / deviations / deviations[chosen, None])
        if regressions.size > _MOST_ENTRIES:
            # No exchange gains more than adding its new term would, so the others can be forgotten.
            gains = _squares(covariances) / np.maximum(variances, least_variances) * (variances > least_variances)
            pool, kept = pool.promising(gains * (clashes.sum(axis=0) <= 1), chosen)
            chosen = kept.searchsorted(chosen)
            means, variances, least_variances = means[kept], variances[kept], least_variances[kept]
            deviations, clashes = deviations[kept], clashes.take(kept, axis=1)
            regressions, covariances = regressions.take(kept, axis=1), covariances.take(kept, axis=1)
        self._pool, self._size, self._means, self._deviations = pool, chosen.size, means, deviations
        self._sweep = Sweep(
            chosen, inverse, coefs, regressions, clashes, clashes.sum(axis=0), variances, least_variances, covariances
        )
        self._prices = Prices(pool.costs, pool.pairs, tuning.FORM_COST, pool.parts)
        #: The price of a mention in exchanges. A formula that is still growing has a higher one than the last will.
        self.price = limits.price

    @property
    def _chosen(self) -> Ints:
        return self._sweep.chosen[: self._size]

    @property
    def _coefs(self) -> Floats:
        return self._sweep.coefs[: self._size]

    @property
    def _inverse(self) -> Floats:
        return self._sweep.inverse[: self._size, : self._size]

    @property
    def terms(self) -> Terms:
        return self._pool.terms[self._chosen]

    def coefs(self) -> Floats:
        """(1 + chosen, outputs), the intercepts first."""
        coefs = self._coefs @ self._inverse_root.T
        return np.vstack([self._mean_scores - self._means[self._chosen] @ coefs, coefs])

    def shorter(self, coefs: Floats, count: int) -> list[tuple[Terms, Floats, float]]:
        """The formulas that are left as so many terms are dropped in turn, each time the one that is missed least.

        Each has the coefficients that bring it nearest to ``coefs``, which are those of all terms, and its distance
        from them.
        """
        shorter, chosen, inverse, distance = [], self._chosen, self._inverse, 0.0
        mean_scores, slopes = coefs[0] + self._means[chosen] @ coefs[1:], coefs[1:]
        for _ in range(count):
            losses = _squares((slopes @ self._root).T) / (2 * inverse.diagonal())
            at = int(
                np.where(self._pool.are_needed(chosen), np.inf, losses / (self._refunds(chosen) + 1e-300)).argmin()
            )
            stays = np.arange(chosen.size) != at
            shares = inverse[stays, at] / inverse[at, at]
            slopes = slopes[stays] - np.outer(shares, slopes[at])
            inverse = inverse[stays][:, stays] - np.outer(shares, inverse[at, stays])
            chosen, distance = chosen[stays], distance + losses[at]
            intercepts = mean_scores - self._means[chosen] @ slopes
            shorter.append((self._pool.terms[chosen], np.vstack([intercepts, slopes]), distance))
        return shorter

    def _make_room(self, n_more: int) -> None:
        sweep, size = self._sweep, self._size + n_more
        rows = {name: getattr(sweep, name)[: self._size] for name in ("chosen", "coefs", "regressions", "clashes")}
        inverse = np.empty((size, size))
        inverse[: self._size, : self._size] = self._inverse
        self._sweep = sweep._replace(inverse=inverse, **{name: _with_room(own, size) for name, own in rows.items()})

    def _add(self, place: int) -> None:
        pool, places = self._pool, np.array([place])
        with_new = pool.sums((pool.dictionary.values(pool.terms[places]) - self._means[place]) * self._weights)
        self._sweep.clashes[self._size] = pool.clashes(places, with_new / (self._deviations * self._deviations[place]))
        take_term(self._sweep, self._size, place, with_new[0])
        self._size += 1

    def _remove(self, at: int) -> None:
        give_up_term(self._sweep, self._size, at)
        self._size -= 1

    def _against_signs(self, leaving: int | None) -> Mask:
        """Which terms would, in place of this one, get a barred sign themselves or give one to a chosen term."""
        assert self._pool.signs is not None
        low, high = self._pool.signs
        # With one output the least-squares problem is only scaled, by a factor of either sign.
        orientation = np.sign(self._inverse_root.item())
        coefs, covariances = orientation * self._coefs[:, 0], orientation * self._sweep.covariances[0]
        regressions, variances = self._sweep.regressions[: self._size], self._sweep.variances
        if leaving is not None:
            pivot, regression, coef = self._inverse[leaving, leaving], regressions[leaving], coefs[leaving]
            shares = self._inverse[:, leaving] / pivot
            variances, covariances = variances + regression**2 / pivot, covariances + coef / pivot * regression
            regressions, coefs = regressions - np.outer(shares, regression), coefs - shares * coef
        own = covariances / np.maximum(variances, self._sweep.least_variances)
        others = coefs[:, None] - regressions * own
        # One that the quadratic model already has on the wrong side may stay there. The refit will make it 0.
        now = orientation * self._coefs
        too_low = others < np.minimum(low[self._chosen, None], now) - _NO_SIGN
        too_high = others > np.maximum(high[self._chosen, None], now) + _NO_SIGN
        return np.asarray((own < low) | (own > high) | (too_low | too_high).any(axis=0))

    def _refunds(self, chosen: Ints) -> Floats:
        """In mentions, what is saved if each of these terms alone goes."""
        pairs = self._pool.pairs[chosen]
        is_last_of_pair = (pairs >= 0) & (np.count_nonzero(pairs[:, None] == pairs, axis=1) == 1)
        return np.asarray(self._pool.costs[chosen] + tuning.FORM_COST * is_last_of_pair)

    def _losses(self) -> Floats:
        """What is lost if each chosen term alone goes."""
        return _squares(self._coefs.T) / (2 * self._inverse.diagonal())

    def _best_move(self, *, is_exchange: bool) -> tuple[int, int, float]:
        """The chosen term to give up, the term to take, and the merit of that."""
        pool, sweep, size = self._pool, self._sweep, self._size
        if is_exchange:
            stays, overlaps = ~np.eye(size, dtype=np.bool_), np.dot(self._coefs, sweep.covariances)
            of_leaving = self.price * self._refunds(self._chosen) - self._losses()
        else:
            stays, overlaps, of_leaving = np.ones((1, size), dtype=np.bool_), sweep.covariances[:0], np.zeros(1)
        # Where the size is what is limited, the terms that gain the most for their cost fill it best.
        is_ratio = not is_exchange and bool(self._limits.max_size < np.inf)
        is_barred = pool.against_limits(self._chosen, stays, self._limits)
        is_barred[:, self._chosen] = True
        places, gains, room = np.empty(len(stays), dtype=np.int64), np.empty(len(stays)), np.empty((3, len(pool)))
        # Signs are dear to check, so that is only done for a term whose best exchange is the best of all.
        is_checked = np.full(len(stays), pool.signs is None)
        while True:
            best_newcomers(sweep, size, overlaps, self._prices, self.price, is_ratio, is_barred, room, places, gains)
            gains += of_leaving
            best = int(gains.argmax())
            if is_checked[best] or (is_exchange and gains[best] <= 0):
                return best, int(places[best]), float(gains[best])
            is_barred[best] |= self._against_signs(best if is_exchange else None)
            is_checked[best] = True

    def grow(self, n_terms: int) -> int:
        """Add the best term so many times, or for as long as there is one. Returns how many were added."""
        self._make_room(n_terms)
        for n_added in range(n_terms):
            checkpoint()
            _, place, merit = self._best_move(is_exchange=False)
            if merit == -np.inf:
                return n_added
            if self._limits.max_size < np.inf and self._pool.costs[place]:
                self.price = max(merit * self.price, self._limits.price)
            self._add(place)
        return n_terms

    def drop(self) -> None:
        """Give up the term that is missed the least, for what it costs."""
        losses, refunds = self._losses(), self._refunds(self._chosen)
        is_ratio = self._limits.max_size < np.inf
        merits = losses / (refunds + 1e-300) if is_ratio else losses - self.price * refunds
        merits[self._pool.are_needed(self._chosen)] = np.inf
        self.price = max(merits.min(), self._limits.price) if is_ratio else self.price
        self._remove(int(merits.argmin()))

    def exchange(self, least_gain: float) -> bool:
        """Make the best exchange of one term for another, if it gains this share of a term's price."""
        at, place, net_gain = self._best_move(is_exchange=True)
        if not net_gain > least_gain * self.price:
            return False
        self._remove(at)
        self._add(place)
        return True
