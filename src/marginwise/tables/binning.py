"""An encoded table as small whole numbers: the bin of each cell. Nothing here sees a label.

A number's bins lie between round *cuts*, and some cuts are *knots*, at which a ramp may start or end. A
category has a bin for each level and then one for missing values. Every column's last bin holds what is unknown:
a number's missing values, and a category's new levels and rare missing values.

The outer knots leave a few rows beyond them. Further cuts, the *bounds*, lie beyond all rows, for a line that holds
to the very end.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from marginwise.support.arrays import Codes, Floats, Ints, Mask, sum_by
from marginwise.support.checks import effective_count
from marginwise.support.parallel import checkpoint
from marginwise.support.sampling import at_most
from marginwise.tables.columns import UNKNOWN, Column
from marginwise.tables.disclosure import LEAST_ROWS
from marginwise.tables.rounding import roundest_dates, roundest_numbers

#: Cuts are placed on a sample of about this many rows.
_SAMPLE_ROWS = 100_000
_CELLS_AT_ONCE = 1 << 20
#: The outer knots leave this share of a column beyond them, so that a wild value is never one of them.
_TAIL = 0.01
#: ... and at least this many rows, or `_TAIL` of the rows if that is less, and always more than one.
_TAIL_ROWS = 10
#: To become round, a knot may move by this share of the way to its nearest neighbour.
_KNOT_PLAY = 0.45
#: A long tail has few rows, so so many more cuts are spread evenly over a column's whole range.
_EVEN_CUTS = 32
#: Beyond this, differences of values could overflow.
_LARGEST = 1e150


@dataclass(frozen=True)
class BinnedTable:
    """The bins of all columns are numbered in one sequence, in which column ``j`` begins at ``starts[j]``."""

    columns: list[Column]
    is_category: Mask
    codes: Codes  # (columns, rows): each cell's bin, counted from its column's first
    starts: Ints
    cuts: Floats  # for each bin of a number, the largest value in it
    is_knot: Mask  # ... and whether that is a knot
    is_bound: Mask  # ... or a bound
    centres: Floats  # ... and the mean of its values
    is_one_number: Mask  # ... and whether they are all the same whole number
    counts: Floats  # for each bin, the rows that its weight stands for
    own_codes: Codes  # those of the user's columns, which any combinations of them follow

    @property
    def n_rows(self) -> int:
        return self.codes.shape[1]

    def bins_of(self, column: int) -> slice:
        return slice(self.starts[column], self.starts[column + 1])

    @cached_property
    def reads(self) -> Ints:
        """(columns, 2): the places of the user's columns that each is read from. One of those has its own twice."""
        reads = np.arange(len(self.columns)).repeat(2).reshape(-1, 2)
        places = {column.name: at for at, column in enumerate(self.columns[: len(self.own_codes)])}
        for at in range(len(self.own_codes), len(self.columns)):
            reads[at] = [places[source.name] for source in self.columns[at].sources]
        return reads

    def combined_codes(self, at: int, codes: Codes) -> Codes:
        """The bins of a combination in made-up rows, whose values are the centres of their bins (columns, rows)."""
        by_name = {}
        for source in self.reads[at].tolist():
            by_name[self.columns[source].name] = np.append(self.centres[self.bins_of(source)][:-1], np.nan)[
                codes[source]
            ]
        return self.cuts[self.bins_of(at)][:-1].searchsorted(self.columns[at].values_in(by_name)).astype(np.uint16)

    def with_combinations(self, other: "BinnedTable") -> "BinnedTable":
        """The ``other`` has the same rows, and combinations of these columns."""
        names = ("is_category", "codes", "cuts", "is_knot", "is_bound", "centres", "is_one_number", "counts")
        joined = {name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in names}
        starts = np.append(self.starts, self.starts[-1] + other.starts[1:])
        return replace(self, columns=self.columns + other.columns, starts=starts, **joined)


