"""Which rows and columns the tableau holds. These choices affect only speed, never the answer."""

import numpy as np

from marginwise.arrays import Floats, Ints, sum_by
from marginwise.solver.certificate import Audit
from marginwise.solver.kernels import choice
from marginwise.solver.kernels.products import Places, new_flags
from marginwise.solver.kernels.state import ON_KINK
from marginwise.solver.pooled import pooled_null
from marginwise.solver.tableau import Tableau

# These were timed on fifteen varied problems. Halving or doubling any one changed the mean time by a few per cent.

#: Up to this many tableau entries, pivoting on all rows costs less than choosing among them.
_SMALL_TABLEAU = 80_000
#: A row costs the line search as much as this many of its entries cost the update.
_ROW_OVERHEAD = 16
#: The rows to hold: so many beyond the active columns, and so many for each row that just crossed its kink.
_SPARE_ROWS, _PER_CROSSING = 120, 3
#: The share of all rows that is held at first, and at least. A pass over the rest costs more than pivoting on these.
_FIRST_SHARE, _LEAST_SHARE = 1 / 32, 1 / 128
#: The share of the rows that stays from one alpha to the next, and that share after they had to grow by `_SPURT`.
_STAY, _STAY_AFTER_SPURT, _SPURT = 0.7, 0.85, 1.3
#: One pass adds at most this share to the rows: those that would cross within `_LOOK_AHEAD` times its move.
_GROWTH, _LOOK_AHEAD = 0.6, 1.5
#: From this many samples on, a solution for part of them may choose `_DOUBT * sqrt(rows)` rows.
_VERY_TALL, _DOUBT = 50_000, 25
_SPARE_COLUMNS = 12


