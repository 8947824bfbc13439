"""The few things that a path of fits does differently for classes and for a numeric target.

*Predictions* are the classes' log probabilities, or the one standardized number, with that axis first.
"""

from typing import TypeAlias

import numpy as np

from marginwise.decisions.calibration import Calibration, calibrate, log_proba_of
from marginwise.decisions.schemes import Scheme
from marginwise.learning.numeric import NumericScheme
from marginwise.support.arrays import Floats, Labels

AnyScheme: TypeAlias = Scheme | NumericScheme


def indicators(labels: Labels, n_classes: int) -> Floats:
    """(classes, rows)."""
    return np.asarray(labels == np.arange(n_classes)[:, None], dtype=np.float64)


def responses(scheme: AnyScheme, labels: Labels, weights: Floats) -> Floats:
    """(outputs, rows): what each row asks of a model that has no terms, up to a constant."""
    if isinstance(scheme, NumericScheme):
        return scheme.pulls(labels - scheme.best_constant(labels, weights))[None]
    targets = indicators(labels, scheme.n_classes)
    return targets[1:] if len(targets) == 2 else targets


def calibrated(
    scheme: AnyScheme, evidence: Floats, labels: Labels, weights: Floats, start: Calibration | None = None
) -> Calibration:
    if isinstance(scheme, NumericScheme):
        return scheme.calibrate(evidence[0, 0], labels, weights)
    return calibrate(evidence, labels, weights, start)


def predictions_of(scheme: AnyScheme, calibrations: list[Calibration], evidence: Floats) -> Floats:
    """(outputs, rows, candidates), with a calibration for each candidate."""
    if isinstance(scheme, NumericScheme):
        slopes, biases = np.array([[one.slopes[0], one.biases[0]] for one in calibrations]).T
        return np.asarray(slopes * evidence[0] + biases)
    return log_proba_of(calibrations, evidence)


def losses_of(scheme: AnyScheme, predictions: Floats, labels: Labels) -> Floats:
    """(rows, candidates)."""
    if isinstance(scheme, NumericScheme):
        return scheme.row_losses(labels[:, None] - predictions[0])
    return np.asarray(-predictions[labels, np.arange(labels.size)])
