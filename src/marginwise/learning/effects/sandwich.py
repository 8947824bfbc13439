"""The covariance of an unpenalized fit's coefficients, whether or not its loss is the likelihood."""

import numpy as np
from scipy.linalg import eigh

from marginwise.learning import tuning
from marginwise.learning.data.rows import Rows
from marginwise.learning.effects.controls import orthonormal_basis
from marginwise.learning.targets.base import Target
from marginwise.solvers.newton.elastic_net import Iterate
from marginwise.solvers.newton.losses import SmoothLoss
from marginwise.support.arrays import Floats, Ints, sum_by
from marginwise.support.parallel import checkpoint

#: In the differences for the Hessian, no score moves by more than this.
_STEP = 0.01
_MOST_LEVERAGE = 0.9


def _hessian(loss: SmoothLoss, features: Floats, scores: Floats) -> Floats:
    """In the flattened coefficients (features, outputs), from central differences of the gradient.

    A loss's own curvature only steers Newton's steps. It may be a bound, or leave out what its rows share, such as a
    baseline hazard.
    """
    lines = []
    for feature in features:
        checkpoint()
        length = _STEP / max(np.abs(feature).max(), 1.0)
        for output in np.eye(len(scores)):
            move = length * np.outer(output, feature)
            change = loss.expand(scores + move).gradient - loss.expand(scores - move).gradient
            lines.append((features @ change.T).ravel() / (2 * length))
    sizes, directions = np.linalg.eigh((np.array(lines) + np.array(lines).T) / 2)
    return np.asarray((directions * np.maximum(sizes, 0.0)) @ directions.T)


def covariance(target: Target, rows: Rows, features: Floats, fit: Iterate, n_wanted: int, units: Ints) -> Floats:
    """Of the coefficients of the last ``n_wanted`` features: the HC3 sandwich, summed within the ``units``.

    In no direction is it less than the model's own, since the sandwich is too small where a few rows are fitted well.
    """
    gradient, size, n_rows = fit.expansion.gradient, n_wanted * len(fit.scores), rows.n_rows
    hessian, dispersion = (
        _hessian(target.smooth_loss(rows), features, fit.scores),
        target.dispersion(fit.expansion, rows),
    )
    inverse = np.linalg.inv(hessian + tuning.SHORT_RIDGE / n_rows * np.eye(len(hessian)))[-size:]
    weighted = features * np.sqrt(fit.expansion.own_curvature.sum(axis=0))
    leverages = np.minimum((orthonormal_basis(weighted) ** 2).sum(axis=0), _MOST_LEVERAGE)
    moves = (own.T @ features for own in inverse.reshape(size, len(features), len(gradient)))
    of_rows = (target.influences(fit.scores, gradient, own, rows) / (1 - leverages) for own in moves)
    influences = np.array([sum_by(units, own) for own in of_rows])
    n_units = np.unique(units).size
    sandwich = influences @ influences.T * n_units / max(n_units - 1, 1)
    of_model = max(dispersion, tuning.LEAST_NOISE**4) / n_rows * inverse[:, -size:]
    ratios, directions = eigh(sandwich, of_model)
    roots = of_model @ directions * np.sqrt(np.maximum(ratios, 1.0))
    return np.asarray(roots @ roots.T)
