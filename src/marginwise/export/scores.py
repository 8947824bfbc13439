"""The steps from the raw columns to the scores: those that read each column, one for each factor, and the sums."""

import math

from marginwise.export.combinations import Operand, add_combination
from marginwise.export.expressions import (
    Branch,
    Expression,
    Name,
    Product,
    call,
    case,
    clip,
    combined,
    number,
    shifted,
    total,
)
from marginwise.export.levels import Category
from marginwise.export.measures import add_measures
from marginwise.export.program import Steps, column_stem, stem
from marginwise.formula import (
    Factor,
    Formula,
    Identity,
    Interval,
    Levels,
    Line,
    Link,
    Logit,
    LogRamp,
    Missing,
    Numbers,
    Ramp,
)
from marginwise.formula.factors import LARGEST
from marginwise.tables.columns import Column


def _indicator(condition: Expression) -> Expression:
    return case([Branch(condition, number(1))], number(0))


def _ramp(factor: Ramp, x: Name) -> Expression:
    width = factor.end - factor.start
    if math.isclose(width, short := float(f"{width:.12g}"), rel_tol=1e-14):  # 0.1 for 0.5 - 0.4.
        width = short
    inside = clip(x, *factor.knots)
    if width > 0:
        return call("/", shifted(inside, -factor.start), width)
    return call("/", total([Product(factor.start), Product(-1.0, (inside,))]), -width)


def _log_ramp(factor: LogRamp, x: Name) -> Expression:
    """The value is clipped first, so the logarithm is of a positive number."""
    growth = call("/", clip(x, *factor.knots), factor.start)
    return call("/", call("ln", growth), math.log(factor.end / factor.start))


def _interval(factor: Interval, x: Name) -> Expression:
    conditions = []
    if math.isfinite(factor.low):
        conditions.append(call(">", x, factor.low))
    if math.isfinite(factor.high):
        conditions.append(call("<=", x, factor.high))
    return _indicator(combined("and", conditions))


def _line(factor: Line, x: Name) -> Expression:
    line = clip(x, -LARGEST, LARGEST)
    if not factor.direction:
        return line
    beyond = total([Product(float(factor.direction), (line,)), Product(-factor.direction * factor.knot)])
    return call("max", beyond, 0)


def _factor(factor: Factor, operand: Operand) -> tuple[str, Expression]:
    """A word for the kind of a factor of a number or date, and its value. A new kind is added here, for all targets."""
    _, x, is_missing = operand
    match factor:
        case Missing(is_negated=True):
            return "present", case([Branch(is_missing, number(0))], number(1))
        case Missing():
            return "missing", _indicator(is_missing)
        case LogRamp():
            kind, value = "logramp", _log_ramp(factor, x)
        case Ramp():
            kind, value = "ramp", _ramp(factor, x)
        case Interval():
            kind, value = "step", _interval(factor, x)
        case Numbers():
            kind, value = "in", _indicator(combined("or", [call("=", x, code) for code in factor.numbers]))
        case Line():
            kind, value = "line", _line(factor, x)
        case _:
            raise ValueError(f"A factor of the kind {type(factor).__name__} cannot be exported.")
    if math.isnan(factor.fallback):  # The input is required.
        return kind, value
    return kind, case([Branch(is_missing, number(factor.fallback))], value)


def _add_factors(steps: Steps, formula: Formula) -> dict[Factor, Name]:
    steps.stage = "inputs"
    measures = add_measures(steps, formula)
    categories = {column.name: Category(steps, column) for column in formula.inputs if column.kind == "category"}
    operands: dict[Column, Operand] = {}
    for column in formula.inputs:
        if column.name in measures:
            x = measures[column.name]
            operands[column] = Operand(column_stem(column.name), x, call("is_missing", x))

    steps.stage = "factors"
    for combination in formula.combinations:
        operands[combination] = add_combination(steps, formula, combination, measures)
    factors: dict[Factor, Name] = {}
    for factor in dict.fromkeys(factor for term in formula.terms for factor in term.factors):
        name = factor.column.name
        if isinstance(factor, Levels):
            start, kind, value = column_stem(name), "in", categories[name].value_of(factor)
        else:
            operand = operands[factor.column]
            start, (kind, value) = operand.stem, _factor(factor, operand)
        factors[factor] = steps.add(f"{start}_{kind}", value, factor.name)
    return factors


def _score_name(link: Link) -> str:
    if isinstance(link, Identity) and not link.is_never_negative:
        return "prediction"
    return "log_odds" if isinstance(link, Logit) else "score"


def add_scores(steps: Steps, formula: Formula) -> list[Name]:
    factors = _add_factors(steps, formula)
    steps.stage = "scores"
    terms = [tuple(factors[factor] for factor in term.factors) for term in formula.terms]
    scores = []
    for score, title in enumerate(formula.score_names):
        weights = [*formula.coefficients[:, score].tolist(), formula.intercepts[score].item()]
        rows = enumerate(zip(weights, [*terms, ()], strict=True))
        products = [Product(weight, own, (term, score)) for term, (weight, own) in rows]
        name = _score_name(formula.link)
        if formula.intercepts.size > 1:
            name = f"score_{stem(title, 'of_class')}"
        scores.append(steps.add_sum(name, products, title))
    return scores
