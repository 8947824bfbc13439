"""Holding coefficients to one sign."""

from typing import NamedTuple

import numpy as np

from marginwise.support.arrays import Floats


class Signs(NamedTuple):
    """For each feature the bounds on its coefficients, each of which is 0 or infinite."""

    low: Floats
    high: Floats

    @classmethod
    def free(cls, size: int) -> "Signs":
        return cls(np.full(size, -np.inf), np.full(size, np.inf))

    def after_intercept(self) -> "Signs":
        return Signs(np.append(-np.inf, self.low), np.append(np.inf, self.high))


def within(signs: Signs | None, coefs: Floats) -> Floats:
    """Coefficients (features, outputs) with 0 in place of those of a barred sign."""
    return coefs if signs is None else coefs.clip(signs.low[:, None], signs.high[:, None])


def usable_slopes(signs: Signs | None, slopes: Floats) -> Floats:
    """The loss's slopes, with 0 in place of those that lead a coefficient towards a barred sign."""
    return slopes if signs is None else -within(signs, -slopes)
