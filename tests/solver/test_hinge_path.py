import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from marginwise import hinge_path
from marginwise.solvers.simplex import design, engine, working_set
from marginwise.solvers.simplex.compiled import simplex
from marginwise.theory import CorrelatedGaussians
from tests.oracles import AWKWARD, awkward_data, hinge_optimum

ALPHAS = [1.0, 0.2, 0.05, 0.01, 1e-3, 1e-5, 0.0]


@pytest.fixture(params=["plain", "compiled"])
def either_loop(request, monkeypatch):
    monkeypatch.setattr(engine, "_TINY", np.inf if request.param == "plain" else 0)


def assert_proved(solution, X, y, weights=None, penalty=None, intercept=True):
    """Redo the certificate from the user's arrays."""
    cost = np.ones(len(y)) if weights is None else weights
    cost = cost / cost.sum()
    penalty = np.ones(X.shape[1]) if penalty is None else penalty
    dual = solution.dual
    assert np.all(dual >= 0)
    assert np.all(dual <= cost * (1 + 1e-12))
    assert np.all(np.abs(X.T @ (y * dual)) <= solution.alpha * penalty + 1e-10)
    assert abs(y @ dual) <= 1e-11 if intercept else solution.intercept == 0
    loss = cost @ np.maximum(1 - y * (X @ solution.coef + solution.intercept), 0)
    budget = penalty @ np.abs(solution.coef)
    assert_allclose([loss, budget], [solution.loss, solution.budget], rtol=1e-9, atol=1e-9)
    assert abs(loss + solution.alpha * budget - dual.sum()) <= 1e-8
    assert 0 <= solution.gap <= 1e-8


@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_matrix])
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.usefixtures("either_loop")
def test_grid_and_exact_path_match_highs(kind, seed, storage):
    X, y = awkward_data(kind, seed)
    grid, exact = hinge_path(storage(X), y, ALPHAS), hinge_path(storage(X), y)
    for alpha, objective in zip(ALPHAS, grid.objectives, strict=True):
        optimum = hinge_optimum(X, y, alpha)
        assert objective == pytest.approx(optimum, abs=1e-8)
        assert exact.at(alpha=alpha).objective == pytest.approx(optimum, abs=1e-8)
        assert_proved(grid.at(alpha=alpha), X, y)
        assert_proved(exact.at(alpha=alpha), X, y)
    for path in (grid, exact):
        assert path.work["last_resorts"] == 0
        assert np.abs(path.coefs.data).min(initial=1.0) > 1e-9


@pytest.mark.parametrize("kind", AWKWARD)
def test_budgets_match_highs(kind):
    X, y = awkward_data(kind, 2)
    budgets = [0.0, 0.3, 1.7, 6.0, 1e6]
    grid, exact = hinge_path(X, y, budgets=budgets), hinge_path(X, y)
    for budget, objective in zip(budgets, grid.objectives, strict=True):
        optimum = hinge_optimum(X, y, budget=budget)
        assert objective == pytest.approx(optimum, abs=1e-8)
        for solution in (grid.at(budget=budget), exact.at(budget=budget)):
            assert solution.objective == pytest.approx(optimum, abs=1e-8)
            assert solution.budget <= budget * (1 + 1e-12)
            assert_proved(solution, X, y)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.usefixtures("either_loop")
def test_sample_and_penalty_weights_match_highs(kind, intercept):
    X, y = awkward_data(kind, 3)
    rng = np.random.default_rng(3)
    weights = rng.exponential(size=len(y)) * (rng.random(len(y)) < 0.8)
    penalty = rng.uniform(0.2, 3, X.shape[1])
    penalty[[0, 3]] = 0
    for alphas in (None, ALPHAS):
        path = hinge_path(X, y, alphas, weights, penalty, intercept)
        for alpha in ALPHAS[::2]:
            solution = path.at(alpha=alpha)
            optimum = hinge_optimum(X, y, alpha, None, weights, penalty, intercept)
            assert solution.objective == pytest.approx(optimum, abs=1e-8)
            assert_proved(solution, X, y, weights, penalty, intercept)


