"""The last resort: one point from HiGHS, which must pass the same certificate."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from marginwise.solvers.simplex.buffers import new_certified_points, new_check, take_points
from marginwise.solvers.simplex.certificate import CertificateError, Point
from marginwise.solvers.simplex.compiled.passes import certify
from marginwise.solvers.simplex.compiled.state import ON_KINK, Candidates, Compressed
from marginwise.solvers.simplex.problem import Problem
from marginwise.solvers.simplex.tableau import Tableau
from marginwise.support.arrays import Floats, Ints

#: Z is gathered this many columns at a time, so that sparse data is never dense as a whole.
_COLUMNS_AT_ONCE = 32
#: Each solve may double the columns, and add this many more.
_MORE_COLUMNS = 100


def _solve_on(problem: Problem, columns: Ints, alpha: float) -> tuple[Floats, Floats] | None:
    """Coefficients and duals of the problem restricted to ``columns``."""
    rows = np.arange(problem.n_rows)
    parts = np.array_split(columns, 1 + columns.size // _COLUMNS_AT_ONCE)
    Z = sparse.hstack([sparse.csc_array(problem.block(rows, part)) for part in parts])
    scale = problem.n_rows / problem.total_cost  # HiGHS's tolerances are absolute
    limit = scale * alpha * problem.penalty[columns]
    # The dual problem, with a bounded variable for each column's correlation.
    result = linprog(  # type: ignore[call-overload]  # The stubs know no sparse A_eq.
        np.concatenate([-problem.offset, np.zeros(columns.size)]),
        A_eq=sparse.hstack([Z.T, -sparse.eye_array(columns.size)]),
        b_eq=np.zeros(columns.size),
        bounds=np.column_stack([np.r_[np.zeros(rows.size), -limit], np.r_[scale * problem.cost, limit]]),
        method="highs-ds",
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    if not result.success:
        return None
    coefs = -result.eqlin.marginals
    coefs[np.abs(coefs) <= ON_KINK] = 0.0
    return coefs, np.clip(result.x[: rows.size] / scale, 0.0, problem.cost)


def solve_with_highs(problem: Problem, columns: Ints, alpha: float) -> Point:
    """Solve on ``columns``, adding those that the certificate finds missing."""
    state = Tableau(problem).state
    check = new_check(problem, 1)
    state.sides[:] = 0  # HiGHS has every row, so none is fixed.
    while (solution := _solve_on(problem, columns, alpha)) is not None:
        coefs, duals = solution
        candidates = Candidates(np.array([alpha]), Compressed.one_line(columns, coefs), duals[None])
        state.has_column[columns] = True
        certified = new_certified_points(problem.n_rows, columns.size, 1)
        certify(problem.z, state, candidates, 1, check, certified)
        if certified.n_points:
            return take_points(certified)[0]
        missing = np.flatnonzero((np.abs(check.correlations[0]) > alpha * problem.penalty) & ~state.has_column)
        if not missing.size:
            break
        columns = np.concatenate([columns, missing[: _MORE_COLUMNS + columns.size]])
    raise CertificateError(
        f"No solution at alpha={alpha:.6g} could be proved optimal. The columns are probably too close to "
        "dependent, or their values span too many orders of magnitude: use a larger alpha, or transform them."
    )
