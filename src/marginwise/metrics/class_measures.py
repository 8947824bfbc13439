"""The measures of one class against the others."""

from collections.abc import Callable
from dataclasses import replace

from marginwise.metrics.estimates import Estimate
from marginwise.metrics.predictions import Predictions
from marginwise.metrics.probabilities import calibration_intercept, calibration_slope, log_odds_of
from marginwise.metrics.ranking import Ranking
from marginwise.metrics.statistics import Statistic, as_area, as_mean, as_normal, as_share, mean_of
from marginwise.support.arrays import Ints

#: The largest of many differences is biased up. With no true one it stays within this many standard errors in 95%
#: of samples, by Kolmogorov's law.
_KS_REACH = 2.72


def _as_ks(statistic: Statistic, units: Ints | None) -> Estimate:
    estimate = as_mean(statistic, units, 0.0, 1.0)
    if not estimate.is_defined:
        return estimate
    low = max(estimate.value - _KS_REACH * statistic.standard_error(units), 0.0)
    return replace(estimate, low=min(low, estimate.low))


_INTERVALS: dict[str, Callable[[Statistic, Ints | None], Estimate]] = {
    "auc": as_area,
    "ks": _as_ks,
    "average_precision": as_area,
    "calibration_slope": as_normal,
    "calibration_intercept": as_normal,
    "sensitivity": as_share,
    "specificity": as_share,
    "ppv": as_share,
    "npv": as_share,
}


def of_labels(rows: Predictions, place: int) -> dict[str, Statistic]:
    is_positive, is_flagged = rows.truth == place, rows.labels == place
    return {
        "sensitivity": mean_of(is_flagged, rows.weights * is_positive),
        "specificity": mean_of(~is_flagged, rows.weights * ~is_positive),
        "ppv": mean_of(is_positive, rows.weights * is_flagged),
        "npv": mean_of(~is_positive, rows.weights * ~is_flagged),
    }


def of_probabilities(rows: Predictions, place: int, ranking: Ranking) -> dict[str, Statistic]:
    log_odds = log_odds_of(rows.proba[:, place])
    return {
        "auc": ranking.auc(rows.folds),
        "ks": ranking.ks(),
        "average_precision": ranking.average_precision(),
        "calibration_slope": calibration_slope(ranking.is_positive, log_odds, rows.weights),
        "calibration_intercept": calibration_intercept(ranking.is_positive, log_odds, rows.weights),
    }


def with_intervals(statistics: dict[str, Statistic], rows: Predictions) -> dict[str, Estimate]:
    return {name: _INTERVALS[name](own._replace(folds=rows.folds), rows.units) for name, own in statistics.items()}
