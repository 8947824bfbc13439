"""Every loss on random shapes, with so little room at first that all of the solver's memory has to grow."""

import numpy as np
import pytest
from scipy import sparse

from marginwise.solvers.simplex import design, engine, tableau, working_set
from marginwise.solvers.simplex.joints import exact_joints
from marginwise.solvers.simplex.losses import hinge, multi_hinge, reject_hinge
from marginwise.solvers.simplex.problem import Problem


def random_problem(rng):
    n, n_classes = rng.choice([2, 5, 20, 70, 300, 3000]), rng.choice([2, 2, 3, 4])
    p = rng.choice([1, 7, 33, 150] if n < 1000 else [1, 3, 25])
    X = rng.standard_normal((n, p)) * (rng.random((n, p)) < rng.choice([0.2, 1.0]))
    X = np.sign(X) if rng.random() < 0.3 else X
    labels = (1.3 * (X[:, :3].sum(axis=1) + rng.standard_normal(n))).astype(int) % n_classes
    weights = rng.integers(3, size=n).astype(float)
    labels[:2], weights[:2] = (0, 1), 1
    costs = (1 - np.eye(n_classes)) * rng.integers(3, size=(n_classes, n_classes))
    costs[0, 1] = costs[1, 0] = 1
    loss = multi_hinge(costs) if n_classes > 2 else [hinge(1, 3), reject_hinge(0.2, 0.7)][rng.integers(2)]
    penalty = rng.random(p) * (rng.random(p) < 0.9)
    return X, Problem(sparse.csr_array(X) if rng.random() < 0.3 else X, labels, weights, loss, penalty_weight=penalty)


def whole_matrix(X, problem):
    """Z by its definition."""
    loss, labels = problem.loss, problem.samples.labels[problem.sample]
    scaled = (X[problem.samples.rows[problem.sample]] - problem.design.shift) * problem.design.factor
    signed = np.c_[scaled, np.ones(problem.n_rows)] * loss.signs[labels, None]
    return np.hstack([signed * direction[loss.outputs[problem.hinge], None] for direction in loss.directions])


@pytest.mark.parametrize("seed", range(80))
def test_every_point_has_a_true_certificate(seed, monkeypatch):
    monkeypatch.setattr(engine, "_TINY", np.inf if seed % 2 else 0)
    monkeypatch.setattr(engine, "_FIRST_ENTRIES", 1)
    monkeypatch.setattr(tableau, "_FIRST_EDGES", 2)
    monkeypatch.setattr(tableau, "_FIRST_FREE", 2)
    monkeypatch.setattr(working_set, "_VERY_TALL", 600)
    monkeypatch.setattr(design, "_FREE_COPIES", 0 if seed % 3 else 1 << 20)
    X, problem = random_problem(np.random.default_rng(seed))
    Z, alphas, solver = whole_matrix(X, problem), np.geomspace(1, 1e-3, 12), engine.Engine(problem)
    points = list(solver.solve(alphas))
    assert [point.alpha for point in points] == alphas.tolist()
    if len(X) < 100:
        points += list(exact_joints(solver))[::5]
    assert solver.work["last_resorts"] == 0
    for point in points:
        dual = point.dual.expand(problem.cost)
        assert np.all((dual >= 0) & (dual <= problem.cost))
        assert np.all(np.abs(dual @ Z) <= point.alpha * problem.penalty + 1e-10)
        loss = problem.cost @ np.maximum(problem.offset - Z[:, point.columns] @ point.coefs, 0)
        objective = loss + point.alpha * problem.penalty[point.columns] @ np.abs(point.coefs)
        assert objective == pytest.approx(dual @ problem.offset, abs=1e-8)
        assert objective == pytest.approx(point.objective(point.alpha), abs=1e-9)
