"""The memory in which compiled code checks and stores points, and how Python takes them out of it."""

import numpy as np

from marginwise.solvers.simplex.certificate import Dual, Point
from marginwise.solvers.simplex.compiled.certificate_check import N_TOTALS, SUSPECT_ROWS, CertificateCheck
from marginwise.solvers.simplex.compiled.certified_points import N_OFFSETS, CertifiedPoints
from marginwise.solvers.simplex.compiled.lanes import FLAGS
from marginwise.solvers.simplex.compiled.products import new_flags
from marginwise.solvers.simplex.compiled.state import Compressed
from marginwise.solvers.simplex.problem import Problem

#: The gap that the solver holds itself to. It is below `MAX_GAP` to allow for the rounding of a user's own check.
TARGET_GAP = 5e-9
#: Any dual constraint may be exceeded by this, since duals that should be 0 carry the rounding of larger ones.
_ABSOLUTE_TOLERANCE = 2e-15
#: The batches that may be certified before Python must take their points.
_BATCHES = 32


def new_check(problem: Problem, count: int) -> CertificateCheck:
    """Memory to check ``count`` candidates at once."""
    n_rows = problem.n_rows
    n_columns = problem.penalty.size
    problem.reserve(count)
    return CertificateCheck(
        residuals=np.empty((count, n_rows)),
        totals=np.empty((count, N_TOTALS)),
        in_base=new_flags(n_rows),
        was_in_base=new_flags(n_rows),
        flags=new_flags(n_rows),
        rows=np.empty(2 * n_rows, dtype=np.uint32),
        priced=np.empty(count, dtype=np.int64),
        alphas=np.empty(count),
        parts=np.empty((count + 1, 2 * n_rows)),
        correlations=np.empty((count + 1, n_columns)),
        base_correlations=np.empty(n_columns),
        suspect_column=np.empty(1, dtype=np.uint32),
        suspect_rows=np.empty(SUSPECT_ROWS, dtype=np.uint32),
        suspect_entries=np.empty((SUSPECT_ROWS, 1)),
        absolute_tolerance=_ABSOLUTE_TOLERANCE * problem.total_cost,
        max_gap=TARGET_GAP * min(1.0, problem.total_cost),
    )


def new_certified_points(n_rows: int, n_columns: int, count: int) -> CertifiedPoints:
    """Memory for some batches of up to ``count`` points, with coefficients on up to ``n_columns``."""
    n_points = count + _BATCHES
    n_rests = (count + 1) * n_rows
    return CertifiedPoints(
        totals=np.empty((n_points, N_TOTALS)),
        coefs=Compressed.allocate(n_points, n_columns),
        dual_offsets=np.empty((n_points, N_OFFSETS), dtype=np.int64),
        bases=np.empty((_BATCHES, (n_rows + FLAGS - 1) // FLAGS), dtype=np.int64),
        rows=np.empty(n_rests, dtype=np.uint32),
        rests=np.empty(n_rests),
    )


def take_points(certified: CertifiedPoints) -> list[Point]:
    """Copy the points out, and leave ``certified`` empty."""
    count = certified.n_points
    if not count:
        return []
    starts = certified.coefs.starts[: count + 1].tolist()
    columns = certified.coefs.indices[: starts[-1]].astype(np.int64)
    coefs = certified.coefs.values[: starts[-1]].copy()
    bases = list(certified.bases[: certified.n_bases].copy())
    rows = certified.rows[: certified.n_rows].copy()
    rests = certified.rests[: certified.n_rests].copy()
    certified.n_points = 0
    certified.n_bases = 0
    certified.n_rows = 0
    certified.n_rests = 0
    points = []
    for at, (base, rows_start, rows_stop, rest_start) in enumerate(certified.dual_offsets[:count].tolist()):
        alpha, loss, budget, bound, _ = certified.totals[at].tolist()
        used = slice(starts[at], starts[at + 1])
        rest_stop = rest_start + rows_stop - rows_start
        dual = Dual(bases[base], rows[rows_start:rows_stop], rests[rest_start:rest_stop])
        points.append(Point(alpha, columns[used], coefs[used], loss, budget, bound, dual))
    return points
