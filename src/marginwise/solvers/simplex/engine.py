"""Certified points from the solver's main loop, which this gives memory, estimates and repairs as it asks."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from marginwise.solvers.simplex.buffers import new_harvest, new_sheet, take_points
from marginwise.solvers.simplex.certificate import Point
from marginwise.solvers.simplex.compiled import passes, rows
from marginwise.solvers.simplex.compiled.simplex import GRID, MOST_WORK
from marginwise.solvers.simplex.compiled.state import Records
from marginwise.solvers.simplex.highs import solve_with_highs
from marginwise.solvers.simplex.problem import Problem
from marginwise.solvers.simplex.tableau import NUDGE, TOLERANCE, Stalled, Tableau
from marginwise.solvers.simplex.working_set import first_columns, first_rows
from marginwise.support.arrays import Floats
from marginwise.support.parallel import checkpoint

#: Entries in the duals or the correlations of one batch of points: at most, and those allocated at first.
_BATCH_ENTRIES, _FIRST_ENTRIES = 1 << 19, 1 << 15
#: Up to this many entries of Z a problem takes few passes, and need not wait for the main loop to be compiled.
_TINY = 1 << 15
#: The work of the first call of the main loop. It doubles, so a caller that stops early wastes little.
_FIRST_ALLOWANCE = MOST_WORK / 16
_SCOUT_RATIO = 12
#: Successive repairs, as factors on the perturbation and on the simplex's tolerance.
_REPAIRS = ((1.0, 1.0), (1e-2, 1.0), (1e-4, 1e-2), (1e-6, 1e-4), (1e-4, 1e-7))


class Engine:
    """Solves one problem at any alphas, each time starting from the last solution."""

    def __init__(self, problem: Problem, work: Counter[str] | None = None) -> None:
        self.problem = problem
        #: Counts of pivots, passes over the data, refactorizations and last-resort solves.
        self.work: Counter[str] = Counter() if work is None else work
        is_tiny = problem.n_rows * problem.penalty.size <= _TINY
        self._loop, self._allowance = passes.advance if is_tiny else passes.advance_compiled, _FIRST_ALLOWANCE
        self._restart()

    def _restart(self) -> None:
        problem, n_rows, n_columns = self.problem, self.problem.n_rows, self.problem.penalty.size
        self._tableau = tableau = Tableau(problem)
        row_choice, column_choice = first_rows(tableau), first_columns(tableau)
        max_batch = max(1, min(256, _BATCH_ENTRIES // n_rows, max(_BATCH_ENTRIES, problem.entries // 16) // n_columns))
        batch, height = min(4, max_batch), tableau.state.edges.term.size
        room = max(batch, min(32, max_batch, _FIRST_ENTRIES // n_rows))
        self._run = passes.Run(
            problem.z,
            tableau.state,
            tableau.walker,
            tableau.bench,
            Records.room(room, n_rows, height),
            new_sheet(problem, room),
            new_harvest(n_rows, height, room),
            row_choice,
            column_choice,
            batch,
            max_batch,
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
                points.append(self.solve_one(max(0.99 * alpha - 1e-12 * start, floor)))
            alpha = points[-1].alpha
            yield from points

    def _advance(self, alphas: Floats, floor: float) -> list[Point]:
        """At least one certified point, or `Stalled`."""
        run, repairs, allowance = self._run, iter(_REPAIRS), self._allowance
        self._allowance = min(2 * allowance, MOST_WORK)
        while not run.harvest.n_points or run.walker.is_paused:
            checkpoint()
            status = self._loop(run, alphas, floor, allowance)
            self.work.update(pivots=run.n_pivots, passes=run.n_passes)
            run.n_pivots = run.n_passes = 0
            if run.harvest.n_points:
                continue  # Whatever else it wants, it will ask for again.
            if status == passes.CRAMPED:
                self._make_room(passes.batch_size(run, alphas.size, floor))
            elif status == passes.CROWDED:
                self._consult_sample(alphas[0])
            elif status == passes.STALLED:
                self._repair(next(repairs, None))
                allowance = 1.0  # The repair's settings are for one batch only.
        run.walker.nudge, run.walker.tolerance = NUDGE, TOLERANCE * self.problem.total_cost
        return take_points(run.harvest)

    def _make_room(self, count: int) -> None:
        run, n_rows = self._run, self.problem.n_rows
        n_waiting = run.columns.shortlist.n_waiting, run.rows.shortlist.n_waiting
        self._tableau.reserve(*n_waiting)
        run.bench, room, height = self._tableau.bench, run.records.alphas.size, run.state.edges.term.size
        # Waiting columns need the sheet as it is.
        if count > room and not any(n_waiting):
            room = min(2 * count, run.max_batch)
            run.sheet = new_sheet(self.problem, room)
        run.records, run.harvest = Records.room(room, n_rows, height), new_harvest(n_rows, height, room)

    def _repair(self, factors: tuple[float, float] | None) -> None:
        if factors is None:
            raise Stalled
        run = self._run
        self.work["refactorizations"] += 1
        run.walker.nudge, run.walker.tolerance = NUDGE * factors[0], TOLERANCE * self.problem.total_cost * factors[1]
        run.sheet.turnover = -1
        self._tableau.refactorize()

    @cached_property
    def _scout(self) -> "Engine":
        return Engine(self.problem.thinned(_SCOUT_RATIO), self.work)

    def _consult_sample(self, alpha: float) -> None:
        """Choose the rows afresh around the optimum for a sample of them. This happens once per alpha at most."""
        run, point = self._run, self._scout.solve_one(alpha)
        rows.choose(run.state, run.bench, run.rows, self.problem.residuals(point.columns, point.coefs), 0.0, True)
        run.must_refold, run.may_scout = True, False