@pytest.mark.parametrize("kind", AWKWARD)
def test_exact_path_misses_no_joint(kind):
    """If each joint is optimal at both ends of its interval, concavity leaves no room for another."""
    X, y = awkward_data(kind, 4)
    path = hinge_path(X, y)
    assert path.budgets[0] == 0
    assert path.alphas[-1] == 0
    assert np.all(np.diff(path.budgets) > 0)
    assert np.all(np.diff(path.alphas) < 0)
    scores = X @ path.coefs.T + path.intercepts
    losses = np.maximum(1 - y[:, None] * scores, 0).mean(axis=0)
    assert_allclose(losses[1:] + path.alphas[:-1] * path.budgets[1:], path.objectives[:-1], atol=1e-9)
    for alpha in path.alphas[:: 1 + len(path) // 40]:
        assert_proved(path.at(alpha=alpha), X, y)


@pytest.mark.parametrize("positives", [0.5, 0.15])
@pytest.mark.usefixtures("either_loop")
def test_working_sets_on_tall_data_reach_the_optimum(positives):
    X, _ = awkward_data("very tall", 0)
    X = np.c_[X, X[:, :6] > 0.5]
    score = X[:, 0] + 2 * X[:, -1] + np.random.default_rng(1).standard_normal(len(X))
    y = np.where(score > np.quantile(score, 1 - positives), 1.0, -1.0)
    path = hinge_path(X, y, np.geomspace(0.3, 1e-4, 25))
    for alpha in path.alphas:
        assert_proved(path.at(alpha=alpha), X, y)
    assert path.objectives[15] == pytest.approx(hinge_optimum(X, y, path.alphas[15]), abs=1e-8)


def test_a_full_set_of_unpenalized_indicators_repeats_the_intercept():
    X, y = awkward_data("tall", 0)
    X = np.c_[np.eye(3)[np.arange(len(y)) % 3], X]
    penalty = np.r_[np.zeros(3), np.ones(6)]
    solution = hinge_path(X, y, penalty_weight=penalty).at(alpha=0.02)
    assert solution.objective == pytest.approx(hinge_optimum(X, y, 0.02, penalty=penalty), abs=1e-8)


def test_the_null_model_predicts_the_majority():
    X, y = awkward_data("imbalanced", 0)
    null = hinge_path(X, y).at(budget=0)
    assert not null.coef.any()
    assert null.intercept == pytest.approx(-1)
    assert null.loss == pytest.approx(2 * np.mean(y > 0))


@pytest.mark.parametrize("kind", ["binary columns", "duplicate and constant columns", "both labels"])
def test_order_and_repeats_change_no_bit(kind):
    X, y = awkward_data(kind, 5)
    rng = np.random.default_rng(0)
    counts = rng.integers(0, 4, len(y))
    repeated = rng.permutation(np.repeat(np.arange(len(y)), counts))
    first, second = hinge_path(X, y, sample_weight=counts), hinge_path(X[repeated], y[repeated])
    assert_array_equal(first.coefs.toarray(), second.coefs.toarray())
    assert_array_equal(first.intercepts, second.intercepts)


def test_a_grid_keeps_its_order_and_refuses_other_alphas():
    X, y = awkward_data("tall", 0)
    path = hinge_path(X, y, [0.01, 0.1, 0.01])
    assert_array_equal(path.alphas, [0.01, 0.1, 0.01])
    assert path.objectives[0] == path.objectives[2] < path.objectives[1]
    with pytest.raises(ValueError, match="not on this grid"):
        path.at(alpha=0.05)


def test_input_is_left_unchanged():
    X = sparse.csr_array(([1.0, 2.0, 5.0, 7.0], [0, 0, 0, 0], [0, 2, 3, 4]), shape=(3, 1))
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    assert hinge_path(X, [0, 1, 1], [0.01]).coefs[0, 0] == pytest.approx(1.0)
    assert_array_equal(X.data, [1, 2, 5, 7])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [1, 1, 1]}, "only the class 1"),
        ({"y": [1, 2, 3]}, "3 classes"),
        ({"y": [1, np.nan, 0]}, "missing label"),
        ({"y": [1, 0]}, "one label for each"),
        ({"X": pd.DataFrame({"dose": [1, np.inf, 2]})}, "'dose' has an infinite"),
        ({"X": sparse.csr_array([[1], [np.nan], [2]])}, "Column 0 has a missing"),
        ({"sample_weight": [1, -1, 1]}, "not negative, but entry 1"),
        ({"sample_weight": [0, 0, 0]}, "weight is zero"),
        ({"penalty_weight": [1, 1]}, "penalty_weight must be a sequence of 1"),
        ({"alphas": [-0.1]}, "alphas must be finite"),
        ({"alphas": [1], "budgets": [1]}, "not both"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        hinge_path(**{"X": [[0.0], [1.0], [2.0]], "y": [0, 1, 1], **change})


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_rows_chosen_by_a_subsample_reach_the_optimum(storage, monkeypatch):
    monkeypatch.setattr(working_set, "_VERY_TALL", 1000)
    X, labels = CorrelatedGaussians(12).sample(30_000, 0)
    y, start, calls = 2.0 * labels - 1, engine.Engine._start_from_subsample, []
    monkeypatch.setattr(engine.Engine, "_start_from_subsample", lambda *args: calls.append(start(*args)))
    path = hinge_path(storage(X), y, np.geomspace(0.5, 1e-3, 12))
    assert calls
    for alpha in path.alphas:
        assert_proved(path.at(alpha=alpha), X, y)


@pytest.mark.parametrize("intercept", [True, False])
def test_columns_beyond_the_room_for_copies_are_read_from_x(intercept, monkeypatch):
    monkeypatch.setattr(design, "_FREE_COPIES", 0)
    monkeypatch.setattr(working_set, "_VERY_TALL", 1000)
    X, labels = CorrelatedGaussians(12).sample(20_000, 0)
    X[:, 1] += 100
    X, y = np.r_[X, X[:500]], 2.0 * np.r_[labels, labels[:500]] - 1
    weights = np.random.default_rng(0).integers(3, size=len(y)).astype(float)
    path = hinge_path(X, y, np.geomspace(0.5, 1e-3, 12), weights, fit_intercept=intercept)
    assert path.coefs[[-1]].nnz > 6
    assert path.work["last_resorts"] == 0
    for alpha in path.alphas:
        assert_proved(path.at(alpha=alpha), X, y, weights, intercept=intercept)


def test_a_long_batch_pauses_and_goes_on(monkeypatch):
    optimize, pauses = simplex.optimize, []

    def watched(state, pivoting, *others):
        edge = optimize(state, pivoting, *others)
        pauses.append(pivoting.is_paused)
        return edge

    monkeypatch.setattr(engine, "_TINY", np.inf)
    monkeypatch.setattr(simplex, "optimize", watched)
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((1500, 500)), rng.choice([-1.0, 1.0], 1500)
    path = hinge_path(X, y, [1e-3], penalty_weight=np.r_[np.zeros(450), np.ones(50)])
    assert any(pauses)
    assert path.work["last_resorts"] == 0
    assert_proved(path.at(alpha=1e-3), X, y, penalty=np.r_[np.zeros(450), np.ones(50)])


def test_a_far_offset_changes_only_the_intercept():
    X, y = awkward_data("tall", 0)
    X = np.round(X * 1024) / 1024  # so that the sum is exact
    near, far = (hinge_path(X + offset, y, ALPHAS) for offset in (0.0, 2.0**30))
    assert far.work["last_resorts"] == 0
    assert_allclose(far.objectives, near.objectives, rtol=0, atol=1e-8)


def test_a_bend_between_twin_alphas_is_priced():
    """Each twin's dual is on the line from the other to its own far neighbour, though the path bends there."""
    for seed in range(1000):
        rng = np.random.default_rng(seed)
        X, y = rng.standard_normal((8, 200)), np.resize([-1.0, 1.0], 8)
        top = np.abs(y @ X).max() / 8
        twin = top * rng.uniform(0.3, 0.9)
        path = hinge_path(X, y, [20 * top, twin, np.nextafter(twin, 0), twin * rng.uniform(0.2, 0.9)])
        assert_proved(path.at(alpha=twin), X, y)


@pytest.mark.parametrize("seed", [516, 929])
def test_tied_joints_on_wide_counts_are_all_priced(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(4, 20), rng.choice([60, 200, 600])
    X = rng.integers(rng.choice([2, 3, 5]), size=shape) * rng.choice([1.0, 0.1])
    y = np.resize([-1.0, 1.0], len(X))
    path = hinge_path(X, y)
    for alpha in path.alphas:
        assert_proved(path.at(alpha=alpha), X, y)
