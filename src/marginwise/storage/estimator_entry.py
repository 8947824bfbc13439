"""The entry for an estimator, and the values of its parameters, which can be estimators again."""

import inspect
import math
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, get_args

import msgspec
import numpy as np
import pandas as pd

from marginwise.storage.classifier_states import (
    AdaptiveState,
    KernelMachineState,
    LinearState,
    TreeState,
    TunedLinearState,
)
from marginwise.storage.decision_entries import CalibrationEntry, RuleEntry
from marginwise.storage.entries import (
    Classes,
    Count,
    Dtype,
    Entry,
    Finite,
    Scalar,
    dtype_name,
    number,
    require_places,
    require_size,
)
from marginwise.storage.kinds import KINDS, PARAMETER_TYPES, SPLITTERS
from marginwise.storage.other_states import (
    AdditiveState,
    CellsState,
    CutsState,
    EigenfunctionsState,
    HaarState,
    PolynomialState,
    SectionsState,
)
from marginwise.storage.result_entries import (
    CertificateEntry,
    NumberColumn,
    Results,
    build_results,
    check_results,
    results_of,
)

if TYPE_CHECKING:
    from marginwise import RejectOptionClassifier
    from marginwise.selection import PenalizedSearch


class FloatValue(Entry, tag="float"):
    value: Literal["inf", "-inf", "nan"]

    def build(self) -> float:
        return float(self.value)


class ListValue(Entry, tag="list"):
    items: "list[Value]"

    def build(self) -> list[object]:
        return [build_value(item) for item in self.items]


class TupleValue(Entry, tag="tuple"):
    items: "list[Value]"

    def build(self) -> tuple[object, ...]:
        return tuple(map(build_value, self.items))


class DictValue(Entry, tag="dict"):
    items: "list[tuple[Scalar, Value]]"

    def build(self) -> dict[Scalar, object]:
        return {key: build_value(item) for key, item in self.items}


class ArrayValue(Entry, tag="array"):
    dtype: Dtype
    shape: list[Count]
    items: "list[Value]"

    def __post_init__(self) -> None:
        require_size("items", self.items, math.prod(self.shape))
        if self.dtype not in ("object", "str") and not all(
            isinstance(item, int | float | FloatValue) for item in self.items
        ):
            raise ValueError("`items` must be numbers, as the `dtype` says")

    def build(self) -> np.ndarray:
        items = map(build_value, self.items)
        array = (
            np.fromiter(items, object, len(self.items)) if self.dtype == "object" else np.array(list(items), self.dtype)
        )
        return array.reshape(self.shape)


class SeriesValue(Entry, tag="series"):
    index: list[Scalar]
    values: ArrayValue

    def __post_init__(self) -> None:
        require_size("values.shape", self.values.shape, 1)
        require_size("index", self.index, self.values.shape[0])

    def build(self) -> pd.Series:
        return pd.Series(self.values.build(), self.index)


class FrameValue(Entry, tag="frame"):
    index: list[Scalar]
    index_name: Scalar
    names: list[Scalar]
    columns: list[ArrayValue]

    def __post_init__(self) -> None:
        require_size("names", self.names, len(self.columns))
        if any(column.shape != [len(self.index)] for column in self.columns):
            raise ValueError("`columns` must each have an entry for every one of the `index`")

    def build(self) -> pd.DataFrame:
        columns = {at: column.build() for at, column in enumerate(self.columns)}
        return pd.DataFrame(columns, pd.Index(self.index, name=self.index_name)).set_axis(self.names, axis=1)


class RandomStateValue(Entry, tag="random_state"):
    """The state of NumPy's Mersenne twister."""

    key: list[int]
    position: int
    gaussian: Finite | None

    def __post_init__(self) -> None:
        require_size("key", self.key, 624)
        require_places("key", self.key, 2**32)
        require_places("position", [self.position], 625)

    def build(self) -> np.random.RandomState:
        generator = np.random.RandomState()
        key = np.array(self.key, dtype=np.uint32)
        generator.set_state(("MT19937", key, self.position, int(self.gaussian is not None), self.gaussian or 0.0))
        return generator


class SplitterValue(Entry, tag="splitter"):
    name: str
    parameters: "dict[str, Value]"

    def __post_init__(self) -> None:
        if self.name not in SPLITTERS:
            raise ValueError(f"`name` must be that of a splitter of scikit-learn, and is {self.name!r}")

    def build(self) -> object:
        from sklearn import model_selection

        try:
            return getattr(model_selection, self.name)(
                **{name: build_value(value) for name, value in self.parameters.items()}
            )
        except (TypeError, ValueError) as error:
            raise ValueError(f"the `parameters` of a splitter are wrong: {error}") from None


