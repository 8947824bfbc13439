"""A formula as one Python module that needs only the standard library."""

import inspect
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import assert_never

from marginwise import __version__
from marginwise.export import python_readers
from marginwise.export.description import describe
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
    is_infix,
)
from marginwise.export.measures import MISSING_WORDS_AMONG_NUMBERS, expected_value
from marginwise.export.missing_values import missing_texts
from marginwise.export.program import Program, Step, one_line, unused
from marginwise.tables.columns import SECONDS_PER_UNIT

_WIDTH = 116
_INDENT = "    "
#: A list of texts with more characters is a constant of the module.
_LONGEST_INLINE = 76
_OPERATORS = {"/": "/", "<=": "<=", ">": ">", ">=": ">=", "=": "==", "and": "and", "or": "or"}
_FUNCTIONS = {
    "min": "min",
    "max": "max",
    "abs": "abs",
    "exp": "math.exp",
    "ln": "math.log",
    "round": "round",
    "is_missing": "math.isnan",
}
#: What each of the `python_readers` needs: other readers, and imports.
_NEEDS = {
    "_plain": [],
    "_text": ["_plain"],
    "_tidy": ["_text", "import unicodedata"],
    "_is_missing": ["_tidy"],
    "_number": ["_is_missing", "from datetime import timedelta"],
    "_days": ["_is_missing", "from datetime import UTC, datetime"],
}


def _literal(value: Value) -> str:
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and '"' not in value and "'" not in value else text


def _tuple(values: Iterable[Value]) -> str:
    items = list(map(_literal, values))
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def _braced(rows: Iterable[str]) -> str:
    return "{\n" + "".join(f"{_INDENT}{row},\n" for row in rows) + "}"


def _set(texts: Sequence[str]) -> str:
    rows: list[str] = []
    for item in map(_literal, texts):
        if rows and len(rows[-1]) + len(item) + 3 <= _WIDTH:
            rows[-1] += f", {item}"
        else:
            rows.append(item)
    return _braced(rows)


class _Printer:
    """Prints the steps, and collects the constants, readers and imports that they need."""

    def __init__(self) -> None:
        self.constants: dict[str, str] = {}  # The name for each text.
        self.needs = {"import math", "from typing import Any"}

    def _constant(self, title: str, text: str) -> str:
        return self.constants.setdefault(text, unused(title.upper(), self.constants.values()))

    def _need(self, name: str) -> str:
        self.needs.add(name)
        if name == "_is_missing":
            self._constant("missing_among_numbers", _set(MISSING_WORDS_AMONG_NUMBERS))
        for other in _NEEDS.get(name, []):
            self._need(other)
        return name

    def _operand(self, expression: Expression) -> str:
        text = self.expression(expression)
        return f"({text})" if is_infix(expression) or isinstance(expression, Case) else text

    def _product(self, product: Product) -> str:
        """With its sign."""
        parts = list(map(self._operand, product.factors))
        if abs(product.weight) != 1 or not parts:
            parts.insert(0, _literal(abs(product.weight)))
        return f"{'-' if product.weight < 0 else '+'} {' * '.join(parts)}"

    def _addends(self, total: Sum) -> list[str]:
        first, *others = map(self._product, total.products)
        return [first[2:] if first[0] == "+" else f"-{first[2:]}", *others]

    def _call(self, call: Call) -> str:
        if call.function in _FUNCTIONS:
            return f"{_FUNCTIONS[call.function]}({', '.join(map(self.expression, call.operands))})"
        show = self._operand if call.function == "/" else self.expression
        return f" {_OPERATORS[call.function]} ".join(map(show, call.operands))

    def _among(self, among: Among) -> str:
        subject = self.expression(among.subject)
        if len(among.texts) == 1:
            return f"{subject} == {_literal(among.texts[0])}"
        if len(_tuple(among.texts)) <= _LONGEST_INLINE:
            return f"{subject} in {_tuple(among.texts)}"
        return f"{subject} in {self._constant(among.title, _set(among.texts))}"

    def _measure(self, measure: Measure) -> str:
        column = measure.column
        arguments = ["row", _literal(column.name)]
        if words := column.notation.missing if measure.missing_codes else missing_texts(column):
            arguments.append(f"words={_tuple(words)}")
        if measure.missing_codes:
            arguments.append(f"codes={_tuple(measure.missing_codes)}")
        if column.is_duration:
            arguments.append(f"seconds_per_unit={SECONDS_PER_UNIT[column.notation.unit or '']}")
        return f"{self._need('_days' if column.kind == 'date' else '_number')}({', '.join(arguments)})"

    def expression(self, expression: Expression) -> str:
        match expression:
            case Constant(value):
                return _literal(value)
            case Name(name):
                return name
            case Call():
                return self._call(expression)
            case Sum():
                return " ".join(self._addends(expression))
            case Case(branches, otherwise):
                parts = [f"{self.expression(result)} if {self.expression(test)} else " for test, result in branches]
                return "".join(parts) + self.expression(otherwise)
            case Among():
                return self._among(expression)
            case Measure():
                return self._measure(expression)
            case Cell(column):
                return f"{self._need('_text')}(row[{_literal(column.name)}])"
            case Tidy(cell):
                return f"{self._need('_tidy')}(row[{_literal(cell.column.name)}])"
            case WithoutStop(subject):
                return f'{subject.name}.removesuffix(".")'
            case Fold(subject):
                return f"{self.expression(subject)}.casefold()"
        assert_never(expression)

    def _if_statement(self, name: str, case: Case) -> list[str]:
        lines: list[str] = []
        for test, result in case.branches:
            lines.append(f"{'elif' if lines else 'if'} {self.expression(test)}:")
            lines.append(f"{_INDENT}{name} = {self.expression(result)}")
        return [*lines, "else:", f"{_INDENT}{name} = {self.expression(case.otherwise)}"]

    def statement(self, step: Step) -> list[str]:
        name, expression = step.name, step.expression
        lines = [f"{name} = {self.expression(expression)}"]
        is_long = len(lines[0]) > _WIDTH
        if isinstance(expression, Case) and is_long:
            lines = self._if_statement(name, expression)
        elif isinstance(expression, Sum) and (is_long or len(expression.products) > 3):
            lines = [f"{name} = (", *(_INDENT + addend for addend in self._addends(expression)), ")"]
        elif isinstance(expression, Measure) and expression.is_required:
            message = f"Column {expression.column.name!r} has a missing value."
            lines += [f"if math.isnan({name}):", f"{_INDENT}raise ValueError({_literal(message)})"]
        return [f"# {step.note}", *lines] if step.note else lines


