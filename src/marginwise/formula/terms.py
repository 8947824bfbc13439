"""A term is one factor, or a product of two."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from marginwise.formula.factors import Factor
from marginwise.support.arrays import Floats
from marginwise.tables.columns import Column


@dataclass(frozen=True)
class Term:
    """One or two ``factors``, with the ``mean`` and the standard ``deviation`` of their product in training.

    ``rows`` counts the training rows in which it is not 0, or those in which it is not 1 if they are fewer.
    """

    factors: tuple[Factor, ...]
    mean: float = 0.0
    deviation: float = 1.0
    rows: int | None = None  # an SVM has none, nor has a model file of format 1 or 2

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns that it uses, including both columns of a ratio."""
        return tuple(dict.fromkeys(source.name for factor in self.factors for source in factor.column.sources))

    @property
    def name(self) -> str:
        """Such as ``job = skilled`` or ``(job = skilled) * ramp(age, 20, 40)``."""
        return self.factors[0].name if len(self.factors) == 1 else self.expression

    @property
    def expression(self) -> str:
        """Its name as part of a sum, with each condition in brackets."""
        return " * ".join(f"({factor.name})" if factor.is_condition else factor.name for factor in self.factors)


def _values_in_one_row(terms: Sequence[Term], row: dict[str, Any]) -> Floats:
    values = []
    for term in terms:
        value = 1.0
        for factor in term.factors:
            value *= factor.value_at(factor.column.values_in(row))  # type: ignore[arg-type]
        values.append(value)
    return np.array(values)[:, None]


def term_values(terms: Sequence[Term], columns: Sequence[Column], table: Floats) -> Floats:
    """(terms, rows), on an encoded table (rows, columns) of these columns."""
    if len(table) == 1:
        return _values_in_one_row(terms, dict(zip([column.name for column in columns], table[0].tolist(), strict=True)))
    by_name = dict(zip((column.name for column in columns), np.ascontiguousarray(table.T), strict=True))
    values = np.empty((len(terms), len(table)))
    for row, term in zip(values, terms, strict=True):
        first, *others = term.factors
        row[:] = first.values(first.column.values_in(by_name))
        for other in others:
            row *= other.values(other.column.values_in(by_name))
    return values
