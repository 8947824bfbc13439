"""The picture of a column's new rows beside its training rows."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from marginwise.formula.drift import Histogram
from marginwise.formula.factors import MISSING_LEVEL
from marginwise.plots.base import INK, Display, as_percent, literal
from marginwise.support.arrays import Floats
from marginwise.tables.columns import Column
from marginwise.tables.value_text import value_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BANDS = 14


def _band_names(column: Column, cuts: Floats) -> list[str]:
    if column.kind == "category":
        return [*column.levels, "(rare or new)", MISSING_LEVEL]
    ends = [value_text(cut, column) for cut in cuts.tolist()]
    if not ends:
        return ["any value", MISSING_LEVEL]
    return [
        f"up to {ends[0]}",
        *(f"{low} to {high}" for low, high in pairwise(ends)),
        f"above {ends[-1]}",
        MISSING_LEVEL,
    ]


class DriftDisplay(Display):
    """The shares of the training rows and of the new ones in a column's bands. Of many, those that moved most."""

    def __init__(self, column: Column, histogram: Histogram, found: Floats) -> None:
        self.column, self.histogram, self.found = column, histogram, found
        used = np.flatnonzero(histogram.shares + found > 0)
        self._shown = np.sort(used[np.argsort(-np.abs(found - histogram.shares)[used], kind="stable")[:_MOST_BANDS]])

    @property
    def size(self) -> tuple[float, float]:
        return 3.6, 1.2 + 0.2 * max(self._shown.size, 5)

    def _draw(self, ax: "Axes") -> None:
        names, places = _band_names(self.column, self.histogram.cuts), -np.arange(self._shown.size)
        ax.barh(places + 0.2, self.histogram.shares[self._shown], 0.4, color="#b9c0ca", label="training")
        ax.barh(places - 0.2, self.found[self._shown], 0.4, color=INK, label="new")
        ax.set_yticks(places, [literal(names[at], 26) for at in self._shown], fontsize=8)
        ax.set_title(literal(self.column.name, 30), loc="left", fontsize=10, fontweight="bold")
        as_percent(ax.xaxis)
        ax.legend(fontsize=7, frameon=False, ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.12))
