"""Cox's model of the score alone: the calibration slope, and the check of proportional hazards.

The check is Grambsch and Therneau's score test, on Schoenfeld's residuals against time, with a sandwich variance. Time
is measured by the share of the events that have passed, so that a few late ones do not decide. Ties are Breslow's.
"""

import numpy as np
import pandas as pd

from marginwise.metrics.performance import as_cells
from marginwise.metrics.statistics import NOT_DEFINED, Statistic, as_normal
from marginwise.metrics.survival.kaplan_meier import tail_sums
from marginwise.metrics.survival.rows import SurvivalRows
from marginwise.support.arrays import Floats, sum_by, trial_count
from marginwise.support.newton import Quadratic, newton
from marginwise.tables.disclosure import LEAST_ROWS, round_quantiles

#: The name of the check's line for the whole score.
WHOLE_SCORE = "(score)"
_TOLERANCE = 1e-12
#: A variance below this is rounding noise.
_NO_VARIANCE = 1e-12
#: The slope is sought while the hazards of two rows differ by at most e to this power.
_WIDEST_LOG_RATIO = 200.0
#: The slope over time has at most so many periods, of about so many events at least.
_MOST_PERIODS, _EVENTS_A_PERIOD = 6, 25


class _RiskSets:
    """The rows at risk at each row's time, in its stratum."""

    def __init__(self, rows: SurvivalRows) -> None:
        self._strata = [(members, np.unique(rows.time[members], return_inverse=True)[1]) for members in rows.strata()]

    def at_risk(self, values: Floats) -> Floats:
        """For each row, the sum over those with its time or a later one."""
        sums = np.empty(values.size)
        for members, places in self._strata:
            sums[members] = tail_sums(sum_by(places, values[members]))[places]
        return sums

    def so_far(self, values: Floats) -> Floats:
        """For each row, the sum over those with its time or an earlier one."""
        sums = np.empty(values.size)
        for members, places in self._strata:
            sums[members] = np.cumsum(sum_by(places, values[members]))[places]
        return sums


class CoxOfScore:
    def __init__(self, rows: SurvivalRows) -> None:
        self._rows, self._sets = rows, _RiskSets(rows)
        self._events = rows.weights * rows.event / rows.weights.sum()
        self._score = rows.score - np.median(rows.score)
        self._slope = self._fitted_slope()

    def _hazards(self, slope: float) -> Floats:
        return np.asarray(self._rows.weights * np.exp(slope * self._score))

    def _moments(self, values: Floats, hazards: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance in each row's risk set."""
        totals = self._sets.at_risk(hazards)
        means = self._sets.at_risk(hazards * values) / totals
        return means, self._sets.at_risk(hazards * values**2) / totals - means**2

    def _fitted_slope(self) -> float:
        """NaN if the scores are all one, or put the events in perfect order."""

        def expand(slope: Floats) -> Quadratic:
            hazards = self._hazards(slope[0])
            means, variances = self._moments(self._score, hazards)
            loss = self._events @ (np.log(self._sets.at_risk(hazards)) - slope[0] * self._score)
            gradient, curvature = self._events @ (means - self._score), self._events @ variances
            return Quadratic.of(float(loss), np.array([gradient]), np.array([[max(curvature, _NO_VARIANCE)]]))

        if self._events @ self._moments(self._score, self._rows.weights)[1] < _NO_VARIANCE:
            return np.nan
        bound = _WIDEST_LOG_RATIO / np.ptp(self._score)
        slope = float(newton(expand, np.zeros(1), _TOLERANCE, -bound, bound)[0])
        further = expand(np.array([2 * slope])).value - expand(np.array([slope])).value
        return np.nan if abs(slope) * np.ptp(self._score) > 1 and further < _TOLERANCE**0.5 else slope

    def _step(self, values: Floats, of_time: Floats, *, is_centred: bool = False) -> Statistic:
        """One Newton step for the coefficient of ``values`` times a function of time, which is given at each row."""
        if np.isnan(self._slope):
            return NOT_DEFINED
        values = values - values.mean()
        hazards = self._hazards(self._slope)
        means, variances = self._moments(values, hazards)
        informations = self._events * variances
        if is_centred and informations.sum() > _NO_VARIANCE:  # A wrong but constant coefficient then shows no trend.
            of_time = of_time - informations @ of_time / informations.sum()
        information = informations @ of_time**2
        if information < _NO_VARIANCE:
            return NOT_DEFINED
        schoenfeld = self._events * of_time * (values - means)
        jumps = self._events * of_time / self._sets.at_risk(hazards)
        compensator = hazards * (values * self._sets.so_far(jumps) - self._sets.so_far(jumps * means))
        influence = (schoenfeld - compensator) / information
        return Statistic(float(schoenfeld.sum() / information), influence, trial_count(self._events))

    def _slope_during(self, is_counted: Floats) -> Statistic:
        step = self._step(self._score, is_counted)
        return step._replace(value=self._slope + step.value)

    def calibration_slope(self) -> Statistic:
        return self._slope_during(np.ones(self._score.size))

    def _events_passed(self) -> Floats:
        """The share of the events before each row's time, with half of those at it."""
        places = np.unique(self._rows.time, return_inverse=True)[1]
        shares = sum_by(places, self._events) / self._events.sum()
        return np.asarray((shares.cumsum() - shares / 2)[places])

    def trends(self) -> pd.DataFrame | None:
        """The table `SurvivalPerformance.proportional_hazards`."""
        from scipy.special import ndtr  # It is slow to import, and reading a model file does not need it.

        rows = self._rows
        if np.count_nonzero(rows.event) < LEAST_ROWS:
            return None
        parts = [(WHOLE_SCORE, self._score)]
        if rows.contributions is not None:
            parts += [(str(name), part.to_numpy(np.float64)) for name, part in rows.contributions.items()]
        passed, lines = self._events_passed(), []
        for name, values in parts:
            trend = self._step(values, passed, is_centred=True)
            if trend is not NOT_DEFINED:
                p_value = 2 * ndtr(-abs(trend.value) / trend.standard_error(rows.units))
                lines.append({"column": name, **as_cells({"trend": as_normal(trend, rows.units)}), "p_value": p_value})
        return pd.DataFrame(lines) if lines else None

    def slopes_over_time(self) -> Floats:
        """The array `SurvivalPerformance.slopes_over_time`."""
        rows, lines = self._rows, []
        n_periods = min(int(rows.event.sum()) // _EVENTS_A_PERIOD, _MOST_PERIODS)
        if n_periods < 2:
            return np.empty((0, 4))
        periods = np.minimum(self._events_passed() * n_periods, n_periods - 1).astype(np.int64)
        for period in range(n_periods):
            times = np.sort(rows.time[rows.event & (periods == period)])
            slope = as_normal(self._slope_during((periods == period).astype(np.float64)), rows.units)
            if times.size >= LEAST_ROWS and slope.is_defined:
                lines.append([*round_quantiles(times, np.array([0.5])), slope.value, slope.low, slope.high])
        return np.array(lines).reshape(-1, 4)
