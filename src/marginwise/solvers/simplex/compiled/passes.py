"""The solver's main loop: walk on a working set, audit on all the data, and extend the set or choose it afresh.

The set is chosen afresh only at a certified point. Until the next one it only grows, so the passes end.

This file has no loop over the data, so it runs well enough as plain Python too. Compiled, it leaves the GIL
to other threads for many passes on end.
"""

from typing import Any, cast

import numpy as np

from marginwise.solvers.simplex.compiled import audit, columns, edits, harvest, matrix, rows, simplex
from marginwise.solvers.simplex.compiled.bundle import Bundle
from marginwise.solvers.simplex.compiled.jit import inner, kernel, step
from marginwise.solvers.simplex.compiled.simplex import GRID
from marginwise.solvers.simplex.compiled.state import Records, State
from marginwise.support.arrays import Floats

#: Why `advance` returned: it can go on; it needs more memory; it would like an estimate from a sample of the
#: rows; or rounding error keeps it from going on.
RUNNING, CRAMPED, CROWDED, STALLED = range(4)

#: The pivots that a batch may waste if a column turns out to be missing.
_PIVOTS_AT_RISK = 30
_FEWEST_JOINTS = 16
#: Rows are unfolded if they would cross within this multiple of a move that crossed some.
_LOOK_AHEAD = 1.5
#: An extrapolated centre gets this many times the rows before a sample is consulted.
_PATIENCE = 1.2
#: The work of a pass for each entry of the data, in the units of `simplex.pivot_work`.
_WORK_PER_ENTRY = 4
# As NumPy scalars, these do not make Numba compile a kernel again for their literal value.
_YES, _NO, _ONE = cast(Any, (np.True_, np.False_, np.int64(1)))


class Run(Bundle):
    z: matrix.Z
    state: State
    walker: simplex.Walker
    bench: edits.Bench
    records: Records
    sheet: audit.Sheet
    harvest: harvest.Harvest
    rows: rows.RowChoice
    columns: columns.ColumnChoice
    batch: int  # how many points to try at once
    max_batch: int
    # Of the last two passes that certified anything:
    earlier_alpha: float = 0.0
    last_alpha: float = 0.0
    is_due: bool = False  # the last audit certified every candidate, and the working set is yet to be renewed
    is_current: bool = False  # its last candidate is the vertex
    must_refold: bool = False
    may_scout: bool = True
    n_pivots: int = 0
    n_passes: int = 0


@inner
def batch_size(run: Run, n_alphas: int, floor: float) -> int:
    return min(run.batch, n_alphas) if floor == GRID else min(max(run.batch, _FEWEST_JOINTS), run.max_batch)


@step
def _renew(run: Run, alpha: float) -> None:
    """Choose the working set around the last certified point."""
    state, sheet, n_rows = run.state, run.sheet, run.state.sides.size
    if state.n_free < n_rows or not rows.rows_are_few(n_rows, state.n_edges, state.n_active):
        is_falling = run.earlier_alpha > run.last_alpha > alpha
        stride = min((run.last_alpha - alpha) / (run.earlier_alpha - run.last_alpha), 2.0) if is_falling else 0.0
        rows.choose(state, run.bench, run.rows, sheet.residuals[sheet.n_valid - 1], stride, _NO)
        run.must_refold = run.rows.is_off_centre
    if state.n_edges < state.has_column.size:
        first, last = sheet.n_priced - 1, sheet.n_priced
        columns.choose(state, run.columns, sheet.correlations[first:last], sheet.alphas[first:last], _YES)
    run.is_due = False


@step
def _correlate(run: Run, duals: Floats) -> None:
    """Overwrite the sheet's first correlations with those of a vector on all rows."""
    sheet = run.sheet
    count = audit.list_part(sheet, duals)
    matrix.correlations(run.z, sheet.rows[:count], sheet.parts, _ONE, sheet.correlations)


@step
def _extend(run: Run) -> None:
    """Let the waiting columns and rows join the tableau."""
    state, sheet, new_rows, new_columns = run.state, run.sheet, run.rows.shortlist, run.columns.shortlist
    if new_columns.n_waiting:
        if not run.is_current:
            simplex.vertex_duals(state, run.z.cost, new_rows.scores)
            _correlate(run, new_rows.scores)
        correlations = sheet.correlations[sheet.n_priced - 1 if run.is_current else 0]
        edits.add_columns(run.z, state, run.bench, new_columns.picks[: new_columns.n_waiting], correlations)
    if new_rows.n_waiting:
        edits.add_rows(run.z, state, run.bench, new_rows.picks[: new_rows.n_waiting])
    if run.must_refold:
        rows.refold(state, run.rows, run.z.cost, new_rows.scores)
        _correlate(run, new_rows.scores)
        edits.pull_slopes(state, run.bench, sheet.correlations[0])
    new_rows.n_waiting, new_columns.n_waiting, run.must_refold = 0, 0, False


