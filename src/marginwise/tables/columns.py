"""How a column is read, and the numbers that stand for its values.

An *encoded table* is one float matrix: numbers as they are, dates as days since 1970, durations in their
unit, levels as their positions in `Column.levels`, and missing values as NaN.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from marginwise.support.arrays import Floats

Kind = Literal["number", "date", "category"]
Decimal = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy", "ymd"]
LetterCase = Literal["keep", "ignore"]

#: The code of a level that is not among the column's.
UNKNOWN = -1.0
MAX_COLUMNS = 1_000_000
MAX_CLASSES = 250
SECONDS_PER_DAY = 86_400
#: The units that a duration may be counted in, the largest first.
SECONDS_PER_UNIT = {"days": SECONDS_PER_DAY, "hours": 3_600, "minutes": 60, "seconds": 1}


@dataclass(frozen=True)
class Notation:
    """How a column's values are written. None means that nothing has shown or said it.

    Attributes
    ----------
    unit : str or None
        "%", a currency sign, a unit that follows the numbers, the unit that a duration is counted in, or "" for a
        bare number. A model file of format 1 may not have recorded it.
    decimal : {"point", "comma"} or None
    dates : {"dmy", "mdy", "ymd"} or None
        The order of day, month and year.
    letter_case : {"keep", "ignore"} or None
        Whether ``Aa`` and ``AA`` are two levels. With None they are one.
    missing : tuple of str
        Words for a missing value, beside the usual ones. Those that are numbers match by value.
    """

    unit: str | None = ""
    decimal: Decimal | None = None
    dates: DateOrder | None = None
    letter_case: LetterCase | None = None
    missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class Column:
    """How one input column is read.

    Attributes
    ----------
    name : str
    kind : {"number", "date", "category"}
    levels : tuple of str
        The levels of a category that are told apart.
    has_gaps : bool
        Whether it had missing values in training.
    has_rare_levels : bool
        Whether training had more levels, each with too few rows to be kept.
    notation : Notation
        How its values were written in training. New values are read in the same way.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    has_gaps: bool = False
    has_rare_levels: bool = False
    notation: Notation = Notation()

    def __hash__(self) -> int:
        """Factors are looked up often, and a category may have thousands of levels."""
        return hash(self.name)

    @cached_property
    def level_codes(self) -> dict[str, float]:
        return {level: float(code) for code, level in enumerate(self.levels)}

    @property
    def sources(self) -> tuple["Column", ...]:
        """The columns of the user's table that it is read from. A `Combination` has two."""
        return (self,)

    @property
    def slopes(self) -> tuple[int, ...]:
        """For each of those, +1 if it rises with that one and -1 if it falls."""
        return (1,)

    def values_in(self, by_name: Mapping[str, Floats]) -> Floats:
        """Its encoded values, from those of the user's columns."""
        return by_name[self.name]

    @property
    def is_bare_number(self) -> bool:
        """Whether a stored number is its own code: the column has no unit, and no number marks a missing value."""
        return self.kind == "number" and not self.notation.unit and not self.notation.missing

    @property
    def is_duration(self) -> bool:
        """A duration is a number of days, hours, minutes or seconds."""
        return self.notation.unit in SECONDS_PER_UNIT