class RejectOptionState(Entry, tag="reject_option"):
    estimator: "EstimatorEntry"
    classes: Classes
    calibration: CalibrationEntry
    rule: RuleEntry
    certificate: CertificateEntry | None

    @classmethod
    def of(cls, model: "RejectOptionClassifier", estimator: "EstimatorEntry") -> Self:
        certificate = model.certificate_ and CertificateEntry.of(model.certificate_)
        return cls(
            estimator,
            Classes.of(model.classes_),
            CalibrationEntry.of(model.calibration_),
            RuleEntry.of(model.rule_),
            certificate,
        )

    def __post_init__(self) -> None:
        require_size("calibration.biases", self.calibration.biases, len(self.classes))
        require_size("rule.costs.matrix", self.rule.costs.matrix, len(self.classes))

    def restore(self, model: "RejectOptionClassifier") -> None:
        model.estimator_, model.classes_ = self.estimator.build_fitted("estimator"), self.classes.build()
        require_size(
            "calibration.slopes", self.calibration.slopes, 2 if hasattr(model.estimator_, "predict_proba") else 1
        )
        model.calibration_, model.rule_ = self.calibration.build(), self.rule.build()
        model.certificate_ = None if self.certificate is None else self.certificate.build()


class SearchState(Entry, tag="search"):
    estimator: "EstimatorEntry"
    best: Count
    scale: Finite
    is_nested: bool | None
    candidates: Results  # in the order of the parameter grid

    @classmethod
    def of(cls, model: "PenalizedSearch", estimator: "EstimatorEntry") -> Self:
        candidates = results_of(model.results_[["risk", "penalty", "criterion"]])
        return cls(estimator, model.best_index_, float(model.scale_), model.nested_, candidates)

    def __post_init__(self) -> None:
        check_results("candidates", self.candidates, dict.fromkeys(["risk", "penalty", "criterion"], NumberColumn))
        require_places("best", [self.best], len(self.candidates[0].values))

    def restore(self, model: "PenalizedSearch") -> None:
        from sklearn.model_selection import ParameterGrid

        try:
            grid = ParameterGrid(model.param_grid)
        except (TypeError, ValueError) as error:
            raise ValueError(f"`param_grid` is wrong: {error}") from None
        require_size("param_grid", grid, len(self.candidates[0].values))
        params = list(grid)
        model.best_estimator_, model.best_index_ = self.estimator.build_fitted("estimator"), self.best
        model.best_params_, model.scale_, model.nested_ = params[self.best], self.scale, self.is_nested
        model.results_ = pd.DataFrame(params).add_prefix("param_").join(build_results(self.candidates))


State: TypeAlias = (
    AdaptiveState | LinearState | TunedLinearState | KernelMachineState | TreeState | RejectOptionState | SearchState
    | CutsState | CellsState | AdditiveState | PolynomialState | HaarState | SectionsState | EigenfunctionsState
)  # fmt: skip
_STATES: dict[object, Any] = {state.__struct_config__.tag: state for state in get_args(State)}


def _type_name(value: "Value") -> object:
    if isinstance(value, msgspec.Struct):
        return value.__struct_config__.tag
    return "null" if value is None else type(value).__name__


class EstimatorEntry(Entry, tag="estimator"):
    kind: str
    parameters: "dict[str, Value]"
    output: Literal["default", "pandas", "polars"] | None  # what ``set_output`` was given
    fitted: State | None

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"`kind` must be one of {', '.join(KINDS)}; got {self.kind!r}")
        if self.fitted is not None and _type_name(self.fitted) != KINDS[self.kind].state:  # type: ignore[arg-type]
            raise ValueError("the `type` of `fitted` does not fit the `kind`")
        for name, value in self.parameters.items():
            if _type_name(value) not in PARAMETER_TYPES.get(name, ()):
                raise ValueError(f"`parameters.{name}` cannot be of the type {_type_name(value)}")

    def build(self) -> Any:
        kind = KINDS[self.kind].load()
        for name in inspect.signature(kind).parameters.keys() ^ self.parameters.keys():
            raise ValueError(f"`parameters.{name}` is {'unknown' if name in self.parameters else 'missing'}")
        model = kind(**{name: build_value(value) for name, value in self.parameters.items()})
        if self.kind == "pipeline" and not all(
            isinstance(step, tuple | list) and len(step) == 2 for step in model.steps or [0]
        ):
            raise ValueError("`parameters.steps` must be pairs of a name and an estimator")
        if self.output is not None and hasattr(model, "set_output"):
            model.set_output(transform=self.output)
        if self.fitted is not None:
            self.fitted.restore(model)
        return model

    def build_fitted(self, field: str) -> Any:
        model = self.build()
        if not _is_fitted(model):
            raise ValueError(f"`{field}` lacks the entry `fitted`")
        return model


