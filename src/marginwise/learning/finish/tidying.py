"""Writing the same sum in its most readable form. Nothing here changes a score by more than rounding."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from marginwise.formula.factors import Factor, Interval, Levels, LogRamp, Missing, Numbers, Ramp
from marginwise.formula.terms import Term
from marginwise.learning.finish.drafts import Draft
from marginwise.learning.terms.conversion import FALLBACK_DECIMALS, level_set
from marginwise.support.arrays import Floats, Ints, sum_by
from marginwise.tables.columns import Column

Kind = TypeVar("Kind", bound=Factor)


@dataclass
class Sum:
    """The coefficients of each term, by its factors, and the intercepts."""

    terms: dict[tuple[Factor, ...], Floats]
    intercepts: Floats

    @classmethod
    def of(cls, draft: Draft) -> "Sum":
        total = cls({}, draft.coefs[0])
        for term, coefs in zip(draft.terms, draft.coefs[1:], strict=True):
            total.add(term.factors, coefs)
        return total

    def draft(self, inputs: list[Column]) -> Draft:
        return Draft(inputs, list(map(Term, self.terms)), np.vstack([self.intercepts, *self.terms.values()]))

    def add(self, factors: tuple[Factor, ...], coefs: Floats) -> None:
        self.terms[factors] = self.terms.get(factors, 0.0) + coefs

    def singles(self, column: Column, kind: type[Kind]) -> list[Kind]:
        """A column's terms that are one factor of this kind."""
        alone = (factors[0] for factors in self.terms if len(factors) == 1)
        return [factor for factor in alone if isinstance(factor, kind) and factor.column is column]

    def take_out(self, factors: list[Kind], x: Floats) -> Floats:
        """Remove these single terms, and return what they add up to at some values, (values, scores)."""
        return np.asarray(sum(np.outer(factor.values(x), self.terms.pop((factor,))) for factor in factors))


def mean_of_factor(factor: Factor, x: Floats, weights: Floats) -> float:
    is_known = ~np.isnan(x)
    return round(float(weights[is_known] @ factor.values(x[is_known]) / weights[is_known].sum()), FALLBACK_DECIMALS)


def _alike(sets: list[Kind], values: Floats) -> tuple[Ints, Ints]:
    """Group the values that are in the same sets: the place of each group's first value, and each value's group."""
    patterns = np.array([one.values(values) for one in sets]).T
    _, firsts, groups = np.unique(patterns, axis=0, return_index=True, return_inverse=True)
    return firsts, groups.ravel()


def _ramps_side_by_side(total: Sum, column: Column, x: Floats, weights: Floats) -> None:
    """Ramps that overlap become the pieces between their knots, so each coefficient is the whole rise over its own."""
    for kind in Ramp, LogRamp:
        ramps = [ramp for ramp in total.singles(column, Ramp) if type(ramp) is kind]
        knots = sorted({knot for ramp in ramps for knot in ramp.knots})
        pieces = [(a, b) for a, b in pairwise(knots) if any(ramp.start <= a and b <= ramp.end for ramp in ramps)]
        if len(ramps) < 2 or len(pieces) > len(ramps):
            continue
        heights = dict(zip(knots, total.take_out(ramps, np.array(knots)), strict=True))
        for start, end in pieces:
            ramp = kind(column, start, end, 0.0)
            total.add((replace(ramp, fallback=mean_of_factor(ramp, x, weights)),), heights[end] - heights[start])


def _steps_as_bands(total: Sum, column: Column, x: Floats, weights: Floats) -> None:
    """A step up that the next step takes back becomes the band between them."""
    steps = sorted((step for step in total.singles(column, Interval) if step.high == np.inf), key=lambda step: step.low)
    for step, following in pairwise(steps):
        rise, fall = total.terms[step,], total.terms[following,]
        if np.linalg.norm(rise + fall) < np.linalg.norm(fall) / 2:
            band = Interval(column, step.low, following.low, 0.0)
            total.add((replace(band, fallback=mean_of_factor(band, x, weights)),), total.terms.pop((step,)))
            total.add((following,), rise)


def _numbers_apart(total: Sum, column: Column, x: Floats, weights: Floats) -> None:
    """Sets of whole numbers that overlap become sets that do not."""
    sets = total.singles(column, Numbers)
    if len(sets) < 2:
        return
    numbers = np.unique(np.concatenate([one.numbers for one in sets]))
    firsts, groups = _alike(sets, numbers)
    if firsts.size <= len(sets):
        for group, effect in enumerate(total.take_out(sets, numbers[firsts])):
            own = Numbers(column, tuple(numbers[groups == group].tolist()), 0.0)
            total.add((replace(own, fallback=mean_of_factor(own, x, weights)),), effect)


