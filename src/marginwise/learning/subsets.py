"""Adding and exchanging terms under a quadratic model of the loss, which makes it least squares."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dger

from marginwise.learning.pool import Pool
from marginwise.solvers.newton.losses import Expansion
from marginwise.support.arrays import Floats, Ints, Mask
from marginwise.support.compiling import compiled
from marginwise.support.parallel import checkpoint

#: A term with less than this share of its variance left, given the chosen ones, is all but one of them.
_DEPENDENT = 1e-4
#: The terms' values are in single precision.
_ROUNDING = 1e-6
#: Beyond this many pairs of a chosen term and another, only the promising others are kept.
_MOST_ENTRIES = 100_000
#: An exchange must gain this share of the price of a term.
_LEAST_GAIN = 0.02
#: A coefficient this small is 0 but for rounding.
_NO_SIGN = 1e-9


class Limits(NamedTuple):
    price: float  # of a term, in the units of the loss
    max_terms: int
    max_columns: int | None


def _common_curvature(expansion: Expansion) -> tuple[Floats, Floats, Floats]:
    """Row weights, and a square root and its inverse of one matrix, whose product is about each row's Hessian."""
    curvature, coupling = expansion.curvature, expansion.coupling
    weights, total = expansion.own_curvature.sum(axis=0), np.diag(curvature.sum(axis=1))
    if coupling is not None:
        total -= coupling @ coupling.T
    sizes, axes = np.linalg.eigh(total)
    is_kept = sizes > 1e-9 * sizes.max()
    axes, roots = axes[:, is_kept], np.sqrt(sizes[is_kept])
    return weights / max(weights.sum(), 1e-300), axes * roots, axes / roots


def _subtract_outer(matrix: Floats, left: Floats, right: Floats) -> None:
    if matrix.size:
        dger(-1.0, right, left, a=matrix.T, overwrite_a=True)


class _Left(NamedTuple):
    """What is left of each term of the pool, given the chosen ones."""

    variances: Floats
    least_variances: Floats
    squares: Floats  # of its covariances with the target, summed over the outputs


@compiled
def _best_newcomers(
    left: _Left,
    regressions: Floats,
    overlaps: Floats,
    pivots: Floats,
    sizes: Floats,
    costs: Floats,
    is_barred: Mask,
    parts: Ints,
    places: Ints,
    net_gains: Floats,
) -> None:
    """For each term that may leave, write the place of the best one to take instead, and its gain less its cost."""
    gains = np.empty(costs.size)
    n_single = costs.size - len(parts)
    for leaving in range(pivots.size):
        for j in range(costs.size):
            move = regressions[leaving, j] / pivots[leaving]
            variance = left.variances[j] + move * regressions[leaving, j]
            square = left.squares[j] + move * (2 * overlaps[leaving, j] + move * sizes[leaving])
            gains[j] = square / (2 * variance) if variance > left.least_variances[j] else 0.0
        best, best_place = -np.inf, 0
        for j in range(costs.size):
            if gains[j] - costs[j] <= best or gains[j] == 0.0 or is_barred[leaving, j]:
                continue
            # A product must earn more than its factors do apart.
            if j < n_single or gains[j] > gains[parts[j - n_single, 0]] + gains[parts[j - n_single, 1]]:
                best, best_place = gains[j] - costs[j], j
        places[leaving], net_gains[leaving] = best_place, best


