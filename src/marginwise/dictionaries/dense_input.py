"""Input to the estimators that take dense numbers only."""

import numpy as np
from sklearn.base import BaseEstimator

from marginwise.support.arrays import Floats, Table
from marginwise.tables.matrices import numeric_matrix


def dense_matrix(estimator: BaseEstimator, X: Table, *, reset: bool) -> Floats:
    """`numeric_matrix`, refusing a sparse X."""
    return np.asarray(numeric_matrix(estimator, X, reset=reset, accept_sparse=False))
