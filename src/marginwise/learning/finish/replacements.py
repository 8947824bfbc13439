"""Plainer ways to write a column's effect, each of which replaces some of a draft's terms by one or by none."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import combinations, groupby, pairwise
from typing import NamedTuple

import numpy as np

from marginwise.formula import Factor, Interval, Levels, LogRamp, Ramp, Term
from marginwise.learning.finish.drafts import Draft
from marginwise.learning.finish.knots import Range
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
    distances = {pair: np.abs(np.diff(draft.coefs[1:][list(pair)], axis=0)).sum() for pair in combinations(groups, 2)}
    nearest = {min((pair for pair in distances if at in pair), key=distances.__getitem__) for at in groups if distances}
    return (Replacement(pair, _merged(groups[pair[0]], groups[pair[1]])) for pair in sorted(nearest))


def _one_ramp(rises: list[Ramp | Interval], heights: Floats, span: Range) -> Ramp:
    """The ramp whose rise has the same mean and variance as that of these steps and ramps together."""
    is_log = any(isinstance(rise, LogRamp) for rise in rises) and rises[0].knots[0] > 0
    ends, shares = np.array([(rise.knots[0], rise.knots[-1]) for rise in rises]), heights / heights.sum()
    ends = np.log(ends) if is_log else ends
    mean = shares @ ends.mean(axis=1)
    half = np.sqrt(shares @ (3 * (ends.mean(axis=1) - mean) ** 2 + np.ptp(ends, axis=1) ** 2 / 4))
    knots = np.exp([mean - half, mean + half]) if is_log else np.array([mean - half, mean + half])
    start, end = knots.clip(span.low, span.high).tolist()
    # A ramp that went on to a bound still does.
    start, end = min(start, rises[0].knots[0]), max(end, rises[-1].knots[-1])
    fallback = float(shares @ [rise.fallback for rise in rises])
    return (LogRamp if is_log else Ramp)(rises[0].column, start, end, fallback)


def _smoothings(draft: Draft, rises: dict[int, Ramp | Interval], span: Range) -> Iterator[Replacement]:
    """One ramp for neighbouring steps and ramps that go the same way, as far as the terms beside them allow."""
    order = sorted(rises, key=lambda at: rises[at].knots)
    coefs = draft.coefs[1:][order]
    heights = dict(zip(order, coefs @ coefs[np.abs(coefs).sum(axis=1).argmax()], strict=True))
    for _, own in groupby(order, key=lambda at: np.sign(heights[at])):
        run = tuple(at for at in own if heights[at])
        for gone in dict.fromkeys([*pairwise(run), run] if len(run) > 1 else []):
            first, last = order.index(gone[0]), order.index(gone[-1])
            low = rises[order[first - 1]].knots[-1] if first else span.low
            high = rises[order[last + 1]].knots[0] if last + 1 < len(order) else span.high
            within = span._replace(low=max(low, span.low), high=min(high, span.high))
            yield Replacement(
                gone, _one_ramp([rises[at] for at in gone], np.array([heights[at] for at in gone]), within)
            )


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


def _sharpened(at: int, ramp: Ramp, span: Range, x: Floats, pulls: Floats, weights: Floats) -> Iterator[Replacement]:
    """The best step within a ramp. ``pulls`` (outputs, rows) are the weighted residuals without that ramp."""
    cuts = span.cuts[(ramp.start <= span.cuts) & (span.cuts < ramp.end)]
    is_known = ~np.isnan(x)
    bins, weights = cuts.searchsorted(x[is_known]), weights[is_known]
    totals = np.array([sum_by(bins, own, cuts.size + 1) for own in (weights, *pulls[:, is_known])]).cumsum(axis=1)
    shares = totals[0, :-1] / totals[0, -1]
    # A ramp over most of the rows is no threshold.
    if cuts.size and shares[-1] - shares[0] < 0.5:
        merits = ((totals[1:, :-1] - shares * totals[1:, -1:]) ** 2).sum(axis=0) / (shares * (1 - shares) + 1e-9)
        step = Interval(ramp.column, float(cuts[merits.argmax()]), np.inf, round(1 - float(shares[merits.argmax()]), 2))
        yield Replacement((at,), step, float(np.log(cuts.size)))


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
    draft: Draft, ranges: dict[str, Range], table: Floats, pulls: Floats, weights: Floats
) -> Iterator[Replacement]:
    """A step for each ramp that stands alone. The reference favours ramps, and so rounds off a true threshold."""
    by_name = draft.by_name(table)
    for at, term in enumerate(draft.terms):
        ramp = term.factors[0]
        if len(term.factors) == 1 and isinstance(ramp, Ramp) and ramp.column.name in ranges:
            x = ramp.column.values_in(by_name)
            without = pulls + np.outer(draft.coefs[1 + at], weights * ramp.values(x))
            yield from _sharpened(at, ramp, ranges[ramp.column.name], x, without, weights)
