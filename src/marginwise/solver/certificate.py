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
from marginwise.solver.jit import kernel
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


@kernel
def _mark_excess(correlations: Floats, alphas: Floats, penalty: Floats, dust: float, marks: Mask) -> None:
    for k in range(alphas.size):
        alpha = alphas[k]
        for j in range(penalty.size):
            marks[j] |= not abs(correlations[k, j]) <= alpha * penalty[j] + dust


def _corners(alphas: Floats, duals: Floats) -> Mask:
    """False where a dual lies on the line between its neighbours, and so is feasible if they are."""
    is_corner = np.ones(alphas.size, dtype=np.bool_)
    drops = alphas[:-1] - alphas[1:]
    if alphas.size > 2 and drops.min() > 0:
        part = (drops[:-1] / (drops[:-1] + drops[1:]))[:, None]
        off_line = np.abs((1.0 - part) * duals[:-2] + part * duals[2:] - duals[1:-1])
        is_corner[1:-1] = (off_line > 1e-14 * duals[:-2]).any(axis=1)
    return is_corner


class Audit:
    """Checks candidate solutions against all rows and all columns."""

    def __init__(self, problem: Problem, columns: Ints, records: Records, residuals: Floats) -> None:
        self._problem, self._columns, self._records = problem, columns, records
        alphas, coefs, duals = records
        self._losses = np.maximum(residuals, 0.0) @ problem.cost
        self._budgets = np.abs(coefs) @ problem.penalty[columns]
        self._bounds = duals @ problem.offset
        gaps = self._losses + alphas * self._budgets - self._bounds
        is_corner = _corners(alphas, duals) if problem.penalty.size > 8 * problem.n_rows else alphas >= 0
        corner_duals = duals if is_corner.all() else duals[is_corner]
        #: The candidates that are priced, the first and last among them, and their correlations.
        self.alphas, self.correlations = alphas[is_corner], problem.correlations(corner_duals)
        #: The columns whose dual constraint may be broken, and for each candidate whether it is.
        self.suspects, broken = self._broken_columns(corner_duals)
        self.broken = broken[is_corner.cumsum() - is_corner]
        passed = (np.abs(gaps) <= TARGET_GAP * min(1.0, problem.total_cost)) & ~self.broken.any(axis=1)
        #: How many of the leading candidates are certified.
        self.n_certified = int(passed.size if passed.all() else passed.argmin())

    def _broken_columns(self, duals: Floats) -> tuple[Ints, Mask]:
        problem, alphas = self._problem, self.alphas
        limits, dust = alphas * (1.0 + _ROUNDING), _DUST * problem.total_cost
        is_suspect = np.zeros(problem.penalty.size, dtype=np.bool_)
        _mark_excess(self.correlations, limits, problem.penalty, dust, is_suspect)
        suspects = is_suspect.nonzero()[0]
        excess = np.abs(self.correlations[:, suspects]) - limits[:, None] * problem.penalty[suspects] - dust
        # An intercept column is all ones, so the size of its sum is known without a look at the data.
        allowance = _ROUNDING * duals.sum(axis=1)[:, None]
        broken = ~(excess <= allowance * ((suspects + 1) % problem.n_features == 0))
        doubtful = (broken & (excess < LARGEST_ENTRY * allowance)).any(axis=0).nonzero()[0]
        for start in range(0, doubtful.size, 32):
            part = doubtful[start : start + 32]
            size = duals @ np.abs(problem.block(np.arange(problem.n_rows), suspects[part]))
            broken[:, part] = ~(excess[:, part] <= _ROUNDING * size)
        return suspects, broken

    def points(self) -> list[Point]:
        """The certified candidates."""
        alphas, coefs, duals = self._records
        at_cost = duals[0] == self._problem.cost
        base, bits = self._problem.cost * at_cost, np.packbits(at_cost)
        differs, is_used = duals != base, coefs != 0
        summaries = zip(self._losses.tolist(), self._budgets.tolist(), self._bounds.tolist(), strict=True)
        points = []
        for at, summary in zip(range(self.n_certified), summaries, strict=False):
            used, rows = is_used[at], differs[at].nonzero()[0]
            dual = Dual(bits, rows, duals[at][rows])
            points.append(Point(float(alphas[at]), self._columns[used], coefs[at][used], *summary, dual))
        return points