class _SortedColumns:
    """Some columns of numbers, each sorted, with a measure under which to take their quantiles.

    Half of the measure is the rows' weight, and half is spread over the distinct values. So a value that fills
    much of a column, such as 0, leaves quantiles for the others.
    """

    def __init__(self, values: Floats, counts: Floats) -> None:
        if np.ptp(counts) > 0:
            order = values.argsort(axis=1)
            self.values = np.take_along_axis(values, order, axis=1)
            counts = counts[order]
        else:
            self.values = np.sort(values, axis=1)
        is_present = ~np.isnan(self.values)
        is_new = is_present.copy()
        is_new[:, 1:] &= self.values[:, 1:] != self.values[:, :-1]
        self._last = np.maximum(is_present.sum(axis=1, keepdims=True) - 1, 0)
        self._rows_so_far = np.cumsum(counts * is_present, axis=1)
        self.n_rows = np.maximum(self._rows_so_far[:, -1:], 1e-300)
        values_so_far = np.cumsum(is_new, axis=1)
        self._by_weight = self._rows_so_far / self.n_rows
        self._measure = (self._by_weight + values_so_far / np.maximum(values_so_far[:, -1:], 1)) / 2

    def _at(self, measure: Floats, levels: Floats) -> Floats:
        # With its number added twice, each column's measure goes on from the last, and one search serves them all.
        n_columns, n_rows = measure.shape
        numbers = np.arange(n_columns)[:, None]
        places = np.searchsorted((measure + 2 * numbers).ravel(), levels + 2 * numbers - 1e-9) - n_rows * numbers
        return np.nan_to_num(np.take_along_axis(self.values, places.clip(0, self._last), axis=1))

    def quantiles(self, levels: Floats) -> Floats:
        """(columns, levels)."""
        return self._at(self._measure, levels)

    def extremes(self, n_beyond: int = 0) -> Floats:
        """(columns, 2): the least and the largest value, apart from so many rows."""
        if not n_beyond:
            return np.nan_to_num(np.take_along_axis(self.values, np.hstack([0 * self._last, self._last]), axis=1))
        beyond = np.minimum((n_beyond + 0.5) / self.n_rows, 1.0)
        return self._at(self._by_weight, np.hstack([beyond, 1 - beyond]))

    def inner_range(self) -> Floats:
        """(columns, 2): the least and the largest value, apart from a few rows."""
        beyond = np.minimum(np.clip(_TAIL * self.n_rows, 1.5, _TAIL_ROWS) / self.n_rows, 0.25)
        return self._at(self._by_weight, np.hstack([beyond, 1 - beyond + 2e-9]))


def _roundest(low: Floats, high: Floats, target: Floats, is_date: Mask) -> Floats:
    best = roundest_numbers(low, high, target)
    if is_date.any():
        best[is_date] = roundest_dates(low[is_date], high[is_date], target[is_date])
    return best


def _knots(columns: _SortedColumns, n_knots: int, is_date: Mask) -> Floats:
    """(columns, n_knots), in order. They repeat where a column has few values."""
    inner, whole = columns.inner_range(), columns.quantiles(np.array([0.0, 1.0]))
    anchors = columns.quantiles(np.linspace(_TAIL, 1 - _TAIL, n_knots)).clip(inner[:, :1], inner[:, 1:])
    distances = np.abs(anchors[:, :, None] - anchors[:, None, :])
    nearest = np.min(distances, axis=2, where=distances > 0, initial=np.inf)
    span = anchors[:, -1:] - anchors[:, :1]
    play = np.minimum(_KNOT_PLAY * nearest, span / 16)
    low, high = np.maximum(anchors - play, whole[:, :1]), np.minimum(anchors + play, whole[:, 1:])
    return _roundest(low, high, anchors, is_date)


def _fine_cuts(columns: _SortedColumns, n_bins: int, is_date: Mask) -> Floats:
    """(columns, n_bins): a cut between each two neighbouring quantiles, or infinity where they are equal."""
    anchors = columns.quantiles(np.linspace(0, 1, n_bins + 1))
    low, high = anchors[:, :-1], anchors[:, 1:]
    cuts = _roundest(low, high - 1e-6 * (high - low), low + (high - low) / 2, is_date)
    return np.where(cuts < high, cuts, np.inf)


