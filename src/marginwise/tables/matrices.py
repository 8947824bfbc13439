"""Input to the estimators that take numbers only."""

from typing import cast

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from marginwise.support.arrays import Floats, Matrix, Table
from marginwise.support.checks import require_finite
from marginwise.tables.backends import double_matrix, is_plain_number, plain_values
from marginwise.tables.frames import text_names
from marginwise.tables.numeric import numeric_frame
from marginwise.tables.precision import as_doubles, is_narrow


def _with_checked_names(estimator: BaseEstimator, frame: pd.DataFrame, reset: bool) -> pd.DataFrame:
    """scikit-learn compares only names that are text. Columns that are numbered 0, 1, 2 and so on need none."""
    if any(isinstance(name, str) for name in frame.columns):
        return frame
    names, positions = text_names(frame), [f"x{at}" for at in range(frame.shape[1])]
    was_named = not reset and hasattr(estimator, "feature_names_in_")
    if names == positions and not (was_named and set(estimator.feature_names_in_) == set(names)):
        return frame
    if not reset and not was_named and set(names) == set(positions):
        at = next(at for at, name in enumerate(names) if name != positions[at])
        raise ValueError(
            f"X has the column {frame.columns[at]!r} in position {at}, so its columns are not in the same order as in "
            "fit. Pass X.sort_index(axis=1), or X.to_numpy() to take the columns as they stand."
        )
    return frame.set_axis(names, axis=1)


def _in_double_precision(X: Table) -> Table:
    """Single precision becomes the decimals that it prints as, so that it gives what double precision gives."""
    if isinstance(X, pd.DataFrame):
        narrow = [at for at, dtype in enumerate(X.dtypes) if is_narrow(dtype)]
        if not narrow:
            return X
        if all(map(is_plain_number, X.dtypes)):
            return pd.DataFrame(double_matrix(X), columns=X.columns, copy=False)
        X = X.copy(deep=False)
        for at in narrow:
            X.isetitem(at, plain_values(X.iloc[:, at]))
    elif isinstance(X, sparse.sparray | sparse.spmatrix) and is_narrow(getattr(X, "dtype", None)):
        rows = cast(sparse.csr_array, X).tocsr()
        return sparse.csr_array((as_doubles(rows.data), rows.indices, rows.indptr), rows.shape)
    elif isinstance(X, np.ndarray) and is_narrow(X.dtype):
        X = as_doubles(X)
    return X


def numeric_matrix(estimator: BaseEstimator, X: Table, *, reset: bool, accept_sparse: bool = True) -> Matrix:
    """X as finite floats. ``reset`` is true in ``fit``, which records the columns."""
    if not reset:
        check_is_fitted(estimator)
    frame = numeric_frame(X)
    if frame is not None:
        X = _with_checked_names(estimator, frame, reset)
    X = _in_double_precision(X)
    formats = ["csr"] if accept_sparse else False
    matrix = validate_data(estimator, X, reset=reset, accept_sparse=formats, dtype=np.float64, ensure_all_finite=False)
    require_finite(matrix, getattr(estimator, "feature_names_in_", None))
    return matrix


def dense_matrix(estimator: BaseEstimator, X: Table, *, reset: bool) -> Floats:
    """`numeric_matrix`, refusing a sparse X."""
    return np.asarray(numeric_matrix(estimator, X, reset=reset, accept_sparse=False))
