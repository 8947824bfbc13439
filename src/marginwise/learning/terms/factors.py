"""Listing the factors that a binned table offers: ramps, steps, single numbers, levels and missing values."""

from typing import Literal, NamedTuple

import numpy as np

from marginwise.learning import tuning
from marginwise.learning.data.constraints import Constraints
from marginwise.learning.terms.histograms import Shapes
from marginwise.support.arrays import Floats, Ints, Mask
from marginwise.tables.binning import BinnedTable
from marginwise.tables.combinations import Combination

#: Which factors are listed: one for each number, all of them, or just the conditions that a card can have.
Form = Literal["linear", "additive", "conditions"]

#: No ramp goes further than this many times the distance between its column's outer knots.
_REACH = 1000.0
#: Only the most common levels are tried alone. The others act through sets of levels.
_MOST_SINGLE_LEVELS = 40


class Listing(NamedTuple):
    """Factors by their bins, as in `Shapes`, with the number of ways to choose a factor of that form."""

    column: Ints
    start: Ints
    top: Ints
    stop: Ints
    scale: Ints
    ways: Floats
    is_simple: Mask  # whether it is worth trying in a product: it has one free knot at most

    @classmethod
    def indicators(cls, column: Ints, top: Ints, stop: Ints, ways: Floats, is_simple: Mask) -> "Listing":
        """Factors that are 1 from the bin ``top`` to just below ``stop``."""
        return cls(column, top, top, stop, 0 * column, ways, is_simple)

    def only(self, is_kept: Mask) -> "Listing":
        return Listing(*(field[is_kept] for field in self))  # type: ignore[arg-type]

    @classmethod
    def joined(cls, parts: list["Listing"]) -> "Listing":
        """All of them, sorted by column."""
        fields = [np.concatenate(field) for field in zip(*parts, strict=True)]
        order = fields[0].argsort(kind="stable")
        return cls(*(field[order] for field in fields))


class Layout:
    """Facts about each bin of a table."""

    def __init__(self, table: BinnedTable, constraints: Constraints) -> None:
        self.table, self.has_own_knots, self.is_monotone = table, constraints.has_knots, constraints.monotone != 0
        self.n_known = np.diff(table.starts) - 1
        self.column = np.repeat(np.arange(self.n_known.size), self.n_known + 1)
        self.number = np.arange(self.column.size) - table.starts[self.column]
        self.is_category = table.is_category
        self.is_number = np.array([column.kind == "number" for column in table.columns], dtype=np.bool_)
        self.is_own = np.arange(self.n_known.size) < len(table.own_codes)
        self.is_sum = np.array([isinstance(own, Combination) and own.operation != "/" for own in table.columns])
        self.is_known = self.number < self.n_known[self.column]
        running = np.cumsum(table.counts * self.is_known)
        totals = np.add.reduceat(table.counts * self.is_known, table.starts[:-1])
        self.rows_above = running[table.starts[self.column + 1] - 1] - running
        self.rows_up_to = totals[self.column] - self.rows_above
        self.knots = np.flatnonzero(table.is_knot)
        self.n_knots = np.bincount(self.column[self.knots], minlength=self.n_known.size)
        self.n_filled = self.count(self.is_known & (table.counts > 0))

    def count(self, bins: Mask) -> Ints:
        """For each column, how many of these bins it has."""
        return np.bincount(self.column[bins], minlength=self.n_known.size)

    def sloped_shares(self, ramps: Listing) -> Floats:
        """Of the rows, those between each ramp's knots."""
        start, top = (self.table.starts[ramps.column] - 1 + end for end in (ramps.start, ramps.top))
        return (self.rows_up_to[top] - self.rows_up_to[start]) / (self.rows_up_to[top] + self.rows_above[top])

    def first(self, bins: Mask, *, or_last: bool = False) -> Ints:
        """For each column, the first of these bins, or else -1."""
        found, places = np.full(self.n_known.size, -1), np.flatnonzero(bins)
        places = places if or_last else places[::-1]
        found[self.column[places]] = places
        return found

    def positions(self, values: Floats) -> Floats:
        """(2, bins): a value for each bin, on the plain and the logarithmic scale of its column.

        The plain scale goes from 0 at the first knot to 1 at the last. Neither goes on beyond any bound in reach.
        """
        cuts, has_ramps = self.table.cuts, self.n_knots > 1
        low = np.where(has_ramps, cuts[self.first(self.table.is_knot)], 0.0)[self.column]
        high = np.where(has_ramps, cuts[self.first(self.table.is_knot, or_last=True)], 1.0)[self.column]
        plain = ((values - low) / (high - low)).clip(-_REACH, _REACH)
        return np.array([plain, np.log(values.clip(1e-300, 1e300))])


