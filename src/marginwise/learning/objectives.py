"""What the search for terms needs of a loss, and the smooth losses."""

from dataclasses import dataclass
from functools import reduce
from typing import Literal, NamedTuple, Protocol

import numpy as np

from marginwise.decisions.schemes import Scheme
from marginwise.learning import defaults
from marginwise.learning.numeric import NumericScheme
from marginwise.learning.responses import AnyScheme, indicators
from marginwise.metrics.regression import NumericLoss
from marginwise.solvers.newton.elastic_net import Iterate, Penalty, duality_gap, minimise
from marginwise.solvers.newton.hessians import HessianCache, Values, correlate
from marginwise.solvers.newton.losses import Logistic, SmoothLoss, cross_entropy
from marginwise.solvers.newton.signs import Signs
from marginwise.support.arrays import Floats, Ints, Labels

LossName = Literal["logistic", "hinge"]

#: An exact solution is one from which a step promises less than this.
_EXACT_GAIN = 1e-13
#: A rough one ends with a step that gains less than this much log-likelihood, and so leaves far less.
_ROUGH_GAIN = 20.0
#: For rough solutions with more coefficients than this, each output's Hessian alone is the quicker guide.
_MOST_COUPLED = 150


@dataclass(frozen=True)
class Setting:
    """What is fitted, apart from the penalty."""

    loss: LossName | NumericLoss
    scheme: AnyScheme
    has_products: bool = False
    lightest_class: float = 0.0  # for the hinge: each class weighs at least this share of the heaviest
    ridge: float = defaults.SLIGHT_RIDGE  # for a smooth loss, as a share of the l1 penalty
    is_softened: bool = False  # for a loss with kinks: whether rough fits round them off, and take Newton's steps
    columns: Ints | None = None  # the only ones that may be read

    @property
    def needs_simplex(self) -> bool:
        """For an exact fit."""
        return self.loss in ("hinge", "absolute", "quantile")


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

    def pressure(self, slopes: Floats) -> Floats:
        """From the loss's slopes (terms, outputs), the least penalty at which each term stays out."""

    def gap(self, problem: Restricted, solution: Solution, excess: float) -> float:
        """The duality gap of an exact solution, if no other term's pressure is above ``excess`` times its penalty."""


def largest_size(slopes: Floats) -> Floats:
    """``abs(slopes).max(axis=1)``, many times faster for few outputs."""
    return np.asarray(reduce(np.maximum, np.abs(slopes.T)))


class SmoothObjective:
    """A smooth loss, with a ridge beside the l1 penalty."""

    def __init__(self, loss: SmoothLoss, ridge: float, n_rows: float, *, is_exact: bool) -> None:
        self._ridge = ridge
        self._loss, self._rough_gain = loss, _ROUGH_GAIN / n_rows
        self._cache = HessianCache(np.inf if is_exact else _MOST_COUPLED)
        self._last: Iterate | None = None

    def empty(self) -> Floats:
        return self._loss.best_constants()

    def _penalty(self, problem: Restricted) -> Penalty:
        return Penalty(problem.penalties, self._ridge * problem.penalties * problem.deviations, problem.signs)

    def solve(self, problem: Restricted, start: Floats, *, is_exact: bool) -> Solution:
        tolerance = _EXACT_GAIN if is_exact else self._rough_gain
        iterate = self._last._replace(coefs=start) if self._last else Iterate.at(start, problem.values, self._loss)
        self._last = minimise(self._loss, problem.values, self._penalty(problem), iterate, tolerance, self._cache)
        return Solution(self._last.coefs, self._last.expansion.gradient, is_exact)

    def keep(self, features: Ints) -> None:
        self._cache.keep(features)

    def pressure(self, slopes: Floats) -> Floats:
        return largest_size(slopes)

    def gap(self, problem: Restricted, solution: Solution, excess: float) -> float:
        iterate = Iterate.at(solution.coefs, problem.values, self._loss)
        slopes = correlate(problem.values, iterate.expansion.gradient)
        return duality_gap(self._loss, slopes, self._penalty(problem), iterate, excess)


def _logistic_loss(scheme: Scheme, labels: Ints, shares: Floats) -> SmoothLoss:
    targets = indicators(labels, scheme.n_classes)
    if scheme.kind == "ovr":
        return Logistic(targets, shares)
    if scheme.kind == "ovo":
        negative, positive = (targets[classes] for classes in scheme.pairs)
        return Logistic(positive, shares * (negative + positive))
    return cross_entropy(targets, shares)


def make_objective(setting: Setting, labels: Labels, counts: Floats, *, is_exact: bool) -> Objective:
    """``counts`` are the rows' weights, and add up to the number of rows that they stand for."""
    loss: SmoothLoss
    if isinstance(setting.scheme, NumericScheme):
        if is_exact and setting.scheme.has_kink:
            from marginwise.learning.quantile_objective import QuantileObjective  # It needs the simplex.

            return QuantileObjective(setting.scheme.quantile, labels, counts / counts.sum())
        loss = setting.scheme.smooth_loss(labels, counts / counts.sum())
    elif setting.loss == "logistic":
        loss = _logistic_loss(setting.scheme, labels, counts / counts.sum())
    else:
        from marginwise.learning import hinge_objective  # So does this.

        weights = hinge_objective.lifted(labels, counts, setting.lightest_class)
        if is_exact or not setting.is_softened:
            return hinge_objective.HingeObjective(setting.scheme, labels, weights)
        loss = hinge_objective.soft_hinges(setting.scheme, labels, weights)
    return SmoothObjective(loss, setting.ridge, float(counts.sum()), is_exact=is_exact)
