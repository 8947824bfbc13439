"""Checks that every estimator makes of what it is given."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from marginwise.arrays import Floats, Ints, Labels, Matrix
from marginwise.solver.checks import require_finite

MAX_CLASSES = 250


def encode_labels(y: Any, n_rows: int, known: Labels | None = None, *, least: int = 2) -> tuple[Labels, Ints]:
    """The sorted classes, unless they are ``known``, and each row's position among them."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    name = getattr(y, "name", None)
    target = "The target" if name is None else f"The target {name!r}"
    y = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
    if not n_rows:
        raise ValueError("X has no rows.")
    if y.size != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {y.size} labels: inconsistent numbers of samples.")
    missing = np.flatnonzero(pd.isna(y))
    if missing.size:
        raise ValueError(f"{target} has a missing label (NaN) in row {missing[0]}. Drop the rows that have none.")
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise ValueError(f"{target} contains infinity, which is no class.")
    if known is not None:
        labels = pd.Index(known).get_indexer(y)
        if labels.min() < 0:
            raise ValueError(
                f"{target} has the label {y.tolist()[labels.argmin()]!r}, which the estimator does not know."
            )
        return np.asarray(known), labels
    try:
        labels, classes = pd.factorize(y, sort=True)
        classes = np.array(sorted(classes), dtype=y.dtype)
    except TypeError:
        raise ValueError(f"{target} mixes labels of different types, such as text and numbers.") from None
    if classes.dtype == object and not isinstance(classes[0], str):
        classes = np.array(classes.tolist())
        if classes.dtype == object:
            kind = type(classes[0]).__name__
            raise ValueError(f"Unknown label type: {kind}. {target} must hold text or numbers; try y.astype(str).")
    if classes.dtype.kind == "f" and np.any(classes % 1):
        raise ValueError(
            f"Unknown label type: continuous. {target} holds values such as {classes.tolist()[classes.size // 2]!r}, "
            "and a classifier needs classes. Cut it into groups first."
        )
    if classes.size < least:
        raise ValueError(f"{target} has one class only, {classes.tolist()[0]!r}. A classifier needs at least two.")
    if classes.size > MAX_CLASSES:
        raise ValueError(
            f"{target} has {classes.size:,} different values, above the limit of {MAX_CLASSES} classes. "
            "If it is continuous or an identifier, it is not the column to predict."
        )
    return classes, labels.astype(np.int64)


def numeric_matrix(estimator: Any, X: Any, *, reset: bool, accept_sparse: bool = True) -> Matrix:
    """X as finite floats. ``reset`` is true in ``fit``, which records the columns."""
    if not reset:
        check_is_fitted(estimator)
    if isinstance(X, pd.DataFrame):
        for name, column in X.select_dtypes(exclude=["number", "bool"]).items():
            if pd.to_numeric(column, errors="coerce").isna().any():
                raise ValueError(f"Column {name!r} is not numeric. AdaptiveClassifier accepts text columns.")
    formats = ["csr"] if accept_sparse else False
    X = validate_data(estimator, X, reset=reset, accept_sparse=formats, dtype=np.float64, ensure_all_finite=False)
    require_finite(X, getattr(estimator, "feature_names_in_", None))
    return X


def feature_names(estimator: Any, given: Any = None) -> list[str]:
    """The input columns' names: those ``given``, those seen in ``fit``, or ``x0``, ``x1`` and so on."""
    seen = getattr(estimator, "feature_names_in_", None)
    if given is None:
        return [f"x{at}" for at in range(estimator.n_features_in_)] if seen is None else list(seen)
    if seen is not None and list(given) != list(seen):
        raise ValueError("input_features is not equal to feature_names_in_.")
    if len(given) != estimator.n_features_in_:
        raise ValueError(f"input_features should have length equal to the {estimator.n_features_in_} columns.")
    return [str(name) for name in given]


def effective_count(weights: Floats) -> float:
    """How many rows the weights stand for: their sum if they look like counts, and else about their number."""
    rows = np.count_nonzero(weights)
    return float(np.clip(weights.sum(), rows, 10 * rows))


def require_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def require_count(name: str, value: Any, least: int = 1, *, optional: bool = False) -> None:
    is_count = isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
    if not is_count and not (optional and value is None):
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}.")


def require_number(name: str, value: Any, *, positive: bool = False, optional: bool = False) -> None:
    is_number = isinstance(value, Real) and 0 <= float(value) < np.inf and not (positive and value == 0)
    if not is_number and not (optional and value is None):
        raise ValueError(f"{name} must be a finite number, {'above' if positive else 'at least'} 0; got {value!r}.")


def require_share(name: str, value: Any, *, ends: bool = False) -> None:
    """A number between 0 and 1, which may be 0 or 1 if ``ends``."""
    if not isinstance(value, Real) or not (0 <= float(value) <= 1 if ends else 0 < float(value) < 1):
        raise ValueError(f"{name} must be a share between 0 and 1, such as 0.05 for 5%; got {value!r}.")
