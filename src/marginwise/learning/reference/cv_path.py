"""One dictionary and one variant of the target along the penalty, on all rows and on every fold."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from marginwise.decisions.calibration import Calibration
from marginwise.learning import tuning
from marginwise.learning.data.options import DictionaryName
from marginwise.learning.prepare import Problem
from marginwise.learning.reference.model import Model, predicted_by
from marginwise.learning.reference.path import PathState, PathTask, certified_fit, gradient_at
from marginwise.learning.targets.base import Predicted, Target
from marginwise.learning.terms.combinations import propose, strongest_columns
from marginwise.learning.terms.dictionary import Dictionary, Fit
from marginwise.learning.terms.learned import learn_columns
from marginwise.learning.terms.tasks import run_on
from marginwise.selection.cv_scores import CvScores, assess
from marginwise.support.arrays import Floats, Ints, Labels
from marginwise.support.parallel import run_all
from marginwise.support.sampling import at_most

#: Calibration has a few parameters only, and learns them from about this many held-out rows at most.
_CALIBRATION_ROWS = 50_000


class Point(NamedTuple):
    """The path at one alpha."""

    alpha: float
    fits: list[Fit]  # on all rows, and then on each of the plan's draws
    calibration: Calibration  # the scale and shift that undo the penalty's shrinkage
    scores: CvScores  # of the calibrated fits on their held-out rows

    @property
    def loss(self) -> float:
        return self.scores.criterion.item()


def named_losses(target: Target, predicted: Predicted, y: Labels) -> dict[str, Floats]:
    return {**target.row_losses(predicted, y), "chance": target.chance_losses(predicted, y)}


@dataclass(frozen=True)
class CvPath:
    problem: Problem
    name: DictionaryName
    dictionary: Dictionary
    tasks: list[PathTask]  # on all rows, and then on each draw
    starts: list[Fit] | None = None  # for each task, where its first fit starts from
    points: tuple[Point, ...] = ()
    #: For each task, the solver at the last point, with its working set and its Hessian. Going on changes them.
    states: list[PathState] | None = None

    @classmethod
    def of(cls, problem: Problem, name: DictionaryName, target: Target, columns: Ints | None = None) -> "CvPath":
        """With no points yet, and no pairs of columns. It may read only these ``columns``."""
        name = "additive" if name == "pairwise" else name
        training, blocks = problem.training, problem.training.plan.blocks
        each_rows = [training.rows_of(draw) for draw in training.draws]
        path = cls(problem, name, problem.linear if name == "linear" else problem.additive, [])
        learned = run_on(
            path.dictionary, learn_columns, [(target, rows, blocks) for rows in each_rows], problem.n_jobs, path._stage
        )
        # A fit that will not be shortened stays a plain lasso, and so does one on the simplex.
        ridge, relief = tuning.SLIGHT_RIDGE, 0.0
        if problem.options.is_shortened and not target.needs_simplex:
            ridge, relief = tuning.ridge(problem.crowding), tuning.relief(problem.crowding)
        tasks = [
            PathTask(target, rows, blocks, own, ridge, columns=columns, relief=relief)
            for rows, own in zip(each_rows, learned, strict=True)
        ]
        return replace(path, tasks=tasks)

    def with_pairs(self, at: int) -> "CvPath":
        """A new path, on which products and combinations join the fits at one alpha of this one.

        Each task screens its own combinations, on what its best fit so far leaves unexplained.
        """
        best, problem = self.points[int(np.argmin(self.losses))], self.problem
        at_best = [(task, best.alpha, fit) for task, fit in zip(self.tasks, best.fits, strict=True)]
        gradients = run_on(self.dictionary, gradient_at, at_best, problem.n_jobs, self._stage)
        columns = [strongest_columns(self.dictionary, fit, task.learned.has_codes) for task, _, fit in at_best]
        by_task = propose(self.dictionary, problem.training.table, columns, gradients)
        proposals = sorted({proposal for own in by_task for proposal in own})
        dictionary, n_columns = problem.with_combinations(proposals), len(problem.table.columns)
        tasks = [
            task._replace(has_products=True, combinations=tuple(n_columns + proposals.index(one) for one in own))
            for task, own in zip(self.tasks, by_task, strict=True)
        ]
        n_factors, n_new = len(self.dictionary), len(dictionary) - len(self.dictionary)
        starts = [fit._replace(terms=fit.terms.renumbered(n_factors, n_new)) for fit in self.points[at].fits]
        return CvPath(problem, "pairwise", dictionary, tasks, starts)

    def on_panels(self, panels: list[Ints]) -> "CvPath":
        """A new path, on which each task may read only its own columns."""
        tasks = [task._replace(columns=panel) for task, panel in zip(self.tasks, panels, strict=True)]
        return CvPath(self.problem, self.name, self.dictionary, tasks)

    @property
    def target(self) -> Target:
        return self.tasks[0].target

    @property
    def losses(self) -> list[float]:
        return [point.loss for point in self.points]

    @property
    def _stage(self) -> str:
        return f"Fitting the {self.name} dictionary"

    def extended(self, alphas: Floats) -> "CvPath":
        """The solvers' states are too large to send anywhere, so this runs on threads."""
        starts = self.points[-1].fits if self.points else self.starts

        def follow(at: int) -> tuple[PathState, list[Fit]]:
            if self.states is None:
                state = PathState(
                    self.dictionary, self.tasks[at], None if starts is None else starts[at], is_exact=False
                )
            else:
                state = self.states[at]
            return state, [state.rough_fit(alpha) for alpha in alphas]

        results = run_all(
            follow, [(at,) for at in range(len(self.tasks))], self.problem.n_jobs, self._stage, local=True
        )
        states, stretches = [state for state, _ in results], [fits for _, fits in results]
        held_out, points = self._held_out_scores(stretches), list(self.points)
        for at, alpha in enumerate(alphas.tolist()):
            fits = [stretch[at] for stretch in stretches]
            points.append(self._point(alpha, fits, held_out[..., at], points[-1].calibration if points else None))
        return replace(self, points=tuple(points), states=states)

    def ended(self) -> "CvPath":
        return replace(self, states=None)

    def certified(self, at: int, *, on_draws: bool) -> "CvPath":
        """With the optimum on all rows in place of the rough fit at one alpha, and perhaps the draws' optima too."""
        point, n_tasks = self.points[at], len(self.tasks) if on_draws else 1
        tasks = [(task, point.alpha, fit) for task, fit in zip(self.tasks[:n_tasks], point.fits, strict=False)]
        fits = run_on(self.dictionary, certified_fit, tasks, self.problem.n_jobs, "Certifying the fit")
        point = point._replace(fits=fits + point.fits[n_tasks:])
        if on_draws:
            point = self._point(point.alpha, fits, self._held_out_scores([[fit] for fit in fits])[..., 0], None)
        return self.with_point(at, point)

    def with_point(self, at: int, point: Point) -> "CvPath":
        return replace(self, points=(*self.points[:at], point, *self.points[at + 1 :]))

    def _held_out_scores(self, fits_by_task: list[list[Fit]]) -> Floats:
        """(outputs, the plan's held-out rows, fits)."""
        draws = zip(self.problem.training.plan.draws, fits_by_task[1:], strict=True)
        return np.concatenate([self.dictionary.take(draw.test).scores(fits) for draw, fits in draws], axis=1)

    def _calibration(self, scores: Floats, places: Ints, start: Calibration | None) -> Calibration:
        """From some places among the held-out rows."""
        training, places = self.problem.training, at_most(places, _CALIBRATION_ROWS)
        return self.target.calibrate(scores[:, places], training.rows.take(training.plan.held_out[places]), start)

    def _point(self, alpha: float, fits: list[Fit], scores: Floats, start: Calibration | None) -> Point:
        plan = self.problem.training.plan
        if not any(len(fit.terms) for fit in fits):
            scores = np.zeros(scores.shape)  # The intercepts differ between folds, but say nothing.
        calibration = self._calibration(scores, np.arange(plan.held_out.size), start)
        predicted = self.target.predict(scores[..., None], [calibration])
        losses = named_losses(self.target, predicted, self.problem.training.rows.y[plan.held_out])
        return Point(alpha, fits, calibration, CvScores.of(plan, losses))

    def cv_scores(self) -> CvScores:
        """With a candidate for each point. A penalty's criterion also needs the losses on the fits' own rows."""
        training = self.problem.training
        if not training.plan.is_penalty:
            return reduce(CvScores.concat, [point.scores for point in self.points])

        def measure(draw: int | None, rows: Ints) -> dict[str, Floats]:
            task = 0 if draw is None else draw + 1
            models = [Model([point.fits[task]], self.target, point.calibration) for point in self.points]
            return named_losses(self.target, predicted_by(models, self.dictionary.take(rows)), training.rows.y[rows])

        return assess(training.plan, measure, self.problem.n_jobs)

    def models_of_draws(self, at: int) -> list[Model]:
        """Each draw's fit at one alpha, which has learned nothing from the rows that the draw holds out.

        Its scale comes from the rows that only other draws hold out, if there are any. In time those include later
        rows, which know how common each class is going to be. So its intercepts come from its own training rows.
        """
        point, training = self.points[at], self.problem.training
        plan, scores = training.plan, self._held_out_scores([[fit] for fit in point.fits])[..., 0]
        models = []
        for draw, fit, task in zip(plan.draws, point.fits[1:], self.tasks[1:], strict=True):
            others = np.flatnonzero(~np.isin(plan.held_out, draw.test) & (plan.weights[plan.held_out] > 0))
            calibration = self._calibration(scores, others, point.calibration) if others.size else point.calibration
            own = at_most(np.flatnonzero(task.rows.weights > 0), _CALIBRATION_ROWS)
            models.append(
                Model([fit], self.target, calibration).recentred(self.dictionary.take(own), task.rows.take(own))
            )
        return models
