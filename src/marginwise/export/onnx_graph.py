"""A formula as an ONNX graph of standard operators, in double precision.

ONNX has no operator that trims text, and its lower case depends on the machine's locale. So tidying and folding
are not carried out: they become part of the regular expression that the raw text is matched against.
"""

import re
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple, assert_never

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from marginwise import __version__
from marginwise.export.expressions import (
    Among,
    Call,
    Case,
    Cell,
    Constant,
    Expression,
    Fold,
    Measure,
    Name,
    Product,
    Sum,
    Tidy,
    Value,
    WithoutStop,
)
from marginwise.export.measures import expected_value
from marginwise.export.program import Program, Step, unused
from marginwise.export.replacements import SPACE_PATTERN

#: The first with RegexFullMatch, and the file version that goes with it.
_OPSET, _IR_VERSION = 20, 9
#: RE2 refuses a pattern that is too large, so a long list of texts is matched in parts.
_MOST_TEXTS = 200
_TYPES = {float: TensorProto.DOUBLE, int: TensorProto.INT64, bool: TensorProto.BOOL, str: TensorProto.STRING}
_OPERATORS = {
    "/": "Div",
    "<=": "LessOrEqual",
    ">": "Greater",
    ">=": "GreaterOrEqual",
    "=": "Equal",
    "and": "And",
    "or": "Or",
    "min": "Min",
    "max": "Max",
    "abs": "Abs",
    "exp": "Exp",
    "ln": "Log",
    "round": "Round",
    "is_missing": "IsNaN",
}


class _Tensor(NamedTuple):
    """A value of the graph. For text, it says what a match must still allow for."""

    name: str
    is_tidied: bool = False
    has_lost_stop: bool = False
    fold: Fold | None = None


def _pattern(texts: Sequence[str], subject: _Tensor) -> str:
    """Matches the raw text if what the steps make of it is one of the ``texts``."""
    # RE2 ignores case letter by letter, and does not know that one letter may fold to several.
    letters = subject.fold.letters if subject.fold else ()
    others = {folded: f"(?:{folded}|{letter})" for letter, folded in letters if len(folded) > 1}
    if subject.is_tidied:
        others[" "] = f"{SPACE_PATTERN}+"
    piece = re.compile("|".join([*map(re.escape, sorted(others, key=len, reverse=True)), "."]), re.DOTALL)
    choices = []
    for text in texts:
        choice = piece.sub(lambda match: others.get(match[0], re.escape(match[0])), text)
        if subject.has_lost_stop:  # Only a full stop can have kept such an end from being cut off.
            choice += r"\." if text.endswith((".", " ")) else r"\.?"
        choices.append(choice)
    around = f"{SPACE_PATTERN}*" if subject.is_tidied else ""
    return f"{'(?i)' if subject.fold else ''}{around}(?:{'|'.join(choices)}){around}"


