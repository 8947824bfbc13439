"""The step from a raw cell to a number or a date. It follows `tables.measures.read_measure`."""

import math
from contextlib import suppress

from marginwise.export.expressions import Measure, Name
from marginwise.export.program import Steps, column_stem
from marginwise.formula import Formula, Line
from marginwise.tables.columns import Column
from marginwise.tables.spellings import MISSING_AMONG_NUMBERS

#: In lower case.
GAP_WORDS_AMONG_NUMBERS = tuple(sorted(MISSING_AMONG_NUMBERS))


def expected_value(column: Column) -> str:
    """What to give for a column, in a few words."""
    unit = column.notation.unit
    if column.kind != "number":
        return "a date" if column.kind == "date" else "text"
    if unit == "%":
        return "a fraction: 0.12 for 12%"
    return f"a number, in {unit}" if unit else "a number"


def _gap_codes(column: Column) -> tuple[float, ...]:
    """Those of the user's words for a gap that are numbers, such as -999."""
    codes = []
    for word in column.notation.missing:
        with suppress(ValueError):
            codes.append(float(word))
    return tuple(filter(math.isfinite, codes))


def add_measures(steps: Steps, formula: Formula) -> dict[str, Name]:
    """For the name of each column of numbers or dates, its step."""
    lines = [factor for term in formula.terms for factor in term.factors if isinstance(factor, Line)]
    required = {line.column.name for line in lines if math.isnan(line.fallback)}
    measures = {}
    for column, profile in zip(formula.inputs, formula.profiles, strict=True):
        name, is_required = column_stem(column.name), column.name in required
        if column.kind == "date":
            measure = Measure(column, (), is_required, is_flag=False)
            measures[column.name] = steps.add(f"{name}_days", measure, "days since 1970-01-01")
        elif column.kind == "number":
            is_flag = (profile.least, profile.most) == (0, 1)
            measure = Measure(column, _gap_codes(column), is_required, is_flag)
            note = expected_value(column) if column.notation.unit else ""
            measures[column.name] = steps.add(f"{name}_value", measure, note)
    return measures
