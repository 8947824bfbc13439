"""The steps to the prediction, and to whether it is rejected. They follow `Formula.outcome_of`."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from marginwise.decisions.rules import TIE, Rule
from marginwise.export.expressions import (
    Branch,
    Constant,
    Expression,
    Name,
    Product,
    Value,
    call,
    case,
    combined,
    difference,
    number,
    shifted,
    weighted,
)
from marginwise.export.margins import Merits
from marginwise.export.program import Steps
from marginwise.formula import Formula, Points
from marginwise.formula.cards import Card


def class_values(formula: Formula) -> list[Value]:
    """The classes, all of one plain type. Any others are given as the text that ``predict`` writes."""
    values = [value.item() if isinstance(value, np.generic) else value for value in formula.classes]
    is_plain = {type(value) for value in values} in ({bool}, {int}, {float})
    return values if is_plain else [str(name) for name in formula.classes]


def _first_class(wins: Sequence[Expression], classes: Sequence[Value]) -> Expression:
    """The first class that wins, and else the last."""
    branches = [Branch(condition, Constant(name)) for condition, name in zip(wins, classes[:-1], strict=True)]
    return case(branches, Constant(classes[-1]))


def _add_expectation(steps: Steps, name: str, costs: Sequence[float], proba: Sequence[Name]) -> Name:
    return steps.add_sum(name, [Product(cost, (own,)) for cost, own in zip(costs, proba, strict=True)])


def _most_probable(steps: Steps, proba: Sequence[Name]) -> list[Expression]:
    """For each class but the last, whether it is the most probable or tied for that."""
    rival = proba[1] if len(proba) == 2 else steps.add("largest_probability", combined("max", proba))
    return [call(">=", shifted(own, TIE / 2), rival) for own in proba[:-1]]


def _cheapest(costs: Sequence[Name], least: Name) -> list[Expression]:
    """For each class but the last, whether its expected cost is the least or tied for that."""
    limit = weighted([1, TIE], [least, call("abs", least)])
    return [call("<=", cost, limit) for cost in costs[:-1]]


def _add_chance_of_error(steps: Steps, prediction: Name, proba: Sequence[Name], classes: Sequence[Value]) -> Name:
    """The sum of the other classes' probabilities, since 1 - p would lose a small chance."""
    is_predicted = [call("=", prediction, Constant(name)) for name in classes]
    if len(classes) == 2:
        return steps.add("chance_of_error", case([Branch(is_predicted[0], proba[1])], proba[0]))
    others = [case([Branch(test, number(0))], own) for test, own in zip(is_predicted, proba, strict=True)]
    return steps.add_sum("chance_of_error", [Product(1.0, (own,)) for own in others])


def _add_by_cost(
    steps: Steps, rule: Rule, proba: Sequence[Name], classes: Sequence[Value], stems: Sequence[str]
) -> tuple[Name, Expression]:
    """See `Rule.weigh`. Round coefficients often tie, and a tie goes to the first class however a target rounds."""
    least_cost = None
    if rule.costs.without_rejection().is_plain:  # This spares a sum over all classes for each class.
        wins = _most_probable(steps, proba)
    else:
        columns = zip(stems, rule.costs.matrix.T.tolist(), strict=True)
        costs = [_add_expectation(steps, f"cost_{name}", column, proba) for name, column in columns]
        least_cost = steps.add("least_cost", combined("min", costs))
        wins = _cheapest(costs, least_cost)
    prediction = steps.add("prediction", _first_class(wins, classes))
    if math.isinf(rule.threshold):
        return prediction, Constant(bool(rule.threshold < 0))

    doubt = least_cost
    if doubt is None or rule.doubt_is == "error":
        doubt = _add_chance_of_error(steps, prediction, proba, classes)
    if rule.doubt_is == "error" or rule.costs.reject is None:
        return prediction, call(">", doubt, rule.threshold)
    review_costs = rule.costs.reject.tolist()
    if len(set(review_costs)) == 1:
        return prediction, call(">", doubt, review_costs[0] + rule.threshold)
    review = _add_expectation(steps, "review_cost", review_costs, proba)
    return prediction, call(">", difference(doubt, review), rule.threshold)


def _by_total(points: Name, totals: Sequence[int], results: Sequence[Value]) -> Expression:
    """The result for each total, as cut-offs."""
    changes = zip(totals, pairwise(results), strict=False)
    branches = [Branch(call("<=", points, last), Constant(own)) for last, (own, after) in changes if own != after]
    return case(branches, Constant(results[-1]))


def _add_by_points(steps: Steps, formula: Formula, points: Name, classes: Sequence[Value]) -> tuple[Name, Expression]:
    """The model decides each total here, so a total that lies exactly on a threshold goes its way in every target."""
    card = Card(formula)
    totals = np.arange(card.least_total, card.most_total + 1)
    decision = formula.rule.decide(card.proba_at(totals), np.arange(len(classes)))
    labels = [classes[place] for place in decision.label]
    prediction = steps.add("prediction", _by_total(points, totals.tolist(), labels))
    return prediction, _by_total(points, totals.tolist(), decision.rejected.tolist())


def add_decision(
    steps: Steps, formula: Formula, scores: Sequence[Name], proba: Sequence[Name], stems: Sequence[str]
) -> tuple[Name, Name]:
    """The prediction, and whether it is rejected."""
    steps.stage = "decision"
    classes = class_values(formula)
    merits = None if formula.margin_rule is None else Merits(steps, formula.margin_rule, scores, stems)
    if merits is not None and not proba:
        prediction = steps.add("prediction", _first_class(merits.wins(), classes))
    elif isinstance(formula.link, Points):
        prediction, rejected = _add_by_points(steps, formula, scores[0], classes)
    else:
        prediction, rejected = _add_by_cost(steps, formula.rule, proba, classes, stems)
    return prediction, steps.add("rejected", rejected if merits is None else merits.rejected())
