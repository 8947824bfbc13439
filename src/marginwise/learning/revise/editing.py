"""A formula's terms while they are being edited. Coefficients are on the formula's own scale."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Self, TypeAlias

import numpy as np

from marginwise.formula import Factor, Formula, Term
from marginwise.learning.finish.drafts import Draft
from marginwise.learning.finish.tidying import Sum
from marginwise.support.arrays import Floats
from marginwise.support.names import require_among
from marginwise.support.text import number_text
from marginwise.tables.columns import Column

Factors: TypeAlias = tuple[Factor, ...]


@dataclass
class Editor:
    formula: Formula  # as it was
    table: Floats  # the encoded one of its inputs, in rows of positive weight
    weights: Floats
    total: Sum
    fixed: set[Factors]  # their coefficients were set by hand
    free: set[Factors] = field(default_factory=set)  # their coefficients are still to be fitted
    changes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, formula: Formula, table: Floats, weights: Floats, fixed: Collection[str]) -> Self:
        draft = Draft(list(formula.inputs), list(formula.terms), np.vstack([formula.intercepts, formula.coefficients]))
        by_hand = {term.factors for term in formula.terms if term.name in fixed}
        return cls(formula, table, weights, Sum.of(draft), by_hand)

    def draft(self) -> Draft:
        return self.total.draft(list(self.formula.inputs))

    def values_of(self, column: Column) -> Floats:
        return column.values_in(dict(zip(self.formula.input_names, self.table.T, strict=True)))

    def columns(self) -> dict[str, Column]:
        """What the terms read: inputs, and their ratios, sums and differences."""
        read = [factor.column for factors in self.total.terms for factor in factors]
        return {column.name: column for own in read for column in (*own.sources, own)}

    def column(self, parameter: str, name: object) -> Column:
        columns = self.columns()
        return columns[require_among(parameter, name, columns, "column of the formula")]

    def terms(self) -> dict[str, Factors]:
        return {Term(factors).name: factors for factors in self.total.terms}

    def term_name(self, name: object) -> object:
        """A condition may come in the brackets that the printed formula gives it."""
        return next((own for own, factors in self.terms().items() if Term(factors).expression == name), name)

    def singles(self, column: Column) -> list[Factor]:
        """The terms that are one factor of this column."""
        return [factors[0] for factors in self.total.terms if len(factors) == 1 and factors[0].column == column]

    def products(self, column: Column) -> list[Factors]:
        return [own for own in self.total.terms if len(own) > 1 and any(one.column == column for one in own)]

    def remove(self, factors: Factors) -> Floats:
        """A term, whose coefficients are returned."""
        self.free.discard(factors)
        self.fixed.discard(factors)
        return self.total.terms.pop(factors)

    def add_free(self, factors: Factors) -> None:
        self.total.add(factors, np.zeros(self.total.intercepts.size))
        self.free.add(factors)


def drop(editor: Editor, names: Collection[object]) -> None:
    """Columns, with every term that reads them, or single terms."""
    columns, terms = editor.columns(), editor.terms()
    for given in [editor.term_name(name) for name in names]:
        name = require_among("drop", given, [*columns, *terms], "column or term of the formula")
        for factors in list(editor.total.terms):
            read = {*Term(factors).columns, *(factor.column.name for factor in factors)}
            if name in read or factors == terms.get(name):
                editor.remove(factors)
        editor.changes.append(f"Dropped {name}.")


def checked_coefficients(name: object, value: object, n_scores: int, *, are_points: bool) -> Floats:
    try:
        coefs = np.atleast_1d(np.asarray(value, dtype=np.float64))
    except (TypeError, ValueError):
        coefs = np.empty(0)
    if coefs.shape != (n_scores,) or not np.isfinite(coefs).all():
        wanted = "a finite number" if n_scores == 1 else f"{n_scores} finite numbers, one for each score,"
        raise ValueError(f"fix must give {wanted} for {name!r}; got {value!r}.")
    if are_points and (coefs % 1).any():
        raise ValueError(f"fix must give integer points for {name!r}; got {value!r}.")
    return coefs


def fix(editor: Editor, values: Mapping[object, object], *, are_points: bool) -> None:
    terms = editor.terms()
    for given, value in values.items():
        name = require_among("fix", editor.term_name(given), terms, "term of the formula")
        coefs = checked_coefficients(name, value, editor.total.intercepts.size, are_points=are_points)
        editor.total.terms[terms[name]] = coefs
        editor.free.discard(terms[name])
        editor.fixed.add(terms[name])
        editor.changes.append(f"Fixed the coefficient of {name} at {', '.join(map(number_text, coefs))}.")
