"""From an estimator and all that it holds to its entry. Whatever the file has no place for is refused by name."""

import datetime
import inspect
import math
from collections.abc import KeysView
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from marginwise.storage.data_values import ArrayValue, FloatValue, FrameValue, RandomStateValue, SeriesValue
from marginwise.storage.entries import Scalar, dtype_name, non_finite
from marginwise.storage.estimator_entry import (
    STATES,
    DictValue,
    EstimatorEntry,
    ListValue,
    SplitterValue,
    State,
    TupleValue,
    Value,
    is_fitted,
)
from marginwise.storage.kinds import KINDS, SPLITTER_PARAMETERS, SPLITTERS, Parameters
from marginwise.storage.wrapper_states import RejectOptionState, SearchState

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

#: The attributes that hold rows of the training data.
_TRAINING_ROWS = ("support_vectors_", "landmarks_")
#: NumPy's letters for truth values, whole numbers, floats and text.
_PLAIN_DTYPES = "biufU"


def _is_scalar(value: object) -> bool:
    if isinstance(value, np.generic):
        return value.dtype.kind in _PLAIN_DTYPES
    return value is None or isinstance(value, bool | int | float | str)


def _scalar(value: object, where: str) -> Scalar | FloatValue:
    if isinstance(value, np.generic) and _is_scalar(value):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return FloatValue(non_finite(value))
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise ValueError(f"Cannot save {where}: it holds {value!r}, where only text or a number may stand.")


def _label(label: object, where: str) -> Scalar:
    scalar = _scalar(label, where)
    if isinstance(scalar, FloatValue):
        raise ValueError(f"Cannot save {where}: it has the label {label!r}, which is not finite.")
    return scalar


def _array(array: np.ndarray, where: str) -> ArrayValue:
    return ArrayValue(dtype_name(array), list(array.shape), [_scalar(item, where) for item in array.ravel()])


def _frame(frame: pd.DataFrame, where: str) -> FrameValue:
    return FrameValue(
        index=[_label(label, where) for label in frame.index],
        index_name=_label(frame.index.name, where),
        names=[_label(name, where) for name in frame.columns],
        columns=[_array(column.to_numpy(), where) for _, column in frame.items()],
    )


def _kind_name(model: object, where: str) -> str:
    for name, kind in KINDS.items():
        if kind.class_name == type(model).__name__ and kind.load() is type(model):
            return name
    what = f"the function {model.__name__}" if hasattr(model, "__name__") else f"a {type(model).__name__}"
    raise ValueError(f"Cannot save {where}: it is {what}, and a model file holds no code and no third-party objects.")


class Writer:
    """``where`` names a value in messages, such as ``model.estimator.cv``."""

    def __init__(self, allow_training_rows: bool) -> None:
        self._allow_training_rows = allow_training_rows

    def estimator(self, model: "BaseEstimator", where: str) -> EstimatorEntry:
        name = _kind_name(model, where)
        kind = KINDS[name]
        parameters = self._parameters(model, model.get_params(deep=False), kind.parameters, where)
        output = vars(model).get("_sklearn_output_config", {}).get("transform")  # It has no public name.
        fitted = self._state(kind.state, model, where) if kind.state and is_fitted(model) else None
        return EstimatorEntry(name, parameters, output, fitted)

    def _parameters(self, owner: object, given: dict[str, object], known: Parameters, where: str) -> dict[str, Value]:
        """One that a later scikit-learn adds is left out while it has its default."""
        signature = inspect.signature(type(owner)).parameters
        return {
            name: self._value(value, f"{where}.{name}")
            for name, value in given.items()
            if name in known or value is not signature[name].default
        }

    def _state(self, tag: str, model: "BaseEstimator", where: str) -> State:
        for name in _TRAINING_ROWS:
            if np.size(vars(model).get(name, ())) and not self._allow_training_rows:
                raise ValueError(
                    f"{type(model).__name__}.{name} holds rows of the training data. To write them to the file, pass "
                    "allow_training_rows=True."
                )
        if tag == "reject_option":
            return RejectOptionState.mirroring(model, estimator=self.estimator(model.estimator_, f"{where}.estimator_"))
        if tag == "search":
            return SearchState.around(model, self.estimator(model.best_estimator_, f"{where}.best_estimator_"))
        return STATES[tag].of(model)

    def _value(self, value: object, where: str) -> Value:
        if _is_scalar(value):
            return _scalar(value, where)
        match value:
            case datetime.date() | np.datetime64():  # Knots are read from text as they are from dates.
                return pd.Timestamp(value).isoformat()
            case np.ndarray() | pd.Series() if value.dtype.kind == "M":
                return self._value(list(value), where)
            case set() | frozenset():
                return self._value(sorted(value, key=str), where)
            case list() | range() | pd.Index() | KeysView():
                return ListValue([self._value(item, where) for item in value])
            case tuple():
                return TupleValue([self._value(item, where) for item in value])
            case dict():
                return DictValue(
                    [(_label(key, where), self._value(item, f"{where}[{key!r}]")) for key, item in value.items()]
                )
            case np.ndarray() if value.dtype == object and not all(map(_is_scalar, value.flat)):
                return self._value(value.tolist(), where)  # An array of estimators or of splits serves as a list does.
            case np.ndarray():
                return _array(value, where)
            case pd.Series():
                return SeriesValue([_label(label, where) for label in value.index], _array(value.to_numpy(), where))
            case pd.DataFrame():
                return _frame(value, where)
            case np.random.RandomState():
                return RandomStateValue.of(value)
        if type(value).__name__ in SPLITTERS and type(value).__module__.startswith("sklearn."):
            return self._splitter(value, where)
        return self.estimator(value, where)

    def _splitter(self, splitter: object, where: str) -> SplitterValue:
        settings = {**vars(splitter), **vars(splitter).get("cvargs", {})}  # A repeated one keeps n_splits in cvargs.
        given = {name: settings[name] for name in inspect.signature(type(splitter)).parameters}
        return SplitterValue(type(splitter).__name__, self._parameters(splitter, given, SPLITTER_PARAMETERS, where))
