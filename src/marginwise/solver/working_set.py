"""Which rows and columns the tableau holds. These choices affect only speed, never the answer."""

from functools import cached_property

import numpy as np

from marginwise.arrays import Floats, Ints, Mask, sum_by
from marginwise.solver.certificate import Audit
from marginwise.solver.jit import kernel
from marginwise.solver.pooled import pooled_null
from marginwise.solver.simplex import ON_KINK
from marginwise.solver.tableau import Tableau

#: Up to this many tableau entries, pivoting on all rows costs less than choosing among them.
_SMALL_TABLEAU = 80_000
_VERY_TALL = 50_000
#: Rows are unfolded if they would cross within this multiple of a move that crossed some.
_LOOK_AHEAD = 1.5


def _least(scores: Floats, count: int) -> Ints:
    return scores.argpartition(count)[:count] if count < scores.size else np.arange(scores.size)


@kernel
def _kink_distances(residuals: Floats, before: Floats, lengths: Floats, jitter: Floats, out: Floats) -> int:
    """How far each row is from its kink, in units of its likely next move. Returns how many just crossed."""
    travel, crossings = 0.0, 0
    for r in range(out.size):
        travel += abs(residuals[r] - before[r])
        crossings += residuals[r] * before[r] < -ON_KINK * ON_KINK
    typical = travel / out.size + 1e-9
    for r in range(out.size):
        move = residuals[r] - before[r]
        out[r] = (abs(residuals[r] + 0.5 * move) + 1e-9 * jitter[r]) / (abs(move) + typical * lengths[r])
    return crossings


@kernel
def _kink_times(residuals: Floats, move: Floats, sides: Floats, jitter: Floats, out: Floats) -> None:
    """When each folded row reaches its kink along ``move``."""
    for r in range(out.size):
        speed, distance = -sides[r] * move[r], sides[r] * residuals[r]
        time = ((distance if distance > 0.0 else 0.0) + 1e-12 * jitter[r]) / speed
        out[r] = time if speed > 0.1 * ON_KINK else np.inf


