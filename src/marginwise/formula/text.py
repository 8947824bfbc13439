"""A formula as text: its sums, and what a reader needs to work them out."""

from collections.abc import Iterable

import numpy as np

from marginwise.formula.decision_text import decision_sections
from marginwise.formula.encoded import EncodedFormula
from marginwise.formula.factors import (
    MOST_LEVELS_IN_NAME,
    Factor,
    Interval,
    Levels,
    Line,
    LogRamp,
    Missing,
    Numbers,
    Ramp,
    level_list,
)
from marginwise.formula.links import Hazards, Identity, Log, Ordinal
from marginwise.formula.precision import Precision, term_size
from marginwise.formula.sum_text import factor_parts, has_rows, sum_lines
from marginwise.formula.terms import Term
from marginwise.support.arrays import Floats
from marginwise.support.text import wrapped_list
from marginwise.tables.columns import UNKNOWN, Column
from marginwise.tables.combinations import Combination

_WIDTH = 78


def formula_text(formula: EncodedFormula, digits: int) -> str:
    sections = [sum_lines(formula, precision_of(formula, digits)), *explanations(formula, digits)]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def explanations(formula: EncodedFormula, digits: int) -> list[list[str]]:
    """The sections that follow the sums, each as its lines."""
    return [
        [*_link_lines(formula), *_legend_lines(formula)],
        _unknown_lines(formula, precision_of(formula, digits)),
        *decision_sections(formula, digits),
    ]


def precision_of(formula: EncodedFormula, digits: int) -> Precision:
    return Precision(digits, _score_unit(formula))


def _score_unit(formula: EncodedFormula) -> float:
    """A change of the score that matters: 1 for logarithms and margins, and else the strongest term's spread."""
    if not isinstance(formula.link, Identity):
        return 1.0
    deviations = np.array([term.deviation for term in formula.terms])
    return float(np.max(np.abs(formula.coefficients[:, 0]) * deviations, initial=0.0))


def _wrapped(start: str, items: Iterable[str]) -> list[str]:
    return wrapped_list(items, _WIDTH, start, "    ")


def _factors(terms: Iterable[Term]) -> list[Factor]:
    return list({(factor.column.name, factor.name): factor for term in terms for factor in term.factors}.values())


def _may_be_negative(formula: EncodedFormula) -> bool:
    """False only if the sum cannot be, whatever its terms are between 0 and 1."""
    is_unbounded = any(isinstance(factor, Line) for factor in _factors(formula.terms))
    return is_unbounded or bool(formula.intercepts[0] + formula.coefficients.clip(max=0).sum() < 0)


def _link_lines(formula: EncodedFormula) -> list[str]:
    link = formula.link
    if isinstance(link, Log) and link.exposure:
        of_terms = [
            "score is the sum of the terms, and exp(score) multiplies the base rate.",
            "A term at 1 multiplies the rate by its relativity.",
        ]
        return [
            *of_terms * bool(formula.terms),
            f"For a row's expected total, multiply its rate by its exposure ({link.exposure}).",
        ]
    if isinstance(link, Log) and formula.terms:
        return ["score is the sum of the terms. A term at 1 multiplies the prediction by its factor."]
    if isinstance(link, Hazards) and formula.terms:
        return ["A term at 1 multiplies the hazard by its hazard ratio."]
    if isinstance(link, Ordinal) and formula.terms:
        return ["A term at 1 multiplies the odds of a higher class by its odds ratio."]
    if isinstance(link, Identity) and link.is_never_negative and _may_be_negative(formula):
        return ["If the sum is below 0, the prediction is 0."]
    return []


def _combination_lines(formula: EncodedFormula) -> list[str]:
    lines = ["A ratio, sum or difference is missing if either of its columns is."] if formula.combinations else []
    if any(combination.operation == "/" for combination in formula.combinations):
        lines.append("In a ratio a negative value counts as 0, 0 / 0 is missing, and any other x / 0")
        lines.append("    is above every knot.")
    return lines


