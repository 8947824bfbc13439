"""Cox's partial likelihood, with Breslow's handling of ties.

It is the Poisson likelihood of the events, with each row's cumulative baseline hazard as its exposure, at the baseline
that is best for the scores. So the gradient is Poisson's, row by row. So is the curvature that is given to Newton's
method, which is an upper bound.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from marginwise.solvers.newton.losses import Expansion
from marginwise.support.arrays import Floats, Ints, Mask, sum_by

#: As a share of a row's weight, the curvature that it has even if no event comes while it is at risk.
_LEAST_CURVATURE = 1e-12


@dataclass(frozen=True)
class RiskSets:
    """Who is at risk at each time of an event. A row is at risk up to and at its own time."""

    times: Floats  # of the events, distinct and rising
    n_reached: Ints  # for each row, at how many of them it is at risk
    weights: Floats
    event_weights: Floats  # for each row; 0 if it is censored
    events: Floats  # the weight of those at each of the times

    @classmethod
    def of(cls, event: Mask, time: Floats, weights: Floats) -> Self:
        event_weights = weights * event
        times = np.unique(time[event_weights > 0])
        n_reached = times.searchsorted(time, side="right")
        return cls(times, n_reached, weights, event_weights, sum_by(n_reached, event_weights, times.size + 1)[1:])

    def ending(self, values: Floats) -> Floats:
        """For each time, the sum of the values of the rows that are at risk then for the last time."""
        return sum_by(self.n_reached, values, self.times.size + 1)[1:]

    def at_risk(self, values: Floats) -> Floats:
        """... and of all the rows that are at risk then."""
        return np.maximum(self.ending(values)[::-1].cumsum()[::-1], 1e-300)

    def breslow(self, scores: Floats) -> Floats:
        """The cumulative baseline hazard before the first time, which is 0, and at each."""
        return np.append(0.0, (self.events / self.at_risk(self.weights * np.exp(scores))).cumsum())


@dataclass(frozen=True)
class Cox:
    """The likelihood leaves the scores' level free. A parabola holds their mean over the events at 0."""

    sets: RiskSets

    def expand(self, scores: Floats) -> Expansion:
        sets, lowered = self.sets, scores[0] - scores.max()
        hazards = sets.weights * np.exp(lowered)
        jumps = sets.events / sets.at_risk(hazards)
        expected = hazards * np.append(0.0, jumps.cumsum())[sets.n_reached]
        n_events = max(float(sets.events.sum()), 1e-300)
        level = float(sets.event_weights @ scores[0]) / n_events
        value = n_events * level**2 / 2 - sets.event_weights @ lowered - sets.events @ np.log(jumps)
        gradient = expected - (1 - level) * sets.event_weights
        return Expansion(float(value), gradient[None], (expected + _LEAST_CURVATURE * sets.weights)[None])

    def best_constants(self) -> Floats:
        return np.zeros(1)

    def dual_value(self, gradient: Floats) -> float:
        """It has no closed form."""
        return -np.inf
