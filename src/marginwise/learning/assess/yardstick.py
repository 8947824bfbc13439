"""Two familiar models on the formula's own folds, to show what shortness costs."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from marginwise.selection.plans import Plan
from marginwise.support.arrays import Floats, Ints, Mask, sum_by
from marginwise.support.progress import report_progress
from marginwise.tables.columns import Column

#: The inverse ridge penalties that logistic regression chooses from, by this many inner folds.
_RIDGES, _INNER_FOLDS = (0.001, 0.01, 0.1, 1.0, 10.0), 3
_RATE, _MOST_ROUNDS, _PATIENCE, _VALIDATION_SHARE = 0.05, 1000, 20, 0.15
#: With fewer rows in a class, boosting cannot spare any to stop by, and takes this many rounds.
_ROWS_TO_STOP, _FIXED_ROUNDS = 10, 100
#: Boosting reads a category with more levels than this by their numbers.
_MOST_LEVELS = 250


class _Task(NamedTuple):
    table: Floats
    labels: Ints
    weights: Floats
    is_category: Mask
    new: Floats  # the rows to predict


def _logistic_regression(task: _Task) -> Floats:
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    levels = OneHotEncoder(handle_unknown="ignore")
    coder = ColumnTransformer([("numbers", numbers, ~task.is_category), ("levels", levels, task.is_category)])
    features = coder.fit_transform(task.table)

    def held_out_losses(train: Ints, test: Ints) -> list[float]:
        """For each ridge, the strongest first, so that each fit starts near its optimum."""
        model, losses = LogisticRegression(max_iter=300, warm_start=True), []
        for ridge in _RIDGES:
            model.set_params(C=ridge).fit(features[train], task.labels[train], sample_weight=task.weights[train])
            proba = model.predict_proba(features[test])
            losses.append(log_loss(task.labels[test], proba, sample_weight=task.weights[test], normalize=False))
        return losses

    ridge = 1.0
    if np.unique(task.labels, return_counts=True)[1].min() >= _INNER_FOLDS:
        folds = StratifiedKFold(_INNER_FOLDS, shuffle=True, random_state=0).split(task.table, task.labels)
        ridge = _RIDGES[np.sum([held_out_losses(*fold) for fold in folds], axis=0).argmin()]
    model = LogisticRegression(C=ridge, max_iter=300).fit(features, task.labels, sample_weight=task.weights)
    return model.predict_proba(coder.transform(task.new))


def _boosted_trees(task: _Task) -> Floats:
    can_stop = bool(np.unique(task.labels, return_counts=True)[1].min() >= _ROWS_TO_STOP)
    has_few_levels = np.nanmax(task.table, axis=0) < _MOST_LEVELS
    model = HistGradientBoostingClassifier(
        learning_rate=_RATE,
        max_iter=_MOST_ROUNDS if can_stop else _FIXED_ROUNDS,
        max_features=0.5,
        categorical_features=task.is_category & has_few_levels,
        early_stopping=can_stop,
        validation_fraction=_VALIDATION_SHARE,
        n_iter_no_change=_PATIENCE,
        random_state=0,
    )
    weights = task.weights if np.ptp(task.weights) else None  # Weighted quantiles take longer than all the trees.
    return model.fit(task.table, task.labels, sample_weight=weights).predict_proba(task.new)


_PEERS: dict[str, Callable[[_Task], Floats]] = {
    "logistic regression": _logistic_regression,
    "boosted trees": _boosted_trees,
}


def peer_probabilities(
    table: Floats, columns: list[Column], labels: Ints, plan: Plan, tested: list[Ints], n_classes: int, n_threads: int
) -> dict[str, Floats]:
    """Each peer's probabilities for the ``tested`` rows of one draw after another."""
    is_category = np.array([column.kind == "category" for column in columns])
    parts: dict[str, list[Floats]] = {name: [] for name in _PEERS}
    with (
        threadpool_limits(n_threads, "openmp"),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        config_context(transform_output="default", enable_metadata_routing=False),
    ):
        for at, (draw, new_rows) in enumerate(zip(plan.draws, tested, strict=True)):
            report_progress("Fitting the baseline models", at, len(tested))
            weights = draw.weigh(plan.weights)
            rows = np.flatnonzero(weights > 0)
            used = np.flatnonzero(~np.isnan(table[rows]).all(axis=0))
            weights = weights[rows] / weights[rows].mean()
            task = _Task(table[np.ix_(rows, used)], labels[rows], weights, is_category[used], table[new_rows][:, used])
            shares = sum_by(task.labels, weights, n_classes) / weights.sum()
            for name, peer in _PEERS.items():
                proba = np.tile(shares, (new_rows.size, 1))
                if np.count_nonzero(shares) > 1 and used.size:
                    proba[:, shares > 0] = peer(task)
                parts[name].append(proba)
    return {name: np.concatenate(own) for name, own in parts.items()}
