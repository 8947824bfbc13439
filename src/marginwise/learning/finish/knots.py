"""The knots of a draft's ramps as parameters: where each may go, and how the terms change as it moves."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from marginwise.formula import Factor, LogRamp, Ramp, Term
from marginwise.learning.finish.drafts import Draft
from marginwise.learning.finish.values import KnownValues
from marginwise.support.arrays import Floats, Ints, Singles
from marginwise.tables.columns import Column
from marginwise.tables.rounding import roundest_dates, roundest_numbers

#: In one step a knot may go this share of the way to its neighbour.
_PLAY = 0.45


class Range(NamedTuple):
    """Where the knots of a column may move, and what else its dictionary offers."""

    low: float
    high: float
    is_whole: bool  # whether its values are whole numbers, as its knots then are
    cuts: Floats  # of its steps
    lines: list[Factor]  # its ramps over the whole range, on either scale, between the outer knots or the bounds


class Knots:
    """Ramps of a column that have the same knot share it, and so stay side by side."""

    def __init__(self, draft: Draft, ranges: dict[str, Range]) -> None:
        """Only the columns in ``ranges`` move. A knot stays if it lies outside its range, or on a step."""
        self._draft, self._ranges = draft, ranges
        alone: dict[str, set[float]] = defaultdict(set)
        steps = set()
        for term in draft.terms:
            for factor in term.factors:
                steps |= {(factor.column.name, knot) for knot in factor.knots if factor.is_condition}
                alone[factor.column.name] |= set(factor.knots) if len(term.factors) == 1 else set()

        self._places: dict[tuple[str, float], int] = {}
        self.columns: list[Column] = []
        neighbours: list[set[float]] = []
        #: Each use of a knot: its term, its factor in that, and its place among the knots.
        self._uses: list[tuple[int, int, int]] = []
        for at, term in enumerate(draft.terms):
            for side, factor in enumerate(term.factors):
                name = factor.column.name
                for knot in factor.knots if isinstance(factor, Ramp) and name in ranges else ():
                    if (name, knot) in steps or not ranges[name].low <= knot <= ranges[name].high:
                        continue
                    if (name, knot) not in self._places:
                        self._places[name, knot] = len(self.columns)
                        self.columns.append(factor.column)
                        neighbours.append(set(alone[name]) if knot in alone[name] else set())
                    neighbours[self._places[name, knot]] |= {*factor.knots, *[0.0] * isinstance(factor, LogRamp)}
                    self._uses.append((at, side, self._places[name, knot]))
        self.values = np.array([knot for _, knot in self._places], dtype=np.float64)
        self.low, self.high = np.reshape(
            [self._room(*own) for own in zip(self._places, neighbours, strict=True)], (-1, 2)
        ).T

    def _room(self, key: tuple[str, float], neighbours: set[float]) -> tuple[float, float]:
        name, knot = key
        below = max((other for other in neighbours if other < knot), default=-np.inf)
        above = min((other for other in neighbours if other > knot), default=np.inf)
        low, high = knot - _PLAY * (knot - below), knot + _PLAY * (above - knot)
        return max(low, self._ranges[name].low), min(high, self._ranges[name].high)

    @property
    def terms(self) -> Ints:
        """Of each use."""
        return np.array([term for term, _, _ in self._uses], dtype=np.int64)

    @property
    def places(self) -> Ints:
        """Of each use's knot."""
        return np.array([place for _, _, place in self._uses], dtype=np.int64)

    def derivatives(self, known: KnownValues) -> Singles:
        """(uses, rows): of each use's term in its knot."""
        derivatives, last, rooms = (
            np.empty((len(self._uses), known.n_rows), dtype=np.float32),
            None,
            self.rooms.tolist(),
        )
        for row, (at, side, place) in zip(derivatives, self._uses, strict=True):
            factors, knot = self._draft.terms[at].factors, float(self.values[place])
            ramp = factors[side]
            assert isinstance(ramp, Ramp)
            if last != (at, side):
                x, last = known.of_column(ramp.column), (at, side)
                values, inside = known.of_factor(ramp), ((ramp.knots[0] < x) & (x < ramp.knots[1])).astype(np.float32)
                for other in factors[:side] + factors[side + 1 :]:
                    inside *= known.of_factor(other)
            width = knot * math.log(ramp.end / ramp.start) if isinstance(ramp, LogRamp) else ramp.end - ramp.start
            # In units of its room, no knot's scale can overflow single precision.
            np.multiply(values - 1 if knot == ramp.start else -values, inside, out=row)
            row *= rooms[place] / width
        return derivatives

    @property
    def rooms(self) -> Floats:
        return self.high - self.low

    def rounded(self, play: Floats) -> Floats:
        """The roundest values that are no further from these."""
        low, high = np.maximum(self.values - play, self.low), np.minimum(self.values + play, self.high)
        values = roundest_numbers(low, high, self.values)
        is_date = np.array([column.kind == "date" for column in self.columns], dtype=np.bool_)
        values[is_date] = roundest_dates(low[is_date], high[is_date], self.values[is_date])
        is_whole = np.array([self._ranges[column.name].is_whole for column in self.columns], dtype=np.bool_)
        has_room = (self.low <= values.round()) & (values.round() <= self.high)
        return np.where(is_whole & has_room, values.round(), values)

    def _moved(self, factor: Factor, values: list[float]) -> Factor:
        if not isinstance(factor, Ramp):
            return factor
        places = [self._places.get((factor.column.name, knot)) for knot in (factor.start, factor.end)]
        start, end = (
            old if at is None else values[at] for old, at in zip((factor.start, factor.end), places, strict=True)
        )
        return replace(factor, start=start, end=end)

    def moved_to(self, values: Floats) -> Draft:
        """With the same coefficients."""
        numbers = values.tolist()
        terms = [Term(tuple(self._moved(factor, numbers) for factor in term.factors)) for term in self._draft.terms]
        return replace(self._draft, terms=terms)
