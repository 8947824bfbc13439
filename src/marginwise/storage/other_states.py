"""What the dictionaries and the exact model classes learn in ``fit``."""

from typing import TYPE_CHECKING, Annotated, Self

import msgspec
import numpy as np

from marginwise.formula import Term
from marginwise.storage.entries import (
    Classes,
    Count,
    Entry,
    Finite,
    Number,
    floats,
    numbers,
    require_places,
    require_shape,
    require_size,
)
from marginwise.storage.term_entries import (
    ColumnEntry,
    FactorEntry,
    HeaderEntry,
    check_factor,
    check_inputs,
    factor_entry,
)
from marginwise.tables.headers import header_of, record_header

if TYPE_CHECKING:
    from marginwise.dictionaries import Additive, Haar, Polynomial
    from marginwise.selection import Histogram, Intervals, Regressogram, Threshold


class AdditiveState(Entry, tag="additive"):
    header: HeaderEntry
    inputs: list[ColumnEntry]
    factors: list[FactorEntry]
    left_out: dict[str, str]

    @classmethod
    def of(cls, model: "Additive") -> Self:
        places = {column.name: at for at, column in enumerate(model.columns_)}
        factors = [factor_entry(term.factors[0], places[term.columns[0]]) for term in model.terms_]
        return cls(
            HeaderEntry.of(header_of(model)), list(map(ColumnEntry.of, model.columns_)), factors, model.left_out_
        )

    def __post_init__(self) -> None:
        check_inputs(self.header, self.inputs)
        for at, factor in enumerate(self.factors):
            check_factor(f"factors[{at}]", factor, self.inputs)

    def restore(self, model: "Additive") -> None:
        record_header(model, self.header.build())
        model.columns_ = tuple(column.build() for column in self.inputs)
        model.left_out_ = self.left_out
        model.terms_ = tuple(Term((factor.build(model.columns_[factor.input]),)) for factor in self.factors)


class PolynomialState(Entry, tag="polynomial"):
    header: HeaderEntry

    @classmethod
    def of(cls, model: "Polynomial") -> Self:
        return cls(HeaderEntry.of(header_of(model)))

    def restore(self, model: "Polynomial") -> None:
        record_header(model, self.header.build())


class HaarState(Entry, tag="haar"):
    header: HeaderEntry
    levels: Annotated[int, msgspec.Meta(ge=1, le=62)]
    bounds: list[list[Finite]]

    @classmethod
    def of(cls, model: "Haar") -> Self:
        return cls(HeaderEntry.of(header_of(model)), model.levels_, model.bounds_.tolist())

    def __post_init__(self) -> None:
        require_shape("bounds", self.bounds, 2, len(self.header.names))

    def restore(self, model: "Haar") -> None:
        record_header(model, self.header.build())
        model.levels_ = self.levels
        model.bounds_ = floats(self.bounds)


class CutsState(Entry, tag="cuts"):
    header: HeaderEntry
    classes: Classes
    cuts: list[Number]

    @classmethod
    def of(cls, model: "Threshold | Intervals") -> Self:
        return cls(HeaderEntry.of(header_of(model)), Classes.of(model.classes_), numbers(model.member_))

    def __post_init__(self) -> None:
        require_size("header.names", self.header.names, 1)
        if self.cuts:
            require_size("classes.values", self.classes, 2)

    def restore(self, model: "Threshold | Intervals") -> None:
        record_header(model, self.header.build())
        model.classes_ = self.classes.build()
        model.member_ = floats(self.cuts)


class CellsState(Entry, tag="cells"):
    header: HeaderEntry
    borders: Annotated[list[list[Finite]], msgspec.Meta(min_length=1)]
    actions: list[Count]  # for each cell, a place among the outcomes
    outcomes: Classes  # a histogram's classes, or a regressogram's values

    @classmethod
    def of(cls, model: "Histogram | Regressogram") -> Self:
        borders, actions = model.member_
        outcomes = model.classes_ if hasattr(model, "classes_") else model.values_
        return cls(HeaderEntry.of(header_of(model)), borders.tolist(), actions.tolist(), Classes.of(outcomes))

    def __post_init__(self) -> None:
        require_shape("borders", self.borders, len(self.header.names), len(self.borders[0]))
        require_size("actions", self.actions, (len(self.borders[0]) - 1) ** len(self.borders))
        require_places("actions", self.actions, len(self.outcomes))

    def restore(self, model: "Histogram | Regressogram") -> None:
        from sklearn.base import is_classifier

        require_size("borders[0]", self.borders[0], model.n_bins + 1)
        record_header(model, self.header.build())
        model.member_ = floats(self.borders), np.array(self.actions, dtype=np.int64)
        setattr(model, "classes_" if is_classifier(model) else "values_", self.outcomes.build())
