"""From predictions to a `SurvivalPerformance`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from marginwise.metrics.breakdowns import breakdown
from marginwise.metrics.estimates import UNDEFINED, Estimate
from marginwise.metrics.optimism import Optimism
from marginwise.metrics.performance import as_cells
from marginwise.metrics.statistics import as_area, as_mean, as_normal
from marginwise.metrics.survival.concordance import Concordance
from marginwise.metrics.survival.hazards import CoxOfScore
from marginwise.metrics.survival.horizon import AtHorizon
from marginwise.metrics.survival.kaplan_meier import KaplanMeier
from marginwise.metrics.survival.performance import SURVIVAL_MEASURES, SurvivalPerformance
from marginwise.metrics.survival.risk_groups import calibration, survival_curves
from marginwise.metrics.survival.rows import SurvivalRows
from marginwise.support.arrays import Mask
from marginwise.tables.subgroups import Subgroups

_BY_CHANCE = {"concordance": 0.5, "uno_concordance": 0.5, "auc": 0.5}


class _Measures(NamedTuple):
    estimates: dict[str, Estimate]
    observed: float
    predicted: float


def _measures(rows: SurvivalRows, cox: CoxOfScore, horizon: float, optimism: Optimism) -> _Measures:
    censoring, concordance = KaplanMeier.of_censoring(rows), Concordance(rows)
    at_horizon = AtHorizon(rows, censoring, horizon)
    estimates = dict.fromkeys(SURVIVAL_MEASURES, UNDEFINED)
    estimates["concordance"] = as_area(concordance.harrell(), rows.units)
    estimates["calibration_slope"] = as_normal(cox.calibration_slope(), rows.units)
    observed = np.nan
    if at_horizon.is_reached:
        observed = at_horizon.observed.value
        brier = as_mean(at_horizon.brier(), rows.units, 0.0, 1.0)
        estimates["uno_concordance"] = as_area(concordance.uno(censoring, horizon), rows.units)
        estimates["auc"] = as_area(at_horizon.auc(), rows.units)
        estimates["brier"] = optimism.of_loss(brier, observed * (1 - observed))
        estimates["observed_over_expected"] = at_horizon.observed_over_expected()
    return _Measures(optimism.of_class(estimates, _BY_CHANCE), observed, at_horizon.expected.value)


def survival_performance(
    rows: SurvivalRows,
    horizon: float,
    by: Sequence[Subgroups] = (),
    periods: Subgroups | None = None,
    optimism: float = 0.0,
) -> SurvivalPerformance:
    """``optimism`` is the share of the gain over a constant that the predictions owe to having been chosen."""

    def of_subgroup(is_member: Mask) -> dict[str, float]:
        members = rows.where(is_member)
        own = _measures(members, CoxOfScore(members), horizon, Optimism(optimism))
        return {"predicted": own.predicted, "observed": own.observed, **as_cells(own.estimates)}

    counted = rows.where(rows.weights > 0)
    cox = CoxOfScore(counted)
    measures = _measures(counted, cox, horizon, Optimism(optimism))
    estimates: dict[str, Any] = measures.estimates
    return SurvivalPerformance(
        n_rows=counted.time.size,
        n_events=int(np.count_nonzero(counted.event)),
        horizon=float(horizon),
        observed=measures.observed,
        predicted=measures.predicted,
        calibration=calibration(counted, horizon),
        slopes_over_time=cox.slopes_over_time(),
        curves=survival_curves(counted),
        proportional_hazards=cox.trends(),
        subgroups=breakdown(by, rows.weights, of_subgroup),
        periods=breakdown([periods] if periods else [], rows.weights, of_subgroup),
        **estimates,
    )