def _bounds(columns: _SortedColumns, is_date: Mask) -> Floats:
    """(columns, 3): round numbers below and above all values, and for positive values a positive one below them.

    They may lie as far out as the most extreme rows lie apart, since new rows will too.
    """
    extremes = columns.extremes()
    least, most = extremes[:, :1], extremes[:, 1:]
    play = np.maximum(3 * np.abs(extremes - columns.extremes(LEAST_ROWS)), (most - least) / 16)
    lowest = np.where(least >= 0, np.maximum(least - play[:, :1], 0.0), least - play[:, :1])
    low, high = np.hstack([lowest, most, np.minimum(least / 4, least)]), np.hstack([least, most + play[:, 1:], least])
    bounds = _roundest(low, high, (low + high) / 2, is_date)
    bounds[:, 2] = np.where((least[:, 0] > 0) & (bounds[:, 0] == 0), bounds[:, 2], np.inf)
    return bounds


def _even_cuts(columns: _SortedColumns, is_date: Mask) -> Floats:
    least, most = np.hsplit(columns.extremes(), 2)
    width = (most - least) / _EVEN_CUTS
    middles = least + width * np.arange(1, _EVEN_CUTS)
    return _roundest(middles - width / 2, middles + width / 2, middles, is_date)


class _Bins(NamedTuple):
    """Of some columns, one column after another."""

    owners: Ints  # each bin's column
    cuts: Floats
    is_knot: Mask
    is_bound: Mask


def _with_knots(knots: Floats, fine_cuts: Floats, given: dict[int, Floats]) -> tuple[Floats, Floats]:
    """Some columns' knots are ``given``. Their other cuts stay, so that a ramp is still followed closely."""
    fine_cuts = np.hstack([fine_cuts, knots])
    room = np.full((len(knots), max(own.size for own in given.values())), np.inf)
    knots = np.hstack([knots, room])
    for at, own in given.items():
        knots[at] = np.inf
        knots[at, : own.size] = own
    return knots, fine_cuts


def _number_bins(places: Ints, knots: Floats, bounds: Floats, fine_cuts: Floats) -> _Bins:
    """For the columns at these places. The last two bins of each are its largest and its missing values."""
    cuts = np.hstack([knots, bounds, fine_cuts, np.full((places.size, 2), np.inf)])
    order = cuts.argsort(axis=1, kind="stable")
    cuts = np.take_along_axis(cuts, order, axis=1)
    is_kept = np.isfinite(cuts)
    is_knot = is_kept & (order < knots.shape[1])
    is_bound = is_kept & ~is_knot & (order < knots.shape[1] + bounds.shape[1])
    is_kept[:, 1:] &= cuts[:, 1:] != cuts[:, :-1]
    is_kept[:, -2:] = True
    return _Bins(places.repeat(is_kept.sum(axis=1)), cuts[is_kept], is_knot[is_kept], is_bound[is_kept])


def _sorted_sample(values: Floats, counts: Floats) -> _SortedColumns:
    rows = at_most(np.flatnonzero(counts > 0), _SAMPLE_ROWS)
    lift = np.count_nonzero(counts) / rows.size
    return _SortedColumns(values[:, rows].clip(-_LARGEST, _LARGEST), lift * counts[rows])


def _level_codes(values: Floats, column: Column, counts: Floats, least_rows: float) -> Codes:
    missing, unknown = len(column.levels), len(column.levels) + 1
    is_missing = np.isnan(values)
    codes = np.where(values == UNKNOWN, unknown, values)
    codes[is_missing] = missing if counts[is_missing].sum() >= least_rows else unknown
    return codes.astype(np.uint16)


class _Contents(NamedTuple):
    centres: Floats
    is_one_number: Mask
    counts: Floats


