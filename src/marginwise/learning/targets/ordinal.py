"""Ordered classes, with one score and a threshold between each two neighbours: the proportional odds model.

A calibration's biases are minus the thresholds.
"""

from dataclasses import dataclass, replace
from itertools import count
from typing import Self

import numpy as np

from marginwise.decisions.calibration import Calibration
from marginwise.formula import Link, Ordinal
from marginwise.formula.links import level_log_proba
from marginwise.learning.data.rows import Rows
from marginwise.learning.targets.base import Linked, Predicted, Scores, Target
from marginwise.learning.targets.classes import ClassTarget
from marginwise.learning.targets.one_score import OneScoreTarget, each_calibrated
from marginwise.solvers.newton.losses import SmoothLoss
from marginwise.solvers.newton.ordinal import Cumulative, ProportionalOdds, best_thresholds, marginal_thresholds
from marginwise.support.arrays import Floats, Ints, Labels


def _rounded(thresholds: Floats) -> tuple[float, ...]:
    """To two decimals, or to as many as keep each distance between them, and so each class's share, within 2%."""
    for decimals in count(2):
        rounded = thresholds.round(decimals) + 0.0
        if np.allclose(np.diff(rounded), np.diff(thresholds), rtol=0.02, atol=0.0):
            break
    return tuple(rounded.tolist())


@dataclass(frozen=True)
class OrdinalTarget(OneScoreTarget, ClassTarget):
    """It needs the ``order`` of its classes."""

    #: Whether a score for each class competes with it.
    may_be_nominal: bool = False
    #: From `near`. With these thresholds the loss is a sum over any rows.
    frozen: Floats | None = None

    @property
    def _order(self) -> tuple[int, ...]:
        assert self.order is not None
        return self.order

    def _ranks(self, y: Labels) -> Ints:
        return np.argsort(self._order)[y]

    def _thresholds(self, scores: Floats, rows: Rows) -> Floats:
        """The best for these scores."""
        ranks = self._ranks(rows.y)
        start = marginal_thresholds(ranks, rows.shares, self.classes.size) + scores @ rows.shares
        return best_thresholds(scores, ranks, rows.shares, start)

    def other_link(self) -> Target | None:
        if not self.may_be_nominal:
            return None
        return ClassTarget(self.classes, self.scheme, self.costs, shares=self.shares, order=self.order)

    @property
    def description(self) -> dict[str, str]:
        return {"multiclass": "ordinal", "route": "calibrated"}

    @property
    def n_scores(self) -> int:
        return 1

    def responses(self, rows: Rows) -> Floats:
        """The share of the rows in lower classes, less that in higher ones."""
        shares = self.shares[list(self._order)]
        return np.asarray(2 * shares.cumsum() - shares - 1)[self._ranks(rows.y)][None]

    def smooth_loss(self, rows: Rows) -> SmoothLoss:
        if self.frozen is not None:
            return Cumulative.of_ranks(self._ranks(rows.y), rows.shares, self.frozen)
        start = marginal_thresholds(self._ranks(np.arange(self.classes.size)), self.shares, self.classes.size)
        return ProportionalOdds(self._ranks(rows.y), rows.shares, start)

    def near(self, scores: Floats, rows: Rows) -> Self:
        return replace(self, frozen=self._thresholds(scores, rows))

    def best_intercepts(self, scores: Floats, rows: Rows) -> Floats:
        """Any will do, since the thresholds follow. With these the mean score is 0."""
        return -(scores @ rows.shares)

    def _best_biases(self, scores: Floats, rows: Rows) -> Floats:
        return -self._thresholds(scores, rows)

    def predict(self, scores: Floats, calibrations: list[Calibration]) -> Predicted:
        return Predicted(level_log_proba(each_calibrated(scores, calibrations))[np.argsort(self._order)])

    def projection(self, scores: Scores, weights: Floats, temperature: float) -> tuple[SmoothLoss, Floats]:
        own = scores.calibration.slopes * scores.values / temperature
        thresholds = -scores.calibration.biases / temperature
        proba = np.exp(level_log_proba(own - thresholds[:, None]))
        return Cumulative.of_probabilities(proba, weights, thresholds), own

    def projected(self, calibration: Calibration) -> tuple[Target, Calibration]:
        return self, Calibration(np.ones(1), calibration.biases)

    def empty(self, rows: Rows) -> tuple[Target, Calibration, Floats]:
        thresholds = marginal_thresholds(self._ranks(rows.y), rows.shares, self.classes.size)
        return self, Calibration(np.ones(1), -thresholds), np.zeros(1)

    def price_of_a_mention(self, loss: float, n_rows: float, *, is_capped: bool) -> float:
        """As for two classes. Finer levels add to the log loss, but neither to what chance gains nor to the signal."""
        return super().price_of_a_mention(min(loss, np.log(2)), n_rows, is_capped=is_capped)

    def link(self, coefs: Floats, intercepts: Floats, calibration: Calibration) -> Linked:
        slope, link = calibration.slopes[0], Ordinal(self._order, tuple((-calibration.biases).tolist()))
        return Linked(slope * coefs, slope * intercepts, link, self.classes)

    def fitted_link(self, link: Link, scores: Floats, rows: Rows) -> Link:
        return Ordinal(self._order, _rounded(self._thresholds(scores, rows)))

    def score_residuals(self, predicted: Predicted, rows: Rows) -> tuple[Floats, Floats]:
        proba = np.exp(predicted.values[list(self._order), :, 0])
        pulls = 2 * proba.cumsum(axis=0) - proba - 1
        return pulls[self._ranks(rows.y), np.arange(rows.y.size)], (1 - (proba**3).sum(axis=0)) / 3
