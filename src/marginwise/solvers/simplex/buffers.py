"""The memory in which compiled code checks and stores points, and how Python takes them out of it."""

import numpy as np

from marginwise.solvers.simplex.certificate import Dual, Point
from marginwise.solvers.simplex.compiled import audit
from marginwise.solvers.simplex.compiled.harvest import Harvest
from marginwise.solvers.simplex.compiled.lanes import FLAGS
from marginwise.solvers.simplex.compiled.products import new_flags
from marginwise.solvers.simplex.compiled.state import Compressed
from marginwise.solvers.simplex.problem import Problem

#: What the solver holds itself to, which leaves room for the rounding of a user's own check.
TARGET_GAP = 5e-9
#: Any dual constraint may be exceeded by this, since duals that should be 0 carry the rounding of larger ones.
_DUST = 2e-15
#: The batches that a harvest has room for.
_BATCHES = 32


def new_sheet(problem: Problem, count: int) -> audit.Sheet:
    """Room to audit ``count`` candidates at once."""
    n_rows, n_columns = problem.n_rows, problem.penalty.size
    problem.reserve(count)
    return audit.Sheet(
        residuals=np.empty((count, n_rows)),
        totals=np.empty((count, audit.N_TOTALS)),
        in_base=new_flags(n_rows),
        was_in_base=new_flags(n_rows),
        flags=new_flags(n_rows),
        rows=np.empty(2 * n_rows, dtype=np.uint32),
        priced=np.empty(count, dtype=np.int64),
        alphas=np.empty(count),
        parts=np.empty((count + 1, 2 * n_rows)),
        correlations=np.empty((count + 1, n_columns)),
        base_correlations=np.empty(n_columns),
        suspect=np.empty(audit.SUSPECT_ROWS + 1, dtype=np.uint32),
        entries=np.empty((audit.SUSPECT_ROWS, 1)),
        dust=_DUST * problem.total_cost,
        max_gap=TARGET_GAP * min(1.0, problem.total_cost),
    )


def new_harvest(n_rows: int, n_columns: int, count: int) -> Harvest:
    """Room for some batches of up to ``count`` points, with coefficients on up to ``n_columns``."""
    n_points, n_rests = count + _BATCHES, (count + 1) * n_rows
    return Harvest(
        totals=np.empty((n_points, audit.N_TOTALS)),
        coefs=Compressed.room(n_points, n_columns),
        duals=np.empty((n_points, 4), dtype=np.int64),
        bases=np.empty((_BATCHES, -(-n_rows // FLAGS)), dtype=np.int64),
        rows=np.empty(n_rests, dtype=np.uint32),
        rests=np.empty(n_rests),
    )


def take_points(harvest: Harvest) -> list[Point]:
    """Empty the harvest."""
    count = harvest.n_points
    if not count:
        return []
    starts = harvest.coefs.starts[: count + 1].tolist()
    columns, coefs = harvest.coefs.places[: starts[-1]].astype(np.int64), harvest.coefs.values[: starts[-1]].copy()
    bases = list(harvest.bases[: harvest.n_bases].copy())
    rows, rests = harvest.rows[: harvest.n_rows].copy(), harvest.rests[: harvest.n_rests].copy()
    harvest.n_points = harvest.n_bases = harvest.n_rows = harvest.n_rests = 0
    points = []
    for at, (base, first, last, rest) in enumerate(harvest.duals[:count].tolist()):
        alpha, loss, budget, bound, _ = harvest.totals[at].tolist()
        used, dual = (
            slice(starts[at], starts[at + 1]),
            Dual(bases[base], rows[first:last], rests[rest : rest + last - first]),
        )
        points.append(Point(alpha, columns[used], coefs[used], loss, budget, bound, dual))
    return points