class _Graph:
    def __init__(self, inputs: dict[str, str], reserved: set[str]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []
        #: For each required input, whether it is missing.
        self.refusals: list[str] = []
        self.steps: dict[str, _Tensor] = {}
        self._inputs, self._reserved = inputs, reserved
        self._constants: dict[tuple[type, Value], str] = {}
        self._step_name = ""

    def node(self, operator: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        output = output or unused(f"{self._step_name}/{operator}_{len(self.nodes)}", self._reserved)
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, value: Value) -> str:
        key = type(value), value
        if key not in self._constants:
            self._constants[key] = unused(f"constant_{len(self._constants)}", self._reserved)
            array = np.array([value], dtype=helper.tensor_dtype_to_np_dtype(_TYPES[type(value)]))
            self.initializers.append(numpy_helper.from_array(array, self._constants[key]))
        return self._constants[key]

    def chain(self, operator: str, operands: Sequence[str]) -> str:
        return reduce(lambda left, right: self.node(operator, left, right), operands)

    def add(self, step: Step) -> None:
        self._step_name = step.name
        self.steps[step.name] = self._tensor(step.expression)

    def _value(self, expression: Expression) -> str:
        return self._tensor(expression).name

    def _product(self, product: Product) -> str:
        parts = list(map(self._value, product.factors))
        if product.weight != 1 or not parts:
            parts.append(self.constant(product.weight))
        return self.chain("Mul", parts)

    def _call(self, call: Call) -> str:
        operator, operands = _OPERATORS[call.function], list(map(self._value, call.operands))
        return self.node(operator, *operands) if len(operands) == 1 else self.chain(operator, operands)

    def _case(self, case: Case) -> str:
        # onnxruntime has no Where for truth values, so they pass through it as numbers.
        is_truth = isinstance(case.otherwise, Constant) and isinstance(case.otherwise.value, bool)

        def result(expression: Expression) -> str:
            value = self._value(expression)
            return self.node("Cast", value, to=TensorProto.INT64) if is_truth else value

        value = result(case.otherwise)
        for branch in reversed(case.branches):
            value = self.node("Where", self._value(branch.condition), result(branch.result), value)
        return self.node("Cast", value, to=TensorProto.BOOL) if is_truth else value

    def _among(self, among: Among) -> str:
        text = self._tensor(among.subject)
        parts = [among.texts[start : start + _MOST_TEXTS] for start in range(0, len(among.texts), _MOST_TEXTS)]
        return self.chain("Or", [self.node("RegexFullMatch", text.name, pattern=_pattern(own, text)) for own in parts])

    def _measure(self, measure: Measure) -> str:
        value = self._inputs[measure.column.name]
        for old, new in [*measure.widened, *((code, np.nan) for code in measure.missing_codes)]:
            value = self.node("Where", self.node("Equal", value, self.constant(old)), self.constant(new), value)
        if measure.is_required:
            self.refusals.append(self.node("IsNaN", value))
        return value

    def _tensor(self, expression: Expression) -> _Tensor:
        match expression:
            case Constant(value):
                return _Tensor(self.constant(value))
            case Name(name):
                return self.steps[name]
            case Call():
                return _Tensor(self._call(expression))
            case Sum(products):
                return _Tensor(self.chain("Add", list(map(self._product, products))))
            case Case():
                return _Tensor(self._case(expression))
            case Among():
                return _Tensor(self._among(expression))
            case Measure():
                return _Tensor(self._measure(expression))
            case Cell(column):
                return _Tensor(self._inputs[column.name])
            case Tidy(subject):
                return self._tensor(subject)._replace(is_tidied=True)
            case WithoutStop(subject):
                return self._tensor(subject)._replace(has_lost_stop=True)
            case Fold(subject):
                return self._tensor(subject)._replace(fold=expression)
        assert_never(expression)


def _input_names(program: Program, titles: set[str]) -> dict[str, str]:
    """An input has its column's name, unless that is empty or an output has it."""
    names = program.input_names
    return {name: name if name and name not in titles else unused(f"{name} (input)", names) for name in names}


def _input_infos(program: Program, names: dict[str, str]) -> list[onnx.ValueInfoProto]:
    infos = []
    for column in program.inputs:
        kind = str if column.kind == "category" else float
        note = "days since 1970-01-01" if column.kind == "date" else expected_value(column)
        infos.append(helper.make_tensor_value_info(names[column.name], _TYPES[kind], ["rows"], note))
    return infos


def build_model(program: Program) -> onnx.ModelProto:
    titles = {"refused", *(output.title for output in program.outputs)}
    inputs = _input_names(program, titles)
    graph = _Graph(inputs, {*titles, *inputs.values()})
    for step in program.steps:
        graph.add(step)

    values = {output.title: graph.steps[output.step.name].name for output in program.outputs}
    kinds = {output.title: output.kind for output in program.outputs}
    if graph.refusals:  # A tensor has no NULL.
        values["refused"], kinds["refused"] = graph.chain("Or", graph.refusals), bool
        if "rejected" in values:
            values["rejected"] = graph.node("Or", values["rejected"], values["refused"])
    # An output may be constant. With no inputs there is one answer, for all rows.
    shape = graph.node("Shape", next(iter(inputs.values()))) if inputs else graph.constant(1)
    outputs = []
    for title, value in values.items():
        typed = graph.node("Cast", value, to=TensorProto.INT64) if kinds[title] is int else value
        graph.node("Expand", typed, shape, output=title)
        outputs.append(helper.make_tensor_value_info(title, _TYPES[kinds[title]], ["rows" if inputs else 1]))

    return helper.make_model(
        helper.make_graph(graph.nodes, "formula", _input_infos(program, inputs), outputs, graph.initializers),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="marginwise",
        producer_version=__version__,
        doc_string=program.formula.text(),
    )
