"""The deviance of Tweedie's laws, by which rates are both fitted and measured."""

import numpy as np

from marginwise.support.arrays import Floats


def unit_deviances(observed: Floats, means: Floats | float, power: float) -> Floats:
    """For a variance that grows as this ``power`` of the mean, from 1 to 2. At 2, nothing observed may be 0."""
    if power == 1:
        logs = np.log(np.where(observed > 0, observed, 1.0) / means)
        return np.asarray(2 * (observed * logs - observed + means))
    if power == 2:
        return np.asarray(2 * (observed / means - np.log(observed / means) - 1))
    falling, rising = power - 1, 2 - power
    return np.asarray(
        2 * (observed * means**-falling / falling + means**rising / rising - observed**rising / (falling * rising))
    )


def rates_of(totals: Floats, exposures: Floats) -> Floats:
    """A row with no exposure has no weight, and gets a rate that every law allows."""
    return np.divide(totals, exposures, out=np.ones(totals.shape), where=exposures > 0)


def deviances(totals: Floats, exposures: Floats, rates: Floats | float, power: float) -> Floats:
    """Of each row's total, at these predicted rates. A rate's variance falls as its exposure grows."""
    return exposures * unit_deviances(rates_of(totals, exposures), rates, power)
