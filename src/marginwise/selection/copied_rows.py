"""Finding the copied rows of any X that an estimator may be given, so that a plan can hold them out together."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from marginwise.support.arrays import Floats, Ints, Table
from marginwise.tables.copies import copy_units


def _codes(values: "pd.Series | np.ndarray") -> Ints:
    """A number that equal values share. Gaps are equal to each other."""
    return pd.factorize(values)[0].astype(np.int64)


def _as_numbers(X: Table) -> Floats | sparse.csr_array:
    """A table whose rows are equal where those of X are. A text or an image counts as a row."""
    if sparse.issparse(X):
        matrix = sparse.csr_array(X).astype(np.float64, copy=False)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return matrix
    if isinstance(X, pd.DataFrame):
        return np.column_stack([_codes(column) for _, column in X.items()]).astype(np.float64)
    # As an array of strings, every text would take the memory of the longest.
    array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    array = array.reshape(len(array), -1)
    if array.dtype.kind in "biuf":
        return np.asarray(array, dtype=np.float64)
    return np.column_stack([_codes(column) for column in array.T]).astype(np.float64)


def copies_in(X: Table, y: ArrayLike) -> Ints | None:
    """A number for each row, which copies share. None if there are no copies, or if X is no table."""
    try:
        table = _as_numbers(X)
    except (TypeError, ValueError):  # Such as a list of dicts, which only the user's own estimator can read.
        return None
    return copy_units(table, _codes(np.asarray(y))) if table.shape[1] else None
