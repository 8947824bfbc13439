"""All the factors of a binned table, of which only the few in use are ever evaluated."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from marginwise.learning import tuning
from marginwise.learning.data.constraints import Constraints
from marginwise.learning.terms.factors import Form, Layout, list_factors, shapes_of
from marginwise.learning.terms.histograms import Shapes, evaluate_terms, sum_factors
from marginwise.learning.terms.terms import Terms
from marginwise.solvers.newton.signs import Signs
from marginwise.support.arrays import Codes, Floats, Ints, Mask, Singles, sum_by
from marginwise.tables.binning import BinnedTable

_SIDES = np.arange(2)


def first_of_each(groups: Ints, order: Ints) -> Ints:
    """Of the places in ``order``, the first in each group, still in that order."""
    return order[np.sort(np.unique(groups[order], return_index=True)[1])]


class Grouping(NamedTuple):
    """A column's levels, or its whole numbers, in ordered groups. A step between two groups is a set of levels."""

    column: int
    groups: Codes  # for each of the column's bins. The unknown ones are in a last group of their own.
    is_free: bool = False  # whether its sets count as any of that size, and not as steps in one order


class Fit(NamedTuple):
    """Terms with their coefficients. They are those of the dictionary with its ``groupings``."""

    terms: Terms
    coefs: Floats  # (terms, outputs)
    intercepts: Floats
    groupings: tuple[Grouping, ...] = ()
    gap: float = np.nan  # only an exact fit has one
    unit: float = np.nan  # ... and only a card this: the log-odds of a point, of which its coefficients are multiples


