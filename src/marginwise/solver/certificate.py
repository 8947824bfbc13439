"""The proof that a point is optimal, computed from the data and trusting nothing that the simplex kept.

Any ``u`` with ``0 <= u <= cost`` and ``|Z'u| <= alpha * penalty`` gives the lower bound ``offset . u`` on
the objective. A point is certified when it has such a dual, up to rounding error, and its objective is
within `MAX_GAP` of that bound.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from marginwise.arrays import Floats, Ints, Mask
from marginwise.solver.design import LARGEST_ENTRY
from marginwise.solver.problem import Problem
from marginwise.solver.simplex import Records

#: The promise to users.
MAX_GAP = 1e-8
#: What the solver holds itself to, which leaves room for the rounding of a user's own check.
TARGET_GAP = 5e-9
#: A dual constraint may be exceeded by this share of the size of its two sides.
_ROUNDING = 1e-11
#: ... and by this much in all, since duals that should be 0 carry the rounding of the larger ones.
_DUST = 2e-15


class CertificateError(ArithmeticError):
    """No solution could be proved optimal, even after repair."""


def require_small_gap(gap: float) -> None:
    if not abs(gap) <= MAX_GAP:
        raise CertificateError(f"The duality gap is {gap:.2g}, above the promised {MAX_GAP:g}.")


class Dual(NamedTuple):
    """A dual vector, stored small: nearly every entry is 0 or its row's cost."""

    at_cost: NDArray[np.uint8]  # packed bits, shared between neighbouring points
    rows: Ints  # where the bits do not apply
    values: Floats

    def expand(self, cost: Floats) -> Floats:
        dual = cost * np.unpackbits(self.at_cost, count=cost.size)
        dual[self.rows] = self.values
        return dual


class Point(NamedTuple):
    """A certified solution, in the problem's own columns and units."""

    alpha: float
    columns: Ints
    coefs: Floats
    loss: float
    budget: float
    bound: float  # the dual objective
    dual: Dual

    def objective(self, alpha: float) -> float:
        return self.loss + alpha * self.budget


class Audit:
    """Checks candidate solutions against all rows and all columns."""

    def __init__(self, problem: Problem, columns: Ints, records: Records, residuals: Floats) -> None:
        self._problem, self._columns, self._records = problem, columns, records
        alphas, coefs, duals = records
        self._losses = np.maximum(residuals, 0.0) @ problem.cost
        self._budgets = np.abs(coefs) @ problem.penalty[columns]
        self._bounds = duals @ problem.offset
        gaps = self._losses + alphas * self._budgets - self._bounds
        self.correlations = problem.correlations(duals)
        #: For each candidate, the columns whose dual constraint is broken.
        self.broken = self._broken_columns()
        passed = (np.abs(gaps) <= TARGET_GAP * min(1.0, problem.cost.sum())) & ~self.broken.any(axis=1)
        #: How many of the leading candidates are certified.
        self.n_certified = int(passed.size if passed.all() else passed.argmin())

    def _broken_columns(self) -> Mask:
        problem, (alphas, _, duals) = self._problem, self._records
        excess = np.abs(self.correlations)
        excess -= np.multiply.outer(alphas * (1.0 + _ROUNDING), problem.penalty)
        mass = duals.sum(axis=1)
        # An intercept column is all ones, so the size of its sum is known without a look at the data.
        excess[:, problem.n_features - 1 :: problem.n_features] -= _ROUNDING * mass[:, None]
        dust = _DUST * problem.cost.sum()
        broken = ~(excess <= dust)
        suspects = broken.any(axis=0).nonzero()[0]
        doubtful = suspects[excess[:, suspects].max(axis=0, initial=0.0) < LARGEST_ENTRY * _ROUNDING * mass.max()]
        for start in range(0, doubtful.size, 32):
            part = doubtful[start : start + 32]
            size = duals @ np.abs(problem.block(np.arange(problem.n_rows), part))
            broken[:, part] = excess[:, part] > dust + _ROUNDING * size
        return broken

    def points(self) -> list[Point]:
        """The certified candidates."""
        alphas, coefs, duals = self._records
        at_cost = duals[0] == self._problem.cost
        base, bits = self._problem.cost * at_cost, np.packbits(at_cost)
        points = []
        for at in range(self.n_certified):
            used, rows = coefs[at].nonzero()[0], (duals[at] != base).nonzero()[0]
            summary = float(self._losses[at]), float(self._budgets[at]), float(self._bounds[at])
            dual = Dual(bits, rows, duals[at, rows])
            points.append(Point(float(alphas[at]), self._columns[used], coefs[at, used], *summary, dual))
        return points
