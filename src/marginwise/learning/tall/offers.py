"""Pricing every factor and product on all rows, from histograms of a formula's gradient.

Each term gets a score test. Its variance is the mean of the model's and the empirical one, since either alone makes
too much of a few rows: the first of one event where none is expected, and the second of no event where one is.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from marginwise.formula import Ramp, Term
from marginwise.learning import tuning
from marginwise.learning.tall.histograms import Grid, Histograms
from marginwise.learning.terms.conversion import factors_of, level_set
from marginwise.learning.terms.dictionary import Dictionary
from marginwise.learning.terms.prices import term_costs
from marginwise.learning.terms.terms import Terms
from marginwise.support.arrays import Floats, Ints, sum_by

#: So many terms of each column or pair go on, and so many in all.
_OF_EACH, _MOST_OFFERS = 3, 60
#: The formula's terms explain part of an offer's variance, so it may gain more than it seems to. Below this share of
#: its price it is dropped all the same.
_LEAST_MERIT = 0.2


def row_vectors(gradient: Floats, curvature: Floats) -> Floats:
    """(rows, kinds): for each output the gradient, then the curvatures, then the squared gradients, and last a 1."""
    return np.ascontiguousarray(np.vstack([gradient, curvature, gradient**2, np.ones(gradient.shape[1])]).T)


class Evidence(NamedTuple):
    """For some terms, each less its mean. The first three are (outputs, terms)."""

    slopes: Floats
    curvatures: Floats
    variances: Floats  # of the slopes
    rows: Floats  # that each rests on: the sum of its squares, or of those of its flip
    reach: Floats  # the rows that it affects, by Kish's rule. A ramp has more of those.
    nats: Floats  # that it takes to pick it from all the terms
    costs: Floats  # in mentions

    @classmethod
    def of(cls, plain: Floats, squared: Floats, totals: Floats, nats: Floats, costs: Floats) -> "Evidence":
        """From the sums (kinds, terms) of the `row_vectors` against the terms, against their squares, and alone."""
        n_outputs = totals.size // 3
        gradients, curvatures, squares = (slice(at * n_outputs, (at + 1) * n_outputs) for at in range(3))
        totals = np.append(totals[gradients], np.maximum(totals[n_outputs:], 1e-300))[:, None]
        means = plain[curvatures] / totals[curvatures]
        slopes = plain[gradients] - means * totals[gradients]
        curvature = np.maximum(squared[curvatures] - means * plain[curvatures], 1e-12 * totals[curvatures])
        empirical = np.maximum(squared[squares] - means * (2 * plain[squares] - means * totals[squares]), 0.0)
        variances = (empirical + curvature * totals[squares] / totals[curvatures]) / 2
        rows = np.minimum(squared[-1], totals[-1] - 2 * plain[-1] + squared[-1])
        reach = np.minimum(plain[-1], totals[-1] - plain[-1]) ** 2 / np.maximum(rows, 1e-300)
        return cls(slopes, curvature, variances, rows, reach, nats, costs)

    def take(self, places: Ints) -> "Evidence":
        return Evidence(*(field[..., places] for field in self))

    @classmethod
    def concat(cls, parts: list["Evidence"]) -> "Evidence":
        return cls(*(np.concatenate(fields, axis=-1) for fields in zip(*parts, strict=True)))


@dataclass(frozen=True)
class Prices:
    """In the units of the sum of all rows' losses."""

    of_a_mention: float
    of_a_row: float  # what a term of few rows must gain on each, where that is less

    def merits(self, evidence: Evidence) -> Floats:
        """Above 1, a term is both beyond chance and worth its place."""
        squares = evidence.slopes**2 / 2
        beyond_chance = (squares / (evidence.variances + 1e-300)).max(axis=0) / tuning.chance_nats(evidence.nats)
        price = evidence.costs * np.minimum(self.of_a_mention, self.of_a_row * evidence.reach)
        worth = (squares / evidence.curvatures).max(axis=0) / np.maximum(price, 1e-300)
        return np.where(evidence.rows >= tuning.least_rows(np.inf), np.minimum(beyond_chance, worth), 0.0)


#: The evidence for some terms, and what gives the term at a place among them.
_Batch = tuple[Evidence, Callable[[int], Term]]


def _term_at(dictionary: Dictionary, terms: Terms) -> Callable[[int], Term]:
    return lambda at: Term(factors_of(dictionary, terms[at : at + 1])[0])


def _of_column(dictionary: Dictionary, column: int, histogram: Floats, totals: Floats) -> Iterator[_Batch]:
    table, column_nats = dictionary.table, np.log(len(dictionary.table.own_codes))
    factors = np.flatnonzero((dictionary.shapes.column == column) & dictionary.is_supported)
    if factors.size:
        on_bins, terms = dictionary.on_bins(column), Terms.singles(factors)
        plain, squared = (on_bins.sums(factors, histogram.T, power).T for power in (1, 2))
        nats, costs = column_nats + dictionary.log_ways[factors], np.maximum(term_costs(dictionary, terms), 1.0)
        yield Evidence.of(plain, squared, totals, nats, costs), _term_at(dictionary, terms)
    if table.is_category[column] and not dictionary.constraints.monotone[column] and len(histogram) > 4:
        # The dictionary has only the most common levels alone.
        counts, ones = histogram[:-1, -1], np.ones(len(histogram) - 1)
        evidence = Evidence.of(histogram[:-1].T, histogram[:-1].T, totals, column_nats + np.log(ones.size) * ones, ones)
        yield evidence, lambda at: Term((level_set(table.columns[column], np.arange(ones.size) == at, counts),))


