"""The solver's main loop: row and column generation around the simplex.

One *pass* runs the simplex on a working set of rows and columns for a *batch* of alphas, and checks the resulting
candidates against all the data. Those that pass are certified. The first that fails shows which rows or columns
are missing, and these are *pending* until they join the working set at the start of the next pass.

The set is chosen afresh only at a certified point. Until the next one it only grows, so the passes end.

This file has no loop over the data, so it runs well enough as plain Python too. Compiled, it leaves the GIL
to other threads for many passes on end.
"""

from typing import cast

import numpy as np

from marginwise.solvers.simplex.compiled import columns, edits, matrix, rows, simplex
from marginwise.solvers.simplex.compiled.certificate_check import (
    CertificateCheck,
    check_columns,
    check_rows,
    load_vector,
)
from marginwise.solvers.simplex.compiled.certified_points import CertifiedPoints, append_certified, has_capacity
from marginwise.solvers.simplex.compiled.jit import entry_point, inlined, inner
from marginwise.solvers.simplex.compiled.simplex import GRID
from marginwise.solvers.simplex.compiled.state import Candidates, State
from marginwise.solvers.simplex.compiled.structs import Struct
from marginwise.support.arrays import Floats

# Why `advance` returned.
#: It is done, or can go on as it is.
RUNNING = 0
#: An array is too small, and only Python can allocate.
NEEDS_MEMORY = 1
#: The working set has too many rows. The optimum for a subsample would tell which of them matter.
NEEDS_SUBSAMPLE_START = 2
#: Rounding error keeps it from going on.
STALLED = 3

#: The pivots that a batch may waste if a column turns out to be missing.
_PIVOTS_AT_RISK = 30
#: Joints are about one pivot apart, so a check for fewer than this many would cost more than finding them.
_FEWEST_JOINTS = 16
#: After a batch with no failure, the next is this many times as large; more if it took no pivot, and so risks none.
_BATCH_GROWTH = 2
_BATCH_GROWTH_WITHOUT_PIVOTS = 8
#: Fixed rows join if they would cross their kink within this multiple of a move that made some cross.
_LOOK_AHEAD = 1.5
#: The path is extrapolated by at most this multiple of its last step.
_LONGEST_EXTRAPOLATION = 2.0
#: Rows chosen around an estimate may grow to this multiple of their limit before a subsample is solved.
_ESTIMATE_ROW_MARGIN = 1.2
#: The work of a pass for each entry of the data, in the units of `simplex.pivot_work`.
_WORK_PER_ENTRY = 4
# Given a literal, Numba would compile the function that it calls once more, for that value.
_TRUE = cast(bool, np.True_)
_FALSE = cast(bool, np.False_)
_ONE = cast(int, np.int64(1))


class Run(Struct):
    """Everything that the main loop keeps between calls."""

    z: matrix.Z
    state: State
    pivoting: simplex.Pivoting
    workspace: edits.Workspace
    candidates: Candidates
    check: CertificateCheck
    certified: CertifiedPoints
    rows: rows.RowChoice
    columns: columns.ColumnChoice
    batch: int  # how many candidates to try at once
    max_batch: int
    # Where the last two passes that certified anything ended:
    earlier_alpha: float = 0.0
    last_alpha: float = 0.0
    needs_new_working_set: bool = False  # the last pass certified every candidate
    needs_new_sides: bool = False  # the rows were chosen around an estimate, and the fixed ones must lie as there
    has_vertex_correlations: bool = False  # the last candidate that was priced is the current vertex
    may_use_subsample: bool = True  # only once between two certified points
    n_pivots: int = 0
    n_passes: int = 0


@inner
def batch_size(run: Run, n_alphas: int, floor: float) -> int:
    if floor == GRID:
        return min(run.batch, n_alphas)
    return min(max(run.batch, _FEWEST_JOINTS), run.max_batch)


