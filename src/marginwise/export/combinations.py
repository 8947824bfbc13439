"""The steps for a ratio, a sum or a difference of two columns. They follow `tables.combinations.combined`."""

from collections.abc import Mapping
from typing import NamedTuple

from marginwise.export.expressions import Branch, Expression, Name, call, case, difference, number, weighted
from marginwise.export.program import Steps, column_stem
from marginwise.formula import Formula
from marginwise.tables.combinations import Combination

_WORDS = {"/": "over", "+": "plus", "-": "minus"}


class Operand(NamedTuple):
    """What a factor of a number reads. The ``value`` means nothing where it ``is_missing``."""

    stem: str
    value: Name
    is_missing: Expression


def _ratio(left: Name, right: Name, beyond: float) -> Expression:
    """Targets differ on a division by 0 and on an overflow, so a ratio stops at a number ``beyond`` all its knots."""
    numerator = call("max", left, 0)
    is_beyond = call(">=", numerator, weighted([beyond], [right]))
    return case([Branch(is_beyond, number(beyond))], call("/", numerator, right))


def add_combination(steps: Steps, formula: Formula, combination: Combination, measures: Mapping[str, Name]) -> Operand:
    left, right = measures[combination.left.name], measures[combination.right.name]
    stem = column_stem(f"{combination.left.name} {_WORDS[combination.operation]} {combination.right.name}")
    missing_cases = [call("or", call("is_missing", left), call("is_missing", right))]
    if combination.operation == "/":
        missing_cases.append(call("and", call("<=", left, 0), call("<=", right, 0)))
        factors = [factor for term in formula.terms for factor in term.factors if factor.column == combination]
        largest_knot = max(knot for factor in factors for knot in factor.knots)
        value = _ratio(left, right, beyond=2 * max(largest_knot, 1.0))
    else:
        value = weighted([1, 1], [left, right]) if combination.operation == "+" else difference(left, right)
    flag = case([Branch(condition, number(1)) for condition in missing_cases], number(0))
    is_missing = call("=", steps.add(f"{stem}_missing", flag, f"{combination.name} is missing"), 1)
    step = steps.add(f"{stem}_value", case([Branch(is_missing, number(0))], value), combination.name)
    return Operand(stem, step, is_missing)
