"""The functions of one column from which terms are made. Each takes a column of an encoded table.

A factor's ``fallback`` is its value where the column's is unknown. For a learned factor that is its mean in
training, so an unknown value contributes the column's average effect.
"""

import math
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from marginwise.support.arrays import Floats
from marginwise.support.text import number_text
from marginwise.tables.columns import Column
from marginwise.tables.value_text import value_text

#: An unbounded factor is clipped to this size, so that a product of two stays finite.
LARGEST = 1e100
#: The name of a set with more levels than this shows only its first few.
MOST_LEVELS_IN_NAME = 12
MISSING_LEVEL = "(missing)"


def level_list(levels: list[str]) -> str:
    """Levels with commas between them. One that could be taken for two stands in quotes."""
    return ", ".join(repr(level) if re.search(r"[,{}']|^\s|\s$|^$", level) else level for level in levels)


def _membership(name: str, is_inside: bool, listed: list[str]) -> str:
    if len(listed) == 1:
        return f"{name} {'=' if is_inside else '!='} {listed[0]}"
    shown = level_list(listed)
    if len(listed) > MOST_LEVELS_IN_NAME:
        shown = f"{level_list(listed[:3])} and {len(listed) - 3:,} more"
    return f"{name} {'in' if is_inside else 'not in'} {{{shown}}}"


@dataclass(frozen=True)
class Factor(ABC):
    """A function of one ``column``, which may be a `Combination` of two."""

    column: Column
    #: Whether its name is a statement, so that it is 1 where that holds and else 0.
    is_condition: ClassVar[bool] = True

    @abstractmethod
    def values(self, x: Floats) -> Floats:
        """Its value for each encoded value of the column."""

    def value_at(self, x: float) -> float:
        """The same for one value. The common factors do this without NumPy, whose every call costs a microsecond."""
        return float(self.values(np.array([x]))[0])

    @property
    @abstractmethod
    def name(self) -> str:
        """Such as ``age > 40``."""

    @property
    def knots(self) -> tuple[float, ...]:
        """The values at which it jumps or changes slope."""
        return ()


def _with_fallback(values: Floats, x: Floats, fallback: float) -> Floats:
    """In place, where ``x`` is missing."""
    np.putmask(values, np.isnan(x), fallback)
    return values


@dataclass(frozen=True)
class Ramp(Factor):
    """0 at ``start`` and 1 at ``end``, linear between them and constant outside. It falls if ``end < start``."""

    start: float
    end: float
    fallback: float
    is_condition = False

    def values(self, x: Floats) -> Floats:
        values = x.clip(*self.knots)
        values -= self.start
        values /= self.end - self.start
        return _with_fallback(values, x, self.fallback)

    def value_at(self, x: float) -> float:
        return self.fallback if math.isnan(x) else min(max((x - self.start) / (self.end - self.start), 0.0), 1.0)

    @property
    def name(self) -> str:
        return f"ramp({self.column.name}, {value_text(self.start, self.column)}, {value_text(self.end, self.column)})"

    @property
    def knots(self) -> tuple[float, float]:
        return min(self.start, self.end), max(self.start, self.end)


@dataclass(frozen=True)
class LogRamp(Ramp):
    """A ramp that is linear in the logarithm of its column. Both knots are positive."""

    def values(self, x: Floats) -> Floats:
        values = np.log(x.clip(*self.knots) / self.start)
        values /= np.log(self.end / self.start)
        return _with_fallback(values, x, self.fallback)

    def value_at(self, x: float) -> float:
        low, high = self.knots
        if math.isnan(x):
            return self.fallback
        return math.log(min(max(x, low), high) / self.start) / math.log(self.end / self.start)

    @property
    def name(self) -> str:
        return f"log{super().name}"


@dataclass(frozen=True)
class Interval(Factor):
    """``low < x <= high``. With one end infinite it is a step.

    With ``in_days``, dates are written as days since 1970, as they are in a `Line`.
    """

    low: float
    high: float
    fallback: float
    in_days: bool = False

    def values(self, x: Floats) -> Floats:
        return _with_fallback(((self.low < x) & (x <= self.high)).astype(np.float64), x, self.fallback)

    def value_at(self, x: float) -> float:
        return self.fallback if math.isnan(x) else self.low < x <= self.high

    @property
    def name(self) -> str:
        name = self.column.name
        ends = [number_text(knot) if self.in_days else value_text(knot, self.column) for knot in self.knots]
        if self.high == np.inf:
            return f"{name} > {ends[0]}"
        if self.low == -np.inf:
            return f"{name} <= {ends[0]}"
        return f"{ends[0]} < {name} <= {ends[1]}"

    @property
    def knots(self) -> tuple[float, ...]:
        return tuple(end for end in (self.low, self.high) if np.isfinite(end))


