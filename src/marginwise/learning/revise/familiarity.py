"""Whether the rows of a revision are ones that the model has learned from, which would flatter it.

A model keeps no rows, but it keeps a histogram of each input. Those of independent rows differ from them by chance,
with a chi-squared law. Those of the same rows, or of mostly the same, differ by far less.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtr, chdtrc

from marginwise.formula import Formula
from marginwise.formula.drift import Baseline, Histogram, band_counts
from marginwise.formula.profiles import Marginal
from marginwise.formula.terms import term_values
from marginwise.learning import tuning
from marginwise.learning.finish.drafts import sides_of
from marginwise.support.arrays import Floats, trial_count
from marginwise.tables.columns import Column

_TERMS_COUNTED = 3


class Likeness(NamedTuple):
    """Pearson's statistic of two samples, summed over the inputs."""

    statistic: float
    degrees: int

    @property
    def is_too_alike(self) -> bool:
        """For the samples to be independent."""
        return not self.degrees or bool(chdtr(self.degrees, self.statistic) < tuning.OVERLAP_LEVEL)

    def excludes_overlap(self, share: float) -> bool:
        """Whether it is too large for this share of the rows to be the other sample."""
        statistic = self.statistic * (1 + share) / (1 - share)
        return bool(self.degrees and chdtrc(self.degrees, statistic) < tuning.OVERLAP_LEVEL)


def _likeness(
    formula: Formula, histograms: Sequence[Histogram], n_known: float, table: Floats, weights: Floats
) -> Likeness:
    n_rows, statistic, degrees = trial_count(weights), 0.0, 0
    for column, histogram, x in zip(formula.inputs, histograms, table.T, strict=True):
        shares = band_counts(column, histogram.cuts, x, weights) / weights.sum()
        pooled = (n_rows * shares + n_known * histogram.shares) / (n_rows + n_known)
        is_used = pooled > 0
        statistic += ((shares - histogram.shares)[is_used] ** 2 / pooled[is_used]).sum() / (1 / n_rows + 1 / n_known)
        degrees += int(is_used.sum()) - 1
    return Likeness(statistic, degrees)


def _as_histogram(column: Column, marginal: Marginal) -> Histogram:
    """In a marginal, each row counts for the nearest of its values."""
    values, shares = map(np.array, marginal)
    known = values[~np.isnan(values)]
    cuts = np.empty(0) if column.kind == "category" else (known[:-1] + known[1:]) / 2
    return Histogram(cuts, band_counts(column, cuts, values, shares))


def likenesses(
    formula: Formula, baseline: Baseline | None, n_learned: int | None, table: Floats, weights: Floats
) -> list[Likeness]:
    """To the rows of its fit, and to those of its last revision. With neither known, any rows may be those."""
    found = []
    marginals = [profile.marginal for profile in formula.profiles if profile.marginal is not None]
    if n_learned and len(marginals) == len(formula.inputs):
        histograms = [_as_histogram(*own) for own in zip(formula.inputs, marginals, strict=True)]
        found.append(_likeness(formula, histograms, n_learned, table, weights))
    if baseline is not None:
        found.append(_likeness(formula, baseline.inputs, baseline.n_rows, table, weights))
    return found or [Likeness(0.0, 0)]


def are_last_rows(formula: Formula, baseline: Baseline | None, table: Floats, weights: Floats) -> bool:
    """Whether they are the very rows on which it was last fitted, revised or recalibrated."""
    if baseline is None or not formula.inputs:
        return False
    own = Baseline.of(formula, table, weights, 0.0)
    return all(
        np.array_equal(one.cuts, other.cuts) and np.allclose(one.shares, other.shares, rtol=0, atol=2e-6)
        for one, other in zip(own.inputs, baseline.inputs, strict=True)
    )


def has_rows_of_terms(formula: Formula, table: Floats) -> bool:
    """Whether its first few terms rest on exactly as many of these rows as they did in training."""
    terms = formula.terms[:_TERMS_COUNTED]
    return sides_of(term_values(terms, formula.inputs, table)).min(axis=0).tolist() == [term.rows for term in terms]