def _legend_lines(formula: EncodedFormula) -> list[str]:
    factors, lines = _factors(formula.terms), []
    if has_rows(formula):
        lines.append("rows counts the training rows where the term is not 0 (or not 1, if fewer).")
    if any(type(factor) is Ramp for factor in factors):
        lines.append("ramp(x, a, b) is linear from 0 at x = a to 1 at x = b, and constant outside.")
    if any(isinstance(factor, LogRamp) for factor in factors):
        lines.append("logramp(x, a, b) is log(x / a) / log(b / a) from a to b, and constant outside.")
    if any(factor.is_condition for factor in factors):
        lines.append("A condition in brackets is 1 if true and 0 if false.")
    lines += _combination_lines(formula)
    in_days = (one.column for one in factors if isinstance(one, Line) or (isinstance(one, Interval) and one.in_days))
    dates = dict.fromkeys(column.name for column in in_days if column.kind == "date")
    lines += [f"{name} is in days since 1970-01-01." for name in dates]
    lines += [f"{column.name} is in {column.notation.unit}." for column in formula.inputs if column.is_duration]
    for factor in factors:
        if isinstance(factor, Levels) and not factor.listed[1]:
            lines += _wrapped(f"{factor.name} unless it is: ", [level_list([one]) for one in factor.column.levels])
        elif isinstance(factor, Levels | Numbers) and len(factor.listed[1]) > MOST_LEVELS_IN_NAME:
            lines.append(f"All the values in ({factor.name}):")
            lines += _wrapped("    ", [level_list([level]) for level in factor.listed[1]])
    return lines


def _unknown_value(column: Column) -> Floats:
    return np.array([UNKNOWN if column.kind == "category" else np.nan])


def _unknown_case(column: Column, factors: list[Factor]) -> str:
    if column.kind != "category":
        return "missing"
    reads_missing = any(isinstance(factor, Levels) and factor.with_gaps is not None for factor in factors)
    return "a rare or new level" if reads_missing else "missing, or a rare or new level"


def _multiplier(formula: EncodedFormula, factor: Factor) -> float:
    """A bound on the size of what a factor's value is multiplied by in the sum."""
    pairs = zip(formula.terms, formula.coefficients, strict=True)
    return max(float(np.abs(row).max()) * term_size(term) for term, row in pairs if factor in term.factors)


def _unknown_lines(formula: EncodedFormula, precision: Precision) -> list[str]:
    if formula.is_bare_margin:
        return []
    singles: dict[str, list[int]] = {name: [] for name in formula.importances.index}
    for at, term in enumerate(formula.terms):
        if len(term.factors) == 1:
            column = term.factors[0].column
            singles.setdefault(f"({column.name})" if isinstance(column, Combination) else column.name, []).append(at)
    cases: dict[str, list[str]] = {}
    for name, places in singles.items():
        factors = [formula.terms[at].factors[0] for at in places]
        if factors:
            column = factors[0].column
            values = np.concatenate([factor.values(_unknown_value(column)) for factor in factors])
            amounts = " ".join(precision.signed(values @ formula.coefficients[places]))
            cases.setdefault(_unknown_case(column, factors), []).append(f"{name} {amounts}")
    lines = ["For a missing or unseen value, use this in place of the column's terms:"] if cases else []
    for case, entries in cases.items():
        lines += _wrapped(f"  if {case}: ", entries)
    in_products = _factors(term for term in formula.terms if len(term.factors) > 1)
    by_case: dict[str, list[str]] = {}
    for factor in in_products:
        if not isinstance(factor, Missing):
            value = factor.values(_unknown_value(factor.column)).item()
            *parts, last = factor_parts(factor)
            parts.append(f"{last} is {precision.text(value, _multiplier(formula, factor))}")
            by_case.setdefault(_unknown_case(factor.column, [factor]), []).extend(parts)
    if by_case:
        lines.append("In a product, a missing or unseen value gives its factor a fixed value:")
    for case, entries in by_case.items():
        lines += _wrapped(f"  where {case}: ", entries)
    return lines
