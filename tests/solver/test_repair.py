"""A wrong point is never returned: the tests damage the simplex and watch what comes out."""

import numpy as np
import pytest

from marginwise import hinge_path
from marginwise.solvers.simplex import CertificateError, engine, highs
from marginwise.solvers.simplex.compiled import simplex
from tests.oracles import awkward_data, hinge_optimum


def damage_batches(monkeypatch, damage):
    """Only the main loop's plain form looks `simplex.optimize` up anew."""
    optimize = simplex.optimize

    def damaged(state, pivoting, candidates, *others):
        result = optimize(state, pivoting, candidates, *others)
        if candidates.alphas.size > 1:  # The others are for the model with only an intercept.
            damage(state, candidates)
        return result

    monkeypatch.setattr(engine, "_TINY", np.inf)
    monkeypatch.setattr(simplex, "optimize", damaged)


def shrink(array):
    with np.errstate(all="ignore"):  # Part of it is not yet written.
        array *= 0.999


def test_drift_is_repaired_by_refactorizing(monkeypatch):
    calls = iter(range(1000))

    def drift(state, candidates):
        if next(calls) == 0:
            moves = state.moves[: state.n_edges, : state.n_free]
            moves *= 1 + 1e-4 * np.random.default_rng(0).standard_normal(moves.shape)

    damage_batches(monkeypatch, drift)
    X, y = awkward_data("tall", 0)
    path = hinge_path(X, y, np.geomspace(0.2, 0.01, 10))
    assert path.work["refactorizations"] > 0
    assert path.work["last_resorts"] == 0
    assert path.objectives[-1] == pytest.approx(hinge_optimum(X, y, 0.01), abs=1e-8)


@pytest.mark.parametrize("part", ["coefs", "duals"])
def test_highs_is_the_last_resort(monkeypatch, part):
    damage_batches(
        monkeypatch, lambda state, candidates: shrink(candidates.coefs.values if part == "coefs" else candidates.duals)
    )
    X, y = awkward_data("wide", 0)
    path = hinge_path(X, y, [0.05])
    assert path.work["last_resorts"] == 1
    assert path.objectives[0] == pytest.approx(hinge_optimum(X, y, 0.05), abs=1e-8)


def test_a_point_that_nothing_repairs_raises(monkeypatch):
    damage_batches(monkeypatch, lambda state, candidates: shrink(candidates.coefs.values))
    solve = highs._solve_on
    monkeypatch.setattr(highs, "_solve_on", lambda *args: tuple(0.999 * part for part in solve(*args)))
    with pytest.raises(CertificateError, match="proved optimal"):
        hinge_path(*awkward_data("tall", 0), [0.05])


def test_joints_that_tracing_misses_are_found(monkeypatch):
    X, y = awkward_data("separable", 0)
    whole = hinge_path(X, y)

    def every_tenth(self, start, floor):
        yield from self.solve(np.r_[start, 0.999 * whole.alphas[::10], 0.0])

    monkeypatch.setattr(engine.Engine, "trace", every_tenth)
    mended = hinge_path(X, y)
    np.testing.assert_allclose(mended.budgets, whole.budgets, atol=1e-8)
    np.testing.assert_allclose(mended.alphas, whole.alphas, atol=1e-8)
