"""Harrell's and Uno's concordance, in O(n log n).

A pair is comparable if one row has the event while the other is still at risk. It is concordant if that row has the
higher score, and counts a half if the scores tie. Two events at the same time are not compared.
"""

import numpy as np

from marginwise.metrics.statistics import NOT_DEFINED, Statistic
from marginwise.metrics.survival.kaplan_meier import KaplanMeier, tail_sums
from marginwise.metrics.survival.rows import SurvivalRows
from marginwise.support.arrays import Floats, Ints, sum_by, trial_count

#: As in scikit-survival, scores that are closer than this tie.
_TIED = 1e-8


def _score_ranks(scores: Floats) -> Ints:
    distinct, places = np.unique(scores, return_inverse=True)
    return np.asarray(np.r_[0, np.cumsum(np.diff(distinct) > _TIED)][places])


def _later_and_lower(ranks: Ints, masses: Floats) -> Floats:
    """For each place in a sequence, the mass at later places of lower rank.

    This is a radix sort from the top bit. A pair is counted at the first bit in which its ranks differ, when the rows
    that agree in all higher bits stand together, still in their first order.
    """
    places, totals = np.arange(ranks.size), np.zeros(ranks.size)
    for bit in reversed(range(int(ranks.max()).bit_length())):
        is_high = (ranks >> bit) & 1 == 1
        lower_so_far = np.cumsum(masses * ~is_high)
        ends = np.flatnonzero(np.diff(ranks >> (bit + 1), append=-1))
        lower_by_end = np.repeat(lower_so_far[ends], np.diff(ends, prepend=-1))
        totals += is_high * (lower_by_end - lower_so_far)
        order = np.r_[np.flatnonzero(~is_high), np.flatnonzero(is_high)]
        ranks, masses, places, totals = ranks[order], masses[order], places[order], totals[order]
    return sum_by(places, totals)


def _later_and_tied(exits: Ints, ranks: Ints, masses: Floats) -> Floats:
    n_exits = int(exits.max()) + 1
    cells, places = np.unique(ranks * n_exits + exits, return_inverse=True)
    so_far = np.cumsum(sum_by(places, masses))
    last_of_rank = cells.searchsorted((cells // n_exits + 1) * n_exits) - 1
    return np.asarray((so_far[last_of_rank] - so_far)[places])


def _pairs(exits: Ints, ranks: Ints, masses: Floats) -> Floats:
    """(2, rows): for each row, the mass that leaves later with a lower score, and all the mass that leaves later."""
    exits, ranks = exits - exits.min(), ranks - ranks.min()
    order = np.lexsort((ranks, exits))  # Of rows that leave together, no later one is then lower.
    lower = sum_by(order, _later_and_lower(ranks[order], masses[order]))
    later = np.r_[tail_sums(sum_by(exits, masses)), 0.0][exits + 1]
    return np.array([lower + _later_and_tied(exits, ranks, masses) / 2, later])


class Concordance:
    def __init__(self, rows: SurvivalRows) -> None:
        self._rows, self._strata = rows, rows.strata()
        self._exits = 2 * np.unique(rows.time, return_inverse=True)[1] + ~rows.event
        self._ranks = _score_ranks(rows.score)
        self._as_first = self._within_strata(self._exits, self._ranks, rows.weights)

    def _within_strata(self, exits: Ints, ranks: Ints, masses: Floats) -> Floats:
        pairs = np.empty((2, masses.size))
        for members in self._strata:
            pairs[:, members] = _pairs(exits[members], ranks[members], masses[members])
        return pairs

    def _weighted(self, of_events: Floats) -> tuple[Statistic, Floats]:
        """If each pair counts by ``of_events`` at its first row. Also the influence of each row as a pair's first."""
        weights = self._rows.weights
        masses = weights * of_events
        concordant, comparable = self._as_first @ masses
        if not comparable:
            return NOT_DEFINED, np.zeros(0)
        value = float(np.clip(concordant / comparable, 0.0, 1.0))
        excess = np.array([1.0, -value]) / comparable
        as_first = masses * (excess @ self._as_first)
        as_second = weights * (excess @ self._within_strata(-self._exits, -self._ranks, masses))
        return Statistic(value, as_first + as_second, trial_count(masses), self._rows.folds), as_first

    def harrell(self) -> Statistic:
        return self._weighted(self._rows.event.astype(np.float64))[0]

    def uno(self, censoring: KaplanMeier, horizon: float) -> Statistic:
        """Of the events before the horizon, with each pair weighted by the inverse of its chance of being seen."""
        rows = self._rows
        statistic, as_first = self._weighted((rows.event & (rows.time < horizon)) / censoring.at(rows.time) ** 2)
        if statistic is NOT_DEFINED:
            return statistic
        return statistic._replace(influence=statistic.influence + censoring.influence(rows.time, 2 * as_first))
