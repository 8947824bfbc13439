"""The sums of a formula as text: its terms in the order of reading, each with its coefficients and its rows."""

import math
from collections.abc import Sequence

import numpy as np

from marginwise.formula.encoded import EncodedFormula
from marginwise.formula.factors import Factor, Levels, Missing, Numbers
from marginwise.formula.links import Hazards, Log, Logit, NumericLink, Ordinal, Softmax
from marginwise.formula.precision import Precision, term_size
from marginwise.formula.terms import Term
from marginwise.support.text import number_text, wrapped_list

#: If a column has a longer name, no name is repeated in the margin.
_MOST_NAME = 14
#: A longer term takes several lines. One that cannot be broken pushes its own figures out of line.
_MOST_WIDTH = 72
#: The logarithm of a round number gives that number back to so many digits.
_BASE_DIGITS = 14


def sum_lines(formula: EncodedFormula, precision: Precision) -> list[str]:
    order = reading_order(formula)
    if formula.intercepts.size > 1:
        return _table_lines(formula, order, precision)
    return _single_sum_lines(formula, order, precision)


def _ranks(formula: EncodedFormula) -> dict[str, int]:
    return {name: rank for rank, name in enumerate(formula.importances.index)}


def _place(factor: Factor) -> tuple[int, tuple[float, ...]]:
    """Among the factors of its column: by its knots, or by its first level in the category's own order."""
    if isinstance(factor, Levels):
        return 0, (min(map(factor.column.level_codes.__getitem__, factor.levels), default=math.inf),)
    return 2 * isinstance(factor, Missing) + isinstance(factor, Numbers), factor.knots


def reading_order(formula: EncodedFormula) -> list[int]:
    """The strongest column first, with its terms together. Then come combinations, and then products by pair."""
    ranks = _ranks(formula)

    def key(at: int) -> tuple[int, int, list[int], list[str], list[tuple[int, tuple[float, ...]]]]:
        term = formula.terms[at]
        factors = sorted(term.factors, key=lambda factor: ranks[factor.column.sources[0].name])
        return (
            len(factors),
            len(term.columns),
            sorted(ranks[name] for name in term.columns),
            [factor.column.name for factor in factors],
            [_place(factor) for factor in factors],
        )

    return sorted(range(len(formula.terms)), key=key)


def headings(formula: EncodedFormula, terms: Sequence[Term]) -> list[str]:
    """For the first term of each column, combination or pair, its name. For each other term, nothing."""
    ranks = _ranks(formula)
    names = [
        " and ".join(sorted(term.columns, key=ranks.__getitem__))
        if len(term.factors) > 1
        else term.factors[0].column.name
        for term in terms
    ]
    return ["" if at and name == names[at - 1] else name for at, name in enumerate(names)]


def sum_numbers(formula: EncodedFormula, order: list[int], precision: Precision) -> list[str]:
    """The intercepts and then each term's coefficients. Under the log link, the first is what the terms multiply."""
    values = np.vstack([formula.intercepts, formula.coefficients[order]]).ravel()
    sizes = np.repeat([1.0, *(term_size(formula.terms[at]) for at in order)], formula.intercepts.size)
    if not isinstance(formula.link, Log):
        return precision.signed(values, sizes)
    base = number_text(float(f"{math.exp(values[0]):.{min(precision.digits + 1, _BASE_DIGITS)}g}"))
    return [f"{base} * exp(score)", *precision.signed(values[1:], sizes[1:])] if order else [base]


def sum_title(formula: EncodedFormula) -> str:
    link = formula.link
    if isinstance(link, Log) and link.exposure:
        return f"{link.target} per unit of {link.exposure}"
    if isinstance(link, NumericLink):
        return f"{link.statistic} of {link.target}"
    if not isinstance(link, Logit):
        return "score"
    positive = formula.classes[link.positive]
    return f"log-odds of {positive}" if isinstance(positive, str) else f"log-odds of class {positive}"


def factor_text(log_factor: float) -> str:
    """Such as ``x 1.35``. One that is very near 1 gets a digit more."""
    digits = 3 if abs(log_factor) >= 0.01 else 4
    return f"x {number_text(float(f'{math.exp(log_factor):.{digits}g}'))}"


