"""Plainer ways to write a column's effect, each of which replaces some of a draft's terms by one or by none."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np

from marginwise.formula import Factor, Interval, Levels, LogRamp, Ramp, Term
from marginwise.learning.finish.drafts import Draft
from marginwise.learning.finish.knots import Range
from marginwise.learning.finish.values import KnownValues
from marginwise.support.arrays import Floats, sum_by


class Replacement(NamedTuple):
    gone: tuple[int, ...]  # the places of the terms that go
    new: Factor | None = None
    nats: float = 0.0  # that it took to choose the new one

    def applied_to(self, draft: Draft, coefs: Floats) -> Draft:
        """``coefs`` are for the draft's features and then the new one."""
        stays = [at for at in range(len(draft.terms)) if at not in self.gone]
        terms, rows = [draft.terms[at] for at in stays], [0, *(1 + at for at in stays)]
        if self.new is not None:
            terms, rows = [*terms, Term((self.new,))], [*rows, -1]
        return Draft(draft.inputs, terms, coefs[rows])


def _merged(first: Levels, second: Levels) -> Levels:
    members = {*first.levels, *second.levels}
    levels = tuple(level for level in first.column.levels if level in members)
    with_missing = None if first.with_gaps is None else bool(first.with_gaps or second.with_gaps)
    return Levels(first.column, levels, with_missing, round(first.fallback + second.fallback, 2))


def _merges(draft: Draft, groups: dict[int, Levels]) -> Iterator[Replacement]:
    """Each group of levels with the one whose coefficients are nearest."""
    if len(groups) < 2:
        return
    places, coefs = list(groups), draft.coefs[1:][list(groups)]
    distances = np.abs(coefs[:, None] - coefs).sum(axis=2) + np.diag(np.full(len(places), np.inf))
    pairs = {tuple(sorted((at, places[nearest]))) for at, nearest in zip(places, distances.argmin(axis=1), strict=True)}
    yield from (Replacement(pair, _merged(groups[pair[0]], groups[pair[1]])) for pair in sorted(pairs))


def _one_ramp(rises: list[Ramp | Interval], heights: list[float], span: Range) -> Ramp:
    """The ramp whose rise has about the same mean and variance as that of these steps and ramps together."""
    is_log = any(isinstance(rise, LogRamp) for rise in rises) and rises[0].knots[0] > 0
    to_scale, from_scale = (math.log, math.exp) if is_log else (float, float)
    ends = [(to_scale(rise.knots[0]), to_scale(rise.knots[-1])) for rise in rises]
    # With few digits, the ramp stays the same while other terms change, and its values need not be computed again.
    shares = [round(height / sum(heights), 2) + 1e-3 for height in heights]
    mean = fmean([(low + high) / 2 for low, high in ends], shares)
    half = math.sqrt(fmean([3 * ((low + high) / 2 - mean) ** 2 + (high - low) ** 2 / 4 for low, high in ends], shares))
    start, end = (min(max(from_scale(knot), span.low), span.high) for knot in (mean - half, mean + half))
    # A ramp that went on to a bound still does.
    first, last = rises[0].knots[0], rises[-1].knots[-1]
    start, end = first if first < span.low else start, last if last > span.high else end
    fallback = fmean([rise.fallback for rise in rises], shares)
    return (LogRamp if is_log else Ramp)(rises[0].column, float(start), float(end), fallback)


def _continued(rises: list[Ramp | Interval], heights: list[float], span: Range) -> Iterator[Ramp]:
    """The higher of two neighbours goes on at its own slope, until it has risen by the other's height too."""
    higher = int(abs(heights[1]) > abs(heights[0]))
    ramp = rises[higher]
    if type(ramp) is Ramp:
        extra = (ramp.end - ramp.start) * round(heights[1 - higher] / heights[higher], 3)
        if higher == 0 and ramp.end + extra < span.high:
            yield replace(ramp, end=ramp.end + extra)
        if higher == 1 and ramp.start - extra > span.low:
            yield replace(ramp, start=ramp.start - extra)