@step
def _block_ray(run: Run, edge: int) -> None:
    """Pick the rows that end a direction of endless descent first."""
    rows.want_losses(run.state, run.rows)
    if not run.rows.shortlist.n_waiting:
        simplex.write_ray(run.state, edge, run.walker.direction, run.records.coefs)
        matrix.residuals(run.z, run.records.coefs, _ONE, run.sheet.residuals)
        rows.want_crossing(run.state, run.rows, run.z.offset, run.sheet.residuals[0], np.inf)


@step
def certify(z: matrix.Z, state: State, records: Records, count: int, sheet: audit.Sheet, crop: harvest.Harvest) -> None:
    """Audit candidates against all rows and all columns, and harvest the leading ones that pass."""
    matrix.residuals(z, records.coefs, count, sheet.residuals)
    audit.check_rows(z, state.sides, records, count, sheet)
    if sheet.n_valid:
        matrix.correlations(z, sheet.rows[: sheet.n_parts], sheet.parts, sheet.n_priced + 1, sheet.correlations)
        audit.check_columns(z, state.has_column, records, sheet)
    if sheet.n_certified:
        harvest.collect(crop, records, sheet)


@inner
def _next_batch(run: Run, floor: float) -> int:
    state, found, pivots, sheet = run.state, run.walker.n_records, run.walker.n_pivots, run.sheet
    if sheet.n_valid < found:
        return max(sheet.n_certified, run.batch // 2, 1)
    if not run.is_due:
        return max(found - sheet.n_certified, 1)
    batch = max(run.batch, (2 if pivots else 8) * found)
    if floor == GRID and state.n_free < state.sides.size:
        batch = 1  # The rows near their kink last for one alpha only.
    return min(batch, run.max_batch)


@step
def _judge(run: Run, has_ray: bool, floor: float) -> None:
    """Certify what a walk found, and pick the rows and columns that the rest need."""
    state, sheet, found = run.state, run.sheet, run.walker.n_records
    certify(run.z, state, run.records, found, sheet, run.harvest)
    is_whole = sheet.n_valid == found and not has_ray
    run.is_current = is_whole and (floor == GRID or bool(run.records.alphas[found - 1] == floor))
    run.is_due = is_whole and sheet.n_certified == found
    if sheet.lacks_column:
        first, last = sheet.first_failed, sheet.n_priced
        columns.choose(state, run.columns, sheet.correlations[first:last], sheet.alphas[first:last], _NO)
    if sheet.n_valid < found:
        rows.want_crossing(state, run.rows, run.rows.centre, sheet.residuals[sheet.n_valid], _LOOK_AHEAD)
    if sheet.n_certified:
        run.earlier_alpha, run.last_alpha = run.last_alpha, run.records.alphas[sheet.n_certified - 1]
        run.may_scout = True
    run.batch = _next_batch(run, floor)


def advance(run: Run, alphas: Floats, floor: float, allowance: float) -> int:
    """Harvest points until the harvest has one for each alpha, or about ``allowance`` of work is done.

    With a ``floor`` other than GRID, harvest one batch of joints from ``alphas[0]`` down.
    """
    state, walker, crop = run.state, run.walker, run.harvest
    while allowance > 0 and crop.n_points < alphas.size:
        count, n_points = batch_size(run, alphas.size - crop.n_points, floor), crop.n_points
        if not walker.is_paused:
            if run.is_due:
                _renew(run, alphas[n_points])
            n_free, n_edges = (
                state.n_free + run.rows.shortlist.n_waiting,
                state.n_edges + run.columns.shortlist.n_waiting,
            )
            patience = _PATIENCE if run.rows.is_off_centre else 1.0
            if run.may_scout and floor == GRID and n_free >= patience * run.rows.crowd:
                return CROWDED
            if n_free > state.free.term.size or n_edges > state.edges.term.size:
                return CRAMPED
            _extend(run)
            if count > run.records.alphas.size or not harvest.has_room(crop, count, state.sides.size, n_edges):
                return CRAMPED

        walker.enough = _PIVOTS_AT_RISK if state.n_edges < state.has_column.size else np.inf
        edge = simplex.walk(state, walker, run.records, alphas[n_points:], count, floor)
        if walker.is_paused:
            return RUNNING
        run.n_pivots += walker.n_pivots
        run.n_passes += 1
        if edge == simplex.CYCLING:
            return STALLED
        if walker.n_records:
            _judge(run, edge != simplex.FINISHED, floor)
        else:
            _block_ray(run, edge)
        if crop.n_points == n_points and not run.rows.shortlist.n_waiting and not run.columns.shortlist.n_waiting:
            return STALLED
        allowance -= walker.n_pivots * simplex.pivot_work(state) + _WORK_PER_ENTRY * run.columns.entries
    return RUNNING


advance_compiled = kernel(advance)
