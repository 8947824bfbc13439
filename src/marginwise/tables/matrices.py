"""Input to the estimators that take numbers only."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted, validate_data

from marginwise.support.arrays import Matrix
from marginwise.support.checks import require_finite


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
