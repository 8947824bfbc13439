"""The step from a raw cell to a number or a date. It follows `tables.measures.read_measure`."""

import math
from collections.abc import Sequence

import numpy as np

from marginwise.export.expressions import Measure, Name
from marginwise.export.program import Steps, column_stem
from marginwise.formula import Factor, Formula, Line
from marginwise.tables.columns import Column
from marginwise.tables.precision import as_double
from marginwise.tables.spellings import MISSING_AMONG_NUMBERS, missing_numbers

#: In lower case.
MISSING_WORDS_AMONG_NUMBERS = tuple(sorted(MISSING_AMONG_NUMBERS))
#: Up to this, a double holds every whole number.
_LARGEST_COUNT = 2.0**53


def expected_value(column: Column) -> str:
    """What to give for a column, in a few words."""
    unit = column.notation.unit
    if column.kind != "number":
        return "a date" if column.kind == "date" else "text"
    if unit == "%":
        return "a fraction: 0.12 for 12%"
    return f"a number, in {unit}" if unit else "a number"


def _widened(factors: Sequence[Factor], codes: Sequence[float]) -> tuple[tuple[float, float], ...]:
    """The floats of single precision that a cut or a code would separate from their decimals: (as a double, decimal).

    A float32 0.4 is 0.4000000059604645 as a double, which passes ``x > 0.4``. Any other float32 lies on the same side
    of that cut as its decimal does. A whole number is left alone, since it is as likely to be a true double.
    """
    conditions = [factor for factor in factors if factor.is_condition]
    cuts = {*codes, *(knot for factor in conditions for knot in factor.knots)}
    with np.errstate(over="ignore"):
        singles = [np.float32(cut) for cut in sorted(cuts)]
    widened = {}
    for single in singles:
        wide, decimal = float(single), as_double(single)
        if wide in cuts or (wide.is_integer() and abs(wide) < _LARGEST_COUNT):
            continue
        if decimal in codes or any(factor.value_at(wide) != factor.value_at(decimal) for factor in conditions):
            widened[wide] = decimal
    return tuple(widened.items())


def add_measures(steps: Steps, formula: Formula) -> dict[str, Name]:
    """For the name of each column of numbers or dates, its step."""
    lines = [factor for term in formula.terms for factor in term.factors if isinstance(factor, Line)]
    required = {line.column.name for line in lines if math.isnan(line.fallback)}
    measures = {}
    for at, (column, profile) in enumerate(zip(formula.inputs, formula.profiles, strict=True)):
        name, is_required = column_stem(column.name), column.name in required
        if column.kind == "date":
            measure = Measure(column, (), is_required, is_flag=False)
            measures[column.name] = steps.add(f"{name}_days", measure, "days since 1970-01-01")
        elif column.kind == "number":
            is_flag = (profile.least, profile.most) == (0, 1)
            codes = tuple(filter(math.isfinite, missing_numbers(column.notation.missing)))
            measure = Measure(column, codes, is_required, is_flag, _widened(formula.factors_of(at), codes))
            note = expected_value(column) if column.notation.unit else ""
            measures[column.name] = steps.add(f"{name}_value", measure, note)
    return measures
