"""How well scores rank the rows of one class above the others."""

import numpy as np

from marginwise.support.arrays import Floats, Mask, sum_by


def auc(is_positive: Mask, scores: Floats, weights: Floats) -> float:
    """The area under the ROC curve, or NaN with one class only.

    It equals scikit-learn's ``roc_auc_score``, whose checks of its input would take longer than a small fit.
    """
    ranks = np.unique(scores, return_inverse=True)[1]
    positive = sum_by(ranks, weights * is_positive)
    negative = sum_by(ranks, weights * ~is_positive)
    n_pairs = positive.sum() * negative.sum()
    return float(positive @ (negative.cumsum() - negative / 2) / n_pairs) if n_pairs else np.nan
