"""The best coefficients for a few given terms."""

import numpy as np

from marginwise.learning import tuning
from marginwise.solvers.newton.elastic_net import Iterate, Penalty, minimise
from marginwise.solvers.newton.hessians import HessianCache, Values
from marginwise.solvers.newton.losses import SmoothLoss
from marginwise.solvers.newton.ridge import minimise_with_ridge
from marginwise.solvers.newton.signs import Signs, within
from marginwise.support.arrays import Floats


def refit(
    loss: SmoothLoss, features: Values, start: Floats, signs: Signs | None, n_rows: float, tolerance: float
) -> Iterate:
    """The first of the ``features`` is the constant, and the ``signs`` are for all of them."""
    ridge = np.append(0.0, np.full(len(features) - 1, tuning.SHORT_RIDGE / n_rows))
    iterate = Iterate.at(within(signs, start), features, loss)
    if signs is None:
        return minimise_with_ridge(loss, features, ridge, iterate, tolerance)
    penalty = Penalty(np.zeros(ridge.size), ridge, signs)
    return minimise(loss, features, penalty, iterate, tolerance, HessianCache())
