"""Fitting the problems of a scheme with the hinge squared, and the loss by which such fits are judged.

The hinge's best score is -1 or +1 however likely the class is, so it cannot rank the rows that it gives one label.
The squared hinge's best score is ``2 p - 1``, where p is the class's probability once the costs have weighed it.
"""

import numpy as np

from marginwise.decisions.schemes import Scheme
from marginwise.learning.hinge_fits import Fits, Training, falling_alphas, for_each_problem, hinge_problem
from marginwise.learning.hinge_tasks import Task, hinge_tasks
from marginwise.solvers.simplex import losses
from marginwise.solvers.simplex.path import HingePath
from marginwise.solvers.simplex.path_building import path_through
from marginwise.solvers.squared_hinge import SquaredHingeSolver
from marginwise.support.arrays import Floats, Ints, Matrix

#: A band of rejection that reaches a probability of 0 or 1 has no middle on the scale of odds, so it ends here.
_LEAST_PROBABILITY = 1e-6


def squared_tasks(scheme: Scheme) -> list[Task]:
    """The hinge's tasks, with costs in units of a mean mistake."""
    scheme = Scheme(scheme.kind, scheme.costs.in_unit_scale())
    band = scheme.reject_band() if scheme.kind == "binary" else None
    if band is None:
        return hinge_tasks(scheme)
    return [Task(np.arange(2), _rejecting_between(*band))]


def _rejecting_between(low: float, high: float) -> losses.Loss:
    """A hinge whose square is least at -1/2 and +1/2 where the positive class has these two probabilities."""
    ends = np.clip([low, high], _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    low_odds, high_odds = ends / (1 - ends)
    # Weighing the classes by the middle odds makes the band symmetric, from odds of 1 / spread to spread.
    middle = np.sqrt(low_odds * high_odds)
    spread = np.sqrt(high_odds / low_odds)
    # At weighted odds r the best score is offset * (r - 1) / (r + 1).
    offset = (spread + 1) / (spread - 1) / 2
    costs = np.array([middle, 1.0]) * 2 / (1 + middle) / offset**2
    return losses.hinge(*costs)._replace(offsets=np.array([offset]))


def squared_solver(X: Matrix, training: Training, task: Task) -> SquaredHingeSolver:
    return SquaredHingeSolver(hinge_problem(X, training, task))


def _solve(X: Matrix, training: Training, task: Task, alphas: Floats) -> HingePath:
    solver = squared_solver(X, training, task)
    points = [solver.solve(alpha) for alpha in alphas]
    return path_through(solver.problem, points, "alphas", solver.work)


def fit_squared_grids(trainings: list[Training], alphas: Floats, n_jobs: int | None, stage: str = "") -> list[Fits]:
    paths = for_each_problem(_solve, trainings, squared_tasks(trainings[0].scheme), (alphas,), n_jobs, stage)
    return [Fits.of(some, training.present) for some, training in zip(paths, trainings, strict=True)]


def _extent(X: Matrix, training: Training, task: Task) -> tuple[float, int]:
    solver = squared_solver(X, training, task)
    return solver.top_alpha, solver.problem.samples.rows.size


def squared_alphas(training: Training, count: int, n_jobs: int | None) -> Floats:
    extents = for_each_problem(_extent, [training], squared_tasks(training.scheme), (), n_jobs)[0]
    return falling_alphas(extents, training.X.shape[1], count)


def squared_losses(scheme: Scheme, margins: Floats, labels: Ints) -> Floats:
    """(rows, candidates), from margins (outputs, rows, candidates).

    A score counts as no worse than a sure mistake. For two classes that gives the Brier score, times 4.
    """
    total = np.zeros(margins.shape[1:])
    for at, (sides, loss) in enumerate(squared_tasks(scheme)):
        rows = np.flatnonzero(sides[labels] >= 0)
        side = sides[labels[rows]]
        for hinge, (offset, output) in enumerate(zip(loss.offsets, loss.outputs, strict=True)):
            # Either each task has one output, or one task has them all.
            shortfall = offset - loss.signs[side, None] * margins[at + output, rows]
            sure_mistake = offset * max(2, loss.offsets.size)
            total[rows] += loss.costs[side, hinge, None] * shortfall.clip(0.0, sure_mistake) ** 2
    return total