@inlined
def _choose_working_set(run: Run, next_alpha: float) -> None:
    """Choose afresh around the last certified point. Terms that leave do so now, and new ones become pending."""
    state = run.state
    check = run.check
    n_rows = state.sides.size
    if state.n_free < n_rows or not rows.rows_are_few(n_rows, state.n_edges, state.n_active):
        step_ratio = 0.0
        if run.earlier_alpha > run.last_alpha > next_alpha:
            last_step = run.earlier_alpha - run.last_alpha
            step_ratio = min((run.last_alpha - next_alpha) / last_step, _LONGEST_EXTRAPOLATION)
        rows.choose(state, run.workspace, run.rows, check.residuals[check.n_valid - 1], step_ratio, _FALSE)
        run.needs_new_sides = run.rows.centre_is_estimate
    if state.n_edges < state.has_column.size:
        last = check.n_priced - 1
        columns.choose(state, run.columns, check.correlations[last : last + 1], check.alphas[last : last + 1], _TRUE)
    run.needs_new_working_set = False


@inlined
def _correlate(run: Run, vector: Floats) -> None:
    """Overwrite ``check.correlations[0]`` with ``vector @ Z``."""
    check = run.check
    count = load_vector(check, vector)
    matrix.correlations(run.z, check.rows[:count], check.parts, _ONE, check.correlations)


@inlined
def _add_pending(run: Run) -> None:
    """Let the pending columns and rows join the tableau."""
    state = run.state
    check = run.check
    new_rows = run.rows.ranking
    new_columns = run.columns.ranking
    scratch = new_rows.scores  # an entry for each row, and of no more use once the rows are picked
    if new_columns.n_pending:
        if run.has_vertex_correlations:
            correlations = check.correlations[check.n_priced - 1]
        else:
            simplex.vertex_duals(state, run.z.cost, scratch)
            _correlate(run, scratch)
            correlations = check.correlations[0]
        edits.add_columns(run.z, state, run.workspace, new_columns.picks[: new_columns.n_pending], correlations)
        new_columns.n_pending = 0
    if new_rows.n_pending:
        edits.add_rows(run.z, state, run.workspace, new_rows.picks[: new_rows.n_pending])
        new_rows.n_pending = 0
    if run.needs_new_sides:
        rows.take_sides_from_centre(state, run.rows, run.z.cost, scratch)
        _correlate(run, scratch)
        edits.update_slopes(state, run.workspace, check.correlations[0])
        run.needs_new_sides = False


@inlined
def _pick_rows_blocking_ray(run: Run, edge: int) -> None:
    """The problem on the working set is unbounded along ``edge``. Pick fixed rows that bound it."""
    rows.pick_rows_with_loss(run.state, run.rows)
    if not run.rows.ranking.n_pending:
        simplex.write_ray(run.state, edge, run.pivoting.ray_direction, run.candidates.coefs)
        matrix.residuals(run.z, run.candidates.coefs, _ONE, run.check.residuals)
        rows.pick_crossing(run.state, run.rows, run.z.offset, run.check.residuals[0], np.inf)


@inlined
def certify(
    z: matrix.Z, state: State, candidates: Candidates, count: int, check: CertificateCheck, certified: CertifiedPoints
) -> None:
    """Check candidates against all rows and all columns, and append the leading ones that pass to ``certified``."""
    matrix.residuals(z, candidates.coefs, count, check.residuals)
    check_rows(z, state.sides, candidates, count, check)
    if check.n_valid:
        matrix.correlations(z, check.rows[: check.n_parts], check.parts, check.n_priced + 1, check.correlations)
        check_columns(z, state.has_column, candidates, check)
    if check.n_certified:
        append_certified(certified, candidates, check)


