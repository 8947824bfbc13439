"""How a column is read, and the numbers that stand for its values.

An *encoded table* is one float matrix: numbers as they are, dates as days since 1970, levels as their
positions in `Column.levels`, and gaps as NaN.
"""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["number", "date", "category"]

#: The code of a level that is not among the column's.
UNKNOWN = -1.0
MAX_COLUMNS = 1_000_000
SECONDS_PER_DAY = 86_400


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
        Whether it had gaps in training.
    has_rare_levels : bool
        Whether training had more levels, each with too few rows to be kept.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    has_gaps: bool = False
    has_rare_levels: bool = False
