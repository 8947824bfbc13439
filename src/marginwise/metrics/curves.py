"""The points of the pictures of one class against the others."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from marginwise.metrics.ranking import Ranking
from marginwise.metrics.statistics import as_share, mean_of
from marginwise.support.arrays import Floats, Ints
from marginwise.support.measure_names import N_THRESHOLDS

#: The thresholds of a decision curve.
THRESHOLDS = np.arange(1, N_THRESHOLDS + 1) / (N_THRESHOLDS + 1)
#: The ROC curve has a point wherever the share of the rows, or of the positives, passes one of these.
_SHARES = np.arange(1, 41) / 40 - 1e-9
_MOST_BANDS, _ROWS_A_BAND = 10, 20
_DECIMALS = 6


@dataclass(frozen=True)
class Curves:
    """The ROC, decision and calibration curves of one class against the rest.

    Attributes
    ----------
    place : int
        The index of the class in ``classes_``.
    share : float
        Its prevalence.
    roc : ndarray of shape (n_points, 2)
        The false and the true positive rate, from (0, 0) to (1, 1).
    net_benefit : ndarray of shape (99,)
        The net benefit at threshold probabilities of 1%, 2% and so on. Empty with several classes.
    reliability : ndarray of shape (n_bands, 4)
        For up to ten quantile bins: the mean predicted probability, the observed proportion, and its interval.
        Empty with several classes.
    """

    place: int
    share: float
    roc: Floats
    net_benefit: Floats
    reliability: Floats

    @classmethod
    def of(cls, place: int, ranking: Ranking, units: Ints | None, *, is_only: bool) -> Self:
        share = ranking.n_positive / (ranking.n_positive + ranking.n_negative)
        if not is_only:
            return cls(place, share, _roc(ranking), np.empty(0), np.empty((0, 4)))
        return cls(place, share, _roc(ranking), _net_benefit(ranking), _reliability(ranking, units))

    @property
    def flagged(self) -> Floats:
        """The share of all rows that is flagged at each point of `roc`."""
        return self.roc @ [1 - self.share, self.share]

    def gains(self) -> Floats:
        """The cumulative gains: the fraction of the class in the top decile, the top two deciles, and so on."""
        return np.interp(np.arange(1, 11) / 10, self.flagged, self.roc[:, 1])


def _roc(ranking: Ranking) -> Floats:
    counts = np.column_stack([ranking.false_positives, ranking.true_positives])
    flagged = counts.sum(axis=1)
    passes = np.r_[flagged.searchsorted(_SHARES * flagged[-1]), counts[:, 1].searchsorted(_SHARES * counts[-1, 1])]
    # Many rows may tie at such a point, so the one before it is needed too.
    points = np.unique(np.r_[passes, np.maximum(passes - 1, 0), flagged.size - 1])
    return np.vstack([[0.0, 0.0], counts[points] / counts[-1]]).round(_DECIMALS)


def _net_benefit(ranking: Ranking) -> Floats:
    n_above = (-ranking.scores).searchsorted(-THRESHOLDS, side="right")
    true_positives = np.r_[0.0, ranking.true_positives][n_above]
    false_positives = np.r_[0.0, ranking.false_positives][n_above]
    benefit = true_positives - false_positives * THRESHOLDS / (1 - THRESHOLDS)
    return np.asarray(benefit / (ranking.n_positive + ranking.n_negative)).round(_DECIMALS)


def _reliability(ranking: Ranking, units: Ints | None) -> Floats:
    n_bands = min(max(ranking.ranks.size // _ROWS_A_BAND, 2), _MOST_BANDS)
    flagged = ranking.true_positives + ranking.false_positives
    middles = (flagged - np.diff(flagged, prepend=0.0) / 2) / flagged[-1]
    bands = np.minimum(middles * n_bands, n_bands - 1).astype(np.int64)[ranking.ranks]
    lines = []
    for band in np.flatnonzero(np.bincount(bands))[::-1]:
        rows = np.flatnonzero(bands == band)
        weights = ranking.weights[rows]
        predicted = weights @ ranking.scores[ranking.ranks[rows]] / weights.sum()
        seen = as_share(mean_of(ranking.is_positive[rows], weights), None if units is None else units[rows])
        lines.append([predicted, seen.value, seen.low, seen.high])
    return np.array(lines)
