"""The model with only an intercept, solved on one pooled sample per class."""

from functools import partial

import numpy as np

from marginwise.solvers.simplex.compiled import simplex
from marginwise.solvers.simplex.compiled.state import Records
from marginwise.solvers.simplex.problem import Problem
from marginwise.solvers.simplex.tableau import Tableau
from marginwise.support.arrays import Floats, sum_by


def pooled_null(problem: Problem) -> tuple[Floats, Floats]:
    """Each row's residual at the best intercept, and the share of its cost that its dual takes.

    A whole class sits at its kink there, so many duals are optimal. This one treats all its rows alike.
    """
    samples, shape = problem.samples, problem.loss.costs.shape
    weights = sum_by(samples.labels, samples.weights, shape[0])
    pooled = Problem(np.zeros((shape[0], 1)), np.arange(shape[0]), weights, problem.loss)
    tableau = Tableau(pooled)
    tableau.add_rows(np.arange(pooled.n_rows))
    tableau.add_columns(pooled.unpenalized)
    records = Records.room(1, pooled.n_rows, pooled.unpenalized.size)
    walk = partial(simplex.walk, tableau.state, tableau.walker, records, np.ones(1), 1, simplex.GRID)
    walk()
    while tableau.walker.is_paused:
        walk()
    coefs, count = records.coefs, records.coefs.starts[1]
    residuals, shares = np.zeros((2, *shape))
    places = pooled.samples.labels[pooled.sample], pooled.hinge
    residuals[places] = pooled.residuals(coefs.places[:count], coefs.values[:count])
    shares[places] = records.duals[0] / pooled.cost
    places = samples.labels[problem.sample], problem.hinge
    return residuals[places], shares[places]
