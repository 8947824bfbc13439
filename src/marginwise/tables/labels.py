"""A target as classes, or as numbers."""

from decimal import Decimal
from math import fsum
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import column_or_1d

from marginwise.support.arrays import Floats, Ints, Labels
from marginwise.support.checks import non_negative
from marginwise.tables.columns import MAX_CLASSES
from marginwise.tables.precision import as_double, as_doubles
from marginwise.tables.sentinels import kept_columns, require_no_sentinel
from marginwise.tables.spellings import level_text

#: Beyond this, sums of squared errors could overflow.
_LARGEST_TARGET = 1e30


def label_array(y: ArrayLike) -> Labels:
    """Labels that are bytes, as ``loadarff`` and ``read_sas`` give them, become text."""
    labels = np.asarray(y)
    if labels.ndim != 1 or not labels.size or not isinstance(labels[0], bytes):
        return labels
    return np.array([level_text(label) if isinstance(label, bytes) else label for label in labels], dtype=object)


def _checked_target(y: Any, n_rows: int) -> tuple[str, Labels]:
    """How a message names it, and one value for each row."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    name = getattr(y, "name", None)
    target = "The target" if name is None else f"The target {name!r}"
    y = label_array(column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True))
    if not n_rows:
        raise ValueError("X has no rows.")
    if y.size != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {y.size} labels: inconsistent numbers of samples.")
    missing = np.flatnonzero(pd.isna(y))
    if missing.size:
        raise ValueError(f"{target} has a missing label (NaN) in row {missing[0]}. Drop the rows that have none.")
    return target, y


def numeric_target(y: Any, n_rows: int) -> Floats:
    is_all_real = isinstance(y, pd.Series) and y.name in kept_columns(y)
    target, y = _checked_target(y, n_rows)
    if y.dtype.kind not in "biuf":
        row = next(
            (at for at, value in enumerate(y) if not isinstance(value, Real | Decimal) or y.dtype != object), None
        )
        if row is not None:
            raise ValueError(
                f"{target} must hold numbers, but has {y.tolist()[row]!r} in row {row}. For classes, use "
                "AdaptiveClassifier."
            )
    values = np.array(list(map(as_double, y)) if y.dtype == object else as_doubles(y), dtype=np.float64)
    if not np.isfinite(values).all():
        raise ValueError(f"{target} contains infinity in row {np.isfinite(values).argmin()}.")
    if np.abs(values).max() > _LARGEST_TARGET:
        raise ValueError(f"{target} has values beyond the limit of {_LARGEST_TARGET:g}. Give it in a larger unit.")
    if not is_all_real:
        require_no_sentinel(values, target)
    return values


def require_variation(targets: Floats, name: str) -> None:
    if targets.size > 1 and np.ptp(targets) <= max(1e-14 * np.abs(targets).max(), 1 / _LARGEST_TARGET):
        raise ValueError(
            f"The target {name!r} is constant: it is {targets[0]:g} in every row, so nothing can be learned."
        )
    if targets.size == 1:
        raise ValueError("Tuning needs at least two rows (n_samples = 1) with a positive weight.")


def class_order(y: Any, classes: Labels) -> tuple[int, ...] | None:
    """If ``y`` is an ordered category, the places among its sorted ``classes`` from the lowest up."""
    dtype = y.dtypes.iloc[0] if isinstance(y, pd.DataFrame) else getattr(y, "dtype", None)
    is_ordered = getattr(dtype, "ordered", type(dtype).__name__ == "Enum")  # That of Polars always is.
    if not is_ordered or not hasattr(dtype, "categories"):
        return None
    levels = label_array(np.array(list(dtype.categories), dtype=object))  # type: ignore[union-attr]
    return tuple(place for place in pd.Index(classes).get_indexer(pd.Index(levels)).tolist() if place >= 0)


def encode_labels(y: Any, n_rows: int, known: Labels | None = None, *, least: int = 2) -> tuple[Labels, Ints]:
    """The sorted classes, unless they are ``known``, and each row's position among them."""
    target, y = _checked_target(y, n_rows)
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise ValueError(f"{target} contains infinity, which is not a valid class.")
    if known is not None:
        labels = pd.Index(known).get_indexer(y)
        if labels.min() < 0:
            raise ValueError(
                f"{target} has the label {y.tolist()[labels.argmin()]!r}, which the estimator does not know."
            )
        return np.asarray(known), labels
    try:
        # pandas would make a Python object of every row's text.
        labels, classes = np.unique(y, return_inverse=True)[::-1] if y.dtype.kind == "U" else pd.factorize(y, sort=True)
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
            "and a classifier needs classes. Cut it into groups first, or use AdaptiveRegressor."
        )
    if classes.size < least:
        raise ValueError(f"{target} has one class only, {classes.tolist()[0]!r}. A classifier needs at least two.")
    if classes.size > MAX_CLASSES:
        raise ValueError(
            f"{target} has {classes.size:,} different values, above the limit of {MAX_CLASSES} classes. "
            "If it is continuous or an identifier, it is not the column to predict."
        )
    return classes, labels.astype(np.int64)


def class_weights(class_weight: Any, classes: Labels, labels: Ints, weights: Floats) -> Floats:
    """A factor for each class, from None, "balanced" or a mapping."""
    if class_weight is None:
        return np.ones(classes.size)
    if isinstance(class_weight, str) and class_weight == "balanced":
        # An exact sum does not depend on the order of the rows.
        totals = np.array([fsum(weights[labels == at]) for at in range(classes.size)])
        return totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, totals.sum()))
    if not hasattr(class_weight, "keys"):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    names, given = classes.tolist(), dict(class_weight)
    unknown = [name for name in given if name not in names]
    if unknown and not all(name in given for name in names):
        raise ValueError(f"class_weight has the label {unknown[0]!r}, which is not one of the classes {names}.")
    factors = np.array([non_negative(given.get(name, 1.0), f"class_weight of {name!r}", 1)[0] for name in names])
    if not (factors[labels] * weights).any():
        raise ValueError("class_weight makes every weight zero.")
    return factors
