"""Estimators as plain JSON values. Only the classes listed here are ever written or built.

A value that JSON lacks is an object with one key that starts with ``$``. The names of the classes and of
their attributes are the file format: changing one needs a new format version and a migration.
"""

import dataclasses
import inspect
import math
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_CLASSES = {
    "marginwise.estimators.adaptive": ["AdaptiveClassifier"],
    "marginwise.learning.model": ["Model"],
    "marginwise.decisions.calibration": ["Calibration"],
    "marginwise.decisions.certification": ["Certificate"],
    "marginwise.decisions.costs": ["Costs"],
    "marginwise.decisions.rules": ["Rule"],
    "marginwise.dictionaries": ["Additive", "Haar", "KernelEigenfunctions", "KernelSections", "Polynomial"],
    "marginwise.dictionaries.kernels": ["Kernel"],
    "marginwise.tables.frames": ["Column"],
    "marginwise.dictionaries.terms": ["Dictionary"],
    "marginwise.readers.cells": ["Field"],
    "marginwise.readers.options": ["ReadOptions"],
    "marginwise.readers.tables": ["Schema"],
    "marginwise.metrics.performance": ["Performance"],
    "marginwise.estimators.reject_option": ["RejectOptionClassifier"],
    "marginwise.selection": [
        "FiniteClass",
        "FiniteRegressionClass",
        "Histogram",
        "Intervals",
        "Regressogram",
        "Threshold",
    ],
    "marginwise.selection.search": ["PenalizedSearch"],
    "marginwise.selection.estimates": ["Estimate"],
    "marginwise.solvers.simplex.path": ["HingePath"],
    "marginwise.estimators.kernel_svc": ["KernelSVC"],
    "marginwise.learning.schemes": ["Scheme"],
    "marginwise.estimators.sparse_svc": ["SparseSVC"],
    "marginwise.estimators.sparse_svc_cv": ["SparseSVCCV"],
    "marginwise.estimators.dyadic_tree": ["DyadicTreeClassifier"],
    "marginwise.solvers.tree": ["Tree"],
    # These hold settings or our own estimators, and are rebuilt from their parameters.
    "sklearn.frozen": ["FrozenEstimator"],
    "sklearn.pipeline": ["Pipeline"],
    "sklearn.model_selection": [
        *("GroupKFold", "GroupShuffleSplit", "KFold", "LeaveOneGroupOut", "LeaveOneOut", "LeavePGroupsOut"),
        *("LeavePOut", "PredefinedSplit", "RepeatedKFold", "RepeatedStratifiedKFold", "ShuffleSplit"),
        *("StratifiedGroupKFold", "StratifiedKFold", "StratifiedShuffleSplit", "TimeSeriesSplit"),
    ],
}
_HOMES = {name: module for module, names in _CLASSES.items() for name in names}
#: Attributes that hold rows of the training data.
_TRAINING_ROWS = ("support_vectors_", "landmarks_")


@cache
def _class(name: str) -> type[Any]:
    return getattr(import_module(_HOMES[name]), name)


def _state(value: Any, name: str) -> dict[str, Any]:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if _HOMES[name].startswith("sklearn"):
        settings = {**vars(value), **vars(value).get("cvargs", {})}
        return {parameter: settings[parameter] for parameter in inspect.signature(type(value)).parameters}
    # The duals have an entry for each training row, and no prediction needs them.
    return {**vars(value), "_duals": None} if name == "HingePath" else vars(value)


def encode(value: Any, allow_training_rows: bool, where: str = "model") -> Any:
    def inner(part: Any, label: str = "") -> Any:
        return encode(part, allow_training_rows, where + label)

    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": str(value)}
    if isinstance(value, list | range):
        return [inner(item) for item in value]
    if isinstance(value, tuple):
        return {"$tuple": [inner(item) for item in value]}
    if isinstance(value, dict):
        return {"$dict": [[inner(key), inner(item, f"[{key!r}]")] for key, item in value.items()]}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufUO":
        is_plain = value.dtype.kind in "biuU" or (value.dtype.kind == "f" and np.isfinite(value).all())
        entries = value.ravel().tolist()
        dtype = "str" if value.dtype.kind == "U" else value.dtype.name
        return {"$array": [dtype, list(value.shape), entries if is_plain else inner(entries)]}
    if sparse.issparse(value):
        value = value.tocsr()
        return {"$sparse": inner([value.data, value.indices, value.indptr, value.shape])}
    if isinstance(value, pd.DataFrame):
        columns = [value.iloc[:, at].to_numpy() for at in range(value.shape[1])]
        return {"$frame": inner([columns, value.index.tolist(), value.index.name, value.columns.tolist()])}
    if isinstance(value, pd.Series):
        return {"$series": inner([value.to_numpy(), value.index.tolist()])}
    if isinstance(value, np.random.RandomState):
        return {"$random": inner(value.get_state())}

    name = type(value).__name__
    if name not in _HOMES or type(value) is not _class(name):
        what = f"the function {value.__name__}" if hasattr(value, "__name__") else f"a {name}"
        raise ValueError(f"Cannot save {where}: it is {what}, and a model file holds no code and no foreign objects.")
    state = _state(value, name)
    for attribute in _TRAINING_ROWS:
        if not allow_training_rows and np.size(state.get(attribute, ())):
            raise ValueError(
                f"{name}.{attribute} holds rows of the training data. To write them to the file, pass "
                "allow_training_rows=True."
            )
    return {f"${name}": {key: inner(item, f".{key}") for key, item in state.items()}}


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) if isinstance(item, list | dict) else item for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag[1:] in _HOMES:
        return _build(tag[1:], {key: decode(item) for key, item in content.items()})
    content = decode(content)
    match tag:
        case "$float":
            return float(content)
        case "$tuple":
            return tuple(content)
        case "$dict":
            return dict(content)
        case "$array":
            dtype, shape, entries = content
            array = np.fromiter(entries, object, len(entries)) if dtype == "object" else np.array(entries, dtype)
            return array.reshape(shape)
        case "$sparse":
            matrix = sparse.csr_array(tuple(content[:3]), shape=content[3])
            matrix.check_format()
            return matrix
        case "$frame":
            columns, index, index_name, names = content
            return pd.DataFrame(dict(enumerate(columns)), pd.Index(index, name=index_name)).set_axis(names, axis=1)
        case "$series":
            return pd.Series(*content)
        case "$random":
            generator = np.random.RandomState()
            generator.set_state(content)
            return generator
    raise ValueError(f"unknown entry {tag!r}")


def _build(name: str, state: dict[str, Any]) -> Any:
    kind = _class(name)
    if dataclasses.is_dataclass(kind) or _HOMES[name].startswith("sklearn"):
        return kind(**state)
    if name == "HingePath":
        state = {{"_bounds": "bounds", "_outputs": "n_outputs"}.get(key, key): item for key, item in state.items()}
    built = object.__new__(kind)
    vars(built).update(state)
    return built
