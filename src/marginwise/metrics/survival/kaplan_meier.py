"""The Kaplan-Meier estimator, of the event or of censoring, with each row's influence on it.

Where an event and a censoring have the same time, the event comes first.
"""

import numpy as np

from marginwise.metrics.statistics import Statistic
from marginwise.metrics.survival.rows import SurvivalRows
from marginwise.support.arrays import Floats, Mask, sum_by, trial_count


def tail_sums(values: Floats) -> Floats:
    """The sum from each place to the end."""
    return values[::-1].cumsum()[::-1]


class KaplanMeier:
    def __init__(self, time: Floats, weights: Floats, fails: Mask, leaves_first: Mask | bool = False) -> None:
        """A row that ``leaves_first`` is no longer at risk at its own time."""
        self.times, self._places = np.unique(time, return_inverse=True)
        self._weights, self._fails = weights, fails
        self._n_times_at_risk = self._places + 1 - leaves_first
        failing = sum_by(self._places, weights * fails)
        # Summed by itself and not as a difference, so that it is exactly 0 when nobody is left.
        self._surviving = tail_sums(sum_by(self._n_times_at_risk - fails, weights, self.times.size + 1))[1:]
        self._hazards = np.divide(failing, failing + self._surviving, out=np.zeros(failing.size), where=failing > 0)
        self._survival = np.r_[1.0, np.cumprod(1 - self._hazards)]

    @classmethod
    def of_events(cls, rows: SurvivalRows) -> "KaplanMeier":
        return cls(rows.time, rows.weights, rows.event)

    @classmethod
    def of_censoring(cls, rows: SurvivalRows) -> "KaplanMeier":
        """Rows that are followed to the very end do not count as lost, so that it never reaches 0."""
        return cls(rows.time, rows.weights, ~rows.event & (rows.time < rows.time.max()), rows.event)

    def at(self, times: Floats) -> Floats:
        return self._survival[self.times.searchsorted(times, side="right")]

    def influence(self, times: Floats, slopes: Floats) -> Floats:
        """Each row's influence on a measure that has these ``slopes`` in minus the log of the curve at ``times``."""
        n_passed = self.times.searchsorted(times, side="right")
        later_slopes = tail_sums(sum_by(n_passed, slopes, self.times.size + 1))[1:]
        jumps = np.divide(later_slopes, self._surviving, out=np.zeros(self.times.size), where=self._surviving > 0)
        compensator = np.r_[0.0, np.cumsum(jumps * self._hazards)]
        return self._weights * (self._fails * jumps[self._places] - compensator[self._n_times_at_risk])

    def risk_by(self, time: float) -> Statistic:
        """One minus the curve. For equal weights its variance is Greenwood's."""
        times = np.array([time])
        survival = self.at(times)
        counted = self._weights
        if survival[0] in (0.0, 1.0):  # There is no variance to show what censoring has lost.
            is_known = self._fails | (self.times[self._places] >= min(time, self.times[-1]))
            counted = self._weights[is_known]
        return Statistic(float(1 - survival[0]), self.influence(times, survival), trial_count(counted))
