"""The last resort: one point from HiGHS, which must pass the same certificate."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from marginwise.arrays import Floats, Ints
from marginwise.solver.certificate import Auditor, CertificateError, Point
from marginwise.solver.kernels.state import ON_KINK, Compressed, Records
from marginwise.solver.problem import Problem


def _solve_on(problem: Problem, columns: Ints, alpha: float) -> tuple[Floats, Floats] | None:
    """Coefficients and duals of the problem restricted to ``columns``."""
    rows = np.arange(problem.n_rows)
    parts = np.array_split(columns, 1 + columns.size // 32)
    Z = sparse.hstack([sparse.csc_array(problem.block(rows, part)) for part in parts])
    scale = problem.n_rows / problem.total_cost  # HiGHS's tolerances are absolute
    limit = scale * alpha * problem.penalty[columns]
    # The dual problem, with a bounded variable for each column's correlation.
    result = linprog(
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
    while (solution := _solve_on(problem, columns, alpha)) is not None:
        coefs, duals = solution
        records = Records(np.array([alpha]), Compressed.line(columns, coefs), duals[None])
        has_column = np.isin(np.arange(problem.penalty.size), columns)
        audit = Auditor(problem).check(records, 1, np.zeros(problem.n_rows, dtype=np.int8), has_column)
        if audit.points:
            return audit.points[0]
        is_violated = np.abs(audit.correlations[0]) > alpha * problem.penalty
        missing = np.flatnonzero(is_violated & ~has_column)
        if not missing.size:
            break
        columns = np.concatenate([columns, missing[: 100 + columns.size]])
    raise CertificateError(
        f"No solution at alpha={alpha:.6g} could be proved optimal. The columns are probably too close to "
        "dependent, or their values span too many orders of magnitude: use a larger alpha, or transform them."
    )