def _plain_ramps(layout: Layout, columns_wanted: Mask, *, only_whole: bool) -> list[Listing]:
    """A ramp between each two knots. The whole range is one way, one free end a few, and two free ends many."""
    parts = []
    first_knots = layout.n_knots.cumsum() - layout.n_knots
    has_ramps = columns_wanted & (layout.n_knots > 1) & (layout.n_filled > 2)
    for count in np.unique(layout.n_knots[has_ramps]):
        columns = np.flatnonzero(has_ramps & (layout.n_knots == count))
        lower, upper = np.array([[0], [count - 1]]) if only_whole else np.triu_indices(count, 1)
        n_free_ends = np.tile((lower > 0).astype(np.int64) + (upper < count - 1), columns.size)
        ways = np.array([1.0, 2 * count, count * (count - 1) / 2])[n_free_ends]
        start, top = (
            layout.number[layout.knots[first_knots[columns, None] + end]].ravel() + 1 for end in (lower, upper)
        )
        column = np.repeat(columns, lower.size)
        parts.append(Listing(column, start, top, layout.n_known[column], 0 * column, ways, n_free_ends < 2))
    return parts


def _log_ramps(layout: Layout, ramps: Listing) -> Listing:
    """For amounts, the ``ramps`` from the first positive knot or to the last, if the logarithm bends them."""
    table, first_bin = layout.table, layout.table.starts[ramps.column] - 1
    start, top = first_bin + ramps.start, first_bin + ramps.top
    is_amount = (
        (table.cuts[layout.first(table.is_knot)] >= 0) & layout.is_number & layout.is_own & ~layout.has_own_knots
    )
    is_first = start == layout.first(table.is_knot & (table.cuts > 0))[ramps.column]
    is_last = top == layout.first(table.is_knot, or_last=True)[ramps.column]
    is_bent = (table.cuts[start] > 0) & (table.cuts[top] >= tuning.LEAST_LOG_RANGE * table.cuts[start])
    ways = np.where(is_first & is_last, 2.0, 4 * layout.n_knots[ramps.column])
    listing = ramps._replace(scale=ramps.scale + 1, ways=ways, is_simple=is_first & is_last)
    return listing.only(is_amount[ramps.column] & is_bent & (is_first | is_last))


