"""How a model did on rows that it was not fitted on, as totals that hold nothing of any one row."""

from dataclasses import dataclass

import numpy as np

from marginwise.decisions.rules import Decision, Rule
from marginwise.metrics.decisions import confusion_matrix, risk_coverage_curve
from marginwise.metrics.estimates import Estimate, bounded_mean, proportion, trial_count
from marginwise.support.arrays import Floats, Ints, Mask

_BINS = 10
_CURVE_POINTS = 100


@dataclass(frozen=True)
class Performance:
    """Measures with 95% intervals.

    Attributes
    ----------
    n_rows : int
    error : Estimate
        Of the labels, on all rows, rejected or not.
    baseline_error : float
        Of always predicting the class that was most common in training.
    cost : Estimate
        Per row. A rejected row counts at the reject cost, or by its label if there is none.
    reject_rate, accepted_error : Estimate
    confusion : ndarray of shape (n_classes + 1, n_classes + 1)
        True classes and then unknown ones, by decided classes and then the undecided.
    calibration : ndarray of shape (n_bins, 4)
        The mean probability, the observed share, and its interval. With two classes this is of the second
        class, and with more of the predicted one.
    risk_coverage : ndarray of shape (n_points, 2)
        The share of rows accepted, surest first, and the error among them.
    """

    n_rows: int
    error: Estimate
    baseline_error: float
    cost: Estimate
    reject_rate: Estimate
    accepted_error: Estimate
    confusion: Floats
    calibration: Floats
    risk_coverage: Floats


def _share(holds: Mask, weights: Floats) -> Estimate:
    if not weights.any():
        return proportion(0, 0)
    trials = trial_count(weights)
    return proportion(float(np.average(holds, weights=weights)) * trials, trials)


def measure_performance(
    truth: Ints, proba: Floats, rejected: Mask, rule: Rule, majority: int, weights: Floats
) -> Performance:
    """``truth`` indexes the classes; one past the last is a class that the model does not know."""
    n_rows, m = proba.shape
    labels, expected, doubt = rule.weigh(proba)
    decision = Decision(labels, rejected, expected)
    wrong = labels != truth
    table = np.vstack([rule.costs.actions, rule.costs.actions.max(axis=0)])
    costs = table[truth, labels if rule.costs.reject is None else np.where(rejected, m, labels)]
    mean = float(np.average(costs, weights=weights))
    trials = trial_count(weights)
    spread = np.sqrt(np.average((costs - mean) ** 2, weights=weights) / trials)
    error = _share(wrong, weights)

    coverage, risk, _ = risk_coverage_curve(truth, decision, doubt, sample_weight=weights)
    points = np.unique(coverage.searchsorted(np.arange(1, _CURVE_POINTS + 1) / _CURVE_POINTS - 1e-9))
    claimed, came_true = (proba[:, 1], truth == 1) if m == 2 else (proba[np.arange(n_rows), labels], ~wrong)
    n_bins = int(np.clip(n_rows // 20, 2, _BINS))
    bins = np.minimum((claimed * n_bins).astype(np.int64), n_bins - 1)
    calibration = []
    for at in np.unique(bins[weights > 0]):
        seen = _share(came_true, weights * (bins == at))
        calibration.append([np.average(claimed, weights=weights * (bins == at)), seen.value, seen.low, seen.high])
    confusion = confusion_matrix(truth, decision, labels=np.arange(m + 1), sample_weight=weights)
    return Performance(
        n_rows=n_rows,
        error=error,
        baseline_error=float(np.average(truth != majority, weights=weights)),
        cost=error if rule.costs.is_plain else bounded_mean(mean, trials, table.min(), table.max(), spread),
        reject_rate=_share(rejected, weights),
        accepted_error=_share(wrong, weights * ~rejected),
        confusion=np.delete(confusion.to_numpy(), m, axis=1),
        calibration=np.array(calibration),
        risk_coverage=np.column_stack([coverage[points], risk[points]]),
    )
