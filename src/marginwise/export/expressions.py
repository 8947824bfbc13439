"""The few kinds of expression in which a formula is described, and which every target can print.

A value is a number, a text or a truth value. Only a `Measure` can be missing, and "is_missing" is asked before it is
used.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple, TypeAlias

from marginwise.tables.columns import Column

Value: TypeAlias = float | int | bool | str
Function = Literal["/", "<=", ">", ">=", "=", "and", "or", "min", "max", "abs", "exp", "ln", "round", "is_missing"]

#: Databases and spreadsheets limit the arguments of a call, and the depth of a sum.
MOST_OPERANDS = 100


@dataclass(frozen=True)
class Constant:
    """Arithmetic is on floats. An int can only be a class."""

    value: Value


@dataclass(frozen=True)
class Name:
    """The value of an earlier step."""

    name: str


@dataclass(frozen=True)
class Call:
    function: Function
    operands: tuple["Expression", ...]


class Product(NamedTuple):
    """``weight`` times the ``factors``. A coefficient of the formula has its ``place``: (term, score)."""

    weight: float
    factors: tuple["Expression", ...] = ()
    place: tuple[int, int] | None = None


@dataclass(frozen=True)
class Sum:
    """Added from left to right."""

    products: tuple[Product, ...]


class Branch(NamedTuple):
    condition: "Expression"
    result: "Expression"


@dataclass(frozen=True)
class Case:
    """The result of the first branch whose condition holds."""

    branches: tuple[Branch, ...]
    otherwise: "Expression"


@dataclass(frozen=True)
class Among:
    """Whether a text is exactly one of ``texts``. A target that sets a long list apart calls it ``title``."""

    subject: "Name | Fold"
    texts: tuple[str, ...]
    title: str


@dataclass(frozen=True)
class Measure:
    """A cell of a column of numbers or dates as a float, with dates in days since 1970.

    The ``missing_codes`` are numbers that mean "missing". If it ``is_required``, a row that lacks it has no answer.
    If it ``is_flag``, training saw values from 0 to 1, so the column may hold truth values.

    A target that cannot tell single precision from double replaces the ``widened`` values: (double, decimal).
    """

    column: Column
    missing_codes: tuple[float, ...]
    is_required: bool
    is_flag: bool
    widened: tuple[tuple[float, float], ...] = ()


@dataclass(frozen=True)
class Cell:
    """A cell of a category as text, or "" if it is empty."""

    column: Column


@dataclass(frozen=True)
class Tidy:
    """A text with no spaces around it, and single spaces inside."""

    subject: Cell


@dataclass(frozen=True)
class WithoutStop:
    """A text without one full stop at its end."""

    subject: Name


@dataclass(frozen=True)
class Fold:
    """A text without letter case. Beyond ASCII, only the ``letters``, (letter, folded), can make it match a level."""

    subject: Name | WithoutStop
    letters: tuple[tuple[str, str], ...] = ()


Expression: TypeAlias = Constant | Name | Call | Sum | Case | Among | Measure | Cell | Tidy | WithoutStop | Fold


def call(function: Function, *operands: Expression | float) -> Call:
    return Call(function, tuple(number(one) if isinstance(one, int | float) else one for one in operands))


def number(value: float) -> Constant:
    return Constant(float(value) + 0.0)


def combined(function: Literal["min", "max", "and", "or"], operands: Sequence[Expression]) -> Expression:
    """The function of one operand or of very many."""
    if len(operands) == 1:
        return operands[0]
    if len(operands) <= MOST_OPERANDS:
        return call(function, *operands)
    starts = range(0, len(operands), MOST_OPERANDS)
    return combined(function, [combined(function, operands[start : start + MOST_OPERANDS]) for start in starts])


def clip(value: Expression, low: float, high: float) -> Call:
    return call("min", call("max", value, low), high)


def total(products: Iterable[Product]) -> Expression:
    """Their sum, without what is multiplied by 0."""
    kept = tuple(product for product in products if product.weight)
    if not kept:
        return number(0)
    first = kept[0]
    if len(kept) == 1 and first.place is None and first.weight == 1 and len(first.factors) == 1:
        return first.factors[0]
    return Sum(kept)


def weighted(weights: Iterable[float], values: Iterable[Expression], constant: float = 0.0) -> Expression:
    products = [Product(float(weight), (value,)) for weight, value in zip(weights, values, strict=True)]
    return total([*products, Product(float(constant))])


def shifted(value: Expression, constant: float) -> Expression:
    return weighted([1], [value], constant)


def negated(value: Expression) -> Expression:
    return weighted([-1], [value])


def difference(first: Expression, second: Expression) -> Expression:
    return weighted([1, -1], [first, second])


def case(branches: Sequence[Branch], otherwise: Expression) -> Expression:
    """One flat `Case`, if any is needed."""
    if isinstance(otherwise, Case):
        return Case((*branches, *otherwise.branches), otherwise.otherwise)
    return Case(tuple(branches), otherwise) if branches else otherwise


def is_condition(expression: Expression) -> bool:
    if isinstance(expression, Call):
        return expression.function in ("<=", ">", ">=", "=", "and", "or", "is_missing")
    return isinstance(expression, Among)


def is_infix(expression: Expression) -> bool:
    """Whether it is written with an operator, and so needs brackets as a part of a product or a quotient."""
    return isinstance(expression, Sum) or (isinstance(expression, Call) and expression.function == "/")


def names_in(expression: Expression) -> Iterator[str]:
    """The steps that it reads."""
    parts: Iterable[Expression] = ()
    match expression:
        case Name(name):
            yield name
        case Call(_, operands):
            parts = operands
        case Sum(products):
            parts = chain.from_iterable(product.factors for product in products)
        case Case(branches, otherwise):
            parts = [*chain.from_iterable(branches), otherwise]
        case Among(subject) | WithoutStop(subject) | Fold(subject):
            parts = [subject]
    for part in parts:
        yield from names_in(part)
