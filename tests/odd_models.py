"""Estimators with odd but legal classes, columns and parameters. ``tests/data/format_1/odd_*.json`` hold them too."""

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, PredefinedSplit
from sklearn.pipeline import Pipeline

import marginwise as mw
from marginwise.dictionaries import Additive, Polynomial
from marginwise.selection import PenalizedSearch

_ROWS = np.arange(40)
X = np.column_stack([_ROWS * 7 % 40, _ROWS * 11 % 13]) / 10
TWO = (X[:, 0] + _ROWS % 3 / 3 > 2.3).astype(int)
THREE = TWO + (X[:, 1] > 0.8)


def _pipeline():
    return Pipeline([("skip", "passthrough"), ("terms", Polynomial()), ("svm", mw.SparseSVC())])


def odd_examples():
    """{name: (estimator, X, y, further arguments of fit)}."""
    numbered = pd.DataFrame(X, columns=[7, 3])
    with_empty_column = pd.DataFrame({"a": X[:, 0], "empty": np.nan})
    machines = np.array([mw.SparseSVC(0.1), mw.SparseSVC(budget=1)], dtype=object)
    grid = {"terms": [Polynomial(1), "passthrough"], "svm": machines, "svm__cost_matrix": [1.0 - np.eye(2)]}
    splits = np.array(list(KFold(3).split(X)), dtype=object)
    numpy_scalars = {"alpha": np.float32(0.01), "standardize": np.True_, "class_weight": {np.int64(0): np.float64(2)}}
    wrapper = mw.RejectOptionClassifier(
        _pipeline(), reject_cost=pd.Series({0: 0.2, 1: 0.3}), cv=PredefinedSplit(_ROWS % 2)
    )
    return {
        "boolean_classes": (mw.SparseSVC(standardize=None), numbered, TWO > 0, {}),
        "float_classes": (mw.DyadicTreeClassifier(4, selection=None), X, THREE.astype(np.float32), {}),
        "weightless_class": (mw.SparseSVC(), X, THREE, {"sample_weight": 1.0 * (THREE < 2)}),
        "precomputed": (mw.KernelSVC("precomputed", gamma="scale"), X @ X.T, TWO, {}),
        "numpy_scalars": (mw.SparseSVC(**numpy_scalars), X, TWO, {}),
        "array_of_splits": (mw.SparseSVCCV(3, cv=splits), X, TWO, {}),
        "grid_of_estimators": (PenalizedSearch(_pipeline(), grid, cv=2), X, TWO, {}),
        "wrapped_pipeline": (wrapper, X, TWO, {}),
        "empty_column": (Additive(1), with_empty_column, None, {}),
    }
