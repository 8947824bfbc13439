"""Keeping later rows out of the fits that are judged on them.

A draw's fit is calibrated on the rows that the other draws hold out. In cross-validation those are its own training
rows. In time they include later ones, from which it would learn how common each class is going to be, or how large
the number. So its intercepts are set again, from its own rows.
"""

from dataclasses import replace

import numpy as np

from marginwise.decisions.calibration import log_softmax
from marginwise.learning.frontier import Frontier
from marginwise.learning.numeric import NumericScheme
from marginwise.learning.reference import Model, outcomes
from marginwise.selection.plans import Plan
from marginwise.support.arrays import Floats, Labels, sum_by

_SAMPLE_ROWS = 5000
_STEPS = 20


def _shifts(log_proba: Floats, row_shares: Floats, class_shares: Floats) -> Floats:
    """(classes, models): what to add to log probabilities (classes, rows, models) for these mean probabilities."""
    shifts = np.zeros((len(log_proba), log_proba.shape[2]))
    for _ in range(_STEPS):
        proba = np.exp(log_softmax(log_proba + shifts[:, None]))
        shortfall = class_shares[:, None] - row_shares @ proba
        curvature = row_shares @ (proba * (1 - proba)) + 1e-12
        # All classes move at once, so half a step of each is Newton's step for two.
        shifts += np.clip(shortfall / curvature, -1.0, 1.0) / 2
    return shifts


def _shifted(model: Model, shift: Floats) -> Model:
    return replace(model, calibration=replace(model.calibration, biases=model.calibration.biases + shift))


def with_own_intercepts(frontier: Frontier, plan: Plan, labels: Labels) -> Frontier:
    """Each draw's models get the intercepts that suit its training rows alone."""
    by_draw = []
    for draw, models in zip(plan.draws, frontier.by_draw, strict=True):
        weights = draw.weigh(plan.weights)
        rows = np.flatnonzero(weights > 0)
        rows = rows[:: 1 + rows.size // _SAMPLE_ROWS]
        predictions, _ = outcomes(models, frontier.dictionary.take(rows))
        row_shares, scheme = weights[rows] / weights[rows].sum(), models[0].scheme
        if isinstance(scheme, NumericScheme):
            shifts = np.array([[scheme.best_constant(labels[rows] - own, row_shares) for own in predictions[0].T]])
        else:
            shifts = _shifts(predictions, row_shares, sum_by(labels[rows], row_shares, len(predictions)))
        by_draw.append([_shifted(model, shift) for model, shift in zip(models, shifts.T, strict=True)])
    return replace(frontier, by_draw=by_draw)