@dataclass(frozen=True)
class Numbers(Factor):
    """Whether a value is one of the integer codes in ``numbers``."""

    numbers: tuple[float, ...]
    fallback: float

    def values(self, x: Floats) -> Floats:
        return np.where(np.isnan(x), self.fallback, np.isin(x, self.numbers))

    def value_at(self, x: float) -> float:
        return self.fallback if math.isnan(x) else x in self.numbers

    @property
    def listed(self) -> tuple[bool, list[str]]:
        return True, [number_text(number) for number in self.numbers]

    @property
    def name(self) -> str:
        return _membership(self.column.name, *self.listed)

    @property
    def knots(self) -> tuple[float, ...]:
        return self.numbers


@dataclass(frozen=True)
class Missing(Factor):
    """Whether a number or a date is missing; if ``is_negated``, whether it is present."""

    is_negated: bool = False

    def values(self, x: Floats) -> Floats:
        return np.asarray(np.isnan(x) != self.is_negated, dtype=np.float64)

    @property
    def name(self) -> str:
        return f"{self.column.name} is {'not ' if self.is_negated else ''}missing"


@dataclass(frozen=True)
class Levels(Factor):
    """Whether a level is among ``levels``. A missing value gives ``with_gaps``, or the fallback if that is None."""

    levels: tuple[str, ...]
    with_gaps: bool | None
    fallback: float

    @cached_property
    def _by_code(self) -> Floats:
        """For each level, then a missing value, and then an unknown level, whose code is -1."""
        members = set(self.levels)
        if_missing = self.fallback if self.with_gaps is None else self.with_gaps
        return np.array(
            [*(level in members for level in self.column.levels), if_missing, self.fallback], dtype=np.float64
        )

    def values(self, x: Floats) -> Floats:
        return self._by_code.take(np.fmin(x, len(self.column.levels)).astype(np.intp))  # A missing value gives way.

    def value_at(self, x: float) -> float:
        return float(self._by_code[len(self.column.levels) if math.isnan(x) else int(x)])

    @cached_property
    def listed(self) -> tuple[bool, list[str]]:
        """The shorter way to say it: (True, the levels inside the set), or (False, those outside)."""
        members = set(self.levels)
        inside = [*self.levels, *[MISSING_LEVEL] * (self.with_gaps is True)]
        outside = [level for level in self.column.levels if level not in members]
        outside += [MISSING_LEVEL] * (self.with_gaps is False)
        return (False, outside) if 0 < len(outside) < len(inside) - 1 else (True, inside)

    @property
    def name(self) -> str:
        name, (is_inside, listed) = self.column.name, self.listed
        if not listed:
            return f"{name} is rare"
        if listed == [MISSING_LEVEL] and self.with_gaps is is_inside:
            return f"{name} is {'' if is_inside else 'not '}missing"
        return _membership(name, is_inside, listed)


@dataclass(frozen=True)
class Line(Factor):
    """An unbounded factor: ``x`` itself if ``direction`` is 0, and else ``max(direction * (x - knot), 0)``.

    A ``fallback`` of NaN refuses missing values.
    """

    direction: int = 0
    knot: float = 0.0
    fallback: float = np.nan
    is_condition = False

    def values(self, x: Floats) -> Floats:
        line = x.clip(-LARGEST, LARGEST)
        if self.direction:
            line = np.maximum(self.direction * (line - self.knot), 0.0)
        return np.where(np.isnan(x), self.fallback, line)

    @property
    def name(self) -> str:
        name, knot = self.column.name, self.knot
        if not self.direction:
            return name
        if self.direction < 0:
            return f"max({number_text(knot)} - {name}, 0)"
        if not knot:
            return f"max({name}, 0)"
        return f"max({name} {'-' if knot > 0 else '+'} {number_text(abs(knot))}, 0)"

    @property
    def knots(self) -> tuple[float, ...]:
        return (self.knot,) if self.direction else ()
