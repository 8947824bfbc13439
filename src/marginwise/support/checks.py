"""Checks of options and arrays from users, with messages that name the cause and the place."""

from collections.abc import Collection, Sequence
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from marginwise.support.arrays import Floats, Matrix
from marginwise.support.names import near_matches
from marginwise.support.parallel import one_blas_thread

#: Weights that average more than this are taken for amounts, such as money, and not for counts of rows.
MOST_REPEATS = 10


def require_finite(X: Matrix, names: Sequence[object] | None = None) -> None:
    """Refuse NaN and infinity, naming the first column that has one."""
    values = X if isinstance(X, np.ndarray) else X.data
    # A second BLAS thread would go on spinning for a tenth of a second, on a core that the fit needs.
    with np.errstate(all="ignore"), one_blas_thread:
        # A product is the fastest pass. It is not finite if an entry is not, or, rarely, by overflow.
        flat = values.ravel(order="K")
        if np.isfinite(flat @ flat) or np.isfinite(values).all():
            return
    from scipy import sparse  # Predicting from a formula starts faster without it.

    entries = sparse.coo_array(X)
    first = np.flatnonzero(~np.isfinite(entries.data))[0]
    column = int(entries.col[first])
    row = int(entries.row[first])
    where = f"Column {column if names is None else names[column]!r}"
    if np.isnan(entries.data[first]):
        raise ValueError(f"{where} has a missing value (NaN) in row {row}. AdaptiveClassifier accepts missing values.")
    raise ValueError(f"{where} has an infinite value (inf) in row {row}.")


def non_negative(values: ArrayLike, name: str, size: int | None = None) -> Floats:
    """``values`` as a vector of finite numbers, none below 0."""
    vector = np.asarray(values, dtype=np.float64)
    if size is not None and vector.ndim == 0:
        vector = np.full(size, vector)
    if vector.ndim != 1 or vector.size == 0 or size not in (None, vector.size):
        wanted = "at least one number" if size is None else f"{size} numbers"
        raise ValueError(f"{name} must be a sequence of {wanted}; got shape {vector.shape}.")
    bad = np.flatnonzero(~(np.isfinite(vector) & (vector >= 0)))
    if bad.size:
        raise ValueError(f"{name} must be finite and not negative, but entry {bad[0]} is {vector[bad[0]]}.")
    return vector


def sample_weights(sample_weight: ArrayLike | None, size: int) -> Floats:
    if sample_weight is None:
        return np.ones(size)
    weights = non_negative(sample_weight, "sample_weight", size)
    if not weights.any():
        raise ValueError("Every sample weight is zero: sample_weight needs at least one non-zero entry.")
    return weights


def effective_count(weights: Floats) -> float:
    """How many rows the weights stand for: their sum if they look like counts, and else about their number."""
    rows = np.count_nonzero(weights)
    return float(min(max(weights.sum(), rows), MOST_REPEATS * rows))


def require_choice(name: str, value: object, choices: tuple[str, ...], *, optional: bool = False) -> None:
    is_choice = isinstance(value, str) and value in choices
    if not is_choice and not (optional and value is None):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def require_count(name: str, value: object, least: int = 1, *, optional: bool = False) -> None:
    is_count = isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
    if not is_count and not (optional and value is None):
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}.")


def require_number(name: str, value: object, *, positive: bool = False, optional: bool = False) -> None:
    is_number = isinstance(value, Real) and 0 <= float(value) < np.inf and not (positive and value == 0)
    if not is_number and not (optional and value is None):
        raise ValueError(f"{name} must be a finite number, {'above' if positive else 'at least'} 0; got {value!r}.")


def require_share(name: str, value: object, *, ends: bool = False) -> None:
    """A number between 0 and 1, which may be 0 or 1 if ``ends``."""
    if not isinstance(value, Real) or not (0 <= float(value) <= 1 if ends else 0 < float(value) < 1):
        raise ValueError(f"{name} must be a fraction between 0 and 1, such as 0.05 for 5%; got {value!r}.")


def require_columns(name: str, given: Collection[str] | None, columns: Collection[str]) -> list[str]:
    """The column names of a parameter, which may be None."""
    if isinstance(given, str) or not (given is None or isinstance(given, Collection)):
        raise ValueError(f"{name} must be a list of column names; got {given!r}.")
    wanted = [] if given is None else list(given)
    for column in wanted:
        if column not in columns:
            near = near_matches(column, columns)
            hint = f" Near matches: {str(near)[1:-1]}." if near else ""
            raise ValueError(f"{name} names {column!r}, which is not a column of X.{hint}")
    return wanted
