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
    """Measures with 95% intervals.

    Of two classes they speak of the positive one. With more, those of one class against the others are plain means
    over the classes. A measure that the rows do not define, such as the AUC of one class, has the value NaN. What
    a model file of format 1 did not keep is None.

    Attributes
    ----------
    n_rows : int
    error : Estimate
        Of the labels, on all rows, rejected or not.
    baseline_error : float
        Of always predicting the class that is most common in the measured rows.
    cost : Estimate
        Per row. A rejected row counts at the reject cost, or by its label if there is none.
    baseline_cost : float
        Of the one action that costs least if it is taken for every row.
    reject_rate, accepted_error : Estimate
    auc, gini, ks, average_precision : Estimate
        Of the ranking by probability.
    log_loss, brier, calibration_slope, calibration_intercept : Estimate
        Of the probabilities. The intercept is that with the slope held at 1.
    observed_over_expected : Estimate or None
        Of two classes, the positive one's share over its mean probability. A model file of format 2 has none.
    sensitivity, specificity, ppv, npv : Estimate
        Of the labels, on all rows, rejected or not.
    per_class, subgroups, periods : DataFrame or None
        A row for each of several classes, for each subgroup of ``by``, and for each period of ``time``. A measure
        such as ``auc`` has its interval in ``auc_low`` and ``auc_high``. ``stated`` is the mean probability of the
        positive or the predicted class, and ``observed`` its share. Fewer than five rows are only counted.
    confusion : ndarray of shape (n_classes + 1, n_classes + 1)
        True classes and then unknown ones, by decided classes and then the undecided.
    calibration : ndarray of shape (n_bins, 4)
        The mean probability, the observed share, and its interval. With two classes this is of the second
        class, and with more of the predicted one.
    risk_coverage : ndarray of shape (n_points, 2)
        The share of rows accepted, surest first, and the error among them.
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
        """Twice the AUC, less 1."""
        auc = self.auc
        return None if auc is None else Estimate(2 * auc.value - 1, 2 * auc.low - 1, 2 * auc.high - 1)

    def estimates(self) -> dict[str, Estimate]:
        """Every measure that it has, by name."""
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
