"""Certified points from the solver's compiled main loop, which returns here for memory, estimates and repairs."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from marginwise.solvers.simplex.buffers import new_certified_points, new_check, take_points
from marginwise.solvers.simplex.certificate import Point
from marginwise.solvers.simplex.compiled import passes, rows
from marginwise.solvers.simplex.compiled.certificate_check import STALE_BASE
from marginwise.solvers.simplex.compiled.simplex import GRID, MAX_WORK
from marginwise.solvers.simplex.compiled.state import Candidates
from marginwise.solvers.simplex.highs import solve_with_highs
from marginwise.solvers.simplex.problem import Problem
from marginwise.solvers.simplex.tableau import PERTURBATION, TOLERANCE, Stalled, Tableau
from marginwise.solvers.simplex.working_set import first_columns, first_rows
from marginwise.support.arrays import Floats
from marginwise.support.parallel import checkpoint

#: No batch has more candidates than this.
_MAX_BATCH = 256
#: Nor more entries than this in its duals or its correlations; but the latter may take a share of the data's size.
_MAX_BATCH_ENTRIES = 1 << 19
_ENTRIES_PER_CORRELATION = 16
#: The first batch is small, since it is the most likely to fail.
_FIRST_BATCH = 4
#: At first there is memory for this many candidates, if their duals have no more than that many entries.
_FIRST_CAPACITY = 32
_FIRST_ENTRIES = 1 << 15
#: Up to this many entries of Z a problem takes few passes, and need not wait for the main loop to be compiled.
_TINY = 1 << 15
#: The work of the first call of the main loop. It doubles, so a caller that stops early wastes little.
_FIRST_WORK_LIMIT = MAX_WORK / 16
#: A subsample has one in this many samples.
_SUBSAMPLE_RATIO = 12
#: Tracing steps over a stall to this share of its alpha, less that share of the first alpha so that it reaches 0.
_STEP_OVER = 0.99
_LEAST_STEP = 1e-12


class _Repair(NamedTuple):
    """Factors on the simplex's settings."""

    perturbation: float
    tolerance: float


#: Tried in turn, each after a refactorization.
_REPAIRS = (_Repair(1.0, 1.0), _Repair(1e-2, 1.0), _Repair(1e-4, 1e-2), _Repair(1e-6, 1e-4), _Repair(1e-4, 1e-7))


