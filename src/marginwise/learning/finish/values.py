"""The values of factors and terms on one table, each computed once. A draft changes a few terms at a time."""

import numpy as np

from marginwise.formula import Factor, Term
from marginwise.support.arrays import Floats, Ints, Singles
from marginwise.tables.columns import Column

#: So many values are kept at most, and then all are forgotten.
_MOST_VALUES = 4_000_000


class KnownValues:
    def __init__(self, inputs: list[Column], table: Floats) -> None:
        self.n_rows = len(table)
        self._columns = dict(zip((column.name for column in inputs), np.ascontiguousarray(table.T), strict=True))
        self._factors: dict[Factor, Singles] = {}
        self._bins: dict[str, Ints] = {}

    def of_column(self, column: Column) -> Floats:
        """It may be a combination."""
        if column.name not in self._columns:
            self._columns[column.name] = column.values_in(self._columns)
        return self._columns[column.name]

    def bins_of(self, column: Column, cuts: Floats) -> Ints:
        """For cuts that are always the same. A missing value is beyond the last bin."""
        if column.name not in self._bins:
            self._bins[column.name] = np.append(cuts, np.inf).searchsorted(self.of_column(column))
        return self._bins[column.name]

    def of_factor(self, factor: Factor) -> Singles:
        values = self._factors.get(factor)
        if values is None:
            if len(self._factors) * self.n_rows > _MOST_VALUES:
                self._factors.clear()
            values = self._factors[factor] = factor.values(self.of_column(factor.column)).astype(np.float32)
        return values

    def features(self, terms: list[Term]) -> Singles:
        """(1 + terms, rows): the constant, and the terms' values."""
        features = np.empty((1 + len(terms), self.n_rows), dtype=np.float32)
        features[0] = 1.0
        for row, term in zip(features[1:], terms, strict=True):
            first, *others = map(self.of_factor, term.factors)
            np.multiply(first, others[0] if others else 1.0, out=row)
        return features
