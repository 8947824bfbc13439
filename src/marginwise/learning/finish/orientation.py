"""Turning products round, so that each is an exception to its columns' own terms and does not cancel them.

``c * A * B`` is ``c * B - c * (1 - A) * B``. Where the formula has terms for ``B`` already, either serves.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from marginwise.formula.factors import Factor, Interval, Levels, Missing, Ramp
from marginwise.formula.terms import Term, term_values
from marginwise.learning.finish.drafts import Draft, Sample
from marginwise.learning.finish.tidying import Sum, tidy
from marginwise.learning.terms.conversion import FALLBACK_DECIMALS

Factors = tuple[Factor, ...]


class _Measures(NamedTuple):
    mean: float
    deviation: float
    support: float  # in rows


def _complement(factor: Factor) -> Factor:
    """One minus a factor of a product."""
    if isinstance(factor, Missing):
        return replace(factor, is_negated=not factor.is_negated)
    assert isinstance(factor, Ramp | Interval | Levels)
    fallback = round(1 - factor.fallback, FALLBACK_DECIMALS)
    if isinstance(factor, Ramp):
        return replace(factor, start=factor.end, end=factor.start, fallback=fallback)
    if isinstance(factor, Interval):
        low, high = (-np.inf, factor.low) if factor.high == np.inf else (factor.high, np.inf)
        return replace(factor, low=low, high=high, fallback=fallback)
    members = set(factor.levels)
    others = tuple(level for level in factor.column.levels if level not in members)
    return Levels(factor.column, others, None if factor.with_gaps is None else not factor.with_gaps, fallback)


def _falls(factor: Factor) -> bool:
    """A term of one factor is never written this way round."""
    if isinstance(factor, Ramp):
        return factor.start > factor.end
    if isinstance(factor, Interval):
        return factor.low == -np.inf
    return isinstance(factor, Missing) and factor.is_negated


def _turned(total: Sum, product: Factors, new: Factors, other: Factor) -> Sum:
    """The same sum, with a ``new`` product in place of one that shares the ``other`` factor with it."""
    turned = Sum(dict(total.terms), total.intercepts)
    coefs = turned.terms.pop(product)
    turned.add(new, -coefs)
    if _falls(other):
        turned.intercepts = turned.intercepts + coefs
        turned.add((_complement(other),), -coefs)
    else:
        turned.add((other,), coefs)
    return turned


def oriented(draft: Draft, sample: Sample, monotone: Collection[str], least_rows: float) -> Draft:
    """A product is turned if it then covers fewer rows, and the formula gets weaker terms and no more of them."""
    total, by_name, rows = Sum.of(draft), draft.by_name(sample.table), sample.rows

    @cache
    def measured(factors: Factors) -> _Measures:
        (values,) = term_values([Term(factors)], draft.inputs, sample.table)
        mean, support = values @ rows.shares, min(values**2 @ rows.counts, (1 - values) ** 2 @ rows.counts)
        return _Measures(mean, np.sqrt((values - mean) ** 2 @ rows.shares), support)

    def strength(own: Sum) -> float:
        return float(sum(np.linalg.norm(coefs) * measured(factors).deviation for factors, coefs in own.terms.items()))

    # The signs of its terms are what makes a column monotonic, so its products stay as they are.
    free = [term.factors for term in draft.terms if set(term.columns).isdisjoint(monotone)]
    for product in filter(lambda factors: len(factors) > 1, free):
        for side in 0, 1:
            new = tuple(_complement(factor) if at == side else factor for at, factor in enumerate(product))
            if measured(new).mean >= measured(product).mean or measured(new).support < least_rows:
                continue
            turned, column = _turned(total, product, new, product[1 - side]), product[1 - side].column
            tidy(turned, column, column.values_in(by_name), rows.shares, is_monotone=False)
            is_thin = any(measured(factors).support < least_rows for factors in turned.terms.keys() - total.terms)
            if len(turned.terms) <= len(total.terms) and not is_thin and strength(turned) < strength(total):
                total, product = turned, new
    return total.draft(draft.inputs)
