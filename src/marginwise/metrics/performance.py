"""How a model did on rows that it was not fitted on, as totals that hold nothing of any one row."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from marginwise.metrics.curves import Curves
from marginwise.metrics.estimates import Estimate
from marginwise.support.arrays import Floats
from marginwise.support.measure_names import DECISION_MEASURES, FURTHER_MEASURES


@dataclass(frozen=True)
class Performance:
    """Classification metrics with 95% confidence intervals.

    With two classes they refer to the positive class. With more, one-vs-rest metrics are macro-averaged. A metric that
    is undefined, such as the AUC on rows of a single class, has the value NaN. One that a model file of format 1 did
    not store is None.

    Attributes
    ----------
    n_rows : int
    error : Estimate
        From the predicted labels of all rows, rejected or not.
    baseline_error : float
        The error rate of always predicting the majority class of the evaluated rows.
    cost : Estimate
        Per row. A rejected row counts at the reject cost, or by its label if there is none.
    baseline_cost : float
        The cost of the best constant decision.
    reject_rate, accepted_error : Estimate
    auc, gini, ks, average_precision : Estimate
        Discrimination, from the predicted probabilities.
    log_loss, brier, calibration_slope, calibration_intercept : Estimate
        From the predicted probabilities. The intercept is calibration-in-the-large, with the slope fixed at 1.
    observed_over_expected : Estimate or None
        With two classes, the observed prevalence over the mean predicted probability. A model file of format 2 has
        none.
    sensitivity, specificity, ppv, npv : Estimate
        From the predicted labels of all rows, rejected or not.
    per_class, subgroups, periods : DataFrame or None
        A row for each of several classes, for each subgroup of ``by``, and for each period of ``time``. A metric such
        as ``auc`` has its interval in ``auc_low`` and ``auc_high``. The column ``stated`` is the mean predicted
        probability of the positive class (with more classes, of the predicted class), and ``observed`` is the observed
        proportion. A group of fewer than five rows has only its count.
    confusion : ndarray of shape (n_classes + 1, n_classes + 1)
        True classes in rows and predicted classes in columns. The last row is for unseen classes, and the last column
        for rejected rows.
    calibration : ndarray of shape (n_bins, 4)
        The mean predicted probability, the observed proportion, and its interval. With two classes this is of the
        second class, and with more of the predicted one.
    risk_coverage : ndarray of shape (n_points, 2)
        The fraction of rows accepted, the most confident first, and the error rate among them.
    curves : tuple of Curves
        For the positive class, or for each of several, if the rows have it and others too.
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
    baseline_cost: float | None = None
    auc: Estimate | None = None
    ks: Estimate | None = None
    average_precision: Estimate | None = None
    log_loss: Estimate | None = None
    brier: Estimate | None = None
    calibration_slope: Estimate | None = None
    calibration_intercept: Estimate | None = None
    sensitivity: Estimate | None = None
    specificity: Estimate | None = None
    ppv: Estimate | None = None
    npv: Estimate | None = None
    curves: tuple[Curves, ...] = ()
    per_class: pd.DataFrame | None = None
    subgroups: pd.DataFrame | None = None
    periods: pd.DataFrame | None = None
    observed_over_expected: Estimate | None = None

    @property
    def gini(self) -> Estimate | None:
        """The Gini coefficient, ``2 * auc - 1``."""
        auc = self.auc
        return None if auc is None else Estimate(2 * auc.value - 1, 2 * auc.low - 1, 2 * auc.high - 1)

    def estimates(self) -> dict[str, Estimate]:
        """The metrics by name."""
        names = [*DECISION_MEASURES, *FURTHER_MEASURES]
        names.insert(names.index("auc") + 1, "gini")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


def as_cells(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    """For a row of a table."""
    cells: dict[str, float] = {}
    for name, estimate in estimates.items():
        cells |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    return cells


def from_cells(row: Mapping[str, float], name: str) -> Estimate:
    return Estimate(row[name], row[f"{name}_low"], row[f"{name}_high"])
