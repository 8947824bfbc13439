"""A formula in the making: terms on the columns' own values, with coefficients that are still on the fit's scale."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from marginwise.formula import Term
from marginwise.formula.factors import LARGEST
from marginwise.formula.terms import term_values
from marginwise.learning.data.rows import Rows
from marginwise.solvers.newton.signs import Signs
from marginwise.support.arrays import Floats, Ints
from marginwise.tables.columns import Column

#: Rows are evaluated in pieces of this many, whose values stay in the processor's cache.
ROWS_AT_ONCE = 1 << 14


def _pieces(table: Floats) -> list[Floats]:
    return np.split(table, range(ROWS_AT_ONCE, len(table), ROWS_AT_ONCE))


class Sample(NamedTuple):
    """Some labelled rows of the encoded table of a draft's inputs."""

    table: Floats
    rows: Rows

    def take(self, places: slice) -> "Sample":
        return Sample(self.table[places], self.rows.take(places))


def sides_of(values: Floats) -> Ints:
    """(2, terms): of some terms' values, how many are not 0, and how many are not 1."""
    return (
        np.array([[np.count_nonzero(own > 0), np.count_nonzero(own < 1)] for own in values], np.int64).reshape(-1, 2).T
    )


@dataclass(frozen=True)
class Draft:
    inputs: list[Column]  # the columns of the tables that it is evaluated on
    terms: list[Term]
    coefs: Floats  # (1 + terms, outputs), the intercepts first

    def by_name(self, table: Floats) -> dict[str, Floats]:
        return dict(zip((column.name for column in self.inputs), table.T, strict=True))

    def features(self, table: Floats) -> Floats:
        """(1 + terms, rows): the constant, and the terms' values."""
        return np.vstack([np.ones(len(table)), term_values(self.terms, self.inputs, table)])

    def scores(self, table: Floats) -> Floats:
        """(outputs, rows)."""
        return np.hstack([self.coefs.T @ self.features(piece) for piece in _pieces(table)])

    def signs(self, monotone: Mapping[str, int]) -> Signs:
        """Of the coefficients that obey these constraints. A factor's slope shows at the two ends of its column."""
        signs = Signs.free(len(self.terms))
        for at, term in enumerate(self.terms):
            for factor in term.factors:
                column = factor.column
                ends = [0, len(column.levels) - 1] if column.kind == "category" else [-LARGEST, LARGEST]
                rise = np.diff(factor.values(np.array(ends, dtype=np.float64))).item()
                for source, slope in zip(column.sources, column.slopes, strict=True):
                    if needed := monotone.get(source.name, 0) * slope * rise:
                        (signs.low if needed > 0 else signs.high)[at] = 0.0
        return signs.after_intercept()
