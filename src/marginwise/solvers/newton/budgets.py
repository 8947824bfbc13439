"""The least smooth loss within a budget on the l1 norm, from solves at penalties on either side of it."""

import numpy as np

from marginwise.solvers.newton.smooth_margins import ElasticNetSolver
from marginwise.solvers.simplex.certificate import MAX_NEWTON_GAP, NewtonPoint
from marginwise.solvers.squared_hinge import SquaredHingeSolver
from marginwise.support.arrays import sum_by

NewtonSolver = ElasticNetSolver | SquaredHingeSolver

_MOST_SOLVES = 100
#: The search for a penalty may add this share of the rows' mean cost to the gaps of its two points.
_SLACK = 0.3 * MAX_NEWTON_GAP


def _mixture(sparser: NewtonPoint, denser: NewtonPoint, budget: float) -> NewtonPoint:
    """The point between the two that has this budget, with the better of their bounds.

    By convexity its loss and its norm are at most the same mixture of theirs, which is what it states.
    """
    part = (budget - sparser.budget) / (denser.budget - sparser.budget)
    columns, places = np.unique(np.append(sparser.columns, denser.columns), return_inverse=True)
    coefs = sum_by(places, np.append((1 - part) * sparser.coefs, part * denser.coefs))
    best = max(sparser, denser, key=lambda point: point.bound - point.alpha * budget)
    return best._replace(
        columns=columns, coefs=coefs, loss=(1 - part) * sparser.loss + part * denser.loss, budget=budget
    )


def point_within(solver: NewtonSolver, budget: float) -> NewtonPoint:
    """A point's ``bound`` less its alpha times the budget bounds every loss within that budget from below."""
    slack = _SLACK * solver.problem.total_cost
    sparser = solver.solve(1.001 * solver.top_alpha)
    denser = None
    for _ in range(_MOST_SOLVES):
        if sparser.alpha * (budget - sparser.budget) <= slack:
            return sparser
        point = solver.solve(sparser.alpha / 2 if denser is None else (sparser.alpha + denser.alpha) / 2)
        if point.budget <= budget:
            sparser = point
        else:
            denser = point
        # The loss is convex in the budget, and its slopes at the two points are their alphas.
        if denser is not None and (sparser.alpha - denser.alpha) * (denser.budget - sparser.budget) <= slack:
            return _mixture(sparser, denser, budget)
    return sparser._replace(bound=-np.inf)
