"""The l1 reference against solvers that are given the whole dictionary as a matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax

from marginwise.decisions.costs import Costs
from marginwise.decisions.schemes import Scheme
from marginwise.learning import tuning
from marginwise.learning.data.constraints import Constraints
from marginwise.learning.data.rows import Rows
from marginwise.learning.reference.path import PathState, PathTask, certified_fit
from marginwise.learning.targets.classes import ClassTarget
from marginwise.learning.targets.hinge import HingeTarget
from marginwise.learning.terms.conversion import factors_of
from marginwise.learning.terms.dictionary import Dictionary
from marginwise.learning.terms.learned import learn_columns
from marginwise.learning.terms.prices import deviations, surcharges
from marginwise.learning.terms.terms import Terms
from marginwise.solvers.newton.elastic_net import Iterate, Penalty, duality_gap
from marginwise.solvers.newton.losses import Logistic, Multinomial, Squared
from marginwise.solvers.newton.ridge import minimise_with_ridge
from marginwise.tables.binning import bin_table
from marginwise.tables.columns import Column
from marginwise.tables.rounding import roundest_dates, roundest_numbers
from tests.oracles import hinge_optimum

COLUMNS = [Column("a", "number"), Column("b", "number", has_gaps=True), Column("c", "category", tuple("wxyz"), True)]


def problem(seed, n_classes=2, n_rows=150, directions=(0, 0, 0)):
    """Few distinct values, so that each has a bin of its own and the bins lose nothing."""
    rng = np.random.default_rng(seed)
    table = np.column_stack([rng.integers(0, 9, n_rows), rng.integers(0, 6, n_rows) ** 2, rng.integers(0, 4, n_rows)])
    score = np.abs(table[:, 0] - 4) - (table[:, 1] > 5) + 1.5 * (table[:, 2] == 1) + rng.logistic(size=n_rows)
    labels = np.digitize(score, np.quantile(score, np.arange(1, n_classes) / n_classes))
    table = np.where(rng.random(table.shape) < [0, 0.1, 0.1], np.nan, table)
    weights = rng.integers(1, 4, n_rows).astype(float)
    binned = bin_table(table, COLUMNS, weights, n_knots=4, n_bins=32, least_rows=5)
    return (
        table,
        Dictionary.of(binned, weights, "additive", Constraints(np.array(directions), np.zeros(3, bool)), least_rows=5),
        Rows(labels, weights),
    )


def whole(dictionary, rows):
    """Every factor's values, its deviation and its weight in the penalty."""
    terms = Terms.singles(np.arange(len(dictionary)))
    spreads = deviations(dictionary.means, dictionary.variances, rows.weights.sum())
    return dictionary.values(terms).astype(float), spreads, spreads * surcharges(dictionary, terms)


@pytest.mark.parametrize("seed", range(4))
def test_histograms_give_the_sums_over_the_factors_that_are_printed(seed):
    table, dictionary, rows = problem(seed)
    everything, values = np.arange(len(dictionary)), whole(dictionary, rows)[0]
    vectors = np.random.default_rng(seed).standard_normal((3, len(table)))
    for some in (vectors, vectors[:1]):
        assert_allclose(dictionary.sums(everything, some), values @ some.T, atol=1e-5)
        assert_allclose(dictionary.sums(everything, some, power=2), values**2 @ some.T, atol=1e-5)
    assert_allclose(dictionary.means, np.average(values, axis=1, weights=rows.weights), atol=1e-6)
    for turn in (0, 1):
        terms = Terms(Terms.singles(everything).packed + np.array([turn, 0]))
        printed = [factor.values(table[:, COLUMNS.index(factor.column)]) for (factor,) in factors_of(dictionary, terms)]
        # Only a factor's mean, which stands in for a gap, is rounded.
        assert_allclose(printed, dictionary.values(terms), atol=0.00501)


def target_of(rows, loss, kind):
    n_classes = rows.y.max() + 1
    costs = Costs(1 - np.eye(n_classes))
    return {"logistic": ClassTarget, "hinge": HingeTarget}[loss](np.arange(n_classes), Scheme(kind, costs), costs)