def _heading(program: Program) -> str:
    """Users' text stands in comments, where no quote or backslash means anything."""
    lines = ["The row needs these keys, with None for a missing value:"]
    lines += [f"  {column.name}: {expected_value(column)}" for column in program.inputs]
    lines += ["", *program.formula.text().split("\n")]
    comments = "\n".join(f"# {one_line(line)}".rstrip() for line in lines)
    return f'"""A model exported by marginwise {__version__}. Call predict(row)."""\n\n{comments}'


def _predict_function(program: Program, keys: Sequence[str], printer: _Printer) -> str:
    lines = ['"""The decision for one row."""']
    for stage, steps in groupby(program.steps, key=lambda step: step.stage):
        lines.append(f"# --- {stage.capitalize()}")
        for step in steps:
            lines += printer.statement(step)
        lines.append("")
    entries = [f"{_literal(title)}: row[{_literal(key)}]" for key, title in program.key_titles(keys).items()]
    entries += [f"{_literal(output.title)}: {output.step.name}" for output in program.outputs]
    lines += f"return {_braced(entries)}".split("\n")
    body = "\n".join(_INDENT + line if line else "" for line in lines)
    return f"def predict(row: dict[str, Any]) -> dict[str, Any]:\n{body}"


def to_python(
    model: object,
    *,
    keys: Sequence[str] = (),
    coverage: float | None = None,
    exposure: str | None = None,
    times: Sequence[float] | None = None,
) -> str:
    """The text of a module whose ``predict(row)`` takes a dict, and returns the columns that ``predict`` writes.

    The module needs Python 3.11 and no package.

    Parameters
    ----------
    model : fitted estimator or Formula
    keys : list of str, optional
        Identifier columns to copy to the result.
    coverage, exposure, times : optional
        As in `to_sql`.
    """
    program, printer = describe(model, coverage, exposure, times), _Printer()
    predict = _predict_function(program, keys, printer)
    imports = sorted(printer.needs - set(_NEEDS), key=lambda line: (line.startswith("from"), line))
    constants = [f"{name} = {text}" for text, name in printer.constants.items()]
    readers = [inspect.getsource(getattr(python_readers, name)).rstrip() for name in _NEEDS if name in printer.needs]
    top = "\n\n".join([_heading(program), "\n".join(imports), *constants])
    return "\n\n\n".join([top, predict, *readers]) + "\n"