def _to_the_bounds(layout: Layout, ramps: Listing) -> list[Listing]:
    """Those of the ``ramps`` that cover most of a column, drawn out from its outer knots to its bounds.

    A bound is out of reach if the few rows beyond the outer knot would carry the ramp.
    """
    table, column = layout.table, layout.column
    first, last = layout.first(table.is_knot), layout.first(table.is_knot, or_last=True)
    positions, knots = layout.positions(table.centres), layout.positions(table.cuts)
    shares = table.counts * layout.is_known / np.maximum(layout.rows_up_to + layout.rows_above, 1e-300)

    def variances(low: Floats, high: Floats) -> Floats:
        """(2, columns), if the positions are held between these two for each column."""
        held = positions.clip(low[:, column], high[:, column])
        means = np.add.reduceat(held * shares, table.starts[:-1], axis=1)
        return np.add.reduceat((held - means[:, column]) ** 2 * shares, table.starts[:-1], axis=1)

    is_below = table.is_bound & (np.arange(column.size) < first[column])
    lows = np.array([layout.first(is_below), layout.first(is_below & (table.cuts > 0))])
    highs = np.tile(layout.first(table.is_bound & (np.arange(column.size) > last[column])), (2, 1))
    inner = variances(knots[:, first], knots[:, last]) / tuning.LEAST_INNER_VARIANCE
    low, high = (np.take_along_axis(knots, bins, axis=1) for bins in (lows, highs))
    reaches_low = (lows >= 0) & (low > -_REACH) & (variances(low, knots[:, last]) <= inner)
    reaches_high = (highs >= 0) & (high < _REACH) & (variances(knots[:, first], high) <= inner)

    own, first_bin = (ramps.scale, ramps.column), table.starts[ramps.column] - 1
    start, top = first_bin + ramps.start, first_bin + ramps.top
    is_long = layout.sloped_shares(ramps) > 1 / 3
    is_long &= (layout.is_own & ~layout.has_own_knots)[ramps.column]
    goes_down = is_long & (start == first[ramps.column]) & reaches_low[own]
    goes_up = is_long & (top == last[ramps.column]) & reaches_high[own]
    longer = ramps._replace(ways=2 * ramps.ways, is_simple=ramps.is_simple & False)
    down, up = lows[own] - first_bin, highs[own] - first_bin
    return [
        longer._replace(start=down).only(goes_down),
        longer._replace(top=up).only(goes_up),
        longer._replace(start=down, top=up).only(goes_down & goes_up),
    ]


def _usable_cuts(layout: Layout, least_rows: float) -> Mask:
    """The bins whose cut makes a step: it has enough rows on either side, and no rounder cut splits them alike."""
    table = layout.table
    is_usable = (np.minimum(layout.rows_up_to, layout.rows_above) >= least_rows - 1e-6) & np.isfinite(table.cuts)
    is_usable &= table.is_knot | ~layout.has_own_knots[layout.column]
    bins = np.flatnonzero(is_usable)
    split = np.cumsum(table.counts > 0)[bins]
    order = np.lexsort((~table.is_knot[bins], split))
    is_usable[bins[order][1:][np.diff(split[order]) == 0]] = False
    return is_usable


def _steps(layout: Layout, has_step: Mask, *, has_ramps: bool = False) -> Listing:
    column = layout.column[has_step]
    ways = layout.count(has_step)[column].astype(np.float64)
    is_continuous = (ways > tuning.MANY_VALUES) & ~layout.is_category[column]
    ways[is_continuous] *= np.exp(tuning.JUMP_NATS if has_ramps else 0.0)
    # A product is found at a knot first, and its step can then move.
    is_simple = ~is_continuous | layout.table.is_knot[has_step]
    return Listing.indicators(column, layout.number[has_step] + 1, layout.n_known[column], ways, is_simple)


def _single_numbers(layout: Layout, least_rows: float) -> Listing:
    """A whole number that many rows share may be a code, with an effect unlike that of its neighbours."""
    table = layout.table
    is_inner = np.minimum(layout.rows_up_to - table.counts, layout.rows_above) >= least_rows
    is_usable = table.is_one_number & (table.counts >= least_rows) & is_inner
    is_usable &= (layout.is_number & layout.is_own)[layout.column]
    is_usable &= ~(layout.has_own_knots | layout.is_monotone)[layout.column]
    column, number = layout.column[is_usable], layout.number[is_usable]
    # Order is the likelier, so these pay as a ramp with two free ends does.
    ways = layout.n_filled[column].astype(np.float64) ** 2
    return Listing.indicators(column, number, number + 1, ways, np.zeros(column.size, dtype=np.bool_))