def factor_title(formula: EncodedFormula) -> str | None:
    """What the exponential of a coefficient is called, if each term multiplies something by that."""
    if isinstance(formula.link, Log):
        return "relativity" if formula.link.exposure else "factor"
    if isinstance(formula.link, Ordinal):
        return "odds ratio"
    return "hazard ratio" if isinstance(formula.link, Hazards) else None


def has_rows(formula: EncodedFormula) -> bool:
    return bool(formula.terms) and all(term.rows is not None for term in formula.terms)


def _aligned(cells: Sequence[str], align: str) -> list[str]:
    width = max(map(len, cells))
    return [f"  {cell:{align}{width}}" for cell in cells]


def _figures(formula: EncodedFormula, order: list[int]) -> list[str]:
    """What stands beside the sum: a line of titles, and then a line for each term."""
    columns = [[""] * (len(order) + 1)]
    if (title := factor_title(formula)) and order:
        columns.append(_aligned([title, *map(factor_text, formula.coefficients[order, 0].tolist())], "<"))
    if has_rows(formula):
        columns.append(_aligned(["rows", *(str(formula.terms[at].rows) for at in order)], ">"))
    return ["".join(cells) for cells in zip(*columns, strict=True)]


def factor_parts(factor: Factor) -> list[str]:
    """Its text, cut at the commas of a set. A level in quotes may hold a comma, so its set stays whole."""
    text = Term((factor,)).expression
    is_plain_set = isinstance(factor, Levels | Numbers) and "'" not in text and '"' not in text
    return text.split(", ") if is_plain_set else [text]


def _term_lines(start: str, term: Term) -> list[str]:
    """``start`` ends with its coefficient."""
    line = f"{start} * {term.expression}"
    if len(line) <= _MOST_WIDTH:
        return [line]
    lines, blank = [], " " * len(start)
    for own, factor in zip([start, blank], term.factors, strict=False):
        lines += wrapped_list(factor_parts(factor), _MOST_WIDTH, f"{own} * ", f"{blank}      ")
    return lines


def _single_sum_lines(formula: EncodedFormula, order: list[int], precision: Precision) -> list[str]:
    terms = [formula.terms[at] for at in order]
    intercept, *coefficients = sum_numbers(formula, order, precision)
    titles, *figures = _figures(formula, order)
    names = [term.factors[0].column.name for term in terms if len(term.factors) == 1]
    margin = max(map(len, names), default=0)
    margin = margin if margin <= _MOST_NAME else 0
    width = max(map(len, coefficients), default=0)

    lines = [(f"{sum_title(formula)} = {intercept.removeprefix('+')}", titles)]
    for heading, coefficient, term, own in zip(headings(formula, terms), coefficients, terms, figures, strict=True):
        is_product = len(term.factors) > 1
        if heading and is_product:
            lines.append((f"  {heading}", ""))
        name = heading if margin and not is_product else ""
        *earlier, last = _term_lines(f"  {name:<{margin}}  {coefficient:>{width}}", term)
        lines += [*((line, "") for line in earlier), (last, own)]
    end = max((len(line) for line, own in lines if own and len(line) <= _MOST_WIDTH), default=0)
    return [f"{line:<{end}}{own}".rstrip() if own else line for line, own in lines]


def _table_lines(formula: EncodedFormula, order: list[int], precision: Precision) -> list[str]:
    """A row for each term and a column for each score. The terms come last, since their names can be long."""
    terms = [formula.terms[at] for at in order]
    values = np.vstack([formula.intercepts, formula.coefficients[order]])
    cells = np.where(values == 0, "0", np.reshape(sum_numbers(formula, order, precision), values.shape))
    columns = [_aligned([name, *own], ">") for name, own in zip(formula.score_names, cells.T.tolist(), strict=True)]
    if isinstance(formula.link, Softmax):
        columns = [columns[place] for place in formula.class_order]
    if has_rows(formula):
        columns.insert(0, _aligned(["rows |", "|", *(f"{term.rows} |" for term in terms)], ">"))
    titles, intercepts, *rows = map("".join, zip(*columns, strict=True))
    lines = ["Each score is the sum of its column:", titles, intercepts]
    for heading, row, term in zip(headings(formula, terms), rows, terms, strict=True):
        if heading and len(term.factors) > 1:
            lines.append(f"  {heading}")
        lines += _term_lines(row, term)
    return lines
