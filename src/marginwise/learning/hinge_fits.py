"""Fitting all the hinge problems of a scheme, along a grid or at one point."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from marginwise.decisions.schemes import Scheme
from marginwise.learning.hinge_tasks import Task, hinge_tasks
from marginwise.solvers.simplex.certificate import Point
from marginwise.solvers.simplex.engine import Engine
from marginwise.solvers.simplex.joints import alpha_bound, point_at_budget
from marginwise.solvers.simplex.path import HingePath, Kind
from marginwise.solvers.simplex.path_building import build_path
from marginwise.solvers.simplex.problem import Problem
from marginwise.support.arrays import Floats, Ints, Mask, Matrix, sum_by
from marginwise.support.parallel import run_all


class Training(NamedTuple):
    """Everything that defines a fit but its penalty. A fold is the same data with other weights."""

    X: Matrix
    labels: Ints
    weights: Floats
    scheme: Scheme
    standardize: bool = True
    penalty_weight: Floats | None = None

    def apart(self) -> tuple[Matrix, "Training"]:
        """X and the rest. As an argument of its own, X is not sent again with each task."""
        return self.X, self._replace(X=None)

    @property
    def present(self) -> Mask:
        return sum_by(self.labels, self.weights, self.scheme.n_classes) > 0


@dataclass(frozen=True)
class Fits:
    """Linear margins for several candidates."""

    alphas: Floats
    coefs: Any  # sparse, with the outputs of a candidate in consecutive rows
    intercepts: Floats  # (candidates, outputs)
    objectives: Floats  # (candidates, problems)
    present: Mask
    paths: list[HingePath]  # one per problem
    gap: float  # the largest

    @classmethod
    def of(cls, paths: list[HingePath], present: Mask, picks: Sequence[Ints] | None = None) -> "Fits":
        """Combine the paths, with candidate ``i`` made of point ``picks[problem][i]`` of each."""
        picks = picks or [np.arange(len(path)) for path in paths]
        intercepts = np.column_stack([path.intercepts[at] for path, at in zip(paths, picks, strict=True)])
        coefs = sparse.hstack([path.coefs[at] for path, at in zip(paths, picks, strict=True)])
        alphas = np.max([path.alphas[at] for path, at in zip(paths, picks, strict=True)], axis=0)
        objectives = np.column_stack(
            [
                path.losses[at] + (path.kind != "budgets") * alphas * path.budgets[at]
                for path, at in zip(paths, picks, strict=True)
            ]
        )
        return cls(
            alphas,
            coefs.reshape(intercepts.size, -1).tocsr(),
            intercepts,
            objectives,
            present,
            paths,
            max(float(path.gaps.max()) for path in paths),
        )

    def coef(self, candidate: int) -> Floats:
        """(outputs, features)."""
        outputs = self.intercepts.shape[1]
        return np.asarray(self.coefs[candidate * outputs : (candidate + 1) * outputs].toarray())

    def support(self) -> Any:
        """Sparse (candidates, features): the largest size of each feature's coefficients."""
        outputs = self.intercepts.shape[1]
        support = abs(self.coefs[::outputs])
        for output in range(1, outputs):
            support = support.maximum(abs(self.coefs[output::outputs]))
        return support

    def n_features(self) -> Ints:
        return np.diff(self.support().indptr).astype(np.int64)

    @cached_property
    def used(self) -> Ints:
        """The features that any candidate reads."""
        return np.unique(self.coefs.indices).astype(np.int64)

    @cached_property
    def _dense(self) -> Floats:
        """(outputs, used features, candidates)."""
        dense = self.coefs[:, self.used].toarray().reshape(*self.intercepts.shape, self.used.size)
        return np.ascontiguousarray(dense.transpose(1, 2, 0))

    def margins(self, X_used: Matrix) -> Floats:
        """(outputs, rows, candidates), from the `used` columns of X."""
        return np.stack([X_used @ coefs for coefs in self._dense]) + self.intercepts.T[:, None, :]

    def with_tail(self, start: int, last: "Fits") -> "Fits":
        """These candidates, with each from ``start`` on replaced by the only one of ``last``."""
        repeats = self.alphas.size - start
        return replace(
            self,
            alphas=np.r_[self.alphas[:start], np.repeat(last.alphas, repeats)],
            coefs=sparse.vstack([self.coefs[: start * self.intercepts.shape[1]]] + [last.coefs] * repeats, "csr"),
            intercepts=np.r_[self.intercepts[:start], np.repeat(last.intercepts, repeats, axis=0)],
            objectives=np.r_[self.objectives[:start], np.repeat(last.objectives, repeats, axis=0)],
            gap=max(self.gap, last.gap),
        )


