"""The entry for an estimator, with the values of parameters that can hold estimators again."""

from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

from marginwise.storage.classifier_states import LinearState, TreeState, TunedLinearState
from marginwise.storage.data_values import ArrayValue, FloatValue, FrameValue, RandomStateValue, SeriesValue
from marginwise.storage.entries import Entry, Scalar
from marginwise.storage.fit_entries import AdaptiveState, RegressorState, ScorecardState, SurvivalState
from marginwise.storage.kernel_states import EigenfunctionsState, KernelMachineState, SectionsState
from marginwise.storage.kinds import KINDS, SPLITTER_PARAMETERS, SPLITTERS, Parameters
from marginwise.storage.other_states import AdditiveState, CellsState, CutsState, HaarState, PolynomialState
from marginwise.storage.wrapper_states import RejectOptionState, SearchState

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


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


class SplitterValue(Entry, tag="splitter"):
    name: str
    parameters: "dict[str, Value]"

    def __post_init__(self) -> None:
        if self.name not in SPLITTERS:
            raise ValueError(f"`name` must be that of a splitter of scikit-learn, and is {self.name!r}")
        _check_parameters(self.parameters, SPLITTER_PARAMETERS)

    def build(self) -> object:
        from sklearn import model_selection

        parameters = {name: build_value(value) for name, value in self.parameters.items()}
        try:
            return getattr(model_selection, self.name)(**parameters)
        except (TypeError, ValueError) as error:
            raise ValueError(f"the `parameters` of a splitter are wrong: {error}") from None


class EstimatorEntry(Entry, tag="estimator"):
    kind: str
    parameters: "dict[str, Value]"
    output: Literal["default", "pandas", "polars"] | None  # what ``set_output`` was given
    fitted: "State | None"

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"`kind` must be one of {', '.join(KINDS)}; got {self.kind!r}")
        kind = KINDS[self.kind]
        if self.fitted is not None and _type_name(self.fitted) != kind.state:
            raise ValueError("the `type` of `fitted` does not fit the `kind`")
        for name in kind.parameters:
            if name not in self.parameters:
                raise ValueError(f"`parameters.{name}` is missing")
        _check_parameters(self.parameters, kind.parameters)
        if self.kind == "pipeline" and not _are_steps(self.parameters["steps"]):
            raise ValueError("`parameters.steps` must be pairs of a name and an estimator")

    def build(self) -> "BaseEstimator":
        parameters = {name: build_value(value) for name, value in self.parameters.items()}
        model = KINDS[self.kind].load()(**parameters)
        if self.output is not None and hasattr(model, "set_output"):
            model.set_output(transform=self.output)
        if self.fitted is not None:
            self.fitted.restore(model)
        return model

    def build_fitted(self, field: str) -> "BaseEstimator":
        model = self.build()
        if not is_fitted(model):
            raise ValueError(f"`{field}` lacks the entry `fitted`")
        return model


Value: TypeAlias = (
    Scalar | FloatValue | ListValue | TupleValue | DictValue | ArrayValue | SeriesValue | FrameValue
    | RandomStateValue | SplitterValue | EstimatorEntry
)  # fmt: skip
_OwnState: TypeAlias = (
    AdaptiveState | ScorecardState | LinearState | TunedLinearState | KernelMachineState | TreeState | CutsState
    | CellsState | AdditiveState | PolynomialState | HaarState | SectionsState | EigenfunctionsState | RegressorState
    | SurvivalState
)  # fmt: skip
State: TypeAlias = _OwnState | RejectOptionState[EstimatorEntry] | SearchState[EstimatorEntry]
#: The states that hold no other estimator, by their type.
STATES: dict[str, type[_OwnState]] = {state.__struct_config__.tag: state for state in get_args(_OwnState)}


def _type_name(value: Value | State) -> str:
    if isinstance(value, Entry):
        return str(value.__struct_config__.tag)
    return "null" if value is None else type(value).__name__


def _check_parameters(parameters: dict[str, Value], allowed: Parameters) -> None:
    for name, value in parameters.items():
        if name not in allowed:
            raise ValueError(f"`parameters.{name}` is unknown")
        if _type_name(value) not in allowed[name]:
            raise ValueError(f"`parameters.{name}` cannot be of the type {_type_name(value)}")


def _is_step(value: Value) -> bool:
    if not isinstance(value, ListValue | TupleValue) or len(value.items) != 2:
        return False
    name, step = value.items
    return isinstance(name, str) and (isinstance(step, EstimatorEntry) or step in (None, "passthrough"))


def _are_steps(value: Value) -> bool:
    return isinstance(value, ListValue | TupleValue) and bool(value.items) and all(map(_is_step, value.items))


def build_value(value: Value) -> object:
    return value.build() if isinstance(value, Entry) else value


def is_fitted(model: "BaseEstimator") -> bool:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True
