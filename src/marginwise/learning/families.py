"""One dictionary and scheme along the penalty, on every fold and on all rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from marginwise.decisions.calibration import Calibration
from marginwise.learning.dictionary import Dictionary, Fit, term_keys, terms_of_keys
from marginwise.learning.objectives import Setting
from marginwise.learning.path import PathTask, certified_fit, follow_path
from marginwise.learning.preparation import Rows, prepare
from marginwise.learning.responses import calibrated, losses_of, predictions_of
from marginwise.learning.tasks import run_on
from marginwise.selection.plans import Plan
from marginwise.support.arrays import Floats, Ints, Labels

#: Calibration has a few parameters only, and learns them from about this many held-out rows at most.
_CALIBRATION_ROWS = 50_000
#: It stands for the penalty of the empty model.
EMPTY_ALPHA = 1e3


def scores_of(dictionary: Dictionary, fits: list[Fit]) -> Floats:
    """(outputs, rows, fits), for fits of one path on the dictionary's rows."""
    keys, places = np.unique(np.concatenate([term_keys(fit.terms) for fit in fits]), return_inverse=True)
    coefs = np.zeros((fits[0].intercepts.size, keys.size, len(fits)))
    owners = np.repeat(np.arange(len(fits)), [len(fit.terms) for fit in fits])
    coefs[:, places, owners] = np.concatenate([fit.coefs for fit in fits]).T
    terms = terms_of_keys(keys)
    if terms.max(initial=0) >> 1 >= len(dictionary):
        dictionary = dictionary.with_groupings(list(fits[0].groupings))
    values = dictionary.values(terms)
    return np.asarray(values.T @ coefs.astype(np.float32) + np.array([fit.intercepts for fit in fits]).T[:, None, :])


@dataclass
class Family:
    """``paths[0]`` is on all rows, and the others are on the plan's draws."""

    rung: str
    setting: Setting
    dictionary: Dictionary
    labels: Labels
    plan: Plan
    panels: list[Ints] | None = None  # for each path, the only columns that it may read
    starts: list[Fit] = field(default_factory=list)  # ... and a fit to start it from
    tasks: list[PathTask] = field(default_factory=list)  # ... and what it is fitted to
    alphas: list[float] = field(default_factory=list)
    paths: list[list[Fit]] = field(default_factory=list)
    #: For each alpha, the scale and shift that undo the penalty's shrinkage, and the held-out loss after them.
    calibrations: list[Calibration] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)

    def _prepare(self, stage: str, n_jobs: int | None) -> None:
        plan = self.plan
        weights = [plan.weights, *(draw.weigh(plan.weights) for draw in plan.draws)]
        rows = [Rows(self.labels, own, plan.blocks) for own in weights]
        preparations = run_on(self.dictionary, prepare, [(self.setting.scheme, own) for own in rows], n_jobs, stage)
        settings = [self.setting] * len(rows)
        if self.panels is not None:
            settings = [replace(self.setting, columns=panel) for panel in self.panels]
        self.tasks = [PathTask(*parts) for parts in zip(settings, rows, preparations, strict=True)]

    def start_from(self, other: "Family", at: int) -> None:
        """Begin at one alpha's fits of a family that has the same factors and scheme."""
        self.starts = [path[at] for path in other.paths]
        self.tasks = [task._replace(setting=self.setting) for task in other.tasks]

    def extend(self, alphas: Floats, n_jobs: int | None) -> None:
        """Follow every path over some more alphas."""
        stage = f"Fitting the {self.rung} dictionary"
        if not self.tasks:
            self._prepare(stage, n_jobs)
        starts: list[Fit | None] = [path[-1] for path in self.paths] or [*self.starts]
        starts = starts or [None] * len(self.tasks)
        tasks = [(task, alphas, start) for task, start in zip(self.tasks, starts, strict=True)]
        stretches = run_on(self.dictionary, follow_path, tasks, n_jobs, stage)
        self.paths = [[*path, *fits] for path, fits in zip(self.paths or [[]] * len(starts), stretches, strict=True)]
        self._calibrate(len(self.alphas))
        self.alphas.extend(alphas.tolist())

    def _held_out(self, alphas: slice) -> tuple[Ints, Floats]:
        """The held-out rows of all draws, and their evidence (kinds, classes, rows, alphas)."""
        draws = self.plan.draws
        step = 1 + sum(draw.test.size for draw in draws) // _CALIBRATION_ROWS
        tested = [draw.test[::step] for draw in draws]
        scores = [
            scores_of(self.dictionary.take(rows), path[alphas])
            for rows, path in zip(tested, self.paths[1:], strict=True)
        ]
        return np.concatenate(tested), self.setting.scheme.evidence(np.concatenate(scores, axis=1))

    def make_exact(self, at: int, n_paths: int, n_jobs: int | None) -> None:
        """Replace the rough fits of the first few paths, at one alpha, by the optima."""
        tasks = [(self.tasks[path], self.alphas[at], self.paths[path][at]) for path in range(n_paths)]
        fits = run_on(self.dictionary, certified_fit, tasks, n_jobs, "Certifying the fit")
        for path, fit in zip(self.paths, fits, strict=False):
            path[at] = fit
        if n_paths > 1:
            rows, evidence = self._held_out(slice(at, at + 1))
            self.calibrations[at] = calibrated(
                self.setting.scheme, evidence[..., 0], self.labels[rows], self.plan.weights[rows]
            )

    def _calibrate(self, first: int) -> None:
        rows, evidence = self._held_out(slice(first, None))
        scheme, labels, weights = self.setting.scheme, self.labels[rows], self.plan.weights[rows]
        for at in range(evidence.shape[-1]):
            own = np.ascontiguousarray(evidence[..., at])
            if not any(len(path[first + at].terms) for path in self.paths):
                own[:] = 0.0  # The intercepts differ between folds, but say nothing.
            calibration = calibrated(scheme, own, labels, weights, self.calibrations[-1] if self.calibrations else None)
            self.calibrations.append(calibration)
            losses = losses_of(scheme, predictions_of(scheme, [calibration], own[..., None]), labels)
            self.losses.append(float(np.average(losses[:, 0], weights=weights)))

    def calibrations_without_draws(self, at: int) -> list[Calibration]:
        """For each draw, the calibration at one alpha from the rows that it does not hold out, if there are any."""
        rows, evidence = self._held_out(slice(at, at + 1))
        calibrations = []
        for draw in self.plan.draws:
            is_other = np.ones(self.labels.size, dtype=np.bool_)
            is_other[draw.test] = False
            kept = np.flatnonzero(is_other[rows] & (self.plan.weights[rows] > 0))
            calibration = self.calibrations[at]
            if kept.size:
                labels, weights = self.labels[rows[kept]], self.plan.weights[rows[kept]]
                calibration = calibrated(self.setting.scheme, evidence[:, :, kept, 0], labels, weights, calibration)
            calibrations.append(calibration)
        return calibrations