def _shortlist(size: int) -> choice.Shortlist:
    return choice.Shortlist(np.empty(size), new_flags(size), np.empty(size, dtype=np.uint32))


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
        is_very_tall = problem.samples.rows.size >= _VERY_TALL
        self._crowd = int(_DOUBT * problem.n_rows**0.5) if is_very_tall else problem.n_rows + 1
        self._rows, self._columns = _shortlist(problem.n_rows), _shortlist(problem.penalty.size)
        if self._rows_are_few(0):
            rows = np.arange(problem.n_rows)
        else:
            # Fold the rows as the best intercept would, so that few of them need pivoting to reach it.
            self._centre, shares = pooled_null(problem)
            tableau.state.sides[tableau.jitter >= 0.5 + 0.5 * shares] = -1
            distances = np.abs(self._centre) + 1e-3 * np.modf(1e3 * tableau.jitter)[0]
            count = min(self._row_quota() + int(_FIRST_SHARE * problem.n_rows), problem.n_rows - 1)
            rows = np.sort(distances.argpartition(count)[:count])
        self._certified = self._centre
        self._holds_losses = False
        self._n_chosen = rows.size
        self._guess: Floats | None = None
        tableau.add_rows(rows)
        # The first columns are those whose class means differ most.
        labels = problem.samples.labels
        shares = sum_by(labels, problem.samples.weights)[labels]
        contrasts = problem.correlations(problem.cost / shares[problem.sample])
        tableau.add_columns(self._pick_columns(np.ones(1), contrasts[None], renews=True))

    @property
    def is_crowded(self) -> bool:
        """Whether an estimate from a sample would need fewer rows. An extrapolated centre gets more patience."""
        return self._tableau.n_rows >= self._crowd * (1.0 if self._centre is self._certified else 1.2)

    def _rows_are_few(self, n_columns: int) -> bool:
        n_rows = self._problem.n_rows
        return n_rows * (n_columns + _ROW_OVERHEAD) <= _SMALL_TABLEAU or n_rows <= 1.5 * self._row_quota()

    def _row_quota(self) -> int:
        return _SPARE_ROWS + self._tableau.n_active

    def _column_quota(self) -> int:
        """Idle columns to hold: more where a pass over the data is dear beside a pivot."""
        tableau, design = self._tableau, self._problem.design
        entries = design.entries * self._problem.samples.rows.size / design.n_samples
        pivots_per_pass = entries / (tableau.n_rows + _FIRST_SHARE * self._problem.n_rows + 16)
        return int(_SPARE_COLUMNS + 2 * tableau.n_active**0.5 + 0.75 * pivots_per_pass**0.5)

    def _pick_columns(self, alphas: Floats, correlations: Floats, *, renews: bool) -> Places:
        tableau, problem, count = self._tableau, self._problem, self._column_quota()
        if renews:
            count += tableau.n_active + problem.unpenalized.size
        size = choice.pick_columns(tableau.state, problem.penalty, correlations, alphas, count, renews, self._columns)
        return self._columns.picks[:size]

    def renew(self, audit: Audit, is_current: bool, stride: float) -> None:
        """Choose the set around the last point of an audit: the vertex if ``is_current``, or else a pivot behind it.

        ``stride`` is the next change of alpha as a multiple of the last.
        """
        tableau = self._tableau
        rows = self._rows_near_kink(audit.residuals[audit.n_valid - 1], stride)
        if tableau.n_columns < self._problem.penalty.size:
            missing = self._pick_columns(audit.alphas, audit.correlations, renews=True)
            if 5 * missing.size > self._column_quota():  # A few are not worth a call.
                tableau.add_columns(missing, audit.correlations[-1] if is_current else None)
        self._unfold(rows)

    def _keep_rows(self, count: int) -> Places:
        """Fold all but the ``count`` rows of least score, and return those of them that are missing."""
        tableau = self._tableau
        return self._rows.picks[: choice.keep_rows(tableau.state, tableau.bench, self._rows, count)]

    def _unfold(self, rows: Ints | Places) -> None:
        """Add these rows, and fold the others on their side at the centre."""
        tableau = self._tableau
        tableau.add_rows(rows)
        self._n_chosen = tableau.n_rows
        if self._centre is not self._certified:
            tableau.flip_rows((self._centre * tableau.state.sides < -ON_KINK).nonzero()[0])

    def _score_rows(self, before: Floats) -> int:
        """Score the rows at the centre, and count those that crossed their kink on the way from ``before``."""
        return choice.kink_distances(
            self._centre, before, self._problem.lengths, self._tableau.jitter, self._rows.scores
        )

    def recentre(self, residuals: Floats) -> None:
        """Choose the rows afresh around an estimate of the solution. The engine does this once per alpha at most."""
        self._centre = residuals
        self._score_rows(residuals)
        self._unfold(self._keep_rows(self._crowd))

    def _rows_near_kink(self, residuals: Floats, stride: float) -> Ints | Places:
        """Fold the rows that are unlikely to end up near their kink, and return the missing ones that are likely to."""
        tableau, quota = self._tableau, self._row_quota()
        before, guess = self._certified, self._guess
        self._certified = self._centre = residuals = residuals.copy()
        if self._rows_are_few(tableau.n_columns):
            return tableau.state.sides.nonzero()[0]
        crossings = self._score_rows(before)
        self._guess = residuals + stride * (residuals - before) if crossings > quota else None
        # On tall data the path is nearly smooth. If extrapolation would have done well last time, hold
        # the rows near their kink at the extrapolated point, and fold the many others as they lie there.
        if self._guess is not None and guess is not None and 2 * np.count_nonzero(guess * residuals < 0) < crossings:
            self._centre = self._guess
            crossings = 2 * self._score_rows(self._centre - (residuals - guess))
        stay = _STAY if tableau.n_rows < _SPURT * self._n_chosen else _STAY_AFTER_SPURT
        count = max(
            quota + min(_PER_CROSSING * crossings, tableau.n_rows), stay * tableau.n_rows, _LEAST_SHARE * residuals.size
        )
        if self._holds_losses and (losing := (residuals > ON_KINK).nonzero()[0]).size <= 4 * quota:
            self._rows.scores[losing] = 0.0
            count = max(count, quota + losing.size)
        return self._keep_rows(int(min(count, self._crowd)))

    def add_rows_towards(self, residuals: Floats) -> bool:
        """Unfold the rows that cross first on the way from the centre to ``residuals``."""
        return self._add_rows_along(self._centre, residuals, _LOOK_AHEAD)

    def add_rows_against(self, columns: Ints, direction: Floats) -> bool:
        """Unfold the rows that block a direction of endless descent first."""
        tableau = self._tableau
        losing = (tableau.state.sides > 0).nonzero()[0]
        if 0 < losing.size <= min(tableau.n_rows, 10 * self._row_quota()):
            # With every row that has a loss in the tableau, the objective is bounded below.
            self._holds_losses = True
            tableau.add_rows(losing)
            return True
        return self._add_rows_along(self._problem.offset, self._problem.residuals(columns, direction), np.inf)

    def _add_rows_along(self, start: Floats, end: Floats, reach: float) -> bool:
        tableau, count = self._tableau, int(_GROWTH * max(self._tableau.n_rows, self._row_quota()))
        size = choice.first_to_cross(
            self._centre, start, end, tableau.state.sides, tableau.jitter, reach, count, self._rows
        )
        tableau.add_rows(self._rows.picks[:size])
        return size > 0

    def add_columns(self, audit: Audit, is_current: bool) -> None:
        """Add the columns that the failed points need. ``is_current`` says that the last of them is the vertex."""
        columns = self._pick_columns(audit.alphas, audit.correlations, renews=False)
        self._tableau.add_columns(columns, audit.correlations[-1] if is_current else None)