@dataclass(frozen=True)
class Dictionary:
    """Factors are numbered in the order of their columns.

    Each of the ``groupings`` is one more column after the table's.
    """

    table: BinnedTable  # its codes are those of all training rows
    codes: Codes  # the rows at hand
    starts: Ints
    positions: Floats
    shapes: Shapes
    means: Floats
    variances: Floats
    log_ways: Floats  # of choosing a factor of that form in that column
    is_simple: Mask
    constraints: Constraints
    least_rows: float  # that a term must rest on
    groupings: tuple[Grouping, ...] = ()

    @classmethod
    def of(
        cls, table: BinnedTable, weights: Floats, form: Form, constraints: Constraints, *, least_rows: float
    ) -> "Dictionary":
        layout = Layout(table, constraints)
        listing = list_factors(layout, form, least_rows=least_rows)
        positions = layout.positions(table.centres)
        shapes = shapes_of(listing, table.starts, layout.positions(table.cuts))
        known = (
            np.add.reduceat(table.counts * layout.is_known, table.starts[:-1]) / table.counts[table.bins_of(0)].sum()
        )
        empty, log_ways = np.empty(0), np.log(listing.ways)
        dictionary = cls(
            table,
            table.codes,
            table.starts,
            positions,
            shapes,
            empty,
            empty,
            log_ways,
            listing.is_simple,
            constraints,
            least_rows,
        )
        return dictionary._with_moments(np.arange(listing.column.size), known[listing.column], weights)

    def _with_moments(self, new: Ints, known_shares: Floats, weights: Floats) -> "Dictionary":
        """Measure the last factors, whose fallback is still 0, and make each fall back on its mean."""
        shares = weights[None] / weights.sum()
        means = self.sums(new, shares)[:, 0]
        is_missing = self.shapes.stop[new] == 0
        means = np.where(is_missing, means, means / np.maximum(known_shares, 1e-300))
        self.shapes.fallback[new[~is_missing]] = means[~is_missing]
        variances = np.maximum(self.sums(new, shares, power=2)[:, 0] - means**2, 0.0)
        return replace(self, means=np.r_[self.means, means], variances=np.r_[self.variances, variances])

    def __len__(self) -> int:
        return self.means.size

    @property
    def n_rows(self) -> int:
        return self.codes.shape[1]

    @cached_property
    def sources(self) -> Ints:
        """For each factor, the column of the table that it reads, which may be a combination."""
        if not self.groupings:
            return self.shapes.column
        columns = np.append(np.arange(len(self.table.columns)), [grouping.column for grouping in self.groupings])
        return columns[self.shapes.column]

    @cached_property
    def is_code(self) -> Mask:
        """Whether each factor takes whole numbers as codes."""
        shapes, is_number = self.shapes, ~self.table.is_category
        is_set = (shapes.stop < np.diff(self.starts)[shapes.column] - 1) | (shapes.column >= len(self.table.columns))
        return np.asarray(is_number[self.sources] & is_set & (shapes.stop > 0))

    @cached_property
    def may_multiply(self) -> Mask:
        """Whether each factor may be part of a product."""
        return np.asarray(~self.is_code & ~self.is_drawn_out & (self.sources < len(self.table.own_codes)))

    @cached_property
    def monotone(self) -> Ints:
        """For each factor, the sign that its coefficient must have, or 0. A missing value is free."""
        if not self.constraints.monotone.any():
            return np.zeros(len(self), dtype=np.int64)
        is_category = self.table.is_category[self.sources]
        is_last_level = self.shapes.stop == np.diff(self.table.starts)[self.sources] - 1
        is_missing = np.where(is_category, is_last_level, self.shapes.stop == 0)
        return np.where(is_missing, 0, self.constraints.monotone[self.sources])

    def signs_of(self, terms: Terms) -> Signs | None:
        """The signs with which each term obeys the monotonic constraints, if there are any.

        No factor is below 0, so a product rises with each of its factors. Where those disagree it has to be 0.
        """
        if not self.constraints.monotone.any():
            return None
        needed = self.monotone[terms.factors] * np.where(terms.is_flipped, -1, 1)
        return Signs(np.where((needed > 0).any(axis=1), 0.0, -np.inf), np.where((needed < 0).any(axis=1), 0.0, np.inf))

    @cached_property
    def is_anchor(self) -> Mask:
        """Whether each factor, as a term, is enough to keep a column that must be kept."""
        return np.asarray(self.constraints.is_kept[self.sources] & (self.shapes.stop > 0))

    @cached_property
    def is_unpenalized(self) -> Mask:
        """Whether each factor is among a kept column's plainest: its whole ramp, or else its conditions."""
        if not self.constraints.is_kept.any():
            return np.zeros(len(self), dtype=np.bool_)
        shapes, n_columns = self.shapes, len(self.table.columns)
        has_few_values = np.add.reduceat(self.table.counts > 0, self.table.starts[:-1]) <= 3
        is_discrete = self.table.is_category | has_few_values | self.constraints.has_knots
        is_plainest = (self.log_ways == 0) | (is_discrete[self.sources] & (shapes.top == shapes.start))
        return np.asarray(self.constraints.is_kept[self.sources] & (shapes.column < n_columns) & is_plainest)

    def are_unpenalized(self, terms: Terms) -> Mask:
        return np.asarray(self.is_unpenalized[terms.first] & ~terms.is_product)

    def columns_of(self, terms: Terms) -> Ints:
        """(terms, 2): the user's columns that each term reads. A term that reads one has it twice."""
        return np.asarray(self.table.reads[self.sources[terms.factors], _SIDES])

    def mentions_of(self, terms: Terms) -> Ints:
        """How many columns each term reads."""
        return np.asarray(1 + (terms.is_product | (self.sources[terms.first] >= len(self.table.own_codes))))

    @cached_property
    def inner_bins(self) -> tuple[Ints, Ints]:
        """Each factor's start and top, with the outer knots in place of any bounds."""
        table, shapes = self.table, self.shapes
        knots, first_bin = np.flatnonzero(table.is_knot), table.starts[self.sources] - 1
        start, top, is_ramp = shapes.start.copy(), shapes.top.copy(), shapes.top > shapes.start
        for ends, side in (start, 0), (top, 1):
            is_bound = is_ramp & table.is_bound[first_bin + ends]
            ends[is_bound] = knots[knots.searchsorted((first_bin + ends)[is_bound]) - side] - first_bin[is_bound]
        return start, top

    @cached_property
    def is_drawn_out(self) -> Mask:
        """Whether each factor is a ramp to a bound."""
        start, top = self.inner_bins
        return np.asarray((start != self.shapes.start) | (top != self.shapes.top))

    @cached_property
    def is_supported(self) -> Mask:
        """Whether each factor rests on enough rows, and no few of them have most of its leverage.

        The sum of its squares, or of those of its flip, says both. A line through a whole column only needs the rows.
        """
        shapes, counts = self.shapes, self.table.counts
        squares = counts[self.table.bins_of(0)].sum() * (self.variances + np.minimum(self.means, 1 - self.means) ** 2)
        below, first_bin, end = (
            np.append(0.0, counts.cumsum()),
            self.table.starts[self.sources],
            self.table.starts[self.sources + 1] - 1,
        )
        start, top = self.inner_bins
        n_rows = np.minimum(below[end] - below[first_bin + start], below[first_bin + top] - below[first_bin])
        is_line = (shapes.top > shapes.start) & ((self.log_ways <= np.log(2)) | self.is_drawn_out)
        return np.asarray((np.where(is_line, n_rows, squares) >= self.least_rows - 1e-6) | self.is_unpenalized)

    def log_ways_of(self, terms: Terms) -> Floats:
        """The logarithm of the number of ways to choose each term's knots and levels."""
        first, second = self.log_ways[terms.factors].T
        return np.asarray(first + terms.is_product * second)

    @cached_property
    def _most_bins(self) -> int:
        return int(np.diff(self.starts).max())

    def sums(self, factors: Ints, vectors: Floats, power: int = 1) -> Floats:
        """(factors, vectors): each vector (vectors, rows) summed against these sorted factors, or their squares."""
        out = np.empty((len(vectors), factors.size))
        by_row = np.ascontiguousarray(vectors.T)
        sum_factors(self.codes, self.starts, self.positions, self.shapes, factors, by_row, power, self._most_bins, out)
        return out.T

    def values(self, terms: Terms, out: Singles | None = None) -> Singles:
        """(terms, rows)."""
        out = np.empty((len(terms), self.n_rows), dtype=np.float32) if out is None else out
        room = np.empty((2, self._most_bins), dtype=np.float32)
        packed = np.ascontiguousarray(terms.packed)
        evaluate_terms(self.codes, self.starts, self.positions, self.shapes, packed, room, out)
        return out

    def scores(self, fits: list[Fit]) -> Floats:
        """(outputs, rows, fits), for fits of one path."""
        terms, places = Terms.concat([fit.terms for fit in fits]).unique()
        coefs = np.zeros((fits[0].intercepts.size, len(terms), len(fits)), dtype=np.float32)
        owners = np.repeat(np.arange(len(fits)), [len(fit.terms) for fit in fits])
        coefs[:, places, owners] = np.concatenate([fit.coefs for fit in fits]).T
        has_sets = terms.factors.max(initial=0) >= len(self)
        values = (self.with_groupings(list(fits[0].groupings)) if has_sets else self).values(terms)
        return np.asarray(values.T @ coefs + np.array([fit.intercepts for fit in fits]).T[:, None, :])

    def on(self, codes: Codes) -> "Dictionary":
        """The same factors on other rows, given as the bins (columns, rows) of the table's own columns."""
        grouped = [grouping.groups.take(codes[grouping.column]) for grouping in self.groupings]
        return replace(self, codes=np.vstack([codes, *grouped]) if grouped else codes)

    def on_bins(self, column: int) -> "Dictionary":
        """For the factors of one column, with a row for each of its bins."""
        n_bins = self.table.starts[column + 1] - self.table.starts[column]
        codes = np.zeros((len(self.codes), n_bins), dtype=np.uint16)
        codes[column] = np.arange(n_bins)
        for at, grouping in enumerate(self.groupings, len(self.table.columns)):
            if grouping.column == column:
                codes[at] = grouping.groups
        return replace(self, codes=codes)

    def take(self, rows: Ints) -> "Dictionary":
        """The same factors on some of the training rows."""
        return self.on(self.table.codes.take(rows, axis=1))

    def for_terms_of(self, groupings: tuple[Grouping, ...]) -> "Dictionary":
        """Enough to tell what the terms of a fit with these groupings are, with no rows to evaluate them on."""
        return self.on(self.table.codes[:, :0]).with_groupings(list(groupings)) if groupings else self

    def with_groupings(self, groupings: list[Grouping]) -> "Dictionary":
        """Add a set of levels for each step between two groups."""
        if not groupings:
            return self
        n_columns = len(self.codes)
        sets = [self._sets_of(grouping, n_columns + at) for at, grouping in enumerate(groupings)]
        shapes, variances, log_ways, is_simple = zip(*sets, strict=True)
        n_bins = np.array([grouping.groups[-1] + 1 for grouping in groupings], dtype=np.int64)
        return replace(
            self,
            codes=np.vstack([self.codes, *(one.groups.take(self.codes[one.column]) for one in groupings)]),
            starts=np.concatenate([self.starts, self.starts[-1] + n_bins.cumsum()]),
            positions=np.hstack([self.positions, np.zeros((2, n_bins.sum()))]),
            shapes=Shapes._make(map(np.concatenate, zip(self.shapes, *shapes, strict=True))),
            means=np.concatenate([self.means, *(own.fallback for own in shapes)]),
            variances=np.concatenate([self.variances, *variances]),
            log_ways=np.concatenate([self.log_ways, *log_ways]),
            is_simple=np.concatenate([self.is_simple, *is_simple]),
            groupings=(*self.groupings, *groupings),
        )

    def _sets_of(self, grouping: Grouping, column: int) -> tuple[Shapes, Floats, Floats, Mask]:
        """The factors of a grouping that becomes this column, with their variances, `log_ways` and `is_simple`."""
        n_groups = int(grouping.groups[-1])
        top = np.arange(1, n_groups)
        counts = sum_by(grouping.groups, self.table.counts[self.table.bins_of(grouping.column)])
        n_known = counts[:-1].sum()
        means = counts[:-1][::-1].cumsum()[::-1][1:] / n_known
        zeros = np.zeros(top.size)
        log_ways = zeros + np.log(max(top.size, 1))
        if grouping.is_free:
            sizes = np.bincount(grouping.groups[:-1], minlength=n_groups)
            inside, total = sizes[::-1].cumsum()[::-1][1:], sizes.sum()
            log_ways = np.minimum(
                gammaln(total + 1) - gammaln(inside + 1) - gammaln(total - inside + 1), tuning.MOST_NATS
            )
        shapes = Shapes(np.full(top.size, column), top, top, np.full(top.size, n_groups), 0 * top, zeros, zeros, means)
        is_simple = np.full(top.size, self.table.is_category[grouping.column])
        return shapes, means * (1 - means) * n_known / counts.sum(), log_ways, is_simple