def _problem(X: Matrix, training: Training, task: Task) -> Problem:
    labels = task.sides[training.labels]
    weights = np.where(labels >= 0, training.weights, 0.0)
    if not (weights * task.loss.costs.sum(axis=1)[labels]).any():
        # No row bears on this problem. Two identical rows of opposite classes give it an empty model.
        X, labels, weights = sparse.csr_array((2, X.shape[1])), np.arange(2), np.ones(2)
        task = task._replace(loss=task.loss._replace(costs=np.ones_like(task.loss.costs)))
    return Problem(
        X, labels, weights, task.loss, standardize=training.standardize, penalty_weight=training.penalty_weight
    )


def _solve(
    X: Matrix, training: Training, task: Task, walk: Callable[[Engine], Iterator[Point]], kind: Kind
) -> HingePath:
    engine = Engine(_problem(X, training, task))
    return build_path(engine, walk(engine), kind)


def _for_each_problem(
    function: Callable[..., Any], trainings: list[Training], extra: tuple[Any, ...], n_jobs: int | None, stage: str
) -> list[list[Any]]:
    tasks = hinge_tasks(trainings[0].scheme)
    calls = [(*one.apart(), task, *extra) for one in trainings for task in tasks]
    results = run_all(function, calls, n_jobs, stage)
    return [results[start : start + len(tasks)] for start in range(0, len(results), len(tasks))]


def solve_paths(
    trainings: list[Training],
    walk: Callable[[Engine], Iterator[Point]],
    kind: Kind,
    n_jobs: int | None,
    stage: str = "",
) -> list[list[HingePath]]:
    """For each training and each of its problems, the points that ``walk`` yields."""
    return _for_each_problem(_solve, trainings, (walk, kind), n_jobs, stage)


def fit_grids(trainings: list[Training], alphas: Floats, n_jobs: int | None, stage: str = "") -> list[Fits]:
    paths = solve_paths(trainings, lambda engine: engine.solve(alphas), "alphas", n_jobs, stage)
    return [Fits.of(some, training.present) for some, training in zip(paths, trainings, strict=True)]


def fit_alpha(training: Training, alpha: float, n_jobs: int | None) -> Fits:
    def walk(engine: Engine) -> Iterator[Point]:
        # A few steps down from the empty model keep the working sets small, and are faster than one leap.
        top = alpha_bound(engine.problem)
        steps = top * 0.6 ** np.arange(1, 16)
        *_, point = engine.solve(np.r_[steps[steps > 1.2 * alpha], alpha])
        yield point

    return Fits.of(solve_paths([training], walk, "alphas", n_jobs)[0], training.present)


def fit_budget(training: Training, budget: float, n_jobs: int | None) -> Fits:
    paths = solve_paths([training], lambda engine: iter([point_at_budget(engine, budget)]), "budgets", n_jobs)
    return Fits.of(paths[0], training.present)


def _extent(X: Matrix, training: Training, task: Task) -> tuple[float, int]:
    problem = _problem(X, training, task)
    return alpha_bound(problem), problem.samples.rows.size


def top_alpha(training: Training, n_jobs: int | None) -> tuple[float, int]:
    """An alpha at which every problem has the empty model, and the most distinct rows that one has."""
    bounds, rows = zip(*_for_each_problem(_extent, [training], (), n_jobs, "")[0], strict=True)
    # At the bound itself the empty model may tie with the next. With no signal at all, any alpha will do.
    return (1.001 * max(bounds) if max(bounds) > 1e-14 else 1.0), max(rows)


def default_alphas(training: Training, count: int, n_jobs: int | None) -> Floats:
    """From the empty model down to a hundredth of its alpha, or a thousandth on tall data."""
    top, rows = top_alpha(training, n_jobs)
    return np.geomspace(top, top / (1000 if rows > training.X.shape[1] else 100), count)
