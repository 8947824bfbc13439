"""Measures of the risk by one time, from the rows whose outcome by then is known.

Each of those stands for the like rows that were censored, by the inverse of its probability of not being censored
(IPCW). Censoring is taken to be independent of the columns. The influences allow for having estimated it.
"""

import numpy as np

from marginwise.metrics.estimates import Estimate
from marginwise.metrics.ranking import Ranking
from marginwise.metrics.statistics import NOT_DEFINED, Statistic, as_ratio, mean_of
from marginwise.metrics.survival.kaplan_meier import KaplanMeier
from marginwise.metrics.survival.rows import SurvivalRows
from marginwise.support.arrays import Floats, trial_count


class AtHorizon:
    def __init__(self, rows: SurvivalRows, censoring: KaplanMeier, horizon: float) -> None:
        self._rows, self._censoring = rows, censoring
        self._is_case = rows.event & (rows.time <= horizon)
        is_control = (rows.time > horizon) | (~rows.event & (rows.time == max(horizon, rows.time.max())))
        self._is_known = self._is_case | is_control
        self._known_at = np.minimum(rows.time, horizon)
        self._inverse_probabilities = self._is_known / censoring.at(self._known_at)
        self.observed = KaplanMeier.of_events(rows).risk_by(horizon)
        self.expected = mean_of(rows.risk, rows.weights)
        #: Whether the rows say anything of the horizon: some reach it, or none is left without the event.
        self.is_reached = bool(rows.time.max() >= horizon or self.observed.value == 1)

    def _with_censoring(self, value: float, influence: Floats, slopes: Floats) -> Statistic:
        """``slopes`` are the value's, in the log of each row's inverse probability."""
        influence = influence + self._censoring.influence(self._known_at, slopes)
        return Statistic(value, influence, trial_count(self._rows.weights[self._is_known]), self._rows.folds)

    def brier(self) -> Statistic:
        rows = self._rows
        losses = self._inverse_probabilities * (self._is_case - rows.risk) ** 2
        mean = mean_of(losses, rows.weights)
        return self._with_censoring(mean.value, mean.influence, rows.weights * losses / rows.weights.sum())

    def auc(self) -> Statistic:
        """The cumulative/dynamic AUC: of those with the event by the horizon, against those without."""
        rows, is_known = self._rows, self._is_known
        weights = rows.weights * self._inverse_probabilities
        ranking = Ranking(self._is_case[is_known], rows.risk[is_known], weights[is_known])
        if not ranking.has_both:
            return NOT_DEFINED
        area = ranking.auc(None if rows.folds is None else rows.folds[is_known])
        influence = np.zeros(weights.size)
        influence[is_known] = area.influence
        return self._with_censoring(area.value, influence, influence)._replace(trials=area.trials)

    def observed_over_expected(self) -> Estimate:
        """Kaplan-Meier's risk over the mean predicted risk."""
        return as_ratio(self.observed, self.expected, self._rows.units)
