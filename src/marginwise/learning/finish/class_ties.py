"""With a score for each class, a term's coefficients are differences from one class. Those that are noise become 0."""

import numpy as np

from marginwise.learning import tuning
from marginwise.solvers.newton.losses import SmoothLoss
from marginwise.support.arrays import Floats


def from_the_middle(coefs: Floats) -> Floats:
    """Only differences between the scores matter, so one score of each term can have 0."""
    return np.asarray(coefs - np.quantile(coefs, 0.5, axis=-1, keepdims=True, method="lower"))


def with_ties(coefs: Floats, features: Floats, loss: SmoothLoss, n_rows: float) -> Floats:
    """Both arrays have the intercepts first. A standard error is that of a coefficient that moves with its intercept.

    That is less than if the other terms moved too, so two coefficients that stand in for each other both stay.
    """
    curvatures = loss.expand(coefs.T @ features).own_curvature.T
    values = features[1:]
    totals = np.maximum(curvatures.sum(axis=0), 1e-300)
    information = n_rows * (values**2 @ curvatures - (values @ curvatures) ** 2 / totals)
    is_noise = coefs[1:] ** 2 * information < tuning.TIE_ERRORS**2
    # A large coefficient has little information where it separates a class, and is no noise.
    is_small = np.abs(coefs[1:]) < tuning.MOST_TIED
    return np.vstack([coefs[0], np.where(is_noise & is_small, 0.0, coefs[1:])])
