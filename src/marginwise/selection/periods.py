"""Validation in time: every fit is judged on rows that came after all of its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from marginwise.selection.plans import Method
from marginwise.support.arrays import Folds, Ints, Table
from marginwise.support.checks import require_count
from marginwise.tables.subgroups import Subgroups, Times

#: The earliest rows are only learned from. A fit on fewer would say little about one on all rows.
_FIRST_SHARE = 0.5


@dataclass(frozen=True)
class ForwardSplits:
    """A splitter that holds out each period but the first, and learns from all the earlier ones."""

    periods: Subgroups

    @staticmethod
    def n_periods(selection: Method, cv: Folds) -> int:
        """That are held out. It refuses the options that would make other splits."""
        if not isinstance(cv, Integral):
            raise ValueError(
                "time cannot be combined with a cv other than a number of periods: time defines the splits."
            )
        if selection != "cv":
            raise ValueError(f"time cannot be combined with selection={selection!r}: time defines the splits.")
        require_count("cv", cv, 2)
        return int(cv)

    @classmethod
    def of(cls, times: Times, selection: Method, cv: Folds) -> Self:
        periods = times.periods(np.linspace(_FIRST_SHARE, 1, cls.n_periods(selection, cv), endpoint=False))
        if len(periods.names) < 2:
            raise ValueError(f"The time column {periods.column!r} cannot be ordered: every row has the same time.")
        return cls(periods)

    def get_n_splits(self, X: Table, y: ArrayLike, groups: ArrayLike | None) -> int:
        return len(self.periods.names) - 1

    def split(self, X: Table, y: ArrayLike, groups: ArrayLike | None) -> Iterator[tuple[Ints, Ints]]:
        """A fit also lacks the earlier rows of the ``groups`` that it is evaluated on."""
        codes = self.periods.codes
        units = None if groups is None else pd.factorize(np.asarray(groups))[0]
        for period in range(1, len(self.periods.names)):
            is_earlier, is_tested = codes < period, codes == period
            if units is not None:
                is_earlier &= ~np.isin(units, units[is_tested])
            if not is_earlier.any():
                raise ValueError(
                    f"Every group from before the period {self.periods.names[period]} also has rows in it, so none is "
                    "left to learn from. If the model will be used on these same groups, give time without groups."
                )
            yield np.flatnonzero(is_earlier), np.flatnonzero(is_tested)