def fitted(dictionary, rows, loss, kind, alpha):
    target, blocks = target_of(rows, loss, kind), np.arange(rows.y.size)
    task = PathTask(target, rows, blocks, learn_columns(dictionary, target, rows, blocks), tuning.SLIGHT_RIDGE)
    state = PathState(dictionary, task, None, is_exact=False)
    start = [state.rough_fit(multiple * alpha) for multiple in (4.0, 2.0, 1.0)][-1]
    fit = certified_fit(dictionary, task, alpha, start)
    coefs = np.zeros((len(dictionary), fit.intercepts.size))
    coefs[fit.terms.first] = fit.coefs
    return coefs, fit


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("n_classes", "kind", "directions"),
    [(2, "binary", (0, 0, 0)), (3, "multinomial", (0, 0, 0)), (2, "binary", (1, -1, -1))],
)
def test_the_logistic_reference_is_optimal_over_the_whole_dictionary(seed, n_classes, kind, directions):
    _, dictionary, rows = problem(seed, n_classes, directions=directions)
    values, spreads, weights = whole(dictionary, rows)
    alpha, shares, targets = 0.02, rows.weights / rows.weights.sum(), np.eye(n_classes)[rows.y]
    coefs, fit = fitted(dictionary, rows, "logistic", kind, alpha)
    l1, n_outputs = alpha * weights[:, None], coefs.shape[1]
    ridge = tuning.SLIGHT_RIDGE * l1 * spreads[:, None]

    def objective(flat):
        """Of the intercepts, and of the coefficients' positive and negative parts."""
        up, down = flat[n_outputs:].reshape(2, -1, n_outputs)
        scores = values.T @ (up - down) + flat[:n_outputs]
        log_proba = log_softmax(np.c_[np.zeros((len(scores), n_classes - n_outputs)), scores], axis=1)
        gradient = (shares[:, None] * (np.exp(log_proba) - targets))[:, -n_outputs:]
        slopes = values @ gradient + ridge * (up - down)
        value = -shares @ (targets * log_proba).sum(axis=1) + (l1 * (up + down) + ridge * (up - down) ** 2 / 2).sum()
        return value, np.r_[gradient.sum(axis=0), (l1 + slopes).ravel(), (l1 - slopes).ravel()]

    ours = np.r_[fit.intercepts, coefs.clip(0).ravel(), (-coefs).clip(0).ravel()]
    signs = dictionary.monotone.repeat(n_outputs)
    has_codes = learn_columns(dictionary, target_of(rows, "logistic", kind), rows, np.arange(rows.y.size)).has_codes
    is_left_out = (dictionary.is_code & ~has_codes[dictionary.sources]) | ~dictionary.is_supported
    is_barred = np.r_[signs < 0, signs > 0] | np.tile(is_left_out.repeat(n_outputs), 2)
    bounds = [(None, None)] * n_outputs + [(0, 0 if own else None) for own in is_barred]
    options = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 5000}
    best = minimize(objective, 0 * ours, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    assert 3 < len(fit.terms) < len(dictionary)
    assert fit.gap < 1e-8
    assert objective(ours)[0] == pytest.approx(best.fun, abs=1e-7)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("directions", [(0, 0, 0), (1, -1, -1), (-1, 1, 1)])
def test_the_hinge_reference_is_optimal_over_the_whole_dictionary(seed, directions):
    _, dictionary, rows = problem(seed, directions=directions)
    values, _, weights = whole(dictionary, rows)
    coefs, fit = fitted(dictionary, rows, "hinge", "binary", 0.03)
    signs = 2.0 * rows.y - 1
    losses = np.maximum(1 - signs * (coefs[:, 0] @ values + fit.intercepts), 0)
    objective = np.average(losses, weights=rows.weights) + 0.03 * weights @ np.abs(coefs[:, 0])
    assert fit.gap <= 1e-8
    best = hinge_optimum(values.T, signs, 0.03, None, rows.weights, weights, signs=dictionary.monotone)
    assert objective == pytest.approx(best, abs=1e-8)


def losses(rng, n_rows):
    weights, proba = rng.dirichlet(np.ones(n_rows)), rng.dirichlet(np.ones(3), n_rows).T
    return [Logistic(proba[:1], weights), Multinomial(proba, weights), Squared(proba, weights)]


@pytest.mark.parametrize("which", range(3))
def test_newton_reaches_the_optimum_and_the_gap_bounds_the_way_there(which):
    rng = np.random.default_rng(which)
    loss, values = losses(rng, 60)[which], rng.standard_normal((5, 60))
    penalty, shape = Penalty(np.zeros(5), np.full(5, 0.01)), (5, len(loss.targets))

    def objective(flat):
        return loss.expand(flat.reshape(shape).T @ values).value + penalty.of(flat.reshape(shape))

    best = minimize(objective, np.zeros(shape).ravel(), method="BFGS", tol=1e-10).fun
    far = Iterate.at(8 * rng.standard_normal(shape), values, loss)
    found = minimise_with_ridge(loss, values, penalty.ridge, far, 1e-14)
    assert objective(found.coefs) == pytest.approx(best, abs=1e-9)
    assert duality_gap(loss, values @ found.expansion.gradient.T, penalty, found) < 1e-9
    assert duality_gap(loss, values @ far.expansion.gradient.T, penalty, far) >= objective(far.coefs) - best > 0.1


def test_the_roundest_number_is_that_of_a_search_through_all():
    rng = np.random.default_rng(0)
    low = rng.uniform(-50, 50, 300).round(3)
    high = low + 10 ** rng.uniform(-2, 2, 300)
    found = roundest_numbers(low, high, (low + high) / 2)
    assert np.all((low <= found) & (found <= high))
    for own, least, most in zip(found, low, high, strict=True):
        thousandths = np.arange(np.ceil(1000 * least - 1e-6), 1000 * most + 1e-9).astype(int)
        units = [unit for unit in (1, 5, 10, 50, 100, 500, 1000, 5000, 10_000) if (thousandths % unit == 0).any()]
        assert float(f"{own:.3f}") == own
        assert round(1000 * own) % max(units) == 0


def test_the_roundest_date_starts_a_year_or_a_month():
    days = np.array(
        [["2020-11-20", "2021-03-05", "2021-02-25"], ["2021-03-05", "2021-05-20", "2021-03-09"]], "datetime64[D]"
    )
    found = roundest_dates(*days.astype(float).T)
    assert found.astype("datetime64[D]").astype(str).tolist() == ["2021-01-01", "2021-04-01"]
