"""How well scores rank the rows of one class above the others.

The values equal scikit-learn's and SciPy's. Those give no influences, and their checks of the input would take
longer than a small fit.
"""

import numpy as np

from marginwise.metrics.statistics import NOT_DEFINED, Statistic
from marginwise.support.arrays import Floats, Ints, Mask, sum_by, trial_count

#: Scores that agree to this many binary digits tie. A sum of the same terms in another order may differ in the last.
_DIGITS = 44
#: So that scores which all tie have an AUC of exactly a half.
_AUC_DECIMALS = 14


def _without_noise(scores: Floats) -> Floats:
    fraction, exponent = np.frexp(scores)
    return np.asarray(np.ldexp(np.round(fraction * 2.0**_DIGITS), exponent - _DIGITS))


class _Pairs:
    """The pairs of a positive and a negative row within each fold. The folds' areas are averaged by their sizes.

    ``positive`` and ``negative`` have each class's weight by fold and by rank.
    """

    def __init__(self, folds: Ints, positive: Floats, negative: Floats) -> None:
        self._folds, self._negative = folds, negative
        self._n_positive, self._n_negative = positive.sum(axis=1), negative.sum(axis=1)
        n_pairs = self._n_positive * self._n_negative
        self._shares = np.sqrt(n_pairs) / np.sqrt(n_pairs).sum()
        self._n_pairs = np.where(n_pairs > 0, n_pairs, 1.0)  # A subgroup may have no rows in a fold.
        self._positives_above = positive.cumsum(axis=1) - positive / 2
        self._areas = (negative * self._positives_above).sum(axis=1) / self._n_pairs
        self.auc = round(float(self._shares @ self._areas), _AUC_DECIMALS)

    def derivatives(self, is_positive: Mask, ranks: Ints) -> Floats:
        """Of the AUC, in each row's weight."""
        folds, negative = self._folds, self._negative
        negatives_below = self._n_negative[:, None] - negative.cumsum(axis=1) + negative / 2
        wins = np.where(is_positive, negatives_below[folds, ranks], self._positives_above[folds, ranks])
        rivals = np.where(is_positive, self._n_negative[folds], self._n_positive[folds])
        # A row moves its fold's area, and also its fold's share.
        excess = wins - rivals * (self._areas[folds] + self.auc) / 2
        return np.asarray(excess * (self._shares / self._n_pairs)[folds])


class Ranking:
    """Rows by their distinct ``scores``, the highest first. Weights must be positive."""

    def __init__(self, is_positive: Mask, scores: Floats, weights: Floats) -> None:
        self.is_positive, self.weights = is_positive, weights
        negated, self.ranks = np.unique(-_without_noise(scores), return_inverse=True)
        self.scores = -negated
        self._positive_weights, self._negative_weights = weights * is_positive, weights * ~is_positive
        #: The weight of each class at or above each score.
        self.true_positives = sum_by(self.ranks, self._positive_weights).cumsum()
        self.false_positives = sum_by(self.ranks, self._negative_weights).cumsum()
        self.n_positive, self.n_negative = float(self.true_positives[-1]), float(self.false_positives[-1])

    @property
    def has_both(self) -> bool:
        return self.n_positive > 0 and self.n_negative > 0

    def _trials(self) -> float:
        return min(trial_count(self._positive_weights), trial_count(self._negative_weights))

    def _pairs(self, folds: Ints | None) -> _Pairs:
        if folds is None or not self._has_both_in_each(folds):
            folds = np.zeros(self.ranks.size, dtype=np.int64)
        shape = int(folds.max()) + 1, self.scores.size
        cells = folds * shape[1] + self.ranks
        positive = sum_by(cells, self._positive_weights, shape[0] * shape[1]).reshape(shape)
        negative = sum_by(cells, self._negative_weights, shape[0] * shape[1]).reshape(shape)
        return _Pairs(folds, positive, negative)

    def auc(self, folds: Ints | None = None) -> Statistic:
        """With ``folds`` that each have both classes, rows are compared only with those of their own fold.

        A fit that lacks more positives gives lower scores, just where there are more positives to score. Comparing
        across folds would count that against a weak model.
        """
        if not self.has_both:
            return NOT_DEFINED
        pairs = self._pairs(folds)
        return Statistic(pairs.auc, self.weights * pairs.derivatives(self.is_positive, self.ranks), self._trials())

    def auc_value(self, folds: Ints | None = None) -> float:
        """The same without the influences, which take as long again."""
        return self._pairs(folds).auc if self.has_both else np.nan

    def _has_both_in_each(self, folds: Ints) -> bool:
        has_positive = sum_by(folds, self._positive_weights) > 0
        has_negative = sum_by(folds, self._negative_weights) > 0
        return bool(np.array_equal(has_positive, has_negative))

    def ks(self) -> Statistic:
        """The largest distance between the two classes' distributions of the score."""
        if not self.has_both:
            return NOT_DEFINED
        true_rates, false_rates = self.true_positives / self.n_positive, self.false_positives / self.n_negative
        at = np.abs(true_rates - false_rates).argmax()
        distance = true_rates[at] - false_rates[at]
        is_above = self.ranks <= at
        influence = self._positive_weights * (is_above - true_rates[at]) / self.n_positive
        influence -= self._negative_weights * (is_above - false_rates[at]) / self.n_negative
        return Statistic(float(abs(distance)), np.sign(distance) * influence, self._trials())

    def average_precision(self) -> Statistic:
        if not self.has_both:
            return NOT_DEFINED
        flagged = self.true_positives + self.false_positives
        precisions = self.true_positives / flagged
        recall_steps = np.diff(self.true_positives, prepend=0.0) / self.n_positive
        value = float(recall_steps @ precisions)
        # A row adds a step of recall if it is positive, and moves the precision at every score from its own down.
        own_step = self.is_positive * (precisions[self.ranks] - value) / self.n_positive
        gain = (recall_steps / flagged)[::-1].cumsum()[::-1]
        dilution = (recall_steps * precisions / flagged)[::-1].cumsum()[::-1]
        influence = self.weights * (own_step + self.is_positive * gain[self.ranks] - dilution[self.ranks])
        return Statistic(value, influence, self._trials())