Value: TypeAlias = (
    Scalar | FloatValue | ListValue | TupleValue | DictValue | ArrayValue | SeriesValue | FrameValue
    | RandomStateValue | SplitterValue | EstimatorEntry
)  # fmt: skip


def build_value(value: Value) -> object:
    return value.build() if isinstance(value, Entry) else value


def _is_fitted(model: object) -> bool:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


class Writer:
    """Makes the entries for an estimator and all that it holds. ``where`` names a value in messages."""

    def __init__(self, allow_training_rows: bool) -> None:
        self._allow_training_rows = allow_training_rows

    def value(self, value: Any, where: str) -> Value:
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return FloatValue(number(value))  # type: ignore[arg-type]
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list | range | tuple):
            items = [self.value(item, where) for item in value]
            return TupleValue(items) if isinstance(value, tuple) else ListValue(items)
        if isinstance(value, dict):
            keys = self._scalars(list(value), where)
            return DictValue(
                [(key, self.value(item, f"{where}[{key!r}]")) for key, item in zip(keys, value.values(), strict=True)]
            )
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufUO":
            return self._array(value, where)
        if isinstance(value, pd.Series):
            return SeriesValue(self._scalars(value.index.tolist(), where), self._array(value.to_numpy(), where))
        if isinstance(value, pd.DataFrame):
            index, (name,), names = (
                self._scalars(list(part), where) for part in (value.index, [value.index.name], value.columns)
            )
            return FrameValue(
                index, name, names, [self._array(column.to_numpy(), where) for _, column in value.items()]
            )
        if isinstance(value, np.random.RandomState):
            _, key, position, has_gaussian, gaussian = value.get_state(legacy=True)
            return RandomStateValue(key.tolist(), position, gaussian if has_gaussian else None)
        if type(value).__name__ in SPLITTERS and type(value).__module__.startswith("sklearn."):
            settings = {**vars(value), **vars(value).get("cvargs", {})}
            names = list(inspect.signature(type(value)).parameters)
            return SplitterValue(type(value).__name__, {name: self.value(settings[name], where) for name in names})
        return self.estimator(value, where)

    def _scalars(self, values: list[object], where: str) -> list[Scalar]:
        written = [self.value(value, where) for value in values]
        scalars = [value for value in written if not isinstance(value, Entry)]
        if len(scalars) < len(written):
            raise ValueError(f"Cannot save {where}: its keys or labels must be text or numbers.")
        return scalars

    def _array(self, array: np.ndarray, where: str) -> ArrayValue:
        return ArrayValue(
            dtype_name(array), list(array.shape), [self.value(item, where) for item in array.ravel().tolist()]
        )

    def estimator(self, model: Any, where: str) -> EstimatorEntry:
        names = [
            name for name, kind in KINDS.items() if kind.name == type(model).__name__ and kind.load() is type(model)
        ]
        if not names:
            what = f"the function {model.__name__}" if hasattr(model, "__name__") else f"a {type(model).__name__}"
            raise ValueError(
                f"Cannot save {where}: it is {what}, and a model file holds no code and no foreign objects."
            )
        given = model.get_params(deep=False)
        parameters = {name: self.value(value, f"{where}.{name}") for name, value in given.items()}
        state = _STATES.get(KINDS[names[0]].state)
        output = vars(model).get("_sklearn_output_config", {}).get("transform")  # It has no public name.
        return EstimatorEntry(
            names[0], parameters, output, self._state(state, model, where) if state and _is_fitted(model) else None
        )

    def _state(self, state: Any, model: Any, where: str) -> Any:
        for name in ("support_vectors_", "landmarks_"):
            if np.size(vars(model).get(name, ())) and not self._allow_training_rows:
                raise ValueError(
                    f"{type(model).__name__}.{name} holds rows of the training data. To write them to the file, pass "
                    "allow_training_rows=True."
                )
        if state is RejectOptionState:
            return state.of(model, self.estimator(model.estimator_, f"{where}.estimator_"))
        if state is SearchState:
            return state.of(model, self.estimator(model.best_estimator_, f"{where}.best_estimator_"))
        return state.of(model)
