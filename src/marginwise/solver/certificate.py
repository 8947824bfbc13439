"""The proof that a point is optimal, computed from the data and trusting nothing that the simplex kept.

Any ``u`` with ``0 <= u <= cost`` and ``|Z'u| <= alpha * penalty`` gives the lower bound ``offset . u`` on
the objective. A point is certified when it has such a dual, up to rounding error, and its objective is
within `MAX_GAP` of that bound.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from marginwise.arrays import Floats, Ints, Mask
from marginwise.solver.kernels import audit, matrix
from marginwise.solver.kernels.products import Places, new_flags
from marginwise.solver.kernels.state import Records, Sides
from marginwise.solver.problem import Problem

#: The promise to users.
MAX_GAP = 1e-8
#: What the solver holds itself to, which leaves room for the rounding of a user's own check.
TARGET_GAP = 5e-9
#: Any dual constraint may be exceeded by this, since duals that should be 0 carry the rounding of larger ones.
_DUST = 2e-15
#: The most entries of Z that are gathered at once.
_BLOCK = 1 << 18


class CertificateError(ArithmeticError):
    """No solution could be proved optimal, even after repair."""


def require_small_gap(gap: float) -> None:
    if not abs(gap) <= MAX_GAP:
        raise CertificateError(f"The duality gap is {gap:.2g}, above the promised {MAX_GAP:g}.")


class Dual(NamedTuple):
    """A dual vector, stored small: nearly every entry is 0 or its row's cost."""

    at_cost: NDArray[np.uint8]  # packed bits, shared between neighbouring points
    rows: Places  # where the bits do not apply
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


class Audit(NamedTuple):
    """The findings on a batch of candidates. Its arrays last until the next one is checked."""

    points: list[Point]  # the leading candidates that are certified
    n_valid: int  # how many lead that leave every folded row on its side of the kink
    residuals: Floats  # of every candidate
    lacks_column: bool  # the first valid candidate that failed needs a column from outside the working set
    #: Valid candidates from that one on, or else just the last. Some are skipped, but never the last.
    alphas: Floats
    correlations: Floats


class Auditor:
    """Checks candidate solutions against all rows and all columns."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._dust, self._gap = _DUST * problem.total_cost, TARGET_GAP * min(1.0, problem.total_cost)
        self._sheet = self._new_sheet(problem.room(1))

    def _new_sheet(self, count: int) -> audit.Sheet:
        n_rows, n_columns = self._problem.n_rows, self._problem.penalty.size
        return audit.Sheet(
            residuals=np.empty((count, n_rows)),
            totals=np.empty((count, 5)),
            in_base=np.zeros(n_rows, dtype=np.bool_),
            was_in_base=np.empty(n_rows, dtype=np.bool_),
            turnover=np.full(1, -1),
            flags=new_flags(n_rows),
            rows=np.empty(2 * n_rows, dtype=np.uint32),
            rests=np.empty((count, n_rows)),
            priced=np.empty(count, dtype=np.int64),
            parts=np.empty((count + 1, 2 * n_rows)),
            correlations=np.empty((count + 1, n_columns)),
            base_correlations=np.empty(n_columns),
            verdicts=np.empty(count, dtype=np.int64),
            lacks_column=np.empty(count, dtype=np.bool_),
        )

    def forget(self) -> None:
        """Sum the next correlations afresh, with no rounding carried over from earlier ones."""
        self._sheet.turnover[0] = -1

    def check(self, records: Records, count: int, sides: Sides, has_column: Mask) -> Audit:
        """Audit the first ``count`` records, which were found on this working set."""
        if count > len(self._sheet.totals):
            self._sheet = self._new_sheet(self._problem.room(count))
        problem, sheet = self._problem, self._sheet
        z = problem.z(count)
        matrix.residuals(z, records.coefs, count, sheet.residuals)
        n_valid, n_priced, n_rest, n_parts = audit.check_rows(z.cost, z.offset, z.penalty, sides, records, count, sheet)
        if not n_valid:
            return Audit([], 0, sheet.residuals, False, records.alphas[:0], sheet.correlations[:0])
        matrix.correlations(z, sheet.rows[:n_parts], sheet.parts, n_priced + 1, sheet.correlations)
        audit.check_columns(z.penalty, z.n_features, has_column, self._dust, n_priced, sheet)

        totals, priced, verdicts = sheet.totals[:n_valid].tolist(), sheet.priced.tolist(), sheet.verdicts.tolist()
        line, n_certified = 0, 0
        for alpha, loss, budget, bound, _ in totals:
            # A candidate that was not priced lies between two that were.
            line += priced[line] < n_certified
            if verdicts[line] == audit.IN_DOUBT:
                verdicts[line] = self._settle(records, priced[line], sheet.correlations[line])
            if verdicts[line] != audit.MET or not abs(loss + alpha * budget - bound) <= self._gap:
                break
            n_certified += 1
        return Audit(
            self._points(records, totals[:n_certified], n_rest),
            n_valid,
            sheet.residuals,
            n_certified < n_valid and bool(sheet.lacks_column[line]),
            records.alphas[sheet.priced[line:n_priced]],
            sheet.correlations[line:n_priced],
        )

    def _settle(self, records: Records, at: int, correlations: Floats) -> int:
        """The verdict on constraints that are exceeded by so little that the rounding of their terms may explain it."""
        problem, dual = self._problem, records.duals[at]
        limits = records.alphas[at] * (1.0 + audit.ROUNDING) * problem.penalty + self._dust
        excess = np.abs(correlations) - limits
        suspects, start = (excess > 0).nonzero()[0], 0
        # The terms of the first rows are nearly always enough.
        while suspects.size and start < dual.size:
            stop = start + 1 + min(start + 512, _BLOCK // suspects.size)
            rows, start = start + dual[start:stop].nonzero()[0], stop
            excess[suspects] -= audit.ROUNDING * (dual[rows] @ np.abs(problem.block(rows, suspects)))
            suspects = suspects[excess[suspects] > 0]
        return audit.BROKEN if suspects.size else audit.MET

    def _points(self, records: Records, totals: list[list[float]], n_rest: int) -> list[Point]:
        if not totals:
            return []
        sheet, starts = self._sheet, records.coefs.starts[: len(totals) + 1].tolist()
        columns, coefs = records.coefs.places[: starts[-1]].astype(np.int64), records.coefs.values[: starts[-1]].copy()
        bits, rows, rests = (
            np.packbits(sheet.in_base),
            sheet.rows[:n_rest].copy(),
            sheet.rests[: len(totals), :n_rest].copy(),
        )
        return [
            Point(alpha, columns[start:stop], coefs[start:stop], loss, budget, bound, Dual(bits, rows, rest))
            for (alpha, loss, budget, bound, _), (start, stop), rest in zip(
                totals, pairwise(starts), rests, strict=True
            )
        ]
