"""What a short formula is fitted to: a reference's predictions on some rows, and the factors that it may use."""

from typing import NamedTuple

import numpy as np

from marginwise.learning.dictionary import Dictionary
from marginwise.learning.level_sets import groupings_of_codes
from marginwise.learning.reference import Model, level_groupings, with_mixed_rows
from marginwise.solvers.newton.losses import Expansion, SmoothLoss
from marginwise.support.arrays import Floats, Ints
from marginwise.support.sampling import LEAST_SAMPLED, important_rows

#: When rows are sampled, even the surest have this share of an average row's chance.
_LEAST_CHANCE = 0.2
#: ... and at most this many are taken. The target has no noise, so more would hardly change the formula.
_MOST_SAMPLED = 10_000
#: Of more factors than this, those with two free knots are offered only if the reference has them.
_MOST_FACTORS = 10_000


class Target(NamedTuple):
    on_rows: Dictionary
    weights: Floats
    loss: SmoothLoss
    scores: Floats  # the reference's own
    ideal: Expansion  # of the loss, at those scores


def _target_on(on_rows: Dictionary, reference: Model, weights: Floats) -> Target:
    loss, scores = reference.target(on_rows, weights)
    return Target(on_rows, weights, loss, scores, loss.expand(scores))


def usable_columns(dictionary: Dictionary, reference: Model) -> Ints:
    """Those that the reference reads, and those that must be kept."""
    return np.union1d(reference.columns(dictionary), dictionary.constraints.kept)


def target_of(
    dictionary: Dictionary, reference: Model, columns: Ints, weights: Floats, *, samples_rows: bool
) -> Target:
    """If it ``samples_rows``, it has only some of those that the reference is sure of."""
    codes, weights = with_mixed_rows(dictionary, weights, columns, reference.n_free_scores)
    target = _target_on(dictionary.on(codes), reference, weights)
    if not samples_rows or weights.size < LEAST_SAMPLED:
        return target
    doubts = target.ideal.own_curvature.sum(axis=0)
    sizes = np.maximum(doubts / doubts.mean(), _LEAST_CHANCE)
    rows, lifts = important_rows(sizes, max(sizes.sum() / _MOST_SAMPLED, 1.0))
    return _target_on(dictionary.on(codes.take(rows, axis=1)), reference, weights[rows] * lifts)


def offered_factors(
    dictionary: Dictionary, reference: Model, columns: Ints, other: Dictionary | None
) -> tuple[Dictionary, Ints]:
    """The reference's dictionary or the ``other``, with its sets of levels, and the factors of it that may be used."""
    groupings = level_groupings(dictionary, reference, columns)
    sets_of_codes = groupings_of_codes(dictionary, reference.fits)
    if other is None:
        offered = dictionary.with_groupings(groupings + sets_of_codes)
    else:
        offered = other.on(dictionary.codes).with_groupings(groupings)
    is_offered = np.isin(offered.sources, columns) & (offered.variances > 0)
    has_codes = np.isin(offered.sources, [grouping.column for grouping in sets_of_codes])
    is_offered &= has_codes | ~offered.is_code
    if np.count_nonzero(is_offered) > _MOST_FACTORS:
        in_reference = np.concatenate([fit.terms.ravel() for fit in reference.fits]) >> 1
        is_offered &= offered.is_simple | np.isin(np.arange(is_offered.size), in_reference)
    return offered, np.flatnonzero(is_offered)
