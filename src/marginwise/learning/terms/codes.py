"""Telling which columns of whole numbers hold codes, whose order says little about their effect."""

import numpy as np
from scipy.special import entr

from marginwise.learning import tuning
from marginwise.learning.terms.dictionary import Dictionary
from marginwise.support.arrays import Floats, Mask, sum_by


def _log_likelihood(hits: Floats, totals: Floats) -> Floats:
    """Of binomial counts, at their own rates."""
    rates = (hits / totals).clip(0.0, 1.0)
    return np.asarray(-totals * (entr(rates) + entr(1 - rates)))


def _deviances_of_rates(hits: Floats, totals: Floats) -> Floats:
    """Between each two neighbouring bins. The normal law would make too much of a few rows of a rare class."""
    apart = _log_likelihood(hits, totals)
    together = _log_likelihood(hits[:, :-1] + hits[:, 1:], totals[:-1] + totals[1:])
    return np.asarray(2 * np.maximum(apart[:, :-1] + apart[:, 1:] - together, 0.0))


def _highest_spike(sums: Floats, totals: Floats, variances: Floats | None) -> float:
    """In standard errors, the most by which a mean in one bin is above both its neighbours', or below.

    ``sums`` (outputs, bins) are those of a number with these variances, or else counts. A trend or a step has no
    spike, however steep it is.
    """
    changes = np.diff(sums / totals)
    if variances is None:
        rises = np.sign(changes) * np.sqrt(_deviances_of_rates(sums, totals))
    else:
        rises = changes / np.sqrt(variances[:-1] / totals[:-1] + variances[1:] / totals[1:])
    into, out_of = rises[:, :-1], rises[:, 1:]
    spikes = np.minimum(np.abs(into), np.abs(out_of))[into * out_of < 0]
    return float(spikes.max(initial=0.0))


def columns_of_codes(dictionary: Dictionary, targets: Floats, counts: Floats) -> Mask:
    """Whether each column's numbers might be codes, and ``targets`` (outputs, rows) have a spike in it."""
    has_codes = np.zeros(len(dictionary.table.columns), dtype=np.bool_)
    possible = np.unique(dictionary.sources[dictionary.is_code]).tolist()
    if not possible:
        return has_codes
    are_indicators = ((targets == 0) | (targets == 1)).all()
    variance = float(np.cov(targets[0], aweights=counts)) + 1e-300
    weighted = targets * counts
    for column in possible:
        codes, n_bins = dictionary.codes[column].astype(np.intp), np.diff(dictionary.starts)[column]
        totals = sum_by(codes, counts, n_bins)
        filled = np.flatnonzero(totals[:-1])
        sums = np.array([sum_by(codes, own, n_bins)[filled] for own in weighted])
        # A bin's own variance counts if it is the larger, or one wild target would make a spike.
        squares = sum_by(codes, weighted[0] * targets[0], n_bins)[filled]
        within = squares / totals[filled] - (sums[0] / totals[filled]) ** 2
        variances = None if are_indicators else np.maximum(within, variance)
        has_codes[column] = _highest_spike(sums, totals[filled], variances) > tuning.SIGNAL + np.log10(sums.size) / 4
    return has_codes
