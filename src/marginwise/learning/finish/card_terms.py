"""From conditions with points to the terms of a card: bands side by side, the lowest of each column at 0."""

from dataclasses import replace

import numpy as np

from marginwise.formula.cards import Bands
from marginwise.formula.factors import Factor, Interval, Levels, Missing
from marginwise.formula.links import Points
from marginwise.learning.data.options import PointScale
from marginwise.learning.finish.tidying import Sum
from marginwise.learning.terms.dictionary import Fit
from marginwise.support.arrays import Floats
from marginwise.tables.columns import Column

#: The decimals of a clinical score's way from points to log-odds.
_LINK_DECIMALS = 3


def _intervals(bands: Bands, points: Floats) -> list[tuple[Factor, float]]:
    ends = np.r_[-np.inf, bands.cuts, np.inf].tolist()
    # Neighbours with equal points become one band.
    starts = np.flatnonzero(np.diff(points, prepend=np.nan)).tolist()
    stops = [*starts[1:], points.size]
    if len(starts) == 1:
        return [(Missing(bands.column, is_negated=True), points[0])]
    return [(Interval(bands.column, ends[a], ends[b], 0.0), points[a]) for a, b in zip(starts, stops, strict=True)]


def _level_sets(bands: Bands, points: Floats) -> list[tuple[Factor, float]]:
    column = bands.column
    *of_levels, of_missing, _ = np.append(points, np.nan)[bands.by_code].tolist()
    sets: list[tuple[Factor, float]] = []
    for own in np.unique(points).tolist():
        levels = tuple(level for level, its in zip(column.levels, of_levels, strict=True) if its == own)
        sets.append((Levels(column, levels, None if np.isnan(of_missing) else of_missing == own, 0.0), own))
    return sets


def as_bands(total: Sum, column: Column, *, is_kept: bool) -> None:
    """Rewrite one column's terms. An unknown value gets the integer points nearest to those that it had."""
    factors = total.singles(column, Factor)  # type: ignore[type-abstract]
    bands = Bands.of(column, factors)
    points = total.take_out(factors, bands.examples)[:, 0].round()
    total.intercepts = total.intercepts + points.min()
    known, unknown = points[:-1] - points.min(), float(points[-1] - points.min())
    terms = _level_sets(bands, known) if column.kind == "category" else _intervals(bands, known)
    terms = sorted((term for term in terms if term[1]), key=lambda term: term[1])
    if unknown and any(isinstance(factor, Missing) for factor in factors):
        terms.append((Missing(column), unknown))
    elif unknown:  # That is no more than the highest band's, so a share of that one can stand for it.
        highest, most = terms[-1]
        terms[-1] = replace(highest, fallback=unknown / most), most  # type: ignore[call-arg]
    if is_kept and not terms:
        terms = [(factors[0], 0.0)]
    for factor, own in terms:
        total.add((factor,), np.array([own]))


def card_sum(
    fit: Fit, factors: list[tuple[Factor, ...]], kept: list[str], scale: PointScale, positive: int
) -> tuple[Sum, Points]:
    """The fit's coefficients are for the log-odds of the second class, and the points for the risk of the positive."""
    is_clinical = scale.max_points is not None
    slope = float(np.nan_to_num(fit.unit, nan=1.0)) if is_clinical else -scale.unit
    orientation = 1.0 if positive else -1.0
    total = Sum({}, np.zeros(1))
    for own, coefs in zip(factors, fit.coefs, strict=True):
        total.add(own, (orientation * coefs / slope).round())
    for column in {own[0].column.name: own[0].column for own in factors}.values():
        as_bands(total, column, is_kept=column.name in kept)
    least_log_odds = orientation * fit.intercepts.item() + slope * total.intercepts.item()
    if not is_clinical:
        total.intercepts = np.array([(least_log_odds - scale.origin) / slope]).round()
        return total, Points(positive, scale.origin, slope)
    total.intercepts = np.zeros(1)
    if not total.terms:  # The intercept alone gives the exact class shares.
        return total, Points(positive, least_log_odds, slope)
    least_slope = 10.0**-_LINK_DECIMALS
    return total, Points(
        positive, round(least_log_odds, _LINK_DECIMALS), max(round(slope, _LINK_DECIMALS), least_slope)
    )
