"""How a survival model did on rows that it was not fitted on, as totals that hold nothing of any one row."""

from dataclasses import dataclass

import pandas as pd

from marginwise.metrics.estimates import Estimate
from marginwise.support.arrays import Floats

SURVIVAL_MEASURES = ("concordance", "uno_concordance", "auc", "brier", "observed_over_expected", "calibration_slope")


@dataclass(frozen=True)
class SurvivalPerformance:
    """Survival metrics with 95% confidence intervals. One that is undefined on these rows has the value NaN.

    Attributes
    ----------
    n_rows, n_events : int
    horizon : float
    concordance, uno_concordance : Estimate
        Harrell's, over all follow-up, and Uno's, of the events before the horizon.
    auc, brier : Estimate
        At the horizon, weighted by the inverse probability of censoring.
    observed_over_expected : Estimate
        ``observed`` over ``predicted``.
    calibration_slope : Estimate
        The coefficient of the score in a Cox model of these rows.
    observed, predicted : float
        The Kaplan-Meier risk at the horizon, and the mean predicted risk.
    calibration : ndarray of shape (n_groups, 4)
        For up to ten groups of predicted risk: its mean, the Kaplan-Meier risk at the horizon, and its interval.
    slopes_over_time : ndarray of shape (n_periods, 4)
        For up to six periods of follow-up: the median time of their events, the calibration slope, and its interval.
        It is constant if hazards are proportional.
    curves : DataFrame or None
        Kaplan-Meier curves of up to four groups, from the lowest predicted risk, at round times. The columns are
        ``group``, ``time``, ``n_at_risk``, ``survival``, ``survival_low`` and ``survival_high``.
    proportional_hazards : DataFrame or None
        A test on the Schoenfeld residuals, for the whole score and then for each ``column``. ``trend`` is the change
        in the effect from the first event to the last, as a multiple of the model's effect. It has ``trend_low``,
        ``trend_high`` and a ``p_value``.
    subgroups, periods : DataFrame or None
        The metrics for each value of ``by``, and for each period of ``time``. A group of fewer than five rows has only
        its count.
    """

    n_rows: int
    n_events: int
    horizon: float
    concordance: Estimate
    uno_concordance: Estimate
    auc: Estimate
    brier: Estimate
    observed_over_expected: Estimate
    calibration_slope: Estimate
    observed: float
    predicted: float
    calibration: Floats
    slopes_over_time: Floats
    curves: pd.DataFrame | None = None
    proportional_hazards: pd.DataFrame | None = None
    subgroups: pd.DataFrame | None = None
    periods: pd.DataFrame | None = None

    def estimates(self) -> dict[str, Estimate]:
        """The metrics by name."""
        return {name: getattr(self, name) for name in SURVIVAL_MEASURES}