def _levels(layout: Layout) -> Listing:
    counts = layout.table.counts
    # An ordered category has steps, so only its missing values stand alone.
    stands_alone = ~layout.is_monotone[layout.column] | (layout.number == layout.n_known[layout.column] - 1)
    bins = np.flatnonzero(layout.is_category[layout.column] & layout.is_known & (counts > 0) & stands_alone)
    bins = bins[np.lexsort((-counts[bins], layout.column[bins]))]
    column = layout.column[bins]
    rank = np.arange(bins.size) - column.searchsorted(column)
    n_levels = layout.n_filled[column]
    # Of two alternatives, the rarer says it all.
    is_usable = np.where(n_levels <= 2, rank == 1, rank < _MOST_SINGLE_LEVELS)
    is_usable |= layout.is_monotone[column]
    ways = np.where(n_levels <= 2, 1.0, n_levels)
    number = layout.number[bins[is_usable]]
    return Listing.indicators(column[is_usable], number, number + 1, ways[is_usable], number >= 0)


def _ordered_levels(layout: Layout) -> Listing:
    """A step after each level of an ordered category that has rows, up to the last. Missing values are not in it."""
    table, missing_bins = layout.table, layout.table.starts[1:] - 2
    levels_above = layout.rows_above - table.counts[missing_bins[layout.column]]
    has_step = (layout.is_category & layout.is_monotone)[layout.column] & (table.counts > 0) & (levels_above > 1e-6)
    steps = _steps(layout, has_step)
    return steps._replace(stop=steps.stop - 1)


def _missing_values(layout: Layout, least_rows: float) -> Listing:
    """With no ones among the known bins, these are 1 just in the last."""
    n_missing = layout.table.counts[layout.table.starts[1:] - 1]
    columns = np.flatnonzero(~layout.is_category & layout.is_own & (n_missing >= least_rows) & (layout.n_filled > 0))
    return Listing.indicators(columns, 0 * columns, 0 * columns, np.ones(columns.size), columns >= 0)


def list_factors(layout: Layout, form: Form, *, least_rows: float) -> Listing:
    """A linear dictionary has one ramp for each number, or a step where a ramp cannot be had.

    A column with knots of the user's has all the factors at those.
    """
    has_step = _usable_cuts(layout, least_rows)
    is_linear = ~layout.has_own_knots & (form == "linear")
    has_step &= (~is_linear | (layout.n_filled <= 2) | (layout.n_knots < 2))[layout.column]
    parts = [
        _steps(layout, has_step, has_ramps=form != "conditions"),
        _levels(layout),
        _ordered_levels(layout),
        _missing_values(layout, least_rows),
    ]
    plain = [*_plain_ramps(layout, is_linear, only_whole=True), *_plain_ramps(layout, ~is_linear, only_whole=False)]
    if plain and form != "conditions":
        ramps = Listing.joined(plain)
        ramps = ramps.only(~layout.is_sum[ramps.column] | (layout.sloped_shares(ramps) <= tuning.MOST_SLOPED))
        if form == "additive":
            ramps = Listing.joined([ramps, _log_ramps(layout, ramps)])
        parts = [ramps, *(_to_the_bounds(layout, ramps) if layout.table.is_bound.any() else []), *parts]
    if form == "additive":
        parts.append(_single_numbers(layout, least_rows))
    listing = Listing.joined(parts)
    # A combination is a term of its own, and never part of a product.
    return listing._replace(is_simple=listing.is_simple & layout.is_own[listing.column])


def shapes_of(listing: Listing, starts: Ints, cut_positions: Floats) -> Shapes:
    """With a fallback of 0, apart from the indicators of missing values."""
    is_ramp = listing.top > listing.start
    first = starts[listing.column]
    origin = np.where(is_ramp, cut_positions[listing.scale, first + listing.start - 1], 0.0)
    width = np.where(is_ramp, cut_positions[listing.scale, first + listing.top - 1] - origin, np.inf)
    is_missing = (listing.stop == 0).astype(np.float64)
    return Shapes(*listing[:5], 1.0 / np.maximum(width, 1e-12), origin, is_missing)
