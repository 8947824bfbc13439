"""What the l1 path needs of a loss, and the same for any smooth loss."""

from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np

from marginwise.solvers.newton.elastic_net import Iterate, Penalty, duality_gap, minimise
from marginwise.solvers.newton.hessians import HessianCache, Values, correlate
from marginwise.solvers.newton.losses import SmoothLoss
from marginwise.solvers.newton.signs import Signs
from marginwise.support.arrays import Floats, Ints

#: An exact solution is one from which a step promises less than this. The duality gap may be as large as its root.
_EXACT_GAIN = 1e-16
#: A rough one ends with a step that gains less than this much log-likelihood, and so leaves far less. Each coefficient
#: adds what it gains by chance.
_ROUGH_GAIN, _CHANCE_GAIN = 40.0, 0.5


class Restricted(NamedTuple):
    """The l1 problem on a working set of terms. The first feature is the constant 1, and the others are centred."""

    values: Values
    deviations: Floats
    penalties: Floats  # alpha times each feature's weight; 0 for the constant
    signs: Signs | None


class Solution(NamedTuple):
    coefs: Floats  # (features, outputs)
    gradient: Floats  # (outputs, rows): of the loss in the scores, or minus a dual that stands for it
    is_exact: bool


class Objective(Protocol):
    """A convex loss of the scores of some weighted rows. It may remember its last solution."""

    def empty(self) -> Floats:
        """Intercepts to start from."""

    def solve(self, problem: Restricted, start: Floats, *, is_exact: bool) -> Solution:
        """The optimum on these features. Unless it must be exact, a point well within its statistical error will do.

        After the first call, ``start`` is the last solution, followed by zeros for the features that have joined.
        """

    def keep(self, features: Ints) -> None:
        """Only these features stay, in this order. The others had no coefficient."""

    def dual_norm(self, slopes: Floats) -> Floats:
        """From the loss's slopes (terms, outputs), the least penalty at which each term stays out."""

    def gap(self, problem: Restricted, solution: Solution, excess: float) -> float:
        """The duality gap of an exact solution, if no other term has a KKT ratio above ``excess``."""


def largest_size(slopes: Floats) -> Floats:
    """``abs(slopes).max(axis=1)``, many times faster for few outputs."""
    return np.asarray(reduce(np.maximum, np.abs(slopes.T)))


class SmoothObjective:
    """A smooth loss, with a ridge beside the l1 penalty."""

    def __init__(self, loss: SmoothLoss, ridge: float, n_rows: float, *, is_exact: bool) -> None:
        self._ridge = ridge
        self._loss, self._n_rows = loss, n_rows
        self._cache = HessianCache(is_rough=not is_exact)
        self._last: Iterate | None = None

    def empty(self) -> Floats:
        return self._loss.best_constants()

    def _penalty(self, problem: Restricted) -> Penalty:
        return Penalty(problem.penalties, self._ridge * problem.penalties * problem.deviations, problem.signs)

    def solve(self, problem: Restricted, start: Floats, *, is_exact: bool) -> Solution:
        tolerance = _EXACT_GAIN if is_exact else (_ROUGH_GAIN + _CHANCE_GAIN * np.count_nonzero(start)) / self._n_rows
        iterate = self._last._replace(coefs=start) if self._last else Iterate.at(start, problem.values, self._loss)
        self._last = minimise(self._loss, problem.values, self._penalty(problem), iterate, tolerance, self._cache)
        return Solution(self._last.coefs, self._last.expansion.gradient, is_exact)

    def keep(self, features: Ints) -> None:
        self._cache.keep(features)

    def dual_norm(self, slopes: Floats) -> Floats:
        return largest_size(slopes)

    def gap(self, problem: Restricted, solution: Solution, excess: float) -> float:
        iterate = Iterate.at(solution.coefs, problem.values, self._loss)
        slopes = correlate(problem.values, iterate.expansion.gradient)
        return duality_gap(self._loss, slopes, self._penalty(problem), iterate, excess)
