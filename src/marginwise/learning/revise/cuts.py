"""Giving a number or a date other knots."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from marginwise.formula import Factor, Interval, LogRamp, Missing, Ramp
from marginwise.learning.data.constraints import NamedConstraints
from marginwise.learning.finish.tidying import mean_of_factor
from marginwise.learning.revise.editing import Editor
from marginwise.support.arrays import Floats
from marginwise.support.text import counted
from marginwise.tables.columns import Column
from marginwise.tables.disclosure import LEAST_ROWS
from marginwise.tables.value_text import value_text


def _require_rows(column: Column, x: Floats, ends: list[float]) -> None:
    for low, high in pairwise(ends):
        band = Interval(column, low, high, 0.0)
        if (n_rows := int(band.values(x).sum())) < LEAST_ROWS:
            raise ValueError(
                f"knots would leave the band {band.name} with {counted(n_rows, 'row') if n_rows else 'no rows'}. "
                f"It needs at least {LEAST_ROWS}."
            )


def _ramp(column: Column, start: float, end: float, *, is_logarithmic: bool) -> Ramp:
    return (LogRamp if is_logarithmic and min(start, end) > 0 else Ramp)(column, start, end, 0.0)


def _shape(column: Column, old: list[Factor], knots: list[float], x: Floats) -> list[Ramp | Interval]:
    """A column that sloped gets a ramp between each two knots, and any other a step at each."""
    ramps = [factor for factor in old if isinstance(factor, Ramp)]
    if not ramps or len(knots) == 1:
        _require_rows(column, x, [-np.inf, *knots, np.inf])
        return [Interval(column, knot, np.inf, 0.0) for knot in knots]
    _require_rows(column, x, knots)
    is_logarithmic = all(isinstance(ramp, LogRamp) for ramp in ramps)
    return [_ramp(column, start, end, is_logarithmic=is_logarithmic) for start, end in pairwise(knots)]


def _at_nearest(factor: Ramp | Interval, knots: list[float], x: Floats) -> Ramp | Interval:
    """For a factor of a product. A ramp whose ends meet becomes a step."""

    def nearest(end: float) -> float:
        return min(knots, key=lambda knot: abs(knot - end)) if np.isfinite(end) else end

    if isinstance(factor, Interval):
        low, high = nearest(factor.low), nearest(factor.high)
    elif (start := nearest(factor.start)) != (end := nearest(factor.end)):
        return _ramp(factor.column, start, end, is_logarithmic=isinstance(factor, LogRamp))
    else:
        low, high = (start, np.inf) if factor.start < factor.end else (-np.inf, start)
    _require_rows(factor.column, x, [low, high])
    return Interval(factor.column, low, high, 0.0)


def move_knots(editor: Editor, name: object, given: object) -> None:
    column = editor.column("knots", name)
    knots = NamedConstraints({}, [], {column.name: given}).on([column], ()).knots[0].tolist()
    x, singles, products = editor.values_of(column), editor.singles(column), editor.products(column)
    old = [factor for factor in singles if not isinstance(factor, Missing)]
    if not singles and not products:
        raise ValueError(f"knots names {name!r}, which the formula uses only in a ratio, sum or difference. Name that.")

    def with_mean(factor: Ramp | Interval) -> Factor:
        return replace(factor, fallback=mean_of_factor(factor, x, editor.weights))

    n_free = len(editor.free)
    if singles and {knot for factor in old for knot in factor.knots} != set(knots):
        for factor in old:
            editor.remove((factor,))
        # A term for the missing values says all there is to say about them, and is measured from the new shape.
        of_missing = {(factor,) for factor in editor.singles(column)}
        editor.free |= of_missing - editor.fixed
        for factor in _shape(column, old, knots, x):
            editor.add_free((factor if of_missing else with_mean(factor),))
    for factors in products:
        moved = tuple(
            with_mean(_at_nearest(factor, knots, x))
            if factor.column == column and isinstance(factor, Ramp | Interval) and not set(factor.knots) <= set(knots)
            else factor
            for factor in factors
        )
        if moved != factors:
            editor.remove(factors)
            editor.add_free(moved)
    if len(editor.free) > n_free:
        editor.changes.append(f"Cut {column.name} at {', '.join(value_text(knot, column) for knot in knots)}.")