def _number_contents(values: Floats, codes: Codes, starts: Ints, cuts: Floats, counts: Floats) -> _Contents:
    """For some columns (columns, rows), whose bins begin at ``starts``."""
    places = (starts[:-1, None] + codes).ravel()
    totals = sum_by(places, np.tile(counts, len(values)), cuts.size)
    with np.errstate(over="ignore", invalid="ignore"):
        means = sum_by(places, (counts * values).ravel(), cuts.size) / totals
    centres = np.where(np.isnan(means), cuts, means).clip(-_LARGEST, _LARGEST)
    whole = centres.round()
    is_one_number = (np.abs(centres - whole) < 1e-6) & (np.abs(whole) < 1e9) & (totals > 0)
    is_one_number[starts[1:] - 1] = False
    if is_one_number.any():
        is_one_number[places[values.ravel() != whole[places]]] = False
    return _Contents(np.where(is_one_number, whole, centres), is_one_number, totals)


def bin_table(
    table: Floats,
    columns: list[Column],
    weights: Floats,
    *,
    n_knots: int,
    n_bins: int,
    least_rows: float,
    knots: Mapping[int, Floats] = {},
    with_tails: bool = True,
) -> BinnedTable:
    """Bin an encoded table (rows, columns). With ``least_rows`` missing values, those of a category are a level.

    The columns in ``knots`` have just those. Only a table ``with_tails`` has bounds.
    """
    counts = weights * (effective_count(weights) / weights.sum())
    codes = np.empty(table.shape[::-1], dtype=np.uint16)
    parts: list[tuple[_Bins, _Contents]] = []
    is_category = np.array([column.kind == "category" for column in columns], dtype=np.bool_)
    numbers = np.flatnonzero(~is_category)
    at_once = 1 + _CELLS_AT_ONCE // len(table)
    for first in range(0, numbers.size, at_once):
        checkpoint()
        some = numbers[first : first + at_once]
        values = np.ascontiguousarray(table.T[some])
        is_date = np.array([columns[at].kind == "date" for at in some.tolist()])
        sample = _sorted_sample(values, counts)
        own_knots, fine_cuts = _knots(sample, n_knots, is_date), _fine_cuts(sample, n_bins, is_date)
        bounds = np.empty((some.size, 0))
        if with_tails:
            bounds, fine_cuts = _bounds(sample, is_date), np.hstack([fine_cuts, _even_cuts(sample, is_date)])
        if given := {place: knots[at] for place, at in enumerate(some.tolist()) if at in knots}:
            own_knots, fine_cuts = _with_knots(own_knots, fine_cuts, given)
        bins = _number_bins(some, own_knots, bounds, fine_cuts)
        starts = np.append(bins.owners.searchsorted(some), bins.owners.size)
        for at, own, (start, stop) in zip(some.tolist(), values, pairwise(starts.tolist()), strict=True):
            # NaN sorts after infinity, into the last bin.
            codes[at] = bins.cuts[start : stop - 1].searchsorted(own)
        parts.append((bins, _number_contents(values, codes[some], starts, bins.cuts, counts)))
    for at in np.flatnonzero(is_category).tolist():
        codes[at] = _level_codes(table[:, at], columns[at], counts, least_rows)
        zeros = np.zeros(len(columns[at].levels) + 2)
        bins = _Bins(np.full(zeros.size, at), zeros + np.inf, zeros > 0, zeros > 0)
        parts.append((bins, _Contents(zeros, zeros > 0, sum_by(codes[at], counts, zeros.size))))

    owners, *fields = map(np.concatenate, zip(*((*bins, *contents) for bins, contents in parts), strict=True))
    order = owners.argsort(kind="stable")
    starts = owners[order].searchsorted(np.arange(len(columns) + 1))
    cuts, is_knot, is_bound, *contents = (field[order] for field in fields)
    centres, is_one_number, totals = contents
    return BinnedTable(
        columns, is_category, codes, starts, cuts, is_knot, is_bound, centres, is_one_number, totals, codes
    )