class Engine:
    """Solves one problem at any alphas, each time starting from the last solution."""

    def __init__(self, problem: Problem, work: Counter[str] | None = None) -> None:
        self.problem = problem
        #: Counts of pivots, passes over the data, refactorizations and last-resort solves.
        self.work: Counter[str] = Counter() if work is None else work
        is_tiny = problem.n_rows * problem.penalty.size <= _TINY
        self._loop = passes.advance if is_tiny else passes.advance_compiled
        self._work_limit = _FIRST_WORK_LIMIT
        self._restart()

    def _restart(self) -> None:
        problem = self.problem
        n_rows = problem.n_rows
        tableau = Tableau(problem)
        row_choice = first_rows(tableau)
        column_choice = first_columns(tableau)
        max_correlations = max(_MAX_BATCH_ENTRIES, problem.entries // _ENTRIES_PER_CORRELATION)
        max_batch = max(1, min(_MAX_BATCH, _MAX_BATCH_ENTRIES // n_rows, max_correlations // problem.penalty.size))
        batch = min(_FIRST_BATCH, max_batch)
        capacity = max(batch, min(_FIRST_CAPACITY, max_batch, _FIRST_ENTRIES // n_rows))
        max_columns = tableau.state.edges.term.size
        self._tableau = tableau
        self._run = passes.Run(
            z=problem.z,
            state=tableau.state,
            pivoting=tableau.pivoting,
            workspace=tableau.workspace,
            candidates=Candidates.allocate(capacity, n_rows, max_columns),
            check=new_check(problem, capacity),
            certified=new_certified_points(n_rows, max_columns, capacity),
            rows=row_choice,
            columns=column_choice,
            batch=batch,
            max_batch=max_batch,
        )

    def solve(self, alphas: Floats) -> Iterator[Point]:
        """The optimum at each alpha. Decreasing order is fastest."""
        done = 0
        while done < alphas.size:
            try:
                points = self._advance(alphas[done:], GRID)
            except Stalled:
                points = self._start_over(alphas[done : done + 1])
            done += len(points)
            yield from points

    def _start_over(self, alpha: Floats) -> list[Point]:
        """Give up on the current vertex: solve from nothing, and failing that with HiGHS."""
        self._restart()
        try:
            return self._advance(alpha, GRID)
        except Stalled:
            columns = self._run.state.has_column.nonzero()[0]
            self._restart()
            self.work["last_resorts"] += 1
            return [solve_with_highs(self.problem, columns, alpha[0])]

    def solve_one(self, alpha: float) -> Point:
        return next(self.solve(np.array([alpha])))

    def trace(self, start: float, floor: float) -> Iterator[Point]:
        """Points of the exact path from ``start`` down to ``floor``.

        They are the path's joints, except that some may repeat, and that a stretch on which the simplex
        stalls is stepped over.
        """
        yield self.solve_one(start)
        alpha = start
        while alpha > floor:
            try:
                points = self._advance(np.array([alpha]), floor)
            except Stalled:
                points = []
                self._restart()
            if not points or points[-1].alpha >= alpha:
                points.append(self.solve_one(max(_STEP_OVER * alpha - _LEAST_STEP * start, floor)))
            alpha = points[-1].alpha
            yield from points

    def _advance(self, alphas: Floats, floor: float) -> list[Point]:
        """At least one certified point, or `Stalled`."""
        run = self._run
        repairs = iter(_REPAIRS)
        work_limit = self._work_limit
        self._work_limit = min(2 * work_limit, MAX_WORK)
        while not run.certified.n_points or run.pivoting.is_paused:
            checkpoint()
            status = self._loop(run, alphas, floor, work_limit)
            self.work.update(pivots=run.n_pivots, passes=run.n_passes)
            run.n_pivots = 0
            run.n_passes = 0
            if run.certified.n_points:
                continue  # Whatever else it needs, it will ask for again.
            if status == passes.NEEDS_MEMORY:
                self._grow(passes.batch_size(run, alphas.size, floor))
            elif status == passes.NEEDS_SUBSAMPLE_START:
                self._start_from_subsample(alphas[0])
            elif status == passes.STALLED:
                self._repair(next(repairs, None))
                work_limit = 1.0  # The repair's settings are for one batch only.
        run.pivoting.perturbation = PERTURBATION
        run.pivoting.tolerance = TOLERANCE * self.problem.total_cost
        return take_points(run.certified)

    def _grow(self, count: int) -> None:
        """Allocate for the pending rows and columns, and for a batch of ``count`` candidates."""
        run = self._run
        more_columns = run.columns.ranking.n_pending
        more_rows = run.rows.ranking.n_pending
        self._tableau.reserve(more_columns, more_rows)
        run.workspace = self._tableau.workspace
        capacity = run.candidates.alphas.size
        # Pending columns need the correlations in the current check.
        if count > capacity and not more_columns and not more_rows:
            capacity = min(2 * count, run.max_batch)
            run.check = new_check(self.problem, capacity)
        max_columns = run.state.edges.term.size
        run.candidates = Candidates.allocate(capacity, self.problem.n_rows, max_columns)
        run.certified = new_certified_points(self.problem.n_rows, max_columns, capacity)

    def _repair(self, repair: _Repair | None) -> None:
        if repair is None:
            raise Stalled
        run = self._run
        self.work["refactorizations"] += 1
        run.pivoting.perturbation = PERTURBATION * repair.perturbation
        run.pivoting.tolerance = TOLERANCE * self.problem.total_cost * repair.tolerance
        run.check.n_base_changes = STALE_BASE
        self._tableau.refactorize()

    @cached_property
    def _subsample_engine(self) -> "Engine":
        return Engine(self.problem.subsample(_SUBSAMPLE_RATIO), self.work)

    def _start_from_subsample(self, alpha: float) -> None:
        """Choose the rows afresh around the optimum for a subsample. This happens once per alpha at most."""
        run = self._run
        point = self._subsample_engine.solve_one(alpha)
        residuals = self.problem.residuals(point.columns, point.coefs)
        rows.choose(run.state, run.workspace, run.rows, residuals, step_ratio=0.0, is_estimate=True)
        run.needs_new_sides = True
        run.may_use_subsample = False