@inner
def _next_batch(run: Run, floor: float) -> int:
    """Shrink the batch after a failure, and let it grow after none."""
    check = run.check
    n_candidates = run.pivoting.n_candidates
    if check.n_valid < n_candidates:  # A row was missing.
        return max(check.n_certified, run.batch // 2, 1)
    if not run.needs_new_working_set:  # Try the failed ones again.
        return max(n_candidates - check.n_certified, 1)
    if floor == GRID and run.state.n_free < run.state.sides.size:
        return 1  # The rows near their kink last for one alpha only.
    growth = _BATCH_GROWTH if run.pivoting.n_pivots else _BATCH_GROWTH_WITHOUT_PIVOTS
    return min(max(run.batch, growth * n_candidates), run.max_batch)


@inlined
def _check_batch(run: Run, ended_on_ray: bool, floor: float) -> None:
    """Certify what the simplex found, and pick the rows and columns that the failed candidates need."""
    state = run.state
    check = run.check
    n_candidates = run.pivoting.n_candidates
    certify(run.z, state, run.candidates, n_candidates, check, run.certified)

    rows_sufficed = check.n_valid == n_candidates and not ended_on_ray
    # When tracing, the simplex pivots on beyond each joint that it candidates, except at the floor.
    stopped_at_candidate = floor == GRID or run.candidates.alphas[n_candidates - 1] == floor
    run.has_vertex_correlations = rows_sufficed and stopped_at_candidate
    run.needs_new_working_set = rows_sufficed and check.n_certified == n_candidates
    if check.lacks_column:
        first = check.first_failed
        last = check.n_priced
        columns.choose(state, run.columns, check.correlations[first:last], check.alphas[first:last], _FALSE)
    if check.n_valid < n_candidates:
        rows.pick_crossing(state, run.rows, run.rows.centre, check.residuals[check.n_valid], _LOOK_AHEAD)
    if check.n_certified:
        run.earlier_alpha = run.last_alpha
        run.last_alpha = run.candidates.alphas[check.n_certified - 1]
        run.may_use_subsample = True
    run.batch = _next_batch(run, floor)


def advance(run: Run, alphas: Floats, floor: float, work_limit: float) -> int:
    """Make passes until ``run.certified`` has a point for each alpha, or about ``work_limit`` of work is done.

    With a ``floor`` other than GRID, certify one batch of the exact path's joints from ``alphas[0]`` down.
    Returns one of the statuses above. Once the caller has seen to it, the same call goes on from there.
    """
    state = run.state
    pivoting = run.pivoting
    certified = run.certified
    new_rows = run.rows.ranking
    new_columns = run.columns.ranking
    while work_limit > 0 and certified.n_points < alphas.size:
        n_done = certified.n_points
        count = batch_size(run, alphas.size - n_done, floor)

        # Bring the working set up to date, unless the simplex is in the middle of a batch.
        if not pivoting.is_paused:
            if run.needs_new_working_set:
                _choose_working_set(run, alphas[n_done])
            n_rows = state.n_free + new_rows.n_pending
            n_columns = state.n_edges + new_columns.n_pending
            margin = _ESTIMATE_ROW_MARGIN if run.rows.centre_is_estimate else 1.0
            if run.may_use_subsample and floor == GRID and n_rows >= margin * run.rows.max_chosen:
                return NEEDS_SUBSAMPLE_START
            if n_rows > state.free.term.size or n_columns > state.edges.term.size:
                return NEEDS_MEMORY
            _add_pending(run)
            if count > run.candidates.alphas.size or not has_capacity(certified, count, state.sides.size, n_columns):
                return NEEDS_MEMORY

        # Solve on the working set.
        has_all_columns = state.n_edges == state.has_column.size
        pivoting.pivot_limit = np.inf if has_all_columns else _PIVOTS_AT_RISK
        outcome = simplex.optimize(state, pivoting, run.candidates, alphas[n_done:], count, floor)
        if pivoting.is_paused:
            return RUNNING
        run.n_pivots += pivoting.n_pivots
        run.n_passes += 1
        if outcome == simplex.CYCLING:
            return STALLED

        # Check on all the data. Any outcome but FINISHED is now the edge of a ray.
        if pivoting.n_candidates:
            _check_batch(run, outcome != simplex.FINISHED, floor)
        else:
            _pick_rows_blocking_ray(run, outcome)
        if certified.n_points == n_done and not new_rows.n_pending and not new_columns.n_pending:
            return STALLED  # The next pass would be the same as this one.
        work_limit -= pivoting.n_pivots * simplex.pivot_work(state) + _WORK_PER_ENTRY * run.columns.entries
    return RUNNING


advance_compiled = entry_point(advance)
