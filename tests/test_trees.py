import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from marginwise import DyadicTreeClassifier, metrics
from marginwise.selection import PenalizedSearch
from marginwise.selection.penalties import PENALTIES
from marginwise.theory import BoundaryFragment, RejectBand


def every_tree(X, costs, low, high, depths):
    """(leaves, cost) of every dyadic tree on a box, by listing them."""
    inside = ((low <= X) & (high > X)).all(axis=1)
    trees = {(1, costs[inside].sum(axis=0).min())}
    for axis in np.flatnonzero(depths):
        on_axis = np.arange(len(low)) == axis
        middle = (low + high) / 2
        left = every_tree(X, costs, low, np.where(on_axis, middle, high), depths - on_axis)
        right = every_tree(X, costs, np.where(on_axis, middle, low), high, depths - on_axis)
        trees |= {(a + b, round(x + y, 10)) for a, x in left for b, y in right}
    return trees


@pytest.mark.parametrize(("seed", "n_columns", "depth"), [(0, 1, 4), (1, 2, 2), (2, 2, 2), (3, 3, 1)])
def test_every_size_matches_brute_force(seed, n_columns, depth):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.random((40, n_columns)), rng.integers(0, 3, 40), rng.integers(1, 4, 40)
    costs = {"cost_matrix": rng.integers(2, 6, (3, 3)) * (1 - np.eye(3)), "reject_cost": 1.25}
    by_row = np.c_[costs["cost_matrix"], np.full(3, 1.25)][y] * weights[:, None] / weights.sum()
    trees = every_tree(X, by_row, np.zeros(n_columns), np.ones(n_columns), np.full(n_columns, depth))
    for size in range(1, 2 ** (depth * n_columns) + 1):
        model = DyadicTreeClassifier(size, None, max_depth=depth, bounds=(0, 1), **costs).fit(X, y, weights)
        least = min(cost for leaves, cost in trees if leaves <= size)
        assert metrics.mean_cost(y, model.decide(X), sample_weight=weights, **costs) == pytest.approx(least)
        assert model.results_["risk"][size] * costs["cost_matrix"].max() == pytest.approx(least)
        assert model.n_leaves_ == min(leaves for leaves, cost in trees if cost <= least + 1e-8)


def test_the_rules_are_the_model_in_the_users_units():
    X, y = BoundaryFragment(gamma=1).sample(600, 0)
    table = pd.DataFrame({"age": 20 + 50 * X[:, 0], "pay": 1e4 * X[:, 1] - 3})
    model = DyadicTreeClassifier(20, None, reject_cost=0.35).fit(table, y)
    table = pd.concat([table, 3 * table - 100], ignore_index=True)
    decision, times_covered = model.decide(table), np.zeros(len(table))
    for rule in model.rules().splitlines():
        condition, outcome = rule.removeprefix("if ").split(": ")
        rows = table.eval(condition, engine="python").to_numpy()
        times_covered += rows
        assert np.all(decision.rejected[rows] == outcome.startswith("undecided"))
        assert np.all(decision.label[rows] == int(outcome.strip(")")[-1]))
    assert_array_equal(times_covered, 1)
    assert decision.rejected.any()


@pytest.mark.parametrize("selection", PENALTIES)
def test_every_penalty_chooses_a_good_size(selection):
    problem = BoundaryFragment()
    model = DyadicTreeClassifier(100, selection, max_depth=5).fit(*problem.sample(1500, 0))
    assert problem.excess_risk(model) < 0.1
    assert model.n_leaves_ < 50


def test_undecided_leaves_come_near_the_bayes_risk():
    problem = RejectBand(0.25)
    model = DyadicTreeClassifier(reject_cost=0.25).fit(*problem.sample(3000, 0))
    assert problem.excess_risk(model, reject_cost=0.25) < 0.01


def test_the_shared_programme_gives_the_same_penalties_as_one_class_at_a_time():
    X, y = BoundaryFragment().sample(150, 0)
    tree = DyadicTreeClassifier(8, "local_rademacher", max_depth=3).fit(X, y)
    one = DyadicTreeClassifier(selection=None, max_depth=3)
    search = PenalizedSearch(one, {"max_leaves": range(1, 9)}, "local_rademacher").fit(X, y)
    assert_allclose(tree.results_["criterion"], search.results_["criterion"])
    assert search.nested_


@pytest.mark.parametrize(("n_columns", "options"), [(7, {}), (2, {"max_depth": 10}), (2, {"max_depth": 10**9})])
def test_limits_are_refused_at_once(n_columns, options):
    with pytest.raises(ValueError, match=r"at most \d.*AdaptiveClassifier"):
        DyadicTreeClassifier(**options).fit(np.zeros((4, n_columns)), [0, 1, 0, 1])
