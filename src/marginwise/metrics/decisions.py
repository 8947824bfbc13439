"""Measures of decisions, which count rejections."""

from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.multiclass import unique_labels

from marginwise.decisions.costs import Costs
from marginwise.decisions.rules import Decision
from marginwise.support.arrays import CostMatrix, Floats, Ints, Labels, Mask, RejectCost, Table, sum_by
from marginwise.support.checks import sample_weights

#: What ``decide`` returned, or plain labels, of which none is rejected.
Decided: TypeAlias = Decision | ArrayLike


def checked_labels(values: ArrayLike) -> Labels:
    labels = np.asarray(values)
    if pd.isna(labels).any():
        raise ValueError(f"The label of row {pd.isna(labels).argmax()} is missing.")
    return np.array(labels.tolist()) if labels.dtype == object else labels


def _label_of(decision: Decided) -> ArrayLike:
    return np.asarray(getattr(decision, "label", decision))


def _unpack(
    y_true: ArrayLike, decision: Decided, sample_weight: ArrayLike | None
) -> tuple[Labels, Labels, Mask, Floats]:
    truth = checked_labels(y_true)
    label = checked_labels(_label_of(decision))
    if truth.ndim != 1 or truth.shape != label.shape or not truth.size:
        raise ValueError(f"Need one true label for each decision; got shapes {truth.shape} and {label.shape}.")
    unique_labels(truth[:1], label[:1])  # refuses text against numbers, which would count as all wrong
    rejected = np.asarray(getattr(decision, "rejected", np.zeros(label.size)), dtype=np.bool_)
    return truth, label, rejected, sample_weights(sample_weight, label.size)


def _positions(values: Labels, classes: Labels) -> Ints:
    positions = pd.Index(classes).get_indexer(pd.Index(values))
    if positions.min() < 0:
        raise ValueError(f"The label {values.tolist()[positions.argmin()]!r} is not one of {classes.tolist()}.")
    return positions


def mean_cost(
    y_true: ArrayLike,
    decision: Decided,
    *,
    cost_matrix: CostMatrix = None,
    reject_cost: RejectCost = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean cost per row, with rejected rows at ``reject_cost``.

    ``labels`` gives the order of the classes in costs that are not labelled. By default they are sorted.
    """
    truth, label, rejected, weights = _unpack(y_true, decision, sample_weight)
    if labels is None and isinstance(cost_matrix, pd.DataFrame) and np.isin(truth, cost_matrix.index).all():
        labels = np.sort(cost_matrix.index)
    classes = unique_labels(truth, label) if labels is None else np.asarray(labels)
    if rejected.any() and reject_cost is None:
        raise ValueError("Some rows are rejected, so their cost is needed: give reject_cost.")
    costs = Costs.parse(cost_matrix, reject_cost, classes)
    return float(np.average(costs.actions[_entries(truth, label, rejected, classes)], weights=weights))


def _entries(truth: Labels, label: Labels, rejected: Mask, classes: Labels) -> tuple[Ints, Ints]:
    """Each row's place in a table of true classes by actions."""
    return _positions(truth, classes), np.where(rejected, classes.size, _positions(label, classes))


def row_costs(estimator: BaseEstimator, X: Table, truth: Labels, costs: Costs, classes: Labels) -> Floats:
    label, rejected, _ = decisions_of(estimator, X)
    if costs.reject is None:  # A rejected row then counts by its label.
        rejected = np.zeros_like(rejected)
    return np.asarray(costs.actions[_entries(truth, label, rejected, classes)])


def zero_one_alpha_risk(
    y_true: ArrayLike, decision: Decided, reject_cost: float, *, sample_weight: ArrayLike | None = None
) -> float:
    """The thesis's risk: a mistake costs 1, and a rejection ``reject_cost``."""
    return mean_cost(y_true, decision, reject_cost=reject_cost, sample_weight=sample_weight)


def reject_rate(decision: Decided, *, sample_weight: ArrayLike | None = None) -> float:
    """The fraction of rows that are rejected."""
    _, _, rejected, weights = _unpack(_label_of(decision), decision, sample_weight)
    return float(np.average(rejected, weights=weights))


def accepted_error(y_true: ArrayLike, decision: Decided, *, sample_weight: ArrayLike | None = None) -> float:
    """The error among the rows that are not rejected. NaN if there are none."""
    truth, label, rejected, weights = _unpack(y_true, decision, sample_weight)
    weights = weights * ~rejected
    return float(np.average(truth != label, weights=weights)) if weights.any() else np.nan


def confusion_matrix(
    y_true: ArrayLike, decision: Decided, *, labels: ArrayLike | None = None, sample_weight: ArrayLike | None = None
) -> pd.DataFrame:
    """Counts with true classes in rows and decisions in columns. The last column is the undecided."""
    truth, label, rejected, weights = _unpack(y_true, decision, sample_weight)
    classes = unique_labels(truth, label) if labels is None else np.asarray(labels)
    counts = np.zeros((classes.size, classes.size + 1), dtype=np.int64 if sample_weight is None else np.float64)
    np.add.at(counts, _entries(truth, label, rejected, classes), weights.astype(counts.dtype))
    names = classes.tolist()
    undecided = "undecided"
    while undecided in names:
        undecided = f"({undecided})"
    return pd.DataFrame(counts, pd.Index(names, name="true"), pd.Index([*names, undecided], name="decided"))


def risk_coverage_curve(
    y_true: ArrayLike, decision: Decided, doubt: ArrayLike | None = None, *, sample_weight: ArrayLike | None = None
) -> tuple[Floats, Floats, Floats]:
    """The error rate against coverage, as rows are accepted from the most to the least confident.

    ``doubt`` is each row's uncertainty, by default the decision's ``expected_cost``. Tied rows enter together.

    Returns
    -------
    coverage, risk, thresholds : ndarray
        The share of rows whose doubt is at most each threshold, and the error among them.
    """
    truth, label, _, weights = _unpack(y_true, decision, sample_weight)
    doubt = np.asarray(getattr(decision, "expected_cost", np.nan) if doubt is None else doubt, dtype=np.float64)
    if doubt.shape != label.shape or np.isnan(doubt).any():
        raise ValueError(
            "The curve needs each row's uncertainty, as doubt=. For an uncalibrated model, use -abs(decision_function)."
        )
    return errors_by_coverage(truth != label, doubt, weights)


def errors_by_coverage(is_wrong: Mask, doubt: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    used = weights > 0
    thresholds, level = np.unique(doubt[used], return_inverse=True)
    accepted = sum_by(level, weights[used]).cumsum()
    errors = sum_by(level, (weights * is_wrong)[used]).cumsum()
    return accepted / accepted[-1], errors / accepted, thresholds


def decisions_of(estimator: BaseEstimator, X: Table) -> Decision:
    """``decide``, also through a pipeline or a search, where ``predict`` would hide the rejections."""
    if hasattr(estimator, "decide"):
        decision = estimator.decide(X)
        return decision if isinstance(decision, Decision) else Decision(*decision)
    if isinstance(estimator, Pipeline):
        return decisions_of(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    if hasattr(estimator, "best_estimator_"):
        return decisions_of(estimator.best_estimator_, X)
    labels = estimator.predict(X)
    return Decision(labels, np.zeros(len(labels), dtype=np.bool_), np.full(len(labels), np.nan))
