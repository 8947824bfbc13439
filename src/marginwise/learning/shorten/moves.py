"""The compiled steps of the search over subsets: finding the best move, and updating a least-squares fit by one term.

The outputs are turned and scaled so that the loss is half a plain sum of squares.
"""

from typing import NamedTuple

import numpy as np

from marginwise.support.arrays import Floats, Ints, Mask
from marginwise.support.compiling import compiled


class Sweep(NamedTuple):
    """A fit on some chosen terms, with the whole pool regressed on them.

    The arrays that have a row for each chosen term may have room for more.
    """

    chosen: Ints  # their places in the pool
    inverse: Floats  # (chosen, chosen): of their covariances
    coefs: Floats  # (chosen, outputs)
    regressions: Floats  # (chosen, pool)
    clashes: Mask  # (chosen, pool)
    # For each term of the pool, given the chosen ones:
    n_clashes: Ints
    variances: Floats
    least_variances: Floats  # below which it is all but one of them
    covariances: Floats  # (outputs, pool): with the target


class Prices(NamedTuple):
    """Of the terms of the pool, in mentions."""

    costs: Floats
    pairs: Ints  # a number for each pair of columns, or -1
    of_a_pair: float
    parts: Ints  # for each product, the places of its factors. The products come last.


@compiled
def take_term(sweep: Sweep, size: int, place: int, with_new: Floats) -> None:
    """Add a term to so many chosen ones. ``with_new`` are its covariances with the pool. Its clashes are in place."""
    chosen, inverse, coefs, regressions, clashes, n_clashes, variances, _, covariances = sweep
    variance, on_chosen, left = variances[place], inverse[size], regressions[size]
    for j in range(left.size):
        left[j] = with_new[j]
        n_clashes[j] += clashes[size, j]
    for k in range(size):
        on_chosen[k], covariance = regressions[k, place], with_new[chosen[k]]
        for j in range(left.size):
            left[j] -= covariance * regressions[k, j]

    for output in range(len(covariances)):
        coef = coefs[size, output] = covariances[output, place] / variance
        for k in range(size):
            coefs[k, output] -= on_chosen[k] * coef
        for j in range(left.size):
            covariances[output, j] -= coef * left[j]
    for j in range(left.size):
        variances[j] -= left[j] * left[j] / variance
        left[j] /= variance  # It is now the regression on the new term.
    for k in range(size):
        share = on_chosen[k]
        for j in range(left.size):
            regressions[k, j] -= share * left[j]
        for other in range(size):
            inverse[k, other] += share * on_chosen[other] / variance

    for k in range(size):
        inverse[k, size] = inverse[size, k] = -on_chosen[k] / variance
    inverse[size, size], chosen[size] = 1.0 / variance, place


@compiled
def give_up_term(sweep: Sweep, size: int, at: int) -> None:
    """Remove one of so many chosen terms. The last moves into its place, so that little is copied."""
    chosen, inverse, coefs, regressions, clashes, n_clashes, variances, _, covariances = sweep
    pivot, regression, last = inverse[at, at], regressions[at], size - 1
    for output in range(len(covariances)):
        share = coefs[at, output] / pivot
        for j in range(regression.size):
            covariances[output, j] += share * regression[j]
    for k in range(size):
        if k != at:
            share = inverse[k, at] / pivot
            for j in range(regression.size):
                regressions[k, j] -= share * regression[j]
            for output in range(len(covariances)):
                coefs[k, output] -= share * coefs[at, output]
            for other in range(size):
                inverse[k, other] -= share * inverse[at, other]

    for j in range(regression.size):
        variances[j] += regression[j] * regression[j] / pivot
        n_clashes[j] -= clashes[at, j]
        regressions[at, j], clashes[at, j] = regressions[last, j], clashes[last, j]
    for output in range(len(covariances)):
        coefs[at, output] = coefs[last, output]
    for k in range(size):
        inverse[at, k] = inverse[last, k]
    for k in range(size):
        inverse[k, at] = inverse[k, last]
    chosen[at] = chosen[last]


@compiled
def best_newcomers(
    sweep: Sweep,
    size: int,
    overlaps: Floats,
    prices: Prices,
    price: float,
    is_ratio: bool,
    is_barred: Mask,
    room: Floats,
    places: Ints,
    merits: Floats,
) -> None:
    """For each chosen term, write the place of the best one to take instead, and its gain beyond its cost.

    ``overlaps`` (chosen, pool) are the coefficients times the covariances. With no rows of those, there is just one
    way: to give up nothing. With ``is_ratio`` a merit is the gain over the cost. ``room`` is (3, pool).
    """
    chosen, inverse, coefs, regressions, clashes, n_clashes, variances, least_variances, covariances = sweep
    costs, pairs, of_a_pair, parts = prices
    squares, n_in_pair, gains = room[0], room[1], room[2]
    n_single, is_exchange = costs.size - len(parts), len(overlaps) > 0
    for j in range(costs.size):
        squares[j] = n_in_pair[j] = 0.0
    for output in range(len(covariances)):
        for j in range(costs.size):
            squares[j] += covariances[output, j] * covariances[output, j]
    for k in range(size):
        pair = pairs[chosen[k]]
        if pair >= 0:
            for j in range(costs.size):
                n_in_pair[j] += pairs[j] == pair

    for way in range(places.size):
        freed_pair = pairs[chosen[way]] if is_exchange else -1
        if is_exchange:
            per_pivot, length = 1.0 / inverse[way, way], 0.0
            for output in range(len(covariances)):
                length += coefs[way, output] * coefs[way, output]
            for j in range(costs.size):
                move = regressions[way, j] * per_pivot
                variance = variances[j] + move * regressions[way, j]
                square = squares[j] + move * (2 * overlaps[way, j] + move * length)
                gains[j] = square / (2 * variance) if variance > least_variances[j] else 0.0
        else:
            for j in range(costs.size):
                gains[j] = squares[j] / (2 * variances[j]) if variances[j] > least_variances[j] else 0.0

        best, best_place = -np.inf, 0
        for j in range(costs.size):
            is_new_pair = pairs[j] >= 0 and n_in_pair[j] == (pairs[j] == freed_pair)
            cost = price * (costs[j] + of_a_pair * is_new_pair)
            merit = gains[j] / (cost + 1e-300) if is_ratio else gains[j] - cost
            if merit <= best or gains[j] == 0.0 or is_barred[way, j]:
                continue
            if n_clashes[j] > (is_exchange and clashes[way, j]):
                continue
            # A product must earn more than its factors do apart.
            if j < n_single or gains[j] > gains[parts[j - n_single, 0]] + gains[parts[j - n_single, 1]]:
                best, best_place = merit, j
        places[way], merits[way] = best_place, best