def _of_tails(dictionary: Dictionary, column: int, histogram: Floats, totals: Floats) -> Iterator[_Batch]:
    """A ramp from each outer knot to its bound. Few rows lie there, so the dictionary has none."""
    table, bins = dictionary.table, dictionary.table.bins_of(column)
    knots, bounds = (table.cuts[bins][is_kind[bins]] for is_kind in (table.is_knot, table.is_bound))
    if knots.size > 2 and bounds.size and not dictionary.constraints.has_knots[column]:
        ends = [(knots[0], bounds[0])] * bool(bounds[0] < knots[0]) + [(knots[-1], bounds[-1])] * bool(
            bounds[-1] > knots[-1]
        )
        ramps = [Ramp(table.columns[column], float(start), float(end), 0.0) for start, end in ends]
        centres = np.append(table.centres[bins][:-1], np.nan)
        values, ones = np.reshape([ramp.values(centres) for ramp in ramps], (-1, centres.size)).T, np.ones(len(ramps))
        nats = np.log(2 * len(table.own_codes)) * ones
        yield (
            Evidence.of(histogram.T @ values, histogram.T @ values**2, totals, nats, ones),
            lambda at: Term((ramps[at],)),
        )


class _Side(NamedTuple):
    """A column's factors for products: its whole ramp, and the conditions that keep to its groups of bins."""

    factors: Ints  # each comes twice,
    is_flipped: Ints  # ... once flipped
    values: Floats  # (factors, groups)

    @classmethod
    def of(cls, dictionary: Dictionary, column: int, groups: Ints, counts: Floats) -> "_Side":
        is_usable = dictionary.is_simple & dictionary.may_multiply & dictionary.is_supported
        factors = np.flatnonzero((dictionary.shapes.column == column) & is_usable)
        by_bin = dictionary.on_bins(column).values(Terms.singles(factors))
        members = (
            np.eye(groups[-1] + 1)[groups] * (counts / np.maximum(sum_by(groups, counts), 1e-300)[groups])[:, None]
        )
        values = by_bin @ members
        is_ramp = dictionary.shapes.top[factors] > dictionary.shapes.start[factors]
        is_exact = np.abs(values[:, groups] - by_bin) @ counts < 0.5
        kept = np.flatnonzero(np.where(is_ramp, dictionary.log_ways[factors] == 0, is_exact))
        return cls(
            np.tile(factors[kept], 2), np.arange(2).repeat(kept.size), np.vstack([values[kept], 1 - values[kept]])
        )


def _of_pair(dictionary: Dictionary, first: _Side, second: _Side, cells: Floats, totals: Floats) -> _Batch:
    by_kind = cells.T.reshape(totals.size, first.values.shape[1], second.values.shape[1])
    plain, squared = ((first.values**n @ by_kind @ second.values.T**n).reshape(totals.size, -1) for n in (1, 2))
    one, other = np.divmod(np.arange(plain.shape[1]), second.factors.size)
    factors = np.column_stack([first.factors[one], second.factors[other]])
    terms = Terms.products(factors, np.column_stack([first.is_flipped[one], second.is_flipped[other]]) == 1)
    nats = 2 * np.log(len(dictionary.table.own_codes)) + np.log(plain.shape[1] * np.ones(len(terms)))
    costs = term_costs(dictionary, terms) + tuning.FORM_COST
    return Evidence.of(plain, squared, totals, nats, costs), _term_at(dictionary, terms)


def _batches(dictionary: Dictionary, grid: Grid, histograms: Histograms) -> Iterator[_Batch]:
    of_columns = np.split(histograms.of_bins, grid.starts[1 : len(grid.cuts)])
    totals = of_columns[0].sum(axis=0)
    for column, histogram in enumerate(of_columns):
        yield from _of_column(dictionary, column, histogram, totals)
        yield from _of_tails(dictionary, column, histogram, totals)
    sides = [
        _Side.of(dictionary, column, groups.astype(np.int64), of_columns[column][:, -1])
        for column, groups in zip(grid.paired, grid.groups, strict=True)
    ]
    of_pairs = np.split(histograms.of_pairs, grid.pair_starts[1:-1])
    for (first, second), cells in zip(combinations(sides, 2), of_pairs, strict=False):
        if first.factors.size and second.factors.size:
            yield _of_pair(dictionary, first, second, cells, totals)


class Offers(NamedTuple):
    terms: list[Term]
    evidence: Evidence


def best_offers(dictionary: Dictionary, grid: Grid, histograms: Histograms, prices: Prices) -> Offers | None:
    """The terms that might pay, or None if no term comes near."""
    terms: list[Term] = []
    parts = []
    for evidence, term_at in _batches(dictionary, grid, histograms):
        merits = prices.merits(evidence)
        good = np.flatnonzero(merits > _LEAST_MERIT)
        # Terms of the same value tie but for the last digits of the sums, which must not decide.
        best = good[np.argsort(-merits[good].astype(np.float32), kind="stable")[:_OF_EACH]]
        terms += map(term_at, best.tolist())
        parts.append(evidence.take(best))
    if not terms:
        return None
    evidence = Evidence.concat(parts)
    best = np.argsort(-prices.merits(evidence).astype(np.float32), kind="stable")[:_MOST_OFFERS]
    return Offers([terms[at] for at in best], evidence.take(best))
