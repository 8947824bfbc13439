"""A measured value with its 95% interval."""

from dataclasses import dataclass

import numpy as np

TAILS = (0.025, 0.975)


@dataclass(frozen=True)
class Estimate:
    """A ``value`` with a 95% confidence interval from ``low`` to ``high``."""

    value: float
    low: float
    high: float

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        """Such as ``0.765 (95% CI 0.705 to 0.827)``, with three significant digits in the largest number."""
        if not self.is_defined:
            return "not defined"
        sizes = [abs(number) for number in (self.value, self.low, self.high) if 0 < abs(number) < np.inf]
        decimals = max(2 - int(np.floor(np.log10(max(sizes, default=1.0)))), 0)
        value = f"{self.value:.{decimals}f}"
        if np.isnan(self.low) or np.isnan(self.high):
            return value
        return f"{value} (95% CI {self.low:.{decimals}f} to {self.high:.{decimals}f})"

    @property
    def is_defined(self) -> bool:
        return not np.isnan(self.value)

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(factor * self.value, factor * self.low, factor * self.high)


UNDEFINED = Estimate(np.nan, np.nan, np.nan)


def proportion(successes: float, trials: float) -> Estimate:
    """With the exact interval of Clopper and Pearson. With no trials the value is NaN."""
    from scipy.special import betaincinv  # It is slow to import, and reading a model file does not need it.

    failures = max(trials - successes, 0.0)
    low = betaincinv(successes, failures + 1, TAILS[0]) if successes > 0 else 0.0
    high = betaincinv(successes + 1, failures, TAILS[1]) if failures > 0 else 1.0
    return Estimate(float(successes / trials) if trials else np.nan, float(low), float(high))


def unseen_share(trials: float) -> float:
    """How common a kind of row can be, if none of so many is of that kind."""
    return float(1.0 - TAILS[0] ** (1.0 / trials))


def bounded_mean(mean: float, trials: float, least: float, most: float, standard_error: float = 0.0) -> Estimate:
    """A normal interval within the bounds, widened for a rare extreme that the rows may have missed."""
    unseen = unseen_share(trials)
    low = mean - max(1.96 * standard_error, unseen * (mean - least))
    high = mean + max(1.96 * standard_error, unseen * (most - mean))
    return Estimate(float(mean), float(max(low, least)), float(min(high, most)))
