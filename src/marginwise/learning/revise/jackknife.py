"""Held-out predictions for a formula whose search is not repeated.

Each fold's formula is the final one after a Newton step towards the fold's own rows. That alone would flatter a formula
whose terms were chosen on the same rows, since a search spends more degrees of freedom than it has coefficients. So the
step is stretched, as far as it takes to give the first formula the held-out loss that its search's own folds had.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq

from marginwise.formula import Formula
from marginwise.formula.terms import term_values
from marginwise.learning import tuning
from marginwise.learning.assess.held_out import joined
from marginwise.learning.data.training import Training
from marginwise.learning.revise.scoring import Scoring, best_shifts
from marginwise.learning.targets.base import Predicted, Target
from marginwise.selection.cv_scores import CvScores
from marginwise.solvers.newton.ridge import newton_step
from marginwise.support.arrays import Floats

_FIRST_STRETCH, _MOST_STRETCH = 4.0, 64.0


class Folds(NamedTuple):
    """A formula, with counterparts that stand for those of a search on each draw, and their held-out rows."""

    formula: Formula
    by_draw: list[Formula]
    predicted: Predicted
    scores: CvScores


@dataclass(frozen=True)
class Jackknife:
    formula: Formula
    target: Target
    training: Training
    steps: list[Floats]  # for each draw, (1 + terms, scores) on the formula's scale

    @classmethod
    def of(cls, formula: Formula, scoring: Scoring, training: Training, moving: Collection[str]) -> Self:
        """The intercept moves, and so do the terms of these names."""
        rows, table = training.rows, training.inputs_of(formula, np.arange(len(training.table)))
        is_moving = np.array([True, *(term.name in moving for term in formula.terms)])
        features = np.vstack([np.ones(len(table)), term_values(formula.terms, formula.inputs, table)])[is_moving]
        scores = scoring.scores(formula, table)
        loss = scoring.loss(formula, lambda: scores, rows)
        scores = scores + best_shifts(loss, scores, rows)[:, None]
        whole, ridge = loss.expand(scores), np.full(len(features), tuning.SHORT_RIDGE / rows.n_rows)
        steps = []
        for draw in range(len(training.plan.draws)):
            gradient = scoring.loss(formula, lambda: scores, training.rows_of(draw)).expand(scores).gradient
            steps.append(np.zeros((is_moving.size, len(scores))))
            steps[-1][is_moving] = newton_step(features, ridge, whole, features @ (gradient - whole.gradient).T)
        return cls(formula, scoring.target, training, [scoring.unit(formula) * step for step in steps])

    def _with_own_link(self, formula: Formula, draw: int) -> Formula:
        rows = self.training.rows_of(draw)
        used = np.flatnonzero(rows.weights > 0)
        scores = formula.scores_of(self.training.inputs_of(formula, used))
        return replace(formula, link=self.target.fitted_link(formula.link, scores, rows.take(used)))

    def stretched(self, stretch: float, *, with_own_links: bool = False) -> Folds:
        """With their own links, the draws' formulas each have their own thresholds or baseline hazard."""
        formula, training, plan = self.formula, self.training, self.training.plan
        by_draw = [
            replace(
                formula,
                intercepts=formula.intercepts + stretch * step[0],
                coefficients=formula.coefficients + stretch * step[1:],
            )
            for step in self.steps
        ]
        if with_own_links:
            by_draw = [self._with_own_link(own, draw) for draw, own in enumerate(by_draw)]
        predicted = joined(
            [self.target.predicted_by(own, table) for own, table in zip(by_draw, self._tables, strict=True)]
        )
        scores = CvScores.of(plan, self.target.row_losses(predicted, training.rows.y[plan.held_out]))
        return Folds(formula, by_draw, predicted, scores)

    @cached_property
    def _tables(self) -> list[Floats]:
        return [self.training.inputs_of(self.formula, draw.test) for draw in self.training.plan.draws]

    def stretch_for(self, loss: float) -> tuple[float, float]:
        """That with which its held-out loss is this one, and how far that is from the loss on its own rows.

        The distance is in standard errors.
        """

        @cache
        def measures(stretch: float) -> list[float]:
            """The first two are the loss and its standard error."""
            return [own.item() for own in self.target.size_measures(self.stretched(stretch).scores).values()]

        def excess(stretch: float) -> float:
            return measures(stretch)[0] - loss

        luck, low, high = -excess(0.0) / max(measures(0.0)[1], 1e-300), 0.0, _FIRST_STRETCH
        if luck <= 0:
            return 0.0, -luck
        while excess(high) < 0 and high < _MOST_STRETCH:
            low, high = high, 2 * high
        return high if excess(high) < 0 else float(brentq(excess, low, high, xtol=0.05 * high)), luck