def _smoothings(draft: Draft, rises: dict[int, Ramp | Interval], span: Range) -> Iterator[Replacement]:
    """One ramp for neighbouring steps and ramps that go the same way, as far as the terms beside them allow."""
    order = sorted(rises, key=lambda at: rises[at].knots)
    coefs = draft.coefs[1:][order]
    heights = dict(zip(order, (coefs @ coefs[np.abs(coefs).sum(axis=1).argmax()]).tolist(), strict=True))
    for _, own in groupby(order, key=lambda at: heights[at] > 0):
        run = tuple(at for at in own if heights[at])
        for gone in dict.fromkeys([*pairwise(run), run] if len(run) > 1 else []):
            first, last = order.index(gone[0]), order.index(gone[-1])
            low = rises[order[first - 1]].knots[-1] if first else span.low
            high = rises[order[last + 1]].knots[0] if last + 1 < len(order) else span.high
            within = span._replace(low=max(low, span.low), high=min(high, span.high))
            together = [rises[at] for at in gone], [heights[at] for at in gone], within
            yield Replacement(gone, _one_ramp(*together))
            if len(gone) == 2:
                yield from (Replacement(gone, ramp) for ramp in _continued(*together))


def _drawn_out(pieces: dict[int, Ramp | Interval], span: Range) -> Iterator[Replacement]:
    """A ramp that ends at an outer knot may go on to the column's bound, as far as its lines do."""
    for at, ramp in pieces.items():
        lines = [line for line in span.lines if isinstance(line, Ramp) and type(line) is type(ramp)]
        if isinstance(ramp, Ramp) and lines:
            low, high = min(line.start for line in lines), max(line.end for line in lines)
            if ramp.start == span.low > low:
                yield Replacement((at,), replace(ramp, start=low))
            if ramp.end == span.high < high:
                yield Replacement((at,), replace(ramp, end=high))


def _sharpened(at: int, ramp: Ramp, cuts: Floats, totals: Floats) -> Iterator[Replacement]:
    """The best step within a ramp.

    ``totals`` (1 + outputs, 1 + cuts) are the weights and the weighted residuals without it, up to each cut and in all.
    """
    first, end = cuts.searchsorted([ramp.start, ramp.end]).tolist()
    shares = totals[0, first:end] / totals[0, -1]
    # A ramp over most of the rows is no threshold.
    if first < end and shares[-1] - shares[0] < 0.5:
        merits = ((totals[1:, first:end] - shares * totals[1:, -1:]) ** 2).sum(axis=0) / (shares * (1 - shares) + 1e-9)
        best = int(merits.argmax())
        step = Interval(ramp.column, float(cuts[first + best]), np.inf, round(1 - float(shares[best]), 2))
        yield Replacement((at,), step, math.log(end - first))


def replacements(
    draft: Draft, ranges: dict[str, Range], kept: Collection[str], monotone: Collection[str]
) -> Iterator[Replacement]:
    """A kept column stays as it is, and so do the steps of a category that has a monotonic constraint."""
    singles: dict[str, dict[int, Factor]] = defaultdict(dict)
    for at, term in enumerate(draft.terms):
        if len(term.columns) > 1 or term.columns[0] not in kept:
            if len(draft.terms) > 1:
                yield Replacement((at,))
            if len(term.factors) == 1:
                singles[term.factors[0].column.name][at] = term.factors[0]
    for name, factors in singles.items():
        if name not in monotone:
            yield from _merges(draft, {at: own for at, own in factors.items() if isinstance(own, Levels)})
        pieces = {at: own for at, own in factors.items() if isinstance(own, Ramp | Interval)}
        if pieces and name in ranges:
            yield from (Replacement(tuple(pieces), line) for line in ranges[name].lines)
            yield from _drawn_out(pieces, ranges[name])
            if all(isinstance(own, Ramp) or own.high == np.inf for own in pieces.values()):
                yield from _smoothings(draft, pieces, ranges[name])


def thresholds(
    draft: Draft, ranges: dict[str, Range], known: KnownValues, pulls: Floats, weights: Floats
) -> Iterator[Replacement]:
    """A step for each ramp that stands alone. The reference favours ramps, and so rounds off a true threshold."""
    of_columns: dict[str, Floats] = {}
    for at, term in enumerate(draft.terms):
        ramp = term.factors[0]
        if len(term.factors) == 1 and isinstance(ramp, Ramp) and (name := ramp.column.name) in ranges:
            cuts = ranges[name].cuts
            bins = known.bins_of(ramp.column, cuts)
            if name not in of_columns:
                of_columns[name] = np.array(
                    [sum_by(bins, own, cuts.size + 2)[:-1] for own in (weights, *pulls)]
                ).cumsum(axis=1)
            of_ramp = sum_by(bins, weights * known.of_factor(ramp), cuts.size + 2)[:-1].cumsum()
            yield from _sharpened(
                at, ramp, cuts, of_columns[name] + np.outer(np.append(0.0, draft.coefs[1 + at]), of_ramp)
            )
