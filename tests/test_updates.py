"""What the fit updates or prices by shortcuts, against the same computed from scratch."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from marginwise.learning.shorten.pool import Limits, Pool
from marginwise.learning.shorten.subsets import Subset
from marginwise.learning.terms.products import ProductSearch
from marginwise.learning.terms.terms import Terms
from marginwise.solvers.newton.hessians import HessianCache
from marginwise.solvers.newton.losses import Multinomial, Squared
from marginwise.solvers.newton.quadratics import minimise_stored
from marginwise.tables.binning import bin_table
from tests.test_reference import COLUMNS, problem


@pytest.mark.parametrize("seed", range(3))
def test_a_hessian_of_several_classes_stays_right_while_features_come_and_go(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(12, 80)).astype(np.float32)
    expansion = Multinomial(np.eye(3)[:, rng.integers(3, size=80)], rng.random(80)).expand(rng.normal(size=(3, 80)))
    by_row = np.einsum("cd,cr->cdr", np.eye(3), expansion.curvature) - expansion.coupling[:, None] * expansion.coupling
    cache = HessianCache()
    for _ in range(6):
        outputs, features = np.nonzero(rng.random((3, len(values))) < 0.9)
        ((_, hessian),) = cache.blocks(values, expansion, outputs, features)
        expected = np.einsum("ar,br,abr->ab", values[features], values[features], by_row[outputs[:, None], outputs])
        assert_allclose(hessian, expected, atol=1e-3)
        kept = rng.permutation(len(values))[:-1]
        cache.keep(kept)
        values = np.vstack([values[kept], rng.normal(size=(1, 80)).astype(np.float32)])


def test_a_step_on_nearly_equal_features_reaches_the_optimum():
    rng = np.random.default_rng(0)
    features = rng.normal(size=200) + 0.02 * rng.normal(size=(30, 200))
    gram, ridge, l1 = features @ features.T / 200, np.full(30, 1e-6), np.full(30, 1e-5)
    slopes = gram @ (features[:, 0] - features[:, 0].mean())
    coefs = minimise_stored(gram.copy(), ridge, slopes, np.zeros(30), l1, None)
    gradient = slopes + gram @ coefs + ridge * coefs
    assert_allclose(gradient[coefs != 0], -(l1 * np.sign(coefs))[coefs != 0], atol=1e-10)
    assert (np.abs(gradient) <= l1 + 1e-10).all()


def five_terms(seed):
    """A pool, a subset of it that is fitted to two outputs, and a function that does so with any terms."""
    table, dictionary, rows = problem(seed)
    rng, shares = np.random.default_rng(seed), rows.weights / rows.weights.sum()
    targets = np.sin(np.nan_to_num(table) @ rng.normal(size=(3, 2))).T
    pool = Pool.of(dictionary, np.flatnonzero(dictionary.variances > 0))
    scores = np.zeros(targets.shape) + (targets @ shares)[:, None]
    subset = Subset(pool, pool.terms[:0], scores, Squared(targets, shares).expand(scores), Limits(1e-9, max_terms=9))
    subset.grow(5)

    def least_squares(terms):
        design = np.vstack([np.ones(shares.size), dictionary.values(terms)]).T
        coefs = np.linalg.lstsq(design * shares[:, None] ** 0.5, (targets * shares**0.5).T)[0]
        return coefs, shares @ ((design @ coefs - targets.T) ** 2).sum(axis=1)

    return pool, subset, least_squares


@pytest.mark.parametrize("seed", range(4))
def test_exchanges_end_at_the_least_squares_fit_that_no_exchange_improves(seed):
    pool, subset, least_squares = five_terms(seed)
    while subset.exchange(0.02):
        pass
    coefs, least = least_squares(subset.terms)
    assert_allclose(subset.coefs(), coefs, atol=1e-4)
    chosen = pool.places(subset.terms)
    for leaving in range(5):
        others = np.delete(chosen, leaving)
        no_correlations = np.zeros((4, len(pool)))  # They only bar products.
        for place in np.flatnonzero(~pool.clashes(others, no_correlations).any(axis=0)):
            assert least_squares(pool.terms[np.append(others, place)])[1] > least - 1e-6


@pytest.mark.parametrize("seed", range(4))
def test_the_sizes_on_the_way_get_their_least_squares_fits(seed):
    _, subset, least_squares = five_terms(seed)
    shorter, least = subset.shorter(subset.coefs(), 3), least_squares(subset.terms)[1]
    assert [len(terms) for terms, _, _ in shorter] == [4, 3, 2]
    for terms, coefs, distance in shorter:
        assert_allclose(coefs, least_squares(terms)[0], atol=1e-4)
        assert distance == pytest.approx((least_squares(terms)[1] - least) / 2, abs=1e-5)


def test_columns_that_are_binned_together_get_the_bins_that_each_gets_alone():
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.normal(size=300), rng.integers(0, 4, 300), rng.lognormal(size=(300, 3))])
    table[rng.random(table.shape) < 0.1] = np.nan
    columns = [COLUMNS[1], COLUMNS[2], *[COLUMNS[1]] * 3]
    knots = {2: np.array([0.5, 1.0, 1.37]), 4: np.array([2.0])}
    binned = partial(bin_table, weights=rng.random(300), n_knots=5, n_bins=32, least_rows=5)
    together = binned(table, columns, knots=knots)
    for at, column in enumerate(columns):
        alone = binned(table[:, [at]], [column], knots={0: knots[at]} if at in knots else {})
        own = slice(*together.starts[at : at + 2])
        assert_array_equal(together.codes[at], alone.codes[0])
        for name in ("cuts", "is_knot", "centres", "counts"):
            assert_array_equal(getattr(together, name)[own], getattr(alone, name))
        if at in knots:
            assert_array_equal(alone.cuts[alone.is_knot], knots[at])


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("turns", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_the_product_that_is_in_the_gradient_is_proposed_first(turns, n_outputs):
    _, dictionary, _ = problem(0, n_rows=1500)
    is_step = dictionary.is_simple & (dictionary.shapes.top == dictionary.shapes.start) & (dictionary.means > 0.2)
    first, second = (np.flatnonzero(is_step & (dictionary.sources == column))[-1] for column in (0, 2))
    planted = Terms.products(np.array([[first, second]]), np.array([turns]) == 1)
    values = dictionary.values(planted).astype(float)
    gradient = np.array([1.0, -0.25, -0.75])[:n_outputs, None] * (values - values.mean())
    search = ProductSearch(dictionary, np.flatnonzero(dictionary.variances > 0), 1500)
    proposed = search.propose(Terms.singles(np.array([first])), np.ones(1), gradient, 5)
    assert proposed[:1].keys.tolist() == planted.keys.tolist()
