"""Taking the luck of the tuning out of measures that were not tuned on.

The bootstrap says how much of the held-out gain in log loss came from picking the best of many candidates. The other
measures lose the matching part of their lead over chance, which is what the same predictions would score on shuffled
rows. A gain in log loss grows as the square of a lead in ranking, and as the gain in Brier score does.
"""

from typing import NamedTuple

import numpy as np

from marginwise.metrics.estimates import Estimate


class Optimism(NamedTuple):
    share: float = 0.0  # of the gain in log loss
    fixed_measure: str | None = None  # one that the threshold was set to reach, however good the ranking is
    n_fixing_rows: float = np.inf  # ... on so many rows of its class

    def of_loss(self, estimate: Estimate, by_chance: float) -> Estimate:
        return _moved(estimate, self.share * max(by_chance - estimate.value, 0.0))

    def of_error(self, estimate: Estimate, by_chance: float) -> Estimate:
        return _moved(estimate, self._share_of_lead * max(by_chance - estimate.value, 0.0))

    def of_class(self, estimates: dict[str, Estimate], by_chance: dict[str, float]) -> dict[str, Estimate]:
        """``by_chance`` is what `chance_values` gives."""
        corrected = dict(estimates)
        for name in estimates.keys() & by_chance.keys():
            value = estimates[name].value
            if name == self.fixed_measure:  # A threshold that just catches k of n rows catches k of n + 1 new ones.
                excess = value / (self.n_fixing_rows + 1)
            else:
                excess = self._share_of_lead * max(value - by_chance[name], 0.0)
            corrected[name] = _moved(estimates[name], -excess)
        return corrected

    @property
    def _share_of_lead(self) -> float:
        return float(1 - np.sqrt(1 - self.share))


def chance_values(positive_share: float, flagged_share: float) -> dict[str, float]:
    return {
        "auc": 0.5,
        "ks": 0.0,
        "average_precision": positive_share,
        "sensitivity": flagged_share,
        "specificity": 1 - flagged_share,
        "ppv": positive_share,
        "npv": 1 - positive_share,
    }


def _moved(estimate: Estimate, shift: float) -> Estimate:
    """The correction is itself uncertain, so the interval only grows."""
    if not estimate.is_defined or not shift:
        return estimate
    low = max(estimate.low + min(shift, 0.0), 0.0)
    high = estimate.high + max(shift, 0.0)
    return Estimate(estimate.value + shift, low, high if estimate.high > 1 else min(high, 1.0))
