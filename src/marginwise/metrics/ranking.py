"""How well scores rank the rows of one class above the others.

The values equal scikit-learn's and SciPy's. Those give no influences, and their checks of the input would take
longer than a small fit.
"""

import numpy as np

from marginwise.metrics.estimates import trial_count
from marginwise.metrics.statistics import NOT_DEFINED, Statistic
from marginwise.support.arrays import Floats, Ints, Mask, sum_by

#: Scores that agree to this many binary digits tie. A sum of the same terms in another order may differ in the last.
_DIGITS = 44


def _without_noise(scores: Floats) -> Floats:
    fraction, exponent = np.frexp(scores)
    return np.asarray(np.ldexp(np.round(fraction * 2.0**_DIGITS), exponent - _DIGITS))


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

    def auc(self, folds: Ints | None = None) -> Statistic:
        """With ``folds`` that each have both classes, rows are compared only with those of their own fold.

        A fit that lacks more positives gives lower scores, just where there are more positives to score. Comparing
        across folds would count that against a weak model.
        """
        if not self.has_both:
            return NOT_DEFINED
        if folds is None or not self._has_both_in_each(folds):
            folds = np.zeros(self.ranks.size, dtype=np.int64)
        shape = int(folds.max()) + 1, self.scores.size
        cells = folds * shape[1] + self.ranks
        positive = sum_by(cells, self._positive_weights, shape[0] * shape[1]).reshape(shape)
        negative = sum_by(cells, self._negative_weights, shape[0] * shape[1]).reshape(shape)
        n_positive, n_negative = positive.sum(axis=1), negative.sum(axis=1)
        positives_above = positive.cumsum(axis=1) - positive / 2
        negatives_below = n_negative[:, None] - negative.cumsum(axis=1) + negative / 2

        n_pairs = n_positive @ n_negative
        value = float(np.vdot(negative, positives_above) / n_pairs)
        wins = np.where(self.is_positive, negatives_below.ravel()[cells], positives_above.ravel()[cells])
        pairs = np.where(self.is_positive, n_negative[folds], n_positive[folds])
        return Statistic(value, self.weights * (wins - value * pairs) / n_pairs, self._trials())

    def _has_both_in_each(self, folds: Ints) -> bool:
        has_positive = sum_by(folds, self._positive_weights) > 0
        has_negative = sum_by(folds, self._negative_weights) > 0
        return bool(np.array_equal(has_positive, has_negative))

    def ks(self) -> Statistic:
        """The largest gap between the two classes' distributions of the score."""
        if not self.has_both:
            return NOT_DEFINED
        true_rates, false_rates = self.true_positives / self.n_positive, self.false_positives / self.n_negative
        at = np.abs(true_rates - false_rates).argmax()
        gap = true_rates[at] - false_rates[at]
        is_above = self.ranks <= at
        influence = self._positive_weights * (is_above - true_rates[at]) / self.n_positive
        influence -= self._negative_weights * (is_above - false_rates[at]) / self.n_negative
        return Statistic(float(abs(gap)), np.sign(gap) * influence, self._trials())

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
