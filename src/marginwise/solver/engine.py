"""Certified points from the simplex: walk on a working set, audit on all the data, extend or repair."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from marginwise.arrays import Floats
from marginwise.solver.certificate import Audit, Auditor, Point
from marginwise.solver.highs import solve_with_highs
from marginwise.solver.kernels.simplex import GRID
from marginwise.solver.problem import Problem
from marginwise.solver.tableau import Stalled, Tableau
from marginwise.solver.working_set import WorkingSet

#: Entries in the duals or the correlations of one batch of points.
_BATCH_ENTRIES = 1 << 19
#: The pivots that a batch may waste if a column turns out to be missing.
_PIVOTS_AT_RISK = 100
_SCOUT_RATIO = 12
#: Successive repairs, as factors on the perturbation and on the simplex's tolerance.
_REPAIRS = ((1.0, 1.0), (1e-2, 1.0), (1e-4, 1e-2), (1e-6, 1e-4), (1e-4, 1e-7))


class Engine:
    """Solves one problem at any alphas, each time starting from the last solution."""

    def __init__(self, problem: Problem, work: Counter[str] | None = None) -> None:
        self.problem = problem
        #: Counts of pivots, passes over the data, refactorizations and last-resort solves.
        self.work: Counter[str] = Counter() if work is None else work
        for_columns = max(_BATCH_ENTRIES, problem.design.entries // 16) // problem.penalty.size
        self._max_batch = max(1, min(256, _BATCH_ENTRIES // problem.n_rows, for_columns))
        self._restart()

    def _restart(self) -> None:
        self._tableau = Tableau(self.problem)
        self._working_set = WorkingSet(self._tableau)
        self._auditor = Auditor(self.problem)
        self._batch = min(4, self._max_batch)
        self._last_alphas = (0.0, 0.0)
        self._renewal: tuple[Audit, bool] | None = None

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
            columns = self._tableau.state.has_column.nonzero()[0]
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
        tableau = self._tableau
        if self._renewal is not None:
            earlier, last = self._last_alphas
            stride = (last - alphas[0]) / (earlier - last) if earlier > last > alphas[0] else 0.0
            self._working_set.renew(*self._renewal, min(stride, 2.0))
            self._renewal = None
        nudge, tolerance = tableau.nudge, tableau.tolerance
        repairs, may_scout = iter(_REPAIRS), floor == GRID
        while True:
            if may_scout and self._working_set.is_crowded:
                may_scout = False
                self._working_set.recentre(self._scouted_residuals(alphas[0]))
            try:
                points = self._attempt(alphas, floor)
            except Stalled:
                factors = next(repairs, None)
                if factors is None:
                    raise
                self.work["refactorizations"] += 1
                tableau.nudge, tableau.tolerance = nudge * factors[0], tolerance * factors[1]
                self._auditor.forget()
                tableau.refactorize()
                continue
            if points:
                tableau.nudge, tableau.tolerance = nudge, tolerance
                self._last_alphas = self._last_alphas[1], points[-1].alpha
                return points

    @cached_property
    def _scout(self) -> "Engine":
        return Engine(self.problem.thinned(_SCOUT_RATIO), self.work)

    def _scouted_residuals(self, alpha: float) -> Floats:
        """Every row's residual at the optimum of a sample of the rows."""
        point = self._scout.solve_one(alpha)
        return self.problem.residuals(point.columns, point.coefs)

    def _attempt(self, alphas: Floats, floor: float) -> list[Point]:
        """Walk once and return the certified points. If there are none, the working set has grown."""
        tableau, working_set = self._tableau, self._working_set
        batch = alphas[: self._batch] if floor == GRID else alphas.repeat(min(max(self._batch, 16), self._max_batch))
        records, found, ray, pivots = tableau.walk(batch, floor)
        self.work["pivots"] += pivots
        self.work["passes"] += 1
        if not found:
            if ray is None or not working_set.add_rows_against(*ray):
                raise Stalled
            return []

        audit = self._auditor.check(records, found, tableau.state.sides, tableau.state.has_column)
        points, valid, grew = audit.points, audit.n_valid, audit.lacks_column
        is_current = valid == found and ray is None and (floor == GRID or records.alphas[found - 1] == floor)
        if audit.lacks_column:
            working_set.add_columns(audit, is_current)
        if valid < found:
            grew |= working_set.add_rows_towards(audit.residuals[valid])
        if not points and not grew:
            raise Stalled
        if len(points) == found and ray is None:
            self._renewal = audit, is_current
            self._batch = self._longer_batch(found, pivots, floor)
        elif valid < found:
            self._batch = max(len(points), self._batch // 2, 1)
        else:
            self._batch = max(found - len(points), 1)
        return points

    def _longer_batch(self, found: int, pivots: int, floor: float) -> int:
        """How many points to try at once after a walk whose points were all certified."""
        tableau, batch = self._tableau, (2 if pivots else 8) * self._batch
        if floor == GRID and tableau.n_rows < self.problem.n_rows:
            batch = 1  # The rows near their kink last for one alpha only.
        elif floor == GRID and tableau.n_columns < self.problem.penalty.size:
            batch = min(batch, 1 + _PIVOTS_AT_RISK * found // (pivots + 1))
        return min(batch, self._max_batch)
