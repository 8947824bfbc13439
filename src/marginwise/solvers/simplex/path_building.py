"""From the solver's points, in its own columns and units, to a `HingePath` in the caller's."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from marginwise.solvers.simplex.certificate import MAX_GAP, NewtonPoint, Point
from marginwise.solvers.simplex.engine import Engine
from marginwise.solvers.simplex.path import HingePath, Kind, PathDuals
from marginwise.solvers.simplex.problem import Problem
from marginwise.support.arrays import Floats, sum_by


def _in_user_units(problem: Problem, points: Sequence[Point | NewtonPoint]) -> tuple[sparse.csr_array, Floats]:
    """Sparse coefficients and dense intercepts, with a row for each output of each point."""
    owner = np.repeat(np.arange(len(points)), [point.columns.size for point in points])
    direction, feature = np.divmod(np.concatenate([point.columns for point in points]), problem.n_features)
    values = np.concatenate([point.coefs for point in points]) * np.append(problem.design.factor, 1.0)[feature]

    # Each coefficient moves one or two outputs.
    entry, output = problem.loss.directions[direction].nonzero()
    rows = owner[entry] * problem.n_outputs + output
    feature = feature[entry]
    values = values[entry] * problem.loss.directions[direction[entry], output]

    height = len(points) * problem.n_outputs
    is_intercept = feature == problem.n_features - 1
    order = np.flatnonzero(~is_intercept)
    order = order[np.argsort(rows[order] * problem.n_features + feature[order], kind="stable")]
    starts = rows[order].searchsorted(np.arange(height + 1))
    coefs = sparse.csr_array((values[order], feature[order], starts), shape=(height, problem.n_features - 1))
    coefs.sum_duplicates()
    coefs.eliminate_zeros()
    return coefs, sum_by(rows[is_intercept], values[is_intercept], height) - coefs @ problem.design.shift


def build_path(engine: Engine, points: Iterable[Point], kind: Kind) -> HingePath:
    """The path through ``points``, which come from ``engine``."""
    points = list(points)
    problem = engine.problem
    duals = PathDuals(
        duals=[point.dual for point in points],
        cost=problem.cost,
        sample=problem.sample,
        hinge=problem.hinge,
        owner=problem.samples.owner,
        share=problem.samples.share,
        n_samples=problem.samples.rows.size,
        n_hinges=problem.loss.offsets.size,
    )
    return path_through(problem, points, kind, engine.work, duals)


def path_through(
    problem: Problem,
    points: Sequence[Point | NewtonPoint],
    kind: Kind,
    work: Counter[str],
    duals: PathDuals | None = None,
    max_gap: float = MAX_GAP,
) -> HingePath:
    coefs, intercepts = _in_user_units(problem, points)
    if problem.n_outputs > 1:
        coefs = coefs.reshape((len(points), -1)).tocsr()
        intercepts = intercepts.reshape(len(points), -1)
    return HingePath(
        kind,
        alphas=np.array([point.alpha for point in points]),
        losses=np.array([point.loss for point in points]),
        budgets=np.array([point.budget for point in points]),
        bounds=np.array([point.bound for point in points]),
        coefs=coefs,
        intercepts=intercepts,
        n_outputs=problem.n_outputs,
        work={name: work[name] for name in ("pivots", "passes", "refactorizations", "last_resorts")},
        duals=duals,
        max_gap=max_gap,
    )
