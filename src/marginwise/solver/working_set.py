"""Which rows and columns the tableau holds. These choices affect only speed, never the answer."""

import numpy as np

from marginwise.arrays import Floats, Ints, Mask
from marginwise.solver.simplex import ON_KINK
from marginwise.solver.tableau import Tableau

import os
P = dict(small=60000, rowk=3.0, rowc=2.0, row0=100, col0=24, colk=0.5, wide=0.5, far=1.5)
P.update(eval(os.environ.get("TUNE", "{}")))


def _least(scores: Floats, count: int) -> Ints:
    return np.argpartition(scores, count)[:count] if count < scores.size else np.arange(scores.size)


class WorkingSet:
    """Keeps the rows nearest their kink and the columns nearest entering.

    The set is chosen afresh only at a certified point. Until the next one it only grows, which is what
    guarantees that the passes end.
    """

    def __init__(self, tableau: Tableau) -> None:
        self._tableau = tableau
        self._problem = problem = tableau.problem
        self._residuals = problem.offset
        self._tie_breaks = 1e-9 * tableau.jitter[: problem.n_rows]
        self._per_penalty = 1.0 / np.maximum(problem.penalty, 1e-200)
        tableau.add_columns(problem.unpenalized)
        if self._rows_are_few():
            tableau.add_rows(np.arange(problem.n_rows))

    def _rows_are_few(self) -> bool:
        """Whether pivoting on all rows costs less than choosing among them."""
        n_rows, tableau = self._problem.n_rows, self._tableau
        return n_rows * (tableau.columns.size + 16) <= P["small"] or n_rows <= 1.5 * self._row_quota(0)

    def _row_quota(self, crossings: int) -> int:
        return int(P["row0"] + P["rowk"] * self._tableau.n_active + P["rowc"] * crossings)

    def _column_quota(self) -> int:
        """Idle columns to hold: more where a pass over the data is dear beside a pivot."""
        tableau = self._tableau
        pivots_per_pass = self._problem.design.entries / (tableau.n_rows + 16)
        return int(P["col0"] + P["colk"] * tableau.n_active + P["wide"] * pivots_per_pass**0.5)

    def renew(self, residuals: Floats, correlations: Floats) -> None:
        """Choose the set around the tableau's vertex, which has just been certified."""
        tableau = self._tableau
        rows = self._rows_near_kink(residuals)
        self._residuals = residuals
        if rows is not None:
            tableau.keep_rows(rows)

        if tableau.columns.size < correlations.size:
            pressure = np.abs(correlations) * self._per_penalty
            columns = np.zeros(pressure.size, dtype=np.bool_)
            columns[_least(-pressure, tableau.n_active + self._column_quota())] = True
            columns[self._problem.unpenalized] = True
            missing = (columns & ~tableau.has_column).nonzero()[0]
            if 8 * missing.size > self._column_quota():
                tableau.keep_columns(columns)
                tableau.add_columns(missing)
        if rows is not None:
            tableau.add_rows((rows & ~tableau.has_row).nonzero()[0])

    def _rows_near_kink(self, residuals: Floats) -> Mask | None:
        """The rows likely to cross next, if the last move goes on. None leaves the rows as they are."""
        if self._rows_are_few():
            return None if self._tableau.n_rows == residuals.size else np.ones(residuals.size, dtype=np.bool_)
        move = residuals - self._residuals
        speed = np.abs(move)
        crossings = np.count_nonzero(residuals * self._residuals < -ON_KINK**2)
        distance = (np.abs(residuals + 0.5 * move) + self._tie_breaks) / (speed + (speed.mean() + 1e-9))
        wanted = np.zeros(residuals.size, dtype=np.bool_)
        wanted[_least(distance, self._row_quota(int(crossings)))] = True
        return wanted

    def crossed(self, residuals: Floats) -> Mask:
        """For each of several points, whether a folded row lies on the wrong side of its kink."""
        tableau = self._tableau
        if tableau.n_rows == self._problem.n_rows:
            return np.zeros(len(residuals), dtype=np.bool_)
        return np.asarray((residuals * self._folded_sides()).min(axis=1) < -ON_KINK)

    def _folded_sides(self) -> Floats:
        tableau = self._tableau
        return (2.0 * (tableau.folded > 0) - 1.0) * ~tableau.has_row

    def add_rows_towards(self, residuals: Floats) -> bool:
        """Unfold the rows that cross first on the way from the last certified point to ``residuals``."""
        return self._add_rows_along(residuals - self._residuals, P["far"])

    def add_rows_against(self, ray: Floats) -> bool:
        """Unfold the rows that block a direction of endless descent first."""
        return self._add_rows_along(-self._problem.margins(self._tableau.columns, ray[None])[0], np.inf)

    def _add_rows_along(self, move: Floats, reach: float) -> bool:
        sides = self._folded_sides()
        speed = -sides * move
        rows = (speed > 0.1 * ON_KINK).nonzero()[0]
        times = (np.maximum(sides[rows] * self._residuals[rows], 0.0) + 1e-3 * self._tie_breaks[rows]) / speed[rows]
        near = times < reach
        rows = rows[near][_least(times[near], max(self._tableau.n_rows, self._row_quota(0)))]
        self._tableau.add_rows(np.sort(rows))
        return rows.size > 0

    def add_columns(self, alphas: Floats, correlations: Floats, broken: Mask) -> bool:
        """Add the columns nearest entering at any of several points, if one is missing at the first."""
        tableau = self._tableau
        is_missing = broken[0] & ~tableau.has_column
        if not is_missing.any():
            return False
        pressure = (np.abs(correlations) / np.maximum(alphas, 1e-50)[:, None]).max(axis=0) * self._per_penalty
        outside = ((pressure > 0.9) & ~tableau.has_column).nonzero()[0]
        tableau.add_columns(np.sort(outside[_least(-pressure[outside], self._column_quota())]))
        return True