def _levels_apart(total: Sum, column: Column, x: Floats, weights: Floats) -> None:
    """Sets of levels that overlap become sets that do not, measured from the largest."""
    sets = total.singles(column, Levels)
    if not sets:
        return
    values = np.append(np.arange(len(column.levels), dtype=np.float64), np.nan)
    is_known = ~(x < 0)
    counts = sum_by(np.nan_to_num(x[is_known], nan=len(column.levels)).astype(np.int64), weights[is_known], values.size)
    counts += 1e-9 * weights.sum()  # These rows may be a sample, which misses a level.
    n_known = values.size - (sets[0].with_gaps is None)
    counts[n_known:] = 0.0
    firsts, groups = _alike(sets, values[:n_known])
    if firsts.size > len(sets) + 1:
        return
    groups = np.append(groups, [-1] * (values.size - n_known)).astype(np.int64)
    effects = total.take_out(sets, values[firsts])
    largest = int(sum_by(groups[:n_known], counts[:n_known]).argmax())
    total.intercepts = total.intercepts + effects[largest]
    for group, effect in enumerate(effects):
        if group != largest:
            total.add((level_set(column, groups == group, counts),), effect - effects[largest])


def tidy(total: Sum, column: Column, x: Floats, weights: Floats, *, is_monotone: bool) -> None:
    """An ordered category's steps stay, since each one's sign is what makes it monotonic."""
    if column.kind != "category":
        _ramps_side_by_side(total, column, x, weights)
        _steps_as_bands(total, column, x, weights)
        _numbers_apart(total, column, x, weights)
    elif not is_monotone:
        _levels_apart(total, column, x, weights)


def tidied(draft: Draft, table: Floats, weights: Floats, monotone: Collection[str]) -> Draft:
    """With each column's single terms rewritten. ``table`` has some training rows of the draft's inputs."""
    total, by_name = Sum.of(draft), draft.by_name(table)
    for column in {id(own.column): own.column for term in draft.terms for own in term.factors}.values():
        is_monotone = any(source.name in monotone for source in column.sources)
        tidy(total, column, column.values_in(by_name), weights, is_monotone=is_monotone)
    return total.draft(draft.inputs)


def with_mean_fallbacks(draft: Draft, table: Floats, weights: Floats) -> Draft:
    """After its knots have moved, each ramp again falls back on its mean."""
    by_name = draft.by_name(table)

    def mended(factor: Factor) -> Factor:
        if not isinstance(factor, Ramp):
            return factor
        return replace(factor, fallback=mean_of_factor(factor, factor.column.values_in(by_name), weights))

    return replace(draft, terms=[Term(tuple(map(mended, term.factors))) for term in draft.terms])


def with_plain_steps(draft: Draft, whole_columns: Collection[str]) -> Draft:
    """A ramp from one whole number to the next is a step, in a column that has no values between them."""

    def plain(factor: Factor) -> Factor:
        if not isinstance(factor, Ramp) or factor.column.name not in whole_columns:
            return factor
        low, high = factor.knots
        if low != round(low) or high != low + 1:
            return factor
        ends = (low, np.inf) if factor.start < factor.end else (-np.inf, low)
        return Interval(factor.column, *ends, factor.fallback)

    terms = [Term(tuple(map(plain, term.factors))) for term in draft.terms]
    return Sum.of(replace(draft, terms=terms)).draft(draft.inputs)


def with_whole_effects_of_missing(draft: Draft) -> Draft:
    """Where a missing value has a term, that term says all there is to say about it, and the column's others are 0."""
    total = Sum.of(draft)
    in_pairs = {name for term in draft.terms if len(term.columns) > 1 for name in term.columns}
    for column in draft.inputs:
        if column.name in in_pairs or not total.singles(column, Missing):
            continue
        factors: list[Ramp | Interval | Numbers] = [
            *total.singles(column, Ramp),
            *total.singles(column, Interval),
            *total.singles(column, Numbers),
        ]
        for factor in factors:
            coefs = total.terms.pop((factor,))
            total.add((replace(factor, fallback=0.0),), coefs)
            total.add((Missing(column),), factor.fallback * coefs)
    return total.draft(draft.inputs)
