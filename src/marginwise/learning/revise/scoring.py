"""The way back from a finished formula to the loss that it was fitted under."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from marginwise.decisions.calibration import Calibration
from marginwise.formula import Formula, Margins, Points
from marginwise.learning.data.options import Options
from marginwise.learning.data.rows import Rows
from marginwise.learning.shorten.refitting import refit
from marginwise.learning.targets.base import Linked, Scores, Target
from marginwise.solvers.newton.losses import Expansion, SmoothLoss, Squared
from marginwise.solvers.newton.signs import Signs
from marginwise.support.arrays import Floats

#: In nats, what the last step of a refit may promise.
_LAST_GAIN = 1e-4


@dataclass(frozen=True)
class Offset:
    """Another loss, of the scores plus some that are held."""

    loss: SmoothLoss
    offsets: Floats

    def expand(self, scores: Floats) -> Expansion:
        return self.loss.expand(self.offsets + scores)

    def best_constants(self) -> Floats:
        return self.loss.best_constants() - self.offsets.mean(axis=1)

    def dual_value(self, gradient: Floats) -> float:
        return self.loss.dual_value(gradient) + float(np.vdot(gradient, self.offsets))


@dataclass(frozen=True)
class Scoring:
    """A target whose scores are a formula's, up to their origin and their unit."""

    target: Target
    calibration: Calibration  # it leaves the scores as they are
    linked: Linked
    options: Options

    @classmethod
    def of(cls, target: Target, rows: Rows, options: Options) -> Self:
        target, calibration, intercepts = target.fitted_to(rows, options).empty(rows)
        return cls(target, calibration, target.link(np.empty((0, intercepts.size)), intercepts, calibration), options)

    @property
    def max_points(self) -> int | None:
        """Of a clinical score, whose lowest total is always 0."""
        return None if self.options.scale is None else self.options.scale.max_points

    def unit(self, formula: Formula) -> float:
        """What the formula's score gains when the target's gains 1."""
        return self.linked.unit / (formula.per_point or 1.0)

    def to_target(self, formula: Formula, scores: Floats) -> Floats:
        at_no_points = formula.link.intercept if isinstance(formula.link, Points) else 0.0
        return (at_no_points + (formula.per_point or 1.0) * scores - self.linked.origin) / self.linked.unit

    def scores(self, formula: Formula, table: Floats) -> Floats:
        """The target's."""
        return self.to_target(formula, formula.scores_of(table))

    def loss(self, formula: Formula, scores: Callable[[], Floats], rows: Rows) -> SmoothLoss:
        """Of the rows' targets, for fits near the formula's scores, which only a few losses ask for.

        The margins of several hinges have no likelihood. They are held near what they are, and then calibrated.
        """
        if isinstance(formula.link, Margins):
            return Squared(scores(), rows.shares)
        return (self.target.near(scores(), rows) if self.target.has_stand_in else self.target).smooth_loss(rows)

    def distance(self, formula: Formula, scores: Floats, rows: Rows) -> SmoothLoss:
        """From these scores of the formula. The targets have no say in it."""
        if isinstance(formula.link, Margins):
            return Squared(scores, rows.shares)
        weights = rows.shares * self.target.exposures(rows)
        return self.target.projection(Scores(scores, self.calibration), weights, 1.0)[0]

    def decimals(self, scores: Floats, rows: Rows) -> int:
        """Of the coefficients, as in the fit."""
        return self.target.decimals(scores, rows) + (0 if self.options.is_shortened else 2)


def best_coefs(loss: SmoothLoss, features: Floats, start: Floats, signs: Signs | None, rows: Rows) -> Floats:
    """The first of the ``features`` is the constant."""
    return refit(loss, features, start, signs, rows.n_rows, _LAST_GAIN / rows.n_rows).coefs


def best_shifts(loss: SmoothLoss, scores: Floats, rows: Rows) -> Floats:
    """What to add to each score for the least loss."""
    constant = np.ones((1, scores.shape[1]))
    return best_coefs(Offset(loss, scores), constant, np.zeros((1, len(scores))), None, rows)[0]
