"""Telling which columns of whole numbers hold codes, whose order says little about their effect."""

import numpy as np
from scipy.special import entr

from marginwise.learning import defaults
from marginwise.learning.dictionary import Dictionary
from marginwise.support.arrays import Floats, Ints, Mask, sum_by


def _log_likelihood(hits: Floats, totals: Floats) -> Floats:
    """Of binomial counts, at their own rates."""
    rates = (hits / totals).clip(0.0, 1.0)
    return np.asarray(-totals * (entr(rates) + entr(1 - rates)))


def _highest_spike(by_class: Floats) -> float:
    """In standard errors, the most by which a class's rate in one bin is above both its neighbours', or below.

    ``by_class`` counts the rows (classes, bins). A trend or a step has no spike, however steep it is.
    """
    hits = by_class[:, by_class.any(axis=0)]
    totals = hits.sum(axis=0)
    apart = _log_likelihood(hits, totals)
    together = _log_likelihood(hits[:, :-1] + hits[:, 1:], totals[:-1] + totals[1:])
    deviances = 2 * np.maximum(apart[:, :-1] + apart[:, 1:] - together, 0.0)
    rises = np.sign(np.diff(hits / totals)) * np.sqrt(deviances)
    into, out_of = rises[:, :-1], rises[:, 1:]
    spikes = np.minimum(np.abs(into), np.abs(out_of))[into * out_of < 0]
    return float(spikes.max(initial=0.0))


def unfounded_codes(dictionary: Dictionary, labels: Ints, counts: Floats, n_classes: int) -> Mask:
    """The factors that take a column's numbers as codes, although the rows at hand show no spike in it."""
    is_unfounded = dictionary.is_code.copy()
    for column in np.unique(dictionary.sources[is_unfounded]):
        n_bins = dictionary.starts[column + 1] - dictionary.starts[column]
        by_class = sum_by(labels * n_bins + dictionary.codes[column], counts, n_classes * n_bins)
        if _highest_spike(by_class.reshape(n_classes, n_bins)[:, :-1]) > defaults.SPIKE:
            is_unfounded[dictionary.sources == column] = False
    return is_unfounded
