"""What a short formula is fitted to: a reference's predictions on some rows, and the factors that it may use."""

from typing import NamedTuple

import numpy as np

from marginwise.learning import tuning
from marginwise.learning.data.rows import Rows
from marginwise.learning.reference.model import Model
from marginwise.learning.terms.dictionary import Dictionary, Grouping
from marginwise.learning.terms.level_sets import categories, groupings_by_effect, groupings_of_codes
from marginwise.solvers.newton.losses import Expansion, SmoothLoss
from marginwise.support.arrays import Codes, Floats, Ints
from marginwise.support.checks import effective_count
from marginwise.support.importance import important_rows
from marginwise.support.sampling import LEAST_SAMPLED

#: When rows are sampled, even the surest have this share of an average row's chance.
_LEAST_CHANCE = 0.2
#: ... and at most this many are taken. The target has no noise, so more would hardly change the formula.
_MOST_SAMPLED = 10_000
#: Of more factors than this, those with two free knots are offered only if the reference has them.
_MOST_FACTORS = 10_000


class Reference(NamedTuple):
    model: Model
    rows: Rows  # the training rows, with their weights in its fit
    temperature: float  # its log-odds are divided by this

    @property
    def weights(self) -> Floats:
        return self.rows.weights

    def projection(self, on_rows: Dictionary, weights: Floats) -> tuple[SmoothLoss, Floats]:
        return self.model.target.projection(self.model.scores(on_rows), weights, self.temperature)


class Projection(NamedTuple):
    on_rows: Dictionary
    weights: Floats
    counts: Floats  # how many training rows each stands for, which is none for a mixed one
    loss: SmoothLoss
    scores: Floats  # the reference's own
    ideal: Expansion  # of the loss, at those scores

    @classmethod
    def of(cls, on_rows: Dictionary, reference: Reference, weights: Floats, counts: Floats) -> "Projection":
        loss, scores = reference.projection(on_rows, weights)
        return cls(on_rows, weights, counts, loss, scores, loss.expand(scores))


def usable_columns(dictionary: Dictionary, reference: Reference) -> Ints:
    """Those that the reference reads, and those that must be kept."""
    return np.union1d(reference.model.sources(dictionary), dictionary.constraints.kept)


def _with_mixed_rows(dictionary: Dictionary, reference: Reference, columns: Ints) -> tuple[Codes, Floats, Floats]:
    """The rows of positive weight, and some more with a few cells from other rows. Then their weights and counts.

    On a few rows, many formulas agree with the reference by chance. The reference can be asked about any row.
    """
    target, weights = reference.model.target, reference.weights
    exposures = target.exposures(reference.rows)
    table, rows, n_rows = dictionary.table, np.flatnonzero(weights > 0), effective_count(weights)
    columns, combinations = np.split(columns, [columns.searchsorted(len(table.own_codes))])
    n_mixed, mixed_weight = tuning.MIXED_ROWS if columns.size else 0, max(tuning.MIXED_WEIGHT, n_rows / 10)
    mixed_share = tuning.mixed_share(tuning.crowding(columns.size * target.n_scores, n_rows))
    if n_mixed:
        # In the order of their content, the columns' places do not matter, and a weight of 2 is the same as two rows.
        content = np.sqrt(table.codes[columns][:, rows], dtype=np.float64) @ (weights[rows] / weights.sum())
        columns = columns[np.argsort(content.round(9), kind="stable")]
        rows = rows[np.lexsort(table.codes[columns][:, rows])]
    shares = weights[rows] / weights.sum()
    rng = np.random.default_rng(0)
    whole = rng.choice(rows, n_mixed, p=shares)
    is_mixed = rng.random((columns.size, n_mixed)) < mixed_share
    mixed = np.tile(whole, (columns.size, 1))
    mixed[is_mixed] = rng.choice(whole, np.count_nonzero(is_mixed))
    # The other columns are never read, and take up no memory.
    codes = np.zeros((len(table.codes), rows.size + n_mixed), dtype=np.uint16)
    codes[columns, : rows.size] = table.codes[columns][:, rows]
    codes[columns, rows.size :] = table.codes[columns[:, None], mixed]
    for at in combinations.tolist():
        codes[at, : rows.size] = table.codes[at, rows]
        codes[at, rows.size :] = table.combined_codes(at, codes[:, rows.size :])
    counts = np.r_[n_rows * shares, np.full(n_mixed, mixed_weight / max(n_mixed, 1))]
    in_loss = counts / counts.sum() * exposures[np.r_[rows, whole]]
    return codes, in_loss, np.pad(counts[: rows.size], (0, n_mixed))


def projection_of(dictionary: Dictionary, reference: Reference, columns: Ints, *, samples_rows: bool) -> Projection:
    """If it ``samples_rows``, it has only some of those that the reference is sure of."""
    codes, weights, counts = _with_mixed_rows(dictionary, reference, columns)
    projection = Projection.of(dictionary.on(codes), reference, weights, counts)
    if not samples_rows or weights.size < LEAST_SAMPLED:
        return projection
    doubts = projection.ideal.own_curvature.sum(axis=0)
    sizes = np.maximum(doubts / doubts.mean(), _LEAST_CHANCE)
    rows, lifts = important_rows(sizes, max(sizes.sum() / _MOST_SAMPLED, 1.0))
    return Projection.of(
        dictionary.on(codes.take(rows, axis=1)), reference, weights[rows] * lifts, counts[rows] * lifts
    )


def _level_groupings(dictionary: Dictionary, reference: Reference, columns: Ints) -> list[Grouping]:
    """Each category's levels in the order of their effects in the reference, with every other column unknown."""
    table = dictionary.table
    n_known = np.diff(table.starts) - 1
    ordered = np.intersect1d(categories(dictionary, 3), columns)
    if not ordered.size:
        return []
    borders = np.r_[0, n_known[ordered].cumsum()]
    codes = np.zeros((len(table.codes), borders[-1]), dtype=np.uint16)
    codes[columns] = n_known[columns, None]
    for column, start in zip(ordered, borders, strict=False):
        codes[column, start : start + n_known[column]] = np.arange(n_known[column])
    scores = reference.projection(dictionary.on(codes), np.ones(borders[-1]))[1]
    if len(scores) > 1:
        scores = scores - scores.mean(axis=0)
    effects = np.split(scores, borders[1:-1], axis=1)
    return [
        one
        for column, own in zip(ordered, effects, strict=True)
        for one in groupings_by_effect(table, int(column), own)
    ]


def offered_factors(
    dictionary: Dictionary, reference: Reference, columns: Ints, other: Dictionary | None
) -> tuple[Dictionary, Ints]:
    """The reference's dictionary or the ``other``, with its sets of levels, and the factors of it that may be used."""
    groupings = _level_groupings(dictionary, reference, columns)
    sets_of_codes = groupings_of_codes(dictionary, reference.model.fits)
    if other is None:
        offered = dictionary.with_groupings(groupings + sets_of_codes)
    else:
        offered = other.on(dictionary.codes).with_groupings(groupings)
    is_offered = np.isin(offered.sources, columns) & offered.is_supported & (offered.variances > 0)
    has_codes = np.isin(offered.sources, [grouping.column for grouping in sets_of_codes])
    is_offered &= has_codes | ~offered.is_code
    if np.count_nonzero(is_offered) > _MOST_FACTORS:
        in_reference = np.concatenate([fit.terms.factors.ravel() for fit in reference.model.fits])
        is_offered &= offered.is_simple | offered.is_drawn_out | np.isin(np.arange(is_offered.size), in_reference)
    return offered, np.flatnonzero(is_offered)