class WorkingSet:
    """Keeps the rows nearest their kink and the columns nearest entering.

    The set is chosen afresh only at a certified point. Until the next one it only grows, which is what
    guarantees that the passes end.
    """

    def __init__(self, tableau: Tableau) -> None:
        self._tableau = tableau
        self._problem = problem = tableau.problem
        #: The residuals around which the rows were chosen.
        self._centre = problem.offset
        #: On very tall data, about as many rows as an estimate from a sample leaves in doubt.
        self._crowd = int(42 * problem.n_rows**0.5) if problem.samples.rows.size >= _VERY_TALL else problem.n_rows + 1
        self._scores = np.empty(problem.n_rows)
        self._per_penalty = 1.0 / np.maximum(problem.penalty, 1e-200)
        if self._rows_are_few(0):
            rows = np.arange(problem.n_rows)
        else:
            # Fold the rows as the best intercept would, so that few of them need pivoting to reach it.
            self._centre, shares = pooled_null(problem)
            tableau.sides[tableau.jitter >= 0.5 + 0.5 * shares] = -1.0
            distances = np.abs(self._centre) + 1e-3 * (1e3 * tableau.jitter % 1.0)
            rows = np.sort(_least(distances, self._row_quota() + problem.n_rows // 32))
        self._certified = self._centre
        self._holds_losses = False
        self._guess: Floats | None = None
        tableau.add_rows(rows)
        # The first columns are those whose class means differ most.
        shares = sum_by(problem.samples.labels, problem.samples.weights)[problem.samples.labels]
        pressure = self._pressure(problem.correlations((problem.cost / shares[problem.sample])[None])[0])
        tableau.add_columns(self._wanted_columns(pressure).nonzero()[0])

    @cached_property
    def _lengths(self) -> Floats:
        """A row with rare or large entries moves further than the others."""
        lengths = self._problem.design.lengths()[self._problem.sample] + 1e-9
        return lengths / lengths.mean()

    @property
    def is_crowded(self) -> bool:
        """Whether an estimate from a sample would need fewer rows. An extrapolated centre gets more patience."""
        return self._tableau.n_rows >= self._crowd * (1.0 if self._centre is self._certified else 1.2)

    def _rows_are_few(self, n_columns: int) -> bool:
        n_rows = self._problem.n_rows
        return n_rows * (n_columns + 16) <= _SMALL_TABLEAU or n_rows <= 1.5 * self._row_quota()

    def _row_quota(self) -> int:
        return 150 + self._tableau.n_active

    def _column_quota(self) -> int:
        """Idle columns to hold: more where a pass over the data is dear beside a pivot."""
        tableau = self._tableau
        pivots_per_pass = self._problem.design.entries / (tableau.n_rows + self._problem.n_rows / 32 + 16)
        return int(16 + 2 * tableau.n_active**0.5 + 0.75 * pivots_per_pass**0.5)

    def _pressure(self, correlations: Floats) -> Floats:
        """The alpha at which each column would enter, if its correlation stayed as it is."""
        return np.abs(correlations) * self._per_penalty

    def _wanted_columns(self, pressure: Floats) -> Mask:
        wanted = np.zeros(pressure.size, dtype=np.bool_)
        wanted[_least(-pressure, self._tableau.n_active + self._column_quota())] = True
        wanted[self._problem.unpenalized] = True
        return wanted

    def renew(self, residuals: Floats, correlations: Floats, is_current: bool, stride: float) -> None:
        """Choose the set around a certified point: the vertex if ``is_current``, or else a pivot behind it.

        ``stride`` is the next change of alpha as a multiple of the last.
        """
        tableau = self._tableau
        rows = self._rows_near_kink(residuals, stride)
        if rows is not None:
            tableau.keep_rows(rows)

        if tableau.columns.size < correlations.size:
            columns = self._wanted_columns(self._pressure(correlations))
            missing = (columns & ~tableau.has_column).nonzero()[0]
            surplus = tableau.columns.size + missing.size - np.count_nonzero(columns)
            if 15 * surplus > tableau.columns.size:
                tableau.keep_columns(columns)
            if 5 * missing.size > self._column_quota():
                tableau.add_columns(missing, correlations if is_current else None)
        if rows is not None:
            self._unfold(rows)

    def _unfold(self, rows: Mask) -> None:
        """Hold these rows, and fold the others on their side at the centre."""
        tableau = self._tableau
        tableau.add_rows((rows & (tableau.sides != 0)).nonzero()[0])
        if self._centre is not self._certified:
            tableau.flip_rows((self._centre * tableau.sides < -ON_KINK).nonzero()[0])

    def recentre(self, residuals: Floats) -> None:
        """Choose the rows afresh around an estimate of the solution. The engine does this once per alpha at most."""
        self._centre = residuals
        _kink_distances(residuals, residuals, self._lengths, self._tableau.jitter, self._scores)
        rows = np.zeros(residuals.size, dtype=np.bool_)
        rows[_least(self._scores, self._crowd)] = True
        self._tableau.keep_rows(rows)
        self._unfold(rows)

    def _rows_near_kink(self, residuals: Floats, stride: float) -> Mask | None:
        """The rows likely to end up near their kink. None leaves the rows as they are."""
        tableau, scores = self._tableau, self._scores
        before, guess = self._certified, self._guess
        self._certified = self._centre = residuals
        if self._rows_are_few(tableau.columns.size):
            return None if tableau.n_rows == residuals.size else np.ones(residuals.size, dtype=np.bool_)
        crossings = _kink_distances(residuals, before, self._lengths, tableau.jitter, scores)
        self._guess = residuals + stride * (residuals - before) if crossings > self._row_quota() else None
        # On tall data the path is nearly smooth. If extrapolation would have done well last time, hold
        # the rows near their kink at the extrapolated point, and fold the many others as they lie there.
        if self._guess is not None and guess is not None and 2 * np.count_nonzero(guess * residuals < 0) < crossings:
            self._centre = self._guess
            earlier = self._centre - (residuals - guess)
            crossings = 2 * _kink_distances(self._centre, earlier, self._lengths, tableau.jitter, scores)
        count = max(self._row_quota() + min(2 * crossings, tableau.n_rows), 0.6 * tableau.n_rows, residuals.size / 128)
        wanted = np.zeros(residuals.size, dtype=np.bool_)
        wanted[_least(scores, int(min(count, self._crowd)))] = True
        if self._holds_losses and np.count_nonzero(residuals > ON_KINK) <= 4 * self._row_quota():
            wanted |= residuals > ON_KINK
        return wanted

    def n_valid(self, residuals: Floats) -> int:
        """How many of the leading points leave every folded row on its side of the kink."""
        if self._tableau.n_rows == self._problem.n_rows:
            return len(residuals)
        crossed = (residuals * self._tableau.sides).min(axis=1) < -ON_KINK
        return int(crossed.argmax()) if crossed.any() else len(residuals)

    def add_rows_towards(self, residuals: Floats) -> bool:
        """Unfold the rows that cross first on the way from the centre to ``residuals``."""
        return self._add_rows_along(residuals - self._centre, _LOOK_AHEAD)

    def add_rows_against(self, ray: Floats) -> bool:
        """Unfold the rows that block a direction of endless descent first."""
        tableau = self._tableau
        losing = (tableau.sides > 0).nonzero()[0]
        if 0 < losing.size <= min(tableau.n_rows, 10 * self._row_quota()):
            # With every row that has a loss in the tableau, the objective is bounded below.
            self._holds_losses = True
            tableau.add_rows(losing)
            return True
        return self._add_rows_along(self._problem.margins(self._tableau.columns, -ray[None])[0], np.inf)

    def _add_rows_along(self, move: Floats, reach: float) -> bool:
        tableau, times = self._tableau, self._scores
        _kink_times(self._centre, move, tableau.sides, tableau.jitter, times)
        rows = (times < reach).nonzero()[0]
        rows = rows[_least(times[rows], max(tableau.n_rows, self._row_quota()))]
        tableau.add_rows(np.sort(rows))
        return rows.size > 0

    def add_columns(self, audit: Audit, is_current: bool) -> bool:
        """Add the columns that the failed points need, if the first of them lacks one.

        ``is_current`` says that the last audited point is the tableau's vertex.
        """
        tableau = self._tableau
        outside = ~tableau.has_column[audit.suspects]
        if not (audit.broken[audit.n_certified] & outside).any():
            return False
        suspects, alphas = audit.suspects[outside], np.maximum(audit.alphas, 1e-50)
        correlations = audit.correlations[-1].copy()
        correlations[suspects] = np.abs(audit.correlations[:, suspects].T * (alphas[-1] / alphas)).max(axis=1)
        pressure = self._pressure(correlations)
        pressure[tableau.columns] = -1.0
        count = min(self._column_quota(), 3 * suspects.size + 8, pressure.size - tableau.columns.size)
        columns = _least(-pressure, count)
        tableau.add_columns(np.sort(columns), audit.correlations[-1] if is_current else None)
        return True
