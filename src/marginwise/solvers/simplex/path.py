"""Certified points in the caller's units: what `hinge_path` returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse

from marginwise.solvers.simplex.certificate import Point, require_small_gap
from marginwise.solvers.simplex.engine import Engine
from marginwise.solvers.simplex.problem import Problem
from marginwise.support.arrays import Floats, sum_by

Kind = Literal["exact", "alphas", "budgets"]


@dataclass(frozen=True)
class Solution:
    """One optimum, with its proof.

    Attributes
    ----------
    coef : ndarray of shape (n_features,)
        Unselected entries are exactly 0.
    intercept : float
    alpha : float
        The penalty. For a point asked for by budget, a penalty with the same optimum.
    budget : float
        The weighted l1 norm of ``coef``.
    loss : float
        The weighted mean hinge loss.
    objective : float
        ``loss + alpha * budget``, or just ``loss`` for a point asked for by budget.
    gap : float
        No other coefficients improve the objective by more than this. At most 1e-8.
    dual : ndarray of shape (n_samples,)
        Between 0 and each row's share of the weight, with ``|X.T @ (y * dual)| <= alpha * penalty_weight``
        and, with an intercept, ``y @ dual == 0``. Its sum is the lower bound on ``loss + alpha * budget``.
        None after `load`: a model file holds nothing about single rows.
    """

    coef: Floats
    intercept: Any
    alpha: float
    budget: float
    loss: float
    objective: float
    gap: float
    dual: Any


def in_user_units(engine: Engine, points: list[Point]) -> tuple[Any, Floats]:
    """Sparse coefficients and dense intercepts, with a row for each output of each point."""
    problem, outputs = engine.problem, engine.problem.n_outputs
    owner = np.repeat(np.arange(len(points)), [point.columns.size for point in points])
    direction, feature = np.divmod(np.concatenate([point.columns for point in points]), problem.n_features)
    values = np.concatenate([point.coefs for point in points]) * np.append(problem.design.factor, 1.0)[feature]
    # Each coefficient moves one or two outputs.
    entry, output = problem.loss.directions[direction].nonzero()
    rows, feature = owner[entry] * outputs + output, feature[entry]
    values = values[entry] * problem.loss.directions[direction[entry], output]
    is_intercept, height = feature == problem.n_features - 1, len(points) * outputs
    order = np.flatnonzero(~is_intercept)
    order = order[np.argsort(rows[order] * problem.n_features + feature[order], kind="stable")]
    starts = rows[order].searchsorted(np.arange(height + 1))
    coefs = sparse.csr_array((values[order], feature[order], starts), shape=(height, problem.n_features - 1))
    coefs.sum_duplicates()
    coefs.eliminate_zeros()
    return coefs, sum_by(rows[is_intercept], values[is_intercept], height) - coefs @ problem.design.shift


class _Duals:
    """The points' duals, with enough to unfold them onto the caller's rows, and nothing of X."""

    def __init__(self, problem: Problem, points: list[Point]) -> None:
        self._duals, self._cost = [point.dual for point in points], problem.cost
        self._owner, self._share = problem.samples.owner, problem.samples.share
        self._places = problem.sample, problem.hinge
        self._shape = problem.samples.rows.size, problem.loss.offsets.size

    def mixed(self, parts: dict[int, float]) -> Floats:
        by_sample = np.zeros(self._shape)
        by_sample[self._places] = sum(part * self._duals[at].expand(self._cost) for at, part in parts.items())
        by_row = by_sample[self._owner] * self._share[:, None]
        return by_row[:, 0] if self._shape[1] == 1 else by_row


class HingePath:
    """Optima along the penalty, each with a duality gap of at most 1e-8.

    On the exact path, point ``i`` is optimal for every alpha from ``alphas[i]`` up to ``alphas[i - 1]``,
    and the optimum at a budget lies on the straight line between the two points around it.

    Attributes
    ----------
    alphas, budgets, losses, objectives, gaps, intercepts : ndarray of shape (n_points,)
        As in `Solution`.
    coefs : sparse array of shape (n_points, n_features)
    work : dict
        Counts of ``pivots``, ``passes`` over the data, ``refactorizations`` and ``last_resorts`` to HiGHS.
    """

    def __init__(self, engine: Engine, points: Iterable[Point], kind: Kind) -> None:
        points, problem = list(points), engine.problem
        self.kind = kind
        self.alphas, self.losses, self.budgets, self._bounds = np.array(
            [(point.alpha, point.loss, point.budget, point.bound) for point in points]
        ).T.copy()
        penalized = self.losses + self.alphas * self.budgets
        self.objectives = self.losses if kind == "budgets" else penalized
        self.gaps = np.abs(penalized - self._bounds)
        require_small_gap(self.gaps.max())
        coefs, intercepts = in_user_units(engine, points)
        self._outputs = problem.n_outputs
        self.coefs = coefs if self._outputs == 1 else coefs.reshape(len(points), -1).tocsr()
        self.intercepts = intercepts if self._outputs == 1 else intercepts.reshape(len(points), -1)
        self.work = {name: engine.work[name] for name in ("pivots", "passes", "refactorizations", "last_resorts")}
        self._duals: _Duals | None = _Duals(problem, points)

    def __len__(self) -> int:
        return self.alphas.size

    def __repr__(self) -> str:
        span = f"alpha from {self.alphas.max():.4g} to {self.alphas.min():.4g}"
        return f"<HingePath: {len(self)} points, {span}, largest gap {self.gaps.max():.1e}>"

    def at(self, alpha: float | None = None, *, budget: float | None = None) -> Solution:
        """The optimum at a penalty or within a budget.

        The exact path answers for any value. A grid answers only for its own points, since it has no
        proof of what lies between them.
        """
        if (alpha is None) == (budget is None):
            raise ValueError("Give exactly one of alpha and budget.")
        name, value = ("alpha", alpha) if budget is None else ("budget", budget)
        if value is None or not 0 <= value < np.inf:
            raise ValueError(f"{name} must be a finite number, at least 0; got {value!r}.")
        by_budget = budget is not None
        if self.kind != "exact":
            grid = self.budgets if by_budget else self.alphas
            index = int(np.abs(grid - value).argmin())
            is_beyond_end = by_budget and value > grid[index] and self.alphas[index] == 0
            if abs(grid[index] - value) > 1e-12 * value and not is_beyond_end:
                raise ValueError(
                    f"{name}={value:.6g} is not on this grid; the nearest is {grid[index]:.6g}. "
                    f"Include it in {name}s, or compute the exact path with alphas=None."
                )
            return self._mix({index: 1.0}, {index: 1.0}, self.alphas[index], by_budget)
        if self.alphas[-1] > 0 and (value > self.budgets[-1] if by_budget else value < self.alphas[-1]):
            raise ValueError(f"{name}={value:.6g} is beyond the end of this path.")
        if by_budget:
            primal = _neighbours(self.budgets, value)
            return self._mix(primal, {min(primal): 1.0}, self.alphas[min(primal)], by_budget)
        dual = _neighbours(-self.alphas, -value)
        return self._mix({max(dual): 1.0}, dual, value, by_budget)

    def _mix(self, primal: dict[int, float], dual: dict[int, float], alpha: float, by_budget: bool) -> Solution:
        """Mixtures of points stay feasible, and by convexity their gap is at most the mixed gaps."""

        def mixed(values: Any, parts: dict[int, float]) -> Any:
            return np.array(list(parts.values())) @ values[list(parts)]

        loss, budget = float(mixed(self.losses, primal)), float(mixed(self.budgets, primal))
        gap = abs(loss + alpha * budget - float(mixed(self._bounds, dual)))
        require_small_gap(gap)
        coef = mixed(self.coefs, primal)
        return Solution(
            coef=coef if self._outputs == 1 else coef.reshape(self._outputs, -1),
            intercept=mixed(self.intercepts, primal),
            alpha=float(alpha),
            budget=budget,
            loss=loss,
            objective=loss if by_budget else float(loss + alpha * budget),
            gap=gap,
            dual=self._duals.mixed(dual) if self._duals else None,
        )


def _neighbours(increasing: Floats, value: float) -> dict[int, float]:
    """The positions around ``value`` and their interpolation weights; one position at or beyond a knot."""
    after = int(np.searchsorted(increasing, value))
    if after in (0, increasing.size) or increasing[after] == value:
        return {min(after, increasing.size - 1): 1.0}
    part = (value - increasing[after - 1]) / (increasing[after] - increasing[after - 1])
    return {after - 1: 1.0 - part, after: part}