class Subset:
    """The least-squares fit on some chosen terms, with what it takes to price every change of one term.

    The outputs are turned and scaled so that the loss is half a plain sum of squares. For the whole pool it keeps
    the regression of each term on the chosen ones, and the variance and the covariance with the target that are left.
    """

    def __init__(self, pool: Pool, terms: Ints, scores: Floats, expansion: Expansion, limits: Limits) -> None:
        self._limits, chosen = limits, pool.places(terms)
        self._weights, root, self._inverse_root = _common_curvature(expansion)
        self._mean_scores = scores @ self._weights
        target = root.T @ scores * self._weights - self._inverse_root.T @ expansion.gradient
        sums = pool.sums(np.vstack([self._weights, target, pool.dictionary.values(terms) * self._weights]))
        means, with_target, with_chosen = sums[0], sums[1 : 1 + len(target)], sums[1 + len(target) :]
        with_target -= np.outer(target.sum(axis=1), means)
        with_chosen -= np.outer(means[chosen], means)
        squares = pool.sums(self._weights[None], power=2)[0]
        least_variances = _DEPENDENT * (squares - means**2) + _ROUNDING * squares + 1e-300

        self._inverse = np.linalg.inv(with_chosen[:, chosen] + np.diag(_ROUNDING * squares[chosen] + 1e-14))
        self._coefs = self._inverse @ with_target[:, chosen].T
        regressions = self._inverse @ with_chosen
        variances = squares - means**2 - np.einsum("kp,kp->p", with_chosen, regressions)
        covariances = with_target - self._coefs.T @ with_chosen

        # No exchange gains more than adding its new term would, so the others can be forgotten.
        gains = (covariances**2).sum(axis=0) / np.maximum(variances, least_variances) * (variances > least_variances)
        self._pool, kept = pool, np.arange(len(pool))
        if regressions.size > _MOST_ENTRIES:
            self._pool, kept = pool.promising(gains * (pool.clashes(chosen).sum(axis=0) <= 1), chosen)
        self._chosen = kept.searchsorted(chosen)
        self._means, self._variances, self._least_variances = means[kept], variances[kept], least_variances[kept]
        self._regressions, self._covariances = regressions.take(kept, axis=1), covariances.take(kept, axis=1)
        self._clashes = self._pool.clashes(self._chosen)
        self._costs = limits.price * self._pool.costs

    @property
    def terms(self) -> Ints:
        return self._pool.terms[self._chosen]

    def coefs(self) -> Floats:
        """(1 + chosen, outputs), the intercepts first."""
        coefs = self._coefs @ self._inverse_root.T
        return np.vstack([self._mean_scores - self._means[self._chosen] @ coefs, coefs])

    def nested_coefs(self, coefs: Floats, sizes: range) -> list[Floats]:
        """For each size, the coefficients with which so many of the first terms come nearest to these of all."""
        nested, inverse, means = [], self._inverse, self._means[self._chosen]
        mean_scores, slopes = coefs[0] + means @ coefs[1:], coefs[1:]
        for size in reversed(sizes):
            shares = inverse[:size, size] / inverse[size, size]
            slopes = slopes[:size] - np.outer(shares, slopes[size])
            inverse = inverse[:size, :size] - np.outer(shares, inverse[size, :size])
            nested.append(np.vstack([mean_scores - means[:size] @ slopes, slopes]))
        return nested[::-1]

    def _add(self, place: int) -> None:
        values = self._pool.dictionary.values(self._pool.terms[[place]])
        with_new = self._pool.sums((values - self._means[place]) * self._weights)[0]
        left = with_new - with_new[self._chosen] @ self._regressions
        variance, on_chosen = self._variances[place], self._regressions[:, place].copy()
        regression, coefs = left / variance, self._covariances[:, place] / variance
        self._regressions = np.vstack([self._regressions, regression])
        _subtract_outer(self._regressions[:-1], on_chosen, regression)
        self._coefs = np.vstack([self._coefs - np.outer(on_chosen, coefs), coefs])
        self._variances -= left * regression
        self._covariances -= np.outer(coefs, left)
        border, old_inverse = np.append(on_chosen, -1.0), self._inverse
        self._inverse = np.outer(border, border / variance)
        self._inverse[:-1, :-1] += old_inverse
        self._clashes = np.vstack([self._clashes, self._pool.clashes(np.array([place]))])
        self._chosen = np.append(self._chosen, place)

    def _remove(self, at: int) -> None:
        others = np.arange(self._chosen.size) != at
        pivot, regression, coefs = self._inverse[at, at], self._regressions[at], self._coefs[at]
        shares = self._inverse[others, at] / pivot
        self._variances += regression**2 / pivot
        self._covariances += np.outer(coefs / pivot, regression)
        self._regressions = self._regressions[others]
        _subtract_outer(self._regressions, shares, regression)
        self._coefs = self._coefs[others] - np.outer(shares, coefs)
        self._inverse = self._inverse[others][:, others] - np.outer(shares, self._inverse[at, others])
        self._clashes, self._chosen = self._clashes[others], self._chosen[others]

    def _against_signs(self, leaving: int | None) -> Mask:
        """Which terms would, in place of this one, get a barred sign themselves or give one to a chosen term."""
        assert self._pool.signs is not None
        low, high = self._pool.signs
        # With one output the least-squares problem is only scaled, by a factor of either sign.
        orientation = np.sign(self._inverse_root.item())
        coefs, covariances = orientation * self._coefs[:, 0], orientation * self._covariances[0]
        regressions, variances = self._regressions, self._variances
        if leaving is not None:
            pivot, regression, coef = self._inverse[leaving, leaving], regressions[leaving], coefs[leaving]
            shares = self._inverse[:, leaving] / pivot
            variances, covariances = variances + regression**2 / pivot, covariances + coef / pivot * regression
            regressions, coefs = regressions - np.outer(shares, regression), coefs - shares * coef
        own = covariances / np.maximum(variances, self._least_variances)
        others = coefs[:, None] - regressions * own
        # One that the quadratic model already has on the wrong side may stay there. The refit will make it 0.
        now = orientation * self._coefs
        too_low = others < np.minimum(low[self._chosen, None], now) - _NO_SIGN
        too_high = others > np.maximum(high[self._chosen, None], now) + _NO_SIGN
        return np.asarray((own < low) | (own > high) | (too_low | too_high).any(axis=0))

    def _best_move(self, *, is_exchange: bool) -> tuple[int, int, float]:
        """The chosen term to give up, the term to take, and what that gains beyond its cost."""
        n_clashes, size = self._clashes.sum(axis=0), self._chosen.size
        if is_exchange:
            pivots, regressions, coefs = self._inverse.diagonal().copy(), self._regressions, self._coefs
            is_barred, stays = n_clashes > self._clashes, ~np.eye(size, dtype=np.bool_)
            refunds = self._costs[self._chosen]
        else:  # Adding is an exchange with a term that does nothing.
            pivots, regressions, coefs = np.ones(1), np.zeros((1, len(self._pool))), np.zeros((1, self._coefs.shape[1]))
            is_barred, stays, refunds = n_clashes[None] > 0, np.ones((1, size), dtype=np.bool_), np.zeros(1)
        is_barred[:, self._chosen] = True
        is_barred |= self._pool.against_limits(self._chosen, stays, self._limits.max_columns)
        left = _Left(self._variances, self._least_variances, (self._covariances**2).sum(axis=0))
        overlaps, sizes = coefs @ self._covariances, (coefs**2).sum(axis=1)
        places, gains = np.empty(len(pivots), dtype=np.int64), np.empty(len(pivots))
        # Signs are dear to check, so that is only done for a term whose best exchange is the best of all.
        is_checked = np.full(len(pivots), self._pool.signs is None)
        while True:
            _best_newcomers(
                left, regressions, overlaps, pivots, sizes, self._costs, is_barred, self._pool.parts, places, gains
            )
            gains += refunds - sizes / (2 * pivots)
            best = int(gains.argmax())
            if is_checked[best] or (is_exchange and gains[best] <= 0):
                return best, int(places[best]), float(gains[best])
            is_barred[best] |= self._against_signs(best if is_exchange else None)
            is_checked[best] = True

    def grow(self, n_terms: int) -> Floats:
        """Add the best term so many times, or for as long as there is one.

        Returns their gains, which are kept above zero so that each has a share of their sum.
        """
        gains = []
        for _ in range(n_terms):
            checkpoint()
            _, place, net_gain = self._best_move(is_exchange=False)
            if net_gain == -np.inf:
                break
            self._add(place)
            gains.append(max(net_gain + self._costs[place], 1e-300))
        return np.array(gains)

    def exchange(self) -> bool:
        """Make the best exchange of one term for another, if any is worth making."""
        at, place, net_gain = self._best_move(is_exchange=True)
        if not net_gain > _LEAST_GAIN * self._limits.price:
            return False
        self._remove(at)
        self._add(place)
        return True
